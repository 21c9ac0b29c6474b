package model

// connectSelf adds a projection of each node's own row: out [rows, hidden] += x [rows, in] · Wᵀ.
func (m *Model) connectSelf(layer, t int) {
	own := m.ownRows[layer][t]
	out := m.firstRows(&m.nodeSums[t], own.Rows)
	p := m.project(m.withPadding(out.Matrix), m.withPadding(own), m.layers[layer][t].self)
	p.Add = out.add
	m.multiply(p)
}

// connectSelfBackward adds to the gradients of the projection and, above the first layer, of the input.
func (m *Model) connectSelfBackward(layer, t int) {
	var dIn term
	if layer > 0 {
		dIn = m.firstRows(&m.nodeSums[t], m.dOut[t].Rows)
	}
	weight, dOut := m.layers[layer][t].self, m.withPadding(m.dOut[t])
	m.addProjectionGradient(weight, dOut, m.withPadding(m.ownRows[layer][t]))
	m.addInputGradient(weight, dOut, dIn)
}
