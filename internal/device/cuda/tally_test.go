//go:build gpu

package cuda

import (
	"unsafe"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
)

const (
	h100Bytes           = 80 << 30
	h100Multiprocessors = 132
	// An H100 copies this many bytes a second, and each multiprocessor can issue 4 warps' instructions in a cycle.
	h100Bandwidth       = 3e12
	h100InstructionRate = h100Multiprocessors * 4 * 1.755e9
)

// assumedShares are how much of those two rates kernels are taken to reach, at best and at worst.
var assumedShares = [2]struct{ bandwidth, instructions float64 }{{0.85, 0.7}, {0.7, 0.5}}

// byDegree has the instructions for a destination of 1, 2, 5 and 10 edges.
type byDegree [4]int

// of takes other degrees to lie on the line through 2 and 10, as 1 and 5 have paths of their own.
func (c byDegree) of(degree int) int {
	switch degree {
	case 1:
		return c[0]
	case 5:
		return c[2]
	}
	return c[1] + (degree-2)*(c[3]-c[1])/8
}

type attentionShape struct {
	shared  bool
	queries dtype.Type
}

// The warp instructions that the sm_90 machine code executes at the benchmark's widths. docs/dev/kernels.md says how
// they were counted; they must be counted again when a kernel changes.
var (
	attentionInstructions = map[attentionShape]struct{ forward, backward byDegree }{
		{true, dtype.Float8}:    {byDegree{807, 2128, 2859, 6909}, byDegree{174, 2199, 3347, 7634}},
		{true, dtype.Float16}:   {byDegree{779, 2033, 2654, 6550}, byDegree{180, 2165, 2966, 7003}},
		{true, dtype.Float32}:   {byDegree{755, 1878, 2449, 5829}, byDegree{183, 2007, 2784, 6482}},
		{true, dtype.BFloat16}:  {byDegree{517, 1291, 1545, 3832}, byDegree{290, 1428, 1894, 4152}},
		{false, dtype.Float8}:   {byDegree{389, 1092, 1134, 2685}, byDegree{165, 1102, 1356, 2598}},
		{false, dtype.Float16}:  {byDegree{389, 1077, 1118, 2670}, byDegree{170, 1078, 1320, 2676}},
		{false, dtype.Float32}:  {byDegree{389, 1045, 1094, 2638}, byDegree{173, 1010, 1146, 2588}},
		{false, dtype.BFloat16}: {byDegree{389, 949, 989, 2542}, byDegree{302, 1112, 1298, 2569}},
	}
	// By whether the heads share their columns.
	sourceInstructions = map[bool]struct{ source, edge int }{false: {263, 81}, true: {515, 324}}
	// For a row, by its type or by the epilogue.
	gatherInstructions = map[dtype.Type]int{dtype.Float8: 258, dtype.Float16: 206, dtype.Float32: 190, dtype.BFloat16: 74}
	mergeInstructions  = map[device.Epilogue]int{device.Keep: 236, device.Activate: 532, device.ActivateBackward: 430}
)

const termInstructions = 66

// tally is a GPU that only prices the kernels that it would run, each by the longer of its bytes and its
// instructions or products. Every edge's row comes from memory once in each kernel, even if the cache could hold it.
type tally struct {
	*Device
	device.Queue
	counts
	allocated int
	shapes    map[[6]int]bool
}

type counts struct {
	bytes, flops, instructions float64
	seconds                    [len(assumedShares)]float64
}

func newTally() *tally {
	d := &Device{precision: precision{Precision: precisions["bf16"]}, info: device.Info{Compute: dtype.BFloat16}, multiprocessors: h100Multiprocessors}
	return &tally{Device: d, shapes: map[[6]int]bool{}}
}

func (c *tally) Capabilities() device.Capabilities { return device.Capabilities{Grouper: c} }

func (c *tally) BeginGroup()             {}
func (c *tally) EndGroup()               {}
func (c *tally) PaddedRows(rows int) int { return PaddedRows(rows) }
func (c *tally) Close() error            { return nil }
func (c *tally) Sync() error             { return nil }
func (c *tally) Free(device.Buffer)      {}

// Available leaves arenas no slack, so that they hold what a step needs.
func (c *tally) Available() (int, error) { return 0, nil }

func (c *tally) Alloc(_ device.Memory, bytes int) (device.Buffer, error) {
	const unmapped = 1 << 56
	c.allocated += bytes
	return device.Buffer{Ptr: unsafe.Add(nil, unmapped), Size: bytes}, nil
}

func (c *tally) kernel(bytes, instructions int) {
	c.bytes, c.instructions = c.bytes+float64(bytes), c.instructions+float64(instructions)
	c.takeTime(float64(bytes), float64(instructions))
}

