package load

import (
	"cmp"

	"gonum.org/v1/gonum/floats"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/train/settings"
)

// workload is the counts from which a rank's memory and reads are estimated.
type workload struct {
	settings settings.Settings
	// model has no classes where batches are only loaded.
	model model.Config
	// edges are the whole graph's, by relation.
	edges []int
	// rowBytes are by node type, and absent without features.
	rowBytes []int
	seeds    int
	device   device.Info
	// batchesOfRows is how many batches' features a GPU holds at once.
	batchesOfRows float64
	// onlyLoads says that another GPU trains.
	onlyLoads bool
}

const (
	bytesPerParameter = 18 // weight, gradient, two moments and a 16-bit copy
	// bytesPerEdge is a batch's lists, and bytesPerSampledEdge a sampler's scratch.
	bytesPerEdge, bytesPerSampledEdge = 24, 100
	// arenaSlack lets a batch be larger than those before it.
	arenaSlack = 1.25
)

func (w workload) within(seeds int) []reach {
	return expectedReach(w.model.Schema, w.edges, w.model.Target, seeds, w.settings.FanOut)
}

func (w workload) batch(seeds int) reach { return w.within(seeds)[len(w.settings.FanOut)] }

func (w workload) largestBatch() int { return max(w.settings.TrainBatchSize, w.settings.ValBatchSize) }

// addReads tells a request how much a training batch reads of each table, and of the graph.
func (w workload) addReads(request *tier.Request) {
	batch := w.batch(w.settings.TrainBatchSize)
	for t := range request.Tables {
		request.Tables[t].Reads = batch.nodes[t]
	}
	request.Graph.Reads = floats.Sum(batch.dsts) + floats.Sum(batch.edges)
}

// stepBytes is the memory that a rank needs beside the tables and a sample buffer, on the device that loads its batches.
func (w workload) stepBytes() int {
	batch := w.batch(w.largestBatch())
	bytes := floats.Sum(batch.edges) * (2*bytesPerEdge + bytesPerSampledEdge)
	if w.device.IsHost {
		bytes += w.rowsOnHost()
	}
	for t := 0; t < len(w.rowBytes) && !w.device.IsHost; t++ {
		bytes += arenaSlack * w.batchesOfRows * batch.nodes[t] * float64(w.rowBytes[t])
	}
	if w.model.Classes == 0 || w.onlyLoads {
		return int(bytes)
	}
	if !w.device.IsHost {
		bytes += max(w.passOnGPU(w.settings.TrainBatchSize, true), w.passOnGPU(w.settings.ValBatchSize, false))
	}
	const bytesPerLogit = 8 // with its gradient, or its copy for the user
	bytes += bytesPerLogit * float64(min(w.largestBatch(), w.model.Schema.Types[w.model.Target].Count)) * float64(w.model.Classes)
	return int(bytes) + bytesPerParameter*model.NewLayout(w.model).Len
}

// HeldShare is the part of a device's spare memory in which a sample buffer holds training batches. It samples in as much
// again, and leaves the rest to the validation batches and the slack of its arenas.
const HeldShare = 0.4

// BatchesPerCall is how many batches a sample buffer is to hold.
func BatchesPerCall(s settings.Settings, batchSize int) int {
	const byDefault = 32
	return cmp.Or((s.SeedsPerCall+batchSize-1)/batchSize, byDefault)
}

// bufferBytes is what a sample buffer in memory takes.
func (w workload) bufferBytes() int {
	s := w.settings
	if s.SampleBuffer != "memory" {
		return 0
	}
	batches := min(float64(BatchesPerCall(s, s.TrainBatchSize)), float64(w.seeds)/float64(s.TrainBatchSize))
	bytes := int(batches * floats.Sum(w.batch(s.TrainBatchSize).edges) * bytesPerEdge)
	if most, _ := s.ChannelBytes(); most > 0 {
		bytes = min(bytes, int(most))
	}
	if w.device.IsHost {
		return bytes
	}
	return int(float64(bytes) / HeldShare)
}

// rowsOnHost is the CPU's activations. It trusts no degree, since there a guess that is too low can get the process killed.
func (w workload) rowsOnHost() float64 {
	var nodes, width float64
	for _, t := range w.model.Schema.Types {
		nodes, width = nodes+float64(t.Count), max(width, float64(t.Width))
	}
	rows := 1.6 * float64(w.largestBatch()) // 1.6 fits IGBH's relations
	for _, fanOut := range w.settings.FanOut {
		rows *= float64(1 + fanOut)
		if fanOut < 0 {
			rows = nodes
		}
	}
	return min(rows, nodes) * (2*width + 6*float64(w.settings.HiddenChannels))
}

// passOnGPU is a GPU's activations. Each convolution holds its destinations' sums or its projected sources,
// until the backward pass if there is one, and the largest needs as much again for a while.
func (w workload) passOnGPU(seeds int, training bool) float64 {
	within, hidden, element := w.within(seeds), float64(w.model.Hidden), float64(w.device.Compute.Size())
	var outputs, kept, largest float64
	for hops := 1; hops < len(within); hops++ {
		outputs += floats.Sum(within[hops-1].nodes) * hidden * (4 + 3*element)
		for r, relation := range w.model.Schema.Relations {
			in := hidden
			if hops == len(within)-1 {
				in = float64(w.model.Schema.Types[relation.Src].Width)
			}
			heads, block := float64(max(w.model.Heads, 1)), within[hops]
			sources := min(block.edges[r], block.nodes[relation.Src])
			held := element*min(block.dsts[r]*heads*in, sources*(in+hidden)) + 8*heads*block.edges[r]
			kept, largest = kept+held, max(largest, held)
		}
	}
	if !training {
		kept = largest
	}
	return arenaSlack * (outputs + kept + largest)
}
