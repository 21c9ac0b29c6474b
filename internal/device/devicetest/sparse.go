package devicetest

import (
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/model/oracle"
)

func (t *trial) mostlyZero(int, int) float64 { return indicator(t.oneIn(4)) * t.normal() }

// thinOut makes the features of some types sparse. The oracle still reads them as dense rows.
func (t *trial) thinOut(p *oracle.Problem, tables []matrix) {
	certain := t.IntN(len(tables))
	for i, table := range tables {
		if i == certain || t.oneIn(2) {
			table.fill(t.mostlyZero)
			p.Schema.Types[i].Sparse, p.Features[i] = true, slices.Concat(table.vectors(false)...)
			t.note("%s are sparse", table.name)
		}
	}
}

// sparseRows returns a matrix's values in host memory, with some dense columns, and entries out of order and repeated.
func (t *trial) sparseRows(m matrix) *device.SparseRows {
	denseCols := oneOf(t, 0, t.IntN(m.Cols+1))
	t.note("%s has %d dense columns", m.name, denseCols)
	s, dense := &device.SparseRows{Offsets: []int64{0}}, make([]float32, 0, 1)
	for i := range m.Rows {
		row := m.row(i)
		for _, value := range row[:denseCols] {
			dense = append(dense, float32(value))
		}
		for _, column := range t.Perm(m.Cols - denseCols) {
			value, parts := float32(row[denseCols+column]), oneOf(t, 1, 1, 1, 2)
			for i := 0; i < parts && value != 0; i++ {
				s.Columns, s.Values = append(s.Columns, int32(column)), append(s.Values, value/float32(parts))
			}
		}
		s.Offsets = append(s.Offsets, int64(len(s.Columns)))
	}
	s.Dense = device.HostBuffer(dense).Matrix(dtype.Float32, m.Rows, denseCols)
	return s
}

func checkSparseRows(t *trial) error {
	if !t.Device.Info().ReadsSparse {
		return nil
	}
	rows, width, hidden := t.count(), t.width(), t.width()
	if t.large {
		rows, width, hidden = 700, 90, 24 // several tasks, and columns that are summed in pieces
	}
	table := t.matrix("the table", rows+3, width, plain)
	table.fill(func(i, j int) float64 { return t.mostlyZero(i, j) + indicator(j == width-1) })
	a := t.pick(table, rows, repeats)
	sparse := t.sparseRows(table).Take(device.Ints{}, width)
	sparse.Rows, sparse.Pick, sparse.Index = a.Rows, a.Pick, a.Index

	if t.oneIn(5) {
		dst := t.matrix("dst", rows, width, output).spoil()
		for i := range rows {
			for j, value := range a.row(i) {
				dst.expect(i, j, value, 0)
			}
		}
		return t.run(func() { t.queue.Copy(dst.Matrix, sparse) })
	}
	p, resultForm, m, k := device.Product{A: sparse, TransA: t.oneIn(2)}, output, rows, width
	if p.TransA {
		m, k = k, m
	}
	if p.Add = p.TransA || t.oneIn(2); p.Add {
		resultForm = indexed
	}
	t.note("TransA %t, Add %t", p.TransA, p.Add)
	b, c := t.matrix("B", k, hidden, input), t.matrix("C", m, hidden, resultForm)
	if p.B, p.C = b.Matrix, c.Matrix; !p.Add {
		c.spoil().expectAll(expectation{rule: near})
	}
	expectProduct(c, a.vectors(p.TransA), b.vectors(true), sumEpsilon(k)+2*t.operandRounding())
	return t.run(func() { t.queue.MatMul(p) })
}
