package main

import (
	"fmt"
	"slices"

	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/reg"
)

// NEON has 32 registers of 128 bits, and AVX2 has 16 of 256. So a kernel translates instruction by instruction,
// once it has its registers: Yn becomes V2n and V2n+1, and Xn becomes V2n. Both then give the same bits.
//
// A kernel must not rely on what the translation leaves out: that writing Xn clears the rest of Yn, that anything but a
// comparison or test sets flags, or which operand of a maximum wins if one is NaN.
// This file has the control flow, the integers and the addresses; neon_vector.go has the rest.

// translateAfter returns a pass that compiles for x86, and then translates.
func translateAfter(compile pass.Interface) pass.Interface {
	byElement := map[*ir.Instruction]bool{}
	return pass.Concat(
		pass.FunctionPass(func(f *ir.Function) error {
			findFactors(f, byElement)
			return nil
		}),
		compile,
		pass.FunctionPass(func(f *ir.Function) error {
			t := &translator{function: f.Name, byElement: byElement, spare: spareVectors(f)}
			for _, node := range f.Nodes {
				t.translate(node)
			}
			f.Nodes, f.ISA, f.LocalSize = t.out, nil, 0
			return nil
		}),
	)
}

// findFactors marks the broadcasts that serve only as the second factor of products, and those products.
// NEON multiplies by one lane of a register, so these need only a scalar load.
func findFactors(f *ir.Function, marked map[*ir.Instruction]bool) {
	uses := map[reg.ID][]*ir.Instruction{}
	for _, i := range f.Instructions() {
		for _, r := range i.Registers() {
			uses[r.ID()] = append(uses[r.ID()], i)
		}
	}
	for id, list := range uses {
		isOther := func(i *ir.Instruction) bool {
			_, can := productsByElement[i.Opcode]
			return !can || i.Operands[1].(reg.Register).ID() != id
		}
		if list[0].Opcode == "VBROADCASTSS" && list[0].Operands[1].(reg.Register).ID() == id && !slices.ContainsFunc(list[1:], isOther) {
			for _, i := range list {
				marked[i] = true
			}
		}
	}
}

// spareVectors are NEON's registers that the function leaves free.
func spareVectors(f *ir.Function) (spare []int) {
	var used [32]bool
	for _, i := range f.Instructions() {
		for _, r := range i.Registers() {
			if r.Kind() == reg.KindVector {
				used[2*number(r)], used[2*number(r)+1] = true, true
			}
		}
	}
	for v, isUsed := range used {
		if !isUsed {
			spare = append(spare, v)
		}
	}
	return spare
}

func number(r Op) int { return int(r.(reg.Physical).PhysicalIndex()) }

// translator writes one function. x86's integer registers become R0 to R15.
type translator struct {
	function  string
	out       []ir.Node
	byElement map[*ir.Instruction]bool
	spare     []int
	// temporaries counts the spare vectors that the instruction at hand has taken.
	temporaries int
	// sums are the addresses with an index that R19 to R26 hold, as NEON's loads take no index beside an offset.
	sums     [8]Mem
	nextSum  int
	hasFlags bool
}

const scratch, addressScratch, firstSum = "R16", "R17", 19

func (t *translator) emit(format string, args ...any) {
	t.out = append(t.out, &ir.Instruction{Opcode: fmt.Sprintf(format, args...)})
}

func (t *translator) translate(node ir.Node) {
	i, isInstruction := node.(*ir.Instruction)
	if !isInstruction {
		t.out, t.sums = append(t.out, node), [8]Mem{}
		return
	}
	t.temporaries = 0
	if !t.control(i) && !t.integer(i) && !t.vector(i) {
		panic(fmt.Sprintf("%s: %s has no translation", t.function, i.Opcode))
	}
	for _, written := range i.OutputRegisters() {
		for s, sum := range t.sums {
			if sum.Base != nil && written.Kind() == reg.KindGP && (number(sum.Base) == number(written) || number(sum.Index) == number(written)) {
				t.sums[s] = Mem{}
			}
		}
	}
}

var branches = map[string]string{"JL": "BLT", "JGE": "BGE", "JEQ": "BEQ", "JZ": "BEQ", "JNE": "BNE", "JNZ": "BNE"}

var prefetches = map[string]string{"PREFETCHT0": "PLDL1KEEP", "PREFETCHT1": "PLDL2KEEP", "PREFETCHT2": "PLDL2KEEP"}

