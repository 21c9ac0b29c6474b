package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Six rows of two vectors fill 12 of AVX2's 16 registers, which hides the latency of both FMA units.
// AVX-512 has 32, and takes four panels at once.
const tileRows, panelBytes, widePanels = 6, 64, 4

// panelLead is how far ahead B is fetched. The first strip finds it in the last cache, too far for the processor's own fetching.
const panelLead = 32 * panelBytes

// tileArguments repeats simd.Tile; the compiler refuses the calls if the two differ.
const tileArguments = "func(t *struct{A, C [6]*float32; B *float32; Depth, StepA, Cols int; Near [8]uintptr; Add bool}, " +
	"far []uintptr, b *float32, from, to int)"

// tiles writes one product kernel. Both kinds add an element's terms in the same order, and so give the same bits.
type tiles struct {
	t         gotypes.Component
	a         []reg.Register
	b, column reg.Register
	vectors   vectors
	operands  operands
}

// operands is what a kernel must know of the elements of A and B. Pairs of bfloat16s go as floats.
type operands struct {
	// scaled says that the sums are integers, and that their scales follow each row of A and each panel: see int8.go.
	scaled bool
	// farBytes are fetched from afar with each step of the depth, as simd.FarBytes says.
	farBytes int
}

var floats, quads = operands{farBytes: 8}, operands{scaled: true, farBytes: 16}

func newTiles(name string, rows int, v vectors, o operands) *tiles {
	function(fmt.Sprintf("tile%d%s", rows, name), tileArguments)
	s := &tiles{t: Dereference(Param("t")), b: word("b"), column: word("from"), vectors: v, operands: o}
	for row := range rows {
		s.a = append(s.a, Load(s.t.Field("A").Index(row), GP64()))
	}
	return s
}

// outputRow is C's row from the present column on.
func (s *tiles) outputRow(row int) Mem {
	return Mem{Base: Load(s.t.Field("C").Index(row), GP64()), Index: s.column, Scale: 4}
}

// fetches returns the near and the far address that go with the present column's panel.
func (s *tiles) fetches() (near, far reg.Register) {
	near, far = GP64(), GP64()
	MOVQ(s.column, near)
	SHRQ(U8(4), near)
	MOVQ(s.b, far) // once the list runs out, something that is needed anyway
	CMPQ(near, address(Param("far").Len()))
	JGE(LabelRef("near"))
	MOVQ(address(Param("far").Base()), far)
	MOVQ(Mem{Base: far, Index: near, Scale: 8}, far)
	Label("near")
	ANDQ(U8(7), near)
	MOVQ(address(s.t.Field("Near").Index(0)).Idx(near, 8), near)
	return near, far
}

// step adds one term to each sum, from element k+ahead of A and a row of B. Each operand first goes through prepare.
func (s *tiles) step(sums []reg.VecVirtual, k reg.Register, ahead int, rowOfB []Mem, prepare func(reg.VecVirtual), add accumulator) {
	values := make([]reg.VecVirtual, len(rowOfB))
	for v := range values {
		values[v] = s.vectors.load(rowOfB[v])
		prepare(values[v])
	}
	for row, a := range s.a {
		factor := s.vectors.broadcast(Mem{Base: a, Index: k, Scale: 4, Disp: 4 * ahead})
		prepare(factor)
		for v, value := range values {
			add(value, factor, sums[row*len(values)+v])
		}
	}
}

func asLoaded(reg.VecVirtual) {}

// finish stores the sums, which end at the present column, and goes on to the next ones.
func (s *tiles) finish(sums []reg.VecVirtual) {
	vectors, size := len(sums)/len(s.a), int(sums[0].Size())
	eachSum := func(do func(sum reg.VecVirtual, out Mem)) {
		for row := range s.a {
			c := s.outputRow(row)
			for v := range vectors {
				do(sums[row*vectors+v], c.Offset((v-vectors)*size))
			}
		}
	}
	CMPB(address(s.t.Field("Add")), U8(0))
	JEQ(LabelRef("store"))
	eachSum(func(sum reg.VecVirtual, out Mem) { VADDPS(out, sum, sum) })
	Label("store")
	eachSum(func(sum reg.VecVirtual, out Mem) { VMOVUPS(sum, out) })
	ADDQ(U8(panelBytes), s.b) // past the gap between panels
	CMPQ(s.column, address(Param("to")))
	JL(LabelRef("tile"))
	leave()
}

