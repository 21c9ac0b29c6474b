package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These kernels take four heads at once, of tables whose rows lie stride elements apart.
const softmaxArguments = "offsets *int32, dsts, stride int"

// edgeLoop runs body over one destination's edges; at gives the address of the edge's row in a table.
type edgeLoop func(label string, body func(at func(table reg.Register) Mem))

// eachDst runs body for each destination; at gives the address of the destination's row in a table.
func eachDst(body func(at func(table reg.Register) Mem, eachEdge edgeLoop)) {
	offsets, stride, dst, first := word("offsets"), word("stride"), counter(), counter()
	while("dst", word("dsts"), 1, func() {
		count, from, edge := GP64(), GP64(), GP64()
		MOVL(Mem{Base: offsets}, from.As32())
		MOVL(Mem{Base: offsets, Disp: 4}, count.As32())
		SUBQ(from, count)
		body(rowAt(dst), func(label string, body func(at func(reg.Register) Mem)) {
			left := GP64()
			MOVQ(count, left)
			MOVQ(first, edge)
			while(label, left, 1, func() {
				body(rowAt(edge))
				ADDQ(stride, edge)
			})
		})
		MOVQ(edge, first)
		ADDQ(stride, dst)
		ADDQ(U8(4), offsets)
	})
	leave()
}

func rowAt(element reg.Register) func(table reg.Register) Mem {
	return func(table reg.Register) Mem { return Mem{Base: table, Index: element, Scale: 4} }
}

// exponents4 may pass over a NaN for the largest, but leaves it in exps, from where it spoils the total.
func exponents4() {
	function("exponents4V256", "func(exps, scores, own *float32, "+softmaxArguments+", slope float32)")
	exps, scores, owns := word("exps"), word("scores"), word("own")
	slope, least := splat("slope").AsX(), constant(math.Float32bits(float32(math.Inf(-1)))).AsX()
	eachDst(func(at func(reg.Register) Mem, eachEdge edgeLoop) {
		own, largest := four.load(at(owns)), XMM()
		VMOVAPS(least, largest)
		eachEdge("largest", func(at func(reg.Register) Mem) {
			score, leaky := XMM(), XMM()
			VADDPS(at(scores), own, score)
			VMOVUPS(score, at(scores))
			VMULPS(slope, score, leaky)
			VMAXPS(score, leaky, leaky)
			VMOVUPS(leaky, at(exps))
			VMAXPS(leaky, largest, largest)
		})
		eachEdge("shift", func(at func(reg.Register) Mem) {
			exponent := four.load(at(exps))
			VSUBPS(largest, exponent, exponent)
			VMOVUPS(exponent, at(exps))
		})
	})
}

func shares4() {
	const lessOrEqual = 2
	function("shares4V256", "func(scores, exps *float32, "+softmaxArguments+")")
	scores, exps := word("scores"), word("exps")
	sign, zero := constant(1<<31).AsX(), four.zeros(1)[0]
	eachDst(func(_ func(reg.Register) Mem, eachEdge edgeLoop) {
		total := four.zeros(1)[0]
		eachEdge("total", func(at func(reg.Register) Mem) { VADDPS(at(exps), total, total) })
		eachEdge("share", func(at func(reg.Register) Mem) {
			share, negative := four.load(at(exps)), four.load(at(scores))
			VDIVPS(total, share, share)
			VMOVUPS(share, at(exps))
			VCMPPS(U8(lessOrEqual), zero, negative, negative)
			VANDPS(sign, negative, negative)
			VORPS(negative, share, share)
			VMOVUPS(share, at(scores))
		})
	})
}

// softmaxBackward4 fuses no product with a sum, like the portable loop.
func softmaxBackward4() {
	function("softmaxBackward4V256", "func(d, dOwn, saved *float32, "+softmaxArguments+", negatedSlope float32)")
	d, dOwn, saved := word("d"), word("dOwn"), word("saved")
	sign, one, slope := constant(1<<31).AsX(), constant(math.Float32bits(1)).AsX(), splat("negatedSlope").AsX()
	eachDst(func(at func(reg.Register) Mem, eachEdge edgeLoop) {
		sums, allNegative := four.zeros(3), XMM()
		mean, total, anyNegative := sums[0], sums[1], sums[2]
		VMOVAPS(sign, allNegative)
		eachEdge("mean", func(at func(reg.Register) Mem) {
			weight := four.load(at(saved))
			VORPS(weight, anyNegative, anyNegative)
			VANDPS(weight, allNegative, allNegative)
			VANDNPS(weight, sign, weight)
			VMULPS(at(d), weight, weight)
			VADDPS(weight, mean, mean)
		})
		eachEdge("gradient", func(at func(reg.Register) Mem) {
			weight, gradient, factor := four.load(at(saved)), four.load(at(d)), XMM()
			VSUBPS(mean, gradient, gradient)
			VMULPS(weight, gradient, gradient)
			VBLENDVPS(weight, slope, one, factor)
			VMULPS(factor, gradient, gradient)
			VMOVUPS(gradient, at(d))
			VADDPS(gradient, total, total)
		})
		VXORPS(allNegative, anyNegative, anyNegative)
		VBLENDVPS(anyNegative, total, four.zeros(1)[0], total)
		VMOVUPS(total, at(dOwn))
	})
}
