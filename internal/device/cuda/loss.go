//go:build gpu

package cuda

// #include "kernels/loss.h"
import "C"

import (
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
)

var pointwiseLossKernel = newKernel("loss", "pointwise_loss")

// PointwiseLoss implements device.Operations.
func (q *Queue) PointwiseLoss(l device.PointwiseLoss) {
	const totals = 2
	q.beginOperation()
	results := q.floats(l.Outputs.Rows, totals)
	launch(q, pointwiseLossKernel, grid{q.device.blocksFor(l.Outputs.Rows, C.BLOCK_THREADS), 1, 1}, C.BLOCK_THREADS, &C.PointwiseLossArguments{
		outputs: matrix(l.Outputs), targets: matrix(l.Targets), gradient: matrix(l.Gradient),
		results: (*C.float)(results.Ptr), weight: C.float(l.Weight), kind: C.int(l.Kind),
	})
	q.sumRows(l.Totals.Matrix(dtype.Float32, 1, totals), results)
	q.endOperation()
}
