package device

import (
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/philox"
)

// Subgraph is the sampled neighbourhood of some seeds. Its lists are in device memory and its counts
// on the host. Everything is numbered hop by hop, so what a layer needs is a prefix of each list.
type Subgraph struct {
	Nodes  []Nodes // by type
	Blocks []Block // by relation
}

// Nodes are the sampled nodes of one type: the seeds, each with a row even if repeated, and then the
// others once each (but see Sampling.EachHop), by first occurrence in (hop, relation, destination, slot) order.
type Nodes struct {
	IDs Ints
	// Derived comes only from sampling by time. It holds each row's graph.Derived features, as the bits of Float32s.
	Derived Ints
	// Within[h] counts the nodes at most h hops from a seed; it has one element more than there are hops.
	Within []int
}

// Extent counts the parts of a block.
type Extent struct {
	Dsts, Edges, Sources int
}

// Block holds the sampled edges of one relation, by destination.
type Block struct {
	// Dsts are the destinations that have an edge, as ascending rows of their type's Nodes.
	Dsts Ints
	// Offsets[i] to Offsets[i+1] are the edges of Dsts[i]. It is one longer than Dsts.
	Offsets Ints
	// Src is each edge's source, as an index into Sources.
	Src Ints
	// Sources are rows of the source type's Nodes, each once, by first occurrence.
	Sources Ints
	// BySource is what a device that implements Transposer adds.
	BySource Transposed
	// Within[h] is the extent of the first h hops; it has one element more than there are hops.
	Within []Extent
}

// Transposed lists a whole block's edges by source, so that gradients need no atomic additions.
// A list ascends, so the edges of a prefix of the block are a prefix of it.
type Transposed struct {
	// Offsets[j] to Offsets[j+1] is the part of Edges that starts at Sources[j].
	Offsets, Edges Ints
	// Dst is each edge's destination, as an index into Dsts.
	Dst Ints
}

// AllocBySource gives BySource its lists, for a Transposer to fill.
func (b *Block) AllocBySource(arena *Arena) {
	b.BySource = Transposed{Offsets: arena.Ints(b.Sources.Len + 1), Edges: arena.Ints(b.Src.Len), Dst: arena.Ints(b.Src.Len)}
}

// Prefix returns the block of the first so many hops.
func (b Block) Prefix(hops int) Block {
	extent := b.Within[hops]
	b.Dsts, b.Offsets = b.Dsts.Slice(0, extent.Dsts), b.Offsets.Slice(0, extent.Dsts+1)
	b.Src, b.Sources = b.Src.Slice(0, extent.Edges), b.Sources.Slice(0, extent.Sources)
	b.Within = b.Within[:hops+1]
	return b
}

// Transposer is a Queue whose AttendBackward needs Block.BySource.
type Transposer interface {
	// Transpose fills BySource in every block, from the arena.
	Transpose(*Subgraph, *Arena)
}

// Sampler draws the neighbourhood of seeds. Every implementation gives the same subgraph:
//
// In hop h (from 0), each node that the hop before reached first is expanded along each relation r into
// its type. With d incoming edges and fan-out k, it keeps them all, in order, if k is -1 or d ≤ k.
// Otherwise Floyd's method fills slots s = 0 to k-1 from key.Sub(h, r).Stream(node id): the slot takes
// edge Below(d-k+s+1), or edge d-k+s if an earlier slot has that one.
type Sampler interface {
	// Sample replaces each into[i] with the subgraph of requests[i], whose lists it takes from the arena. They are
	// ready once the sampler's queue has done its work. The batches of one call share their launches and exchanges.
	// Any further requests will probably be the next call's, and the sampler may begin on them.
	Sample(requests []Request, into []Subgraph, arena *Arena) error
	// WorkBytes is the memory that the last call worked in beside the arena, as far as that grows with the batches.
	WorkBytes() int
	Close() error
}

// Request is what decides one batch.
type Request struct {
	Seeds []int32
	Key   philox.Key
	// Groups, which only the host's samplers take, has a number for each seed. Groups share no rows,
	// so each has the subgraph that it would have as a batch of its own.
	Groups []int32
}

// Sampling says what to sample.
type Sampling struct {
	Schema graph.Schema
	// Target is the type of the seeds.
	Target int
	// FanOut is per relation, first hop first; -1 keeps every edge.
	FanOut []int
	// EachHop gives a node a new row, and so expands it anew, in each hop that reaches it, but for the last, which expands none.
	// What a seed's result depends on is then the same in any batch of one key.
	EachHop bool
}

// Renumbers tells whether a hop takes every node that it reaches for a new one.
func (s Sampling) Renumbers(hop int) bool { return s.EachHop && hop < len(s.FanOut)-1 }

// Adjacency is a graph.CSC that a device can read, with an offset for every destination and one more.
type Adjacency struct {
	Offsets Shards // int64
	Sources Shards // int32
}

// SamplerMaker is a Queue that can sample by itself. For any other, the host samples.
type SamplerMaker interface {
	NewSampler(s Sampling, relations []Adjacency) (Sampler, error)
	// NewPartSampler takes the incoming edges of this machine's nodes, by row, and has the other machines draw
	// from theirs. The rail works on the same queue. All its ranks must sample equally many batches in each call.
	NewPartSampler(s Sampling, relations []Adjacency, rail Rail) (Sampler, error)
}

// Batch is all that the model needs for one step.
type Batch struct {
	Subgraph
	// Features has a row for each of a type's Nodes, with at most one level of row indices.
	Features []Matrix
	// Labels has one class for each seed, or none for prediction.
	Labels Ints
	// Targets replaces Labels for a PointwiseLoss: [seeds, outputs], Float32.
	Targets Matrix
}
