package overlay

import (
	"fmt"

	"github.com/rgat/rgat/internal/base/graph"
)

// time returns a node's, or NoTime.
func (g *Graph) time(t int, node int32) int64 {
	if time, isNew := g.types[t].times[node]; isNew {
		return time
	}
	if stored := g.base.types[t].times; int(node) < len(stored) {
		return stored[node]
	}
	return graph.NoTime
}

// row is a node with its type.
type row struct {
	of   int
	node int32
}

// findTimes gives each new row its own time, or else the latest of the rows that its keys name.
// A time that changes passes on to the stored rows that name it, if their table has no time column.
func (g *Graph) findTimes(*Rows) error {
	if g.base.data.Timeline == nil {
		return nil
	}
	var pending []row
	inherits := map[row]bool{}
	passOn := func(from row) {
		for r := range g.base.relations {
			if link := &g.base.relations[r]; link.isLink && link.Dst == from.of {
				for _, node := range g.neighbours(r, destination, from.node) {
					if heir := (row{link.Src, node}); inherits[heir] || g.base.types[link.Src].table.Time == nil {
						pending = append(pending, heir)
					}
				}
			}
		}
	}
	var listed []row
	for t := range g.types {
		own := &g.types[t]
		own.times = map[int32]int64{}
		for i := 0; i < own.Listed && g.base.types[t].times != nil; i++ {
			r := row{t, own.nodes[i]}
			if own.times[r.node], listed = graph.NoTime, append(listed, r); i < len(own.Times) {
				own.times[r.node] = own.Times[i]
			}
			if own.times[r.node] == graph.NoTime {
				inherits[r], pending = true, append(pending, r)
			}
		}
	}
	for _, r := range listed {
		if stored := g.base.types[r.of].times; int(r.node) < len(stored) && stored[r.node] != g.time(r.of, r.node) {
			passOn(r)
		}
	}
	const mostChanges = 1000
	for changes := map[row]int{}; len(pending) > 0; pending = pending[1:] {
		heir := pending[0]
		if latest := g.latestNamed(heir); latest != g.time(heir.of, heir.node) {
			if changes[heir]++; changes[heir] > mostChanges {
				return fmt.Errorf("rows inherit their times through more than %d links, which is the limit; give them times of their own", mostChanges)
			}
			g.types[heir.of].times[heir.node] = latest
			passOn(heir)
		}
	}
	return g.checkTimes(inherits)
}

// checkTimes refuses a new row without a time, unless its table had such rows before and is not the target's.
func (g *Graph) checkTimes(inherits map[row]bool) error {
	for t := range g.types {
		own, stored, isTarget := &g.types[t], &g.base.types[t], t == g.base.data.Target
		warns := stored.table != nil && stored.table.Time != nil
		for i, node := range own.nodes[:own.Listed] {
			switch hasTime := g.time(t, node) != graph.NoTime; {
			case !hasTime && (isTarget || stored.isAllDated):
				return fmt.Errorf("%s, the row with the id %.40q: %s", own.Name, own.IDs[i], stored.whyNoTime(isTarget))
			case hasTime && warns && inherits[row{t, node}]:
				warns = false
				g.Warnings = append(g.Warnings, fmt.Sprintf("%s: a row without a time, such as %.40q, takes that of the latest row that its keys name",
					own.Name, own.IDs[i]))
			}
		}
	}
	return nil
}

func (g *Graph) latestNamed(by row) int64 {
	latest := int64(graph.NoTime)
	for r := range g.base.relations {
		if link := &g.base.relations[r]; link.isLink && link.Src == by.of {
			for _, node := range g.neighbours(r, source, by.node) {
				latest = max(latest, g.time(link.Dst, node))
			}
		}
	}
	return latest
}

func (t *baseType) whyNoTime(isTarget bool) string {
	problem := "the row has no time, so every seed would see it"
	if isTarget {
		problem = "the row has no time to predict as of"
	}
	if t.table != nil && t.table.Time != nil {
		return fmt.Sprintf("column %.40q: %s; fill it in, or remove the row", t.table.Time.Name, problem)
	}
	return problem + "; its keys name no row that has one"
}
