package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/model"
)

// docs/performance.md gives the source of every figure in this file. None was measured with rgat on a GPU.

// rates are for the two ends of the estimate's range.
type rates [2]float64

const (
	fast = iota
	slow
)

// GPUModel is what the estimate knows of a kind of GPU, in its SXM form.
type GPUModel struct {
	Name string
	// Memory is about what is free on it once CUDA and NCCL have started.
	Memory int
	// These are relative to an H100: memory bandwidth, bf16 tensor throughput, instructions a second, and the three links.
	bandwidth, tensor, instructions, pcie, nvlink, network float64
}

var gpuModels = map[string]GPUModel{
	"a100": {"A100", 78 << 30, 2.04 / 3.35, 312.0 / 990, 108 * 1.41 / (132 * 1.755), 0.5, 600.0 / 900, 0.5},
	"h100": {"H100", 78 << 30, 1, 1, 1, 1, 1, 1},
	"h200": {"H200", 138 << 30, 4.8 / 3.35, 1, 1, 1, 1, 1},
	"b200": {"B200", 176 << 30, 7.7 / 3.35, 2250.0 / 990, 148.0 / 132, 1, 2, 1},
}

// GPUModels returns the names that FindGPUModel knows.
func GPUModels() []string { return slices.Sorted(maps.Keys(gpuModels)) }

// FindGPUModel takes a model's name, or a product's, such as "NVIDIA H100 80GB HBM3".
func FindGPUModel(product string) (GPUModel, bool) {
	for _, word := range strings.FieldsFunc(strings.ToLower(product), func(r rune) bool { return r == ' ' || r == '-' }) {
		if known, ok := gpuModels[word]; ok {
			return known, true
		}
	}
	return GPUModel{}, false
}

// An H100's figures. Times are in seconds, and links in bytes a second.
var (
	// stepSeconds are for the benchmark's model on a batch of referenceRows, by the type of the features.
	stepSeconds     = map[dtype.Type]rates{dtype.Float32: {22.3e-3, 27.7e-3}, dtype.Float16: {18.7e-3, 23.3e-3}, dtype.Float8: {16.8e-3, 21.3e-3}}
	samplingSeconds = rates{1.5e-3, 2.5e-3}
	pcieRate        = rates{47e9, 32e9}
	nvlinkRate      = rates{370e9, 185e9}
	networkRate     = rates{45e9, 40e9}
	// A node's threads gather from host memory at hostRate, and its disks read at loadingRate, or at diskRowRate rows a second.
	hostRate    = rates{100e9, 30e9}
	loadingRate = rates{25e9, 10e9}
	diskRowRate = rates{4e6, 0.5e6}
	// hostSamplingRate is the edges that a node's threads sample in a second.
	hostSamplingRate = rates{1e9, 0.2e9}
	// expectedShare multiplies counts that were not sampled, which leave out that popular nodes are met twice.
	expectedShare = rates{1731.0 / 2205, 1}
)

const (
	referenceRows, referenceWidths = 1024 * 1731, 1024 + 512
	// tensorShare is the part of an H100's step that matrix multiplications take.
	tensorShare = 0.3
	// launchSeconds is the least that a step's calls take, and collectiveSeconds a small collective.
	launchSeconds, collectiveSeconds = 0.5e-3, 0.3e-3
	// pinnedSampling is how much longer sampling takes over PCIe.
	pinnedSampling = 10
)

// Range is the two ends of an estimate.
type Range struct {
	Least float64 `json:"least"`
	Most  float64 `json:"most"`
}

func rangeOf(a, b float64) Range { return Range{min(a, b), max(a, b)} }

// Estimate is how fast a run may be. It is worked out from counts and data sheets, and is no measurement.
type Estimate struct {
	GPUModel string `json:"gpu_model"`
	// Minutes is for loading the data and training for Epochs, with the evaluations.
	Minutes         Range   `json:"minutes"`
	Epochs          float64 `json:"epochs"`
	SeedsPerSPerGPU Range   `json:"seeds_per_s_per_gpu"`
	// Milliseconds has a batch's time on the GPU ("compute") and on each link that it crosses. They overlap.
	Milliseconds map[string]Range `json:"batch_milliseconds"`
	// LimitedBy names the longest of those, at the fast end and at the slow one.
	LimitedBy [2]string `json:"limited_by"`
}

