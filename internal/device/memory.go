package device

import (
	"unsafe"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
)

// Buffer is a range of bytes in a device's address space.
type Buffer struct {
	Ptr  unsafe.Pointer
	Size int
}

// HostBuffer wraps host memory, for a device that SharesHostMemory.
func HostBuffer[T hostmem.Number](values []T) Buffer {
	bytes := hostmem.As[byte](values)
	return Buffer{unsafe.Pointer(unsafe.SliceData(bytes)), len(bytes)}
}

// Slice returns bytes from to to.
func (b Buffer) Slice(from, to int) Buffer {
	return Buffer{offset(b.Ptr, from, to-from), to - from}
}

// Bytes views a buffer that the host can read.
func (b Buffer) Bytes() []byte { return unsafe.Slice((*byte)(b.Ptr), b.Size) }

// Ints views the buffer as 32-bit integers.
func (b Buffer) Ints() Ints { return Ints{b.Ptr, b.Size / 4} }

// Matrix views the start of the buffer as rows without padding.
func (b Buffer) Matrix(t dtype.Type, rows, cols int) Matrix {
	return Matrix{Ptr: b.Ptr, Type: t, Rows: rows, Cols: cols, Stride: cols}
}

// offset never points past the end of an allocation, which Go forbids for its own memory.
func offset(base unsafe.Pointer, bytes, remaining int) unsafe.Pointer {
	if remaining == 0 || base == nil {
		return base
	}
	return unsafe.Add(base, bytes)
}

// Ints is a list of 32-bit integers in a device's address space.
type Ints struct {
	Ptr unsafe.Pointer
	Len int
}

// Slice returns elements from to to.
func (v Ints) Slice(from, to int) Ints { return v.Buffer().Slice(4*from, 4*to).Ints() }

// Buffer returns the list's bytes.
func (v Ints) Buffer() Buffer { return Buffer{v.Ptr, 4 * v.Len} }

// Values views a list that the host can read.
func (v Ints) Values() []int32 { return unsafe.Slice((*int32)(v.Ptr), v.Len) }

// Matrix is a view of rows in a device's address space. Row i is the stored row Index[Pick[i]],
// where a nil list stands for the identity. Two lists let a relation pick among a batch's nodes,
// which are themselves rows of a table that is read in place.
type Matrix struct {
	Ptr        unsafe.Pointer
	Type       dtype.Type
	Rows, Cols int
	// Stride is the elements from one stored row to the next; 0 repeats one row.
	Stride int
	// Scale multiplies the values of a Float8 matrix.
	Scale       float32
	Pick, Index *int32
	// Sparse, if set, holds the stored rows in place of Ptr. Such a matrix comes from SparseRows.Take.
	Sparse *SparseRows
}

// Present distinguishes a matrix from the zero value, which leaves an optional argument out.
func (m Matrix) Present() bool { return m.Type != 0 }

// Take returns the listed rows of m, which may be the result of at most one other Take.
func (m Matrix) Take(rows Ints) Matrix {
	if m.Index != nil {
		panic("device: a third level of row indices")
	}
	m.Rows, m.Pick, m.Index = rows.Len, (*int32)(rows.Ptr), m.Pick
	return m
}

// Slice returns rows from to to.
func (m Matrix) Slice(from, to int) Matrix {
	m.Rows = to - from
	if m.Pick != nil {
		m.Pick = (*int32)(offset(unsafe.Pointer(m.Pick), 4*from, m.Rows))
	} else {
		m.Ptr = offset(m.Ptr, from*m.Stride*m.Type.Size(), m.Rows)
	}
	return m
}

// Columns returns columns from to to.
func (m Matrix) Columns(from, to int) Matrix {
	m.Cols = to - from
	m.Ptr = offset(m.Ptr, from*m.Type.Size(), m.Cols*m.Rows)
	return m
}

// Repeat returns the first row of a matrix without row indices, so many times.
func (m Matrix) Repeat(rows int) Matrix {
	m.Rows, m.Stride = rows, 0
	return m
}

// Buffer returns the bytes from the first element to the last, of a matrix without row indices.
func (m Matrix) Buffer() Buffer {
	if m.Rows == 0 {
		return Buffer{m.Ptr, 0}
	}
	return Buffer{m.Ptr, ((m.Rows-1)*m.Stride + m.Cols) * m.Type.Size()}
}

// Row returns the address of row i, for a matrix whose indices the host can read.
func (m *Matrix) Row(i int) unsafe.Pointer {
	return unsafe.Add(m.Ptr, m.stored(i)*m.Stride*m.Type.Size())
}
