// Package simd owns the CPU's innermost loops. Each has a portable form, which also takes the elements
// that do not fill a vector. gen/ writes the assembly, and each instruction set lists its own in a table.
// In float32, AVX2, AVX-512 and NEON give the same bits.
// Assembly cannot be pre-empted, so callers keep each call well under a millisecond.
package simd

//go:generate go -C gen run . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg simd
//go:generate go -C gen run . -out ../kernels_arm64.s -stubs ../kernels_arm64.go -pkg simd -neon

import (
	"fmt"
	"os"
	"strings"
	"unsafe"
)

// Kernels is the table of one instruction set. Where an entry is nil, the portable loop runs.
type Kernels struct {
	// name is for RGAT_KERNELS, and title for people.
	name, title string

	// tilings are by Format, the widest tile first. The last is one panel wide.
	tilings [formats][]tiling

	// These pack the operands of a product.
	spread16, spread6, spreadPairs func(dst *float32, stride int, rows **float32, count, pieces int)
	spreadHalves                   func(dst *float32, stride int, rows **uint16, count, pieces int)
	transpose8                     func(dst *float32, rows *[8]*float32, n int)
	round                          func(dst *uint16, src *float32, n int)
	quantize                       func(dst *float32, stride int, src *float32, n, blocks int)
	codes                          codes

	dot      func(x, y *float32, n int) float32
	dotParts func(out *float32, outStride int, rows **float32, count, column int, y *float32, stride, n int)
	dotFours func(out *float32, outStride int, rows **float32, count, column int, y *float32, stride int)
	// dot4 is by the number of rows.
	dot4                   []dot4Kernel
	combine                func(out *float32, n int, rows **float32, count, column int, weights *float32, weightStride int, add bool)
	combine4, combineParts func(out *float32, stride, n int, rows **float32, count, column int, weights *float32, weightStride int, add bool)
	combine4Rounded        func(out *uint16, stride, n int, rows **float32, count, column int, weights *float32, weightStride int)
	exponents4             func(exps, scores, own *float32, offsets *int32, dsts, stride int, slope float32)
	shares4                func(scores, exps *float32, offsets *int32, dsts, stride int)
	softmaxBackward4       func(d, dOwn, saved *float32, offsets *int32, dsts, stride int, negatedSlope float32)

	noise            func(out *uint16, n int, roundKeys *[20]uint32, id uint32)
	exp              func(x *float32, n int, least float32)
	activate         func(out, in *float32, noise *uint16, n int, threshold uint32, gain, slope float32)
	activateBackward func(dIn, dOut, out *float32, n int, positive, negative float32)
	adam             func(p, g, m, v *float32, n int, beta1, rest1, beta2, rest2, epsilon, stepSize, correction float32)

	decodeHalves, decodeBFloat16 func(dst *float32, src *uint16, n int)
	encodeHalves                 func(dst *uint16, src *float32, n int)
	decodeEighths                func(dst *float32, src *uint8, n int, scale256 float32)

	touch     func(table *byte, size, last int, indices *int32, n int)
	touchEach func(addresses *uintptr, n int)
	touchRows func(rows **float32, count, bytes int)
	stream    func(dst *byte, stride int, src **byte, groups, n int)
}

// Portable has no assembly.
var Portable = &Kernels{name: "portable", title: "portable", codes: unsignedCodes}

// Sets are those that this processor runs, from Portable to the fastest.
var Sets = append([]*Kernels{Portable}, assemblySets()...)

// Best is the set that the environment variable RGAT_KERNELS names, or else the fastest.
// ErrKernels is set if the variable names none that this processor runs.
var Best, ErrKernels = choose(os.Getenv("RGAT_KERNELS"), Sets)

func choose(name string, sets []*Kernels) (*Kernels, error) {
	var names []string
	for _, set := range sets {
		if set.name == name {
			return set, nil
		}
		names = append(names, set.name)
	}
	fastest := sets[len(sets)-1]
	if name == "" {
		return fastest, nil
	}
	return fastest, fmt.Errorf("RGAT_KERNELS is %q, but this processor runs only %s", name, strings.Join(names, ", "))
}

// Name is the set's value of RGAT_KERNELS.
func (k *Kernels) Name() string { return k.name }

func (k *Kernels) String() string { return k.title }

// vectored is how many of n elements a kernel of 8 lanes takes.
func vectored(present bool, n int) int {
	if present {
		return n &^ 7
	}
	return 0
}

// inFours is how many of n elements a kernel of 4 lanes takes.
func inFours(present bool, n int) int {
	if present {
		return n &^ 3
	}
	return 0
}

// ref is p for a kernel. None keeps a pointer, but the compiler cannot see that through a table,
// and would move the callers' variables to the heap.
// Nothing may be called while the address is an integer, as the stack could move. The checks of -race would be such a call.
//
//go:nocheckptr
//go:norace
func ref[T any](p *T) *T {
	address := uintptr(unsafe.Pointer(p))
	return *(**T)(unsafe.Pointer(&address))
}

// first is ref for a slice's first element.
func first[T any](list []T) *T { return ref(&list[0]) }

func element(row *float32, i int) float32 {
	return *(*float32)(unsafe.Add(unsafe.Pointer(row), 4*i))
}
