//go:build gpu

package cuda

// #include "kernels/arguments.h"
import "C"

import (
	"math/bits"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
)

var (
	copyKernel         = newKernel("pointwise", "copy_rows")
	crossEntropyKernel = newKernel("pointwise", "cross_entropy")
	adamKernel         = newKernel("pointwise", "adam")
)

// longestRow keeps a row's bytes within the kernels' 32-bit counts.
const longestRow = 1 << 28

// Copy implements device.Operations. An absent src is zeros.
func (q *Queue) Copy(dst, src device.Matrix) {
	if isDense(dst) && isDense(src) {
		// A warp takes one row at a time, and short rows would leave its lanes idle.
		dst.Rows, dst.Cols, src.Rows, src.Cols = 1, dst.Rows*dst.Cols, 1, src.Rows*src.Cols
	}
	if src.Present() && dst.Type != src.Type {
		q.convert(dst, src, false)
		return
	}
	size := dst.Type.Size()
	addresses := uint(uintptr(dst.Ptr)|uintptr(src.Ptr)) | uint(dst.Stride*size|src.Stride*size|dst.Cols*size)
	unit := 1 << bits.TrailingZeros(addresses|vectorBytes)
	units := dst.Cols * size / unit
	q.copyRows(C.RowCopyJob{dst: matrix(dst), src: matrix(src), unit_bytes: C.int(unit), units: C.int(units)}, divideUp(units, C.SPAN))
}

// isDense reports whether a kernel can take m as one long row.
func isDense(m device.Matrix) bool {
	return m.Pick == nil && m.Stride == m.Cols && m.Rows*m.Cols <= longestRow
}

// convert sets dst to src, or adds src to it.
func (q *Queue) convert(dst, src device.Matrix, add bool) {
	q.copyRows(C.RowCopyJob{dst: matrix(dst), src: matrix(src), add: flag(add)}, divideUp(dst.Cols, C.SPAN*C.PACK))
}

func (q *Queue) copyRows(job C.RowCopyJob, spansInRow int) {
	q.group.copies.add(job, q.device.blocksFor(int(job.dst.rows)*spansInRow, C.BLOCK_THREADS))
	q.endOperation()
}

// CrossEntropy implements device.Operations.
func (q *Queue) CrossEntropy(l device.Loss) {
	const totals = 2
	q.beginOperation()
	results := q.floats(l.Logits.Rows, totals)
	launch(q, crossEntropyKernel, grid{q.device.blocksFor(l.Logits.Rows, C.BLOCK_THREADS), 1, 1}, C.BLOCK_THREADS, &C.LossArguments{
		logits: matrix(l.Logits), gradient: matrix(l.Gradient), labels: (*C.int)(l.Labels.Ptr),
		results: (*C.float)(results.Ptr), weight: C.float(l.Weight),
	})
	q.sumRows(l.Totals.Matrix(dtype.Float32, 1, totals), results)
	q.endOperation()
}

// floats returns scratch rows without padding.
func (q *Queue) floats(rows, cols int) device.Matrix {
	return q.scratch.Alloc(rows*cols*dtype.Float32.Size()).Matrix(dtype.Float32, rows, cols)
}

// Adam implements device.Operations.
func (q *Queue) Adam(s device.AdamStep) {
	flat := func(b device.Buffer) device.Matrix { return b.Matrix(dtype.Float32, 1, b.Size/dtype.Float32.Size()) }
	blocks := q.device.blocksFor(divideUp(flat(s.Parameters).Cols, warpColumns), C.BLOCK_THREADS)
	launch(q, adamKernel, grid{blocks, 1, 1}, C.BLOCK_THREADS, &C.AdamArguments{
		parameters: matrix(flat(s.Parameters)), gradients: matrix(flat(s.Gradients)),
		mean: matrix(flat(s.Mean)), variance: matrix(flat(s.Variance)),
		step_size: C.float(s.StepSize), correction: C.float(s.Correction), penalty: C.float(s.Penalty), kept: C.float(1 - s.Decay),
		beta1: device.Beta1, beta2: device.Beta2, rest1: 1 - device.Beta1, rest2: 1 - device.Beta2, epsilon: device.Epsilon,
	})
}
