package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The layouts and formulas are those of package simd's int8.go.

func addQuadProducts(x, y, sum Op) { VPDPBUSD(x, y, sum) }

// quadTile is for a set with an instruction that adds four products of bytes to each lane.
func quadTile(name string, rows int, add accumulator) {
	s := newTiles(name, rows, narrow, quads)
	s.eachQuad(func(sums []reg.VecVirtual, k reg.Register, ahead int) {
		s.step(sums, k, ahead, s.rowOfB(ahead), asLoaded, add)
	})
}

// quadTileAVX2 goes through 16-bit sums of two products, which 7-bit weights cannot overflow.
// Half of B's row stays in memory, for lack of a register.
func quadTileAVX2(rows int) {
	s := newTiles("QuadsAVX2", rows, narrow, quads)
	ones := constant(0x00010001)
	s.eachQuad(func(sums []reg.VecVirtual, k reg.Register, ahead int) {
		values := []Op{load(s.rowOfB(ahead)[0]), s.rowOfB(ahead)[1]}
		for row, a := range s.a {
			factor := narrow.broadcast(Mem{Base: a, Index: k, Scale: 4, Disp: 4 * ahead})
			for v, products := range []reg.VecVirtual{YMM(), factor} {
				VPMADDUBSW(values[v], factor, products)
				VPMADDWD(ones, products, products)
				VPADDD(products, sums[2*row+v], sums[2*row+v])
			}
		}
	})
}

// eachQuad is the frame of a kernel of 256 bits around one step of the depth, which is a multiple of 4.
func (s *tiles) eachQuad(step func(sums []reg.VecVirtual, k reg.Register, ahead int)) {
	const unrolled = 4
	s.eachPanel(func(sums []reg.VecVirtual, k, depth, near, far reg.Register) {
		while("four", depth, unrolled, func() {
			s.fetchAndAdvance(near, far, unrolled)
			for u := range unrolled {
				step(sums, k, u)
			}
			ADDQ(U8(unrolled), k)
			ADDQ(U32(unrolled*panelBytes), s.b)
		})
		s.scale(sums, k, s.rowOfB)
	})
}

// scale turns integer sums into float32, once k and the panels have reached the end of the depth.
func (s *tiles) scale(sums []reg.VecVirtual, k reg.Register, rowOfB func(ahead int) []Mem) {
	scales, totals := rowOfB(0), rowOfB(1)
	for row, a := range s.a {
		scale, zero := s.vectors.broadcast(Mem{Base: a, Index: k, Scale: 4}), s.vectors.broadcast(Mem{Base: a, Index: k, Scale: 4, Disp: 4})
		for v, sum := range sums[row*len(scales):][:len(scales)] {
			VCVTDQ2PS(sum, sum)
			VFNMADD231PS(totals[v], zero, sum)
			VMULPS(scales[v], sum, sum)
			VMULPS(scale, sum, sum)
		}
	}
	ADDQ(U8(panelBytes), s.b)
}

// packBytes stores two vectors of integers as 16 bytes, which pack saturates.
func packBytes(pack func(...Op)) func(codes []reg.VecVirtual, dst Mem) {
	return func(codes []reg.VecVirtual, dst Mem) {
		for _, v := range codes {
			high := XMM()
			VEXTRACTF128(U8(1), v, high)
			VPACKSSDW(high, v.AsX(), v.AsX())
		}
		pack(codes[1].AsX(), codes[0].AsX(), codes[0].AsX())
		VMOVUPS(codes[0].AsX(), dst)
	}
}

// quantize turns blocks of n numbers, a multiple of 16, into codes from lowest on. Stride counts float32s.
// It finds the range with integer comparisons, which let no NaN slip through.
func quantize(name string, v vectors, lowest int32, store func(codes []reg.VecVirtual, dst Mem)) {
	function(name, "func(dst *float32, stride int, src *float32, n, blocks int)")
	number := func(x float32) reg.VecVirtual { return v.constant(math.Float32bits(x)) }
	dst, src := word("dst"), word("src")
	steps, step, least, first := number(255), number(1.0/255), number(0x1p-100), v.constant(uint32(lowest))
	sign := v.constant(1 << 31)
	while("block", word("blocks"), 1, func() {
		high, low, at := v.zeros(1)[0], v.next(), GP64()
		VMOVAPS(sign, low)
		MOVQ(src, at)
		while("range", word("n"), 16, func() {
			for i := range 64 / v.bytes {
				x := v.load(Mem{Base: at, Disp: v.bytes * i})
				VPMAXSD(x, high, high)
				VPMAXUD(x, low, low)
			}
			ADDQ(U8(64), at)
		})
		spreadLargest(v, high, VPMAXSD)
		spreadLargest(v, low, VPMAXUD)
		scale, inverse, zero := high, v.next(), v.next()
		VSUBPS(low, high, scale)
		VADDPS(least, scale, scale)
		VDIVPS(scale, steps, inverse)
		VMULPS(step, scale, scale)
		VMULPS(inverse, low, low)
		VCVTPS2DQ(low, low)
		VPSUBD(low, first, zero)
		MOVQ(dst, at)
		while("code", word("n"), 16, func() {
			codes := make([]reg.VecVirtual, 64/v.bytes)
			for i := range codes {
				codes[i] = v.next()
				VMULPS(Mem{Base: src, Disp: v.bytes * i}, inverse, codes[i])
				VCVTPS2DQ(codes[i], codes[i])
				VPADDD(zero, codes[i], codes[i])
			}
			store(codes, Mem{Base: at})
			ADDQ(U8(64), src)
			ADDQ(U8(16), at)
		})
		VCVTDQ2PS(zero, zero)
		VMOVSS(scale.AsX(), Mem{Base: at})
		VMOVSS(zero.AsX(), Mem{Base: at, Disp: 4})
		LEAQ(Mem{Base: dst, Index: word("stride"), Scale: 4}, dst)
	})
	leave()
}

// spreadLargest sets every lane of x to the largest.
func spreadLargest(v vectors, x reg.VecVirtual, larger func(...Op)) {
	other := v.next()
	if v.bytes == 64 {
		VEXTRACTF64X4(U8(1), x, other.AsY())
		larger(other.AsY(), x.AsY(), x.AsY())
	}
	VEXTRACTF128(U8(1), x.AsY(), other.AsX())
	larger(other.AsX(), x.AsX(), x.AsX())
	for _, order := range []U8{swapHalves, swapNeighbours} {
		VPSHUFD(order, x.AsX(), other.AsX())
		larger(other.AsX(), x.AsX(), x.AsX())
	}
	VPBROADCASTD(x.AsX(), x)
}

// Orders for VPSHUFD.
const swapHalves, swapNeighbours = 0x4E, 0xB1
