package devicetest

import (
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
)

func checkCopy(t *trial) error {
	src := t.matrix("src", t.count(), t.widthOrZero(), input)
	dst := t.typedMatrix("dst", oneOf(t, src.Type, t.elementType(output)), src.Rows, src.Cols, plain).spoil()
	for i := range src.Rows {
		for j, value := range src.row(i) {
			dst.expect(i, j, value, 0)
		}
	}
	return t.run(func() { t.queue.Copy(dst.Matrix, src.Matrix) })
}

func checkSumRows(t *trial) error {
	rows, cols := t.count(), t.widthOrZero()
	if t.oneIn(8) {
		rows, cols = 1500+t.IntN(1500), min(cols, 24)
	}
	src := t.matrix("src", rows, cols, input)
	dst := t.matrix("dst", 1, cols, plain).spoil()
	ones := slices.Repeat([]float64{1}, rows)
	for j, column := range src.vectors(true) {
		sum, magnitude := dot(column, ones)
		dst.expect(0, j, sum, sumEpsilon(rows)*magnitude)
	}
	return t.run(func() { t.queue.SumRows(dst.Matrix, src.Matrix) })
}

// sumEpsilon allows for long sums of equal terms, whose rounding errors do not cancel.
func sumEpsilon(terms int) float64 { return max(epsilon, float64(terms)*0x1p-25) }

func checkMatMul(t *trial) error {
	p := device.Product{TransA: t.oneIn(2), TransB: t.oneIn(2), Add: t.oneIn(2), Heads: oneOf(t, 0, 0, 1, 3, 4)}
	m, n, k := t.count(), t.widthOrZero(), t.widthOrZero()
	if t.large {
		// One long side at a time crosses every block size at a small cost.
		sides := []int{20 + t.IntN(50), 64 + t.IntN(100), oneOf(t, 512, 1024, 1030, 2983)}
		t.Shuffle(len(sides), func(i, j int) { sides[i], sides[j] = sides[j], sides[i] })
		m, n, k, p.Heads = sides[0], sides[1], sides[2], min(p.Heads, 2)
	}
	t.coarse = t.oneIn(2)
	t.note("M %d, N %d, K %d, TransA %t, TransB %t, Add %t, Heads %d", m, n, k, p.TransA, p.TransB, p.Add, p.Heads)

	resultForm := output
	if p.Add {
		resultForm = indexed
	}
	var a, b, c []matrix
	a, p.StepA = t.operands("A", p.Heads, m, k, p.TransA, input)
	b, p.StepB = t.operands("B", p.Heads, k, n, p.TransB, input)
	c, p.StepC = t.operands("C", p.Heads, m, n, false, resultForm)
	p.A, p.B, p.C = a[0].Matrix, b[0].Matrix, c[0].Matrix

	tolerance := sumEpsilon(k)
	if !t.coarse {
		tolerance += 2 * t.operandRounding()
	}
	for h := range c {
		if !p.Add {
			c[h].spoil().expectAll(expectation{rule: near})
		}
		expectProduct(c[h], a[h].vectors(p.TransA), b[h].vectors(!p.TransB), tolerance)
	}
	if packer := t.queue.Capabilities().Packer; packer != nil && t.number%2 == 1 { // the repeated call finds B packed
		packer.KeepPacked(b[0].buffer)
		defer packer.DropPacked(b[0].buffer)
	}
	return t.run(func() { t.queue.MatMul(p) })
}

// operandRounding is the relative error that a device may give a product's operand.
func (s Subject) operandRounding() float64 {
	switch {
	case s.Device.Info().Compute == dtype.BFloat16:
		return 0x1p-8
	case s.TF32:
		return 0x1p-10 // tensor cores may truncate
	default:
		return 0
	}
}

// operands returns one matrix for each head, and the step between them.
func (t *trial) operands(name string, heads, rows, cols int, transposed bool, f form) (parts []matrix, step int) {
	if transposed {
		rows, cols = cols, rows
	}
	if heads <= 1 {
		return []matrix{t.matrix(name, rows, cols, f)}, 0
	}
	if t.oneIn(2) {
		all := t.matrix(name, rows, heads*cols, f)
		for h := range heads {
			parts = append(parts, all.columns(h*cols, (h+1)*cols))
		}
		step = cols
	} else {
		all := t.matrix(name, heads*rows, cols, f&^(indexed|repeats))
		for h := range heads {
			parts = append(parts, all.slice(h*rows, (h+1)*rows))
		}
		step = rows * all.Stride
	}
	t.note("Step%s %d", name, step)
	return parts, step
}

// expectProduct adds the product of each row with each column to what c should hold.
func expectProduct(c matrix, rows, columns [][]float64, tolerance float64) {
	for i, row := range rows {
		for j, column := range columns {
			sum, magnitude := dot(row, column)
			c.expectAdded(i, j, sum, tolerance*magnitude)
		}
	}
}

type folding struct{ folded, vectors, weights matrix }

func (t *trial) folding(prefix string, heads, perHead, in int) folding {
	return folding{
		folded:  t.matrix(prefix+"Folded", heads, in, plain),
		vectors: t.matrix(prefix+"Vectors", heads, perHead, plain),
		weights: t.matrix(prefix+"Weights", heads*perHead, in, plain),
	}
}

func (t *trial) foldingShape() (heads, perHead, in int) {
	if t.large {
		return 4, 128, t.width()
	}
	return oneOf(t, 1, 3, 4, 8), oneOf(t, 1, 2, 5, 8, 16, 33), t.width()
}

func (f folding) onDevice() device.Folding {
	return device.Folding{Folded: f.folded.Matrix, Vectors: f.vectors.Matrix, Weights: f.weights.Matrix}
}

func checkFold(t *trial) error {
	heads, perHead, in := t.foldingShape()
	f := t.folding("", heads, perHead, in)
	f.folded.spoil().expectAll(expectation{rule: near})
	for h := range heads {
		weights := f.weights.slice(h*perHead, (h+1)*perHead)
		expectProduct(f.folded.slice(h, h+1), [][]float64{f.vectors.row(h)}, weights.vectors(true), epsilon)
	}
	return t.run(func() { t.queue.Fold(f.onDevice()) })
}

func checkFoldBackward(t *trial) error {
	heads, perHead, in := t.foldingShape()
	f, gradient := t.folding("", heads, perHead, in), t.folding("gradient.", heads, perHead, in)
	for h := range heads {
		dFolded := gradient.folded.row(h)
		weights := f.weights.slice(h*perHead, (h+1)*perHead)
		expectProduct(gradient.vectors.slice(h, h+1), [][]float64{dFolded}, weights.vectors(false), epsilon)
		for c, a := range f.vectors.row(h) {
			for j, d := range dFolded {
				gradient.weights.expectAdded(h*perHead+c, j, a*d, epsilon*math.Abs(a*d))
			}
		}
	}
	return t.run(func() { t.queue.FoldBackward(f.onDevice(), gradient.onDevice()) })
}
