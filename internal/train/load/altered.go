package load

import (
	"context"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/feature"
)

// RowFilter changes the stored features on their way to a queue. Nothing closes the gatherer that it returns.
type RowFilter func(stored feature.Gatherer, queue device.Queue) feature.Gatherer

// view returns a copy that shares all memory, and whose Close frees none of it.
func (d *Data) view() *Data {
	shared := *d
	shared.opened = nil
	return &shared
}

// Filtered returns a view of the data whose features pass through the filter.
func (d *Data) Filtered(filter RowFilter) *Data {
	view := d.view()
	view.filter = filter
	return view
}

// StoredRelations lists the relations as they were imported. For partitions and generated data, each direction counts as one.
func (d *Data) StoredRelations() (all []dataset.StoredRelation) {
	if d.stored != nil {
		return d.stored.StoredRelations()
	}
	for index, r := range d.Schema.Relations {
		name := strings.Join([]string{d.Schema.Types[r.Src].Name, r.Name, d.Schema.Types[r.Dst].Name}, "__")
		all = append(all, dataset.StoredRelation{Name: name, Src: r.Src, Dst: r.Dst, Forward: index, Reverse: -1})
	}
	return all
}

// Without returns a view in which some relations have only their self-loops, for a single machine whose host samples.
// The caller closes it.
func (d *Data) Without(ctx context.Context, relations []int) (*Data, error) {
	view := d.view()
	view.Edges = slices.Clone(d.Graph.Edges)
	view.Graph = d.Graph.OnHost(view.Edges)
	if d.Timeline != nil {
		timeline := *d.Timeline
		view.Timeline, timeline.Relations = &timeline, slices.Clone(timeline.Relations)
	}
	for _, r := range relations {
		mayLoop := d.Schema.Relations[r].Src == d.Schema.Relations[r].Dst
		if d.Timeline != nil {
			view.Timeline.Relations[r] = d.selfLoops(r, d.Timeline.Relations[r], mayLoop)
		} else {
			view.Edges[r] = d.selfLoops(r, graph.DatedEdges{CSC: view.Edges[r]}, mayLoop).CSC
		}
	}
	return view, view.countNeighbours(ctx)
}

func (d *Data) selfLoops(relation int, all graph.DatedEdges, mayLoop bool) (loops graph.DatedEdges) {
	loops.Offsets = []int64{0}
	for node := int32(0); mayLoop && int(node) < d.Schema.Types[d.Schema.Relations[relation].Dst].Count; node++ {
		for edge, end := all.Edges(node); edge < end; edge++ {
			if all.Source(edge) != node {
				continue
			}
			if loops.Sources = append(loops.Sources, node); all.Times != nil {
				loops.Times = append(loops.Times, all.Times[edge])
			}
		}
		loops.Offsets = append(loops.Offsets, int64(len(loops.Sources)))
	}
	return loops
}
