package cuda

import (
	"math"
	"math/bits"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/device"
)

// This file has no build tag, so that any build can plan a GPU's memory.

// Precision is how matrix multiplications are computed.
type Precision struct {
	operands dtype.Type
	// flopsPerByte is the arithmetic that an H100 does in the time that it takes to move a byte.
	flopsPerByte float64
}

var precisions = map[string]Precision{"fp32": {dtype.Float32, 20}, "tf32": {dtype.Float32, 120}, "bf16": {dtype.BFloat16, 240}}

// Compute is the type of the operands.
func (p Precision) Compute() dtype.Type { return p.operands }

// ParsePrecision takes fp32, tf32 or bf16.
func ParsePrecision(name string) (Precision, error) {
	p, ok := precisions[name]
	if !ok {
		return p, usage.Errorf("--precision is %q, but on a GPU it must be fp32, tf32 or bf16", name)
	}
	return p, nil
}

// PaddedRows rounds up to a power of two of about 16·√rows, since a count varies from batch to batch by a few times its root.
func PaddedRows(rows int) int {
	const leastStep = 64
	step := max(leastStep, 1<<bits.Len(uint(12*math.Sqrt(float64(rows)))))
	return (rows + step - 1) / step * step
}

// tileBytes bounds the sums that one convolution holds. The benchmark's batch needs one tile.
const tileBytes = 4 << 30

// Plan chooses the cheaper order of a convolution.
func (p Precision) Plan(c device.Convolution) device.Plan {
	if price := newPrices(c, p); price.projectFirst() <= price.aggregateFirst() {
		return device.Plan{}
	}
	sumBytes := max(c.Heads, 1) * max(c.In, 1) * p.operands.Size()
	return device.Plan{AggregateFirst: true, Tile: max(1, tileBytes/sumBytes)}
}

// prices counts time in bytes of memory traffic, which limits every kernel but the products.
// It leaves out what both orders share.
type prices struct {
	device.Convolution
	flopsPerByte         float64
	dsts, edges, sources float64
	// These are the bytes of a row: a source before and after the projection, and a destination's sums for all heads.
	in, projected, sums float64
}

func newPrices(c device.Convolution, products Precision) prices {
	element := float64(products.operands.Size())
	in, out := float64(c.In), float64(c.Out)
	return prices{
		Convolution: c, flopsPerByte: products.flopsPerByte,
		// Padded counts keep the choice, and with it the products' shapes, from changing with every batch.
		dsts: float64(PaddedRows(c.Dsts)), edges: float64(PaddedRows(c.Edges)), sources: float64(PaddedRows(c.Sources)),
		in: in * element, projected: out * element, sums: float64(max(c.Heads, 1)) * in * element,
	}
}

// product is the price of one row of a product with the weights, which moves so many bytes.
func (p *prices) product(bytes float64) float64 {
	return max(bytes, 2*float64(p.In)*float64(p.Out)/p.flopsPerByte)
}

func (p *prices) projectFirst() float64 {
	gather, multiply := p.sources*2*p.in, p.sources*p.product(p.in+p.projected)
	price := gather + multiply + p.edges*p.projected + p.dsts*p.projected
	if !p.Backward {
		return price
	}
	price += p.edges*p.projected + p.sources*p.projected + multiply
	if p.Heads > 0 {
		price += (p.dsts + p.edges) * p.projected
	}
	if p.InputGradient {
		price += multiply
	}
	return price
}

func (p *prices) aggregateFirst() float64 {
	price := p.edges*p.in + p.dsts*(p.sums+p.product(p.sums+p.projected))
	if !p.Backward {
		return price
	}
	gather, multiply := p.dsts*2*p.projected, p.dsts*p.product(p.sums+p.projected)
	price += gather + multiply
	if p.Heads > 0 || p.InputGradient {
		price += multiply
	}
	if p.Heads > 0 {
		price += p.dsts*p.sums + p.edges*p.in
	}
	if p.InputGradient {
		price += p.edges*p.sums + p.sources*p.in
	}
	return price
}
