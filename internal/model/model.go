// Package model owns the network: RGAT and RSAGE, the loss and Adam, written once against the device
// contract. Each backward function sits under its forward.
//
// A layer computes only the rows that can reach a seed. Nodes are numbered hop by hop, so with k
// layers still to come those are the nodes within k hops, and their edges are a prefix of each block.
package model

import (
	"errors"
	"slices"
	"sort"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/device"
)

// Config is a model's shape.
type Config struct {
	Schema                          graph.Schema
	Target, Classes, Hidden, Layers int
	Kind                            *Kind
	// Heads divides Hidden, and is 0 for a kind that does not attend.
	Heads   int
	Dropout float32
	// SelfConnection makes each layer add a projection of a node's own row.
	SelfConnection bool
}

// input describes a type's rows as they enter a layer.
type input struct {
	width  int
	sparse bool
}

func (c Config) input(layer, nodeType int) input {
	if t := c.Schema.Types[nodeType]; layer == 0 {
		return input{t.Width, t.Sparse}
	}
	return input{width: c.Hidden}
}

// Model is one rank's copy of the network. Its methods only add work to its queue.
type Model struct {
	Config
	*Layout
	// Weights and Gradients are flat Float32 buffers.
	Weights, Gradients device.Buffer

	device    device.Device
	q         device.Queue
	fuser     device.Fuser     // nil if q is none
	grouper   device.Grouper   // likewise
	quantizer device.Quantizer // likewise
	forker    device.Forker    // likewise
	// branches are the copies that split makes, in each of which branch is q.
	branches []Model
	branch   device.Branch
	// termArena holds the terms of one layer's sums, and arena all else of a step.
	arena, termArena *device.Arena
	compute          dtype.Type
	// operands is Weights in the compute type, for products.
	operands device.Buffer
	owned    []device.Buffer
	flop     float64
	frozen   bool
	identity device.Matrix // [hidden, hidden], if attention reads sparse features

	// What the forward pass leaves for the backward pass.
	training     bool
	batch        *device.Batch
	inputs       [][]device.Activation // by layer and type; Out is the layer's input, and the last is the head's
	ownRows      [][]device.Matrix     // by layer and type, with SelfConnection
	convolutions [][]convolution       // by layer, in the layout's order
	dLogits      device.Matrix

	// By type, for the layer at hand.
	goingBack   bool
	nodeSums    []nodeSum
	dOut, dBias []device.Matrix
}

