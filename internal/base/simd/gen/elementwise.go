package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type addresser = func(base reg.Register, size uint8) Mem

// noise runs Philox4x32-10 on four counters at a time. Each 32-bit word has a 64-bit lane, whose
// upper half VPMULUDQ ignores.
func noise() {
	order := GLOBL("blockOrder", RODATA|NOPTR) // so that unpacking puts the blocks in order
	for lane, block := range []uint64{0, 2, 1, 3} {
		DATA(8*lane, U64(block))
	}
	function("noiseV256", "func(out *uint16, n int, roundKeys *[20]uint32, id uint32)")
	out, keys, id, index := word("out"), word("roundKeys"), splat("id"), load(order)
	factor0, factor1, four := constant(0xD2511F53), constant(0xCD9E8D57), constant(4)
	while("blocks", word("n"), 32, func() {
		x := append([]reg.VecVirtual{index, id}, zeros(2)...)
		for round := range 10 {
			mix := func(product, other reg.VecVirtual, key int) reg.VecVirtual {
				high, mask := YMM(), YMM()
				VPBROADCASTD(Mem{Base: keys, Disp: 4 * (2*round + key)}, mask)
				VPXOR(other, mask, mask)
				VPSRLQ(U8(32), product, high)
				VPXOR(mask, high, high)
				return high
			}
			p0, p1 := YMM(), YMM()
			VPMULUDQ(factor0, x[0], p0)
			VPMULUDQ(factor1, x[2], p1)
			x = []reg.VecVirtual{mix(p1, x[1], 0), p1, mix(p0, x[3], 1), p0}
		}
		for half := 0; half < 4; half += 2 {
			VPSLLQ(U8(32), x[half+1], x[half+1])
			VPBLENDD(U8(0xAA), x[half+1], x[half], x[half])
		}
		VPUNPCKLQDQ(x[2], x[0], x[1])
		VPUNPCKHQDQ(x[2], x[0], x[3])
		VMOVDQU(x[1], Mem{Base: out})
		VMOVDQU(x[3], Mem{Base: out, Disp: 32})
		VPADDD(four, index, index)
		ADDQ(U8(64), out)
	})
	leave()
}

// exp splits x into n·ln 2 + r, and multiplies 2^n by the Taylor series of e^r.
func exp() {
	const less, degree, ln2High = 1, 7, 355.0 / 512 // n·ln2High is exact
	function("expV256", "func(x *float32, n int, least float32)")
	number := func(value float64) reg.VecVirtual { return constant(math.Float32bits(float32(value))) }
	x, least := word("x"), splat("least")
	log2E, high, low := number(math.Log2E), number(ln2High), number(math.Ln2-ln2High)
	terms := []reg.VecVirtual{number(1)} // both of the first two
	for k := 2; k <= degree; k++ {
		terms = append(terms, number(1/math.Gamma(float64(k+1))))
	}
	each(func(at addresser) {
		r, n, sum, tiny := load(at(x, 4)), YMM(), YMM(), YMM()
		VCMPPS(U8(less), least, r, tiny)
		VMULPS(log2E, r, n)
		VROUNDPS(U8(0), n, n)
		VFNMADD231PS(high, n, r)
		VFNMADD231PS(low, n, r)
		VMOVAPS(terms[degree-1], sum)
		for k := degree - 1; k >= 0; k-- {
			VFMADD213PS(terms[max(k-1, 0)], r, sum)
		}
		VCVTPS2DQ(n, n)
		VPSLLD(U8(23), n, n)
		VPADDD(terms[0], n, n)
		VMULPS(n, sum, sum)
		VANDNPS(sum, tiny, sum)
		VMOVUPS(sum, at(x, 4))
	})
}

