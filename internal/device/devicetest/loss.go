package devicetest

import (
	"math"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/model/oracle"
)

func checkPointwiseLoss(t *trial) error {
	kind := oneOf(t, device.BinaryCrossEntropy, device.AbsoluteError, device.SquaredError)
	seeds, width := t.count(), oneOf(t, 1, t.width(), t.width())
	if t.large {
		width = 300
	}
	t.note("kind %d", kind)
	outputs, targets := t.matrix("Outputs", seeds, width, plain), t.matrix("Targets", seeds, width, plain)
	// Wide outputs overflow a careless exponential, and some equal their targets.
	spread := oneOf(t, 1, 1, 200.0)
	outputs.fill(func(int, int) float64 { return oneOf(t, 1, spread*t.normal(), spread*t.normal()) })
	targets.fill(func(int, int) float64 { return float64(t.IntN(2)) })
	totals := t.matrix("Totals", 1, 2, packed).spoil()
	totals.expectAll(expectation{rule: near})
	var gradient matrix
	if !t.oneIn(4) {
		gradient = t.typedMatrix("Gradient", t.compute(), seeds, width, plain).spoil()
	}

	weight := float64(1 / float32(seeds+1+t.IntN(100)))
	for i := range seeds {
		wanted := targets.row(i)
		for j, x := range outputs.row(i) {
			y := wanted[j]
			loss, slope := math.Abs(x-y), indicator(x > y)-indicator(x < y)
			switch kind {
			case device.SquaredError:
				loss, slope = loss*loss, 2*(x-y)
			case device.BinaryCrossEntropy:
				loss, slope = y*softplus(-x)+(1-y)*softplus(x), 0.5+math.Tanh(x/2)/2-y
			}
			totals.expectAdded(0, 0, weight*loss, weight*epsilon*(loss+math.Abs(x)+1))
			if gradient.Present() {
				gradient.expect(i, j, weight*slope, weight*epsilon*(math.Abs(slope)+1))
			}
		}
	}
	return t.run(func() {
		t.queue.PointwiseLoss(device.PointwiseLoss{
			Kind: kind, Outputs: outputs.Matrix, Targets: targets.Matrix, Weight: float32(weight), Totals: totals.Buffer(), Gradient: gradient.Matrix,
		})
	})
}

func softplus(x float64) float64 {
	if x > 40 {
		return x
	}
	return math.Log(1 + math.Exp(x))
}

// pointwiseLosses are the oracle's names for the kinds.
var pointwiseLosses = map[oracle.Loss]device.LossKind{
	oracle.BinaryCrossEntropy: device.BinaryCrossEntropy, oracle.AbsoluteError: device.AbsoluteError, oracle.SquaredError: device.SquaredError,
}

// randomTargets gives a problem one of the pointwise losses, and returns its targets on the device.
func (t *trial) randomTargets(p *oracle.Problem) device.Matrix {
	p.Loss = []oracle.Loss{oracle.BinaryCrossEntropy, oracle.AbsoluteError, oracle.SquaredError}[(t.number+int(t.Seed%3))%3]
	targets := t.typedMatrix("Targets", dtype.Float32, len(p.Seeds), p.Classes, plain)
	if p.Loss == oracle.BinaryCrossEntropy {
		targets.fill(func(int, int) float64 { return float64(t.IntN(2)) })
	}
	p.Targets = targets.vectors(false)
	t.note("the loss %d", p.Loss)
	t.upload(targets.buffer, targets.before)
	return targets.Matrix
}
