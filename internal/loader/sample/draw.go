package sample

import (
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/base/simd"
)

// Graph draws neighbours, wherever the edges live.
type Graph interface {
	// Draw fills in one hop of some batches. Each has a Draw for every relation, in the schema's order.
	Draw(draws []Draw) error
}

// Draw asks for some nodes' neighbours along one relation, and holds the answer.
type Draw struct {
	Nodes  []int32
	FanOut int
	Key    philox.Key

	// Sources[Offsets[i]:Offsets[i+1]] are the neighbours of Nodes[i]. Both are reused from call to call.
	Offsets []int
	Sources []int32

	// lists has each node's range of edges.
	lists []edgeRange
	// In sampling by time, seen goes with Nodes, and reached with Sources.
	seen, reached []view
	// groups goes with Nodes, if the seeds are in groups.
	groups []int32
}

type edgeRange struct{ first, end int64 }

// Local is a Graph whose edges are in this process.
type Local struct {
	Edges   []graph.CSC
	Threads int
	// Row gives a node's place in a relation's offsets, where that is not its id.
	Row func(relation int, id int32) int32
}

// drawChunk is the nodes of one task.
const drawChunk = 512

// Draw implements Graph, and never fails.
func (g Local) Draw(draws []Draw) error {
	drawInChunks(draws, g.Threads, g.count, g.fill)
	return nil
}

// drawInChunks has count leave each node's number of edges in Offsets, makes room for them, and has fill draw them.
func drawInChunks(draws []Draw, threads int, count, fill func(draw int, d *Draw, from, to int)) {
	type task struct{ draw, from, to int }
	var tasks []task
	for r := range draws {
		d := &draws[r]
		d.Offsets, d.lists = reuse.Resized(d.Offsets, len(d.Nodes)+1), reuse.Resized(d.lists, len(d.Nodes))
		for from := 0; from < len(d.Nodes); from += drawChunk {
			tasks = append(tasks, task{r, from, min(len(d.Nodes), from+drawChunk)})
		}
	}
	parallel.For(threads, len(tasks), func(_, i int) {
		t := tasks[i]
		count(t.draw, &draws[t.draw], t.from, t.to)
	})
	for r := range draws {
		d := &draws[r]
		d.Offsets[0] = 0
		for n := range d.Nodes {
			d.Offsets[n+1] += d.Offsets[n]
		}
		d.Sources = reuse.Resized(d.Sources, d.Offsets[len(d.Nodes)])
		if len(d.seen) > 0 {
			d.reached = reuse.Resized(d.reached, len(d.Sources))
		}
	}
	parallel.For(threads, len(tasks), func(_, i int) {
		t := tasks[i]
		fill(t.draw, &draws[t.draw], t.from, t.to)
	})
}

// count finds the edges of some nodes, and leaves in Offsets how many of each it will take.
func (g *Local) count(draw int, d *Draw, from, to int) {
	relation := draw % len(g.Edges)
	var room [drawChunk]int32
	rows, csc := d.Nodes[from:to], &g.Edges[relation]
	if g.Row != nil {
		for i, id := range rows {
			room[i] = g.Row(relation, id)
		}
		rows = room[:len(rows)]
	}
	simd.Touch(csc.Offsets, rows)
	most := int64(d.FanOut)
	if most < 0 {
		most = math.MaxInt64
	}
	for i, row := range rows {
		first, end := csc.Edges(row)
		d.lists[from+i], d.Offsets[from+i+1] = edgeRange{first, end}, int(min(end-first, most))
	}
}

// fill chooses many edges before it reads any, so that their cache misses overlap.
func (g *Local) fill(draw int, d *Draw, from, to int) {
	const perBlock = simd.NoiseBlock / 4
	var room [1024]int64
	draws, keys := make([]uint64, 0, 4*perBlock), d.Key.RoundKeys()
	chosen, sources, csc := room[:0], d.Sources[d.Offsets[from]:], &g.Edges[draw%len(g.Edges)]
	for n := from; n < to; n++ {
		list := d.lists[n]
		if count := d.Offsets[n+1] - d.Offsets[n]; int64(count) < list.end-list.first {
			draws = reuse.Resized(draws, (count+perBlock-1)/perBlock*perBlock)
			simd.Best.Noise(hostmem.As[uint16](draws), &keys, uint32(d.Nodes[n]))
			chosen = choose(chosen, list, draws[:count])
		} else {
			for edge := list.first; edge < list.end; edge++ {
				chosen = append(chosen, edge)
			}
		}
		if len(chosen) >= len(room)/2 || n == to-1 {
			switch {
			case csc.Patch != nil:
				for i, edge := range chosen {
					sources[i] = csc.Source(edge)
				}
			case csc.WideSources != nil:
				pick(sources, csc.WideSources, chosen)
			default:
				pick(sources, csc.Sources, chosen)
			}
			chosen, sources = chosen[:0], sources[len(chosen):]
		}
	}
}

// pick is kept apart from its caller's many variables, as a short loop has more misses in flight.
//
//go:noinline
func pick[ID int32 | int64](into []int32, sources []ID, edges []int64) {
	into = into[:len(edges)]
	for i, edge := range edges {
		into[i] = int32(sources[edge])
	}
}

// longestScan is the fan-out above which a set finds repeats faster than a scan.
const longestScan = 128

// choose appends a different edge of the list for each random draw, by Floyd's method: its time does
// not depend on the degree.
func choose(chosen []int64, list edgeRange, draws []uint64) []int64 {
	var taken map[int64]bool
	if len(draws) > longestScan {
		taken = make(map[int64]bool, len(draws))
	}
	start := len(chosen)
	for slot, draw := range draws {
		last := list.end - int64(len(draws)-slot)
		edge := list.first + int64(philox.Scale(draw, uint64(last-list.first+1)))
		if taken != nil {
			if taken[edge] {
				edge = last
			}
			taken[edge] = true
		} else if slices.Contains(chosen[start:], edge) {
			edge = last
		}
		chosen = append(chosen, edge)
	}
	return chosen
}
