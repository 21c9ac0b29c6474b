package model

import "github.com/rgat/rgat/internal/device"

// Freeze readies a model whose weights will not change again for many small batches. The weights are packed once,
// and each convolution keeps to one order of operations, so that on a CPU no bit of a seed's result depends on its batch.
func (m *Model) Freeze() {
	m.frozen = true
	if packer := m.q.Capabilities().Packer; packer != nil {
		packer.KeepPacked(m.Weights)
		packer.KeepPacked(m.operands)
	}
}

func (m *Model) dropPacked() {
	if packer := m.q.Capabilities().Packer; packer != nil {
		packer.DropPacked(m.Weights)
		packer.DropPacked(m.operands)
	}
}

// typicalExtent stands for every batch of a frozen model. Small batches share few sources.
var typicalExtent = device.Extent{Dsts: 1, Edges: 4, Sources: 4}

// planFor leaves a GPU its own plan, as the rounding of its products depends on their shapes anyway.
func (m *Model) planFor(c device.Convolution) device.Plan {
	if m.frozen && m.grouper == nil {
		c.Extent = typicalExtent
	}
	return m.device.Plan(c)
}
