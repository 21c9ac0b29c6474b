package device

import (
	"unsafe"

	"github.com/rgat/rgat/internal/base/dtype"
)

// SparseRows are stored rows whose first columns are dense, and whose others are in compressed sparse row form.
// A device that ReadsSparse takes them as the src of Copy, and as the A of a Product without Heads and TransB.
// With TransA, that product must be an Add.
type SparseRows struct {
	// Dense is Float32 without row indices, and may have no columns.
	Dense Matrix
	// Offsets[i] to Offsets[i+1] is row i's part of Columns and Values.
	Offsets []int64
	// Columns count from the first column after Dense. A repeated one adds up.
	Columns []int32
	Values  []float32
}

// Take returns a matrix of the listed rows, which are so many columns wide in all.
func (s *SparseRows) Take(rows Ints, cols int) Matrix {
	return Matrix{Type: dtype.Float32, Cols: cols, Sparse: s}.Take(rows)
}

// DensePart returns the dense columns of a sparse matrix.
func (m *Matrix) DensePart() Matrix {
	dense := m.Sparse.Dense
	dense.Rows, dense.Pick, dense.Index = m.Rows, m.Pick, m.Index
	return dense
}

// Entries returns the sparse columns of row i of a sparse matrix.
func (m *Matrix) Entries(i int) (columns []int32, values []float32) {
	i = m.stored(i)
	from, to := m.Sparse.Offsets[i], m.Sparse.Offsets[i+1]
	return m.Sparse.Columns[from:to], m.Sparse.Values[from:to]
}

// stored returns the stored row that row i stands for.
func (m *Matrix) stored(i int) int {
	if m.Pick != nil {
		i = int(*(*int32)(unsafe.Add(unsafe.Pointer(m.Pick), 4*i)))
		if m.Index != nil {
			i = int(*(*int32)(unsafe.Add(unsafe.Pointer(m.Index), 4*i)))
		}
	}
	return i
}
