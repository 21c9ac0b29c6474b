package overlay

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// findFeatures takes those of the listed rows, and makes those of the types that have no columns, as import does.
func (g *Graph) findFeatures(*Rows) error {
	for t := range g.types {
		stored, own, into := &g.base.types[t], &g.types[t], &g.Features[t]
		*into = array.Replace(g.base.data.Features[t])
		switch {
		case stored.hasColumns:
			if own.Listed > 0 && (own.Features.Rows() != own.Listed || own.Features.DenseCols+own.Features.SparseCols != stored.Width) {
				return fmt.Errorf("the new rows of %s do not have the run's %d features", stored.Name, stored.Width)
			}
			for i, node := range own.nodes[:own.Listed] {
				into.Set(node, &own.Features, i)
			}
		case own.added.Len() == 0:
		case stored.keys != nil:
			columns, encoded := make([]table.Column, 1), new(schema.Features)
			for i := range own.added.Len() {
				columns[0].AddText(own.added.ID(i))
			}
			if err := stored.keys.Encode(columns, own.added.Len(), encoded); err != nil {
				return err
			}
			for i := range own.added.Len() {
				into.Set(int32(stored.Count+i), &encoded.Sparse, i)
			}
		default:
			features := make([]float32, stored.Width)
			for i := range own.added.Len() {
				if g.base.Tables.MissingFeatures == importer.Random {
					importer.RandomRow(features, stored.Name, own.added.ID(i))
				}
				into.SetDense(int32(stored.Count+i), features)
			}
		}
	}
	for _, m := range g.base.means {
		g.updateMeans(m)
	}
	return nil
}

// mean is a type whose features are the mean of its neighbours'.
type mean struct {
	of     int
	around []importer.Neighbourhood
}

func (b *Base) planMeans() error {
	if b.Tables.MissingFeatures != importer.Mean {
		return nil
	}
	widths, ends := make([]int, len(b.types)), make([][2]int, len(b.relations))
	for t := range b.types {
		if !b.types[t].hasColumns {
			continue
		}
		name := b.types[t].Name
		if widths[t] = b.types[t].Width; !slices.Equal(b.Tables.Features[name], b.data.Headings.Features[name]) {
			return fmt.Errorf("the columns of %s in %s stand in another order than the run's; import it again with --like and --alone", name, b.data.Root)
		}
	}
	for r := range b.relations {
		ends[r] = [2]int{b.relations[r].Src, b.relations[r].Dst}
	}
	for t, around := range importer.MeanOrder(widths, ends) {
		b.means = append(b.means, mean{t, around})
	}
	return nil
}

// updateMeans computes those again that have other neighbours now, or a neighbour with other features.
func (g *Graph) updateMeans(m mean) {
	stale := map[int32]bool{}
	for _, n := range m.around {
		for _, e := range g.edits[n.Relation] {
			stale[e.ends[1-n.End]] = true
		}
		for changed := range g.Features[n.Of].Places {
			for _, node := range g.neighbours(n.Relation, n.End, changed) {
				stale[node] = true
			}
		}
	}
	sum := importer.NewMean(g.base.types[m.of].Width)
	for _, node := range slices.Sorted(maps.Keys(stale)) {
		for _, n := range m.around {
			stored, changed := g.base.data.Features[n.Of], &g.Features[n.Of]
			others := changed.Rows.Array()
			for _, neighbour := range g.neighbours(n.Relation, 1-n.End, node) {
				if place, isChanged := changed.Places[neighbour]; isChanged {
					sum.Add(&others, int(place))
				} else {
					sum.Add(&stored, int(neighbour))
				}
			}
		}
		g.Features[m.of].SetDense(node, sum.Take())
	}
}
