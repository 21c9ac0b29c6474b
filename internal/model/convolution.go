package model

import (
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
)

// convolution is one relation in one layer, for the batch at hand:
//
//	out[i] += concat_h Σ_j α[j→i, h] · W_h x[j]
//
// The device chooses whether to project the sources or their sums. Dense destinations are never projected:
// their scores come from vectors folded through W. The methods are the stages of a wave, in its order.
type convolution struct {
	convolutionLayout
	layer, src, dst int
	// model and turns are those of the pass at hand.
	model *Model
	turns []turn

	plan device.Plan
	// attention's From and To are the tile at hand.
	attention device.Attention
	sources   device.Matrix // [sources, in]
	sums      device.Matrix // [tile, heads·in], with AggregateFirst
	out       term          // [dsts, hidden]

	gradient device.AttentionGradient
	dOut     device.Matrix // [dsts, hidden]
	dSums    device.Matrix // like sums
	dSources term          // [sources, in]; absent in the first layer
	// dDstProjection is the gradient of dstProjection.
	dDstProjection device.Matrix
}

// start takes up the model's batch.
func (c *convolution) start(m *Model) {
	hops := m.Layers - c.layer
	block := m.batch.Blocks[c.relation].Prefix(hops)
	c.attention, c.sums = device.Attention{Block: block, Heads: m.Heads}, device.Matrix{}
	if block.Dsts.Len == 0 {
		return
	}
	c.sources = m.inputs[c.layer][c.src].Out.Take(block.Sources)
	if c.readsSparse() {
		c.plan = device.Plan{}
		return
	}
	c.plan = m.planFor(device.Convolution{
		Extent: block.Within[hops], In: c.sources.Cols, Out: m.Hidden, Heads: m.Heads,
		Backward: m.training, InputGradient: m.training && c.layer > 0,
		FewSources: c.layer == 0 && fewSources*m.Schema.Types[c.src].Count <= m.Schema.Types[c.dst].Count,
	})
}

// fewSources is how many times as many nodes a destination type must have for its sources to count as few.
const fewSources = 4

// isFused tells whether the device projects the sums as it builds them. It can do so backwards only in the first layer.
func (c *convolution) isFused(backward bool) bool {
	return c.plan.AggregateFirst && c.model.fuser != nil && (!backward || c.layer == 0)
}

// tileRows is the most destinations that a stage of the pass at hand takes.
func (c *convolution) tileRows() int {
	dsts := c.attention.Block.Dsts.Len
	if !c.plan.AggregateFirst || c.isFused(c.model.goingBack) {
		return dsts
	}
	return min(dsts, c.plan.Tile)
}

func (c *convolution) isTiled() bool { return c.tileRows() < c.attention.Block.Dsts.Len }

func (c *convolution) moveTile(from int) {
	c.attention.From, c.attention.To = from, min(c.attention.Block.Dsts.Len, from+c.tileRows())
}

// tileOperands returns the tile's part of rows, which has one for each destination, and as many rows of a matrix like sums.
// Only a tile that is the whole block has padding.
func (c *convolution) tileOperands(rows, sums device.Matrix) (_, _ device.Matrix) {
	a := &c.attention
	if c.isTiled() {
		return rows.Slice(a.From, a.To), sums.Slice(0, a.To-a.From)
	}
	return c.model.withPadding(rows), c.model.withPadding(sums)
}

// headShape treats a mean as one head.
func (c *convolution) headShape() (heads, in, channels int) {
	heads = max(c.model.Heads, 1)
	return heads, c.sources.Cols, c.model.Hidden / heads
}

func (c *convolution) roomForSums() device.Matrix {
	heads, in, _ := c.headShape()
	return c.model.padded(c.tileRows(), heads*in)
}

func (c *convolution) takeOutput() {
	c.out = c.model.termAt(&c.model.nodeSums[c.dst], c.attention.Block.Dsts, false)
}

