package cpu

import (
	"unsafe"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

// With narrow rows, finding a row and calling a kernel cost more than the arithmetic. So a group of destinations goes
// through each stage together, from one list of its rows, which all stay in the cache. The bits are those of attention.go.

// narrowCols is the widest row that goes this way.
const narrowCols = 128

// isNarrow is for rows that need no decoding.
func isNarrow(m *device.Matrix) bool {
	return m.Type == dtype.Float32 && m.Cols > 0 && m.Cols <= narrowCols
}

// group is the rows that some destinations read.
type group struct {
	lists   simd.Lists
	sources []*float32
}

// span returns where the i-th destination's edges lie in the group.
func (g *group) span(i int) (from, to int) {
	return int(g.lists.Offsets[i] - g.lists.Offsets[0]), int(g.lists.Offsets[i+1] - g.lists.Offsets[0])
}

// findGroup lists the destinations' sources.
func (a *attention) findGroup(w *worker, from, to int) group {
	sources := a.src[a.offsets[from]:a.offsets[to]]
	g := group{simd.Lists{Offsets: a.offsets[from : to+1], Heads: a.heads}, sized(&w.sourceRows, len(sources))}
	findRows(g.sources, &a.Values, sources)
	return g
}

// readGroup also brings them into the cache.
func (a *attention) readGroup(w *worker, from, to int) group {
	g := a.findGroup(w, from, to)
	simd.TouchRows(g.sources[:min(len(g.sources), mostTouched)], 4*a.Values.Cols)
	return g
}

// findRows is Row for a list, in a loop so short that the misses of many rows overlap.
func findRows(rows []*float32, m *device.Matrix, list []int32) {
	at := func(indices *int32, i int32) int32 { return *(*int32)(unsafe.Add(unsafe.Pointer(indices), 4*int(i))) }
	base, stride, pick, index := m.Ptr, m.Type.Size()*m.Stride, m.Pick, m.Index
	rows = rows[:len(list)]
	for e, i := range list {
		if pick != nil {
			if i = at(pick, i); index != nil {
				i = at(index, i)
			}
		}
		rows[e] = (*float32)(unsafe.Add(base, int(i)*stride))
	}
}

func (a *attention) attendNarrow(w *worker, from, to int) {
	g := a.readGroup(w, from, to)
	var weights []float32
	if a.Heads > 0 {
		scores := sized(&w.scores, len(g.sources)*a.heads)
		if a.saved != nil {
			scores = a.saved[int(a.offsets[from])*a.heads:][:len(scores)]
		}
		own := sized(&w.ownScores, (to-from)*a.heads)
		for dst := from; dst < to; dst += windowRows {
			queries := w.window.readRange(&a.Queries, dst, to)
			simd.TouchRows(queries, 4*a.Queries.Cols)
			a.dotRows(own[(dst-from)*a.heads:], queries, a.Queries.Cols, floats(a.DstVectors.Buffer()), a.DstVectors.Stride, true)
		}
		a.dotRows(scores, g.sources, a.Values.Cols, floats(a.SrcVectors.Buffer()), a.SrcVectors.Stride, a.Shared)
		weights = w.exponents(len(scores))
		a.kernels.Softmax(weights, scores, own, g.lists, device.AttentionSlope)
	}
	a.writeSums(w, &g, from, weights)
}

// dotRows is dots for any number of rows that are in the cache.
func (a *attention) dotRows(out []float32, rows []*float32, cols int, vectors []float32, stride int, shared bool) {
	step := len(rows)
	if shared {
		step = simd.DotRows
	}
	for i := 0; i < len(rows); i += step {
		some := rows[i:min(len(rows), i+step)]
		a.dots(out[i*a.heads:], some, cols, vectors, stride, shared, unsafe.Slice((*uintptr)(unsafe.Pointer(&some[0])), len(some)))
	}
}

// writeSums computes the group's rows of Out, which start with that of a destination. A mean has no weights.
func (a *attention) writeSums(w *worker, g *group, firstDst int, weights []float32) {
	for i := range len(g.lists.Offsets) - 1 {
		from, to := g.span(i)
		share := [1]float32{1 / float32(to-from)}
		c := &simd.Combination{Rows: g.sources[from:to], Weights: share[:], Add: a.Add}
		if a.Heads > 0 {
			c.Weights, c.Stride = weights[from*a.heads:], a.heads
		}
		out := a.beginSum(w, firstDst+i)
		a.combineInWindows(out, c)
		a.endSum(w, firstDst+i, out)
	}
}

// combineInWindows adds in the order of sumSources.
func (a *attention) combineInWindows(out []float32, c *simd.Combination) {
	if len(c.Rows) <= windowRows {
		a.combineHeads(out, a.width, c, a.Shared)
		return
	}
	for first := 0; first < len(c.Rows); first += windowRows {
		window := &simd.Combination{
			Rows: c.Rows[first:min(len(c.Rows), first+windowRows)], Weights: c.Weights[first*c.Stride:], Stride: c.Stride, Add: c.Add || first > 0,
		}
		a.combineHeads(out, a.width, window, a.Shared)
	}
}

// backThroughNarrowScores is backThroughScores without the destinations' vectors.
func (g *attentionGradient) backThroughNarrowScores(w *worker, dSrcVectors []float32, from, to int) {
	group, firstEdge := g.readGroup(w, from, to), int(g.offsets[from])
	d := g.dScores[(firstEdge-g.firstEdge)*g.heads:][:len(group.sources)*g.heads]
	for dst := from; dst < to; dst++ {
		if first, end := group.span(dst - from); end-first == 1 {
			clear(d[first*g.heads : end*g.heads]) // d.Out may have no row for it
		} else {
			dOut := readRow(&g.d.Out, dst-g.From, &w.decoded, 0, 1)
			g.dotRows(d[first*g.heads:], group.sources[first:end], g.Values.Cols, dOut, g.width, g.Shared)
		}
	}
	saved := g.saved[firstEdge*g.heads:][:len(d)]
	g.kernels.SoftmaxBackward(d, g.dOwn[(from-g.From)*g.heads:], saved, group.lists, device.AttentionSlope)
	for i := range to - from {
		if first, end := group.span(i); end-first > 1 {
			g.combineInWindows(dSrcVectors, &simd.Combination{Rows: group.sources[first:end], Weights: d[first*g.heads:], Stride: g.heads, Add: true})
		}
	}
	if g.Out.Present() {
		g.writeSums(w, &group, from, magnitudes(&w.weights, saved))
	}
}

// backToNarrowValue is backToValue for heads that have parts of their own, all in one pass.
// The source vectors, end to end, are the last of its rows.
func (g *attentionGradient) backToNarrowValue(w *worker, dValue []float32, edges []listedEdge, add bool) {
	rows, weights := sized(&w.sourceRows, len(edges)+1), sized(&w.weights, (len(edges)+1)*g.heads)
	for h := 0; h < g.heads; h += 4 {
		var d0, d1, d2, d3 float32
		for slot, e := range edges {
			saved, d := (*[4]float32)(g.saved[int(e.edge)*g.heads+h:]), (*[4]float32)(g.dScores[(int(e.edge)-g.firstEdge)*g.heads+h:])
			weight := (*[4]float32)(weights[slot*g.heads+h:])
			weight[0], weight[1] = simd.Magnitude(saved[0]), simd.Magnitude(saved[1])
			weight[2], weight[3] = simd.Magnitude(saved[2]), simd.Magnitude(saved[3])
			d0, d1, d2, d3 = d0+d[0], d1+d[1], d2+d[2], d3+d[3]
		}
		total := (*[4]float32)(weights[len(edges)*g.heads+h:])
		total[0], total[1], total[2], total[3] = d0, d1, d2, d3
	}
	for slot, e := range edges {
		rows[slot] = (*float32)(g.d.Out.Row(int(e.dst) - g.From))
	}
	rows[len(edges)] = (*float32)(g.SrcVectors.Ptr)
	g.combineHeads(dValue, g.width, &simd.Combination{Rows: rows, Weights: weights, Stride: g.heads, Add: add}, false)
}
