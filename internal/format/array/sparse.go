package array

import "github.com/rgat/rgat/internal/base/dtype"

// Sparse holds rows whose first columns are dense, and whose others are in compressed sparse row (CSR) form.
type Sparse struct {
	// DenseCols and SparseCols add up to a row's width. Either may be 0.
	DenseCols, SparseCols int
	// Dense is [rows, DenseCols] in C order.
	Dense []float32
	// Offsets[i] to Offsets[i+1] is row i's part of Columns and Values. It is one longer than there are rows.
	Offsets []int64
	// Columns count from the first sparse column. They may come in any order, and a repeated one adds up.
	Columns []int32
	Values  []float32

	// Files are the mapped arrays that the lists are views of, if any.
	Files []Array
}

// Rows is the number of rows.
func (s *Sparse) Rows() int { return max(len(s.Offsets)-1, 0) }

// Array views the rows as a Float32 matrix.
func (s *Sparse) Array() Array {
	return Array{Type: dtype.Float32, Shape: []int{s.Rows(), s.DenseCols + s.SparseCols}, Strides: []int{0, 0}, Scale: 1, Offset: -1, Sparse: s}
}

// Row returns the dense part of a row, and its sparse entries.
func (s *Sparse) Row(i int) (dense []float32, columns []int32, values []float32) {
	from, to := s.Offsets[i], s.Offsets[i+1]
	return s.Dense[i*s.DenseCols:][:s.DenseCols], s.Columns[from:to], s.Values[from:to]
}

// Append adds a row to rows that are held in memory.
func (s *Sparse) Append(dense []float32, columns []int32, values []float32) {
	if len(s.Offsets) == 0 {
		s.Offsets = append(s.Offsets, 0)
	}
	s.Dense, s.Columns, s.Values = append(s.Dense, dense...), append(s.Columns, columns...), append(s.Values, values...)
	s.Offsets = append(s.Offsets, int64(len(s.Columns)))
}

// AppendAll copies rows of the same columns, which it takes from the first that it is given.
func (s *Sparse) AppendAll(rows *Sparse) {
	s.DenseCols, s.SparseCols = rows.DenseCols, rows.SparseCols
	for i := range rows.Rows() {
		s.Append(rows.Row(i))
	}
}

// Reset drops the rows that are held in memory, and keeps their capacity.
func (s *Sparse) Reset() {
	s.Dense, s.Offsets, s.Columns, s.Values = s.Dense[:0], s.Offsets[:0], s.Columns[:0], s.Values[:0]
}

// Bytes is the size of the rows as they are stored.
func (s *Sparse) Bytes() int {
	if s.Rows() == 0 {
		return 0
	}
	return 4*len(s.Dense) + 8*len(s.Offsets) + 8*int(s.Offsets[s.Rows()]-s.Offsets[0])
}

func (s Sparse) slice(from, to int) *Sparse {
	if s.Rows() > 0 {
		s.Dense, s.Offsets = s.Dense[from*s.DenseCols:to*s.DenseCols], s.Offsets[from:to+1]
	}
	return &s
}

// expand fills dst with whole rows, starting at row from.
func (s *Sparse) expand(dst []float32, from int) {
	clear(dst)
	for width := s.DenseCols + s.SparseCols; len(dst) >= width; dst, from = dst[width:], from+1 {
		dense, columns, values := s.Row(from)
		rest := dst[copy(dst, dense):width]
		for i, column := range columns {
			rest[column] += values[i]
		}
	}
}
