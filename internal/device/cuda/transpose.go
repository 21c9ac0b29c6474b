//go:build gpu

package cuda

// #include "kernels/lists.h"
import "C"

import (
	"math/bits"

	"github.com/rgat/rgat/internal/device"
)

var (
	countDigitsKernel   = newKernel("transpose", "count_digits")
	placeByDigitKernel  = newKernel("transpose", "place_by_digit")
	indexBySourceKernel = newKernel("transpose", "index_by_source")
)

// Transpose implements device.Transposer. It sorts all blocks together, and does not wait.
func (q *Queue) Transpose(s *device.Subgraph, arena *device.Arena) {
	passes := 1
	for r := range s.Blocks {
		b := &s.Blocks[r]
		b.AllocBySource(arena)
		passes = max(passes, divideUp(bits.Len(uint(b.Sources.Len)), C.DIGIT_BITS))
	}
	work := &q.lists.transposes
	for pass := range passes {
		q.scratch.Reset()
		work.clear()
		for r := range s.Blocks {
			b := &s.Blocks[r]
			// Dst is written last, so until then the passes can go back and forth between it and Edges.
			order, sorted := b.BySource.Dst, b.BySource.Edges
			if (passes-pass)%2 == 0 {
				order, sorted = sorted, order
			}
			if pass == 0 {
				order = device.Ints{}
			}
			q.addSortPass(C.TransposeJob{
				src: pointer(b.Src), dst_offsets: pointer(b.Offsets), order: pointer(order), sorted: pointer(sorted),
				source_offsets: pointer(b.BySource.Offsets), edge_dst: pointer(b.BySource.Dst),
				edges: C.int(b.Src.Len), dsts: C.int(b.Dsts.Len), sources: C.int(b.Sources.Len), shift: C.int(pass * C.DIGIT_BITS),
			})
		}
		q.runSortPasses()
	}
	work.run(q, indexBySourceKernel, C.LIST_THREADS)
}

// sortedPlaces returns the places of keys in the order of their bits from low to high-1, or nothing if there are no such bits.
// It resets the scratch, where the result is.
func (q *Queue) sortedPlaces(keys device.Ints, low, high int) (order device.Ints) {
	q.scratch.Reset()
	for shift := low; shift < high; shift += C.DIGIT_BITS {
		sorted := q.scratch.Ints(keys.Len)
		q.lists.transposes.clear()
		q.addSortPass(C.TransposeJob{
			src: pointer(keys), order: pointer(order), sorted: pointer(sorted), edges: C.int(keys.Len), shift: C.int(shift),
		})
		q.runSortPasses()
		order = sorted
	}
	return order
}

// addSortPass asks for a job's edges to be sorted by one digit, and gives it its counts.
func (q *Queue) addSortPass(job C.TransposeJob) {
	counts := q.scratch.Ints(divideUp(int(job.edges), C.SORT_TILE)<<C.DIGIT_BITS + 1)
	q.addScan(counts, device.Ints{})
	job.counts = pointer(counts)
	q.lists.transposes.add(job, int(job.edges)+1)
}

func (q *Queue) runSortPasses() {
	const edgesPerBlock = C.SORT_TILE * C.LIST_THREADS / warpSize
	q.lists.transposes.run(q, countDigitsKernel, edgesPerBlock)
	q.runScans()
	q.lists.transposes.run(q, placeByDigitKernel, edgesPerBlock)
}
