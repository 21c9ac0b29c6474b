package main

import (
	"fmt"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// sumLanes returns the totals of four vectors.
func sumLanes[V interface {
	reg.Vec
	Op
}](v []V) reg.VecVirtual {
	VHADDPS(v[1], v[0], v[0])
	VHADDPS(v[3], v[2], v[2])
	VHADDPS(v[2], v[0], v[0])
	high := XMM()
	VEXTRACTF128(U8(1), v[0], high)
	VADDPS(v[0].AsX(), high, high)
	return high
}

// fourRows returns base and the three rows after it.
func fourRows(base, stride reg.Register) []reg.Register {
	rows := []reg.Register{base}
	for i := range 3 {
		next := GP64()
		LEAQ(Mem{Base: rows[i], Index: stride, Scale: 4}, next)
		rows = append(rows, next)
	}
	return rows
}

func dot() {
	function("dotV256", "func(x, y *float32, n int) float32")
	x, y, n, sums := word("x"), word("y"), word("n"), zeros(4)
	multiply := func(vectors int) {
		for i := range vectors {
			VFMADD231PS(Mem{Base: y, Disp: 32 * i}, load(Mem{Base: x, Disp: 32 * i}), sums[i])
		}
		ADDQ(U32(32*vectors), x)
		ADDQ(U32(32*vectors), y)
	}
	while("four", n, 32, func() { multiply(4) })
	while("one", n, 8, func() { multiply(1) })
	total := sumLanes(sums)
	VHADDPS(total, total, total)
	VHADDPS(total, total, total)
	VZEROUPPER()
	Store(total, ReturnIndex(0))
	RET()
}

// dotParts multiplies four successive parts of each row, each by a vector of its own.
func dotParts() {
	function("dotPartsV256", "func(out *float32, outStride int, rows **float32, count, column int, y *float32, stride, n int)")
	out, table, ys := word("out"), word("rows"), fourRows(word("y"), word("stride"))
	while("row", word("count"), 1, func() {
		first, n := word("column"), word("n")
		SHLQ(U8(2), first)
		ADDQ(Mem{Base: table}, first)
		xs, sums, i := fourRows(first, n), zeros(4), counter()
		while("one", n, 8, func() {
			for h, sum := range sums {
				VFMADD231PS(Mem{Base: ys[h], Index: i, Scale: 1}, load(Mem{Base: xs[h], Index: i, Scale: 1}), sum)
			}
			ADDQ(U8(32), i)
		})
		VMOVUPS(sumLanes(sums), Mem{Base: out})
		LEAQ(Mem{Base: out, Index: word("outStride"), Scale: 4}, out)
		ADDQ(U8(8), table)
	})
	leave()
}

// dotFours is dotParts for parts of 4 elements. It adds as the portable loop does.
func dotFours() {
	function("dotFoursV256", "func(out *float32, outStride int, rows **float32, count, column int, y *float32, stride int)")
	out, outStride, table, column := word("out"), word("outStride"), word("rows"), word("column")
	var ys []reg.VecVirtual
	for _, y := range fourRows(word("y"), word("stride")) {
		ys = append(ys, four.load(Mem{Base: y}))
	}
	while("row", word("count"), 1, func() {
		row, products := GP64(), []reg.VecVirtual{XMM(), XMM(), XMM(), XMM()}
		MOVQ(Mem{Base: table}, row)
		for h, y := range ys {
			VMULPS(Mem{Base: row, Index: column, Scale: 4, Disp: 16 * h}, y, products[h])
		}
		VHADDPS(products[1], products[0], products[0])
		VHADDPS(products[3], products[2], products[2])
		VHADDPS(products[2], products[0], products[0])
		VMOVUPS(products[0], Mem{Base: out})
		LEAQ(Mem{Base: out, Index: outStride, Scale: 4}, out)
		ADDQ(U8(8), table)
	})
	leave()
}

// Three rows' sums with four vectors fill AVX2's 16 registers.
const dotRows, narrowDotRows = 6, 3

// dot4 multiplies some rows by four vectors. Each sum has 8 lanes, which keeps its bits: AVX-512 has two sums in a register.
func dot4(rows int, v vectors) {
	function(fmt.Sprintf("dot4x%d%s", rows, v.name),
		"func(out *float32, outStride int, rows **float32, y *float32, stride, n int, ahead *uintptr)")
	together := v.bytes / 32
	sums := v.zeros(4 * rows / together)
	table, ys, xs := word("rows"), fourRows(word("y"), word("stride")), make([]reg.Register, rows)
	for r := range xs {
		xs[r] = GP64()
		MOVQ(Mem{Base: table, Disp: 8 * r}, xs[r])
	}
	aheadTable, i, n := word("ahead"), counter(), word("n")
	at := func(base reg.Register) Mem { return Mem{Base: base, Index: i, Scale: 1} }
	multiply := func() {
		values := make([]reg.VecVirtual, rows)
		for r, x := range xs {
			if values[r] = v.next(); together == 1 {
				VMOVUPS(at(x), values[r])
			} else {
				VBROADCASTF32X8(at(x), values[r])
			}
		}
		for h := 0; h < 4; h += together {
			vector := v.next()
			VMOVUPS(at(ys[h]), vector.AsY())
			if together == 2 {
				VINSERTF32X8(U8(1), at(ys[h+1]), vector, vector)
			}
			for r, value := range values {
				VFMADD231PS(vector, value, sums[(4*r+h)/together])
			}
		}
		ADDQ(U8(32), i)
	}
	while("two", n, 16, func() {
		for r := range rows {
			ahead := GP64()
			MOVQ(Mem{Base: aheadTable, Disp: 8 * r}, ahead)
			PREFETCHT1(at(ahead))
		}
		multiply()
		multiply()
	})
	while("one", n, 8, multiply)
	out, outStride := word("out"), word("outStride")
	for ofRow := range slices.Chunk(sums, 4/together) {
		if together == 1 {
			VMOVUPS(sumLanes(ofRow), Mem{Base: out})
		} else {
			VMOVUPS(sumLanes(unpaired(ofRow)), Mem{Base: out})
		}
		LEAQ(Mem{Base: out, Index: outStride, Scale: 4}, out)
	}
	leave()
}

// unpaired returns the halves of two registers. It names them, as the instructions of sumLanes reach only the first 16.
func unpaired(pairs []reg.VecVirtual) []reg.VecPhysical {
	halves := []reg.VecPhysical{reg.Y12, reg.Y13, reg.Y14, reg.Y15}
	for i, half := range halves {
		VEXTRACTF32X8(U8(i%2), pairs[i/2], half)
	}
	return halves
}

// weightedSums sums rows into each of its outs, with that output's own weights.
type weightedSums struct {
	outs      []reg.Register
	n, column reg.Register
	// inParts gives each output its own part of the rows: the h-th starts h times the argument stride further on.
	inParts bool
}

func newWeightedSums(outs []reg.Register) weightedSums {
	return weightedSums{outs: outs, n: word("n"), column: word("column")}
}

// passes takes so many vectors of each output at a time, and gives their sums to finish.
func (s weightedSums) passes(label string, v vectors, count int, finish func(label string, sums []reg.VecVirtual)) {
	while(label, s.n, uint32(v.bytes/4*count), func() {
		sums := v.zeros(len(s.outs) * count)
		table, weights, stride := word("rows"), word("weights"), word("weightStride")
		while(label+"_row", word("count"), 1, func() {
			row := GP64()
			MOVQ(Mem{Base: table}, row)
			values := make([]Op, count)
			for h := range s.outs {
				if h > 0 && s.inParts {
					LEAQ(Mem{Base: row, Index: word("stride"), Scale: 4}, row)
				}
				for i := 0; i < count && (h == 0 || s.inParts); i++ {
					address := Mem{Base: row, Index: s.column, Scale: 4, Disp: v.bytes * i}
					if values[i] = address; len(s.outs) > 1 && !s.inParts {
						values[i] = v.load(address)
					}
				}
				weight := v.broadcast(Mem{Base: weights, Disp: 4 * h})
				for i, value := range values {
					if sum := sums[h*count+i]; v.bytes == four.bytes { // these columns are rounded as in the portable loop
						VMULPS(value, weight, weight)
						VADDPS(weight, sum, sum)
					} else {
						VFMADD231PS(value, weight, sum)
					}
				}
			}
			ADDQ(U8(8), table)
			LEAQ(Mem{Base: weights, Index: stride, Scale: 4}, weights)
		})
		finish(label, sums)
		ADDQ(U32(v.bytes/4*count), s.column)
	})
}

func (s weightedSums) addOrStore(label string, sums []reg.VecVirtual) {
	add := Load(Param("add"), GP8())
	TESTB(add, add)
	JZ(LabelRef(label + "_store"))
	for i, sum := range sums {
		VADDPS(s.place(i, sums), sum, sum)
	}
	Label(label + "_store")
	s.store(sums)
}

// place is that of the i-th of a pass's vectors.
func (s weightedSums) place(i int, all []reg.VecVirtual) Mem {
	count := len(all) / len(s.outs)
	return Mem{Base: s.outs[i/count], Disp: int(all[i].Size()) * (i % count)}
}

func (s weightedSums) store(all []reg.VecVirtual) {
	for i, vector := range all {
		VMOVUPS(vector, s.place(i, all))
	}
	for _, out := range s.outs {
		ADDQ(U32(int(all[0].Size())*len(all)/len(s.outs)), out)
	}
}

// inFloat32 halves its passes down to four columns.
func (s weightedSums) inFloat32(v vectors, widest int) {
	for count := widest; count > 0; count /= 2 {
		s.passes(fmt.Sprint("columns", count*v.bytes/4), v, count, s.addOrStore)
	}
	if v.bytes > narrow.bytes {
		s.passes("columns8", narrow, 1, s.addOrStore)
	}
	s.passes("columns4", four, 1, s.addOrStore)
	leave()
}

const combineArguments = "n int, rows **float32, count, column int, weights *float32, weightStride int"

func combine(v vectors) {
	function("combine"+v.name, "func(out *float32, "+combineArguments+", add bool)")
	newWeightedSums([]reg.Register{word("out")}).inFloat32(v, 8)
}

func combine4(v vectors) {
	function("combine4"+v.name, "func(out *float32, stride, "+combineArguments+", add bool)")
	newWeightedSums(fourRows(word("out"), word("stride"))).inFloat32(v, v.bytes/16)
}

func combineParts() {
	function("combinePartsV256", "func(out *float32, stride, "+combineArguments+", add bool)")
	s := newWeightedSums(fourRows(word("out"), word("stride")))
	s.inParts = true
	s.inFloat32(narrow, 2)
}

// combine4Rounded counts its stride in pairs.
func combine4Rounded() {
	function("combine4RoundedAVX512", "func(out *uint16, stride, "+combineArguments+")")
	s := newWeightedSums(fourRows(word("out"), word("stride")))
	s.passes("wide", wide, 4, func(_ string, sums []reg.VecVirtual) {
		var halves []reg.VecVirtual
		for i := 0; i < len(sums); i += 2 {
			halves = append(halves, rounded(sums[i], sums[i+1]))
		}
		s.store(halves)
	})
	leave()
}
