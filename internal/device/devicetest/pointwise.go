package devicetest

import (
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/device"
)

// kept restates the contract's dropout rule.
func kept(key philox.Key, rate float32, id int32, column int) bool {
	low, high := key.Block(uint32(id), uint32(column/8))
	bits := uint16([]uint64{low, high}[column%8/4] >> (column % 4 * 16))
	return float64(bits) >= math.Round(float64(rate)*65536)
}

// activated returns an element of an activation's output, and the derivative there.
func activated(a *device.Activation, id int32, column int, x float64) (y, slope float64) {
	gain := 1 / (1 - float64(a.Dropout))
	switch {
	case !kept(a.Key, a.Dropout, id, column):
		return 0, 0
	case x > 0:
		return gain * x, gain
	}
	slope = gain * device.ActivationSlope
	return math.Copysign(slope*x, -1), slope
}

type activation struct {
	device.Activation
	out matrix
	// slopes has the derivative at each element.
	slopes [][]float64
}

func (t *trial) activation() activation {
	rows, cols := t.count(), t.widthOrZero()
	var in, out matrix
	if t.oneIn(3) {
		in = t.matrix("In and Out", rows, cols, plain)
		out = in
	} else {
		in, out = t.matrix("In", rows, cols, indexed|repeats), t.matrix("Out", rows, cols, output).spoil()
	}
	in.fill(func(int, int) float64 {
		return oneOf(t, t.normal(), t.normal(), t.normal(), 1e-20*t.normal(), 0, math.Copysign(0, -1))
	})
	ids := make([]int32, rows)
	for i := range ids {
		ids[i] = t.Int32()
	}
	a := activation{out: out, slopes: make([][]float64, rows), Activation: device.Activation{
		Out: out.Matrix, In: in.Matrix, Dropout: oneOf[float32](t, 0, 0.2, 0.2, 0.5, 0.9), Key: philox.Key(t.Uint64()), IDs: t.ints(ids),
	}}
	t.note("Dropout %g", a.Dropout)

	for i := range rows {
		for j, x := range in.row(i) {
			y, slope := activated(&a.Activation, ids[i], j, x)
			out.want[out.starts[i]+j] = expectation{y, epsilon * math.Abs(y), nearWithSign}
			a.slopes[i] = append(a.slopes[i], slope)
		}
	}
	return a
}

func checkActivate(t *trial) error {
	a := t.activation()
	return t.run(func() { t.queue.Activate(a.Activation) })
}

func checkActivateBackward(t *trial) error {
	a := t.activation()
	rows, cols := a.out.Rows, a.out.Cols
	var dIn, dOut matrix
	if t.oneIn(2) {
		dOut = t.matrix("dIn and dOut", rows, cols, output)
		dIn = dOut
	} else {
		dIn, dOut = t.matrix("dIn", rows, cols, output).spoil(), t.matrix("dOut", rows, cols, input)
	}
	for i := range rows {
		for j, d := range dOut.row(i) {
			dIn.expect(i, j, a.slopes[i][j]*d, epsilon*math.Abs(a.slopes[i][j]*d))
		}
	}
	withoutInput := a.Activation
	withoutInput.In = device.Matrix{}
	return t.run(func() {
		t.queue.Activate(a.Activation)
		t.queue.ActivateBackward(withoutInput, dIn.Matrix, dOut.Matrix)
	})
}

