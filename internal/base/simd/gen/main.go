// Command gen writes package simd's assembly. It is a module of its own so that users of rgat
// need not download the assembler.
//
// A kernel whose name ends in V256 is written once, in AVX2. With -neon it is translated for arm64 (see neon.go).
package main

import (
	"flag"
	"fmt"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	neon := flag.Bool("neon", false, "write the kernels for arm64")
	flag.Parse()
	commonKernels()
	if *neon {
		ConstraintExpr("arm64")
		neonKernels()
		pass.Compile = translateAfter(pass.Compile)
	} else {
		ConstraintExpr("amd64")
		x86Kernels()
		pass.Compile = pass.Concat(pass.Compile, pass.FunctionPass(checkRegisters), pass.InstructionPass(spell))
	}
	Generate()
}

func commonKernels() {
	for rows := 1; rows <= tileRows; rows++ {
		floatTile(rows)
	}
	spread16()
	spread6()
	transpose8()
	touch()
	touchEach()
	touchRows()
	stream()
	dot()
	dotParts()
	dotFours()
	combineParts()
	for rows := 1; rows <= narrowDotRows; rows++ {
		dot4(rows, narrow)
	}
	combine(narrow)
	combine4(narrow)
	noise()
	exp()
	exponents4()
	shares4()
	softmaxBackward4()
	activate()
	activateBackward()
	adam()
	decodeHalves()
	encodeHalves()
	decodeEighths()
	decodeBFloat16()
}

func x86Kernels() {
	for rows := 1; rows <= tileRows; rows++ {
		pairTileAVX2(rows)
		quadTileAVX2(rows)
		quadTile("QuadsAVXVNNI", rows, custom("VPDPBUSD.VEX"))
		tileAVX512("AVX512", rows, widePanels, floats, fusedMultiplyAdd)
		tileAVX512("PairsAVX512", rows, widePanels, floats, custom("VDPBF16PS"))
		tileAVX512("PairsNarrowAVX512", rows, 1, floats, custom("VDPBF16PS"))
		tileAVX512("QuadsAVX512", rows, widePanels, quads, addQuadProducts)
		tileAVX512("QuadsNarrowAVX512", rows, 1, quads, addQuadProducts)
	}
	spreadPairs()
	spreadHalves()
	for rows := narrowDotRows; rows <= dotRows; rows++ {
		dot4(rows, wide)
	}
	combine(wide)
	combine4(wide)
	combine4Rounded()
	round()
	quantize("quantizeAVX2", narrow, 0, packBytes(VPACKUSWB))
	quantize("quantizeAVX512", wide, 0, func(codes []reg.VecVirtual, dst Mem) { VPMOVUSDB(codes[0], dst) })
}

func neonKernels() {
	for rows := 1; rows <= tileRows; rows++ {
		quadTile("QuadsNEON", rows, custom("SDOT"))
	}
	quantize("quantizeNEON", narrow, -128, packBytes(VPACKSSWB))
}

// checkRegisters catches a register of AVX-512 in another kernel, which the assembler would accept.
func checkRegisters(f *ir.Function) error {
	for _, i := range f.Instructions() {
		for _, r := range i.Registers() {
			if r.Kind() == reg.KindVector && reg.ToPhysical(r).PhysicalIndex() >= 16 && !strings.HasSuffix(f.Name, wide.name) {
				return fmt.Errorf("%s needs more than 16 vector registers", f.Name)
			}
		}
	}
	return nil
}

func function(name, signature string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
}

func leave() {
	VZEROUPPER()
	RET()
}

// word loads an integer or pointer argument.
func word(name string) reg.Register { return Load(Param(name), GP64()) }

func address(c gotypes.Component) Mem {
	resolved, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}

// splat loads a 32-bit argument into every lane.
func splat(name string) reg.VecVirtual { return narrow.broadcast(address(Param(name))) }

// vectors are the registers of one instruction set.
type vectors struct {
	name  string
	bytes int
	next  func() reg.VecVirtual
	xor   func(x, y, out Op)
}

var (
	four   = vectors{"", 16, XMM, func(x, y, out Op) { VXORPS(x, y, out) }}
	narrow = vectors{"V256", 32, YMM, func(x, y, out Op) { VXORPS(x, y, out) }}
	wide   = vectors{"AVX512", 64, ZMM, clearWide}

	zeros, load, constant = narrow.zeros, narrow.load, narrow.constant
)

// clearWide states no inputs. Otherwise avo would keep the register free from the function's start.
func clearWide(x, y, out Op) {
	Instruction(&ir.Instruction{Opcode: "VPXORD", Operands: []Op{x, y, out}, Outputs: []Op{out}, ISA: []string{"AVX512F"}})
}

func (v vectors) zeros(n int) []reg.VecVirtual {
	list := make([]reg.VecVirtual, n)
	for i := range list {
		list[i] = v.next()
		v.xor(list[i], list[i], list[i])
	}
	return list
}

func (v vectors) load(m Mem) reg.VecVirtual {
	value := v.next()
	VMOVUPS(m, value)
	return value
}

// constant puts 32 bits into every lane.
func (v vectors) constant(bits uint32) reg.VecVirtual {
	scalar, value := GP32(), v.next()
	MOVL(U32(bits), scalar)
	VMOVD(scalar, value.AsX())
	VPBROADCASTD(value.AsX(), value)
	return value
}

func (v vectors) broadcast(m Mem) reg.VecVirtual {
	value := v.next()
	VBROADCASTSS(m, value)
	return value
}

// accumulator adds a product of x and y to sum.
type accumulator func(x, y, sum Op)

func fusedMultiplyAdd(x, y, sum Op) { VFMADD231PS(x, y, sum) }

func counter() reg.GPVirtual {
	c := GP64()
	XORQ(c, c)
	return c
}

// while repeats body as long as remaining holds step more, and counts it down.
func while(label string, remaining reg.Register, step uint32, body func()) {
	CMPQ(remaining, U32(step))
	JL(LabelRef(label + "_done"))
	Label(label)
	body()
	SUBQ(U32(step), remaining)
	CMPQ(remaining, U32(step))
	JGE(LabelRef(label))
	Label(label + "_done")
}

// each runs body over the argument n in steps of 8; at gives the address of the step in an array of
// elements of that size.
func each(body func(at func(base reg.Register, size uint8) Mem)) {
	i := counter()
	while("each", word("n"), 8, func() {
		body(func(base reg.Register, size uint8) Mem { return Mem{Base: base, Index: i, Scale: size} })
		ADDQ(U8(8), i)
	})
	leave()
}
