package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// custom is an accumulating instruction that avo does not know.
func custom(opcode string) accumulator {
	return func(x, y, sum Op) {
		Instruction(&ir.Instruction{Opcode: opcode, Operands: []Op{x, y, sum}, Inputs: []Op{x, y, sum}, Outputs: []Op{sum}})
	}
}

// spelled are the x86 instructions that Go's assembler lacks. All are in the map 0F38 with W0, and take three registers.
var spelled = map[string]struct {
	encode         func(prefix, opcode, rm, second, out uint32) string
	prefix, opcode uint32
}{
	"VDPBF16PS":      {evex512, 2, 0x52},
	"VCVTNE2PS2BF16": {evex512, 3, 0x72},
	"VPDPBUSD.VEX":   {vex256, 1, 0x50},
}

// spell turns such an instruction into its bytes, once it has its registers, and leaves its text as a comment.
func spell(i *ir.Instruction) error {
	code, lacking := spelled[i.Opcode]
	if !lacking {
		return nil
	}
	index := func(operand int) uint32 { return uint32(i.Operands[operand].(reg.Physical).PhysicalIndex()) }
	i.Opcode = fmt.Sprintf("%s // %s %s, %s, %s", code.encode(code.prefix, code.opcode, index(0), index(1), index(2)),
		i.Opcode, i.Operands[0].Asm(), i.Operands[1].Asm(), i.Operands[2].Asm())
	i.Operands = nil
	return nil
}

const map0F38 = 2

func modRM(rm, out uint32) uint32 { return 3<<6 | out&7<<3 | rm&7 }

// The prefixes hold the registers' bits inverted.

func evex512(prefix, opcode, rm, second, out uint32) string {
	const escape, bits512 = 0x62, 0x40
	p0 := ^out>>3&1<<7 | ^rm>>3&3<<5 | ^out>>4&1<<4 | map0F38
	p1 := ^second&15<<3 | 1<<2 | prefix
	p2 := bits512 | ^second>>4&1<<3
	return fmt.Sprintf("LONG $0x%08x; WORD $0x%04x", escape|p0<<8|p1<<16|p2<<24, opcode|modRM(rm, out)<<8)
}

func vex256(prefix, opcode, rm, second, out uint32) string {
	const escape, bits256 = 0xC4, 1 << 2
	p0 := ^out>>3&1<<7 | 1<<6 | ^rm>>3&1<<5 | map0F38
	p1 := ^second&15<<3 | bits256 | prefix
	return fmt.Sprintf("LONG $0x%08x; BYTE $0x%02x", escape|p0<<8|p1<<16|opcode<<24, modRM(rm, out))
}
