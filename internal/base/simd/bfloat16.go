package simd

import (
	"math"
	"unsafe"

	"github.com/klauspost/cpuid/v2"
)

// A pair is two bfloat16s in the 32 bits of one float32, the first in the low half. A product of pairs has the
// layout and the loops of one in float32, at half the depth. Every set of kernels gives it the bits of
// AVX-512's VDPBF16PS, and rounds as VCVTNE2PS2BF16 does.

// HasBFloat16 tells whether the kernels have those instructions, and do not imitate them.
func (k *Kernels) HasBFloat16() bool { return k.round != nil }

// PairsAreFaster tells whether pairs are known to multiply faster than float32s. VDPBF16PS has the rate of an FMA on
// AMD's cores, for twice the work. Intel's have not been timed.
func (k *Kernels) PairsAreFaster() bool { return k.HasBFloat16() && cpuid.CPU.VendorID == cpuid.AMD }

const (
	signBit      = 1 << 31
	exponentBits = 0xFF << 23
	quietBit     = 1 << 22
	highHalf     = 0xFFFF << 16
)

// flushed makes a subnormal number a zero of its sign.
func flushed(bits uint32) uint32 {
	if bits&exponentBits == 0 {
		return bits & signBit
	}
	return bits
}

// rounded goes to the nearest even bfloat16.
func rounded(x float32) uint16 {
	bits := flushed(math.Float32bits(x))
	if bits&^signBit > exponentBits {
		return uint16((bits | quietBit) >> 16)
	}
	return uint16((bits + 0x7FFF + bits>>16&1) >> 16)
}

// addProduct is half of VDPBF16PS: a fused multiply-add without subnormal numbers. The product is exact in
// float64, which is also so much wider than the terms that rounding their sum twice does no harm.
func addProduct(sum float32, a, b uint32) float32 {
	exact := float64(sum) + float64(math.Float32frombits(flushed(a)))*float64(math.Float32frombits(flushed(b)))
	const leastRoundedToNormal = 0x1p-126 - 0x1p-151
	if math.Abs(exact) < leastRoundedToNormal {
		return float32(math.Copysign(0, exact))
	}
	return float32(exact)
}

func sumPairProducts(t *Tile, rowOfA *float32, panel unsafe.Pointer) (sums [8]float32) {
	for k := range t.Depth {
		a := math.Float32bits(element(rowOfA, k*t.StepA))
		for j, b := range (*[8]uint32)(unsafe.Add(panel, 4*k*TileCols)) {
			sums[j] = addProduct(addProduct(sums[j], a&highHalf, b&highHalf), a<<16, b<<16)
		}
	}
	return sums
}

// Round converts a row to bfloat16.
func (k *Kernels) Round(dst []uint16, src []float32) {
	dst = dst[:len(src)]
	done := 0
	if k.round != nil && len(src) >= 32 {
		done = len(src) &^ 31
		k.round(first(dst), first(src), done)
	}
	for i := done; i < len(src); i++ {
		dst[i] = rounded(src[i])
	}
}

// SpreadPairs is Spread in pieces of TileCols, where every two rows become one row of pairs.
// An odd last row is paired with zeros.
func (k *Kernels) SpreadPairs(dst []float32, stride int, rows []*float32, n int) {
	done := 0
	if k.spreadPairs != nil && len(rows)%2 == 0 {
		done = n / TileCols
		k.spreadPairs(first(dst), stride, first(rows), len(rows), done)
	}
	for ; done*TileCols < n; done++ {
		pieces := unsafe.Slice((*[2]uint16)(unsafe.Pointer(&dst[done*stride])), (len(rows)+1)/2*TileCols)
		clear(pieces)
		for r, row := range rows {
			for j := range min(TileCols, n-done*TileCols) {
				pieces[r/2*TileCols+j][r%2] = rounded(element(row, done*TileCols+j))
			}
		}
	}
}

// SpreadsHalves tells whether SpreadHalves takes so many rows and columns.
func (k *Kernels) SpreadsHalves(rows, n int) bool {
	return k.spreadHalves != nil && rows%2 == 0 && n%TileCols == 0
}

// SpreadHalves is SpreadPairs for rows that are in bfloat16 already.
func (k *Kernels) SpreadHalves(dst []float32, stride int, rows []*uint16, n int) {
	k.spreadHalves(first(dst), stride, first(rows), len(rows), n/TileCols)
}

// RoundsCombinations tells whether Combine4Rounded takes so many columns.
func (k *Kernels) RoundsCombinations(n int) bool { return k.combine4Rounded != nil && n%64 == 0 }

// Combine4Rounded is Combine4 without Add, and then Round, for outputs that lie end to end.
func (k *Kernels) Combine4Rounded(out []uint16, n int, c *Combination) {
	k.combine4Rounded(first(out[:4*n]), n/2, n, first(c.Rows), len(c.Rows), c.Column, first(c.Weights), c.Stride)
}
