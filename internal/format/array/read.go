package array

import (
	"math"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
)

// NotInteger is what a NaN, an infinity or a fraction reads as where an integer is wanted. Being
// negative, it fails every check of an id or a label.
const NotInteger = math.MinInt64

// Int64 returns one element of a vector.
func (a Array) Int64(i int) int64 {
	var value [1]int64
	a.ReadInt64(value[:], i)
	return value[0]
}

// ReadInt64 fills dst with a vector's elements, starting at from.
func (a Array) ReadInt64(dst []int64, from int) {
	stride := a.Strides[0]
	if !a.Type.IsFloat() {
		readIntegers(dst, a, from*stride, stride)
		return
	}
	for i := range dst {
		value := a.float((from + i) * stride)
		dst[i] = NotInteger
		if value == math.Trunc(value) && math.Abs(value) < 1<<62 {
			dst[i] = int64(value)
		}
	}
}

// ReadFloat32 fills dst, in C order, with whole rows starting at row from.
func (a Array) ReadFloat32(dst []float32, from int) {
	switch {
	case len(dst) == 0:
	case a.Sparse != nil:
		a.Sparse.expand(dst, from)
	case len(a.Shape) == 0:
		a.readFloats(dst, 0, 1)
	case len(a.Shape) == 1:
		a.readFloats(dst, from*a.Strides[0], a.Strides[0])
	case a.Contiguous():
		a.readFloats(dst, from*(a.Len()/a.Shape[0]), 1)
	default:
		row := a
		row.Shape, row.Strides = a.Shape[1:], a.Strides[1:]
		width := row.Len()
		for i := range len(dst) / width {
			row.Data = a.Data[(from+i)*a.Strides[0]*a.Type.Size():]
			row.ReadFloat32(dst[i*width:][:width], 0)
		}
	}
}

func (a Array) readFloats(dst []float32, first, stride int) {
	switch {
	case !a.Type.IsFloat():
		readIntegers(dst, a, first, stride)
	case stride == 1:
		dtype.Decode(dst, a.Data[first*a.Type.Size():], a.Type, a.Scale)
	default:
		for i := range dst {
			dst[i] = float32(a.float(first + i*stride))
		}
	}
}

func (a Array) float(element int) float64 {
	switch a.Type {
	case dtype.Float64:
		return hostmem.As[float64](a.Data)[element]
	case dtype.Float32:
		return float64(hostmem.As[float32](a.Data)[element])
	default:
		var value [1]float32
		dtype.Decode(value[:], a.Data[element*a.Type.Size():], a.Type, a.Scale)
		return float64(value[0])
	}
}

func readIntegers[To int64 | float32](dst []To, a Array, first, stride int) {
	switch a.Type {
	case dtype.Int64:
		convert[int64](dst, a.Data, first, stride)
	case dtype.Int32:
		convert[int32](dst, a.Data, first, stride)
	case dtype.Int16:
		convert[int16](dst, a.Data, first, stride)
	case dtype.Int8:
		convert[int8](dst, a.Data, first, stride)
	case dtype.Uint64:
		convert[uint64](dst, a.Data, first, stride)
	case dtype.Uint32:
		convert[uint32](dst, a.Data, first, stride)
	case dtype.Uint16:
		convert[uint16](dst, a.Data, first, stride)
	default:
		convert[uint8](dst, a.Data, first, stride)
	}
}

func convert[From hostmem.Number, To int64 | float32](dst []To, data []byte, first, stride int) {
	src := hostmem.As[From](data)
	for i := range dst {
		dst[i] = To(src[first+i*stride])
	}
}
