package partition

import (
	"context"
	"fmt"
	"sort"
	"strconv"
	"strings"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/csc"
)

// numbering gives the nodes of all types one range of vertices, for a min-cut partitioner. Each share is a run of
// vertices. Ids are dealt to the shares in turn, so that they have about as many edges each, even where low ids are hubs.
type numbering struct {
	types []graph.NodeType
	// first has, for each share, the first vertex of each type, and then the one after its last.
	first    [][]int
	vertices int
}

func newNumbering(types []graph.NodeType, shares int) *numbering {
	n := &numbering{types: types, first: make([][]int, shares)}
	for share := range shares {
		n.first[share] = []int{n.vertices}
		for _, t := range types {
			n.vertices += (t.Count + shares - 1 - share) / shares
			n.first[share] = append(n.first[share], n.vertices)
		}
	}
	return n
}

func (n *numbering) vertex(nodeType int, id int32) int32 {
	shares := uint32(len(n.first))
	return int32(n.first[uint32(id)%shares][nodeType]) + int32(uint32(id)/shares)
}

// share is the vertices from to to-1, of so many, with the way to find a node's vertex.
type share struct {
	from, to, vertices int
	vertex             func(nodeType int, id int32) int32
}

func (n *numbering) share(index int) share {
	return share{n.first[index][0], n.first[index][len(n.types)], n.vertices, n.vertex}
}

// sortShare lists, for each vertex of a share, the other end of its edges in all relations and both directions.
func (w *writer) sortShare(ctx context.Context, s share, title string) (*csc.Lists, error) {
	all := dataset.EdgeList{Sources: s.vertices, Destinations: s.to - s.from}
	var lists []dataset.EdgeList
	var ends []int
	for relation := range w.undirected() {
		list, err := w.source.EdgeList(ctx, relation)
		if err != nil {
			return nil, err
		}
		all.Chunks += list.Chunks
		lists, ends = append(lists, list), append(ends, all.Chunks)
	}
	all.Read = func(chunk int, into *dataset.Pairs) error {
		r := sort.SearchInts(ends, chunk+1)
		if err := lists[r].Read(chunk-(ends[r]-lists[r].Chunks), into); err != nil {
			return err
		}
		edges, relation := len(into.Src), w.schema.Relations[r]
		for i := range edges {
			into.Src[i], into.Dst[i] = s.vertex(relation.Src, into.Src[i]), s.vertex(relation.Dst, into.Dst[i])
		}
		into.Src, into.Dst = append(into.Src, into.Dst...), append(into.Dst, into.Src...)
		into.Keep(func(src, dst int32) bool { return src != dst && int(dst) >= s.from && int(dst) < s.to })
		for i := range into.Dst {
			into.Dst[i] -= int32(s.from)
		}
		return nil
	}
	return csc.Sort(ctx, w.source.Evicting(all), w.sorting(title))
}

// neighbour is a vertex, with the number of edges that lead to it. A partitioner that takes
// those as weights minimises the very cut that the summary reports.
type neighbour struct {
	vertex int32
	edges  int
}

// eachNeighbourhood visits the lists in order, without their repeats.
func eachNeighbourhood(ctx context.Context, lists *csc.Lists, visit func(row int, neighbours []neighbour) error) error {
	var found []neighbour
	return lists.Each(0, lists.Nodes, func(row int, sources []int32, last bool) error {
		for _, source := range sources {
			if len(found) == 0 || found[len(found)-1].vertex != source {
				found = append(found, neighbour{vertex: source})
			}
			found[len(found)-1].edges++
		}
		if err := context.Cause(ctx); err != nil || !last {
			return err
		}
		whole := found
		found = found[:0]
		return visit(row, whole)
	})
}

func countNeighbours(ctx context.Context, lists *csc.Lists) (count int, err error) {
	err = eachNeighbourhood(ctx, lists, func(_ int, neighbours []neighbour) error {
		count += len(neighbours)
		return nil
	})
	return count, err
}

func errNoEdges(method Method) error {
	return fmt.Errorf("--method %s needs a graph that has edges; use --method random", method)
}

// appendNumbers writes each with a space after it.
func appendNumbers(text []byte, numbers ...int) []byte {
	for _, number := range numbers {
		text = append(strconv.AppendInt(text, int64(number), 10), ' ')
	}
	return text
}

// lastLines is where a program that failed says why.
func lastLines(output []byte, most int) string {
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.Join(lines[max(0, len(lines)-most):], "\n")
}
