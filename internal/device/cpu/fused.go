package cpu

import (
	"sync/atomic"
	"unsafe"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

const (
	// tileDsts are the destinations whose sums a thread builds in one go. Their sums and sources stay
	// in its caches, and each product fetches the sources that are needed after it.
	tileDsts = 4 * simd.TileRows
	// longestRun bounds the destinations of a task. Nothing has fetched the sources of its first tile.
	longestRun = 64 * tileDsts
	// gradientDsts are those whose sums it holds for the weights' gradient. It affects the order of sums.
	gradientDsts = 128
)

// AttendAndProject implements device.Fuser.
func (q *queue) AttendAndProject(op device.Attention, weights device.Matrix) float64 {
	if q.failed() || op.From == op.To {
		return 0
	}
	a := q.newAttention(op)
	channels := weights.Rows / a.heads
	project := device.Product{ // out_h += sums_h · W_hᵀ
		C: op.Out.Columns(0, channels), A: op.Values, B: weights.Slice(0, channels), TransB: true, Add: true,
		Heads: a.heads, StepC: channels, StepA: a.width, StepB: channels * weights.Stride,
	}
	b := q.pack(&project)
	if a.inQuads = b.format == simd.Quads; a.inQuads {
		project.StepA = quadsSize(a.width)
	}
	bounds := q.runs(a.To-a.From, q.taskSize(a.To-a.From, tileDsts/2, tileDsts), longestRun)
	q.beforeWriting(&a.Out)
	q.ranges(len(bounds)-1, 1, func(w *worker, task, _ int) {
		tile, p, end := *a, project, a.From+bounds[task+1]
		for from := a.From + bounds[task]; from < end; from += tileDsts {
			to := min(end, from+tileDsts)
			tile.From, tile.To, tile.Out, tile.Add = from, to, w.sumsOf(a, q.compute, from, to), false
			tile.attend(w, from, to)
			p.C, p.A = project.C.Slice(from-a.From, to-a.From), tile.Out.Columns(0, a.width)
			w.touched.addRange(&p.C, 0, p.C.Rows)
			w.touched.touch()
			a.expect(w, to, min(end, to+tileDsts), b.farBytes())
			if a.inQuads {
				w.multiplyQuads(&p, b, 0, b.blocks())
			} else {
				w.multiply(&p, b, 0, b.blocks())
			}
		}
	})
	return projectionFLOP(a.To-a.From, weights)
}

// AttendAndProjectBackward implements device.Fuser.
func (q *queue) AttendAndProjectBackward(
	op device.Attention, weights device.Matrix, d device.AttentionGradient, dWeights device.Matrix,
) float64 {
	if q.failed() || op.From == op.To {
		return 0
	}
	a := q.newAttention(op)
	channels := weights.Rows / a.heads
	unproject := device.Product{ // dSums_h = dOut_h · W_h
		C: op.Values, A: d.Out.Columns(0, channels), B: weights.Slice(0, channels),
		Heads: a.heads, StepC: a.width, StepA: channels, StepB: channels * weights.Stride,
	}
	var b *packed
	if a.Heads > 0 { // a mean has no scores
		b = q.pack(&unproject)
	}
	var unprojected atomic.Int64
	bounds := q.stretches(a.To-a.From, gradientDsts, weights.Rows*weights.Cols)
	q.sums.Reset(q.owner, &q.spareSums, 1)
	q.ranges(len(bounds)-1, 1, func(w *worker, task, _ int) {
		g, sum := attentionGradient{attention: *a, d: d}, q.sums.Begin(task)
		partial, dVectors := padded(&sum.weights, weights.Rows, weights.Cols), sized(&sum.vectors, g.vectorsSize())
		clear(dVectors)
		for from := bounds[task]; from < bounds[task+1]; from += gradientDsts {
			to := min(bounds[task+1], from+gradientDsts)
			g.From, g.To, g.Out, g.Add = a.From+from, a.From+to, w.sumsOf(a, q.compute, a.From+from, a.From+to), false
			w.touched.addRange(&d.Out, from, to)
			w.touched.touch()
			if p := unproject; a.Heads > 0 {
				p.A = p.A.Slice(from, to)
				unprojected.Add(int64(g.backThroughProjection(w, dVectors, p, b)))
			} else if !a.Means.Present() {
				g.attend(w, g.From, g.To)
			}
			for h := range a.heads { // dW_h += dOut_hᵀ · sums_h
				w.multiplyTransposed(&device.Product{
					C: partial.Slice(h*channels, (h+1)*channels), A: d.Out.Slice(from, to).Columns(h*channels, (h+1)*channels),
					B: g.Out.Columns(h*a.width, (h+1)*a.width), Add: from > bounds[task],
				})
			}
		}
		q.sums.End(task, func(_ int, sum *partialSum) {
			w.merge(dWeights, padded(&sum.weights, weights.Rows, weights.Cols), true)
			g.addToVectors(w, device.HostBuffer(sum.vectors).Matrix(dtype.Float32, 1, g.vectorsSize()))
		})
	})
	return projectionFLOP(a.To-a.From+int(unprojected.Load()), weights)
}

func projectionFLOP(rows int, weights device.Matrix) float64 {
	return 2 * float64(rows) * float64(weights.Rows) * float64(weights.Cols)
}

// backThroughProjection adds to dVectors, builds the sums again, and returns how many rows it multiplied.
// The sums' gradients last for one tile, and so stay in the cache.
func (g *attentionGradient) backThroughProjection(w *worker, dVectors []float32, unproject device.Product, b *packed) (multiplied int) {
	dSums, slots := padded(&w.dSums, tileDsts, g.Out.Cols), sized(&w.slots, g.Out.Rows)
	g.d.Out = dSums.Take(device.HostBuffer(slots).Ints())
	g.makeRoom(&w.scoreGradients)
	for from, to := 0, 0; from < g.Out.Rows; from = to {
		contested := w.contested[:0] // the only edge of a destination gets all the weight, and no gradient
		for ; to < g.Out.Rows && len(contested) < tileDsts; to++ {
			if !g.isLone(g.From + to) {
				slots[to] = int32(len(contested))
				contested = append(contested, int32(to))
			}
		}
		w.contested, multiplied = contested, multiplied+len(contested)
		p, rows := unproject, device.HostBuffer(contested).Ints()
		p.C, p.A = dSums.Slice(0, rows.Len).Columns(0, g.width), p.A.Take(rows)
		g.expect(w, g.From+from, g.From+to, b.farBytes())
		w.multiply(&p, b, 0, b.blocks())
		g.backThroughScores(w, dVectors, from, to)
	}
	return multiplied
}

// sumsOf returns the place for the sums of some destinations.
func (w *worker) sumsOf(a *attention, t dtype.Type, from, to int) device.Matrix {
	switch {
	case a.Means.Present():
		return a.Means.Slice(from-a.From, to-a.From)
	case a.inQuads:
		return padded(&w.sums, to-from, a.heads*quadsSize(a.width))
	}
	return paddedIn(t, &w.sums, to-from, a.heads*a.width)
}

// expect has the worker's next product fetch the rows that some destinations read, in pieces of span bytes.
// Narrow rows have too short a product for that.
func (a *attention) expect(w *worker, from, to, span int) {
	w.strips.forget()
	if a.narrow {
		return
	}
	g := a.findGroup(w, from, to)
	for dst := from; dst < to; dst++ {
		if a.Heads > 0 && !a.isLone(dst) {
			w.strips.expect(&a.Queries, a.Queries.Row(dst), span)
		}
		first, end := g.span(dst - from)
		for _, source := range g.sources[first:end] {
			w.strips.expect(&a.Values, unsafe.Pointer(source), span)
		}
	}
	simd.TouchEach(w.strips.upcoming)
}
