package overlay

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/rgat/rgat/internal/base/graph"
)

func degree(lists *graph.CSC, node int32) int64 {
	from, to := lists.Edges(node)
	return to - from
}

// edgesAt yields the edges that have a node at one end, from the lists of that end.
func edgesAt(lists *graph.DatedEdges, end int, node int32) iter.Seq[edge] {
	return func(yield func(edge) bool) {
		var e edge
		e.ends[end] = node
		for at, to := lists.Edges(node); at < to; at++ {
			if e.ends[1-end], e.time = lists.Source(at), lists.Time(at); !yield(e) {
				return
			}
		}
	}
}

func (e edit) reversed() edit {
	e.ends[source], e.ends[destination] = e.ends[destination], e.ends[source]
	return e
}

// compareEdits is the order of a relation's lists.
func compareEdits(a, b edit) int {
	return cmp.Or(cmp.Compare(a.ends[destination], b.ends[destination]), cmp.Compare(a.time, b.time), cmp.Compare(a.ends[source], b.ends[source]))
}

// net sorts edits in place, sums those of one edge, and drops those that cancel.
func net(edits []edit) []edit {
	slices.SortFunc(edits, compareEdits)
	summed := edits[:0]
	for _, e := range edits {
		if last := len(summed) - 1; last >= 0 && summed[last].edge == e.edge {
			summed[last].count += e.count
		} else {
			summed = append(summed, e)
		}
	}
	return slices.DeleteFunc(summed, func(e edit) bool { return e.count == 0 })
}

// patch returns sorted lists with the edits, which net has sorted.
func patch(stored graph.DatedEdges, edits []edit) graph.DatedEdges {
	if len(edits) == 0 {
		return stored
	}
	if stored.EdgeCount() == 0 {
		stored.Times = []int64{} // the new edges may have some
	}
	p := &graph.Patch{Lists: map[int32][2]int64{}}
	keep := func(from, to int64) {
		if p.Sources = stored.AppendSources(p.Sources, from, to); stored.Times != nil {
			p.Times = append(p.Times, stored.TimesOf(from, to)...)
		}
	}
	for len(edits) > 0 {
		dst, first := edits[0].ends[destination], len(p.Sources)
		from, to := stored.Edges(dst)
		p.Sources = slices.Grow(p.Sources, int(to-from)+1)
		for ; len(edits) > 0 && edits[0].ends[destination] == dst; edits = edits[1:] {
			e := edits[0]
			before := int64(sort.Search(int(to-from), func(i int) bool {
				at := from + int64(i)
				return cmp.Or(cmp.Compare(stored.Time(at), e.time), cmp.Compare(stored.Source(at), e.ends[source])) >= 0
			}))
			keep(from, from+before)
			from = min(to, from+before+int64(max(-e.count, 0)))
			for range e.count {
				if p.Sources = append(p.Sources, e.ends[source]); stored.Times != nil {
					p.Times = append(p.Times, e.time)
				}
			}
		}
		keep(from, to)
		p.Lists[dst] = [2]int64{int64(stored.EdgeCount() + first), int64(stored.EdgeCount() + len(p.Sources))}
	}
	stored.Patch = p
	return stored
}

// neighbours returns the other ends of a node's edges in a stored relation, after the edits.
func (g *Graph) neighbours(relation, end int, node int32) []int32 {
	changes := g.changes[[2]int{relation, end}]
	if changes == nil {
		changes = map[int32][]edit{}
		for _, e := range g.edits[relation] {
			changes[e.ends[end]] = append(changes[e.ends[end]], e)
		}
		g.changes[[2]int{relation, end}] = changes
	}
	lists := &g.base.relations[relation].lists[end]
	from, to := lists.Edges(node)
	others := lists.AppendSources(nil, from, to)
	surplus := map[int32]int{}
	for _, e := range changes[node] {
		if e.count < 0 {
			surplus[e.ends[1-end]] -= e.count
		}
		for range e.count {
			others = append(others, e.ends[1-end])
		}
	}
	if len(surplus) == 0 {
		return others
	}
	return slices.DeleteFunc(others, func(other int32) bool {
		if surplus[other] == 0 {
			return false
		}
		surplus[other]--
		return true
	})
}

// patchRelations applies the edits to the relations of the schema, by the rules that derive those from the stored ones.
func (g *Graph) patchRelations() {
	data := g.base.data
	edits := make([][]edit, len(data.Edges))
	for r := range g.base.relations {
		stored := &g.base.relations[r]
		// An edge's place in a list depends on its source's time, so an edge moves when that changes.
		for end, relation := range []int{source: stored.Forward, destination: stored.Reverse} {
			if relation < 0 {
				continue
			}
			t := stored.typeAt(end)
			add := func(e edit, sourceTime int64) {
				if e.time = max(e.time, sourceTime); end == destination {
					e = e.reversed()
				}
				if !stored.IsSymmetric() || e.ends[source] != e.ends[destination] {
					edits[relation] = append(edits[relation], e)
				}
			}
			for node, time := range g.types[t].times {
				for e := range edgesAt(&stored.lists[end], end, node) {
					add(edit{e, -1}, g.base.types[t].times[node])
					add(edit{e, 1}, time)
				}
			}
			for _, e := range g.edits[r] {
				add(e, g.time(t, e.ends[end]))
			}
		}
		if stored.IsSymmetric() {
			edits[stored.Forward] = g.withSelfLoops(stored, edits[stored.Forward])
		}
	}
	if data.Timeline != nil {
		g.Timeline = &graph.Timeline{SeedTimes: data.Timeline.SeedTimes, NewSeedTimes: g.types[data.Target].times}
	}
	for r := range edits {
		if g.Timeline == nil {
			g.Edges = append(g.Edges, patch(graph.DatedEdges{CSC: data.Edges[r]}, net(edits[r])).CSC)
			continue
		}
		g.Timeline.Relations = append(g.Timeline.Relations, patch(data.Timeline.Relations[r], net(edits[r])))
		g.Edges = append(g.Edges, g.Timeline.Relations[r].CSC)
	}
}

// withSelfLoops adds to the edits of a symmetric relation those of its self-loops.
func (g *Graph) withSelfLoops(stored *baseRelation, edits []edit) []edit {
	each, onAll := g.base.data.SelfLoops()
	was, now := g.base.types[stored.Src].Count, g.Schema.Types[stored.Src].Count
	if !onAll {
		lists := &g.base.data.Edges[stored.Forward]
		was, _ = slices.BinarySearch(lists.Offsets, int64(lists.EdgeCount()))
		gained := map[int32]int{}
		now = was
		for _, e := range edits {
			gained[e.ends[destination]] += e.count
			now = max(now, int(e.ends[destination])+1)
		}
		hasEdges := func(node int32) bool { return max(int(degree(lists, node))-each, 0)+gained[node] > 0 }
		for now > 0 && !hasEdges(int32(now-1)) {
			now--
		}
	}
	for node := int32(min(was, now)); int(node) < max(was, now); node++ {
		edits = append(edits, edit{edge{[2]int32{node, node}, graph.NoTime}, each * cmp.Compare(now, was)})
	}
	return edits
}
