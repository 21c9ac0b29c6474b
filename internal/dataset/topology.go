package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/format/array"
)

// maxScanned is the most offsets and ids of one of our own relations that are checked on opening.
// Beyond it the manifest is trusted, so that a run starts at once; verify checks them all.
// With Options.ReadsLittle, the limit is the second.
const maxScanned, maxScannedForLittle = 1 << 27, 1 << 20

// topology maps each relation from the chosen compressed form, or else builds it.
func (inv *Inventory) topology(ctx context.Context) ([]graph.CSC, error) {
	form, err := inv.chooseForm()
	if err != nil {
		return nil, err
	}
	edges := make([]graph.CSC, len(inv.relations))
	for relation, r := range inv.relations {
		if form != nil {
			found, _ := form.find(r)
			if err := inv.compareLists(ctx, found); err != nil {
				return nil, err
			}
		}
		var list EdgeList
		otherLoops := inv.options.Inference && r.rule == symmetric
		switch {
		case form == nil:
			list, err = inv.EdgeList(ctx, relation)
			if inv.options.AllLoops && r.rule == symmetric && inv.has(r.file()) { // which spares CompleteLoops a copy
				list, err = inv.storedList(ctx, r.link)
				list = list.withLoops(list.Sources).bothWays()
			}
		case otherLoops:
			found, _ := form.find(r)
			list, err = inv.compressedList(found)
		default:
			found, _ := form.find(r)
			var mapped bool
			edges[relation], mapped, err = inv.mapLists(ctx, found)
			if mapped {
				continue
			}
			if err == nil {
				list, err = inv.compressedList(found)
			}
		}
		if err != nil {
			return nil, err
		}
		if otherLoops {
			list = list.withLoops(list.Sources)
		}
		var release func()
		if edges[relation], release, err = BuildCSC(ctx, list, inv.options.Threads); err != nil {
			return nil, err
		}
		inv.release = append(inv.release, release)
	}
	return edges, inv.completeLoops(edges)
}

// completeLoops applies Options.AllLoops.
func (inv *Inventory) completeLoops(edges []graph.CSC) (err error) {
	for relation, r := range inv.relations {
		if !inv.options.AllLoops || r.rule != symmetric {
			continue
		}
		nodes := inv.nodeType(r.dst).Count
		var release func()
		edges[relation], release, err = CompleteLoops(edges[relation], nodes, func(first int) (ids []int32) {
			for id := first; id < nodes; id++ {
				ids = append(ids, int32(id))
			}
			return ids
		})
		if err != nil {
			return err
		}
		if release != nil {
			inv.release = append(inv.release, release)
		}
	}
	return nil
}

// chooseForm returns nil for COO.
func (inv *Inventory) chooseForm() (*compressedForm, error) {
	wanted := inv.options.Layout
	forms := slices.Clone(inv.forms)
	if wanted == CSR {
		slices.Reverse(forms)
	}
	hasCOO := !slices.ContainsFunc(inv.relations, func(r derived) bool { return !inv.has(r.stored().file()) })
	for _, form := range forms {
		if wanted != "" && wanted != form.layout && hasCOO {
			continue
		}
		if serves, err := inv.serves(form); serves || err != nil {
			return form, err
		}
	}
	if wanted == CSC || wanted == CSR {
		command := inv.command("compress-graph", "--layout", string(wanted))
		inv.options.warnf("--layout %s is not on disk, so the edges are converted while loading, on the clock; to do it once: %s",
			wanted, command)
	}
	return nil, nil
}

// serves reports whether a form has every relation. Lacking one is an error, unless it was made with
// another --add_reverse, without the edges' direction, or for a size of IGBH that has more relations in MLPerf Inference.
func (inv *Inventory) serves(form *compressedForm) (bool, error) {
	if form.err != nil {
		return false, form.err
	}
	for _, r := range inv.relations {
		if _, ok := form.find(r); ok {
			continue
		}
		isHalf := r.src == r.dst && (r.rule == forward || r.rule == reversed)
		if form.addReverse != inv.options.AddReverse || (inv.options.Inference || isHalf) && inv.has(r.stored().file()) {
			return false, nil
		}
		return false, inv.stale(form, fmt.Errorf("it lacks the relation %s", r.link))
	}
	return true, nil
}

