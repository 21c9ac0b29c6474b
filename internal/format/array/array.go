// Package array is what every tensor file opens as: a typed, strided view of a mapped file.
package array

import (
	"fmt"
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
)

// Array is a little-endian tensor.
type Array struct {
	Type  dtype.Type
	Shape []int
	// Strides are in elements, one for each dimension.
	Strides []int
	// Data starts at the first element.
	Data []byte
	// Scale multiplies the values of a Float8 array.
	Scale float32
	// Path names the file, for messages. Data is mapped from Offset in it, so a reader may use pread
	// instead; Offset is -1 where Data is not a part of the file.
	Path   string
	Offset int64
	// Sparse, if set, holds the rows of a matrix in place of Data. Only Slice and ReadFloat32 apply to such an array.
	Sparse *Sparse

	file *File
}

// Of views values in memory as an array in C order.
func Of[T hostmem.Number](t dtype.Type, values []T, shape ...int) Array {
	return Array{Type: t, Shape: shape, Strides: RowMajor(shape), Data: hostmem.As[byte](values), Scale: 1, Offset: -1}
}

// RowMajor returns the strides of C order.
func RowMajor(shape []int) []int {
	strides := make([]int, len(shape))
	step := 1
	for i, size := range slices.Backward(shape) {
		strides[i] = step
		step *= size
	}
	return strides
}

// Close unmaps the file, and with it every view of the array. It may be called more than once.
func (a Array) Close() {
	if a.file != nil {
		a.file.Close()
	}
	if a.Sparse != nil {
		for _, file := range a.Sparse.Files {
			file.Close()
		}
	}
}

// Len is the number of elements.
func (a Array) Len() int {
	n := 1
	for _, size := range a.Shape {
		n *= size
	}
	return n
}

// Contiguous reports whether Data holds the elements in C order, without gaps.
func (a Array) Contiguous() bool {
	if a.Sparse != nil {
		return false
	}
	for i, stride := range RowMajor(a.Shape) {
		if a.Shape[i] > 1 && a.Strides[i] != stride {
			return a.Len() == 0
		}
	}
	return true
}

// Transposed reverses the dimensions.
func (a Array) Transposed() Array {
	a.Shape, a.Strides = slices.Clone(a.Shape), slices.Clone(a.Strides)
	slices.Reverse(a.Shape)
	slices.Reverse(a.Strides)
	return a
}

// Slice keeps the rows from to to-1.
func (a Array) Slice(from, to int) Array {
	a.Shape = slices.Concat([]int{to - from}, a.Shape[1:])
	if a.Sparse != nil {
		a.Sparse = a.Sparse.slice(from, to)
		return a
	}
	return a.skip(from * a.Strides[0])
}

// Column returns one column of a matrix, as a vector.
func (a Array) Column(column int) Array {
	skipped := column * a.Strides[1]
	a.Shape, a.Strides = a.Shape[:1:1], a.Strides[:1:1]
	return a.skip(skipped)
}

// Vector returns an array shaped [N], [N,1] or [1,N] as [N].
func (a Array) Vector() (Array, error) {
	switch {
	case len(a.Shape) == 1:
		return a, nil
	case len(a.Shape) == 2 && a.Shape[1] == 1:
		return a.Column(0), nil
	case len(a.Shape) == 2 && a.Shape[0] == 1:
		return a.Transposed().Column(0), nil
	default:
		return a, fmt.Errorf("%s has shape %v, where [N] or [N 1] is expected", a.Path, a.Shape)
	}
}

func (a Array) skip(elements int) Array {
	bytes := min(elements*a.Type.Size(), len(a.Data)) // an empty view may start past the end
	a.Data = a.Data[bytes:][:Extent(a.Type, a.Shape, a.Strides)]
	if a.Offset >= 0 {
		a.Offset += int64(bytes)
	}
	return a
}

// Extent is the bytes from a tensor's first element to the end of its last. It is -1 for a size or a
// stride that is negative, or so large that the arithmetic on it could overflow.
func Extent(t dtype.Type, shape, strides []int) int {
	const limit = math.MaxInt64 >> 8
	elements, last := 1, 0
	for i, size := range shape {
		if size < 0 || strides[i] < 0 || size > limit/elements || size > 0 && strides[i] > (limit-last)/size {
			return -1
		}
		elements *= max(size, 1)
		last += max(size-1, 0) * strides[i]
	}
	if slices.Contains(shape, 0) {
		return 0
	}
	return (last + 1) * t.Size()
}
