package feature

import (
	"fmt"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
)

// A sparse table stays in its mapped files, whole on every machine, and takes no part in the plan.
// The host reads it in place, and a GPU gets each batch's rows expanded.

func (t *table) isSparse() bool { return t.sparse != nil }

// sparseRows is nil for a dense table.
func sparseRows(stored Table) *device.SparseRows {
	s := stored.Chunks[0].Sparse
	if s == nil {
		return nil
	}
	dense := device.HostBuffer(s.Dense).Matrix(dtype.Float32, s.Rows(), s.DenseCols)
	return &device.SparseRows{Dense: dense, Offsets: s.Offsets, Columns: s.Columns, Values: s.Values}
}

// dense returns the tables that are placed in tiers.
func (s *Store) dense() []*table { return slices.DeleteFunc(slices.Clone(s.tables), (*table).isSparse) }

func (s *Store) describeSparse() (phrases []string) {
	for _, t := range s.tables {
		if t.isSparse() {
			phrases = append(phrases, fmt.Sprintf("%s sparse (%s)", tier.Size(t.source.Chunks[0].Sparse.Bytes()), t.source.Name))
		}
	}
	return phrases
}

// Beside returns a gatherer that takes sparse rows from this reader, and the others from remote.
func (r *Reader) Beside(remote Gatherer) Gatherer {
	if !slices.ContainsFunc(r.store.tables, (*table).isSparse) {
		return remote
	}
	return &sparseBeside{Gatherer: remote, local: r}
}

type sparseBeside struct {
	Gatherer
	local *Reader
	asked []device.Nodes
	rows  []device.Matrix
}

func (g *sparseBeside) Gather(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) error {
	if err := g.Gatherer.Gather(rows, g.only(nodes, false), arena); err != nil {
		return err
	}
	g.rows = append(g.rows[:0], rows...)
	err := g.local.Gather(g.rows, g.only(nodes, true), arena)
	for i, t := range g.local.store.tables {
		if t.isSparse() {
			rows[i] = g.rows[i]
		}
	}
	return err
}

// only empties the lists of the other kind of table.
func (g *sparseBeside) only(nodes []device.Nodes, sparse bool) []device.Nodes {
	g.asked = append(g.asked[:0], nodes...)
	for i, t := range g.local.store.tables {
		if t.isSparse() != sparse {
			g.asked[i].IDs.Len = 0
		}
	}
	return g.asked
}
