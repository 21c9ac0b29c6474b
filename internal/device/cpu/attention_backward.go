package cpu

import (
	"slices"
	"unsafe"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

// attentionGradient is one backward pass over a range of destinations.
type attentionGradient struct {
	attention
	d         device.AttentionGradient
	firstEdge int
	// dScores is by edge and head, and dOwn is its sum for each destination; both start with the range.
	dScores, dOwn []float32
}

func (q *queue) AttendBackward(op device.Attention, gradient device.AttentionGradient) {
	if q.failed() {
		return
	}
	g := &attentionGradient{attention: *q.newAttention(op), d: gradient}
	g.makeRoom(&q.scoreGradients)
	if g.Heads > 0 {
		q.backToVectors(g)
	} else if g.Out.Present() {
		q.Attend(op)
	}
	if gradient.Values.Present() {
		q.backToValues(g)
	}
	if gradient.Queries.Present() && g.Heads > 0 {
		q.backToQueries(g)
	}
}

func (g *attentionGradient) makeRoom(scratch *[]float32) {
	g.firstEdge = int(g.offsets[g.From])
	scores := (int(g.offsets[g.To]) - g.firstEdge) * g.Heads
	room := sized(scratch, scores+(g.To-g.From)*g.Heads)
	g.dScores, g.dOwn = room[:scores], room[scores:]
}

// vectorsSize is that of the source vectors and the destination vectors, end to end.
func (g *attentionGradient) vectorsSize() int { return g.heads * (g.width + g.Queries.Cols) }

func (q *queue) backToVectors(g *attentionGradient) {
	dsts, chunk := g.To-g.From, g.dstChunk()
	chunks := ceilDiv(dsts, chunk)
	partials := device.HostBuffer(sized(&q.partials, chunks*g.vectorsSize())).Matrix(dtype.Float32, chunks, g.vectorsSize())
	q.ranges(dsts, chunk, func(w *worker, from, to int) {
		clear(row(&partials, from/chunk))
		for first := from; first < to; first += touchedDsts {
			end := min(to, first+touchedDsts)
			w.touched.addRange(&g.d.Out, first, end)
			g.touchInputs(w, g.From+first, g.From+end)
			g.backThroughScores(w, row(&partials, from/chunk), first, end)
		}
	})
	q.ranges(1, 1, func(w *worker, _, _ int) { g.addToVectors(w, partials) })
}

// addToVectors adds every row of partials to the gradients of the attention vectors.
func (g *attentionGradient) addToVectors(w *worker, partials device.Matrix) {
	srcSize, dstWidth := g.heads*g.width, g.Queries.Cols
	for h := range g.Heads {
		w.addRows(row(&g.d.SrcVectors, h), partials.Columns(h*g.width, (h+1)*g.width))
		w.addRows(row(&g.d.DstVectors, h), partials.Columns(srcSize+h*dstWidth, srcSize+(h+1)*dstWidth))
	}
}

// backThroughScores finds the gradients of the scores for a part of the range, and adds what they
// imply to dVectors.
func (g *attentionGradient) backThroughScores(w *worker, dVectors []float32, from, to int) {
	srcSize := g.heads * g.width
	if g.narrow {
		g.backThroughNarrowScores(w, dVectors[:srcSize], g.From+from, g.From+to)
	}
	for dst := g.From + from; dst < g.From+to && !g.narrow; dst++ {
		if g.isLone(dst) {
			g.passNothing(w, dst)
		} else {
			g.sumSources(w, dst, dVectors[:srcSize], g.backThroughSoftmax(w, dst), true)
		}
		if g.Out.Present() {
			g.writeSum(w, dst, g.savedOf(dst))
		}
	}
	g.backToDstVectors(w, dVectors[srcSize:], from, to)
}

// passNothing stands in for backThroughSoftmax where no score matters.
func (g *attentionGradient) passNothing(w *worker, dst int) {
	edge := int(g.offsets[dst])
	clear(g.dScores[(edge-g.firstEdge)*g.heads:][:g.heads])
	clear(g.dOwn[(dst-g.From)*g.heads:][:g.heads])
	w.window.read(0, &g.Values, int(g.src[edge]))
}

// backToDstVectors adds the queries of some destinations, weighted by dOwn.
func (g *attentionGradient) backToDstVectors(w *worker, dVectors []float32, from, to int) {
	weights, count := sized(&w.weights, simd.StreamRows*g.heads), 0
	for i := from; i < to; i++ {
		if dOwn := g.dOwn[i*g.heads:][:g.heads]; slices.ContainsFunc(dOwn, func(d float32) bool { return d != 0 }) {
			w.window.read(count, &g.Queries, g.From+i)
			copy(weights[count*g.heads:], dOwn)
			count++
		}
		if count == simd.StreamRows || count > 0 && i == to-1 {
			c := &simd.Combination{Rows: w.window.rows[:count], Weights: weights, Stride: g.heads, Add: true}
			g.combineHeads(dVectors, g.Queries.Cols, c, true)
			count = 0
		}
	}
}

// backThroughSoftmax fills the destination's parts of dScores, which it returns, and of dOwn.
func (g *attentionGradient) backThroughSoftmax(w *worker, dst int) []float32 {
	from, to := g.edges(dst)
	saved := g.saved[from*g.heads : to*g.heads]
	d := g.dScores[(from-g.firstEdge)*g.heads:][:len(saved)]
	g.dotSources(w, dst, d, readRow(&g.d.Out, dst-g.From, &w.decoded, 0, 1), g.width)
	g.kernels.SoftmaxBackward(d, g.dOwn[(dst-g.From)*g.heads:], saved, g.listOf(dst), device.AttentionSlope)
	return d
}

func (q *queue) backToQueries(g *attentionGradient) {
	q.beforeWriting(&g.d.Queries)
	q.ranges(g.To-g.From, g.dstChunk(), func(w *worker, from, to int) {
		for h := 0; h < g.heads; h += windowRows {
			vectors := w.window.readRange(&g.DstVectors, h, g.heads)
			for i := from; i < to; i++ {
				c := &simd.Combination{Rows: vectors, Weights: g.dOwn[i*g.heads+h:], Stride: 1, Add: true}
				q.kernels.Combine(row(&g.d.Queries, g.From+i), c)
			}
		}
	})
}

// touchedSources have the rows of their destinations touched together.
const touchedSources = 16

// backToValues goes by source, so that each row of the gradient has one writer.
func (q *queue) backToValues(g *attentionGradient) {
	if g.width == 0 {
		return
	}
	lists := &q.bySource
	lists.build(&g.attention)
	q.beforeWriting(&g.d.Values)
	q.ranges(g.Values.Rows, 64, func(w *worker, from, to int) {
		for source := from; source < to; source++ {
			if (source-from)%touchedSources == 0 {
				for _, e := range lists.of(source, min(to, source+touchedSources)) {
					w.touched.add(&g.d.Out, int(e.dst)-g.From)
				}
				w.touched.touch()
			}
			edges := lists.of(source, source+1)
			dValue := w.output(&g.d.Values, source)
			if g.d.SetValues && len(edges) == 0 {
				clear(dValue)
			}
			for first := 0; first < len(edges); first += windowRows {
				g.backToValue(w, dValue, edges[first:min(len(edges), first+windowRows)], first > 0 || !g.d.SetValues)
			}
			w.store(&g.d.Values, source, dValue)
		}
	})
}

// terms are the rows and weights of a combination.
type terms struct {
	rows    []*float32
	weights []float32
}

func (t *terms) add(row *float32, weight float32) {
	t.rows, t.weights = append(t.rows, row), append(t.weights, weight)
}

// backToValue takes a window of a source's edges, and passes over dValue once.
func (g *attentionGradient) backToValue(w *worker, dValue []float32, edges []listedEdge, add bool) {
	if !g.Shared && g.heads%4 == 0 && isNarrow(&g.d.Out) && g.SrcVectors.Stride == g.width {
		g.backToNarrowValue(w, dValue, edges, add)
		return
	}
	for slot, e := range edges {
		w.window.read(slot, &g.d.Out, int(e.dst)-g.From)
	}
	t := &w.terms
	for h := range g.heads {
		for slot, e := range edges {
			t.add(&unsafe.Slice(w.window.rows[slot], g.d.Out.Cols)[h*g.width], g.weight(int(e.dst), int(e.edge)*g.heads+h))
		}
		if g.Heads > 0 {
			var dScore float32
			for _, e := range edges {
				dScore += g.dScores[(int(e.edge)-g.firstEdge)*g.heads+h]
			}
			t.add((*float32)(g.SrcVectors.Row(h)), dScore)
		}
		if !g.Shared || h == g.heads-1 {
			g.kernels.Combine(headOf(dValue, h, g.heads, g.Shared), &simd.Combination{Rows: t.rows, Weights: t.weights, Stride: 1, Add: add})
			t.rows, t.weights = t.rows[:0], t.weights[:0]
		}
	}
}

type listedEdge struct{ edge, dst int32 }

// sourceLists holds the edges of a range of destinations by source, each list in ascending order.
type sourceLists struct {
	starts []int32
	edges  []listedEdge
}

// of returns the edges of sources from to to.
func (l *sourceLists) of(from, to int) []listedEdge { return l.edges[l.starts[from]:l.starts[to]] }

func (l *sourceLists) build(a *attention) {
	src := a.src[a.offsets[a.From]:a.offsets[a.To]]
	// Counting two places on lets the filling, which advances starts[source+1], leave the starts behind.
	l.starts, l.edges = sized(&l.starts, a.Values.Rows+2), sized(&l.edges, len(src))
	clear(l.starts)
	for _, source := range src {
		l.starts[source+2]++
	}
	for i := 2; i < len(l.starts); i++ {
		l.starts[i] += l.starts[i-1]
	}
	for dst := a.From; dst < a.To; dst++ {
		for edge := a.offsets[dst]; edge < a.offsets[dst+1]; edge++ {
			next := &l.starts[a.src[edge]+1]
			l.edges[*next] = listedEdge{edge, int32(dst)}
			*next++
		}
	}
}
