package synthetic

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/stage"
)

type relation struct {
	src  nodeType
	name string
	dst  nodeType
	// degree is the mean number of edges of a source, and sameClass the chance that one stays in its class.
	degree, sameClass float64
	// skew makes the low ids popular: a destination is a uniform number to this power.
	skew int
}

// IGBH publishes no edge counts for journals and conferences; their degrees are guesses.
var relations = []relation{
	{paper, "cites", paper, 13.8, 0.5, 2},
	{paper, "written_by", author, 2.66, 0.7, 2},
	{author, "affiliated_to", institute, 0.175, 0.3, 3},
	{paper, "topic", fos, 3.9, 0.5, 3},
	{paper, "published", journal, 0.35, 0.7, 3},
	{paper, "venue", conference, 0.02, 0.7, 3},
}

const (
	blockSources = 1 << 13
	edgeBytes    = 16
)

func (r relation) String() string { return r.src.name + "__" + r.name + "__" + r.dst.name }

// listed describes the graph to package dataset.
func (g Graph) listed() (l dataset.Listed) {
	for _, t := range nodeTypes {
		l.Types = append(l.Types, graph.NodeType{Name: t.name, Count: g.count(t), Width: g.Width})
	}
	for i, r := range relations {
		sources := g.count(r.src)
		edges := dataset.EdgeList{Sources: sources, Destinations: g.count(r.dst), Chunks: blocks(sources, blockSources)}
		edges.Read = func(block int, into *dataset.Pairs) error {
			g.drawBlock(into, i, block)
			return nil
		}
		l.Stored = append(l.Stored,
			dataset.ListedRelation{Src: r.src.name, Name: r.name, Dst: r.dst.name, Edges: edges, Expected: g.drawsBefore(r, sources)})
	}
	return l
}

// edges writes a relation in ascending order of source and destination, without repeats.
func (g Graph) edges(ctx context.Context, index, threads int) stage.Array {
	r := relations[index]
	sources := g.count(r.src)
	fill := func(w *npy.Writer, bar *progress.Bar) error {
		// A block's length is known only once it is drawn, so a wave of them is drawn, then written in order.
		wave, drawn := make([][]int64, 2*threads), make([]dataset.Pairs, threads)
		for first, total := 0, blocks(sources, blockSources); first < total; first += len(wave) {
			wave = wave[:min(len(wave), total-first)]
			err := parallel.Try(ctx, threads, len(wave), func(worker, i int) error {
				block := &drawn[worker]
				bar.Add(int64(g.drawBlock(block, index, first+i)) * edgeBytes)
				pairs := wave[i][:0]
				for edge, src := range block.Src {
					pairs = append(pairs, int64(src), int64(block.Dst[edge]))
				}
				wave[i] = pairs
				return nil
			})
			if err != nil {
				return err
			}
			for _, pairs := range wave {
				if _, err := w.Write(hostmem.As[byte](pairs)); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return stage.Array{
		Name: r.String() + "/edge_index.npy",
		Type: dtype.Int64, Shape: []int{npy.AnyRows, 2}, Bytes: int64(g.drawsBefore(r, sources)) * edgeBytes, Fill: fill,
	}
}

// drawsBefore is the number of edges drawn for the sources below this one. No relation is left empty.
func (g Graph) drawsBefore(r relation, source int) int {
	if published, ok := g.published().Edges[r.String()]; ok {
		return published * source / g.count(r.src)
	}
	return max(min(source, 1), int(float64(source)*r.degree))
}

// drawBlock replaces the content of into with the edges of one block of a relation's sources.
// It returns how many it drew, repeats included.
func (g Graph) drawBlock(into *dataset.Pairs, index, block int) (draws int) {
	r, random := relations[index], source(g.key(edgeStream, index), block)
	from := block * blockSources
	degrees := make([]int32, min(blockSources, g.count(r.src)-from))
	draws = g.drawsBefore(r, from+len(degrees)) - g.drawsBefore(r, from)
	integers := rand.New(random)
	for range draws {
		degrees[integers.IntN(len(degrees))]++
	}
	count := g.count(r.dst)
	sources, destinations := slices.Grow(into.Src[:0], draws), slices.Grow(into.Dst[:0], draws)
	for i, degree := range degrees {
		list := destinations[len(destinations):][:degree]
		r.drawDestinations(list, uint32((from+i)%g.Classes), uint32(g.Classes), uint32(count), random)
		slices.Sort(list)
		for range slices.Compact(list) {
			sources = append(sources, int32(from+i))
		}
		destinations = destinations[:len(sources)]
	}
	into.Src, into.Dst = sources, destinations
	return draws
}

// drawDestinations fills the list of a source in a class, with ids below count.
func (r *relation) drawDestinations(list []int32, class, classes, count uint32, random *rand.PCG) {
	uniform := func() float64 { return float64(int64(random.Uint64()&(1<<53-1))) / (1 << 53) } // rand.Rand's Float64, inlined
	for edge := range list {
		factor, place := uniform(), float64(count)
		for range r.skew {
			place *= factor
		}
		dst := min(uint32(place), count-1)
		classmate := dst - dst%classes + class
		if classmate >= count {
			classmate = dst
		}
		if uniform() < r.sameClass {
			dst = classmate
		}
		list[edge] = int32(dst)
	}
}