func activate() {
	const lessOrEqual = 2
	function("activateV256", "func(out, in *float32, noise *uint16, n int, threshold uint32, gain, slope float32)")
	out, in, noise := word("out"), word("in"), word("noise")
	threshold, gain, slope := splat("threshold"), splat("gain"), splat("slope")
	sign, zero := constant(1<<31), zeros(1)[0]
	each(func(at addresser) {
		x, y, negative, dropped := load(at(in, 4)), YMM(), YMM(), YMM()
		VMULPS(slope, x, y)
		VMAXPS(x, y, y)
		VMULPS(gain, y, y)
		VCMPPS(U8(lessOrEqual), zero, x, negative)
		VANDPS(sign, negative, negative)
		VORPS(negative, y, y)
		VPMOVZXWD(at(noise, 2), dropped)
		VPCMPGTD(dropped, threshold, dropped)
		VANDNPS(y, dropped, y)
		VMOVUPS(y, at(out, 4))
	})
}

func activateBackward() {
	function("activateBackwardV256", "func(dIn, dOut, out *float32, n int, positive, negative float32)")
	dIn, dOut, out := word("dIn"), word("dOut"), word("out")
	positive, negative, zero := splat("positive"), splat("negative"), zeros(1)[0]
	each(func(at addresser) {
		y, factor := load(at(out, 4)), YMM()
		VBLENDVPS(y, negative, positive, factor)
		VMULPS(at(dOut, 4), factor, factor)
		VPCMPEQD(zero, y, y)
		VANDNPS(factor, y, factor)
		VMOVUPS(factor, at(dIn, 4))
	})
}

func adam() {
	function("adamV256", "func(p, gradients, m, v *float32, n int, beta1, rest1, beta2, rest2, epsilon, stepSize, correction float32)")
	p, g, m, v := word("p"), word("gradients"), word("m"), word("v")
	beta1, rest1, beta2, rest2 := splat("beta1"), splat("rest1"), splat("beta2"), splat("rest2")
	epsilon, stepSize, correction := splat("epsilon"), splat("stepSize"), splat("correction")
	each(func(at addresser) {
		gradient, mean, variance := load(at(g, 4)), YMM(), YMM()
		VMULPS(at(m, 4), beta1, mean)
		VFMADD231PS(gradient, rest1, mean)
		VMOVUPS(mean, at(m, 4))
		VMULPS(gradient, gradient, gradient)
		VMULPS(at(v, 4), beta2, variance)
		VFMADD231PS(gradient, rest2, variance)
		VMOVUPS(variance, at(v, 4))
		VSQRTPS(variance, variance)
		VFMADD213PS(epsilon, correction, variance)
		VDIVPS(variance, mean, mean)
		VFNMADD213PS(at(p, 4), stepSize, mean)
		VMOVUPS(mean, at(p, 4))
	})
}

func decodeHalves() {
	function("decodeHalvesV256", "func(dst *float32, src *uint16, n int)")
	dst, src := word("dst"), word("src")
	each(func(at addresser) {
		v := YMM()
		VCVTPH2PS(at(src, 2), v)
		VMOVUPS(v, at(dst, 4))
	})
}

func encodeHalves() {
	const nearestEven = 0
	function("encodeHalvesV256", "func(dst *uint16, src *float32, n int)")
	dst, src := word("dst"), word("src")
	each(func(at addresser) { VCVTPS2PH(U8(nearestEven), load(at(src, 4)), at(dst, 2)) })
}

// decodeEighths reads an E4M3 number as the float16 with the same bits, which is 256 times smaller.
func decodeEighths() {
	function("decodeEighthsV256", "func(dst *float32, src *uint8, n int, scale256 float32)")
	dst, src, scale := word("dst"), word("src"), splat("scale256")
	keep, nan := constant(0xBF80BF80), constant(0x3F803F80)
	each(func(at addresser) {
		halves, isNaN, v := XMM(), XMM(), YMM()
		VPMOVSXBW(at(src, 1), halves)
		VPSLLW(U8(7), halves, halves)
		VPAND(nan.AsX(), halves, isNaN)
		VPCMPEQW(nan.AsX(), isNaN, isNaN)
		VPAND(keep.AsX(), halves, halves)
		VPOR(isNaN, halves, halves)
		VCVTPH2PS(halves, v)
		VMULPS(scale, v, v)
		VMOVUPS(v, at(dst, 4))
	})
}