func (s *tiles) prefetchOutput(bytes int) {
	for row := range s.a {
		c := s.outputRow(row)
		for at := 0; at < bytes; at += 64 {
			PREFETCHT0(c.Offset(at))
		}
		PREFETCHT0(c.Offset(bytes - 4))
	}
}

// floatTile has a loop for each step of A that products use. Constant steps save instructions, which count
// whenever another thread shares the core.
func floatTile(rows int) {
	const unrolled = 8
	s := newTiles(narrow.name, rows, narrow, floats)
	s.eachPanel(func(sums []reg.VecVirtual, k, depth, near, far reg.Register) {
		for _, stepA := range []int{1, tileRows} {
			label := fmt.Sprint("step", stepA)
			CMPQ(address(s.t.Field("StepA")), U8(stepA))
			JNE(LabelRef(label + "_done"))
			while(label, depth, unrolled, func() {
				s.fetchAndAdvance(near, far, unrolled)
				for u := range unrolled {
					PREFETCHT0(s.rowOfB(u)[0].Offset(panelLead))
					s.step(sums, k, u*stepA, s.rowOfB(u), asLoaded, fusedMultiplyAdd)
				}
				ADDQ(U8(unrolled*stepA), k)
				ADDQ(U32(unrolled*panelBytes), s.b)
			})
		}
		while("one", depth, 1, func() {
			s.step(sums, k, 0, s.rowOfB(0), asLoaded, fusedMultiplyAdd)
			ADDQ(address(s.t.Field("StepA")), k)
			ADDQ(U8(panelBytes), s.b)
		})
	})
}

// pairTileAVX2 imitates VDPBF16PS.
func pairTileAVX2(rows int) {
	s := newTiles("PairsAVX2", rows, narrow, floats)
	s.eachPanel(func(sums []reg.VecVirtual, k, depth, near, far reg.Register) {
		restore := flushSubnormals()
		while("one", depth, 1, func() {
			s.fetchAndAdvance(near, far, 1)
			s.stepInHalves(sums, k, s.rowOfB(0))
			ADDQ(address(s.t.Field("StepA")), k)
			ADDQ(U8(panelBytes), s.b)
		})
		restore()
	})
}

// eachPanel is the frame of a kernel of 256 bits, around the loops that sum over the depth.
func (s *tiles) eachPanel(sum func(sums []reg.VecVirtual, k, depth, near, far reg.Register)) {
	Label("tile")
	s.prefetchOutput(panelBytes)
	near, far := s.fetches()
	sums := zeros(2 * len(s.a))
	sum(sums, counter(), Load(s.t.Field("Depth"), GP64()), near, far)
	ADDQ(U8(16), s.column)
	s.finish(sums)
}

// rowOfB is the two halves of a panel's row, so many rows on.
func (s *tiles) rowOfB(ahead int) []Mem {
	return []Mem{{Base: s.b, Disp: panelBytes * ahead}, {Base: s.b, Disp: panelBytes*ahead + 32}}
}

// fetchAndAdvance fetches what goes with so many steps of the depth.
func (s *tiles) fetchAndAdvance(near, far reg.Register, steps int) {
	PREFETCHT1(Mem{Base: near})
	PREFETCHT2(Mem{Base: far})
	ADDQ(U8(4*steps), near)
	ADDQ(U8(s.operands.farBytes*steps), far)
}

