package plan

import (
	"fmt"
	"strings"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/loader/tier"
)

// Run is a job with all else that its report depends on.
type Run struct {
	Job
	FeatureTier, GraphTier tier.Memory
	// MappedEdges says that the edges are sorted on disk. Otherwise the run sorts them in host memory.
	MappedEdges bool
	// Generated says that the graph has no files.
	Generated bool
	Files     Files
	// Epochs is how long the run is expected to train.
	Epochs, EvaluationsPerEpoch float64
}

// Report says whether a run fits some machines, and how it would use them. Sizes are in bytes, for one GPU and one node.
type Report struct {
	Fits bool `json:"fits"`
	// Problems say why the run does not fit, and which flags would help.
	Problems []string `json:"problems"`
	Nodes    int      `json:"nodes"`
	// GPUs counts those of one node, and is 0 for a run on the CPU.
	GPUs        int `json:"gpus"`
	GlobalBatch int `json:"global_batch_size"`
	GPUMemory   int `json:"gpu_memory_bytes"`
	HostMemory  int `json:"host_memory_bytes"`
	// GPUPeak leaves out what the driver and NVIDIA's libraries take for themselves. Steps is the part of it, or
	// of HostPeak for each rank on the CPU, that is not tables.
	GPUPeak   int `json:"gpu_peak_bytes"`
	HostPeak  int `json:"host_peak_bytes"`
	Steps     int `json:"step_bytes"`
	Disk      int `json:"disk_bytes"`
	ToPrepare int `json:"disk_bytes_to_prepare"`
	// Placement has each node type's features, and the edges as "graph".
	Placement map[string]Shares `json:"placement"`
	// RowsPerSeed is the feature rows that a batch reads, which were counted in real batches if RowsAreSampled.
	RowsPerSeed    float64 `json:"rows_per_seed"`
	RowsAreSampled bool    `json:"rows_are_sampled"`
	// OpenBecause is empty for a run of MLPerf's closed division.
	OpenBecause []string  `json:"open_because"`
	Estimate    *Estimate `json:"estimate,omitempty"`

	// tables names the keys of Placement in order, with their bytes on one node.
	tables      []namedSize
	loadedBytes int
}

type namedSize struct {
	name  string
	bytes int
}

// Shares are the parts of a table in each tier. They add up to 1.
type Shares struct {
	GPU    float64 `json:"gpu"`
	Pinned float64 `json:"pinned"`
	Host   float64 `json:"host"`
	Disk   float64 `json:"disk"`
}

func sharesOf(inGPU float64, rest tier.Memory) Shares {
	s := Shares{GPU: inGPU}
	*map[tier.Memory]*float64{tier.GPU: &s.GPU, tier.Pinned: &s.Pinned, tier.Host: &s.Host, tier.Disk: &s.Disk}[rest] += 1 - inGPU
	return s
}

const graphKey = "graph"

func tableKey(nodeType string) string {
	if nodeType == graphKey {
		return nodeType + " (node type)"
	}
	return nodeType
}

// Request describes one node's share of the data.
func (r *Run) Request() (request tier.Request) {
	if r.onGPUs() {
		request.GPUs = r.Ranks
	}
	request.TableTier, request.GraphTier = r.FeatureTier, r.GraphTier
	for t, format := range r.Rows {
		rows := tier.ShardLength(r.Schema.Types[t].Count, r.Nodes)
		if r.Schema.Types[t].Sparse { // it stays in its mapped files
			rows = 0
		}
		request.Tables = append(request.Tables, tier.Table{Rows: rows, RowBytes: feature.Stride(format, r.onGPUs())})
	}
	request.Graph.Bytes = r.edgeBytes()
	if r.Partitioned {
		request.Graph.Bytes /= r.Nodes
	}
	if r.MappedEdges {
		request.Graph.Mapped, request.Graph.ToPin = request.Graph.Bytes, request.Graph.Bytes
	}
	return request
}

