package devicetest

import (
	"fmt"
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/model/oracle"
)

// emptyBatchCase is the case whose batch has no seeds. Even a Slow subject gets that far.
const emptyBatchCase = 2

// randomGraph has types of differing widths, relations without edges, duplicate edges and seeds,
// and a seed without edges. Its features are a table for each type.
func (t *trial) randomGraph() (p oracle.Problem, tables []matrix) {
	usualWidth := t.width()
	for i := range 1 + t.IntN(3) {
		nodes := graph.NodeType{Name: fmt.Sprint("type", i), Count: oneOf(t, 1, 9, 20, 30), Width: oneOf(t, usualWidth, t.width())}
		table := t.matrix("the features of "+nodes.Name, nodes.Count, nodes.Width, narrow)
		tables, p.Features = append(tables, table), append(p.Features, slices.Concat(table.vectors(false)...))
		p.Schema.Types = append(p.Schema.Types, nodes)
	}
	types := len(p.Schema.Types)
	p.Target = t.IntN(types)
	targets := p.Schema.Types[p.Target].Count
	lonely := targets - 1

	// The first three relations make sure of a path through every layer.
	other := (p.Target + 1) % types
	ends := [][2]int{{p.Target, p.Target}, {other, p.Target}, {p.Target, other}}
	for range t.IntN(3) {
		ends = append(ends, [2]int{t.IntN(types), t.IntN(types)})
	}
	for r, pair := range ends {
		src, dst := pair[0], pair[1]
		var edges []oracle.Edge
		for range oneOf(t, 0, 1, 25, 40, 60, 60) {
			edge := oracle.Edge{Src: t.IntN(p.Schema.Types[src].Count), Dst: t.IntN(p.Schema.Types[dst].Count)}
			if dst != p.Target || edge.Dst != lonely || targets == 1 {
				edges = append(edges, edge)
			}
		}
		p.Schema.Relations = append(p.Schema.Relations, graph.Relation{Name: fmt.Sprint("relation", r), Src: src, Dst: dst})
		p.Edges = append(p.Edges, edges)
		t.note("%s has %d edges", p.Schema.RelationName(r, " "), len(edges))
	}

	if t.number != emptyBatchCase {
		for range oneOf(t, 1, 6, 12) {
			p.Seeds = append(p.Seeds, t.IntN(targets))
		}
		p.Seeds = slices.Insert(p.Seeds, t.IntN(len(p.Seeds)+1), lonely)
	}
	return p, tables
}

// neighbourhood numbers every node within reach of the seeds, along the edges that draw keeps.
func neighbourhood(
	p oracle.Problem, draw func(hop, relation int, id int32, sources []int) []int,
) (ids [][]int32, within [][]int, blocks []*hostBlock) {
	ids, within = make([][]int32, len(p.Schema.Types)), make([][]int, len(p.Schema.Types))
	endHop := func() {
		for nodeType := range ids {
			within[nodeType] = append(within[nodeType], len(ids[nodeType]))
		}
	}
	rowOf := func(nodeType, id int) int32 {
		if !slices.Contains(ids[nodeType], int32(id)) {
			ids[nodeType] = append(ids[nodeType], int32(id))
		}
		return int32(slices.Index(ids[nodeType], int32(id)))
	}
	ids[p.Target] = narrowed(p.Seeds)
	endHop()
	for range p.Schema.Relations {
		blocks = append(blocks, newHostBlock())
	}
	for hop := range p.Layers {
		for r, relation := range p.Schema.Relations {
			expanded := 0
			if hop > 0 {
				expanded = within[relation.Dst][hop-1]
			}
			for dst := expanded; dst < within[relation.Dst][hop]; dst++ {
				var sources []int32
				id := ids[relation.Dst][dst]
				for _, source := range draw(hop, r, id, sourcesInto(p.Edges[r], int(id))) {
					sources = append(sources, rowOf(relation.Src, source))
				}
				blocks[r].add(int32(dst), sources)
			}
			blocks[r].endHop()
		}
		endHop()
	}
	return ids, within, blocks
}

func sourcesInto(edges []oracle.Edge, dst int) (sources []int) {
	for _, edge := range edges {
		if edge.Dst == dst {
			sources = append(sources, edge.Src)
		}
	}
	return sources
}

func narrowed(values []int) []int32 {
	narrow := make([]int32, len(values))
	for i, value := range values {
		narrow[i] = int32(value)
	}
	return narrow
}

// placeBatch puts the seeds' whole neighbourhood on the device, with features that are read in place.
func (t *trial) placeBatch(p oracle.Problem, tables []matrix) (*device.Batch, error) {
	ids, within, blocks := neighbourhood(p, func(_, _ int, _ int32, all []int) []int { return all })
	batch := &device.Batch{Labels: t.ints(narrowed(p.Labels))}
	for nodeType, table := range tables {
		t.upload(table.buffer, table.before)
		nodes := device.Nodes{IDs: t.ints(ids[nodeType]), Within: within[nodeType]}
		batch.Nodes, batch.Features = append(batch.Nodes, nodes), append(batch.Features, table.Take(nodes.IDs))
		if p.Schema.Types[nodeType].Sparse && t.Device.Info().ReadsSparse {
			batch.Features[nodeType] = t.sparseRows(table).Take(nodes.IDs, table.Cols)
		}
	}
	return batch, t.placeBlocks(&batch.Subgraph, blocks...)
}
