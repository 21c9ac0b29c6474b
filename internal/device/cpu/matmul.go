package cpu

import (
	"unsafe"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

// A product passes strips of A over a packed block of B, which stays in its core's second-level cache.
// Of these, only depthBlock affects the order of a sum.
const (
	depthBlock    = 256
	blockElements = 1 << 15
	// taskRows are the rows of C in one task: enough to pay for fetching each block of B.
	taskRows = 32 * simd.TileRows
)

func (q *queue) MatMul(p device.Product) {
	p.Heads = max(p.Heads, 1)
	if p.TransA || p.A.Sparse != nil {
		q.beforeWriting(&p.C)
	}
	switch {
	case p.A.Sparse != nil:
		q.multiplySparse(p)
	case p.C.Rows == 0 || p.C.Cols == 0:
	case depthOf(&p) == 0:
		for h := 0; h < p.Heads && !p.Add; h++ {
			c := shifted(p.C, h*p.StepC)
			for i := range c.Rows {
				clear(rowBytes(&c, i))
			}
		}
	case p.TransA && p.C.Type != dtype.Float32:
		q.multiplyTransposedAndRound(p)
	case p.TransA:
		q.multiplyTransposed(&p)
	default:
		q.multiplyByRows(&p)
	}
}

func depthOf(p *device.Product) int {
	if p.TransA {
		return p.A.Rows
	}
	return p.A.Cols
}

// multiplyByRows is for a tall A and weights as B, which are packed once for all tasks.
func (q *queue) multiplyByRows(p *device.Product) {
	b := q.pack(p)
	rows := evenBlock(p.C.Rows, ceilDiv(p.C.Rows, taskRows), simd.TileRows)
	rowTasks := ceilDiv(p.C.Rows, rows)
	blocks := ceilDiv(b.blocks(), ceilDiv(q.wantedTasks(), rowTasks))
	blockTasks := ceilDiv(b.blocks(), blocks)
	if rowTasks*blockTasks < q.wantedTasks() && !q.hasFewThreads() {
		least := max(2*simd.TileRows, leastProducts/(max(p.A.Cols, 64)*max(blocks*b.blockCols, 64)))
		rows = min(rows, evenBlock(max(least, p.C.Rows*blockTasks/q.wantedTasks()), 1, simd.TileRows))
		rowTasks = ceilDiv(p.C.Rows, rows)
	}
	q.beforeWriting(&p.C)
	q.ranges(rowTasks*blockTasks, 1, func(w *worker, task, _ int) {
		top, first := task/blockTasks*rows, task%blockTasks*blocks
		some := *p
		some.C, some.A = p.C.Slice(top, min(p.C.Rows, top+rows)), p.A.Slice(top, min(p.C.Rows, top+rows))
		w.touched.addRange(&some.A, 0, some.A.Rows)
		w.touched.addRange(&some.C, 0, some.C.Rows)
		w.touched.touch()
		if b.format != simd.Floats {
			w.multiplyInTiles(&some, b, first, min(b.blocks(), first+blocks))
		} else {
			w.multiply(&some, b, first, min(b.blocks(), first+blocks))
		}
	})
}

// packed is the B of a product in panels, by head, then depthBlock, then column.
// A block is some of the columns of one head. In bfloat16, depths count pairs. For int8, see quantized.go.
type packed struct {
	format                        simd.Format
	values                        []float32
	heads, depth, cols, blockCols int
}

func (b *packed) blocks() int { return b.heads * ceilDiv(b.cols, b.blockCols) }

func (b *packed) block(i int) (head, left, right int) {
	inHead := ceilDiv(b.cols, b.blockCols)
	left = i % inHead * b.blockCols
	return i / inHead, left, min(b.cols, left+b.blockCols)
}

// farBytes is what a product by b fetches from each upcoming address.
func (b *packed) farBytes() int {
	if b.format == simd.Quads {
		return b.format.FarBytes(simd.QuadBlock / 4)
	}
	return farBytes(b.depth)
}

// panels starts at a column and at a multiple of depthBlock.
func (b *packed) panels(head, from, left int) []float32 {
	slot := ceilDiv(b.cols, simd.TileCols) * b.format.PanelSize(min(b.depth, depthBlock))
	start := (head*ceilDiv(b.depth, depthBlock) + from/depthBlock) * slot
	return b.values[start+left/simd.TileCols*b.format.PanelSize(min(b.depth-from, depthBlock)):]
}

// pack returns p.B in the queue's scratch, or as it is kept. It reads p.A's width and p.C's, but no row of either.
func (q *queue) pack(p *device.Product) *packed {
	if p.TransB && isWorthQuantizing(p.A.Cols, p.C.Cols) {
		if b := q.quantized.find(p, q.packQuads); b != nil {
			return b
		}
	}
	if b := q.kept.find(p, func(p *device.Product) *packed { return q.packInto(new(packed), new([]float32), p) }); b != nil {
		return b
	}
	return q.packInto(&q.packed, &q.packedValues, p)
}

func (q *queue) packInto(b *packed, memory *[]float32, p *device.Product) *packed {
	b.format = q.workers[0].format()
	perTerm := q.workers[0].perTerm()
	b.heads, b.depth, b.cols = p.Heads, ceilDiv(p.A.Cols, perTerm), p.C.Cols
	b.blockCols = blockCols(b.depth, b.cols)
	deep := ceilDiv(b.depth, depthBlock)
	b.values = aligned(memory, b.heads*deep*ceilDiv(b.cols, simd.TileCols)*b.format.PanelSize(min(b.depth, depthBlock)))
	q.each(b.blocks()*deep, min(b.depth, depthBlock)*b.blockCols/2, func(w *worker, i int) {
		head, left, right := b.block(i / deep)
		columns, from := part(shifted(p.B, head*p.StepB), !p.TransB, left, right), i%deep*depthBlock
		w.packPanels(b.panels(head, from, left), part(columns, p.TransB, from*perTerm, min(p.A.Cols, (from+depthBlock)*perTerm)), p.TransB)
	})
	return b
}

func blockCols(depth, cols int) int {
	return evenBlock(cols, ceilDiv(cols, blockElements/min(max(depth, 64), depthBlock)), simd.TileCols)
}

// multiply computes blocks first to end of a product whose A is not transposed.
func (w *worker) multiply(p *device.Product, b *packed, first, end int) {
	if b.format == simd.Quads {
		quantized := *p
		quantized.A, quantized.StepA = w.asQuads(p.A, p.Heads, p.StepA)
		w.multiplyQuads(&quantized, b, first, end)
		return
	}
	allOfA, stepA := p.A, p.StepA
	if w.pairs {
		allOfA, stepA = w.asPairs(p.A, p.Heads, p.StepA)
	}
	for block := first; block < end; block++ {
		head, left, right := b.block(block)
		c, a := shifted(p.C, head*p.StepC).Columns(left, right), shifted(allOfA, head*stepA)
		sums := c
		if c.Type != dtype.Float32 {
			sums = padded(&w.unroundedC, c.Rows, c.Cols)
		}
		for from := 0; from < b.depth; from += depthBlock {
			to := min(b.depth, from+depthBlock)
			w.startStrips(b.format, sums, b.panels(head, from, left), to-from, p.Add || from > 0)
			next := a.Columns(to%b.depth, b.depth) // of the pass after this one
			if to == b.depth && block+1 < end {
				nextHead, _, _ := b.block(block + 1)
				next = shifted(allOfA, nextHead*stepA)
			}
			w.passRows(a.Columns(from, to), &next)
		}
		for i := 0; i < c.Rows && c.Type != dtype.Float32; i++ {
			w.store(&c, i, row(&sums, i))
		}
	}
}

// part returns a range of m's columns, or else of its rows.
func part(m device.Matrix, columns bool, from, to int) device.Matrix {
	if columns {
		return m.Columns(from, to)
	}
	return m.Slice(from, to)
}

func shifted(m device.Matrix, elements int) device.Matrix {
	if m.Rows > 0 && m.Cols > 0 {
		m.Ptr = unsafe.Add(m.Ptr, elements*m.Type.Size())
	}
	return m
}

// aligned is sized, starting on a cache line.
func aligned(scratch *[]float32, n int) []float32 {
	values := sized(scratch, n+16)
	return values[-uintptr(unsafe.Pointer(&values[0]))%64/4:][:n]
}

// padded is a Float32 matrix in scratch whose rows are an odd number of cache lines apart, which spreads a
// column over all of a cache's sets.
func padded(scratch *[]float32, rows, cols int) device.Matrix {
	return paddedIn(dtype.Float32, scratch, rows, cols)
}

func paddedIn(t dtype.Type, scratch *[]float32, rows, cols int) device.Matrix {
	strideBytes := ceilDiv(cols*t.Size(), 128)*128 + 64
	m := device.HostBuffer(aligned(scratch, rows*strideBytes/4)).Matrix(t, rows, cols)
	m.Stride = strideBytes / t.Size()
	return m
}

// evenBlock is the multiple of unit that cuts n most evenly into so many blocks.
func evenBlock(n, blocks, unit int) int { return ceilDiv(ceilDiv(n, blocks), unit) * unit }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
