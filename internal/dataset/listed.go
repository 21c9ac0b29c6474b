package dataset

import (
	"context"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/base/undo"
)

// Listed is a graph without files. Its schema and its edges follow from it by the same rules as from a folder.
type Listed struct {
	Types  []graph.NodeType
	Stored []ListedRelation
}

// ListedRelation stands for one edge_index.npy.
type ListedRelation struct {
	Src, Name, Dst string
	Edges          EdgeList
	// Expected is about the number of edges.
	Expected int
}

func (r ListedRelation) link() link { return link{r.Src, r.Name, r.Dst} }

// Share is the nodes of one type that a machine owns.
type Share interface {
	Rows() int
	// Row is -1 for a node that another machine owns.
	Row(id int32) int32
}

func (l Listed) derive(addReverse bool) []derived {
	var stored []link
	for _, r := range l.Stored {
		stored = append(stored, r.link())
	}
	return derive(stored, addReverse)
}

// Schema returns the schema, and about how many edges each of its relations has. It reads no edge.
func (l Listed) Schema(addReverse bool) (schema graph.Schema, edges []int) {
	schema.Types = slices.SortedFunc(slices.Values(l.Types), func(a, b graph.NodeType) int { return strings.Compare(a.Name, b.Name) })
	for _, r := range l.derive(addReverse) {
		schema.Relations = append(schema.Relations, graph.Relation{Name: r.name, Src: typeIndex(schema, r.src), Dst: typeIndex(schema, r.dst)})
		stored := l.Stored[slices.IndexFunc(l.Stored, func(s ListedRelation) bool { return s.link() == r.stored() })]
		if r.rule == symmetric {
			stored.Expected = 2 * (stored.Expected + stored.Edges.Sources)
		}
		edges = append(edges, stored.Expected)
	}
	return schema, edges
}

// Build sorts the edges of every relation, in memory that opened frees. With shares, one for each type of the schema, it
// keeps only the edges into their nodes, and destinations are rows. Each stored relation is read once, and of its
// edges only those that touch a share are held until they are sorted. The bar counts the Expected edges.
func (l Listed) Build(ctx context.Context, o Options, shares []Share, bar *progress.Bar, opened *undo.Stack) ([]graph.CSC, error) {
	schema, _ := l.Schema(o.AddReverse)
	relations, threads := l.derive(o.AddReverse), parallel.Threads(o.Threads)
	shareOf := func(nodeType string) Share {
		if shares == nil {
			return nil
		}
		return shares[typeIndex(schema, nodeType)]
	}
	edges := make([]graph.CSC, len(relations))
	for _, stored := range l.Stored {
		held, err := stored.hold(ctx, shareOf(stored.Src), shareOf(stored.Dst), threads, bar)
		if err != nil {
			return nil, err
		}
		for index, r := range relations {
			if r.stored() != stored.link() {
				continue
			}
			list := held
			switch r.rule {
			case reversed:
				list = held.Reversed()
			case symmetric:
				highest, err := stored.Edges.highestID(ctx, threads) // of the whole relation, not of the share
				if err != nil {
					return nil, err
				}
				if list = held.withLoops(int(highest) + 1).bothWays(); o.Inference {
					list = list.withLoops(list.Sources)
				}
			}
			var release func()
			if edges[index], release, err = BuildCSC(ctx, list.into(shareOf(r.dst)), threads); err != nil {
				return nil, err
			}
			opened.Add(release)
		}
	}
	debug.FreeOSMemory() // the held edges make room for the features
	return edges, nil
}

// hold reads the relation, and returns a list in memory of the edges that have an end in a share. Without shares that is all.
func (r ListedRelation) hold(ctx context.Context, sources, destinations Share, threads int, bar *progress.Bar) (EdgeList, error) {
	l := r.Edges
	if sources != nil {
		l = l.Filtered(func(src, dst int32) bool { return max(sources.Row(src), destinations.Row(dst)) >= 0 })
	}
	chunks, buffers := make([]Pairs, l.Chunks), make([]Pairs, threads)
	err := parallel.Try(ctx, threads, l.Chunks, func(worker, chunk int) error {
		err := l.Read(chunk, &buffers[worker])
		chunks[chunk] = Pairs{slices.Clone(buffers[worker].Src), slices.Clone(buffers[worker].Dst)}
		bar.Add(int64(r.Expected*(chunk+1)/l.Chunks - r.Expected*chunk/l.Chunks))
		return err
	})
	return EdgeList{l.Sources, l.Destinations, l.Chunks, func(chunk int, into *Pairs) error {
		into.Src, into.Dst = append(into.Src[:0], chunks[chunk].Src...), append(into.Dst[:0], chunks[chunk].Dst...)
		return nil
	}}, err
}

// into keeps the edges that end in a share, and makes their destinations its rows. Without a share it changes nothing.
func (l EdgeList) into(share Share) EdgeList {
	if share == nil {
		return l
	}
	return EdgeList{l.Sources, share.Rows(), l.Chunks, func(chunk int, into *Pairs) error {
		err := l.Read(chunk, into)
		for i, dst := range into.Dst {
			into.Dst[i] = share.Row(dst)
		}
		into.Keep(func(_, row int32) bool { return row >= 0 })
		return err
	}}
}