// tileAVX512 cuts the depth into a part for each panel, which fetches what AVX2 does with that panel.
func tileAVX512(name string, rows, panels int, o operands, add accumulator) {
	s := newTiles(name, rows, wide, o)
	panel, lastPanel := Load(s.t.Field("Depth"), GP64()), GP64() // distances from the first, in bytes
	INCQ(panel)
	if o.scaled {
		INCQ(panel)
	}
	SHLQ(U8(6), panel)
	IMUL3Q(U8(panels-1), panel, lastPanel)
	Label("tile")
	s.prefetchOutput(panels * panelBytes)
	sums, k := wide.zeros(panels*rows), counter()
	rowOfB := func(ahead int) []Mem {
		first := Mem{Base: s.b, Disp: panelBytes * ahead}
		return []Mem{first, first.Idx(panel, 1), first.Idx(panel, 2), first.Idx(lastPanel, 1)}[:panels]
	}
	multiply := func(unrolled int) {
		for u := range unrolled {
			s.step(sums, k, 0, rowOfB(u), asLoaded, add)
			ADDQ(address(s.t.Field("StepA")), k)
		}
		ADDQ(U32(panelBytes*unrolled), s.b)
	}
	Label("part")
	near, far := s.fetches()
	depth := Load(s.t.Field("Depth"), GP64())
	while("four", depth, uint32(4*panels), func() {
		PREFETCHT1(Mem{Base: near})
		for at := 0; at < 4*o.farBytes*panels; at += 64 {
			PREFETCHT2(Mem{Base: far, Disp: at})
		}
		ADDQ(U8(16*panels), near)
		ADDQ(U32(4*o.farBytes*panels), far)
		multiply(4)
	})
	ADDQ(U8(16), s.column)
	TESTQ(U32(16*panels-1), s.column)
	JNZ(LabelRef("part"))
	while("one", depth, 1, func() { multiply(1) })
	if o.scaled {
		s.scale(sums, k, rowOfB)
	}
	ADDQ(lastPanel, s.b)
	s.finish(sums)
}

const spreadArguments = "func(dst *float32, stride int, rows **float32, count, pieces int)"

// spread has move make each piece of so many bytes, from the same taken bytes of so many rows.
func spread(bytes, taken, rows int, move func(dst Mem, src []Mem)) {
	dst, stride, column := word("dst"), word("stride"), counter()
	while("piece", word("pieces"), 1, func() {
		table, next := word("rows"), GP64()
		MOVQ(dst, next)
		while("row", word("count"), uint32(rows), func() {
			src := make([]Mem, rows)
			for r := range src {
				src[r] = Mem{Base: GP64(), Index: column, Scale: 1}
				MOVQ(Mem{Base: table, Disp: 8 * r}, src[r].Base)
			}
			move(Mem{Base: next}, src)
			ADDQ(U8(8*rows), table)
			ADDQ(U8(bytes), next)
		})
		ADDQ(U8(taken), column)
		LEAQ(Mem{Base: dst, Index: stride, Scale: 4}, dst)
	})
	leave()
}

func spread16() {
	function("spread16V256", spreadArguments)
	spread(4*16, 4*16, 1, func(dst Mem, src []Mem) {
		VMOVUPS(load(src[0]), dst)
		VMOVUPS(load(src[0].Offset(32)), dst.Offset(32))
	})
}

func spread6() {
	function("spread6V256", spreadArguments)
	spread(4*6, 4*6, 1, func(dst Mem, src []Mem) {
		four, two := XMM(), GP64()
		VMOVUPS(src[0], four)
		MOVQ(src[0].Offset(16), two)
		VMOVUPS(four, dst)
		MOVQ(two, dst.Offset(16))
	})
}

// transpose8 turns 8 rows into half of a 16-wide panel, 4 columns at a time.
func transpose8() {
	function("transpose8V256", "func(dst *float32, rows *[8]*float32, n int)")
	dst, table := word("dst"), word("rows")
	rows := make([]reg.Register, 8)
	for i := range rows {
		rows[i] = GP64()
		MOVQ(Mem{Base: table, Disp: 8 * i}, rows[i])
	}
	k := counter()
	while("four", word("n"), 4, func() {
		var in, paired [4]reg.VecVirtual
		for i := range in {
			in[i], paired[i] = YMM(), YMM()
			VMOVUPS(Mem{Base: rows[i], Index: k, Scale: 1}, in[i].AsX())
			VINSERTF128(U8(1), Mem{Base: rows[i+4], Index: k, Scale: 1}, in[i], in[i])
		}
		VUNPCKLPS(in[1], in[0], paired[0])
		VUNPCKLPS(in[3], in[2], paired[1])
		VUNPCKHPS(in[1], in[0], paired[2])
		VUNPCKHPS(in[3], in[2], paired[3])
		for i := range 4 {
			column := YMM()
			VSHUFPS([]U8{0x44, 0xEE}[i%2], paired[i/2*2+1], paired[i/2*2], column)
			VMOVUPS(column, Mem{Base: dst, Disp: 64 * i})
		}
		ADDQ(U8(16), k)
		ADDQ(U32(256), dst)
	})
	leave()
}
