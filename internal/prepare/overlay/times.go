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
	target := &g.types[g.base.data.Target]
	warns := g.base.types[g.base.data.Target].table != nil && g.base.types[g.base.data.Target].table.Time != nil
	for i, node := range target.nodes[:target.Listed] {
		if target.times[node] == graph.NoTime {
			return fmt.Errorf("%s, the row with the id %.40q: %s", target.Name, target.IDs[i], g.whyNoTime())
		}
		if warns && inherits[row{g.base.data.Target, node}] {
			warns = false
			g.Warnings = append(g.Warnings, fmt.Sprintf("%s: a row without a time, such as %.40q, is predicted as of the latest row that its keys name",
				target.Name, target.IDs[i]))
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

func (g *Graph) whyNoTime() string {
	if t := g.base.types[g.base.data.Target].table; t != nil && t.Time != nil {
		return fmt.Sprintf("column %.40q: the row has no time to predict as of; fill it in, or remove the row", t.Time.Name)
	}
	return "the row has no time to predict as of, as its keys name no row that has one"
}
