package dataset

import (
	"context"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
)

// Direction is what the stored edges within a node type say about their direction. A greater value is stronger evidence.
type Direction int

const (
	// Symmetric edges are all listed both ways, or there are none.
	Symmetric Direction = iota
	// Ordered edges all lead from lower to higher ids, or the reverse, as when undirected ones are listed once.
	Ordered
	// OneWay edges are neither.
	OneWay
)

// Direction reads the relations from a type to itself that are made symmetric unless Options.Directed is set.
func (inv *Inventory) Direction(ctx context.Context) (strongest Direction, err error) {
	for _, r := range inv.relations {
		if r.rule != symmetric && r.rule != forward {
			continue
		}
		asListed := split(r.stored())[0]
		if _, err := inv.standIn(asListed); err != nil && !inv.has(r.stored().file()) {
			return Symmetric, nil // only the symmetric form is left
		}
		list, err := inv.edgeList(ctx, asListed)
		if err != nil {
			return Symmetric, err
		}
		found, err := list.direction(ctx, inv.options.Threads)
		if err != nil {
			return Symmetric, err
		}
		strongest = max(strongest, found)
	}
	return strongest, nil
}

// HashEdge is not linear, so a sum of hashes stands for a multiset of edges.
func HashEdge(src, dst int32) uint64 {
	hash := (uint64(dst)<<32 | uint64(src)) * 0x9E3779B97F4A7C15
	hash = (hash ^ hash>>32) * 0xD6E8FEB86659FD93
	return hash ^ hash>>32
}

func (l EdgeList) direction(ctx context.Context, threads int) (Direction, error) {
	type tally struct {
		// imbalance is 0 if every edge has its reverse.
		imbalance uint64
		up, down  bool
	}
	tallies := make([]tally, threads)
	err := l.Each(ctx, threads, func(worker int, edges *Pairs) {
		t := tallies[worker]
		for i, src := range edges.Src {
			dst := edges.Dst[i]
			t = tally{t.imbalance + HashEdge(src, dst) - HashEdge(dst, src), t.up || src < dst, t.down || src > dst}
		}
		tallies[worker] = t
	})
	var all tally
	for _, t := range tallies {
		all = tally{all.imbalance + t.imbalance, all.up || t.up, all.down || t.down}
	}
	switch {
	case all.imbalance == 0:
		return Symmetric, err
	case all.up && all.down:
		return OneWay, err
	default:
		return Ordered, err
	}
}

// AddDirected appends the relations that Options.Directed would put in place of the symmetric ones, so that
// a prepared copy serves runs of both kinds. It adds none to the benchmark's graphs, or where the edges have no direction.
func (inv *Inventory) AddDirected(ctx context.Context) (direction Direction, added int, err error) {
	if IsBenchmark(inv.options.Path, inv.options.Name) {
		return Symmetric, 0, nil
	}
	if direction, err = inv.Direction(ctx); err != nil || direction == Symmetric {
		return direction, 0, err
	}
	before := len(inv.relations)
	for _, r := range directed(inv.relations) {
		if !slices.Contains(inv.relations, r) {
			inv.addRelation(r)
		}
	}
	return direction, len(inv.relations) - before, nil
}

// ChooseRelations takes the schema of a copy to which AddDirected has added so many relations. It returns the
// indices of those that a run uses, in the order that Inspect would give them.
func ChooseRelations(schema graph.Schema, added int, wantDirected bool) (chosen []int) {
	undirected := len(schema.Relations) - added
	for index, r := range schema.Relations {
		r.Name = forwardPrefix + r.Name
		isSplit := slices.Contains(schema.Relations[undirected:], r)
		if wantDirected && !isSplit || !wantDirected && index < undirected {
			chosen = append(chosen, index)
		}
	}
	linkOf := func(index int) link {
		r := schema.Relations[index]
		return link{schema.Types[r.Src].Name, r.Name, schema.Types[r.Dst].Name}
	}
	slices.SortFunc(chosen, func(a, b int) int { return linkOf(a).compare(linkOf(b)) })
	return chosen
}

// HasSelfLoops reports whether a relation of the schema is one that --add_reverse makes symmetric and gives self-loops.
func HasSelfLoops(schema graph.Schema, r graph.Relation) bool {
	reverse := r
	reverse.Name = ReverseName(strings.TrimPrefix(r.Name, forwardPrefix))
	return r.Src == r.Dst && !strings.HasPrefix(r.Name, reversePrefix) && !slices.Contains(schema.Relations, reverse)
}

// CompleteLoops gives the reference's two self-loops to the last rows of a symmetric relation, which it leaves out
// if they have no edge. idsFrom lists the nodes of the rows from one on. The result is a copy, unless release is nil.
func CompleteLoops(edges graph.CSC, rows int, idsFrom func(row int) []int32) (_ graph.CSC, release func(), err error) {
	count := edges.EdgeCount()
	first, _ := slices.BinarySearch(edges.Offsets, int64(count))
	if first >= rows {
		return edges, nil, nil
	}
	offsetBytes := 8 * (rows + 1)
	memory, err := hostmem.AllocPages(offsetBytes + 4*(count+2*(rows-first)))
	if err != nil {
		return edges, nil, err
	}
	whole := graph.CSC{Offsets: hostmem.As[int64](memory[:offsetBytes]), Sources: hostmem.As[int32](memory[offsetBytes:])[:count], Pages: memory}
	copy(whole.Offsets, edges.Offsets)
	for edge := range whole.Sources {
		whole.Sources[edge] = edges.Source(int64(edge))
	}
	for i, id := range idsFrom(first) {
		whole.Sources = append(whole.Sources, id, id)
		whole.Offsets[first+i+1] = int64(len(whole.Sources))
	}
	return whole, func() { hostmem.Free(memory) }, nil
}
