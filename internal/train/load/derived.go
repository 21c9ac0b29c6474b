package load

import (
	"context"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/settings"
)

// Derived says which features a model gets beside the stored ones.
func (d *Data) Derived(s settings.Settings) graph.Derived {
	return graph.Derived{Counts: s.NeighbourCounts, Ages: d.IsDated}
}

// WithDerived returns a gatherer of the rows that the model reads, which lasts until opened is run.
func (d *Data) WithDerived(stored feature.Gatherer, s settings.Settings, on device.Device, queue device.Queue, opened *undo.Stack) (feature.Gatherer, error) {
	if d.changes != nil {
		stored = d.Features.WithChanges(stored, on, queue, *d.changes)
	}
	if d.filter != nil {
		stored = d.filter(stored, queue)
	}
	if d.Derived(s) == (graph.Derived{}) {
		return stored, nil
	}
	gatherer, err := feature.WithDerived(stored, on, queue, d.Schema, d.Derived(s), d.counts)
	if err == nil {
		opened.AddCloser(gatherer)
	}
	return gatherer, err
}

// countNeighbours counts them once, unless they depend on the seed's time.
func (d *Data) countNeighbours(ctx context.Context) (err error) {
	s := d.job.Settings()
	if !s.NeighbourCounts || d.IsDated {
		return nil
	}
	row := func(_ int, id int32) int32 { return id }
	if d.IsSpread() {
		row = func(nodeType int, id int32) int32 { return d.Owners.ByType[nodeType].Row(id) }
	}
	if d.counts, err = feature.CountNeighbours(d.Schema, d.Edges, row, s.Threads); err != nil {
		return err
	}
	d.opened.Add(d.counts.Free)
	for t := 0; t < len(d.counts) && d.IsSpread() && err == nil; t++ {
		err = d.addOverMachines(ctx, d.counts[t])
	}
	return err
}

// addOverMachines completes values of which each machine has its own, and 0 for the others.
func (d *Data) addOverMachines(ctx context.Context, values []float32) error {
	const atOnce = 1 << 19 // within the size of one message
	for from := 0; from < len(values); from += atOnce {
		piece := values[from:min(len(values), from+atOnce)]
		ofMachines, err := job.FromEveryMachine(ctx, d.job, "to count neighbours", piece)
		if err != nil {
			return err
		}
		clear(piece)
		for _, theirs := range ofMachines {
			for i, value := range theirs[:min(len(theirs), len(piece))] {
				piece[i] += value
			}
		}
	}
	return nil
}
