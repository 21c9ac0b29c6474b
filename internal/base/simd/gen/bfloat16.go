package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// rounded returns low's 16 numbers, and then high's, in bfloat16.
func rounded(low, high Op) reg.VecVirtual {
	out := ZMM()
	Instruction(&ir.Instruction{Opcode: "VCVTNE2PS2BF16", Operands: []Op{low, high, out}, Inputs: []Op{low, high}, Outputs: []Op{out}})
	return out
}

// flushSubnormals makes FMA treat subnormal numbers as VDPBF16PS does, until restore.
func flushSubnormals() (restore func()) {
	const flushToZero, inputsAreZero = 1 << 15, 1 << 6
	before, during := AllocLocal(8), AllocLocal(8)
	VSTMXCSR(before)
	VSTMXCSR(during)
	ORL(U32(flushToZero|inputsAreZero), during)
	VLDMXCSR(during)
	return func() { VLDMXCSR(before) }
}

// stepInHalves is step for pairs without VDPBF16PS: the high halves' products are added, and then the low ones'.
func (s *tiles) stepInHalves(sums []reg.VecVirtual, k reg.Register, rowOfB []Mem) {
	highHalves := YMM()
	VPCMPEQD(highHalves, highHalves, highHalves)
	VPSLLD(U8(16), highHalves, highHalves)
	for _, widen := range []func(v reg.VecVirtual){
		func(v reg.VecVirtual) { VPAND(highHalves, v, v) },
		func(v reg.VecVirtual) { VPSLLD(U8(16), v, v) },
	} {
		s.step(sums, k, 0, rowOfB, widen, fusedMultiplyAdd)
	}
}

func round() {
	function("roundAVX512", "func(dst *uint16, src *float32, n int)")
	dst, src := word("dst"), word("src")
	while("line", word("n"), 32, func() {
		VMOVUPS(rounded(wide.load(Mem{Base: src}), wide.load(Mem{Base: src, Disp: 64})), Mem{Base: dst})
		ADDQ(U8(64), dst)
		ADDQ(U32(128), src)
	})
	leave()
}

func decodeBFloat16() {
	function("decodeBFloat16V256", "func(dst *float32, src *uint16, n int)")
	dst, src := word("dst"), word("src")
	each(func(at addresser) {
		v := YMM()
		VPMOVZXWD(at(src, 2), v)
		VPSLLD(U8(16), v, v)
		VMOVUPS(v, at(dst, 4))
	})
}

// spreadPairs makes a line of a panel from 16 columns of two rows.
func spreadPairs() {
	table := GLOBL("pairOrder", RODATA|NOPTR)
	for lane := range 16 {
		DATA(4*lane, U32(lane|(16+lane)<<16))
	}
	function("spreadPairsAVX512", spreadArguments)
	order := wide.load(table)
	spread(64, 64, 2, func(dst Mem, src []Mem) {
		pairs := rounded(wide.load(src[0]), wide.load(src[1]))
		VPERMW(pairs, order, pairs)
		VMOVUPS(pairs, dst)
	})
}

// spreadHalves is spreadPairs for rows that are in bfloat16 already.
func spreadHalves() {
	function("spreadHalvesAVX512", "func(dst *float32, stride int, rows **uint16, count, pieces int)")
	spread(64, 32, 2, func(dst Mem, src []Mem) {
		low, high := ZMM(), ZMM()
		VPMOVZXWD(src[0], low)
		VPMOVZXWD(src[1], high)
		VPSLLD(U8(16), high, high)
		VPORD(low, high, high)
		VMOVUPS(high, dst)
	})
}
