// Package convert owns reading stored features in any precision, for a run and for preparation alike:
// the row reader, the scale of fp8, and what is refused on the way. It also owns the single pass that
// rewrites a large input into one file or many, within a memory limit.
package convert

import (
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/format/array"
)

// Table is the stored features of one node type.
type Table struct {
	Name string
	// Chunks are matrices of one width, whose rows follow each other. There is at least one, perhaps
	// without rows. They must stay open as long as they are read.
	Chunks []array.Array
	// ID names the node of a row in messages, where the table is a part of a larger one. It may be nil.
	ID func(row int) int
	// Draw, if set, computes a node's finite features. The chunks then hold no data, and give only the shape and the type.
	Draw func(row []float32, node int)
}

// Format is what the rows of a table are once they have been read.
type Format struct {
	Type dtype.Type
	Cols int
	// Scale multiplies the values of Float8 rows, and is 1 for the other types.
	Scale float32
}

// RowBytes is the size of one row.
func (f Format) RowBytes() int { return f.Cols * f.Type.Size() }

// FormatFor returns the format of the wanted type. With 0 that is the stored one if devices can read it,
// and otherwise Float32. The scale of Float8 is 0 where the files do not give one; Magnitudes then do.
// A sparse table is always Float32.
func (t Table) FormatFor(wanted dtype.Type) Format {
	first := &t.Chunks[0]
	stored := Format{first.Type, first.Shape[1], 1}
	if first.Type == dtype.Float8 {
		stored.Scale = first.Scale
	}
	if !t.StoredAs(stored) || first.Type == dtype.Float64 || first.Type == dtype.BFloat16 {
		stored = Format{dtype.Float32, stored.Cols, 1}
	}
	if first.Sparse != nil {
		return stored
	}
	switch wanted {
	case 0, stored.Type:
		return stored
	case dtype.Float8:
		return Format{wanted, stored.Cols, 0}
	default:
		return Format{wanted, stored.Cols, 1}
	}
}

// StoredAs reports whether reading in a format converts nothing.
func (t Table) StoredAs(f Format) bool {
	for c := range t.Chunks {
		if !holds(&t.Chunks[c], f) {
			return false
		}
	}
	return true
}

func holds(chunk *array.Array, f Format) bool {
	return chunk.Type == f.Type && (f.Type != dtype.Float8 || chunk.Scale == f.Scale)
}

func (t Table) node(row int) int {
	if t.ID == nil {
		return row
	}
	return t.ID(row)
}
