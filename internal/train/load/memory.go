package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/plan"
	"github.com/rgat/rgat/internal/train/settings"
)

// CheckMemoryFor refuses a model that cannot fit, before Go's heap would crash on it.
func (d *Data) CheckMemoryFor(layout *model.Layout) error {
	const onHeap = 4 // the first weights, and the three buffers of a checkpoint
	copies := onHeap
	if d.job.DeviceInfo().SharesHostMemory {
		copies += 4 * len(d.job.Ranks) // weights, gradients and two moments
	}
	if need, room := 4*layout.Len*copies, hostmem.AvailableWithHeap(4*layout.Len*onHeap); need > room {
		return fmt.Errorf("a model of %d parameters needs %s of host memory, and there is %s; "+
			"lower --hidden_channels or --num_layers, or allow more memory",
			layout.Parameters(), tier.Size(need), tier.Size(room))
	}
	return nil
}

// ExplainOutOfMemory adds the whole need and the remedy to an allocation that failed.
func (d *Data) ExplainOutOfMemory(s settings.Settings, err error) error {
	var failed hostmem.Shortage
	onGPU := errors.Is(err, device.ErrOutOfMemory)
	if !onGPU && !errors.As(err, &failed) {
		return err
	}
	steps := d.steps(s)
	whole := max(steps.Loading.Total(), steps.Training.Total())
	need := "about " + tier.Size(whole)
	if int(failed) > whole {
		need = "more than " + tier.Size(int(failed))
	}
	if onGPU { // its message has the remedies
		return fmt.Errorf("%w.\nThe steps need %s of a GPU, beside the graph and the features; see rgat plan", err, need)
	}
	who := "A rank needs"
	if ranks := len(d.job.Ranks); ranks > 1 {
		who = fmt.Sprintf("Each of this node's %d ranks needs", ranks)
	}
	return fmt.Errorf("%w.\n%s %s beside the graph and the features. "+
		"Lower --train_batch_size, --val_batch_size, --fan_out or --seeds_per_call, or allow more memory", err, who, need)
}

// StepBytes is the memory that a rank needs on its loading device, beside the tables and a sample buffer.
func (d *Data) StepBytes(s settings.Settings) int {
	need := d.steps(s).Loading
	return need.Total() - need.Buffer
}

// Reserved is the memory that was kept for the steps when the tables were placed. It is none for
// other settings than those, as in a trial, whose steps allocate on demand.
func (d *Data) Reserved(s settings.Settings) plan.Steps {
	placed := d.job.Settings()
	if settings.Compare(placed.Architecture, s.Architecture) != nil ||
		placed.TrainBatchSize != s.TrainBatchSize || placed.ValBatchSize != s.ValBatchSize {
		return plan.Steps{}
	}
	return d.reserved
}

// steps is empty if the rehearsal fails, as the run itself then will.
func (d *Data) steps(s settings.Settings) plan.Steps {
	if reserved := d.Reserved(s); reserved != (plan.Steps{}) {
		return reserved
	}
	work := d.work(s, shapeOf(d.job), d.graphCounts(d.parts()))
	steps, _ := work.Steps()
	return steps
}

// Shape is the machines and devices of a job.
type Shape struct {
	// Ranks counts those of one node.
	Nodes, Ranks int
	// CPU is a rank's device, or nil if the ranks have GPUs. With Split, each has two.
	CPU   device.Device
	Split bool
}

func shapeOf(j *job.Job) Shape {
	first := j.Ranks[0]
	shape := Shape{Nodes: j.Machines(), Ranks: len(j.Ranks), Split: first.Loading != first.Device}
	if j.DeviceInfo().SharesHostMemory {
		shape.CPU = first.Device
	}
	return shape
}

// parts counts the machines over which the edges are spread.
func (d *Data) parts() int {
	if d.IsSpread() {
		return d.job.Machines()
	}
	return 1
}

// graphCounts takes these edges for one of so many even shares.
func (d *Data) graphCounts(parts int) plan.Graph {
	g := plan.Graph{Schema: d.Schema, Target: d.Target, Classes: d.Classes, TrainSeeds: len(d.Train), ValidationSeeds: len(d.Validation)}
	for r := range d.Edges {
		g.Edges = append(g.Edges, parts*d.Edges[r].EdgeCount())
	}
	return g
}

// work describes the steps that some settings take on this data.
func (d *Data) work(s settings.Settings, shape Shape, counts plan.Graph) plan.Job {
	work := plan.Job{
		Graph: counts, Model: d.ModelConfig(s), FanOut: s.FanOut, TrainBatch: s.TrainBatchSize, ValBatch: s.ValBatchSize,
		Nodes: shape.Nodes, Ranks: shape.Ranks, CPU: shape.CPU, Precision: s.Precision, Split: shape.Split,
		Partitioned: d.Partitioned != "" && shape.Nodes > 1, HostSamples: d.IsDated || s.GraphTier() == tier.Host || s.GraphTier() == tier.Disk,
	}
	for t := range d.Schema.Types {
		if d.Features != nil {
			work.Rows = append(work.Rows, d.Features.Format(t))
		} else if d.tables != nil {
			work.Rows = append(work.Rows, d.tables[t].FormatFor(s.FeatureType()))
		}
	}
	if s.SampleBuffer == "memory" {
		bytes, _ := s.ChannelBytes()
		work.BufferedBatches, work.BufferBytes = BatchesPerCall(s, s.TrainBatchSize), int(bytes)
	}
	if d.Edges != nil && !work.Partitioned && !isPlannedFromCounts(s) && !d.readsLittle {
		work.Sampled = d.sampler(s).Batches
	}
	return work
}

// samplersMutex is no field of Data, as its views are copies.
var samplersMutex sync.Mutex

// sampler returns the same one for a fan-out, so that no batch is counted twice.
func (d *Data) sampler(s settings.Settings) *plan.Sampler {
	samplersMutex.Lock()
	defer samplersMutex.Unlock()
	if d.samplers == nil {
		d.samplers = map[string]*plan.Sampler{}
	}
	key := fmt.Sprint(s.FanOut)
	if d.samplers[key] == nil {
		d.samplers[key] = &plan.Sampler{
			Sampling: device.Sampling{Schema: d.Schema, Target: d.Target, FanOut: s.FanOut},
			Edges:    d.Edges, Seeds: [][]int32{d.Train, d.Validation}, Threads: parallel.Threads(s.Threads),
		}
	}
	return d.samplers[key]
}

// BatchesPerCall is how many batches a sample buffer is to hold.
func BatchesPerCall(s settings.Settings, batchSize int) int {
	const byDefault = 32
	return cmp.Or((s.SeedsPerCall+batchSize-1)/batchSize, byDefault)
}

// Counts gives every machine the same counts of the graph. Of a spread one, they are the first machine's estimate.
func (d *Data) Counts(ctx context.Context) (plan.Graph, error) {
	return job.FromFirstMachine(ctx, d.job, func() (plan.Graph, error) { return d.graphCounts(d.parts()), nil })
}
