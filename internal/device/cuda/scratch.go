package cuda

import "github.com/rgat/rgat/internal/device"

// The scratch memory of a queue's operations, for planning in any build. The code that allocates it needs CUDA to compile,
// so scratch_test.go holds each figure to what that code takes. Together they are a few percent of a step's memory.

// WorkspaceBytes is cuBLAS's, for each queue that multiplies.
const WorkspaceBytes = 32 << 20

const (
	// leastPart is the fewest rows in a part of a sum.
	leastPart = 32
	// mostMultiprocessors is a B200's. The parts of a sum grow with them.
	mostMultiprocessors = 148
	// sourceRun is RUN of kernels/arguments.h.
	sourceRun = 64
)

// SumRowsScratch is for SumRows.
func SumRowsScratch(src device.Matrix) int {
	return 4 * src.Cols * min(src.Rows/leastPart+1, 2*mostMultiprocessors)
}

// MergeScratch is for Merge.
func MergeScratch(m device.Merging) int { return 4 * m.Out.Rows * len(m.Terms) }

// AttendBackwardScratch is for AttendBackward.
func AttendBackwardScratch(a device.Attention, gradient device.AttentionGradient) int {
	dsts := a.To - a.From
	blocks := min(dsts/leastPart+1, 8*mostMultiprocessors)
	floats := a.Heads * (a.Block.Src.Len + dsts + blocks*(gradient.SrcVectors.Cols+gradient.DstVectors.Cols))
	if gradient.Values.Present() {
		floats += a.Block.BySource.Edges.Len / sourceRun * gradient.Values.Cols
	}
	return 4 * floats
}

// FetchScratch is for fetching so many rows from pinned memory, which are sorted first.
func FetchScratch(rows int) int { return 10 * rows }

// widestGuess is the largest fan-out for which room is made as if every node had that many edges.
// A wider hop waits once more, to learn how many there are.
const widestGuess = 32

// SamplerScratch is for sampling a batch with the given counts, from a whole graph or with other machines' help.
func SamplerScratch(s device.Sampling, batch *device.Subgraph, fromParts bool) int {
	// A list of keys is numbered with two more like it, a list of the distinct keys and a hash table.
	numbering := func(keys, distinct int) int { return 3*keys + 4*min(keys, distinct) }
	ints, last := 0, len(s.FanOut)-1
	for hop, fanOut := range s.FanOut {
		candidates := make([]int, len(batch.Nodes))
		for r, relation := range s.Schema.Relations {
			dsts, within := batch.Nodes[relation.Dst].Within, batch.Blocks[r].Within
			frontier := dsts[hop]
			if hop > 0 {
				frontier -= dsts[hop-1]
			}
			room := frontier * fanOut
			if fanOut < 0 || fanOut > widestGuess {
				room = within[hop+1].Edges - within[hop].Edges
			}
			candidates[relation.Src] += room
			ints += 6 * frontier // two counts, and the range of its edges
			if fromParts {
				ints += 10*frontier + 2*room // the answers that are given, and those that arrive
			}
			if hop == last {
				ints += numbering(within[hop].Edges+room, s.Schema.Types[relation.Src].Count+batch.Nodes[relation.Src].Within[hop])
			}
		}
		for t, nodes := range batch.Nodes {
			ints += numbering(nodes.Within[hop]+candidates[t], nodes.Within[hop]+s.Schema.Types[t].Count)
		}
	}
	return 4 * ints
}
