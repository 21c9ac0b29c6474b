package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/prepare/overlay"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// IndexForRows prepares the data for new rows, which the encoders read.
func (d *Data) IndexForRows(ctx context.Context, encoders []byte) (*overlay.Base, error) {
	switch {
	case encoders == nil:
		return nil, errors.New("new rows need a run on tables that rgat imported, and this one has no encoders")
	case d.stored == nil || d.job.Machines() > 1:
		return nil, errors.New("new rows need the whole data set on one node; give --use_partitions=0 and --num_nodes 1")
	case d.HasNewRows():
		return nil, errors.New("the data set already consists of new rows, which take no others; " +
			"use the run's own data set, or import all the tables with --like and --alone")
	}
	tables, err := schema.Parse(encoders)
	if err != nil {
		return nil, fmt.Errorf("the record of encoders %w", err)
	}
	return overlay.NewBase(ctx, d.stored, tables)
}

// HasNewRows says that some lie over the stored graph.
func (d *Data) HasNewRows() bool { return d.changes != nil }

// Over returns a view that samples and gathers from a graph with new rows. Its names and labels are the stored ones.
// It lasts as long as the data, and needs no Close.
func (d *Data) Over(g *overlay.Graph) *Data {
	view := d.view()
	view.Schema, view.Edges, view.Timeline, view.Graph = g.Schema, g.Edges, g.Timeline, d.Graph.OnHost(g.Edges)
	view.changes, view.counts = &feature.Changes{Features: g.Features, Schema: g.Schema}, nil
	if d.counts != nil {
		view.changes.Edges = g.Edges
	}
	return view
}

// Adopt makes new rows a part of the data, with their ids and labels. Those with labels become the only seeds:
// for validation and test alike, unless their table says which set each is in.
func (d *Data) Adopt(rows *overlay.Rows, g *overlay.Graph) error {
	view := d.Over(g)
	view.opened, view.Names = d.opened, d.Names.WithNodes(g.AddedTargets())
	view.Train, view.Validation, view.Test = nil, nil, nil
	if rows.Labels.Data != nil {
		if err := view.adoptLabels(d, rows, g.Listed); err != nil {
			return err
		}
	}
	*d = *view
	return nil
}

func (d *Data) adoptLabels(stored *Data, rows *overlay.Rows, nodes []int32) error {
	given, shape := dataset.Labels{Array: rows.Labels, Kind: d.Labels.Kind}, []int{len(nodes)}
	if given.Kind == dataset.LabelSets {
		shape = append(shape, d.Classes)
	}
	if !slices.Equal(given.Shape, shape) || given.Type.IsFloat() != (given.Kind == dataset.Values) {
		return errors.New("the labels of the new rows are not of the run's task; import them again with --like and this run")
	}
	count, known := d.TargetType().Count, int32(0)
	if stored.Labels.Data != nil {
		known = int32(stored.Labels.Shape[0])
	}
	switch given.Kind {
	case dataset.OneClass:
		d.Labels.Array = array.Of(dtype.Int32, overlaid(count, -1, known, stored.Labels.Of, nodes, given.Of), count)
		d.UnknownClasses = rows.Classes[min(d.Classes, len(rows.Classes)):]
	case dataset.Values:
		d.Labels.Array = array.Of(dtype.Float64, overlaid(count, math.NaN(), known, stored.Labels.Value, nodes, given.Value), count)
	default:
		sets, row := slices.Repeat([]int8{-1}, count*d.Classes), make([]float32, d.Classes)
		keep := func(node int32) {
			for i, value := range row {
				sets[int(node)*len(row)+i] = int8(value)
			}
		}
		for node := range known {
			stored.labelRow(node, row)
			keep(node)
		}
		for i, node := range nodes {
			given.ReadFloat32(row, i)
			keep(node)
		}
		d.Labels.Array, d.labelColumns = array.Of(dtype.Int8, sets, count, d.Classes), nil
	}
	d.Labels.Path = "the labels with those of the new rows"
	return d.splitNewRows(rows.Split, nodes)
}

// overlaid returns a label for each node: that of its new row, or else the stored one, or else none.
func overlaid[T any](count int, none T, known int32, stored func(int32) T, nodes []int32, ofRow func(int32) T) []T {
	labels := slices.Repeat([]T{none}, count)
	for node := range known {
		labels[node] = stored(node)
	}
	for row, node := range nodes {
		labels[node] = ofRow(int32(row))
	}
	return labels
}

func (d *Data) splitNewRows(split [3][]int64, nodes []int32) error {
	for set, seeds := range []*[]int32{&d.Train, &d.Validation, &d.Test} {
		for _, row := range split[set] {
			if uint64(row) >= uint64(len(nodes)) {
				return errors.New("the split of the new rows is damaged; import them again")
			}
			*seeds = append(*seeds, nodes[row])
		}
		if *seeds == nil && seeds != &d.Train && (seeds == &d.Validation || split[0] == nil && split[1] == nil) {
			*seeds = slices.Clone(nodes)
		}
		if *seeds = slices.DeleteFunc(*seeds, func(node int32) bool { return d.Labels.Of(node) < 0 }); len(*seeds) == 0 {
			*seeds = nil
		}
	}
	return nil
}

// checkNewSeeds names a row by its id, as its node's number is in no file.
func (d *Data) checkNewSeeds(seeds []int32, set string) error {
	if seeds == nil {
		return fmt.Errorf("no new row of %s%s has a label, so there is nothing to score; rgat predict needs none", d.TargetType().Name, set)
	}
	for _, seed := range seeds {
		if unknown := int(d.Labels.Of(seed)) - d.Classes; unknown >= 0 && unknown < len(d.UnknownClasses) {
			return fmt.Errorf("the new row %.40q has the class %.80q, which the run was not trained on.\n"+
				"Leave such rows out, name the others with --seeds, or train anew", d.Names.Node(int(seed)), d.UnknownClasses[unknown])
		}
	}
	return nil
}
