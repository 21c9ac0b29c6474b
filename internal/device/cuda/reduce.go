//go:build gpu

package cuda

// #include "kernels/arguments.h"
import "C"

import (
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
)

var (
	sumInPartsKernel   = newKernel("reduce", "sum_rows_in_parts")
	sumPartsKernel     = newKernel("reduce", "sum_parts")
	foldKernel         = newKernel("reduce", "fold")
	foldBackwardKernel = newKernel("reduce", "fold_backward")
)

const warpColumns = warpSize * C.PACK

// SumRows implements device.Operations.
func (q *Queue) SumRows(dst, src device.Matrix) {
	q.beginOperation()
	q.sumRows(dst, src)
	q.endOperation()
}

func (q *Queue) sumRows(dst, src device.Matrix) {
	partials := dst
	if parts := min(divideUp(src.Rows, leastPart), 2*q.device.multiprocessors); parts > 1 {
		partials = q.partialsOf(dst, parts, false)
	}
	q.group.rowSums.add(C.RowSumJob{partials: matrix(partials), rows: matrix(src)}, pieces(partials))
}

// partialsOf returns room for so many parts of out's shape, whose sum will then be written or added to out.
func (q *Queue) partialsOf(out device.Matrix, parts int, add bool) device.Matrix {
	partials := q.scratch.Matrix(dtype.Float32, parts*out.Rows, out.Cols)
	q.group.parts.add(C.PartsJob{out: matrix(out), partials: matrix(partials), add: flag(add)}, pieces(out))
	return partials
}

// pieces counts the blocks of a kernel that sums down into m.
func pieces(m device.Matrix) int { return m.Rows * divideUp(m.Cols, warpColumns) }

// Fold implements device.Operations.
func (q *Queue) Fold(f device.Folding) {
	q.group.folds.add(C.FoldJob{folded: matrix(f.Folded), vectors: matrix(f.Vectors), weights: matrix(f.Weights)}, pieces(f.Folded))
	q.endOperation()
}

// FoldBackward implements device.Operations.
func (q *Queue) FoldBackward(f, gradient device.Folding) {
	q.group.foldsBackward.add(C.FoldJob{
		vectors: matrix(f.Vectors), weights: matrix(f.Weights),
		d_folded: matrix(gradient.Folded), d_vectors: matrix(gradient.Vectors), d_weights: matrix(gradient.Weights),
	}, q.device.blocksFor(f.Weights.Rows, C.BLOCK_THREADS))
	q.endOperation()
}
