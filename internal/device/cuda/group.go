//go:build gpu

package cuda

// #include "kernels/arguments.h"
import "C"

import "unsafe"

// group holds the jobs of the operations that have been given and not yet launched.
type group struct {
	isOpen bool

	copies               stage[C.RowCopyJob]
	folds, foldsBackward stage[C.FoldJob]
	places               stage[C.PlaceJob]
	merges               stage[C.MergeJob]
	attends              [attentionKinds]stage[C.AttendJob]
	attendsBackward      [attentionKinds]stage[C.AttendBackwardJob]
	rowSums              stage[C.RowSumJob]
	parts                stage[C.PartsJob]
	runs, sources        stage[C.SourceJob]
}

// BeginGroup implements device.Grouper.
func (q *Queue) BeginGroup() {
	q.scratch.Reset()
	q.group.isOpen = true
}

// EndGroup implements device.Grouper. An operation of several kernels has them in this order.
func (q *Queue) EndGroup() {
	g := &q.group
	g.isOpen = false
	g.copies.launch(q, copyKernel, C.BLOCK_THREADS)
	g.folds.launch(q, foldKernel, C.BLOCK_THREADS)
	g.foldsBackward.launch(q, foldBackwardKernel, C.BLOCK_THREADS)
	g.places.launch(q, placeTermsKernel, C.BLOCK_THREADS)
	g.merges.launch(q, mergeKernel, C.SMALL_BLOCK_THREADS)
	for kind := range attentionKinds {
		g.attends[kind].launch(q, attendKernels[kind], C.SMALL_BLOCK_THREADS)
	}
	for kind := range attentionKinds {
		g.attendsBackward[kind].launch(q, attendBackwardKernels[kind], C.SMALL_BLOCK_THREADS)
	}
	g.rowSums.launch(q, sumInPartsKernel, C.BLOCK_THREADS)
	g.parts.launch(q, sumPartsKernel, C.BLOCK_THREADS)
	g.runs.launch(q, sumRunsKernel, C.BLOCK_THREADS)
	g.sources.launch(q, sumBySourceKernel, C.SMALL_BLOCK_THREADS)
}

// beginOperation starts one that needs scratch. Outside a group, an operation is a group of its own.
func (q *Queue) beginOperation() {
	if !q.group.isOpen {
		q.scratch.Reset()
	}
}

func (q *Queue) endOperation() {
	if !q.group.isOpen {
		q.EndGroup()
	}
}

// PaddedRows implements device.Grouper.
func (q *Queue) PaddedRows(rows int) int { return PaddedRows(rows) }

// stage is the jobs of one kernel, each with its number of blocks.
type stage[Job any] struct {
	jobs   []Job
	blocks []int
}

func (s *stage[Job]) add(job Job, blocks int) {
	if blocks > 0 {
		s.jobs, s.blocks = append(s.jobs, job), append(s.blocks, blocks)
	}
}

// launchArguments is the Launch of kernels/launch.cuh, for any job.
type launchArguments struct {
	ends [C.MOST_JOBS]int32
	jobs [(C.ARGUMENT_BYTES - 4*C.MOST_JOBS) / 8]uint64
}

// launch runs the jobs, as many at a time as a kernel's arguments hold, and forgets them.
func (s *stage[Job]) launch(q *Queue, k kernel, threads int) {
	for first := 0; first < len(s.jobs); {
		var arguments launchArguments
		size := int(unsafe.Sizeof(s.jobs[0]))
		count := min(len(s.jobs)-first, C.MOST_JOBS, int(unsafe.Sizeof(arguments.jobs))/size)
		copy(arguments.jobs[:], unsafe.Slice((*uint64)(unsafe.Pointer(&s.jobs[first])), count*size/8))
		blocks := 0
		for i := range count {
			blocks += s.blocks[first+i]
			arguments.ends[i] = int32(blocks)
		}
		launch(q, k, grid{blocks, 1, 1}, threads, &arguments)
		first += count
	}
	s.jobs, s.blocks = s.jobs[:0], s.blocks[:0]
}
