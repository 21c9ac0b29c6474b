package layerwise

import (
	"context"
	"iter"

	"github.com/rgat/rgat/internal/device"
)

// leastDegree bounds a tile's nodes, and so its output, to a share of its input rows.
const leastDegree = 8

// tile is some nodes of one type with all their incoming edges, but for those that make a node a hub.
// Each edge has an input row of its own, which is only an index, so making a tile takes no look-up.
type tile struct {
	*workspace
	layer, nodeType int
	dsts            []int32
	relations       []tileEdges // those into nodeType
	edges           int
	hubs            []hub
	// input has the tile's own type first, and then the other sources of its relations.
	input []typeRows
}

// tileEdges are a tile's edges of one relation. rows and offsets are a device.Block's Dsts and Offsets.
type tileEdges struct {
	relation int
	// input is the place of the relation's source type in the tile's.
	input                  int
	rows, offsets, sources []int32
}

// tiles cuts a set of nodes, in their order. It yields one tile again and again.
func (w *workspace) tiles(layer, nodeType int, nodes *nodeSet) iter.Seq[*tile] {
	return func(yield func(*tile) bool) {
		t := &tile{workspace: w, layer: layer, nodeType: nodeType, input: []typeRows{{nodeType: nodeType}}}
		places := map[int]int{nodeType: 0}
		for _, r := range w.relationsInto[nodeType] {
			src := w.Model.Schema.Relations[r].Src
			if _, known := places[src]; !known {
				places[src], t.input = len(t.input), append(t.input, typeRows{nodeType: src})
			}
			t.relations = append(t.relations, tileEdges{relation: r, input: places[src]})
		}
		t.clear()
		for id := range nodes.ids() {
			if !t.hasRoomFor(id) {
				if !yield(t) {
					return
				}
				t.clear()
			}
			t.add(id)
		}
		if len(t.dsts) > 0 {
			yield(t)
		}
	}
}

func (t *tile) clear() {
	t.dsts, t.hubs, t.edges = t.dsts[:0], t.hubs[:0], 0
	for i := range t.relations {
		e := &t.relations[i]
		e.rows, e.offsets, e.sources = e.rows[:0], append(e.offsets[:0], 0), e.sources[:0]
	}
}

func (t *tile) hasRoomFor(id int32) bool {
	rows := len(t.dsts) + t.edges + 1
	for i := range t.relations {
		from, to := t.Edges[t.relations[i].relation].Edges(id)
		if degree := int(to - from); degree <= t.hubEdges {
			rows += degree
		}
	}
	return len(t.dsts) == 0 || rows <= t.tileRows && len(t.dsts) < t.tileRows/leastDegree
}

func (t *tile) add(id int32) {
	row := len(t.dsts)
	t.dsts = append(t.dsts, id)
	for i := range t.relations {
		e := &t.relations[i]
		from, to := t.Edges[e.relation].Edges(id)
		switch degree := int(to - from); {
		case degree > t.hubEdges:
			t.hubs = append(t.hubs, hub{relation: e.relation, id: id, row: row})
		case degree > 0:
			e.sources = t.Edges[e.relation].AppendSources(e.sources, from, to)
			e.rows, e.offsets = append(e.rows, int32(row)), append(e.offsets, int32(len(e.sources)))
			t.edges += degree
		}
	}
}

// run returns the layer's sums for the tile's nodes, which last until the model's next pass.
func (t *tile) run(ctx context.Context, inputs source) (sums device.Matrix, err error) {
	if err := t.begin(); err != nil {
		return sums, err
	}
	if err := t.load(inputs); err != nil {
		return sums, err
	}
	sums = t.Model.Layer(&t.batch, t.layer, t.nodeType)
	t.bar.Add(int64(t.edges))
	for _, h := range t.hubs {
		if err := t.addHub(ctx, h, t.layer, inputs, sums.Slice(h.row, h.row+1)); err != nil {
			return sums, err
		}
	}
	return sums, nil
}

// load makes the batch in which the tile's nodes are the furthest from the seeds that the layer computes.
// It sets only the types and relations that the tile has, so its time does not grow with the others.
func (t *tile) load(inputs source) error {
	layers, b := t.Model.Layers, &t.batch
	hops := layers - t.layer
	for i := range t.input {
		t.input[i].ids = t.input[i].ids[:0]
	}
	t.input[0].ids = append(t.input[0].ids, t.dsts...)
	for _, e := range t.relations {
		ids, edges := &t.input[e.input].ids, len(e.sources)
		whole := device.Extent{Dsts: len(e.rows), Edges: edges, Sources: edges}
		b.Blocks[e.relation] = device.Block{
			Dsts: t.upload(e.rows), Offsets: t.upload(e.offsets),
			Src: t.counting.Slice(0, edges), Sources: t.counting.Slice(len(*ids), len(*ids)+edges),
			Within: stepAt(b.Blocks[e.relation].Within, hops, layers, device.Extent{}, whole),
		}
		*ids = append(*ids, e.sources...)
	}
	if err := inputs.take(t.input); err != nil {
		return err
	}
	for _, some := range t.input {
		own := 0
		if some.nodeType == t.nodeType {
			own = len(t.dsts)
		}
		within := stepAt(b.Nodes[some.nodeType].Within, hops, layers, own, len(some.ids))
		b.Nodes[some.nodeType] = device.Nodes{IDs: t.counting.Slice(0, len(some.ids)), Within: within} // only dropout reads the ids
		b.Features[some.nodeType] = some.rows
	}
	return t.Queue.Sync() // the model must not meet a list for which there was no memory
}

// stepAt returns counts for hops 0 to last, which change from near to far at one hop.
func stepAt[T any](room []T, hop, last int, near, far T) []T {
	counts := room[:0]
	for range hop {
		counts = append(counts, near)
	}
	for range last + 1 - hop {
		counts = append(counts, far)
	}
	return counts
}
