package cpu

import (
	"sort"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

// expand is Copy from a sparse matrix.
func (q *queue) expand(dst, src device.Matrix) {
	dense := src.DensePart()
	q.rowRanges(dst, func(w *worker, from, to int) {
		for i := from; i < to; i++ {
			out := w.output(&dst, i)
			rest := out[copy(out, row(&dense, i)):]
			clear(rest)
			columns, values := src.Entries(i)
			for e, column := range columns {
				rest[column] += values[e]
			}
			w.store(&dst, i, out)
		}
	})
}

// sparseTaskRows are the rows of C in one task of a sparse product.
const sparseTaskRows = 128

// multiplySparse is MatMul with a sparse A. Its cost follows A's entries, and hardly its width.
func (q *queue) multiplySparse(p device.Product) {
	if p.TransB || p.Heads > 1 || p.TransA && !p.Add {
		panic("cpu: a sparse product that the contract does not have")
	}
	if q.err != nil || p.A.Rows == 0 || p.C.Cols == 0 {
		return
	}
	dense, b := p.A.DensePart(), p.B
	if b.Type != dtype.Float32 {
		b = padded(&q.sparse.decoded, b.Rows, b.Cols)
		q.Copy(b, p.B)
	}
	if p.TransA {
		q.MatMul(device.Product{C: p.C.Slice(0, dense.Cols), A: dense, B: b, TransA: true, Add: true})
		q.addByColumn(p.C.Slice(dense.Cols, p.C.Rows), p.A, b)
		return
	}
	sums := p.C
	if sums.Type != dtype.Float32 {
		sums = padded(&q.sparse.unrounded, sums.Rows, sums.Cols)
	}
	q.MatMul(device.Product{C: sums, A: dense, B: b.Slice(0, dense.Cols), Add: p.Add})
	b = b.Slice(dense.Cols, b.Rows)
	q.ranges(p.A.Rows, sparseTaskRows, func(w *worker, from, to int) {
		for i := from; i < to; i++ {
			if columns, values := p.A.Entries(i); len(columns) > 0 {
				rows := sized(&w.sparseRows, len(columns))
				for e, column := range columns {
					rows[e] = (*float32)(b.Row(int(column)))
				}
				q.kernels.Combine(row(&sums, i), simd.Combination{Rows: rows, Weights: values, Stride: 1, Add: true})
			}
			w.store(&p.C, i, row(&sums, i))
		}
	})
}

// sparseScratch is the memory of sparse products.
type sparseScratch struct {
	decoded, unrounded []float32
	// A's entries by column: starts[c] to starts[c+1] are those of column c, in the order of their rows.
	starts  []int
	entries []sparseEntry
}

type sparseEntry struct {
	row   int32
	value float32
}

// addByColumn is c += (the sparse columns of a)ᵀ·b. Each row of c has one writer, which adds in the order of a's rows.
func (q *queue) addByColumn(c, a, b device.Matrix) {
	const taskEntries, longestSum = 1 << 12, 256
	starts, entries := q.sparse.sortByColumn(&a, c.Rows)
	q.ranges(len(entries), taskEntries, func(w *worker, from, to int) {
		rows, weights := sized(&w.sparseRows, longestSum), sized(&w.weights, longestSum)
		// A task takes the columns that start in its range.
		for column := sort.SearchInts(starts, from); starts[column] < to; column++ {
			for first, end := starts[column], starts[column+1]; first < end; first += longestSum {
				some := entries[first:min(end, first+longestSum)]
				for e, entry := range some {
					rows[e], weights[e] = (*float32)(b.Row(int(entry.row))), entry.value
				}
				q.kernels.Combine(row(&c, column), simd.Combination{Rows: rows[:len(some)], Weights: weights, Stride: 1, Add: true})
			}
		}
	})
}

func (s *sparseScratch) sortByColumn(a *device.Matrix, width int) (starts []int, entries []sparseEntry) {
	// Counting two places on lets the filling, which advances starts[column+1], leave the starts behind.
	starts = sized(&s.starts, width+2)
	clear(starts)
	for i := range a.Rows {
		columns, _ := a.Entries(i)
		for _, column := range columns {
			starts[column+2]++
		}
	}
	for i := 2; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	entries = sized(&s.entries, starts[width+1])
	for i := range a.Rows {
		columns, values := a.Entries(i)
		for e, column := range columns {
			next := &starts[column+1]
			entries[*next] = sparseEntry{int32(i), values[e]}
			*next++
		}
	}
	return starts[:width+1], entries
}