// opened is what a node holds before it places anything.
type opened struct {
	onHost, onEachGPU int
	// sorting is freed again by then.
	sorting int
}

func (r *Run) opened() (o opened) {
	o.onHost = 4 * (r.TrainSeeds + r.ValidationSeeds)
	if !r.MappedEdges {
		edges := r.Request().Graph.Bytes
		o.onHost, o.sorting = o.onHost+edges, edges/2
	}
	if r.Generated { // its labels, and its largest relation's edges before they are sorted
		o.onHost, o.sorting = o.onHost+4*r.Schema.Types[r.Target].Count, 2*o.sorting
	}
	for t := 0; t < len(r.Schema.Types) && r.Partitioned; t++ {
		partitionMap := r.Schema.Types[t].Count * 5 / 4
		o.onHost += partitionMap
		if r.onGPUs() {
			o.onEachGPU += partitionMap
		}
	}
	return o
}

// Hardware is what each node has free.
type Hardware struct {
	GPUMemory, HostMemory int
	// GPUModel is nil if its rates are not known.
	GPUModel *GPUModel
}

// PlaceOn plans the run for nodes on which nothing has been opened yet.
func (r *Run) PlaceOn(h Hardware) (Placement, error) {
	held := r.opened()
	host := max(h.HostMemory-held.onHost, 0)
	return r.Place(r.Request(), tier.Free{GPU: max(h.GPUMemory-held.onEachGPU, 0), Host: hostmem.Room{Resident: host, Private: host}})
}

// Report leaves OpenBecause to the caller.
func (r *Run) Report(h Hardware) (*Report, error) {
	report, err := r.measure(h)
	if err != nil {
		return nil, err
	}
	if report.Fits && h.GPUModel != nil && r.onGPUs() && r.trainSeeds() > 0 {
		report.Estimate = r.estimate(*h.GPUModel, report)
	}
	if !report.Fits {
		report.Problems = append(report.Problems, r.remedies(h)...)
	}
	return report, nil
}

func (r *Run) measure(h Hardware) (*Report, error) {
	request, held := r.Request(), r.opened()
	report := &Report{
		Problems: []string{}, OpenBecause: []string{}, Nodes: r.Nodes, GlobalBatch: r.Nodes * r.Ranks * r.TrainBatch, HostMemory: h.HostMemory,
		ToPrepare: r.Files.Prepared, Disk: r.Files.Stored + r.Files.Prepared, Placement: map[string]Shares{},
	}
	p, err := r.PlaceOn(h)
	if err != nil && p.Steps == (Steps{}) {
		return nil, err
	}
	if err != nil { // the report then shows what the named tiers would take
		report.Problems = append(report.Problems, err.Error())
		if p.Plan, err = withRoomForNamedTiers(request, p.Room).Plan(); err != nil {
			return nil, err
		}
	}
	report.addPlacement(r, request, p.Plan)
	batch := r.typical()
	report.RowsPerSeed, report.RowsAreSampled = batch.Rows()/batch[0].nodes[r.Target], r.isSampled(r.trainSeeds())
	report.Steps = max(p.Steps.Loading.Total(), p.Steps.Training.Total())
	report.HostPeak = held.onHost + max(held.sorting, p.OnHost+p.Room.KeptOnHost)
	if r.onGPUs() {
		report.GPUs, report.GPUMemory, report.GPUPeak = r.GPUsPerNode(), h.GPUMemory, p.GPUPeak(held.onEachGPU)
	}
	if len(report.Problems) == 0 {
		report.checkPeaks(p.Steps.Loading.Buffer)
	}
	report.Fits = len(report.Problems) == 0
	return report, nil
}

// GPUsPerNode counts those that sample too.
func (j *Job) GPUsPerNode() int {
	if j.Split {
		return 2 * j.Ranks
	}
	return j.Ranks
}