func (t *translator) control(i *ir.Instruction) bool {
	hadFlags := t.hasFlags
	t.hasFlags = false
	switch {
	case branches[i.Opcode] != "" && hadFlags:
		t.emit("%s %s", branches[i.Opcode], i.Operands[0].Asm())
	case i.Opcode == "CMOVQHI" && hadFlags:
		t.emit("CSEL HI, %s, %s, %[2]s", gp(i.Operands[0]), gp(i.Operands[1]))
	case prefetches[i.Opcode] != "":
		t.emit("PRFM %s, %s", t.address(i.Operands[0]), prefetches[i.Opcode])
	case i.Opcode == "RET":
		t.emit("RET")
	case i.Opcode != "VZEROUPPER" && i.Opcode != "SFENCE":
		return false
	}
	return true
}

var (
	moves      = map[string]string{"MOVQ": "MOVD", "MOVL": "MOVWU", "MOVB": "MOVBU", "MOVBLZX": "MOVBU"}
	arithmetic = map[string]string{"ADDQ": "ADD", "SUBQ": "SUB", "ANDQ": "AND", "XORQ": "EOR", "SHLQ": "LSL", "SHRQ": "LSR", "IMULQ": "MUL"}
	compares   = map[string]string{"CMPQ": "MOVD", "CMPB": "MOVBU"} // how each loads an operand
)

func (t *translator) integer(i *ir.Instruction) bool {
	ops := i.Operands
	switch {
	case moves[i.Opcode] != "" && IsMem(ops[0]):
		t.emit("%s %s, %s", moves[i.Opcode], t.address(ops[0]), gp(ops[1]))
	case i.Opcode == "MOVQ" && IsMem(ops[1]):
		t.emit("MOVD %s, %s", gp(ops[0]), t.address(ops[1]))
	case i.Opcode == "MOVQ" || i.Opcode == "MOVL" && !IsRegister(ops[0]):
		t.emit("MOVD %s, %s", t.value(ops[0], ""), gp(ops[1]))
	case arithmetic[i.Opcode] != "":
		t.emit("%s %s, %s", arithmetic[i.Opcode], t.value(ops[0], "MOVD"), gp(ops[1]))
	case i.Opcode == "LEAQ":
		m := ops[0].(Mem)
		t.addIndex(m, gp(ops[1]))
		if m.Disp != 0 {
			t.emit("ADD $%d, %s", m.Disp, gp(ops[1]))
		}
	case compares[i.Opcode] != "":
		t.emit("CMP %s, %s", t.value(ops[1], compares[i.Opcode]), t.value(ops[0], compares[i.Opcode]))
		t.hasFlags = true
	case i.Opcode == "TESTB":
		t.emit("TST %s, %s", gp(ops[0]), gp(ops[1]))
		t.hasFlags = true
	default:
		return false
	}
	return true
}

func gp(r Op) string { return fmt.Sprint("R", number(r)) }

// value returns an integer operand as a register or a constant, and loads it first if it is in memory.
func (t *translator) value(op Op, load string) string {
	switch {
	case IsMem(op):
		t.emit("%s %s, %s", load, t.address(op), scratch)
		return scratch
	case IsRegister(op):
		return gp(op)
	default:
		return op.Asm()
	}
}

func (t *translator) addIndex(m Mem, out string) {
	t.emit("ADD %s<<%d, %s, %s", gp(m.Index), slices.Index([]uint8{1, 2, 4, 8}, m.Scale), gp(m.Base), out)
}

// address returns a memory operand without an index.
func (t *translator) address(op Op) string {
	m := op.(Mem)
	switch {
	case m.Base == reg.FramePointer:
		return m.Asm()
	case m.Base == reg.StaticBase:
		t.emit("MOVD $%s, %s", m.Asm(), addressScratch)
		return "(" + addressScratch + ")"
	case m.Index == nil:
		return fmt.Sprintf("%d(%s)", m.Disp, gp(m.Base))
	}
	key := Mem{Base: m.Base, Index: m.Index, Scale: m.Scale}
	s := slices.Index(t.sums[:], key)
	if s < 0 {
		s, t.nextSum = t.nextSum, (t.nextSum+1)%len(t.sums)
		t.sums[s] = key
		t.addIndex(m, fmt.Sprint("R", firstSum+s))
	}
	return fmt.Sprintf("%d(R%d)", m.Disp, firstSum+s)
}
