package feature

import (
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/format/array"
)

// Changes are new rows over a Store's tables.
type Changes struct {
	// Features is by node type.
	Features []array.Replacement
	// Edges, if set, are the lists of Schema's relations. The neighbour counts are then taken from them, into Nodes.Derived.
	Edges  []graph.CSC
	Schema graph.Schema
}

// replacing is a Gatherer that takes some rows from Changes.
type replacing struct {
	Gatherer
	Changes
	store  *Store
	device device.Device
	queue  device.Queue
}

// WithChanges returns a gatherer on the queue of one of the store's. It needs no Close of its own.
// It waits for the queue, as it reads the ids on the host.
func (s *Store) WithChanges(stored Gatherer, d device.Device, queue device.Queue, changes Changes) Gatherer {
	return &replacing{stored, changes, s, d, queue}
}

func (g *replacing) Gather(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) (err error) {
	asked, places := make([]device.Nodes, len(nodes)), make([][]int32, len(nodes))
	for t := range nodes {
		asked[t] = nodes[t]
		if g.Edges == nil && g.Features[t].Places == nil {
			continue
		}
		ids, err := g.onHost(nodes[t].IDs)
		if err == nil && g.Edges != nil {
			nodes[t].Derived, err = upload(g, arena, countsOf(g.Schema, g.Edges, t, ids))
		}
		if err == nil && g.Features[t].Places != nil {
			asked[t].IDs, places[t], err = g.findPlaces(t, ids, arena)
		}
		if err != nil {
			return err
		}
	}
	if err := g.Gatherer.Gather(rows, asked, arena); err != nil {
		return err
	}
	for t := 0; t < len(rows) && err == nil; t++ {
		switch {
		case g.Features[t].Places == nil:
		case rows[t].Sparse != nil:
			rows[t], err = replaceSparse(g.queue, rows[t], &g.Features[t].Rows, places[t], arena)
		default:
			rows[t], err = g.replaceDense(t, rows[t], places[t], arena)
		}
	}
	return err
}

func (g *replacing) onHost(ids device.Ints) ([]int32, error) {
	if g.device.Info().SharesHostMemory {
		return ids.Values(), g.queue.Sync()
	}
	copied := make([]int32, ids.Len)
	return copied, device.Download(g.device, g.queue, copied, ids.Buffer())
}

// upload copies values into the arena, so that they last as long as a batch.
func upload[T int32 | float32](g *replacing, arena *device.Arena, values []T) (device.Ints, error) {
	list := arena.Ints(len(values))
	if err := g.queue.Sync(); err != nil {
		return list, err
	}
	if !g.device.Info().SharesHostMemory {
		return list, device.Upload(g.device, g.queue, list.Buffer(), values)
	}
	copy(list.Values(), hostmem.As[int32](values))
	return list, nil
}

// findPlaces returns each node's place in the changes or -1, and ids that the stored table has.
func (g *replacing) findPlaces(t int, ids []int32, arena *device.Arena) (stored device.Ints, places []int32, err error) {
	places, inTable := make([]int32, len(ids)), make([]int32, len(ids))
	for i, id := range ids {
		place, isChanged := g.Features[t].Places[id]
		if places[i] = place; !isChanged {
			places[i], inTable[i] = -1, id
		}
	}
	stored, err = upload(g, arena, inTable)
	return stored, places, err
}

// replaceDense rounds the new rows as the table's were. It always copies, since a caller may rely on one form of rows.
func (g *replacing) replaceDense(t int, stored device.Matrix, places []int32, arena *device.Arena) (device.Matrix, error) {
	var values []float32
	changed, format := g.Features[t].Rows.Array(), g.store.Format(t)
	count, rounded := stored.Rows, make([]byte, format.RowBytes())
	for i, place := range places {
		if places[i] = int32(i); place < 0 {
			continue
		}
		values = append(values, make([]float32, stored.Cols)...)
		row := values[len(values)-stored.Cols:]
		changed.ReadFloat32(row, int(place))
		dtype.Encode(rounded, row, format.Type, format.Scale)
		dtype.Decode(row, rounded, format.Type, format.Scale)
		places[i], count = int32(count), count+1
	}
	all := arena.Matrix(dtype.Float32, count, stored.Cols)
	if g.queue.Copy(all.Slice(0, stored.Rows), stored); values == nil {
		return all, nil
	}
	added, err := upload(g, arena, values)
	if err != nil {
		return device.Matrix{}, err
	}
	g.queue.Copy(all.Slice(stored.Rows, count), added.Buffer().Matrix(dtype.Float32, count-stored.Rows, stored.Cols))
	order, err := upload(g, arena, places)
	ordered := arena.Matrix(dtype.Float32, stored.Rows, stored.Cols)
	g.queue.Copy(ordered, all.Take(order))
	return ordered, err
}

// replaceSparse is for a device that reads the host's memory.
func replaceSparse(queue device.Queue, stored device.Matrix, changed *array.Sparse, places []int32, arena *device.Arena) (device.Matrix, error) {
	dense := arena.Matrix(dtype.Float32, stored.Rows, changed.DenseCols)
	queue.Copy(dense, stored.DensePart())
	rows, err := collectSparse(queue, dense, stored.Cols, arena, func(i int) (columns []int32, values []float32) {
		if places[i] < 0 {
			return stored.Entries(i)
		}
		_, columns, values = changed.Row(int(places[i]))
		return columns, values
	})
	for i := 0; i < len(places) && err == nil; i++ {
		if places[i] >= 0 {
			own, _, _ := changed.Row(int(places[i]))
			copy(hostmem.As[float32](dense.Slice(i, i+1).Buffer().Bytes()), own)
		}
	}
	return rows, err
}

// countsOf is CountNeighbours for some nodes of one type.
func countsOf(schema graph.Schema, edges []graph.CSC, nodeType int, ids []int32) []float32 {
	width := graph.Derived{Counts: true}.Columns(schema, nodeType)
	counts, column := make([]float32, len(ids)*width), 0
	for r, relation := range schema.Relations {
		if relation.Dst != nodeType {
			continue
		}
		for i, id := range ids {
			first, end := edges[r].Edges(id)
			counts[i*width+column] = graph.CountFeature(end - first)
		}
		column++
	}
	return counts
}