func checkCrossEntropy(t *trial) error {
	seeds, classes := t.count(), t.width()
	if t.large {
		classes = oneOf(t, 19, 2983)
	}
	logits := t.matrix("Logits", seeds, classes, plain)
	// Wide or shifted logits overflow a careless exponential, and whole ones tie.
	spread, shift, whole := oneOf(t, 1, 1, 30.0), oneOf(t, 0, 0, 200, -200.0), t.oneIn(3)
	logits.fill(func(int, int) float64 {
		if whole {
			return shift + float64(t.IntN(3))
		}
		return shift + spread*t.normal()
	})
	totals := t.matrix("Totals", 1, 2, packed).spoil()
	totals.expectAll(expectation{rule: near})
	var gradient matrix
	if !t.oneIn(4) {
		gradient = t.typedMatrix("Gradient", t.compute(), seeds, classes, plain).spoil()
	}

	weight := float64(1 / float32(seeds+1+t.IntN(100)))
	labels := make([]int32, seeds)
	for i := range labels {
		row := logits.row(i)
		largest := slices.Max(row)
		first := slices.Index(row, largest)
		label := oneOf(t, first, t.IntN(classes))
		labels[i] = int32(label)

		sum := 0.0
		for _, logit := range row {
			sum += math.Exp(logit - largest)
		}
		slack := epsilon + 0x1p-22*math.Abs(largest) // the logarithm of the sum may be rounded at the logits' size
		loss := largest + math.Log(sum) - row[label]
		totals.expectAdded(0, 0, weight*loss, weight*(slack+epsilon*loss))
		totals.expectAdded(0, 1, indicator(label == first), 0)
		for j := range gradient.Cols {
			p := math.Exp(row[j]-largest) / sum
			gradient.expect(i, j, weight*(p-indicator(j == label)), weight*slack*(p+1e-4))
		}
	}
	loss := device.Loss{
		Logits: logits.Matrix, Labels: t.ints(labels), Weight: float32(weight), Totals: totals.Buffer(), Gradient: gradient.Matrix,
	}
	return t.run(func() { t.queue.CrossEntropy(loss) })
}

func indicator(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func checkAdam(t *trial) error {
	size := t.count() * t.width()
	flat := func(name string) matrix { return t.matrix(name, 1, size, packed) }
	parameters, gradients, mean, variance := flat("Parameters"), flat("Gradients"), flat("Mean"), flat("Variance")
	// Gradients near Epsilon show where it is added, and one that was always 0 must change nothing.
	scales := make([]float64, size)
	for j := range scales {
		scales[j] = oneOf(t, 1, 1e-3, 1e-8, 0)
	}
	gradients.fill(func(_, j int) float64 { return scales[j] * t.normal() })
	mean.fill(func(_, j int) float64 { return scales[j] * t.normal() })
	variance.fill(func(_, j int) float64 { return math.Pow(scales[j]*t.normal(), 2) })

	steps := oneOf(t, 1, 2, 10, 5000.0)
	step := device.AdamStep{
		Parameters: parameters.Buffer(), Gradients: gradients.Buffer(), Mean: mean.Buffer(), Variance: variance.Buffer(),
		StepSize: float32(0.01 / (1 - math.Pow(device.Beta1, steps))), Correction: float32(1 / math.Sqrt(1-math.Pow(device.Beta2, steps))),
		Penalty: oneOf[float32](t, 0, 0, 0.05), Decay: oneOf(t, 0, 0, 0.1),
	}
	t.note("Penalty %g, Decay %g", step.Penalty, step.Decay)
	for j, g := range gradients.row(0) {
		p := parameters.row(0)[j]
		// The gradient and its penalty may cancel, which leaves the rounding of the larger.
		pull := float64(step.Penalty) * p
		g, size := g+pull, math.Abs(g)+math.Abs(pull)
		m := device.Beta1*mean.row(0)[j] + (1-device.Beta1)*g
		v := device.Beta2*variance.row(0)[j] + (1-device.Beta2)*g*g
		meanSlack := epsilon * (math.Abs(mean.row(0)[j]) + size)
		pullSlack := epsilon * (1 - device.Beta2) * math.Abs(pull) * size
		rate := float64(step.StepSize) / (math.Sqrt(v)*float64(step.Correction) + device.Epsilon)
		mean.expect(0, j, m, meanSlack)
		variance.expect(0, j, v, epsilon*v+pullSlack)
		parameters.expect(0, j, (1-step.Decay)*p-rate*m, rate*(meanSlack+math.Abs(m)*pullSlack/max(v, 1e-300))+epsilon*step.Decay*math.Abs(p))
	}
	return t.run(func() { t.queue.Adam(step) })
}
