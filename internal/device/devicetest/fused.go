package devicetest

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/rgat/rgat/internal/device"
)

func checkFused(t *trial) error {
	fuser := t.queue.Capabilities().Fuser
	a, err := t.attention(true, true)
	if err != nil {
		return err
	}
	dsts, heads, channels := a.to(), max(a.heads, 1), oneOf(t, 1, 3, 8, 16, 20)
	// Of the products' operands, only the sums are left for a device to round.
	t.coarse = t.operandRounding() > 0
	weights := t.matrix("weights", heads*channels, a.width, plain)
	dWeights := t.matrix("dWeights", heads*channels, a.width, plain)
	out := t.matrix("Out", dsts, heads*channels, indexed)
	dOut := t.matrix("gradient.Out", dsts, heads*channels, computed)
	if t.oneIn(2) {
		dOut = t.pickOnce(dOut, dsts, plain)
	}
	var g attentionGradient
	if a.heads > 0 {
		g.srcVectors = t.matrix("gradient.SrcVectors", a.heads, a.width, plain)
		g.dstVectors = t.matrix("gradient.DstVectors", a.heads, a.queries.Cols, plain)
	}
	forward, backward := a.call(0, out, true), a.call(0, matrix{}, false)
	if a.heads == 0 && t.oneIn(2) {
		means := t.typedMatrix("Means", t.compute(), dsts, a.width, plain).spoil()
		means.expectAll(expectation{rule: anything}) // dWeights shows whether they are right
		forward.Means, backward.Means = means.Matrix, means.Matrix
	}

	for i := range dsts {
		for h := range heads {
			sum, slack := a.sum(i, h)
			for j, x := range sum {
				slack[j] += t.operandRounding() * (math.Abs(x) + slack[j])
			}
			dSum := make([]float64, a.width)
			for c := h * channels; c < (h+1)*channels; c++ {
				value, _ := dot(weights.row(c), sum)
				_, allowed := dot(weights.row(c), slack)
				out.expectAdded(i, c, value, allowed)
				d := dOut.row(i)[c]
				floats.AddScaled(dSum, d, weights.row(c))
				for j := range sum {
					dWeights.expectAdded(c, j, d*sum[j], math.Abs(d)*slack[j])
				}
			}
			a.expectGradients(g, dSum, i, h)
		}
	}
	return t.run(func() {
		fuser.AttendAndProject(forward, weights.Matrix)
		d := device.AttentionGradient{Out: dOut.Matrix, SrcVectors: g.srcVectors.Matrix, DstVectors: g.dstVectors.Matrix}
		fuser.AttendAndProjectBackward(backward, weights.Matrix, d, dWeights.Matrix)
	})
}

// sum returns one head of a destination's sum, and the error allowed to each element.
func (a *attention) sum(i, h int) (sum, slack []float64) {
	sum, slack = make([]float64, a.width), make([]float64, a.width)
	for e, weight := range a.weights(i, h) {
		for j, x := range a.v(a.block.sourcesOf(i)[e], h) {
			sum[j], slack[j] = sum[j]+weight*x, slack[j]+a.slack(weight)*math.Abs(x)
		}
	}
	return sum, slack
}
