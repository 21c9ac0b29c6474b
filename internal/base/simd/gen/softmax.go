package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// eachEdge runs body over the argument edges; at gives the address of an edge's four heads, which lie stride elements apart.
func eachEdge(label string, body func(at func(base reg.Register) Mem)) {
	i, stride := counter(), word("stride")
	while(label, word("edges"), 1, func() {
		body(func(base reg.Register) Mem { return Mem{Base: base, Index: i, Scale: 4} })
		ADDQ(stride, i)
	})
}

// exponents4 may pass over a NaN for the largest, but leaves it in exps, from where it spoils the total.
func exponents4() {
	function("exponents4V256", "func(exps, scores, own *float32, edges, stride int, slope float32)")
	exps, scores, own := word("exps"), word("scores"), XMM()
	VMOVUPS(Mem{Base: word("own")}, own)
	slope, largest := splat("slope").AsX(), constant(math.Float32bits(float32(math.Inf(-1)))).AsX()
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
		exponent := XMM()
		VMOVUPS(at(exps), exponent)
		VSUBPS(largest, exponent, exponent)
		VMOVUPS(exponent, at(exps))
	})
	leave()
}

func shares4() {
	const lessOrEqual = 2
	function("shares4V256", "func(scores, exps *float32, edges, stride int)")
	scores, exps := word("scores"), word("exps")
	sign, zero, total := constant(1<<31).AsX(), zeros(1)[0].AsX(), zeros(1)[0].AsX()
	eachEdge("total", func(at func(reg.Register) Mem) { VADDPS(at(exps), total, total) })
	eachEdge("share", func(at func(reg.Register) Mem) {
		share, negative := XMM(), XMM()
		VMOVUPS(at(exps), share)
		VDIVPS(total, share, share)
		VMOVUPS(at(scores), negative)
		VCMPPS(U8(lessOrEqual), zero, negative, negative)
		VANDPS(sign, negative, negative)
		VORPS(negative, share, share)
		VMOVUPS(share, at(scores))
	})
	leave()
}
