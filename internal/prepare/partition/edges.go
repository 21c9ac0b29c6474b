package partition

import (
	"context"
	"encoding/binary"
	"io"
	"slices"
	"sync/atomic"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/convert"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/csc"
)

// quietEdges are dealt out too quickly to need a progress bar.
const quietEdges = 1 << 26

// writeGraph gives each of the parts the incoming edges of its nodes, and returns their sizes.
func (w *writer) writeGraph(ctx context.Context, parts []int) ([]Share, error) {
	shares := make([]Share, len(parts))
	for _, rows := range w.rows {
		for i, part := range parts {
			shares[i].Nodes += int64(rows[part])
		}
	}
	for relation := range w.schema.Relations {
		if err := w.writeRelation(ctx, relation, parts); err != nil {
			return nil, err
		}
		if relation >= w.undirected() {
			continue // these repeat edges that were counted
		}
		for i, part := range parts {
			m, err := w.check(w.edgesPiece(part, relation))
			if err != nil {
				return nil, err
			}
			shares[i].Edges += m.Details.Edges
			shares[i].Cut += m.Details.Cut
		}
	}
	return shares, nil
}

// edgesInto narrows a relation to the edges whose destination one of the parts owns.
func edgesInto(parts []int, of int, owners ownerMap, edges dataset.EdgeList) dataset.EdgeList {
	wanted := make([]bool, of)
	for _, part := range parts {
		wanted[part] = true
	}
	return edges.Filtered(func(_, dst int32) bool { return wanted[owners.Owner(dst)] })
}

// writeRelation sorts the parts' edges once, and then deals the lists out in order. That way no
// table from ids to rows is needed, which would not fit in memory.
func (w *writer) writeRelation(ctx context.Context, relation int, parts []int) error {
	of := func(part int) piece { return w.edgesPiece(part, relation) }
	lacking := w.lacking(parts, of)
	if len(lacking) == 0 {
		return nil
	}
	edges, err := w.source.EdgeList(ctx, relation)
	if err != nil {
		return err
	}
	name := w.schema.RelationName(relation, "__")
	ends := w.schema.Relations[relation]
	if len(lacking) < w.parts() {
		edges = w.source.Evicting(edgesInto(lacking, w.parts(), w.owned[ends.Dst], edges))
	}
	lists, err := csc.Sort(ctx, edges, w.sorting(name))
	if err != nil {
		return err
	}
	defer lists.Close()
	var bar *progress.Bar
	if lists.Edges+lists.Nodes > quietEdges {
		bar = progress.New(w.Progress, name+" into parts", int64((len(lacking)+partsAtOnce-1)/partsAtOnce*lists.Edges), "edges")
	}
	defer bar.Done()
	for parts := range slices.Chunk(lacking, partsAtOnce) {
		d := listDealer{pass: w.newPass(parts, of), lists: lists, sources: w.owned[ends.Src], destinations: w.owned[ends.Dst], bar: bar}
		if err := d.run(ctx, w.limits()); err != nil {
			return err
		}
	}
	return nil
}

// listDealer copies each destination's list to its owner. The outputs of a slot are its offsets and its sources.
type listDealer struct {
	*pass
	lists                 *csc.Lists
	sources, destinations ownerMap
	bar                   *progress.Bar
}

func offsetsOf(slot int) int { return 2 * slot }
func sourcesOf(slot int) int { return 2*slot + 1 }

func (d listDealer) run(ctx context.Context, limits convert.Limits) error {
	defer d.discard()
	sweep := convert.Sweep{Items: d.lists.Nodes, Bytes: 8*d.lists.Nodes + 4*d.lists.Edges, Measure: d.measure, Write: d.write}
	for range d.pieces {
		offsets, err := d.create(dtype.Int64, npy.AnyRows)
		if err != nil {
			return err
		}
		sources, err := d.create(dtype.Int32, npy.AnyRows)
		if err != nil {
			return err
		}
		// After the first offset, 0, each list adds its end.
		if _, err := offsets.WriteAt(make([]byte, 8), 0); err != nil {
			return err
		}
		sweep.Outputs = append(sweep.Outputs, io.NewOffsetWriter(offsets, 8), sources)
	}
	if err := sweep.Run(ctx, limits); err != nil {
		return err
	}
	return d.commit(ctx)
}

func (d listDealer) measure(from, to int, sizes []int64) error {
	return d.lists.Ranges(from, to, func(node int, first, end int64) error {
		if slot := d.slots[d.destinations.Owner(int32(node))]; slot >= 0 {
			sizes[offsetsOf(slot)] += 8
			sizes[sourcesOf(slot)] += 4 * (end - first)
		}
		return nil
	})
}

func (d listDealer) write(_, from, to int, out *convert.Fan) error {
	edges, cut := make([]int64, len(d.pieces)), make([]int64, len(d.pieces))
	read := 0
	defer func() { d.bar.Add(int64(read)) }()
	err := d.lists.Each(from, to, func(node int, sources []int32, last bool) error {
		read += len(sources)
		owner := d.destinations.Owner(int32(node))
		slot := d.slots[owner]
		if slot < 0 {
			return nil
		}
		edges[slot] += int64(len(sources))
		cut[slot] += d.sources.countForeign(sources, owner)
		out.Append(sourcesOf(slot), hostmem.As[byte](sources))
		if last {
			binary.LittleEndian.PutUint64(out.Next(offsetsOf(slot), 8), uint64(out.Offset(sourcesOf(slot))/4))
		}
		return out.Err()
	})
	for slot := range d.details {
		atomic.AddInt64(&d.details[slot].Edges, edges[slot])
		atomic.AddInt64(&d.details[slot].Cut, cut[slot])
	}
	return err
}

// countForeign returns how many of the nodes another part owns.
func (o ownerMap) countForeign(ids []int32, part int) (foreign int64) {
	for _, id := range ids {
		foreign += int64(min(uint(o.Owner(id)^part), 1)) // a branch would be a coin toss
	}
	return foreign
}
