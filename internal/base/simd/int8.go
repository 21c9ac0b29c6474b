package simd

import (
	"math"
	"unsafe"
)

// A quad is four 8-bit integers in the 32 bits of one float32. A product of quads has the layout and the loops of one in
// float32, at a quarter of the depth. It takes one block of the depth at a time, in which
//
//	a row of A is scale·(code − zero), and is followed by its scale and zero;
//	a column of B is scale·code, and its panel is followed by a line of scales and a line of the codes' totals.
//
// The sums of codes are exact, and so every kernel gives the bits of the portable loop.

// QuadBlock is the elements that share a scale. Their sums stay below 2^24, and so are exact in float32 too.
const QuadBlock = 256

// QuadStride is the float32s from one block of a row to the next.
const QuadStride = QuadBlock/4 + 16

// QuadDepth is the quads of a block of n elements, which is filled up with zeros.
func QuadDepth(n int) int { return (n + 15) / 16 * 4 }

// codes are the integers that a set's products take.
type codes struct {
	// lowest is the first of the 256 codes of A.
	lowest int32
	// largestWeight bounds the magnitude of B's.
	largestWeight float32
}

var (
	unsignedCodes = codes{lowest: 0, largestWeight: 127}
	// narrowCodes are for AVX2's VPMADDUBSW, which saturates a sum of two products at 16 bits.
	narrowCodes = codes{lowest: 0, largestWeight: 63}
)

// WeightBits is 8, or 7 for a set whose products would overflow with 8.
func (k *Kernels) WeightBits() int {
	if k.codes == narrowCodes {
		return 7
	}
	return 8
}

// Quantize turns a row of A into blocks of quads, which lie QuadStride apart.
func (k *Kernels) Quantize(dst, src []float32) {
	whole, rest := len(src)/QuadBlock, len(src)%QuadBlock
	if whole > 0 {
		k.quantizeBlocks(dst, src, QuadBlock, whole)
	}
	if rest == 0 {
		return
	}
	dst, src = dst[whole*QuadStride:], src[whole*QuadBlock:]
	if rest%16 != 0 {
		var padded [QuadBlock]float32
		copy(padded[:], src)
		src = padded[:]
	}
	k.quantizeBlocks(dst, src, 4*QuadDepth(rest), 1)
}

func (k *Kernels) quantizeBlocks(dst, src []float32, n, blocks int) {
	dst = dst[:(blocks-1)*QuadStride+n/4+4] // the assembly keeps two more numbers after the zero
	if k.quantize != nil {
		k.quantize(first(dst), QuadStride, first(src), n, blocks)
		return
	}
	for block := range blocks {
		k.codes.quantize(dst[block*QuadStride:], src[block*n:][:n])
	}
}

// quantize spreads the codes evenly from the least element to the largest, and gives zero a code of its own.
func (c codes) quantize(dst, src []float32) {
	var low, high float32
	for _, x := range src {
		low, high = min(low, x), max(high, x)
	}
	span := high - low + 0x1p-100
	inverse := 255 / span
	nearest := func(x float32) int32 { return int32(math.RoundToEven(float64(x * inverse))) }
	zero, out := c.lowest-nearest(low), bytesOf(dst)
	for i, x := range src {
		out[i] = byte(min(nearest(x)+zero, c.lowest+255))
	}
	dst[len(src)/4], dst[len(src)/4+1] = span*(1.0/255), float32(zero)
}

// QuantizeColumn sets column j of a panel from one block of weights.
func (k *Kernels) QuantizeColumn(panel []float32, j int, weights []float32) {
	var largest float32
	for _, w := range weights {
		largest = max(largest, w, -w)
	}
	scale := (largest + 0x1p-100) / k.codes.largestWeight
	depth, total, out := QuadDepth(len(weights)), 0, bytesOf(panel)
	for i := range 4 * depth {
		code := 0
		if i < len(weights) {
			code = int(math.RoundToEven(float64(weights[i] / scale)))
		}
		out[4*(i/4*TileCols+j)+i%4], total = byte(code), total+code
	}
	panel[depth*TileCols+j], panel[(depth+1)*TileCols+j] = scale, float32(total)
}

func (c codes) sumQuadProducts(t *Tile, rowOfA *float32, panel unsafe.Pointer) (sums [8]float32) {
	var exact [8]int32
	for i, code := range bytesOf(unsafe.Slice(rowOfA, t.Depth)) {
		a := int32(code)
		if c.lowest < 0 {
			a = int32(int8(code))
		}
		for j, quad := range (*[8][4]int8)(unsafe.Add(panel, i/4*4*TileCols)) {
			exact[j] += a * int32(quad[i%4])
		}
	}
	scale, zero := element(rowOfA, t.Depth), int32(element(rowOfA, t.Depth+1))
	for j, sum := range exact {
		after := func(line int) float32 { return element((*float32)(panel), (t.Depth+line)*TileCols+j) }
		sums[j] = float32(float32(sum-zero*int32(after(1))) * after(0) * scale)
	}
	return sums
}

func bytesOf(values []float32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), 4*len(values))
}
