package synthetic

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/convert"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/prepare/partition"
)

// Share is what one machine holds of a graph that has no files. Its features are drawn when they are read.
type Share struct {
	Schema graph.Schema
	dataset.Supervision
	// Books say which nodes of each type the machine owns. They are nil where it has all the edges.
	Books []*partition.Book
	// Edges has the incoming edges of each relation. With Books, destinations are rows, as in a partition.
	Edges []graph.CSC

	graph   Graph
	centres []float32
	opened  undo.Stack
}

// Open draws the labels, the seeds and one part's edges. They equal what dataset.Open finds in the graph's files or,
// with several parts, what partition.Open finds after a random partitioning with the default seed.
// Of the options it takes Target, AddReverse, Inference, SkipEdges and Threads.
func (g Graph) Open(ctx context.Context, o dataset.Options, part, parts int, messages io.Writer) (*Share, error) {
	if o.Target != "" && o.Target != paper.name {
		return nil, fmt.Errorf("--target_type is %q, but only the papers of a generated graph have labels", o.Target)
	}
	o.Threads = parallel.Threads(o.Threads)
	s := &Share{graph: g, centres: g.centres()}
	s.Schema, _ = g.Schema(o.AddReverse)
	if need, free := g.bytesToOpen(o, parts), hostmem.Available(); need > free {
		return nil, fmt.Errorf("generating this node's edges and labels takes about %s of memory, and %s is free; "+
			"lower --synthetic, or use more nodes", humanize.IBytes(uint64(need)), humanize.IBytes(uint64(free)))
	}
	err := s.drawSupervision(ctx, o.Threads)
	if err == nil && !o.SkipEdges {
		err = s.drawEdges(ctx, o, part, parts, messages)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close frees the share, whose tables must no longer be read.
func (s *Share) Close() { s.opened.Run() }

// Schema returns the graph's schema, and about how many edges each relation has. It draws nothing.
func (g Graph) Schema(addReverse bool) (schema graph.Schema, edges []int) {
	return g.listed().Schema(addReverse)
}

// bytesToOpen estimates the most that Open holds at once.
func (g Graph) bytesToOpen(o dataset.Options, parts int) int {
	train, validation := g.Seeds()
	bytes := 4 * (g.Papers + train + validation)
	if o.SkipEdges {
		return bytes
	}
	schema, edges := g.Schema(o.AddReverse)
	for r, relation := range schema.Relations {
		bytes += (4*edges[r] + 8*schema.Types[relation.Dst].Count) / parts
	}
	for t := 0; t < len(schema.Types) && parts > 1; t++ {
		bytes += schema.Types[t].Count * 5 / 4 // its book
	}
	// The citations are the most edges. Those with an end in the share are held as pairs, and sorting takes 2 bytes more.
	return bytes + 8*g.drawsBefore(relations[0], g.Papers)*min(parts, 2)/parts + 2*slices.Max(edges)/parts
}

func (s *Share) drawSupervision(ctx context.Context, threads int) error {
	g := s.graph
	memory, err := hostmem.Alloc(4 * g.Papers)
	if err != nil {
		return err
	}
	s.opened.Add(func() { hostmem.Free(memory) })
	labels := hostmem.As[int32](memory)
	train, validation := g.Seeds()
	s.Supervision = dataset.Supervision{
		Target:  slices.IndexFunc(s.Schema.Types, func(t graph.NodeType) bool { return t.Name == paper.name }),
		Classes: g.Classes, Labels: dataset.Labels{Array: array.Of(dtype.Int32, labels, g.Papers)},
		Train: make([]int32, train), Validation: make([]int32, validation),
	}
	for i, values := range [][]int32{labels, s.Train, s.Validation} {
		v := g.vectors()[i]
		err := parallel.Try(ctx, threads, blocks(v.length, blockLength), func(_, block int) error {
			for at := block * blockLength; at < min((block+1)*blockLength, v.length); at++ {
				values[at] = int32(v.element(at))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Share) drawEdges(ctx context.Context, o dataset.Options, part, parts int, messages io.Writer) (err error) {
	var shares []dataset.Share
	for t := 0; t < len(s.Schema.Types) && parts > 1; t++ {
		book, err := partition.RandomBook(ctx, s.Schema, t, part, parts, o.Threads, &s.opened)
		if err != nil {
			return err
		}
		s.Books, shares = append(s.Books, book), append(shares, book)
	}
	listed, draws := s.graph.listed(), 0
	for _, r := range listed.Stored {
		draws += r.Expected
	}
	bar := progress.New(messages, "generating the graph", int64(draws), "edges")
	defer bar.Done()
	s.Edges, err = listed.Build(ctx, o, shares, bar, &s.opened)
	return err
}

// Table returns so many rows of a node type's features. The function id gives each row's node.
func (s *Share) Table(schemaType, rows int, id func(row int) int) convert.Table {
	g, name := s.graph, s.Schema.Types[schemaType].Name
	key := g.key(featureStream, slices.IndexFunc(nodeTypes, func(t nodeType) bool { return t.name == name }))
	return convert.Table{
		Name: name, ID: id, Chunks: []array.Array{array.Of(g.FeatureType, []byte(nil), rows, g.Width)},
		Draw: func(row []float32, node int) { g.drawRow(row, node, key, s.centres) },
	}
}
