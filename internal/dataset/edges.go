package dataset

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/format/array"
)

// chunkEdges is the stored edges in one chunk of an EdgeList. A symmetric one doubles them.
const chunkEdges = 1 << 15

// Pairs holds one chunk of edges. Reusing it spares allocations.
type Pairs struct{ Src, Dst []int32 }

func (p *Pairs) resize(n int) {
	p.Src, p.Dst = slices.Grow(p.Src[:0], n)[:n], slices.Grow(p.Dst[:0], n)[:n]
}

// EdgeList is a relation's edges, in chunks that may be read in any order, more than once, and from
// several goroutines. A chunk of a file has at most 65,536 edges.
type EdgeList struct {
	// Sources and Destinations count the nodes at either end.
	Sources, Destinations int
	Chunks                int
	// Read replaces the content of into. It refuses an id that does not exist.
	Read func(chunk int, into *Pairs) error
}

func chunksOf(edges int) int { return (edges + chunkEdges - 1) / chunkEdges }

// Keep drops the edges that are not wanted.
func (p *Pairs) Keep(wanted func(src, dst int32) bool) {
	kept := 0
	for i, src := range p.Src {
		dst := p.Dst[i]
		p.Src[kept], p.Dst[kept] = src, dst // so that the choice, often a coin toss, needs no branch
		if wanted(src, dst) {
			kept++
		}
	}
	p.Src, p.Dst = p.Src[:kept], p.Dst[:kept]
}

// Filtered lists only the edges that are wanted.
func (l EdgeList) Filtered(wanted func(src, dst int32) bool) EdgeList {
	return EdgeList{l.Sources, l.Destinations, l.Chunks, func(chunk int, into *Pairs) error {
		err := l.Read(chunk, into)
		if err == nil {
			into.Keep(wanted)
		}
		return err
	}}
}

// Reversed turns every edge round.
func (l EdgeList) Reversed() EdgeList {
	return EdgeList{l.Destinations, l.Sources, l.Chunks, func(chunk int, into *Pairs) error {
		err := l.Read(chunk, into)
		into.Src, into.Dst = into.Dst, into.Src
		return err
	}}
}

// Each visits every chunk, on several threads.
func (l EdgeList) Each(ctx context.Context, threads int, visit func(worker int, edges *Pairs)) error {
	pairs := make([]Pairs, threads)
	return parallel.Try(ctx, threads, l.Chunks, func(worker, chunk int) error {
		err := l.Read(chunk, &pairs[worker])
		if err == nil {
			visit(worker, &pairs[worker])
		}
		return err
	})
}

// highestID returns the highest id that is on an edge to or from another node, or -1.
func (l EdgeList) highestID(ctx context.Context, threads int) (int32, error) {
	highest := slices.Repeat([]int32{-1}, threads)
	visit := func(worker int, edges *Pairs) {
		id, dst := highest[worker], edges.Dst[:len(edges.Src)]
		for i, src := range edges.Src {
			if src != dst[i] {
				id = max(id, max(src, dst[i]))
			}
		}
		highest[worker] = id
	}
	// Files tend to end with the last node's edges, which spares a pass over them.
	if last := new(Pairs); l.Chunks > 0 && l.Read(l.Chunks-1, last) == nil {
		if visit(0, last); int(highest[0]) == l.Sources-1 {
			return highest[0], nil
		}
	}
	err := l.Each(ctx, threads, visit)
	return slices.Max(highest), err
}

// symmetric applies the reference's rule for a relation from a type to itself.
func (l EdgeList) symmetric(ctx context.Context, threads int) (EdgeList, error) {
	highest, err := l.highestID(ctx, threads)
	return l.withLoops(int(highest) + 1).bothWays(), err
}

// bothWays adds every edge's reverse.
func (l EdgeList) bothWays() EdgeList {
	return EdgeList{l.Sources, l.Destinations, l.Chunks, func(chunk int, into *Pairs) error {
		if err := l.Read(chunk, into); err != nil {
			return err
		}
		n := len(into.Src)
		into.Src, into.Dst = append(into.Src, into.Dst...), append(into.Dst, into.Src[:n]...)
		return nil
	}}
}

// withLoops replaces the self-loops with one for each of the first so many nodes.
func (l EdgeList) withLoops(loops int) EdgeList {
	return EdgeList{l.Sources, l.Destinations, l.Chunks + chunksOf(loops), func(chunk int, into *Pairs) error {
		n := 0
		if chunk < l.Chunks {
			if err := l.Read(chunk, into); err != nil {
				return err
			}
			src, dst := into.Src, into.Dst[:len(into.Src)]
			for i := range src {
				if src[i] != dst[i] {
					src[n], dst[n] = src[i], dst[i]
					n++
				}
			}
		} else {
			first := (chunk - l.Chunks) * chunkEdges
			n = min(chunkEdges, loops-first)
			into.resize(n)
			for i := range n {
				into.Src[i], into.Dst[i] = int32(first+i), int32(first+i)
			}
		}
		into.Src, into.Dst = into.Src[:n], into.Dst[:n]
		return nil
	}}
}

