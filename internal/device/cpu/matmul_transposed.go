package cpu

import (
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

// A product with a transposed A is the gradient of weights: its C is small, and its depth long. Each
// task takes a stretch of the depth, so that it packs its rows of A and B once, and sums into memory
// of its own. Adding to C in turns instead made threads wait whenever one of them was held up.
const (
	// longestStretch pays for adding a task's sum to C. A small C stays in the cache, and a shorter stretch pays for it.
	longestStretch, longestSmallStretch = 1024, 256
	smallGradient                       = 1 << 15
	// transposedTaskRows bounds the rows of C in one task, each of which packs B for itself.
	transposedTaskRows = 512
	// leastTransposedSide keeps a task's packing from taking longer than its arithmetic.
	leastTransposedSide = 64
)

// partialSum is one task's share of a gradient.
type partialSum struct{ weights, vectors []float32 }

// stretches cuts a depth into multiples of unit, and returns the bounds. The last ones are shorter, so
// that the threads end together. They set the order of sums, and so depend on nothing else.
func (q *queue) stretches(depth, unit, gradientSize int) []int {
	longest := longestStretch
	if gradientSize <= smallGradient {
		longest = longestSmallStretch
	}
	q.bounds = append(q.bounds[:0], 0)
	for at := 0; at < depth; q.bounds = append(q.bounds, at) {
		at = min(depth, at+min(longest, evenBlock(depth-at, 4, unit)))
	}
	return q.bounds
}

// transposedPart is the shape of one task's part of C. Its longer side is halved until each thread has work.
func (q *queue) transposedPart(p *device.Product, stretches int) (rows, cols int) {
	rows, cols = evenBlock(p.C.Rows, ceilDiv(p.C.Rows, transposedTaskRows), simd.TileRows), p.C.Cols
	for max(rows, cols) >= 2*leastTransposedSide && stretches*p.Heads*ceilDiv(p.C.Rows, rows)*ceilDiv(p.C.Cols, cols) < 2*q.threads-1 {
		if rows > cols {
			rows = evenBlock(rows, 2, simd.TileRows)
		} else {
			cols = evenBlock(cols, 2, simd.TileCols)
		}
	}
	return rows, cols
}

func (q *queue) multiplyTransposed(p *device.Product) {
	bounds := q.stretches(p.A.Rows, depthBlock, p.Heads*p.C.Rows*p.C.Cols)
	rows, cols := q.transposedPart(p, len(bounds)-1)
	across := ceilDiv(p.C.Cols, cols)
	parts := p.Heads * ceilDiv(p.C.Rows, rows) * across
	partOf := func(task int) device.Product {
		head, at, some := task%p.Heads, task%parts/p.Heads, *p
		top, left := at/across*rows, at%across*cols
		bottom, right := min(p.C.Rows, top+rows), min(p.C.Cols, left+cols)
		some.C, some.A = shifted(p.C, head*p.StepC).Slice(top, bottom).Columns(left, right), shifted(p.A, head*p.StepA).Columns(top, bottom)
		some.B = part(shifted(p.B, head*p.StepB), !p.TransB, left, right)
		return some
	}
	q.sums.Reset(q.owner, &q.spareSums, parts)
	q.ranges((len(bounds)-1)*parts, 1, func(w *worker, task, _ int) {
		whole, first, end := partOf(task), bounds[task/parts], bounds[task/parts+1]
		block := whole
		block.C = padded(&q.sums.Begin(task).weights, whole.C.Rows, whole.C.Cols)
		for from := first; from < end; from += depthBlock {
			to := min(end, from+depthBlock)
			block.A, block.B, block.Add = whole.A.Slice(from, to), part(whole.B, p.TransB, from, to), from > first
			w.touched.addRange(&block.B, 0, block.B.Rows)
			w.touched.touch()
			w.multiplyTransposed(&block)
		}
		q.sums.End(task, func(task int, sum *partialSum) {
			c := partOf(task).C
			w.merge(c, padded(&sum.weights, c.Rows, c.Cols), p.Add || task >= parts)
		})
	})
}

// multiplyTransposed computes one head of a product that is at most depthBlock deep.
func (w *worker) multiplyTransposed(p *device.Product) {
	depth := ceilDiv(p.A.Rows, w.perTerm())
	cols := blockCols(depth, p.C.Cols)
	columnsOfA := w.packColumns(p.A)
	panels := aligned(&w.packedB, cols/simd.TileCols*w.format().PanelSize(depth))
	for left := 0; left < p.C.Cols; left += cols {
		right := min(p.C.Cols, left+cols)
		w.packPanels(panels, part(p.B, !p.TransB, left, right), p.TransB)
		w.startStrips(w.format(), p.C.Columns(left, right), panels, depth, p.Add)
		w.passColumns(columnsOfA, part(p.B, !p.TransB, right, min(p.C.Cols, right+cols)))
	}
}

// merge sets c to sum, or adds sum to it.
func (w *worker) merge(c, sum device.Matrix, add bool) {
	for i := range c.Rows {
		w.kernels.Combine(row(&c, i), &simd.Combination{Rows: w.window.readRange(&sum, i, i+1), Weights: []float32{1}, Add: add})
	}
}