func (c *convolution) prepare() {
	m, a := c.model, &c.attention
	if m.Kind.Attends {
		a.Queries = c.destinations()
		if m.training || !m.device.Info().SavedIsOptional {
			a.Saved = m.arena.Alloc(4*a.Block.Src.Len*m.Heads).Matrix(dtype.Float32, a.Block.Src.Len, m.Heads)
		}
		a.DstVectors, a.SrcVectors = m.fold(c.dstVector, c.dstProjection()), m.weight(c.srcVector)
		if c.plan.AggregateFirst {
			a.SrcVectors = m.fold(c.srcVector, m.weight(c.weight))
		}
	}
	if !c.plan.AggregateFirst {
		c.sources = m.gathered(c.sources)
		return
	}
	a.Values, a.Shared = c.sources, true
	if !c.isFused(false) {
		c.sums = c.roomForSums()
	} else if m.training && !m.Kind.Attends && c.isFused(true) && c.sources.Cols <= widestKeptMeans {
		a.Means = m.result(m.arena, a.Block.Dsts.Len, c.sources.Cols)
	}
}

// widestKeptMeans bounds the memory that is spent to spare the backward pass a second visit to the sources.
const widestKeptMeans = 256

func (c *convolution) projectSources() {
	if m := c.model; !c.plan.AggregateFirst {
		c.attention.Values = m.result(m.arena, c.sources.Rows, m.Hidden)
		m.multiply(m.project(m.withPadding(c.attention.Values), m.withPadding(c.sources), c.weight))
	}
}

func (c *convolution) attend() {
	m, a := c.model, c.attention
	switch {
	case c.isFused(false):
		a.Out = c.out.Matrix
		m.flop += m.fuser.AttendAndProject(a, m.weight(c.weight))
	case c.plan.AggregateFirst:
		a.Out = c.sums.Slice(0, a.To-a.From)
		m.q.Attend(a)
	default:
		a.Out, a.Add = c.out.Matrix, c.out.add
		m.q.Attend(a)
	}
}

// projectSums is out_h = sums_h · W_hᵀ.
func (c *convolution) projectSums() {
	if !c.sums.Present() {
		return
	}
	heads, in, channels := c.headShape()
	out, sums := c.tileOperands(c.out.Matrix, c.sums)
	c.model.multiply(device.Product{
		C: out.Columns(0, channels), A: sums.Columns(0, in), B: c.model.operand(c.weight).Slice(0, channels),
		TransB: true, Add: c.out.add, Heads: heads, StepC: channels, StepA: in, StepB: channels * in,
	})
}

func (c *convolution) takeInputGradients() {
	m, block := c.model, &c.attention.Block
	c.gradient, c.dSources = device.AttentionGradient{}, term{}
	if c.layer == 0 { // features need no gradient
		return
	}
	c.dSources = m.termAt(&m.nodeSums[c.src], block.Sources, c.isTiled())
	if m.Kind.Attends {
		dQueries := m.termAt(&m.nodeSums[c.dst], block.Dsts, false)
		c.gradient.Queries, c.gradient.SetQueries = dQueries.Matrix, !dQueries.add
	}
}

func (c *convolution) prepareBackward() {
	m, a, d := c.model, &c.attention, &c.gradient
	if m.Kind.Attends {
		d.DstVectors, d.SrcVectors = m.zeros(m.Heads, a.DstVectors.Cols), m.gradient(c.srcVector)
		if c.plan.AggregateFirst {
			d.SrcVectors = m.zeros(m.Heads, a.SrcVectors.Cols)
		}
		c.dDstProjection = m.gradient(c.dstWeight)
		if c.dstWeight.transposed {
			d.Queries, c.dDstProjection = m.zeros(a.Queries.Rows, m.Hidden), m.zeros(m.Hidden, m.Hidden)
		}
	}
	c.dOut = m.dOut[c.dst]
	if a.Block.Dsts.Len < c.dOut.Rows { // else they are all the rows, in order
		c.dOut = c.dOut.Take(a.Block.Dsts)
	}
	switch {
	case c.isFused(true):
		d.Out = c.dOut
	case c.plan.AggregateFirst:
		if c.dOut.Pick != nil {
			c.dOut = m.gathered(c.dOut)
		}
		if c.isFused(false) {
			c.sums = c.roomForSums()
		}
		c.dSums = m.result(m.arena, c.sums.Rows, c.sums.Cols)
		d.Values, d.SetValues = c.dSources.Matrix, c.dSources.Present() && !c.dSources.add
	default:
		d.Out, d.Values, d.SetValues = c.dOut, m.padded(c.sources.Rows, m.Hidden), true
	}
}

