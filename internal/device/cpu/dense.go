package cpu

import (
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

// uncachedBytes is the size above which a copy could not stay in the cache anyway.
const uncachedBytes = 16 << 20

func (q *queue) Copy(dst, src device.Matrix) {
	if src.Sparse != nil {
		q.expand(dst, src)
		return
	}
	large := dst.Type == src.Type && dst.Rows*dst.Cols*dst.Type.Size() > uncachedBytes
	q.rowRanges(dst, func(w *worker, from, to int) {
		if large {
			from += w.stream(&dst, &src, from, to)
		}
		for i := from; i < to; i++ {
			w.copyRow(&dst, &src, i)
		}
	})
}

// stream copies as many of the rows as it can past the cache, and returns how many.
func (w *worker) stream(dst, src *device.Matrix, from, to int) int {
	rows := sized(&w.streamed, to-from+simd.StreamRows)
	for i := range rows {
		rows[i] = (*byte)(src.Row(min(from+i, src.Rows-1)))
	}
	return w.kernels.Stream((*byte)(dst.Row(from)), dst.Stride*dst.Type.Size(), rows, dst.Cols*dst.Type.Size())
}

func (q *queue) SumRows(dst, src device.Matrix) {
	const chunk = 512
	partials := device.HostBuffer(sized(&q.partials, ceilDiv(src.Rows, chunk)*src.Cols)).
		Matrix(dtype.Float32, ceilDiv(src.Rows, chunk), src.Cols)
	sum := func(w *worker, out []float32, rows device.Matrix) {
		clear(out)
		w.addRows(out, rows)
	}
	q.ranges(src.Rows, chunk, func(w *worker, from, to int) { sum(w, row(&partials, from/chunk), src.Slice(from, to)) })
	q.ranges(1, 1, func(w *worker, _, _ int) { sum(w, row(&dst, 0), partials) })
}

// addRows adds every row of m to out.
func (w *worker) addRows(out []float32, m device.Matrix) {
	for i := 0; i < m.Rows; i += windowRows {
		w.kernels.Combine(out, &simd.Combination{Rows: w.window.readRange(&m, i, m.Rows), Weights: []float32{1}, Add: true})
	}
}

func (q *queue) Fold(f device.Folding) {
	channels := f.Vectors.Cols
	q.each(f.Vectors.Rows, channels*f.Weights.Cols/4, func(w *worker, h int) {
		clear(row(&f.Folded, h))
		for c := 0; c < channels; c += windowRows {
			rows := w.window.readRange(&f.Weights, h*channels+c, (h+1)*channels)
			q.kernels.Combine(row(&f.Folded, h), &simd.Combination{Rows: rows, Weights: row(&f.Vectors, h)[c:], Stride: 1, Add: true})
		}
	})
}

func (q *queue) FoldBackward(f, gradient device.Folding) {
	channels := f.Vectors.Cols
	q.each(f.Vectors.Rows, channels*f.Weights.Cols, func(_ *worker, h int) {
		dFolded, dVector := row(&gradient.Folded, h), row(&gradient.Vectors, h)
		for c, factor := range row(&f.Vectors, h) {
			dVector[c] += q.kernels.Dot(dFolded, row(&f.Weights, h*channels+c))
			addScaled(q.kernels, row(&gradient.Weights, h*channels+c), dFolded, factor)
		}
	})
}

func (q *queue) Activate(a device.Activation) {
	threshold, gain, keys := a.Threshold(), a.Gain(), a.Key.RoundKeys()
	q.rowRanges(a.In, func(w *worker, from, to int) {
		noise := sized(&w.noise, ceilDiv(a.In.Cols, simd.NoiseBlock)*simd.NoiseBlock)
		for i := from; i < to; i++ {
			if threshold > 0 {
				q.kernels.Noise(noise, &keys, uint32(a.IDs.Values()[i]))
			}
			out := w.output(&a.Out, i)
			q.kernels.Activate(out, row(&a.In, i), noise, threshold, gain, device.ActivationSlope)
			w.store(&a.Out, i, out)
		}
	})
}

func (q *queue) ActivateBackward(a device.Activation, dIn, dOut device.Matrix) {
	q.rowRanges(dIn, func(w *worker, from, to int) {
		for i := from; i < to; i++ {
			gradient, above, out := w.output(&dIn, i), readRow(&dOut, i, &w.decoded, 0, 2), readRow(&a.Out, i, &w.decoded, 1, 2)
			q.kernels.ActivateBackward(gradient, above, out, a.Gain(), device.ActivationSlope)
			w.store(&dIn, i, gradient)
		}
	})
}

// lossCost is how many elements could be copied in the time that a loss takes for one output.
const lossCost = 12

func (q *queue) CrossEntropy(l device.Loss) {
	if q.failed() {
		return
	}
	results := sized(&q.partials, 2*l.Logits.Rows) // each seed's loss, and 1 if it is right
	q.ranges(l.Logits.Rows, q.itemsPerTask(l.Logits.Rows, lossCost*l.Logits.Cols), func(w *worker, from, to int) {
		for i := from; i < to; i++ {
			logits, label := row(&l.Logits, i), int(l.Labels.Values()[i])
			largest, exps, total := slices.Max(logits), w.exponents(len(logits)), 0.0
			for c, logit := range logits {
				exps[c] = logit - largest
			}
			q.kernels.Exp(exps)
			exps = exps[:len(logits)]
			for _, exp := range exps {
				total += float64(exp)
			}
			results[2*i], results[2*i+1] = float32(math.Log(total)-float64(logits[label]-largest)), 0
			if slices.Index(logits, largest) == label {
				results[2*i+1] = 1
			}
			if l.Gradient.Present() {
				gradient, scale := w.output(&l.Gradient, i), l.Weight/float32(total)
				for c, exp := range exps {
					gradient[c] = exp * scale
				}
				gradient[label] -= l.Weight
				w.store(&l.Gradient, i, gradient)
			}
		}
	})
	var loss, right float64
	for i := 0; i < len(results); i += 2 {
		loss, right = loss+float64(results[i]), right+float64(results[i+1])
	}
	copy(floats(l.Totals), []float32{float32(loss * float64(l.Weight)), float32(right)})
}

func (q *queue) Adam(a device.AdamStep) {
	constants := simd.Adam{
		Beta1: device.Beta1, Rest1: 1 - device.Beta1, Beta2: device.Beta2, Rest2: 1 - device.Beta2,
		Epsilon: device.Epsilon, StepSize: a.StepSize, Correction: a.Correction,
	}
	q.ranges(a.Parameters.Size/4, q.taskSize(a.Parameters.Size/4, leastElements, mostElements), func(w *worker, from, to int) {
		some := func(b device.Buffer) []float32 { return floats(b)[from:to] }
		parameters, gradients := some(a.Parameters), some(a.Gradients)
		if a.Penalty != 0 {
			w.penalised = append(w.penalised[:0], gradients...)
			gradients = w.penalised
			addScaled(q.kernels, gradients, parameters, a.Penalty)
		}
		if a.Decay != 0 {
			q.kernels.Combine(parameters, &simd.Combination{Rows: []*float32{&parameters[0]}, Weights: []float32{float32(1 - a.Decay)}})
		}
		q.kernels.Adam(parameters, gradients, some(a.Mean), some(a.Variance), constants)
	})
}
