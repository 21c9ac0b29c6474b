package devicetest

import (
	"math"
	"slices"

	"github.com/rgat/rgat/internal/device"
)

// checkQuantized has even cases whose operands are whole multiples of their scales, and whose products are so exact.
// The others must stay within half a step of each operand.
func checkQuantized(t *trial) error {
	p := device.Product{TransB: true, Add: t.oneIn(2), Heads: oneOf(t, 0, 1, 3)}
	m, n, k := t.count(), t.width(), oneOf(t, t.width(), 64, 256, 300, 513)
	if t.large {
		m, n, p.Heads = 50+t.IntN(30), oneOf(t, 128, 530), min(p.Heads, 2)
	}
	exact := t.number%2 == 0
	t.note("M %d, N %d, K %d, Add %t, Heads %d, exact %t", m, n, k, p.Add, p.Heads, exact)
	inputForm, resultForm := input, output
	if exact {
		inputForm = indexed
	}
	if p.Add {
		resultForm = indexed
	}
	var a, b, c []matrix
	a, p.StepA = t.operands("A", p.Heads, m, k, false, inputForm)
	b, p.StepB = t.operands("B", p.Heads, k, n, true, plain)
	c, p.StepC = t.operands("C", p.Heads, m, n, false, resultForm)
	p.A, p.B, p.C = a[0].Matrix, b[0].Matrix, c[0].Matrix

	for h := range c {
		if exact { // each block of a row of A spans 5 units, which are 51 codes each
			a[h].fill(func(i, j int) float64 {
				if j%256 < 2 {
					return float64(1+i) * []float64{-2, 3}[j%256]
				}
				return float64((1 + i) * (t.IntN(6) - 2))
			})
			b[h].fill(func(i, _ int) float64 { return float64((1 + i) * (t.IntN(3) - 1)) })
		}
		if !p.Add {
			c[h].spoil().expectAll(expectation{rule: near})
		}
		columns := b[h].vectors(false)
		for i, x := range a[h].vectors(false) {
			for j, w := range columns {
				value, magnitude := dot(x, w)
				slack := epsilon * magnitude
				if !exact {
					slack += quantizationError(x, w)
				}
				c[h].expectAdded(i, j, value, slack)
			}
		}
	}
	quantizer := t.queue.Capabilities().Quantizer
	defer quantizer.Forget(b[0].buffer)
	return t.run(func() {
		quantizer.Quantize(b[0].buffer)
		t.queue.MatMul(p)
	})
}

// quantizationError bounds the error of x·w with 8 bits for x and 7 for w.
func quantizationError(x, w []float64) (bound float64) {
	stepX := (max(slices.Max(x), 0) - min(slices.Min(x), 0)) / 255
	stepW := max(slices.Max(w), -slices.Min(w)) / 63
	for i := range x {
		bound += (math.Abs(w[i])+stepW/2)*stepX + math.Abs(x[i])*stepW/2 // the largest x may lose a whole step
	}
	return bound
}