// IDs is a vector of the ids of one node type.
type IDs struct {
	array.Array
	Of graph.NodeType
}

// badID is an id that names no node. It holds no view of the file, which it may outlive.
type badID struct {
	error
	id       int64
	nodeType string
}

func (ids IDs) bad(row int) badID {
	id := ids.Int64(row)
	var shown any = id
	if ids.Type.IsFloat() && id == array.NotInteger {
		var value [1]float32
		ids.ReadFloat32(value[:], row)
		shown = value[0]
	}
	return badID{fmt.Errorf("%s, row %d: %s %v does not exist (there are %d)",
		ids.Path, row, ids.Of.Name, shown, ids.Of.Count), id, ids.Of.Name}
}

// Read fills dst, starting at a row, and refuses an id that does not exist.
func (ids IDs) Read(dst []int32, from int) error {
	if ids.Type == dtype.Int64 && narrow(dst, hostmem.As[int64](ids.Data), from, ids.Strides[0]) < uint64(ids.Of.Count) {
		return nil
	}
	var block [512]int64
	for done := 0; done < len(dst); done += len(block) {
		values := block[:min(len(block), len(dst)-done)]
		ids.ReadInt64(values, from+done)
		for i, id := range values {
			if uint64(id) >= uint64(ids.Of.Count) {
				return ids.bad(from + done + i)
			}
			dst[done+i] = int32(id)
		}
	}
	return nil
}

// narrow is the quick way to read IGBH's ids. It returns the highest, with a negative one as very high.
func narrow(dst []int32, ids []int64, from, stride int) (highest uint64) {
	at := from * stride
	for i := range dst {
		id := ids[at]
		dst[i], highest = int32(id), max(highest, uint64(id))
		at += stride
	}
	return highest
}

// Columns lists the edges that two vectors of one length hold.
func Columns(src, dst IDs) EdgeList {
	edges := src.Shape[0]
	return EdgeList{src.Of.Count, dst.Of.Count, chunksOf(edges), func(chunk int, into *Pairs) error {
		from := chunk * chunkEdges
		into.resize(min(chunkEdges, edges-from))
		if err := src.Read(into.Src, from); err != nil {
			return err
		}
		return dst.Read(into.Dst, from)
	}}
}

// Compressed lists the edges of a CSC. The offsets may stop at the last destination that has an edge.
func Compressed(indptr array.Array, src IDs, dst graph.NodeType) (EdgeList, error) {
	edges := src.Shape[0]
	if err := checkOffsets(indptr, edges, dst); err != nil {
		return EdgeList{}, err
	}
	return EdgeList{src.Of.Count, dst.Count, chunksOf(edges), func(chunk int, into *Pairs) error {
		from := chunk * chunkEdges
		into.resize(min(chunkEdges, edges-from))
		node := sort.Search(indptr.Shape[0], func(i int) bool { return indptr.Int64(i) > int64(from) }) - 1
		for i := 0; i < len(into.Dst); node++ {
			for end := min(int(indptr.Int64(node+1))-from, len(into.Dst)); i < end; i++ {
				into.Dst[i] = int32(node)
			}
		}
		return src.Read(into.Src, from)
	}}, nil
}

// checkEnds is the part of checkOffsets that takes no time.
func checkEnds(indptr array.Array, edges int, of graph.NodeType) error {
	n := indptr.Shape[0]
	if n > of.Count+1 {
		return fmt.Errorf("%s has offsets for %d nodes, but there are %d of type %s", indptr.Path, n-1, of.Count, of.Name)
	}
	if n == 0 && edges > 0 || n > 0 && (indptr.Int64(0) != 0 || indptr.Int64(n-1) != int64(edges)) {
		return fmt.Errorf("%s does not run from 0 to the number of edges, %d", indptr.Path, edges)
	}
	return nil
}

func checkOffsets(indptr array.Array, edges int, of graph.NodeType) error {
	if err := checkEnds(indptr, edges, of); err != nil {
		return err
	}
	var block [512]int64
	previous := int64(0)
	for from := 0; from < indptr.Shape[0]; from += len(block) {
		offsets := block[:min(len(block), indptr.Shape[0]-from)]
		indptr.ReadInt64(offsets, from)
		for i, offset := range offsets {
			if offset < previous {
				return fmt.Errorf("%s, row %d: the offset falls from %d to %d", indptr.Path, from+i, previous, offset)
			}
			previous = offset
		}
	}
	return nil
}
