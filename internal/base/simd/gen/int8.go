package main

import (
	"fmt"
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
// All the ranges are found first, so that the long waits for their scales overlap.
func quantize(name string, v vectors, lowest int32, store func(codes []reg.VecVirtual, dst Mem)) {
	function(name, "func(dst *float32, stride int, src *float32, n, blocks int)")
	// After a block's codes come its scale, its zero, and for the second pass the scale's inverse and the zero as an integer.
	after := func(dst reg.Register, i int) Mem { return Mem{Base: dst, Index: word("n"), Scale: 1, Disp: 4 * i} }
	eachBlock := func(label string, body func(dst, src reg.Register)) {
		dst, src := word("dst"), word("src")
		while(label, word("blocks"), 1, func() {
			body(dst, src)
			LEAQ(Mem{Base: dst, Index: word("stride"), Scale: 4}, dst)
		})
	}
	number := func(x float32) reg.Register { return narrow.constant(math.Float32bits(x)).AsX() }
	steps, step, least, first := number(255), number(1.0/255), number(0x1p-100), narrow.constant(uint32(lowest)).AsX()
	sign := v.constant(1 << 31)
	eachBlock("scales", func(dst, src reg.Register) {
		low, high := blockRange(v, src, sign)
		scale, inverse, zero := XMM(), XMM(), XMM()
		VSUBPS(low, high, scale)
		VADDPS(least, scale, scale)
		VDIVPS(scale, steps, inverse)
		VMULPS(step, scale, scale)
		VMULPS(inverse, low, low)
		VCVTPS2DQ(low, low)
		VPSUBD(low, first, low)
		VCVTDQ2PS(low, zero)
		place := after(dst, 0)
		for i, value := range []Op{scale, zero, inverse, low} {
			VMOVSS(value, place.Offset(4*i))
		}
	})
	eachBlock("codes", func(dst, src reg.Register) {
		inverse, zero, at := v.broadcast(after(dst, 2)), v.broadcast(after(dst, 3)), GP64()
		MOVQ(dst, at)
		eachLine("code", src, func(line Mem, i int) {
			codes := make([]reg.VecVirtual, 64/v.bytes)
			for j := range codes {
				codes[j] = v.next()
				VMULPS(line.Offset(v.bytes*j), inverse, codes[j])
				VCVTPS2DQ(codes[j], codes[j])
				VPADDD(zero, codes[j], codes[j])
			}
			store(codes, Mem{Base: at, Disp: 16 * i})
		}, func(lines int) { ADDQ(U8(16*lines), at) })
	})
	leave()
}

// eachLine moves src past the argument n's numbers, four cache lines at a time while it can.
func eachLine(label string, src reg.Register, body func(line Mem, i int), advance func(lines int)) {
	n := word("n")
	for _, lines := range []int{4, 1} {
		while(fmt.Sprint(label, lines), n, uint32(16*lines), func() {
			for i := range lines {
				body(Mem{Base: src, Disp: 64 * i}, i)
			}
			ADDQ(U32(64*lines), src)
			advance(lines)
		})
	}
}

// blockRange returns the least and the largest of zero and a block. It compares them as integers, which lets no NaN slip through.
func blockRange(v vectors, src reg.Register, sign reg.VecVirtual) (low, high reg.Register) {
	highs, lows := v.zeros(2), []reg.VecVirtual{v.next(), v.next()}
	VMOVAPS(sign, lows[0])
	VMOVAPS(sign, lows[1])
	eachLine("range", src, func(line Mem, i int) {
		for j := range 64 / v.bytes {
			x, chain := v.load(line.Offset(v.bytes*j)), (i+j)%2
			VPMAXSD(x, highs[chain], highs[chain])
			VPMAXUD(x, lows[chain], lows[chain])
		}
	}, func(int) {})
	return largestLane(v, lows, VPMAXUD), largestLane(v, highs, VPMAXSD)
}

// largestLane returns the largest lane of two vectors.
func largestLane(v vectors, both []reg.VecVirtual, larger func(...Op)) reg.Register {
	x, other := both[0], both[1]
	larger(other, x, x)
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
	return x.AsX()
}

// Orders for VPSHUFD.
const swapHalves, swapNeighbours = 0x4E, 0xB1
