package sample

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/device"
)

// growing is one batch's subgraph while it is sampled.
type growing struct {
	device.Sampling
	threads int

	nodes  []numbering // by type
	blocks []block     // by relation
	// draws are those of the present hop.
	draws  []Draw
	result device.Subgraph

	// dated is nil unless sampling is by time.
	dated     *Dated
	datedRows []datedRows // by type
	// grouped says that the seeds are in groups that share no rows.
	grouped     bool
	groupedRows []groupedRows // by type
}

// block is a device.Block while it grows.
type block struct {
	dsts, offsets, src, sources []int32
	// places holds, for each row of the source type, its place in sources plus 1.
	places   []int32
	together together
}

func newGrowing(s device.Sampling, g Graph, threads int) *growing {
	dated, _ := g.(*Dated)
	types, relations := len(s.Schema.Types), len(s.Schema.Relations)
	return &growing{
		Sampling: s, threads: threads, nodes: make([]numbering, types), blocks: make([]block, relations),
		dated: dated, datedRows: make([]datedRows, types), groupedRows: make([]groupedRows, types),
		result: device.Subgraph{Nodes: make([]device.Nodes, types), Blocks: make([]device.Block, relations)},
	}
}

func (s *growing) start(seeds, groups []int32) error {
	s.grouped = len(groups) > 0 && s.dated == nil && !s.EachHop // in those, a seed's result never depends on the others
	for t := range s.nodes {
		if s.dated != nil || s.grouped { // which have tables of their own
			s.nodes[t].ids = s.nodes[t].ids[:0]
		} else if err := s.nodes[t].reset(s.Schema.Types[t].Count); err != nil {
			return err
		}
		s.result.Nodes[t].Within = append(s.result.Nodes[t].Within[:0], 0)
	}
	s.result.Nodes[s.Target].Within[0] = len(seeds)
	for r := range s.blocks {
		b := &s.blocks[r]
		b.dsts, b.offsets, b.src, b.sources, b.places = b.dsts[:0], append(b.offsets[:0], 0), b.src[:0], b.sources[:0], b.places[:0]
		s.result.Blocks[r].Within = append(s.result.Blocks[r].Within[:0], device.Extent{})
	}
	if s.dated != nil {
		s.startDated(seeds)
		return nil
	}
	if s.grouped {
		s.startGrouped(seeds, groups)
		return nil
	}
	return s.nodes[s.Target].addSeeds(seeds)
}

// frontier is the first row of a type that a hop expands.
func (s *growing) frontier(t, hop int) int {
	if hop == 0 {
		return 0
	}
	return s.result.Nodes[t].Within[hop-1]
}

// ask sets out a hop's draws, one for each relation.
func (s *growing) ask(draws []Draw, hop int, key philox.Key) {
	s.draws = draws
	for r, relation := range s.Schema.Relations {
		d := &draws[r]
		d.Nodes, d.FanOut, d.Key = s.nodes[relation.Dst].ids[s.frontier(relation.Dst, hop):], s.FanOut[hop], key.Sub(hop, r)
		if s.grouped {
			d.groups = s.groupedRows[relation.Dst].groups[s.frontier(relation.Dst, hop):]
		}
		if s.dated != nil {
			d.seen = s.datedRows[relation.Dst].views[s.frontier(relation.Dst, hop):]
		}
	}
}

// add numbers a hop's draws. The longest tasks start first, so that the threads end together.
func (s *growing) add(hop int) error {
	drawn := make([]int, len(s.nodes))
	for r, relation := range s.Schema.Relations {
		if len(s.blocks[r].src)+len(s.draws[r].Sources) >= math.MaxInt32 {
			return fmt.Errorf("a batch has over 2^31 edges of %s; lower --fan_out or the batch size", s.Schema.RelationName(r, "__"))
		}
		drawn[relation.Src] += len(s.draws[r].Sources)
	}
	types := longestFirst(len(s.nodes), func(t int) int { return drawn[t] })
	if err := parallel.Try(context.Background(), s.threads, len(types), func(_, i int) error { return s.relabel(types[i], hop) }); err != nil {
		return err
	}
	relations := longestFirst(len(s.draws), func(r int) int { return len(s.draws[r].Sources) })
	parallel.For(s.threads, len(relations), func(_, i int) { s.extend(relations[i], hop) })
	return nil
}

