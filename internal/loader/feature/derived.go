package feature

import (
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/device"
)

// Counts are the neighbour counts of a graph without time, as features: for each type, a row for each node.
type Counts [][]float32

// CountNeighbours returns the counts in memory that Free releases. A node's edges are those of its row,
// and one whose row is negative has none.
func CountNeighbours(schema graph.Schema, edges []graph.CSC, row func(nodeType int, id int32) int32, threads int) (Counts, error) {
	counts := make(Counts, len(schema.Types))
	for t, nodeType := range schema.Types {
		width := graph.Derived{Counts: true}.Columns(schema, t)
		memory, err := hostmem.Alloc(4 * nodeType.Count * width)
		if err != nil {
			counts.Free()
			return nil, err
		}
		counts[t] = hostmem.As[float32](memory)
		parallel.Ranges(parallel.Threads(threads), nodeType.Count, 1<<14, func(_, from, to int) {
			column := 0
			for r, relation := range schema.Relations {
				if relation.Dst != t {
					continue
				}
				for id := from; id < to; id++ {
					if own := row(t, int32(id)); own >= 0 {
						first, end := edges[r].Edges(own)
						counts[t][id*width+column] = graph.CountFeature(end - first)
					}
				}
				column++
			}
		})
	}
	return counts, nil
}

// Free releases the counts.
func (c Counts) Free() {
	for _, table := range c {
		hostmem.Free(hostmem.As[byte](table))
	}
}

// deriving is a Gatherer that puts derived features before the stored ones.
type deriving struct {
	Gatherer
	queue  device.Queue
	widths []int
	// counts are on the device, by type. They are nil where the nodes come with their derived features.
	counts []device.Matrix
	memory *device.Arena
}

// WithDerived returns a gatherer of Float32 rows for derived.Widen(schema), on the queue of the given one, which it
// leaves open. It takes the derived features from counts, or without any from Nodes.Derived.
func WithDerived(stored Gatherer, d device.Device, queue device.Queue, schema graph.Schema, derived graph.Derived, counts Counts) (Gatherer, error) {
	g := &deriving{Gatherer: stored, queue: queue, memory: device.NewArena(d, queue, device.Local)}
	for t, nodeType := range schema.Types {
		g.widths = append(g.widths, derived.Columns(schema, t))
		if counts == nil {
			continue
		}
		table, err := g.memory.MirrorHost(hostmem.As[byte](counts[t]))
		if err != nil {
			g.memory.Close()
			return nil, err
		}
		g.counts = append(g.counts, table.Matrix(dtype.Float32, nodeType.Count, g.widths[t]))
	}
	return g, nil
}

func (g *deriving) Gather(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) error {
	if err := g.Gatherer.Gather(rows, nodes, arena); err != nil {
		return err
	}
	for t, stored := range rows {
		if g.widths[t] == 0 {
			continue
		}
		derived := nodes[t].Derived.Buffer().Matrix(dtype.Float32, stored.Rows, g.widths[t])
		if g.counts != nil {
			derived = g.counts[t].Take(nodes[t].IDs)
		}
		if stored.Sparse == nil {
			rows[t] = g.join(derived, stored, arena)
			continue
		}
		var err error
		if rows[t], err = collectSparse(g.queue, g.join(derived, stored.DensePart(), arena), derived.Cols+stored.Cols, arena, stored.Entries); err != nil {
			return err
		}
	}
	return nil
}

func (g *deriving) join(left, right device.Matrix, arena *device.Arena) device.Matrix {
	joined := arena.Matrix(dtype.Float32, right.Rows, left.Cols+right.Cols)
	g.queue.Copy(joined.Columns(0, left.Cols), left)
	g.queue.Copy(joined.Columns(left.Cols, joined.Cols), right)
	return joined
}

// collectSparse returns sparse rows in the arena, once the queue has done its work.
func collectSparse(queue device.Queue, dense device.Matrix, cols int, arena *device.Arena, row func(int) ([]int32, []float32)) (device.Matrix, error) {
	entries := 0
	for i := range dense.Rows {
		columns, _ := row(i)
		entries += len(columns)
	}
	joined := &device.SparseRows{Dense: dense}
	order, offsets, columns, values := arena.Ints(dense.Rows), arena.Alloc(8*(dense.Rows+1)), arena.Ints(entries), arena.Alloc(4*entries)
	if err := queue.Sync(); err != nil {
		return device.Matrix{}, err
	}
	joined.Offsets = append(hostmem.As[int64](offsets.Bytes())[:0], 0)
	joined.Columns, joined.Values = columns.Values()[:0], hostmem.As[float32](values.Bytes())[:0]
	for i := range dense.Rows {
		columns, values := row(i)
		joined.Columns, joined.Values = append(joined.Columns, columns...), append(joined.Values, values...)
		joined.Offsets, order.Values()[i] = append(joined.Offsets, int64(len(joined.Columns))), int32(i)
	}
	return joined.Take(order, cols), nil
}

func (g *deriving) Close() error {
	err := g.queue.Sync()
	g.memory.Close()
	return err
}
