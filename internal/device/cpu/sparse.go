package cpu

import (
	"math/bits"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/reuse"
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

// A task of a sparse product has about so many rows of A.
const leastSparseRows, mostSparseRows = 16, 128

// multiplySparse is MatMul with a sparse A. Its cost follows A's entries, and hardly its width.
func (q *queue) multiplySparse(p device.Product) {
	if p.TransB || p.Heads > 1 || p.TransA && !p.Add {
		panic("cpu: a sparse product that the contract does not have")
	}
	if q.failed() || p.A.Rows == 0 || p.C.Cols == 0 {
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
	q.ranges(p.A.Rows, q.taskSize(p.A.Rows, leastSparseRows, mostSparseRows), func(w *worker, from, to int) {
		for i := from; i < to; i++ {
			if columns, values := p.A.Entries(i); len(columns) > 0 {
				rows := sized(&w.sparseRows, len(columns))
				for e, column := range columns {
					rows[e] = (*float32)(b.Row(int(column)))
				}
				q.kernels.Combine(row(&sums, i), &simd.Combination{Rows: rows, Weights: values, Stride: 1, Add: true})
			}
			w.store(&p.C, i, row(&sums, i))
		}
	})
}

// sparseScratch is the memory of sparse products.
type sparseScratch struct {
	decoded, unrounded []float32
	// byGroup has the entries of each run of A's rows, by their column's group.
	byGroup []entryLists
}

type sparseEntry struct {
	row, column int32
	value       float32
}

// addByColumn is c += (the sparse columns of a)ᵀ·b. Each row of c has one writer, which adds in the order of a's rows.
// A task takes a group of columns that are equal in their low bits, which spreads the frequent ones.
func (q *queue) addByColumn(c, a, b device.Matrix) {
	const longestSum = 256
	shift := bits.Len(uint(max(1, min(q.wantedTasks(), a.Rows/leastSparseRows, 64)))) - 1
	groups := 1 << shift
	runRows := ceilDiv(a.Rows, groups)
	q.sparse.byGroup = reuse.Resized(q.sparse.byGroup, ceilDiv(a.Rows, runRows))
	q.ranges(a.Rows, runRows, func(_ *worker, from, to int) {
		lists := &q.sparse.byGroup[from/runRows]
		lists.reset(groups)
		for i := from; i < to; i++ {
			columns, _ := a.Entries(i)
			for _, column := range columns {
				lists.count(int(column) & (groups - 1))
			}
		}
		lists.makeRoom()
		for i := from; i < to; i++ {
			columns, values := a.Entries(i)
			for e, column := range columns {
				lists.put(int(column)&(groups-1), sparseEntry{int32(i), column, values[e]})
			}
		}
	})
	q.ranges(groups, 1, func(w *worker, group, _ int) {
		rows, weights := sized(&w.sparseRows, longestSum), sized(&w.weights, longestSum)
		for entries := w.byColumn.sort(q.sparse.byGroup, group, shift, c.Rows); len(entries) > 0; {
			column, n := entries[0].column, 0
			for ; n < min(len(entries), longestSum) && entries[n].column == column; n++ {
				rows[n], weights[n] = (*float32)(b.Row(int(entries[n].row))), entries[n].value
			}
			q.kernels.Combine(row(&c, int(column)), &simd.Combination{Rows: rows[:n], Weights: weights, Stride: 1, Add: true})
			entries = entries[n:]
		}
	})
}

// entryLists is a counting sort: reset, count each entry, makeRoom, and put each. A list keeps the order of its entries.
type entryLists struct {
	// Counting two places on lets put, which advances starts[list+1], leave the starts behind.
	starts  []int
	entries []sparseEntry
}

func (l *entryLists) reset(lists int) {
	l.starts = sized(&l.starts, lists+2)
	clear(l.starts)
}

func (l *entryLists) count(list int) { l.starts[list+2]++ }

func (l *entryLists) makeRoom() {
	total := 0
	for i, count := range l.starts {
		total += count
		l.starts[i] = total
	}
	l.entries = sized(&l.entries, total)
}

func (l *entryLists) put(list int, e sparseEntry) {
	l.entries[l.starts[list+1]] = e
	l.starts[list+1]++
}

func (l *entryLists) of(list int) []sparseEntry { return l.entries[l.starts[list]:l.starts[list+1]] }

// sort returns one group's entries by column, and then by row.
func (l *entryLists) sort(runs []entryLists, group, shift, width int) []sparseEntry {
	l.reset(width>>shift + 1)
	for i := range runs {
		for _, e := range runs[i].of(group) {
			l.count(int(e.column) >> shift)
		}
	}
	l.makeRoom()
	for i := range runs {
		for _, e := range runs[i].of(group) {
			l.put(int(e.column)>>shift, e)
		}
	}
	return l.entries
}