func withRoomForNamedTiers(request tier.Request, room tier.Room) tier.Request {
	var inGPU, onHost int
	add := func(memory tier.Memory, bytes, rounding int) {
		if memory == tier.GPU {
			inGPU += bytes/max(request.GPUs, 1) + rounding
		} else if memory != tier.Auto && memory != tier.Disk {
			onHost += bytes
		}
	}
	for _, t := range request.Tables {
		add(request.TableTier, t.Rows*t.RowBytes, t.RowBytes)
	}
	add(request.GraphTier, request.Graph.Bytes, 1)
	room.GPU, room.Host = max(room.GPU, inGPU), max(room.Host, onHost)
	room.Kept += onHost // more than the page tables of what is pinned
	request.Room = room
	return request
}

func (report *Report) addPlacement(r *Run, request tier.Request, p *tier.Plan) {
	add := func(name string, bytes int, shares Shares) {
		report.Placement[name], report.tables = shares, append(report.tables, namedSize{name, bytes})
		report.loadedBytes += int(float64(bytes) * (1 - shares.Disk))
	}
	for t, table := range request.Tables {
		place := p.Tables[t]
		if r.Schema.Types[t].Sparse {
			place.Memory = tier.Host
		}
		add(tableKey(r.Schema.Types[t].Name), table.Rows*table.RowBytes, sharesOf(float64(place.InGPU)/float64(max(table.Rows, 1)), place.Memory))
	}
	edges := p.Graph
	if edges == tier.Disk && !r.MappedEdges {
		edges = tier.Host
	}
	add(graphKey, request.Graph.Bytes, sharesOf(0, edges))
}

// checkPeaks leaves out the memory of a sample buffer on a GPU, which would go to the host's.
func (report *Report) checkPeaks(buffer int) {
	if need := report.GPUPeak - buffer + tier.ForLibraries(report.GPUMemory); report.GPUs > 0 && need > report.GPUMemory {
		report.Problems = append(report.Problems, fmt.Sprintf("a GPU needs %s, of which %s for the steps, and has %s",
			tier.Size(need), tier.Size(report.Steps), tier.Size(report.GPUMemory)))
	}
	if report.HostPeak > report.HostMemory {
		report.Problems = append(report.Problems, fmt.Sprintf("a node needs %s of host memory, and has %s",
			tier.Size(report.HostPeak), tier.Size(report.HostMemory)))
	}
}

// remedies looks for the fewest changes of flags with which the run fits.
func (r Run) remedies(h Hardware) []string {
	type change struct {
		flags string
		apply func(*Run)
	}
	var changes []change
	if r.FeatureTier != tier.Auto || r.GraphTier != tier.Auto {
		changes = append(changes, change{"--feature_memory auto --graph_memory auto", func(r *Run) {
			r.FeatureTier, r.GraphTier, r.HostSamples = tier.Auto, tier.Auto, false
		}})
	}
	if !r.MappedEdges && !r.Generated {
		changes = append(changes, change{"--layout CSC (after rgat compress-graph)", func(r *Run) { r.MappedEdges = true }})
	}
	// Each subset of those changes is tried, with the batches as large as possible.
	for most := max(r.TrainBatch, r.ValBatch); ; most = (most + 1) / 2 {
		train, val := min(r.TrainBatch, most), min(r.ValBatch, most)
		for subset := range 1 << len(changes) {
			changed, flags := r, []string{}
			changed.TrainBatch, changed.ValBatch = train, val
			for i, c := range changes {
				if subset>>i&1 == 1 {
					c.apply(&changed)
					flags = append(flags, c.flags)
				}
			}
			if train != r.TrainBatch || val != r.ValBatch {
				flags = append(flags, fmt.Sprintf("--train_batch_size %d --val_batch_size %d", train, val))
			}
			if report, err := changed.measure(h); err == nil && report.Fits {
				return []string{"it would fit with " + strings.Join(flags, " ")}
			}
		}
		if most == 1 {
			return []string{"no --train_batch_size is small enough; lower --fan_out or --hidden_channels, raise --num_nodes, or use more memory"}
		}
	}
}
