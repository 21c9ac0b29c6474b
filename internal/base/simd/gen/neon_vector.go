package main

import (
	"fmt"
	"strings"

	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// neon is an instruction in Arm's syntax, with D, N and M for its registers, and its bits without them.
// Go's assembler lacks most of these. scripts/neon-throughput checks the bits against LLVM's assembler.
type neon struct {
	text string
	bits uint32
}

func onWords(name string, bits uint32) neon { return neon{name + " D.4s, N.4s, M.4s", bits} }
func onBytes(name string, bits uint32) neon { return neon{name + " D.16b, N.16b, M.16b", bits} }

var (
	fmla, fmls = onWords("fmla", 0x4E20CC00), onWords("fmls", 0x4EA0CC00)
	and, bic   = onBytes("and", 0x4E201C00), onBytes("bic", 0x4E601C00)
	orr, eor   = onBytes("orr", 0x4EA01C00), onBytes("eor", 0x6E201C00)
	zipLow     = neon{"zip1 D.2d, N.2d, M.2d", 0x4EC03800}
	zipHigh    = neon{"zip2 D.2d, N.2d, M.2d", 0x4EC07800}
	rev64      = neon{"rev64 D.4s, N.4s", 0x4EA00800}
	xtn        = neon{"xtn D.2s, N.2d", 0x0EA12800}
)

// alike are the instructions that do to each half what one of NEON's does. A constant operand is part of the key.
// x86's last operand is D, the one before it N, and any other M.
var alike = map[string]neon{
	"VADDPS": onWords("fadd", 0x4E20D400), "VSUBPS": onWords("fsub", 0x4EA0D400), "VHADDPS": onWords("faddp", 0x6E20D400),
	"VMULPS": onWords("fmul", 0x6E20DC00), "VDIVPS": onWords("fdiv", 0x6E20FC00), "VMAXPS": onWords("fmax", 0x4E20F400),
	"VFMADD231PS": fmla, "VFNMADD231PS": fmls,
	"VANDPS": and, "VPAND": and, "VORPS": orr, "VPOR": orr, "VXORPS": eor, "VPXOR": eor,
	"VPADDD": onWords("add", 0x4EA08400), "VPSUBD": onWords("sub", 0x6EA08400),
	"VPMAXSD": onWords("smax", 0x4EA06400), "VPMAXUD": onWords("umax", 0x6EA06400),
	"VPCMPGTD": onWords("cmgt", 0x4EA03400), "VPCMPEQD": onWords("cmeq", 0x6EA08C00), "VPCMPEQW": {"cmeq D.8h, N.8h, M.8h", 0x6E608C00},
	"VUNPCKLPS": onWords("zip1", 0x4E803800), "VUNPCKHPS": onWords("zip2", 0x4E807800),
	"VPUNPCKLQDQ": zipLow, "VSHUFPS $0x44": zipLow, "VPUNPCKHQDQ": zipHigh, "VSHUFPS $0xee": zipHigh,
	"VSQRTPS": {"fsqrt D.4s, N.4s", 0x6EA1F800}, "VROUNDPS $0x00": {"frintn D.4s, N.4s", 0x4E218800},
	"VCVTPS2DQ": {"fcvtns D.4s, N.4s", 0x4E21A800}, "VCVTDQ2PS": {"scvtf D.4s, N.4s", 0x4E21D800},
	"VPSHUFD $0xb1": rev64, "VPSHUFD $0x4e": {"ext D.16b, N.16b, M.16b, #8", 0x6E004000},
	"VPSLLW $0x07": {"shl D.8h, N.8h, #7", 0x4F175400}, "VPSLLD $0x10": {"shl D.4s, N.4s, #16", 0x4F305400},
	"VPSLLD $0x17": {"shl D.4s, N.4s, #23", 0x4F375400}, "VPSLLQ $0x20": {"shl D.2d, N.2d, #32", 0x4F605400},
	"VPSRLQ $0x20": {"ushr D.2d, N.2d, #32", 0x6F600400},
}

// mirrored are alike with N and M exchanged.
var mirrored = map[string]neon{
	"VANDNPS": bic, "VCMPPS $0x01": onWords("fcmgt", 0x6EA0E400), "VCMPPS $0x02": onWords("fcmge", 0x6E20E400),
}

// productsByElement take their second factor from a register's first lane.
var productsByElement = map[string]neon{
	"VFMADD231PS": {"fmla D.4s, N.4s, M.s[0]", 0x4F801000},
	"SDOT":        {"sdot D.4s, N.16b, M.4b[0]", 0x4F80E000},
}

// widening instructions fill each half of their result from a half of one register.
var widening = map[string][]neon{
	"VCVTPH2PS": {{"fcvtl D.4s, N.4h", 0x0E217800}, {"fcvtl2 D.4s, N.8h", 0x4E217800}},
	"VPMOVZXWD": {{"ushll D.4s, N.4h, #0", 0x2F10A400}, {"ushll2 D.4s, N.8h, #0", 0x6F10A400}},
}

// narrowing instructions fill each half of one register from a whole one.
var narrowing = map[string][]neon{
	"VCVTPS2PH $0x00": {{"fcvtn D.4h, N.4s", 0x0E216800}, {"fcvtn2 D.8h, N.4s", 0x4E216800}},
	"VPACKSSDW":       {{"sqxtn D.4h, N.4s", 0x0E614800}, {"sqxtn2 D.8h, N.4s", 0x4E614800}},
	"VPACKSSWB":       {{"sqxtn D.8b, N.8h", 0x0E214800}, {"sqxtn2 D.16b, N.8h", 0x4E214800}},
}

// do writes an instruction, which ignores m if it has no M.
func (t *translator) do(op neon, d, n, m int) {
	bits := op.bits | uint32(n<<5|d)
	if strings.Contains(op.text, "M") {
		bits |= uint32(m << 16)
	}
	t.emit("WORD $0x%08x // %s", bits, strings.NewReplacer("D", fmt.Sprint("v", d), "N", fmt.Sprint("v", n), "M", fmt.Sprint("v", m)).Replace(op.text))
}

func (t *translator) move(d, n int) {
	if d != n {
		t.do(orr, d, n, n)
	}
}

func (t *translator) temporary() int {
	if t.temporaries == len(t.spare) {
		panic(t.function + " leaves NEON too few spare registers")
	}
	t.temporaries++
	return t.spare[t.temporaries-1]
}

// half returns the register with half h of an operand, and loads it first if it is in memory.
func (t *translator) half(op Op, h int) int {
	m, inMemory := op.(Mem)
	if !inMemory {
		return 2*number(op) + h
	}
	v := t.temporary()
	t.emit("FMOVQ %s, F%d", t.address(m.Offset(16*h)), v)
	return v
}

func halves(r Op) int { return int(r.(reg.Register).Size()) / 16 }

func (t *translator) vector(i *ir.Instruction) bool {
	key, ops := i.Opcode, i.Operands
	if _, isConstant := ops[0].(Constant); isConstant {
		key, ops = key+" "+ops[0].Asm(), ops[1:]
	}
	if t.acrossHalves(key, ops, t.byElement[i]) {
		return true
	}
	out := ops[len(ops)-1]
	for h := range halves(out) {
		t.temporaries = 0
		if t.byElement[i] {
			t.do(productsByElement[key], t.half(out, h), t.half(ops[0], h), t.half(ops[1], 0))
		} else if !t.withinHalf(key, ops, h) {
			return false
		}
	}
	return true
}

// withinHalf translates one half of an instruction whose halves do not meet.
func (t *translator) withinHalf(key string, ops []Op, h int) bool {
	var in []int
	for _, op := range ops[:len(ops)-1] {
		in = append(in, t.half(op, h))
	}
	d, n, m := t.half(ops[len(ops)-1], h), in[len(in)-1], in[0]
	switch {
	case alike[key] == eor && n == m:
		t.emit("VMOVI $0, V%d.B16", d)
	case alike[key] != neon{}:
		t.do(alike[key], d, n, m)
	case mirrored[key] != neon{}:
		t.do(mirrored[key], d, m, n)
	case key == "VFMADD213PS" || key == "VFNMADD213PS":
		sum := t.temporary()
		t.move(sum, m)
		t.do(alike[strings.Replace(key, "213", "231", 1)], sum, n, d)
		t.move(d, sum)
	case key == "VBLENDVPS":
		mask := t.temporary()
		t.do(neon{"cmlt D.4s, N.4s, #0", 0x4EA0A800}, mask, in[0], 0)
		t.do(onBytes("bsl", 0x6E601C00), mask, in[1], in[2])
		t.move(d, mask)
	case key == "VPBLENDD $0xaa":
		swapped := t.temporary()
		t.do(rev64, swapped, n, 0)
		t.do(onWords("trn2", 0x4E806800), d, swapped, m)
	case key == "VPMULUDQ":
		x, y := t.temporary(), t.temporary()
		t.do(xtn, x, n, 0)
		t.do(xtn, y, m, 0)
		t.do(neon{"umull D.2d, N.2s, M.2s", 0x2EA0C000}, d, x, y)
	default:
		return false
	}
	return true
}

// acrossHalves translates moves, and instructions that change the place or the size of elements.
func (t *translator) acrossHalves(key string, ops []Op, byElement bool) bool {
	in, out := ops[0], ops[len(ops)-1]
	switch {
	case key == "VMOVUPS" || key == "VMOVAPS" || key == "VMOVDQU" || key == "VMOVNTDQ":
		t.copyVector(in, out)
	case (key == "VMOVSS" || key == "MOVSS") && IsMem(out):
		t.emit("FMOVS F%d, %s", t.half(in, 0), t.address(out))
	case key == "VMOVD":
		t.emit("FMOVS %s, F%d", gp(in), t.half(out, 0))
	case key == "VBROADCASTSS" || key == "VPBROADCASTD":
		from := t.half(out, 0)
		if IsMem(in) {
			t.emit("FMOVS %s, F%d", t.address(in), from)
		} else {
			from = t.half(in, 0)
		}
		for h := halves(out) - 1; h >= 0 && !byElement; h-- {
			t.do(neon{"dup D.4s, N.s[0]", 0x4E040400}, t.half(out, h), from, 0)
		}
	case key == "VEXTRACTF128 $0x01":
		t.move(t.half(out, 0), t.half(in, 1))
	case key == "VINSERTF128 $0x01":
		t.move(t.half(out, 1), t.half(in, 0))
		t.move(t.half(out, 0), t.half(ops[1], 0))
	case key == "VPMOVSXBW" && halves(out) == 1:
		t.emit("FMOVD %s, F%d", t.address(in), t.half(out, 0))
		t.do(neon{"sshll D.8h, N.8b, #0", 0x0F08A400}, t.half(out, 0), t.half(out, 0), 0)
	case widening[key] != nil:
		from := t.half(in, 0)
		t.do(widening[key][1], t.half(out, 1), from, 0)
		t.do(widening[key][0], t.half(out, 0), from, 0)
	case narrowing[key] != nil && IsMem(out): // from the halves of one register
		result := t.narrow(narrowing[key], t.half(in, 0), t.half(in, 1))
		t.emit("FMOVQ F%d, %s", result, t.address(out))
	case narrowing[key] != nil && halves(out) == 1:
		t.move(t.half(out, 0), t.narrow(narrowing[key], t.half(ops[1], 0), t.half(in, 0)))
	default:
		return false
	}
	return true
}

func (t *translator) narrow(ops []neon, low, high int) int {
	result := t.temporary()
	t.do(ops[0], result, low, 0)
	t.do(ops[1], result, high, 0)
	return result
}

func (t *translator) copyVector(in, out Op) {
	switch {
	case IsMem(in) && halves(out) == 2:
		t.emit("FLDPQ %s, (F%d, F%d)", t.address(in), t.half(out, 0), t.half(out, 1))
	case IsMem(in):
		t.emit("FMOVQ %s, F%d", t.address(in), t.half(out, 0))
	case IsMem(out) && halves(in) == 2:
		t.emit("FSTPQ (F%d, F%d), %s", t.half(in, 0), t.half(in, 1), t.address(out))
	case IsMem(out):
		t.emit("FMOVQ F%d, %s", t.half(in, 0), t.address(out))
	default:
		for h := range halves(out) {
			t.move(t.half(out, h), t.half(in, h))
		}
	}
}