func longestFirst(tasks int, length func(task int) int) []int {
	order := make([]int, tasks)
	for task := range order {
		order[task] = task
	}
	slices.SortFunc(order, func(a, b int) int { return length(b) - length(a) })
	return order
}

// relabel turns the drawn ids of one type into rows.
func (s *growing) relabel(t, hop int) error {
	if s.dated != nil {
		s.relabelDated(t)
		return nil
	}
	if s.grouped {
		s.relabelGrouped(t)
		return nil
	}
	if s.EachHop {
		s.nodes[t].forget()
	}
	if s.EachHop && !s.Renumbers(hop) {
		if err := s.nodes[t].recall(); err != nil {
			return err
		}
	}
	for r, relation := range s.Schema.Relations {
		if relation.Src != t {
			continue
		}
		if err := s.nodes[t].relabel(s.threads, s.draws[r].Sources); err != nil {
			return err
		}
	}
	s.result.Nodes[t].Within = append(s.result.Nodes[t].Within, len(s.nodes[t].ids))
	return nil
}

// extend adds a hop's relabelled edges to a relation's block.
func (s *growing) extend(r, hop int) {
	b, d, relation := &s.blocks[r], &s.draws[r], s.Schema.Relations[r]
	firstRow, firstEdge := s.frontier(relation.Dst, hop), len(b.src)
	for i := range d.Nodes {
		if d.Offsets[i+1] > d.Offsets[i] {
			b.dsts, b.offsets = append(b.dsts, int32(firstRow+i)), append(b.offsets, int32(firstEdge+d.Offsets[i+1]))
		}
	}

	known := len(b.places)
	b.places, b.src = reuse.Resized(b.places, len(s.nodes[relation.Src].ids)), reuse.Resized(b.src, firstEdge+len(d.Sources))
	clear(b.places[known:])
	b.sources = b.together.number(s.threads, b.src[firstEdge:], d.Sources, b.places, b.sources)
	result := &s.result.Blocks[r]
	result.Within = append(result.Within, device.Extent{Dsts: len(b.dsts), Edges: len(b.src), Sources: len(b.sources)})
}

// finish returns the subgraph, which lasts until the next start.
func (s *growing) finish() *device.Subgraph {
	for t := range s.nodes {
		s.result.Nodes[t].IDs = ints(s.nodes[t].ids)
		if s.dated != nil {
			s.result.Nodes[t].Derived = s.derive(t)
		}
	}
	for r, b := range s.blocks {
		result := &s.result.Blocks[r]
		result.Dsts, result.Offsets, result.Src, result.Sources = ints(b.dsts), ints(b.offsets), ints(b.src), ints(b.sources)
	}
	return &s.result
}

func ints(values []int32) device.Ints { return device.HostBuffer(values).Ints() }

// bytes is about the memory that the batch has taken.
func (s *growing) bytes() (total int) {
	for _, n := range s.nodes {
		total += 4*(cap(n.ids)+len(n.places)) + 8*len(n.slots) + n.together.bytes()
	}
	for _, rows := range s.datedRows {
		total += 16*cap(rows.views) + 4*(cap(rows.slots)+cap(rows.derived))
	}
	for _, b := range s.blocks {
		total += 4*(cap(b.dsts)+cap(b.offsets)+cap(b.src)+cap(b.sources)+cap(b.places)) + b.together.bytes()
	}
	for _, d := range s.draws {
		total += 8*cap(d.Offsets) + 4*cap(d.Sources) + 16*(cap(d.lists)+cap(d.reached))
	}
	return total
}

func (s *growing) free() {
	for t := range s.nodes {
		s.nodes[t].free()
	}
}