// New allocates a model, whose weights are still to be set.
func New(d device.Device, q device.Queue, c Config) (*Model, error) {
	m := &Model{Config: c, Layout: NewLayout(c), device: d, q: q, compute: d.Info().Compute}
	m.arena, m.termArena = device.NewArena(d, q, device.Local), device.NewArena(d, q, device.Local)
	m.fuser, m.grouper, m.quantizer = q.Capabilities().Fuser, q.Capabilities().Grouper, q.Capabilities().Quantizer
	m.forker = q.Capabilities().Forker
	types := len(c.Schema.Types)
	for range c.Layers + 1 {
		m.inputs, m.ownRows = append(m.inputs, make([]device.Activation, types)), append(m.ownRows, make([]device.Matrix, types))
	}
	for layer, byType := range m.layers {
		var convolutions []convolution
		for t, into := range byType {
			for _, layout := range into.convolutions {
				src := c.Schema.Relations[layout.relation].Src
				convolutions = append(convolutions, convolution{convolutionLayout: layout, layer: layer, src: src, dst: t})
			}
		}
		m.convolutions = append(m.convolutions, convolutions)
	}
	m.nodeSums, m.dOut, m.dBias = make([]nodeSum, types), make([]device.Matrix, types), make([]device.Matrix, types)
	err := errors.Join(m.allocFlat(&m.Weights, dtype.Float32), m.allocFlat(&m.Gradients, dtype.Float32))
	m.operands = m.Weights
	if err == nil && m.compute != dtype.Float32 {
		err = m.allocFlat(&m.operands, m.compute)
	}
	if err == nil && c.Kind.Attends && slices.ContainsFunc(c.Schema.Types, func(t graph.NodeType) bool { return t.Sparse }) {
		err = m.makeIdentity()
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// allocFlat makes a zeroed buffer in the model's layout, which lives until Close.
func (m *Model) allocFlat(into *device.Buffer, t dtype.Type) (err error) {
	*into, err = m.device.Alloc(device.Local, m.Len*t.Size())
	if err == nil {
		m.owned = append(m.owned, *into)
		m.q.Zero(*into)
	}
	return err
}

// Close waits for the queue and frees the model's memory.
func (m *Model) Close() {
	_ = m.q.Sync() // whoever gave the work reports its error
	if m.quantizer != nil {
		m.quantizer.Forget(m.Weights)
	}
	m.dropPacked()
	m.arena.Close()
	m.termArena.Close()
	for _, buffer := range m.owned {
		m.device.Free(buffer)
	}
}

// SetWeights uploads a flat buffer, and waits for it.
func (m *Model) SetWeights(flat []float32) error {
	err := device.Upload(m.device, m.q, m.Weights, flat)
	m.weightsChanged()
	return err
}

// Download waits for the queue, and returns a copy of one of the flat Float32 buffers.
func (m *Model) Download(buffer device.Buffer) ([]float32, error) {
	flat := make([]float32, m.Len)
	return flat, device.Download(m.device, m.q, flat, buffer)
}

func (m *Model) weightsChanged() {
	if m.quantizer != nil {
		m.quantizer.Quantize(m.Weights)
	}
	if m.compute != dtype.Float32 {
		m.q.Copy(m.operands.Matrix(m.compute, m.Len/32, 32), m.Weights.Matrix(dtype.Float32, m.Len/32, 32))
	}
}

// ActivationBytes is the memory that the largest step so far has needed.
func (m *Model) ActivationBytes() int { return m.arena.Size() + m.termArena.Size() }

// ProductFLOP counts the work of all matrix products so far.
func (m *Model) ProductFLOP() float64 { return m.flop }

func (s span) in(flat device.Buffer, t dtype.Type) device.Matrix {
	return flat.Slice(s.offset*t.Size(), s.end()*t.Size()).Matrix(t, s.rows, s.cols)
}

func (m *Model) weight(s span) device.Matrix   { return s.in(m.Weights, dtype.Float32) }
func (m *Model) gradient(s span) device.Matrix { return s.in(m.Gradients, dtype.Float32) }
func (m *Model) operand(s span) device.Matrix  { return s.in(m.operands, m.compute) }

// Pass says what a forward pass is for. Its zero value evaluates: no dropout, and nothing kept.
type Pass struct {
	Training bool
	Dropout  philox.Key
}

// Forward returns the seeds' logits, which last until the next call.
func (m *Model) Forward(batch *device.Batch, pass Pass) device.Matrix {
	m.arena.Reset()
	m.batch, m.training = batch, pass.Training
	for t, features := range batch.Features {
		m.inputs[0][t] = device.Activation{Out: features}
	}
	for layer := range m.Layers {
		m.forwardLayer(layer, 0, len(batch.Nodes))
		m.split(0, len(batch.Nodes), func(m *Model, first, end int) { m.closeOutputs(layer, first, end, pass) })
	}
	return m.head(m.Embeddings())
}

// closeOutputs makes the sums of some node types the next layer's inputs.
func (m *Model) closeOutputs(layer, first, end int, pass Pass) {
	then := device.Activate
	if layer == m.Layers-1 {
		then = device.Keep
	}
	m.beginGroup()
	for t := first; t < end; t++ {
		sum := &m.nodeSums[t]
		next := device.Activation{Out: m.roomForSum(sum, then), Key: pass.Dropout.Sub(layer, t), IDs: m.batch.Nodes[t].IDs.Slice(0, sum.rows)}
		if pass.Training {
			next.Dropout = m.Dropout
		}
		m.closeSum(next.Out, sum, then, next)
		m.inputs[layer+1][t] = next
	}
	m.endGroup()
}

// Embeddings returns what the head read in the last Forward: [seeds, hidden].
func (m *Model) Embeddings() device.Matrix { return m.inputs[m.Layers][m.Target].Out }

func (m *Model) head(hidden device.Matrix) device.Matrix {
	logits := m.arena.Matrix(dtype.Float32, hidden.Rows, m.Classes)
	m.q.Copy(logits, m.weight(m.headBias).Repeat(hidden.Rows))
	m.multiply(device.Product{C: logits, A: hidden, B: m.operand(m.headWeight), TransB: true, Add: true})
	return logits
}

// Loss sets totals to the loss of Forward's logits, times weight, and to the count of right answers.
func (m *Model) Loss(logits device.Matrix, weight float32, totals device.Buffer) {
	m.q.CrossEntropy(device.Loss{Logits: logits, Labels: m.batch.Labels, Weight: weight, Totals: totals, Gradient: m.lossGradient(logits)})
}

// PointwiseLoss is Loss for a batch with Targets.
func (m *Model) PointwiseLoss(kind device.LossKind, outputs device.Matrix, weight float32, totals device.Buffer) {
	m.q.PointwiseLoss(device.PointwiseLoss{
		Kind: kind, Outputs: outputs, Targets: m.batch.Targets, Weight: weight, Totals: totals, Gradient: m.lossGradient(outputs),
	})
}

// lossGradient returns where the loss is to leave its gradient, which is absent in evaluation.
func (m *Model) lossGradient(logits device.Matrix) device.Matrix {
	m.dLogits = device.Matrix{}
	if m.training {
		m.dLogits = m.arena.Matrix(m.compute, logits.Rows, logits.Cols)
	}
	return m.dLogits
}

// Backward sets Gradients, after a training Forward and Loss. It fills them from the start, and tells
// finished each time how many bytes are final; those sizes depend on the model alone.
func (m *Model) Backward(finished func(bytes int)) {
	m.q.Zero(m.Gradients)
	hidden := m.inputs[m.Layers][m.Target].Out
	clear(m.dOut)
	m.beginGroup()
	m.dOut[m.Target] = m.padded(hidden.Rows, m.Hidden)
	m.q.SumRows(m.gradient(m.headBias), m.dLogits)
	m.endGroup()
	m.multiply(device.Product{C: m.gradient(m.headWeight), A: m.dLogits, B: hidden, TransA: true, Add: true})
	m.multiply(device.Product{C: m.dOut[m.Target], A: m.dLogits, B: m.operand(m.headWeight)})

	for layer := m.Layers - 1; layer > 0; layer-- {
		m.backwardLayer(layer, finished)
		m.split(0, len(m.dOut), func(m *Model, first, end int) { m.closeInputGradients(layer, first, end) })
	}
	m.backwardLayer(0, finished)
	finished(m.Gradients.Size)
}

// closeInputGradients makes the sums of some node types the dOut of the layer below.
func (m *Model) closeInputGradients(layer, first, end int) {
	m.beginGroup()
	for t := first; t < end; t++ {
		m.dOut[t] = m.roomForSum(&m.nodeSums[t], device.ActivateBackward)
		m.closeSum(m.dOut[t], &m.nodeSums[t], device.ActivateBackward, m.inputs[layer][t])
	}
	m.endGroup()
}

// forwardLayer opens the sums of the node types from first to end, [rows within reach, hidden], and gives them their terms.
func (m *Model) forwardLayer(layer, first, end int) {
	m.goingBack = false
	m.termArena.Reset()
	m.split(first, end, func(m *Model, first, end int) { m.openOutputs(layer, first, end) })
	for convolutions := m.convolutionsInto(layer, first, end); len(convolutions) > 0; {
		var w wave
		w, convolutions = m.nextWave(convolutions)
		w.forward(m)
	}
}

// openOutputs gives the sums of some node types their biases and their own rows, and starts the convolutions into them.
func (m *Model) openOutputs(layer, first, end int) {
	m.beginGroup()
	for t := first; t < end; t++ {
		rows := m.batch.Nodes[t].Within[m.Layers-layer-1]
		// Every bias reaches every node, also one without an edge of its relation.
		var bias device.Matrix
		if rows > 0 {
			bias = m.arena.Matrix(dtype.Float32, 1, m.Hidden)
			m.q.SumRows(bias, m.weight(m.layers[layer][t].biases))
		}
		m.openSum(&m.nodeSums[t], rows, bias)
		if m.SelfConnection && rows > 0 {
			m.ownRows[layer][t] = m.gathered(m.inputs[layer][t].Out.Slice(0, rows))
		}
	}
	m.endGroup()
	for t := first; t < end; t++ {
		if m.SelfConnection && m.nodeSums[t].rows > 0 {
			m.connectSelf(layer, t)
		}
	}
	convolutions := m.convolutionsInto(layer, first, end)
	for i := range convolutions {
		convolutions[i].start(m)
	}
}

// convolutionsInto copies none of the others, as other branches may be writing to them.
func (m *Model) convolutionsInto(layer, firstType, endType int) []convolution {
	all := m.convolutions[layer]
	before := func(t int) int { return sort.Search(len(all), func(i int) bool { return all[i].dst >= t }) }
	return all[before(firstType):before(endType)]
}

// backwardLayer takes dOut to the layer's parameters and, above the first layer, to the open sums of its inputs.
func (m *Model) backwardLayer(layer int, finished func(bytes int)) {
	m.goingBack = true
	m.termArena.Reset()
	m.split(0, len(m.dOut), func(m *Model, first, end int) { m.openInputGradients(layer, first, end) })
	for convolutions := m.convolutions[layer]; len(convolutions) > 0; {
		var w wave
		w, convolutions = m.nextWave(convolutions)
		// Waves differ from rank to rank, so finished hears of every convolution.
		finished(4 * w[0].weight.offset)
		w.backward(m)
		for i := 1; i < len(w); i++ {
			finished(4 * w[i].weight.offset)
		}
	}
}

// openInputGradients is the backward pass of openOutputs. All the biases into a type get one gradient.
func (m *Model) openInputGradients(layer, first, end int) {
	for t := first; t < end && layer > 0; t++ {
		m.openSum(&m.nodeSums[t], m.inputs[layer][t].Out.Rows, device.Matrix{})
	}
	m.beginGroup()
	for t := first; t < end; t++ {
		if m.dOut[t].Rows > 0 {
			m.dBias[t] = m.arena.Matrix(dtype.Float32, 1, m.Hidden)
			m.q.SumRows(m.dBias[t], m.dOut[t])
		}
	}
	m.endGroup()
	m.beginGroup()
	for t := first; t < end; t++ {
		if biases := m.layers[layer][t].biases; m.dOut[t].Rows > 0 {
			m.q.Copy(m.gradient(biases), m.dBias[t].Repeat(biases.rows))
		}
	}
	m.endGroup()
	for t := first; t < end; t++ {
		if m.SelfConnection && m.dOut[t].Rows > 0 {
			m.connectSelfBackward(layer, t)
		}
	}
}
