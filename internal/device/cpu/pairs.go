package cpu

import (
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

// In bfloat16, the operands of a product are pairs along the depth, each in the place of one float32.
// Once they are in that form, the product goes the way of any other.

// perTerm is how many elements of the depth make one term of the kernels' sums.
func (w *worker) perTerm() int {
	if w.pairs {
		return 2
	}
	return 1
}

// format is that of products whose weights are not quantised.
func (w *worker) format() simd.Format {
	if w.pairs {
		return simd.Pairs
	}
	return simd.Floats
}

// asPairs returns the rows of some heads, which lie step elements apart, as a Float32 matrix of pairs, and their new step.
// It rounds them into scratch unless they are whole pairs already.
func (w *worker) asPairs(m device.Matrix, heads, step int) (pairs device.Matrix, pairStep int) {
	if m.Type == dtype.BFloat16 && (m.Cols|m.Stride|step)%2 == 0 && uintptr(m.Ptr)%4 == 0 {
		m.Type, m.Cols, m.Stride = dtype.Float32, m.Cols/2, m.Stride/2
		return m, step / 2
	}
	width := ceilDiv(m.Cols, 2)
	rounded := paddedIn(dtype.BFloat16, &w.roundedA, m.Rows, heads*2*width)
	for h := range heads {
		src, dst := shifted(m, h*step), rounded.Columns(h*2*width, (h+1)*2*width)
		for i := range m.Rows {
			out := halves(&dst, i)
			out[len(out)-1] = 0
			w.kernels.Round(out, readRow(&src, i, &w.decoded, 0, 1))
		}
	}
	return w.asPairs(rounded.Columns(0, 2*width), heads, 2*width)
}

// roundedRows are rounded in one go, while the product of those before them has fetched them.
const roundedRows = 48

// multiplyInTiles is multiply for rows of A that may have to be rounded, and may lie all over a feature table.
func (w *worker) multiplyInTiles(p *device.Product, b *packed, first, end int) {
	tile := *p
	for top := 0; top < p.A.Rows; top += roundedRows {
		bottom := min(p.A.Rows, top+roundedRows)
		w.strips.forget()
		for i := bottom; i < min(p.A.Rows, bottom+roundedRows); i++ {
			w.strips.expect(&p.A, p.A.Row(i), b.farBytes())
		}
		tile.C, tile.A = p.C.Slice(top, bottom), p.A.Slice(top, bottom)
		w.multiply(&tile, b, first, end)
	}
}

// multiplyTransposedAndRound is for a C that cannot hold the partial sums.
func (q *queue) multiplyTransposedAndRound(p device.Product) {
	for h := range p.Heads {
		head := device.Product{
			C: padded(&q.unroundedC, p.C.Rows, p.C.Cols), A: shifted(p.A, h*p.StepA), B: shifted(p.B, h*p.StepB),
			TransA: true, TransB: p.TransB, Heads: 1,
		}
		q.multiplyTransposed(&head)
		q.Copy(shifted(p.C, h*p.StepC), head.C)
	}
}
