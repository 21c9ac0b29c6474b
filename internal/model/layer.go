package model

import "github.com/rgat/rgat/internal/device"

// Layer evaluates one layer for one node type, on a batch whose Features are that layer's input.
// It returns the rows within reach, in Float32 and before the activation, which last until the next pass.
func (m *Model) Layer(batch *device.Batch, layer, nodeType int) device.Matrix {
	m.arena.Reset()
	m.batch, m.training = batch, false
	m.inputs[layer][nodeType] = device.Activation{Out: batch.Features[nodeType]}
	for _, c := range m.convolutionsInto(layer, nodeType, nodeType+1) {
		m.inputs[layer][c.src] = device.Activation{Out: batch.Features[c.src]}
	}
	m.forwardLayer(layer, nodeType, nodeType+1)
	out := m.roomForSum(&m.nodeSums[nodeType], device.Keep)
	m.closeSum(out, &m.nodeSums[nodeType], device.Keep, device.Activation{})
	return out
}

// Classify returns the logits of embeddings that lie outside the model. They last until the next pass.
func (m *Model) Classify(embeddings device.Matrix) device.Matrix {
	m.arena.Reset()
	return m.head(embeddings)
}

// RelationWeights are one convolution's parameters in a flat buffer, in C order.
type RelationWeights struct {
	Src, Dst               []float32 // [hidden, width of that end]
	SrcVectors, DstVectors []float32 // [heads, hidden/heads]
	// An end with sparse features has its weight on the device instead, [width, hidden], and its Src or Dst is the identity.
	SparseSrc, SparseDst device.Matrix
}

// Relation finds the parameters of a relation into a node type. A kind that does not attend has only Src.
func (m *Model) Relation(flat []float32, layer, nodeType, relation int) (w RelationWeights) {
	view := func(s span) []float32 { return flat[s.offset:s.end()] }
	end := func(s span) ([]float32, device.Matrix) {
		if s.transposed {
			return identity(m.Hidden), m.weight(s)
		}
		return view(s), device.Matrix{}
	}
	for _, c := range m.layers[layer][nodeType].convolutions {
		if c.relation == relation {
			w.SrcVectors, w.DstVectors = view(c.srcVector), view(c.dstVector)
			w.Src, w.SparseSrc = end(c.weight)
			w.Dst, w.SparseDst = end(c.dstWeight)
		}
	}
	return w
}
