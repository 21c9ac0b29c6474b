package cpu

import (
	"cmp"
	"math"

	"github.com/rgat/rgat/internal/device"
)

func (q *queue) PointwiseLoss(l device.PointwiseLoss) {
	if q.failed() {
		return
	}
	losses := sized(&q.partials, l.Outputs.Rows)
	q.ranges(l.Outputs.Rows, q.itemsPerTask(l.Outputs.Rows, lossCost*l.Outputs.Cols), func(w *worker, from, to int) {
		for i := from; i < to; i++ {
			targets, gradient, sum := row(&l.Targets, i), sized(&w.weights, l.Outputs.Cols), 0.0
			if l.Gradient.Present() {
				gradient = w.output(&l.Gradient, i)
			}
			for c, output := range row(&l.Outputs, i) {
				loss, slope := compare(l.Kind, float64(output), float64(targets[c]))
				sum, gradient[c] = sum+loss, l.Weight*float32(slope)
			}
			losses[i] = float32(sum)
			w.store(&l.Gradient, i, gradient)
		}
	})
	total := 0.0
	for _, loss := range losses {
		total += float64(loss)
	}
	copy(floats(l.Totals), []float32{float32(total * float64(l.Weight)), 0})
}

// compare returns one output's loss, and its derivative.
func compare(kind device.LossKind, x, y float64) (loss, slope float64) {
	switch kind {
	case device.AbsoluteError:
		return math.Abs(x - y), float64(cmp.Compare(x, y))
	case device.SquaredError:
		return (x - y) * (x - y), 2 * (x - y)
	default:
		return max(x, 0) - x*y + math.Log1p(math.Exp(-math.Abs(x))), 1/(1+math.Exp(-x)) - y
	}
}
