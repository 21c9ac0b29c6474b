package sample

import (
	"math/bits"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/device"
)

// Dated is a Graph that samples by time. At every hop, a node gets its most recent edges that are strictly earlier
// than its seed. If those are fewer than the fan-out, the rest are drawn at random from the edges without a time.
//
// A row of the subgraph stands for a node as a seed sees it in one hop, so only seeds of the same time share rows,
// and a seed's result does not depend on the others in its batch. Nodes.Derived holds the rows' counts and ages.
type Dated struct {
	*graph.Timeline
	// Counts is that of graph.Derived. Ages are always given.
	Counts  bool
	Threads int
}

// Draw implements Graph, and never fails.
func (g *Dated) Draw(draws []Draw) error {
	drawInChunks(draws, g.Threads, g.count, g.fill)
	return nil
}

func (g *Dated) count(draw int, d *Draw, from, to int) {
	edges := &g.Relations[draw%len(g.Relations)]
	for n := from; n < to; n++ {
		first, end := edges.Before(d.Nodes[n], d.seen[n].seedTime)
		d.lists[n], d.Offsets[n+1] = edgeRange{first, end}, int(end-first)
		if d.FanOut >= 0 {
			d.Offsets[n+1] = min(d.Offsets[n+1], d.FanOut)
		}
	}
}

func (g *Dated) fill(draw int, d *Draw, from, to int) {
	edges := &g.Relations[draw%len(g.Relations)]
	chosen, random := make([]int64, 0, 64), make([]uint64, 0, 64)
	for n := from; n < to; n++ {
		list, count := d.lists[n], int64(d.Offsets[n+1]-d.Offsets[n])
		recent := list.end - count
		chosen = chosen[:0]
		if count > 0 && recent > list.first && edges.Time(recent) == graph.NoTime {
			_, recent = edges.Before(d.Nodes[n], graph.NoTime)
			// The node's own number would not do as the key: it changes when later rows are added to its table.
			stream := d.Key.Stream(uint32(edges.Source(list.first)) + uint32(recent-list.first)*0x9E3779B1)
			random = reuse.Resized(random, int(count-(list.end-recent)))
			for i := range random {
				random[i] = stream.Uint64()
			}
			chosen = choose(chosen, edgeRange{list.first, recent}, random)
		}
		for edge := recent; edge < list.end; edge++ {
			chosen = append(chosen, edge)
		}
		for i, edge := range chosen {
			at := d.Offsets[n] + i
			d.Sources[at], d.reached[at] = edges.Source(edge), view{d.seen[n].seedTime, edges.Time(edge)}
		}
	}
}

// view is how a seed sees a node: its own time, and that of the edge which led to the node.
type view struct{ seedTime, time int64 }

// datedRows is what sampling by time adds to the rows of one type.
type datedRows struct {
	views []view
	// slots is an open-addressed table of the present hop's rows, each plus 1.
	slots   []int32
	derived []float32
}

func (s *growing) startDated(seeds []int32) {
	for t := range s.datedRows {
		s.datedRows[t].views = s.datedRows[t].views[:0]
	}
	rows := &s.datedRows[s.Target]
	s.nodes[s.Target].ids = append(s.nodes[s.Target].ids, seeds...)
	for _, seed := range seeds {
		rows.views = append(rows.views, view{s.dated.SeedTime(seed), s.dated.SeedTime(seed)})
	}
}

// relabelDated turns the drawn ids of one type into new rows, one for each node and view.
func (s *growing) relabelDated(t int) {
	nodes, rows, drawn := &s.nodes[t], &s.datedRows[t], 0
	for r, relation := range s.Schema.Relations {
		if relation.Src == t {
			drawn += len(s.draws[r].Sources)
		}
	}
	width := bits.Len(uint(2 * drawn))
	rows.slots = reuse.Resized(rows.slots, 1<<width)
	clear(rows.slots)
	for r, relation := range s.Schema.Relations {
		for i, d := 0, &s.draws[r]; relation.Src == t && i < len(d.Sources); i++ {
			const odd = 0x9E3779B97F4A7C15
			id, seen := d.Sources[i], d.reached[i]
			slot := (((uint64(seen.seedTime)*odd+uint64(seen.time))*odd + uint64(id)) * odd) >> (64 - width)
			for row := rows.slots[slot]; row != 0 && (nodes.ids[row-1] != id || rows.views[row-1] != seen); row = rows.slots[slot] {
				slot = (slot + 1) & (1<<width - 1)
			}
			if rows.slots[slot] == 0 {
				nodes.ids, rows.views = append(nodes.ids, id), append(rows.views, seen)
				rows.slots[slot] = int32(len(nodes.ids))
			}
			d.Sources[i] = rows.slots[slot] - 1
		}
	}
	s.result.Nodes[t].Within = append(s.result.Nodes[t].Within, len(nodes.ids))
}

// derive returns the derived features of a type's rows, as the bits of Float32s.
func (s *growing) derive(t int) device.Ints {
	rows, ids := &s.datedRows[t], s.nodes[t].ids
	width := graph.Derived{Counts: s.dated.Counts, Ages: true}.Columns(s.Schema, t)
	rows.derived = reuse.Resized(rows.derived, len(ids)*width)
	parallel.Ranges(s.threads, len(ids), drawChunk, func(_, from, to int) {
		column := 0
		for r, relation := range s.Schema.Relations {
			if !s.dated.Counts || relation.Dst != t {
				continue
			}
			for row := from; row < to; row++ {
				first, end := s.dated.Relations[r].Before(ids[row], rows.views[row].seedTime)
				rows.derived[row*width+column] = graph.CountFeature(end - first)
			}
			column++
		}
		for row := from; row < to; row++ {
			graph.AgeFeatures(rows.derived[row*width+column:], rows.views[row].time, rows.views[row].seedTime)
		}
	})
	return device.HostBuffer(rows.derived).Ints()
}
