package dataset

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
)

// The times of a node type's rows and of a stored relation's edges, each within its folder.
const (
	NodeTimeFile = "node_time.npy"
	EdgeTimeFile = "edge_time.npy"
)

// IsDated reports whether a type's nodes have times. If the target's do, sampling goes by time.
func (inv *Inventory) IsDated(nodeType int) bool {
	return inv.has(filepath.Join(inv.Schema.Types[nodeType].Name, NodeTimeFile))
}

// timeFiles names those that exist.
func (inv *Inventory) timeFiles() (names []string) {
	for _, t := range inv.Schema.Types {
		names = append(names, filepath.Join(t.Name, NodeTimeFile))
	}
	for _, r := range inv.relations {
		names = append(names, filepath.Join(r.stored().String(), EdgeTimeFile))
	}
	return slices.DeleteFunc(names, func(name string) bool { return !inv.has(name) })
}

// NodeTimes is nil for a type that is not dated.
func (inv *Inventory) NodeTimes(nodeType int) ([]int64, error) {
	t := inv.Schema.Types[nodeType]
	return inv.times(filepath.Join(t.Name, NodeTimeFile), t.Count)
}

// times is nil if there is no such file.
func (inv *Inventory) times(name string, count int) ([]int64, error) {
	if !inv.has(name) {
		return nil, nil
	}
	stored, err := inv.openVector(name)
	if err != nil {
		return nil, err
	}
	if stored.Type != dtype.Int64 || stored.Len() != count || !stored.Contiguous() {
		return nil, fmt.Errorf("%s holds %d values of %v, where %d of int64 are expected: microseconds since 1970", stored.Path, stored.Len(), stored.Type, count)
	}
	return hostmem.As[int64](stored.Data), nil
}

// SortByTime sorts every relation by time, in memory, for a target type that IsDated.
// A symmetric relation gets no self-loops, since which nodes have them would depend on later edges.
func (inv *Inventory) SortByTime(ctx context.Context, target int) (*graph.Timeline, error) {
	nodeTimes := make([][]int64, len(inv.Schema.Types))
	for t := range inv.Schema.Types {
		var err error
		if nodeTimes[t], err = inv.NodeTimes(t); err != nil {
			return nil, err
		}
	}
	timeline := &graph.Timeline{SeedTimes: nodeTimes[target]}
	for _, r := range inv.relations {
		list, err := inv.datedList(ctx, r)
		if err != nil {
			return nil, err
		}
		list.sourceTimes = nodeTimes[inv.typeIndex(r.src)]
		edges, err := inv.sortRelation(ctx, list)
		if err != nil {
			return nil, err
		}
		timeline.Relations = append(timeline.Relations, edges)
	}
	return timeline, nil
}

// datedList is a relation's edges with the times, either of which may be nil, of the edges and of their sources.
type datedList struct {
	EdgeList
	times, sourceTimes []int64
	// dropsLoops and addsReverses apply the rule of a symmetric relation.
	dropsLoops, addsReverses bool
}

func (inv *Inventory) datedList(ctx context.Context, r derived) (list datedList, err error) {
	list.dropsLoops = r.rule == symmetric
	name := filepath.Join(r.stored().String(), EdgeTimeFile)
	if !inv.has(name) {
		list.EdgeList, err = inv.edgeList(ctx, r)
		return list, err
	}
	stored, err := inv.openCOO(r.stored())
	if err != nil {
		return list, err
	}
	if list.times, err = inv.times(name, stored.Shape[0]); err != nil {
		return list, err
	}
	list.EdgeList, err = inv.storedList(ctx, r.stored())
	if r.rule == reversed {
		list.EdgeList = list.Reversed()
	}
	list.addsReverses = r.rule == symmetric
	return list, err
}

// each visits the edges in order, with the later of their two times.
func (l datedList) each(ctx context.Context, visit func(src, dst int32, time int64)) error {
	emit := func(src, dst int32, time int64) {
		if l.sourceTimes != nil {
			time = max(time, l.sourceTimes[src])
		}
		visit(src, dst, time)
	}
	edge := 0
	return l.Each(ctx, 1, func(_ int, pairs *Pairs) {
		for i, src := range pairs.Src {
			dst, time := pairs.Dst[i], int64(graph.NoTime)
			if l.times != nil {
				time = l.times[edge+i]
			}
			if l.dropsLoops && src == dst {
				continue
			}
			if emit(src, dst, time); l.addsReverses {
				emit(dst, src, time)
			}
		}
		edge += len(pairs.Src)
	})
}

// allocate returns zeroed memory that lasts until the inventory is closed.
func allocate[T hostmem.Number](inv *Inventory, count, size int) ([]T, error) {
	if free := hostmem.Available(); count*size > free {
		return nil, fmt.Errorf("sorting the edges by time takes another %s of memory, and %s is free",
			humanize.IBytes(uint64(count*size)), humanize.IBytes(uint64(free)))
	}
	memory, err := hostmem.Alloc(count * size)
	inv.release = append(inv.release, func() { hostmem.Free(memory) })
	return hostmem.As[T](memory), err
}

func (inv *Inventory) sortRelation(ctx context.Context, list datedList) (e graph.DatedEdges, err error) {
	// Counting two places on lets the filling, which advances starts[dst+1], leave the offsets behind.
	starts, err := allocate[int64](inv, list.Destinations+2, 8)
	if err != nil {
		return e, err
	}
	if err := list.each(ctx, func(_, dst int32, _ int64) { starts[int(dst)+2]++ }); err != nil {
		return e, err
	}
	for i := 2; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	count := int(starts[len(starts)-1])
	e.Sources, err = allocate[int32](inv, count, 4)
	if err == nil && (list.times != nil || list.sourceTimes != nil) {
		e.Times, err = allocate[int64](inv, count, 8)
	}
	if err != nil {
		return e, err
	}
	err = list.each(ctx, func(src, dst int32, time int64) {
		next := &starts[int(dst)+1]
		if e.Sources[*next] = src; e.Times != nil {
			e.Times[*next] = time
		}
		*next++
	})
	if err != nil {
		return e, err
	}
	e.Offsets = starts[:list.Destinations+1]
	parallel.Ranges(inv.options.Threads, list.Destinations, 1<<10, func(_, from, to int) { sortLists(&e, from, to) })
	return e, nil
}

func sortLists(e *graph.DatedEdges, firstDst, endDst int) {
	type edge struct {
		time int64
		src  int32
	}
	var list []edge
	for dst := firstDst; dst < endDst; dst++ {
		from, to := e.Edges(int32(dst))
		if e.Times == nil {
			slices.Sort(e.Sources[from:to])
			continue
		}
		list = list[:0]
		for i := from; i < to; i++ {
			list = append(list, edge{e.Times[i], e.Sources[i]})
		}
		slices.SortFunc(list, func(a, b edge) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.src, b.src)) })
		for i, sorted := range list {
			e.Times[from+int64(i)], e.Sources[from+int64(i)] = sorted.time, sorted.src
		}
	}
}
