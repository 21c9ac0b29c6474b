package cpu

import (
	"unsafe"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

// attention is an Attention with its lists at hand. A destination is scored and summed in one go,
// so each source's row comes from memory once. Saved holds the softmax weights, negated where the
// score was negative. Without Saved they pass through a worker's scratch.
type attention struct {
	device.Attention
	kernels      *simd.Kernels
	offsets, src []int32
	saved        []float32
	// heads is at least 1, and width is that of one head's value.
	heads, width int
	// inQuads says that Out is in the form of asQuads, so that each sum is quantised while it is in the first-level cache.
	inQuads bool
	// narrow says that the loops of narrow.go run.
	narrow bool
}

func (q *queue) newAttention(op device.Attention) *attention {
	a := &attention{Attention: op, kernels: q.kernels, heads: max(op.Heads, 1), width: op.Values.Cols}
	a.offsets, a.src = op.Block.Offsets.Values(), op.Block.Src.Values()
	if op.Heads > 0 && op.Saved.Present() {
		a.saved = floats(op.Saved.Buffer())
	}
	if !op.Shared {
		a.width /= a.heads
	}
	a.narrow = isNarrow(&op.Values) && (op.Heads == 0 || isNarrow(&op.Queries))
	return a
}

// dstChunk is the destinations of one task. It depends on the size alone, as gradients are summed by chunk.
func (a *attention) dstChunk() int { return max(32, ceilDiv(a.To-a.From, 256)) }

func (a *attention) edges(dst int) (from, to int) { return int(a.offsets[dst]), int(a.offsets[dst+1]) }

// isLone tells whether a destination has one edge, which gets all the weight whatever its score.
func (a *attention) isLone(dst int) bool { return a.offsets[dst+1]-a.offsets[dst] == 1 }

func (q *queue) Attend(op device.Attention) {
	if q.failed() {
		return
	}
	a := q.newAttention(op)
	q.beforeWriting(&a.Out)
	q.ranges(a.To-a.From, a.dstChunk(), func(w *worker, from, to int) {
		for ; from < to; from += touchedDsts {
			end := min(to, from+touchedDsts)
			w.touched.addRange(&a.Out, from, end)
			a.touchInputs(w, a.From+from, a.From+end)
			a.attend(w, a.From+from, a.From+end)
		}
	})
}

// touchedDsts have their rows touched together.
const touchedDsts = 2 * simd.DotRows

// touchInputs touches the rows that some destinations read, with any that are listed already.
func (a *attention) touchInputs(w *worker, from, to int) {
	if a.narrow { // readGroup does it
		w.touched.touch()
		return
	}
	for dst := from; dst < to && a.Heads > 0; dst++ {
		if !a.isLone(dst) {
			w.touched.add(&a.Queries, dst)
		}
	}
	for _, source := range a.src[a.offsets[from]:a.offsets[to]] {
		w.touched.add(&a.Values, int(source))
	}
	w.touched.touch()
}

func (a *attention) attend(w *worker, from, to int) {
	if a.narrow {
		a.attendNarrow(w, from, to)
		return
	}
	var own []float32
	for dst := from; dst < to; dst++ {
		scores := a.savedOf(dst)
		if a.saved == nil {
			first, end := a.edges(dst)
			scores = sized(&w.scores, (end-first)*a.Heads)
		}
		switch {
		case a.Heads == 0:
		case a.isLone(dst):
			w.window.read(0, &a.Values, int(a.src[a.offsets[dst]]))
			for h := range scores {
				scores[h] = 1
			}
		default:
			if len(own) == 0 {
				own = a.scoreQueries(w, dst, to)
			}
			a.score(w, dst, own[:a.heads], scores)
			own = own[a.heads:]
		}
		a.writeSum(w, dst, scores)
	}
}

// savedOf returns the destination's part of Saved, if there is one.
func (a *attention) savedOf(dst int) []float32 {
	if a.saved == nil {
		return nil
	}
	from, to := a.edges(dst)
	return a.saved[from*a.heads : to*a.heads]
}

// scoreQueries returns the own scores, by head, of the next few destinations that are not lone.
// Taken together, they read the vectors once.
func (a *attention) scoreQueries(w *worker, from, to int) []float32 {
	var ahead [simd.DotRows]uintptr
	count := 0
	for dst := from; dst < to && count < simd.DotRows; dst++ {
		if !a.isLone(dst) {
			w.window.read(count, &a.Queries, dst)
			ahead[count] = uintptr(a.Queries.Row(min(dst+simd.DotRows, a.To-1)))
			count++
		}
	}
	own := sized(&w.ownScores, count*a.heads)
	a.dots(own, w.window.rows[:count], a.Queries.Cols, floats(a.DstVectors.Buffer()), a.DstVectors.Stride, true, ahead[:])
	return own
}

// score sets scores to the destination's weights, in the form of Saved.
func (a *attention) score(w *worker, dst int, own, scores []float32) {
	a.dotSources(w, dst, scores, floats(a.SrcVectors.Buffer()), a.SrcVectors.Stride)
	a.kernels.Softmax(w.exponents(len(scores)), scores, own, a.listOf(dst), device.AttentionSlope)
}

func (a *attention) listOf(dst int) simd.Lists {
	return simd.Lists{Offsets: a.offsets[dst : dst+2], Heads: a.heads}
}

// exponents returns room for n arguments of Exp, and harmless ones after them.
func (w *worker) exponents(n int) []float32 {
	room := sized(&w.decoded, ceilDiv(n, simd.ExpBlock)*simd.ExpBlock)
	clear(room[n:])
	return room
}

// dotSources sets out[edge, h] to the product of the edge's value with vectors[h·stride:], and leaves
// the last sources in the window.
func (a *attention) dotSources(w *worker, dst int, out, vectors []float32, stride int) {
	from, to := a.edges(dst)
	for e := from; e < to; {
		slot := (e - from) % windowRows
		count := min(simd.DotRows, to-e, windowRows-slot)
		var ahead [simd.DotRows]uintptr
		for i := range count {
			w.window.read(slot+i, &a.Values, int(a.src[e+i]))
			ahead[i] = uintptr(a.Values.Row(int(a.src[min(e+i+simd.DotRows, len(a.src)-1)])))
		}
		a.dots(out[(e-from)*a.heads:], w.window.rows[slot:slot+count], a.Values.Cols, vectors, stride, a.Shared, ahead[:])
		e += count
	}
}

// dots sets out[row, h] to the product of vectors[h·stride:] with the row if shared, or else with its h-th part.
func (a *attention) dots(out []float32, rows []*float32, cols int, vectors []float32, stride int, shared bool, ahead []uintptr) {
	h := 0
	for ; h+4 <= a.heads; h += 4 {
		if shared {
			a.kernels.Dot4(out[h:], a.heads, rows, vectors[h*stride:], stride, cols, ahead)
		} else {
			a.kernels.DotParts(out[h:], a.heads, rows, h*a.width, vectors[h*stride:], stride, a.width)
		}
	}
	for ; h < a.heads; h++ {
		for r, x := range rows {
			out[r*a.heads+h] = a.kernels.Dot(headOf(unsafe.Slice(x, cols), h, a.heads, shared), vectors[h*stride:])
		}
	}
}

// headOf returns what head h sees of a row.
func headOf(x []float32, h, heads int, shared bool) []float32 {
	if shared {
		return x
	}
	width := len(x) / heads
	return x[h*width:][:width]
}

// writeSum computes the destination's row of Out, from its part of Saved. With heads, dotSources has just run on it.
func (a *attention) writeSum(w *worker, dst int, saved []float32) {
	from, to := a.edges(dst)
	weights := magnitudes(&w.weights, saved)
	if a.Heads == 0 {
		weights = sized(&w.weights, to-from)
		for i := range weights {
			weights[i] = 1 / float32(to-from)
		}
	}
	if a.Out.Type == dtype.BFloat16 && a.Shared && a.heads%4 == 0 && to-from <= windowRows && a.kernels.RoundsCombinations(a.width) {
		for h := 0; h < a.heads; h += 4 {
			c := &simd.Combination{Rows: w.window.rows[:to-from], Weights: weights[h:], Stride: a.heads}
			a.kernels.Combine4Rounded(halves(&a.Out, dst-a.From)[h*a.width:], a.width, c)
		}
		return
	}
	out := a.beginSum(w, dst)
	a.sumSources(w, dst, out, weights, a.Add)
	a.endSum(w, dst, out)
}

// beginSum returns where to compute the destination's row of Out, for endSum.
func (a *attention) beginSum(w *worker, dst int) []float32 {
	if a.inQuads {
		return aligned(&w.unrounded, a.heads*a.width)
	}
	return w.output(&a.Out, dst-a.From)
}

func (a *attention) endSum(w *worker, dst int, sums []float32) {
	if !a.inQuads {
		w.store(&a.Out, dst-a.From, sums)
		return
	}
	quads, together := row(&a.Out, dst-a.From), 1
	if a.width%simd.QuadBlock == 0 { // the heads' blocks lie end to end
		together = a.heads
	}
	for h := 0; h < a.heads; h += together {
		a.kernels.Quantize(quads[h*quadsSize(a.width):], sums[h*a.width:][:together*a.width])
	}
}

// weight is the i-th element of the edges × heads table of weights, which belongs to dst.
func (a *attention) weight(dst, i int) float32 {
	if a.Heads == 0 {
		return 1 / float32(a.offsets[dst+1]-a.offsets[dst])
	}
	return simd.Magnitude(a.saved[i])
}

// magnitudes returns the weights that a part of Saved holds.
func magnitudes(scratch *[]float32, saved []float32) []float32 {
	weights := sized(scratch, len(saved))
	for i, weight := range saved {
		weights[i] = simd.Magnitude(weight)
	}
	return weights
}

// sumSources sets out[h] = Σ weights[edge, h] · v[edge, h] over the destination's edges.
func (a *attention) sumSources(w *worker, dst int, out, weights []float32, add bool) {
	from, to := a.edges(dst)
	inWindow := a.Heads > 0 && to-from <= windowRows
	for first := from; first < to; first += windowRows {
		count := min(windowRows, to-first)
		for slot := 0; slot < count && !inWindow; slot++ {
			w.window.read(slot, &a.Values, int(a.src[first+slot]))
		}
		c := &simd.Combination{Rows: w.window.rows[:count], Weights: weights[(first-from)*a.heads:], Stride: a.heads, Add: add || first > from}
		a.combineHeads(out, a.width, c, a.Shared)
	}
}

// combineHeads computes a combination for each head, with its own weights, into its part of out.
func (a *attention) combineHeads(out []float32, width int, c *simd.Combination, shared bool) {
	h := 0
	for ; h+4 <= a.heads; h += 4 {
		if shared {
			a.kernels.Combine4(out[h*width:], width, width, c.From(h, 0))
		} else {
			a.kernels.CombineParts(out[h*width:], width, c.From(h, h*width))
		}
	}
	for ; h < a.heads; h++ {
		column := h * width
		if shared {
			column = 0
		}
		a.kernels.Combine(out[h*width:][:width], c.From(h, column))
	}
}

// addScaled adds factor·x to out.
func addScaled(kernels *simd.Kernels, out, x []float32, factor float32) {
	kernels.Combine(out, &simd.Combination{Rows: []*float32{unsafe.SliceData(x)}, Weights: []float32{factor}, Add: true})
}
