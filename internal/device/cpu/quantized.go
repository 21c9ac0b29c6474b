package cpu

import (
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

// In int8, weights are quantised and packed when a product first meets them, and kept. The rows of A are
// quantised just before their product. Package simd's int8.go has the formulas.

// isWorthQuantizing leaves small products in float32, where rounding their inputs would cost more than it saves.
func isWorthQuantizing(depth, cols int) bool { return depth >= 64 && cols >= simd.TileCols }

// Quantize implements device.Quantizer.
func (q *queue) Quantize(weights device.Buffer) { q.quantized.add(weights) }

// Forget implements device.Quantizer.
func (q *queue) Forget(weights device.Buffer) { q.quantized.drop(weights) }

// packQuads lays B out by head, then block of the depth, then column.
func (q *queue) packQuads(p *device.Product) *packed {
	b := &packed{format: simd.Quads, heads: p.Heads, depth: p.A.Cols, cols: p.C.Cols}
	b.blockCols = blockCols(simd.QuadBlock/4, b.cols)
	b.values = aligned(new([]float32), b.heads*ceilDiv(b.depth, simd.QuadBlock)*b.quadSlot())
	panels := ceilDiv(b.cols, simd.TileCols)
	q.ranges(b.heads*panels, 1, func(w *worker, task, _ int) {
		head, left := task/panels, task%panels*simd.TileCols
		weights := shifted(p.B, head*p.StepB)
		for col := left; col < min(b.cols, left+simd.TileCols); col++ {
			column := readRow(&weights, col, &w.decoded, 0, 1)
			for from := 0; from < b.depth; from += simd.QuadBlock {
				q.kernels.QuantizeColumn(b.quadPanels(head, from, left), col-left, column[from:min(b.depth, from+simd.QuadBlock)])
			}
		}
	})
	return b
}

func (b *packed) quadSlot() int {
	return ceilDiv(b.cols, simd.TileCols) * simd.Quads.PanelSize(b.quadDepth(0))
}

// quadDepth is the terms of the block that starts at that element of the depth.
func (b *packed) quadDepth(from int) int { return simd.QuadDepth(min(b.depth-from, simd.QuadBlock)) }

func (b *packed) quadPanels(head, from, left int) []float32 {
	start := (head*ceilDiv(b.depth, simd.QuadBlock) + from/simd.QuadBlock) * b.quadSlot()
	return b.values[start+left/simd.TileCols*simd.Quads.PanelSize(b.quadDepth(from)):]
}

// quadsSize is the float32s that hold the quads of so many elements.
func quadsSize(n int) int { return ceilDiv(n, simd.QuadBlock) * simd.QuadStride }

// asQuads returns the rows of some heads, which lie step elements apart, as a Float32 matrix of quads, and their new step.
func (w *worker) asQuads(m device.Matrix, heads, step int) (quads device.Matrix, quadStep int) {
	quadStep = quadsSize(m.Cols)
	quads = padded(&w.roundedA, m.Rows, heads*quadStep)
	for h := range heads {
		src := shifted(m, h*step)
		for i := range m.Rows {
			w.kernels.Quantize(row(&quads, i)[h*quadStep:], readRow(&src, i, &w.decoded, 0, 1))
		}
	}
	return quads, quadStep
}

// multiplyQuads is multiply for an A in the form of asQuads. C is Float32.
func (w *worker) multiplyQuads(p *device.Product, b *packed, first, end int) {
	s := &w.strips
	for block := first; block < end; block++ {
		head, left, right := b.block(block)
		c := shifted(p.C, head*p.StepC).Columns(left, right)
		for from := 0; from < b.depth; from += simd.QuadBlock {
			a := shifted(p.A, head*p.StepA+quadsSize(from))
			w.startStrips(simd.Quads, c, b.quadPanels(head, from, left), b.quadDepth(from), p.Add || from > 0)
			s.tile.StepA = 1
			for top := 0; top < c.Rows; top += stripRows(c.Rows - top) {
				rows := stripRows(c.Rows - top)
				for i := range rows {
					s.tile.A[i] = (*float32)(a.Row(top + i))
				}
				s.multiply(w.kernels, top, rows)
			}
		}
	}
}