func (c *tally) product(bytes, flops int) {
	c.bytes, c.flops = c.bytes+float64(bytes), c.flops+float64(flops)
	share := float64(c.multiplyingProcessors(false)) / h100Multiprocessors
	c.takeTime(max(float64(bytes), float64(flops)/c.precision.flopsPerByte/share), 0)
}

func (c *tally) takeTime(bytes, instructions float64) {
	for i, share := range assumedShares {
		c.seconds[i] += max(bytes/h100Bandwidth/share.bandwidth, instructions/h100InstructionRate/share.instructions)
	}
}

func rowBytes(m device.Matrix) int { return m.Cols * m.Type.Size() }

func bytesOf(m device.Matrix) int {
	if m.Stride == 0 {
		return rowBytes(m)
	}
	return m.Rows * rowBytes(m)
}

// written counts an output, which is read too if it is added to.
func written(m device.Matrix, add bool) int {
	if add {
		return 2 * bytesOf(m)
	}
	return bytesOf(m)
}

func (c *tally) Zero(b device.Buffer)             { c.kernel(b.Size, 0) }
func (c *tally) SumRows(_, src device.Matrix)     { c.kernel(bytesOf(src), 0) }
func (c *tally) Fold(f device.Folding)            { c.kernel(bytesOf(f.Weights), 0) }
func (c *tally) FoldBackward(f, _ device.Folding) { c.kernel(3*bytesOf(f.Weights), 0) }
func (c *tally) CrossEntropy(l device.Loss)       { c.Copy(l.Gradient, l.Logits) }
func (c *tally) Adam(s device.AdamStep)           { c.kernel(7*s.Parameters.Size, 0) }

func (c *tally) Copy(dst, src device.Matrix) {
	instructions := 0
	if src.Pick != nil {
		instructions = src.Rows * gatherInstructions[src.Type]
	}
	c.kernel(bytesOf(dst)+bytesOf(src), instructions)
}

func (c *tally) Merge(m device.Merging) {
	bytes, instructions := bytesOf(m.Out)+bytesOf(m.Base), m.Out.Rows*mergeInstructions[m.Then]
	if m.Then == device.ActivateBackward {
		bytes += bytesOf(m.Activation.Out)
	}
	for _, term := range m.Terms {
		bytes, instructions = bytes+bytesOf(term.Values), instructions+term.Values.Rows*termInstructions
	}
	c.kernel(bytes, instructions)
}

func (c *tally) MatMul(p device.Product) {
	heads, inner := max(p.Heads, 1), p.A.Cols
	if p.TransA {
		inner = p.A.Rows
	}
	c.shapes[[...]int{heads, p.C.Rows, p.C.Cols, inner, int(flag(p.TransA)), int(flag(p.TransB))}] = true
	bytes := written(p.C, p.Add)
	for _, m := range []device.Matrix{p.A, p.B} {
		packed := m.Rows * m.Cols * c.info.Compute.Size()
		bytes += packed
		if m.Pick != nil || m.Type != c.info.Compute {
			c.kernel(heads*(bytesOf(m)+packed), 0)
		}
	}
	c.product(heads*bytes, 2*heads*p.C.Rows*p.C.Cols*inner)
}

// overDestinations sums an attention's instructions, and counts the destinations with one edge, which need no scores.
func overDestinations(a *device.Attention, cost byDegree) (instructions, lone int) {
	offsets := a.Block.Offsets.Values()
	for i := a.From; i < a.To; i++ {
		degree := int(offsets[i+1] - offsets[i])
		instructions += cost.of(degree)
		if degree == 1 {
			lone++
		}
	}
	return instructions, lone
}

func (c *tally) Attend(a device.Attention) {
	instructions, lone := overDestinations(&a, attentionInstructions[attentionShape{a.Shared, a.Queries.Type}].forward)
	c.kernel(a.Block.Src.Len*rowBytes(a.Values)+(a.Queries.Rows-lone)*rowBytes(a.Queries)+written(a.Out, a.Add), instructions)
}

func (c *tally) AttendBackward(a device.Attention, g device.AttentionGradient) {
	instructions, lone := overDestinations(&a, attentionInstructions[attentionShape{a.Shared, a.Queries.Type}].backward)
	edges, partials := a.Block.Src.Len, c.backwardBlocks(a.Queries.Rows)*(bytesOf(g.SrcVectors)+bytesOf(g.DstVectors))
	read := (edges-lone)*rowBytes(a.Values) + (a.Queries.Rows-lone)*(rowBytes(g.Out)+rowBytes(a.Queries))
	c.kernel(read+written(g.Queries, !g.SetQueries)+partials, instructions)
	c.kernel(partials, 0)
	if g.Values.Present() {
		cost := sourceInstructions[a.Shared]
		c.kernel(edges*rowBytes(g.Out)+written(g.Values, !g.SetValues), g.Values.Rows*cost.source+edges*cost.edge)
	}
}