// CompressedLists lists every relation from the folder CSC or CSR, and is nil if no run would use that.
func (inv *Inventory) CompressedLists(layout Layout) (all []EdgeList, err error) {
	for _, form := range inv.forms {
		if form.layout != layout {
			continue
		}
		if serves, err := inv.serves(form); !serves {
			return nil, err
		}
		all = make([]EdgeList, len(inv.relations))
		for relation, r := range inv.relations {
			found, _ := form.find(r)
			if all[relation], err = inv.compressedList(found); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// openLists returns a relation's two vectors, and the type that the offsets are for.
func (inv *Inventory) openLists(l lists) (indptr array.Array, ids IDs, of graph.NodeType, err error) {
	if want := inv.detailsOf(l.relation); l.form.ours && (l.recorded.Sources != want.Sources || l.recorded.Destinations != want.Destinations) {
		const message = "%s was made for %d and %d nodes, but the features have %d and %d rows"
		return indptr, ids, of, fmt.Errorf(message, l.relation.link, l.recorded.Sources, l.recorded.Destinations, want.Sources,
			want.Destinations)
	}
	ids.Of, of = inv.nodeType(l.relation.src), inv.nodeType(l.relation.dst)
	if l.bySource {
		ids.Of, of = of, ids.Of
	}
	indptr, err = inv.openVector(l.indptr)
	if err == nil {
		ids.Array, err = inv.openVector(l.indices)
	}
	return indptr, ids, of, err
}

func (inv *Inventory) openVector(name string) (array.Array, error) {
	a, err := inv.open(name)
	if err != nil {
		return a, err
	}
	return a.Vector()
}

func (inv *Inventory) compressedList(l lists) (EdgeList, error) {
	indptr, ids, of, err := inv.openLists(l)
	var list EdgeList
	if err == nil {
		list, err = Compressed(indptr, ids, of)
	}
	if err != nil {
		return list, inv.stale(l.form, err)
	}
	if l.bySource {
		return list.Reversed(), nil
	}
	return list, nil
}

// mapLists views a relation's files as a CSC, if their types and order allow it.
func (inv *Inventory) mapLists(ctx context.Context, l lists) (csc graph.CSC, mapped bool, err error) {
	defer func() {
		if err != nil && !errors.Is(err, context.Cause(ctx)) {
			mapped, err = false, inv.stale(l.form, err)
		}
	}()
	indptr, ids, of, err := inv.openLists(l)
	if err != nil || l.bySource || indptr.Type != dtype.Int64 || !indptr.Contiguous() || !ids.Contiguous() {
		return csc, false, err
	}
	csc.Offsets, csc.Mapped = hostmem.As[int64](indptr.Data), true
	switch ids.Type {
	case dtype.Int32:
		csc.Sources = hostmem.As[int32](ids.Data)
	case dtype.Int64:
		csc.WideSources = hostmem.As[int64](ids.Data)
	default:
		return csc, false, nil
	}
	if size := indptr.Len() + ids.Len(); l.form.ours && (size > maxScanned || inv.options.ReadsLittle && size > maxScannedForLittle) {
		return csc, true, checkEnds(indptr, ids.Len(), of)
	}
	if err := checkOffsets(indptr, ids.Len(), of); err != nil {
		return csc, false, err
	}
	sorted, err := scanLists(ctx, csc.Offsets, ids, inv.options.Threads)
	if err != nil {
		return csc, false, err
	}
	if !l.form.ours {
		err = inv.compareWithCOO(l.relation, &csc)
	}
	return csc, sorted, err
}

// scanLists checks every id, and reports whether each list ascends.
func scanLists(ctx context.Context, offsets []int64, ids IDs, threads int) (sorted bool, err error) {
	var unsorted atomic.Bool
	buffers := make([][chunkEdges + 1]int32, threads)
	err = parallel.Try(ctx, threads, chunksOf(ids.Len()), func(worker, chunk int) error {
		from := chunk * chunkEdges
		values := buffers[worker][:min(chunkEdges+1, ids.Len()-from)] // with the next chunk's first
		if err := ids.Read(values, from); err != nil {
			return err
		}
		node := sort.Search(len(offsets), func(i int) bool { return offsets[i] > int64(from) })
		for start := 0; start < len(values); node++ {
			end := min(int(offsets[node])-from, len(values))
			if !slices.IsSorted(values[start:end]) {
				unsorted.Store(true)
			}
			start = end
		}
		return nil
	})
	return !unsorted.Load(), err
}

// compareWithCOO looks for some of the stored edges in the reference's files, which have no manifest
// to say what they were made from.
func (inv *Inventory) compareWithCOO(r derived, csc *graph.CSC) error {
	const probes = 256
	if !inv.has(r.stored().file()) {
		return nil
	}
	edges, err := inv.openCOO(r.stored())
	if err != nil {
		return err
	}
	count, sources, destinations := edges.Shape[0], edges.Column(0), edges.Column(1)
	if r.rule == reversed {
		sources, destinations = destinations, sources
	}
	if r.rule != symmetric && count != csc.EdgeCount() {
		return fmt.Errorf("it has %d edges of %s, but %s has %d", csc.EdgeCount(), r.link, edges.Path, count)
	}
	for probe := range min(count, probes) {
		row := probe * (count - 1) / cmp.Or(min(count, probes)-1, 1)
		src, dst := sources.Int64(row), destinations.Int64(row)
		if (r.rule != symmetric || src != dst) && !hasEdge(csc, src, dst) {
			return fmt.Errorf("it lacks the edge in row %d of %s", row, edges.Path)
		}
	}
	return nil
}

func hasEdge(csc *graph.CSC, src, dst int64) bool {
	if dst < 0 || dst >= graph.MaxNodes {
		return false
	}
	from, to := csc.Edges(int32(dst))
	for edge := from; edge < to; edge++ {
		if int64(csc.Source(edge)) == src {
			return true
		}
	}
	return false
}
