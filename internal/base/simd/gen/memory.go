package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func touch() {
	function("touch", "func(table *byte, size, last int, indices *int32, n int)")
	table, size, last, indices := word("table"), word("size"), word("last"), word("indices")
	while("index", word("n"), 1, func() {
		offset := GP64()
		MOVL(Mem{Base: indices}, offset.As32())
		CMPQ(offset, last)
		CMOVQHI(last, offset)
		IMULQ(size, offset)
		MOVL(Mem{Base: table, Index: offset, Scale: 1}, offset.As32())
		ADDQ(U8(4), indices)
	})
	RET()
}

func touchEach() {
	function("touchEach", "func(addresses *uintptr, n int)")
	addresses := word("addresses")
	while("address", word("n"), 1, func() {
		at := GP64()
		MOVQ(Mem{Base: addresses}, at)
		MOVBLZX(Mem{Base: at}, at.As32())
		ADDQ(U8(8), addresses)
	})
	RET()
}

func touchRows() {
	function("touchRows", "func(rows **float32, count, bytes int)")
	rows := word("rows")
	while("row", word("count"), 1, func() {
		at, left := GP64(), word("bytes")
		MOVQ(Mem{Base: rows}, at)
		ADDQ(U8(63), left)
		while("line", left, 64, func() {
			MOVBLZX(Mem{Base: at}, GP32())
			ADDQ(U8(64), at)
		})
		ADDQ(U8(8), rows)
	})
	RET()
}

// stream copies groups of 8 rows side by side. It fetches 4 lines ahead, and so at a row's end from the next group.
func stream() {
	const lead = 256
	function("streamV256", "func(dst *byte, stride int, src **byte, groups, n int)")
	dst, stride, srcs := word("dst"), word("stride"), word("src")
	while("group", word("groups"), 1, func() {
		i, left := counter(), word("n")
		line := func(aheadRow int, ahead reg.Register, distance int) {
			// All loads come first: one that follows a store at the same place in another page waits for it.
			var values [16]reg.VecVirtual
			for row := range 8 {
				base := GP64()
				MOVQ(Mem{Base: srcs, Disp: 8 * (aheadRow + row)}, base)
				PREFETCHT0(Mem{Base: base, Index: ahead, Scale: 1, Disp: distance})
				MOVQ(Mem{Base: srcs, Disp: 8 * row}, base)
				for half := range 2 {
					values[2*row+half] = load(Mem{Base: base, Index: i, Scale: 1, Disp: 32 * half})
				}
			}
			at := GP64()
			LEAQ(Mem{Base: dst, Index: i, Scale: 1}, at)
			for row := range 8 {
				VMOVNTDQ(values[2*row], Mem{Base: at})
				VMOVNTDQ(values[2*row+1], Mem{Base: at, Disp: 32})
				ADDQ(stride, at)
			}
			ADDQ(U8(64), i)
		}
		SUBQ(U32(lead), left)
		while("early", left, 64, func() { line(0, i, lead) })
		ADDQ(U32(lead), left)
		next := counter()
		while("late", left, 64, func() {
			line(8, next, 0)
			ADDQ(U8(64), next)
		})
		ADDQ(U8(64), srcs)
		LEAQ(Mem{Base: dst, Index: stride, Scale: 8}, dst)
	})
	SFENCE()
	leave()
}
