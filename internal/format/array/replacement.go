package array

// Replacement holds rows that stand in for some of a table's, or follow its last.
type Replacement struct {
	// Places has, for each such row of the table, its place in Rows.
	Places map[int32]int32
	// Rows has the table's dense and sparse columns.
	Rows Sparse
}

// Replace returns an empty replacement for a table.
func Replace(table Array) Replacement {
	if table.Sparse == nil {
		return Replacement{Rows: Sparse{DenseCols: table.Shape[1]}}
	}
	return Replacement{Rows: Sparse{DenseCols: table.Sparse.DenseCols, SparseCols: table.Sparse.SparseCols}}
}

// Set takes a row of others that have the same width, whichever of their columns are dense.
func (r *Replacement) Set(row int32, from *Sparse, i int) {
	dense, columns, values := from.Row(i)
	r.set(row, dense, columns, values)
}

// SetDense takes a whole row.
func (r *Replacement) SetDense(row int32, values []float32) { r.set(row, values, nil, nil) }

func (r *Replacement) set(row int32, dense []float32, columns []int32, values []float32) {
	s := &r.Rows
	if r.Places == nil {
		r.Places, s.Offsets = map[int32]int32{}, []int64{0}
	}
	r.Places[row], s.Dense = int32(s.Rows()), append(s.Dense, make([]float32, s.DenseCols)...)
	own := s.Dense[len(s.Dense)-s.DenseCols:]
	add := func(column int, value float32) {
		if column < len(own) {
			own[column] += value
		} else if value != 0 {
			s.Columns, s.Values = append(s.Columns, int32(column-len(own))), append(s.Values, value)
		}
	}
	for column, value := range dense {
		add(column, value)
	}
	for i, column := range columns {
		add(len(dense)+int(column), values[i])
	}
	s.Offsets = append(s.Offsets, int64(len(s.Columns)))
}
