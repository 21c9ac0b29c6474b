package load

import (
	"errors"
	"fmt"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/tuning"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/train/settings"
)

// CheckMemoryFor refuses a model that cannot fit, before Go's heap would crash on it.
func (d *Data) CheckMemoryFor(layout *model.Layout) error {
	copies := 4 // the first weights, and the three buffers of a checkpoint
	if d.job.DeviceInfo().SharesHostMemory {
		copies += 4 * len(d.job.Ranks) // weights, gradients and two moments
	}
	if need, room := 4*layout.Len*copies, hostmem.Available(); need > room {
		return fmt.Errorf("a model of %d parameters needs %s of host memory, and there is %s; "+
			"lower --hidden_channels or --num_layers, or allow more memory",
			layout.Parameters(), tier.Size(need), tier.Size(room))
	}
	return nil
}

// ExplainOutOfMemory adds the whole need and the remedy to an allocation that failed.
func (d *Data) ExplainOutOfMemory(s settings.Settings, err error) error {
	var failed hostmem.Shortage
	if !errors.As(err, &failed) {
		return err
	}
	work := d.workload(s)
	need := "about " + tier.Size(work.stepBytes()+work.bufferBytes())
	if int(failed) > work.stepBytes()+work.bufferBytes() {
		need = "more than " + tier.Size(int(failed))
	}
	who := "A rank needs"
	if ranks := len(d.job.Ranks); ranks > 1 {
		who = fmt.Sprintf("Each of this node's %d ranks needs", ranks)
	}
	return fmt.Errorf("%w.\n%s %s beside the graph and the features. "+
		"Lower --train_batch_size, --val_batch_size, --fan_out or --seeds_per_call, or allow more memory", err, who, need)
}

// StepBytes estimates the memory that a rank needs on its loading device, beside the tables and a sample buffer.
func (d *Data) StepBytes(s settings.Settings) int { return d.workload(s).stepBytes() }

func (d *Data) workload(s settings.Settings) workload {
	first := d.job.Ranks[0]
	w := workload{
		settings: s, model: d.ModelConfig(s), seeds: len(d.Train), device: d.job.DeviceInfo(),
		batchesOfRows: batchesOfRows(d.job.Machines()), onlyLoads: first.Loading != first.Device,
	}
	parts := 1
	if d.IsSpread() {
		parts = d.job.Machines()
	}
	for r := range d.Edges {
		w.edges = append(w.edges, parts*d.Edges[r].EdgeCount())
	}
	for t := range d.Schema.Types {
		if d.Features != nil {
			w.rowBytes = append(w.rowBytes, d.Features.Format(t).RowBytes())
		} else if d.tables != nil {
			w.rowBytes = append(w.rowBytes, d.tables[t].FormatFor(s.FeatureType()).RowBytes())
		}
	}
	return w
}

// batchesOfRows counts the batch in use and those ahead of it, and between machines half a batch in transit.
func batchesOfRows(machines int) float64 {
	if machines == 1 {
		return 2
	}
	tuned, _ := tuning.Read() // opening a GPU has checked it
	return float64(tuned.BatchesAhead) + 1.5
}