// passesGradientOn is false for a mean of features, which has neither scores nor inputs that learn.
func (c *convolution) passesGradientOn() bool { return c.model.Kind.Attends || c.dSources.Present() }

// projectSumsBackward is dSums_h = dOut_h · W_h.
func (c *convolution) projectSumsBackward() {
	if !c.sums.Present() || !c.passesGradientOn() {
		return
	}
	heads, in, channels := c.headShape()
	dOut, dSums := c.tileOperands(c.dOut, c.dSums)
	c.model.multiply(device.Product{
		C: dSums.Columns(0, in), A: dOut.Columns(0, channels), B: c.model.operand(c.weight).Slice(0, channels),
		Heads: heads, StepC: in, StepA: channels, StepB: channels * in,
	})
}

func (c *convolution) attendBackward() {
	m, a, d := c.model, c.attention, c.gradient
	if c.sums.Present() {
		d.Out = c.dSums.Slice(0, a.To-a.From)
		if c.isTiled() || c.isFused(false) { // the forward pass has not left the sums, so they are built again
			a.Out = c.sums.Slice(0, a.To-a.From)
		}
	}
	switch {
	case c.isFused(true):
		m.flop += m.fuser.AttendAndProjectBackward(a, m.weight(c.weight), d, m.gradient(c.weight))
	case !c.plan.AggregateFirst || c.passesGradientOn():
		m.q.AttendBackward(a, d)
	case a.Out.Present():
		m.q.Attend(a)
	}
}

// projectSourcesBackward gives the sources their gradient, if they were projected and need one.
func (c *convolution) projectSourcesBackward() {
	if !c.plan.AggregateFirst {
		c.model.addInputGradient(c.weight, c.model.withPadding(c.gradient.Values), c.dSources)
	}
}

// addWeightGradient is dW_h += dOut_hᵀ · sums_h, or its like for projectSources.
func (c *convolution) addWeightGradient() {
	m := c.model
	if c.sums.Present() {
		heads, in, channels := c.headShape()
		dOut, sums := c.tileOperands(c.dOut, c.sums)
		m.multiply(device.Product{
			C: m.gradient(c.weight).Slice(0, channels), A: dOut.Columns(0, channels), B: sums.Columns(0, in),
			TransA: true, Add: true, Heads: heads, StepC: channels * in, StepA: channels, StepB: in,
		})
	} else if !c.plan.AggregateFirst {
		m.addProjectionGradient(c.weight, m.withPadding(c.gradient.Values), m.withPadding(c.sources))
	}
}

// addInputGradient takes the gradient of inputs · Wᵀ, with its padding, to that of the inputs, if there is room for it.
func (m *Model) addInputGradient(weight span, dProjected device.Matrix, dInputs term) {
	if dInputs.Present() {
		m.multiply(device.Product{C: m.withPadding(dInputs.Matrix), A: dProjected, B: m.operand(weight), Add: dInputs.add})
	}
}

func (c *convolution) foldDstBackward() {
	c.model.foldBackward(c.dstVector, c.dstProjection(), c.dDstProjection, c.gradient.DstVectors)
}

func (c *convolution) foldSrcBackward() {
	if c.plan.AggregateFirst {
		c.model.foldBackward(c.srcVector, c.model.weight(c.weight), c.model.gradient(c.weight), c.gradient.SrcVectors)
	}
}

// fold returns attention vectors that score rows before their projection: [heads, in].
func (m *Model) fold(vectors span, weight device.Matrix) device.Matrix {
	folded := m.arena.Matrix(dtype.Float32, m.Heads, weight.Cols)
	m.q.Fold(device.Folding{Folded: folded, Vectors: m.weight(vectors), Weights: weight})
	return folded
}

func (m *Model) foldBackward(vectors span, weight, dWeight, dFolded device.Matrix) {
	m.q.FoldBackward(
		device.Folding{Vectors: m.weight(vectors), Weights: weight},
		device.Folding{Folded: dFolded, Vectors: m.gradient(vectors), Weights: dWeight},
	)
}
