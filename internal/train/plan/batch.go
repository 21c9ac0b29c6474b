package plan

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/rgat/rgat/internal/device"
)

// Batch is the counts of a sampled batch, within each number of hops from 0.
type Batch []reach

type reach struct {
	nodes []float64 // by type
	// dsts, edges and sources are by relation.
	dsts, edges, sources []float64
}

func newReach(types, relations int) reach {
	return reach{make([]float64, types), make([]float64, relations), make([]float64, relations), make([]float64, relations)}
}

func (b Batch) whole() reach { return b[len(b)-1] }

// Rows counts the feature rows of all types.
func (b Batch) Rows() float64 { return floats.Sum(b.whole().nodes) }

// CountsOf returns those of a batch that was sampled.
func CountsOf(s *device.Subgraph) (b Batch) {
	for hop := range s.Nodes[0].Within {
		now := newReach(len(s.Nodes), len(s.Blocks))
		for t, nodes := range s.Nodes {
			now.nodes[t] = float64(nodes.Within[hop])
		}
		for r, block := range s.Blocks {
			e := block.Within[hop]
			now.dsts[r], now.edges[r], now.sources[r] = float64(e.Dsts), float64(e.Edges), float64(e.Sources)
		}
		b = append(b, now)
	}
	return b
}

// Expected returns a batch's counts without sampling it. It gives every node its relation's mean degree, and draws
// sources uniformly. A fan-out of -1 is taken to reach every edge, as it soon does through hubs.
func (g Graph) Expected(seeds int, fanOut []int) Batch {
	types := len(g.Schema.Types)
	count := func(nodeType int) float64 { return float64(max(g.Schema.Types[nodeType].Count, 1)) }
	now := newReach(types, len(g.Edges))
	now.nodes[g.Target] = float64(seeds)
	within, frontier := Batch{now}, slices.Clone(now.nodes)
	for _, most := range fanOut {
		now = reach{slices.Clone(now.nodes), slices.Clone(now.dsts), slices.Clone(now.edges), slices.Clone(now.sources)}
		drawn, listed := make([]float64, types), make([]float64, types)
		for r, relation := range g.Schema.Relations {
			edges := float64(g.Edges[r])
			if degree := edges / count(relation.Dst); most >= 0 {
				more := frontier[relation.Dst] * min(degree, float64(most))
				now.dsts[r] += min(frontier[relation.Dst], more)
				now.edges[r] += more
				now.sources[r] = count(relation.Src) * -math.Expm1(-now.edges[r]/count(relation.Src))
				drawn[relation.Src] += more
			} else if now.nodes[relation.Dst] > 0 {
				now.edges[r], now.dsts[r], now.sources[r] = edges, min(edges, now.nodes[relation.Dst]), min(edges, count(relation.Src))
				listed[relation.Src] += edges
			}
		}
		for t := range frontier {
			unseen := max(count(t)-now.nodes[t], 0)
			frontier[t] = max(unseen*-math.Expm1(-drawn[t]/count(t)), min(unseen, listed[t]))
			now.nodes[t] += frontier[t]
		}
		within = append(within, now)
	}
	return within
}

// subgraph has the lengths of a batch's lists and no memory. All but the seeds are scaled, up to the size of the graph.
func (g Graph) subgraph(b Batch, scale float64) (s device.Subgraph) {
	scaled := func(count float64, most int) int { return min(int(math.Ceil(scale*count)), max(most, int(count))) }
	hops := len(b) - 1
	for t, nodeType := range g.Schema.Types {
		within := []int{int(b[0].nodes[t])}
		for _, reached := range b[1:] {
			within = append(within, max(within[0], scaled(reached.nodes[t], nodeType.Count)))
		}
		s.Nodes = append(s.Nodes, device.Nodes{IDs: device.Ints{Len: within[hops]}, Within: within})
	}
	for r, relation := range g.Schema.Relations {
		dsts, sources := s.Nodes[relation.Dst].Within, s.Nodes[relation.Src].Within
		within := []device.Extent{{}}
		for hop, reached := range b[1:] {
			within = append(within, device.Extent{
				Dsts:    min(scaled(reached.dsts[r], g.Edges[r]), dsts[hop]),
				Edges:   scaled(reached.edges[r], g.Edges[r]),
				Sources: min(scaled(reached.sources[r], g.Edges[r]), sources[hop+1]),
			})
		}
		all := within[hops]
		s.Blocks = append(s.Blocks, device.Block{
			Dsts: device.Ints{Len: all.Dsts}, Offsets: device.Ints{Len: all.Dsts + 1},
			Src: device.Ints{Len: all.Edges}, Sources: device.Ints{Len: all.Sources}, Within: within,
		})
	}
	return s
}
