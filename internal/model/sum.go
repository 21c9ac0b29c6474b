package model

import (
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
)

// nodeSum adds up what the relations give to the rows of one node type: a layer's output, or its input's gradient.
// The host adds each term in place. A Grouper keeps them apart, and merges them when the sum is closed.
type nodeSum struct {
	rows  int
	total device.Matrix // [rows, hidden], Float32, on the host
	base  device.Matrix
	terms []device.Term
	// turns counts the convolutions of the wave at hand that add to total.
	turns int
}

// term is where one relation leaves its part of a sum, and whether it must add to what is there.
type term struct {
	device.Matrix
	add bool
}

// openSum starts every row as the bias, or as zeros if that is absent.
func (m *Model) openSum(s *nodeSum, rows int, bias device.Matrix) {
	s.rows, s.base, s.terms = rows, bias.Repeat(rows), s.terms[:0]
	switch {
	case m.grouper != nil:
	case bias.Present():
		s.total = m.arena.Matrix(dtype.Float32, rows, m.Hidden)
		m.q.Copy(s.total, s.base)
	default:
		s.total = m.zeros(rows, m.Hidden)
	}
}

// termAt returns room for the listed rows of a sum. One that is written in several goes must be added to.
func (m *Model) termAt(s *nodeSum, rows device.Ints, inSeveralGoes bool) term {
	if m.grouper == nil {
		return term{s.total.Take(rows), true}
	}
	t := term{add: inSeveralGoes}
	if inSeveralGoes {
		t.Matrix = m.zeros(rows.Len, m.Hidden)
	} else {
		t.Matrix = m.result(m.termArena, rows.Len, m.Hidden)
	}
	s.terms = append(s.terms, device.Term{Values: t.Matrix, Rows: rows})
	return t
}

// firstRows returns room for so many rows at the start of a sum.
func (m *Model) firstRows(s *nodeSum, rows int) term {
	if m.grouper == nil {
		return term{s.total.Slice(0, rows), true}
	}
	room := m.result(m.termArena, rows, m.Hidden)
	s.terms = append(s.terms, device.Term{Values: room})
	return term{room, false}
}

// roomForSum returns where closeSum is to write: rows of the compute type, or of Float32 for a sum that is kept as it is.
func (m *Model) roomForSum(s *nodeSum, then device.Epilogue) device.Matrix {
	as := m.compute
	if then == device.Keep {
		as = dtype.Float32
	}
	switch {
	case m.grouper == nil && as == dtype.Float32:
		return s.total
	case then == device.ActivateBackward:
		return m.padded(s.rows, m.Hidden)
	}
	return m.arena.Matrix(as, s.rows, m.Hidden)
}

func (m *Model) closeSum(out device.Matrix, s *nodeSum, then device.Epilogue, a device.Activation) {
	switch {
	case m.grouper != nil:
		m.grouper.Merge(device.Merging{Out: out, Base: s.base, Terms: s.terms, Then: then, Activation: a})
	case then == device.Activate:
		a.In = s.total
		m.q.Activate(a)
	case then == device.ActivateBackward:
		m.q.ActivateBackward(a, out, s.total)
	}
}

func (m *Model) zeros(rows, cols int) device.Matrix {
	matrix := m.arena.Matrix(dtype.Float32, rows, cols)
	m.q.Zero(matrix.Buffer())
	return matrix
}