// estimate needs a job that trains on GPUs.
func (r *Run) estimate(gpu GPUModel, report *Report) *Estimate {
	e := &Estimate{GPUModel: gpu.Name, Epochs: r.Epochs, Milliseconds: map[string]Range{}}
	var times [2]map[string]float64
	var throughput, minutes rates
	for end := range times {
		var seconds float64
		times[end], seconds = r.batchSeconds(gpu, report.Placement, end)
		e.LimitedBy[end] = slices.MaxFunc(slices.Sorted(maps.Keys(times[end])), func(a, b string) int {
			return cmp.Compare(times[end][a], times[end][b])
		})
		throughput[end] = float64(r.trainSeeds()) / seconds
		seeds := r.Epochs * (float64(r.TrainSeeds) + r.EvaluationsPerEpoch*float64(r.ValidationSeeds))
		minutes[end] = (float64(report.loadedBytes)/loadingRate[end] + seeds/throughput[end]/float64(r.Nodes*r.Ranks)) / 60
	}
	for part, seconds := range times[slow] {
		if seconds > 0 {
			e.Milliseconds[part] = rangeOf(1e3*times[fast][part], 1e3*seconds)
		}
	}
	e.Minutes, e.SeedsPerSPerGPU = rangeOf(minutes[fast], minutes[slow]), rangeOf(throughput[fast], throughput[slow])
	return e
}

// batchSeconds returns the time of each part, and of the whole. Loading overlaps the step before, so the longer sets the pace.
func (r *Run) batchSeconds(gpu GPUModel, placement map[string]Shares, end int) (parts map[string]float64, whole float64) {
	batch, share := r.typical().whole(), 1.0
	if !r.isSampled(r.trainSeeds()) {
		share = expectedShare[end]
	}
	ranks, nodes := float64(r.Ranks), float64(r.Nodes)
	parts = map[string]float64{}
	var work float64
	for t, format := range r.Rows {
		rows, in := share*batch.nodes[t], placement[tableKey(r.Schema.Types[t].Name)]
		bytes := rows * float64(format.RowBytes())
		work += stepSeconds[format.Type][end] * rows / referenceRows * float64(format.Cols+r.Model.Hidden) / referenceWidths
		parts["NVLink"] += bytes * in.GPU * (ranks - 1) / ranks / (nvlinkRate[end] * gpu.nvlink)
		parts["PCIe"] += bytes * (1 - in.GPU) / (pcieRate[end] * gpu.pcie)
		parts["host memory"] += bytes * in.Host * ranks / hostRate[end]
		parts["disk"] += rows * in.Disk * ranks / diskRowRate[end]
		parts["network"] += bytes * (nodes - 1) / nodes / (networkRate[end] * gpu.network)
		if r.Split {
			parts["NVLink"] += bytes / (nvlinkRate[end] * gpu.nvlink)
		}
	}
	sampling := samplingSeconds[end] * share * floats.Sum(batch.nodes) / referenceRows
	switch edges := placement[graphKey]; {
	case edges.Pinned > 0:
		sampling *= pinnedSampling
	case edges.GPU == 0:
		sampling = share * floats.Sum(batch.edges) * ranks / hostSamplingRate[end]
	}
	if r.Partitioned { // each hop asks for lengths, ids and answers
		sampling += 3 * float64(len(r.FanOut)) * collectiveSeconds
	}
	parts["sampling"], parts["compute"] = sampling, r.computeSeconds(gpu, work, end)

	gathering := max(parts["NVLink"], parts["PCIe"], parts["host memory"], parts["disk"])
	loading := sampling + gathering
	if r.Nodes > 1 { // the ids travel first, and the rows in pieces, of which only the first is gathered before any is sent
		const pieces = 4
		loading = sampling + 2*collectiveSeconds + max(gathering, gathering/pieces+parts["network"])
	}
	return parts, max(loading, parts["compute"]) + r.allReduceSeconds(gpu, end)
}

// computeSeconds carries an H100's work in bf16 over to another GPU and precision. The kernels beside the matrix
// multiplications follow the memory's bandwidth or the instructions, whichever gives that end of the range.
func (r *Run) computeSeconds(gpu GPUModel, work float64, end int) float64 {
	others := rates{max(gpu.bandwidth, gpu.instructions), min(gpu.bandwidth, gpu.instructions)}[end]
	multiplying, rest := tensorShare/gpu.tensor, (1-tensorShare)/others
	switch r.Precision {
	case "tf32":
		multiplying, rest = 2*multiplying, 2*rest
	case "fp32":
		multiplying, rest = 12*multiplying, 2*rest
	}
	return max(launchSeconds, work*(multiplying+rest))
}

// allReduceSeconds is hidden behind the backward pass at best, and at worst not at all.
func (r *Run) allReduceSeconds(gpu GPUModel, end int) float64 {
	if end == fast || r.Nodes*r.Ranks == 1 {
		return 0
	}
	bytes := 2 * 4 * float64(model.NewLayout(r.Model).Len)
	seconds := collectiveSeconds + bytes/(nvlinkRate[end]*gpu.nvlink)
	if r.Nodes > 1 { // each of a node's ranks sends its share of the gradients
		seconds += bytes / float64(r.Ranks) / (networkRate[end] * gpu.network)
	}
	return seconds
}
