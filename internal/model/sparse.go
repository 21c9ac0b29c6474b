package model

import (
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
)

// A weight that reads sparse features is stored transposed, [in, hidden], so that each entry of a row reads and
// updates one run of memory. No stage may then cost the features' whole width, so a convolution with such a weight
// projects its sources first, and projects its destinations where others fold their attention vectors.
// A GPU gets the rows expanded, and takes the same steps.

// project returns the product out = inputs · Wᵀ.
func (m *Model) project(out, inputs device.Matrix, weight span) device.Product {
	if inputs.Sparse != nil { // which needs no rounded operand
		return device.Product{C: out, A: inputs, B: m.weight(weight)}
	}
	return device.Product{C: out, A: inputs, B: m.operand(weight), TransB: !weight.transposed}
}

// addProjectionGradient takes the gradient of inputs · Wᵀ to that of W.
func (m *Model) addProjectionGradient(weight span, dProjected, inputs device.Matrix) {
	p := device.Product{C: m.gradient(weight), A: dProjected, B: inputs, TransA: true, Add: true}
	if weight.transposed {
		p.A, p.B = inputs, dProjected
	}
	m.multiply(p)
}

func (c *convolutionLayout) readsSparse() bool { return c.weight.transposed || c.dstWeight.transposed }

// makeIdentity gives a model that projects destinations the matrix that it folds their vectors through.
func (m *Model) makeIdentity() error {
	buffer, err := m.device.Alloc(device.Local, 4*m.Hidden*m.Hidden)
	if err != nil {
		return err
	}
	m.owned, m.identity = append(m.owned, buffer), buffer.Matrix(dtype.Float32, m.Hidden, m.Hidden)
	return device.Upload(m.device, m.q, buffer, identity(m.Hidden))
}

func identity(n int) []float32 {
	values := make([]float32, n*n)
	for i := range n {
		values[i*n+i] = 1
	}
	return values
}

// dstProjection is what the destinations' attention vectors are folded through.
func (c *convolution) dstProjection() device.Matrix {
	if c.dstWeight.transposed {
		return c.model.identity
	}
	return c.model.weight(c.dstWeight)
}

func (c *convolution) destinations() device.Matrix {
	return c.model.inputs[c.layer][c.dst].Out.Take(c.attention.Block.Dsts)
}

func (c *convolution) projectDestinations() {
	if m, a := c.model, &c.attention; c.dstWeight.transposed {
		a.Queries = m.arena.Matrix(dtype.Float32, a.Block.Dsts.Len, m.Hidden)
		m.multiply(m.project(a.Queries, c.destinations(), c.dstWeight))
	}
}

func (c *convolution) projectDestinationsBackward() {
	if c.dstWeight.transposed {
		c.model.addProjectionGradient(c.dstWeight, c.gradient.Queries, c.destinations())
	}
}

// transposed returns a copy of a matrix in C order, with rows and columns exchanged.
func transposed(values []float32, rows, cols int) []float32 {
	const block = 64
	out := make([]float32, len(values))
	for top := 0; top < rows; top += block {
		for left := 0; left < cols; left += block {
			for i := top; i < min(rows, top+block); i++ {
				for j := left; j < min(cols, left+block); j++ {
					out[j*rows+i] = values[i*cols+j]
				}
			}
		}
	}
	return out
}
