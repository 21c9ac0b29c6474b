package schema

import (
	"slices"

	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/encode"
)

// Origin is a column of a table, and the positions of the features that it became.
type Origin struct {
	Column   string
	Features []int32
}

// encoders returns those that make a type's features: of its table's columns, or else of its ids.
func (s *Schema) encoders(typeName string) []*encode.Column {
	if keys := s.Keys[typeName]; keys != nil {
		return []*encode.Column{keys}
	}
	if t := s.Tables[typeName]; t != nil {
		return t.Columns
	}
	return nil
}

// Widths counts a type's features that are dense, and those that are zero in most rows.
func (s *Schema) Widths(typeName string) (dense, sparse int) {
	for _, c := range s.encoders(typeName) {
		ownDense, ownSparse := c.Widths()
		dense, sparse = dense+ownDense, sparse+ownSparse
	}
	return dense, sparse
}

// Origins lists the columns that gave a type's features. Features of its ids come from the column "id".
// It is empty for a type that has MissingFeatures.
func (s *Schema) Origins(typeName string) (origins []Origin) {
	var nextDense, nextSparse int
	sparseAt := &nextDense
	if slices.Contains(s.Sparse, typeName) {
		nextSparse, _ = s.Widths(typeName)
		sparseAt = &nextSparse
	}
	for _, c := range s.encoders(typeName) {
		origin := Origin{Column: c.Name}
		take := func(next *int, count int) {
			for range count {
				origin.Features = append(origin.Features, int32(*next))
				*next++
			}
		}
		dense, sparse := c.Widths()
		take(&nextDense, dense)
		take(sparseAt, sparse)
		if origin.Features != nil {
			origins = append(origins, origin)
		}
	}
	return origins
}

// FeatureNames is nil for a type that has MissingFeatures.
func (s *Schema) FeatureNames(typeName string) []string {
	origins := s.Origins(typeName)
	if origins == nil {
		return nil
	}
	dense, sparse := s.Widths(typeName)
	names := make([]string, dense+sparse)
	for _, c := range s.encoders(typeName) {
		own := c.Features()
		for i, name := range own {
			names[origins[0].Features[i]] = name
		}
		origins = origins[min(1, len(own)):]
	}
	return names
}

// Features holds those of some rows, in the order of the model's columns. It may be used again.
type Features struct {
	// Sparse has the stored table's dense and sparse columns if the type is in Schema.Sparse. For any other
	// type it may still hold zeros implicitly: read it through Array().ReadFloat32.
	array.Sparse

	block     encode.Block
	reordered array.Sparse
}

// FeatureEncoder may be used by several goroutines at once.
type FeatureEncoder struct {
	encoder *encode.Encoder
	// order is nil where the encoder's own is the model's.
	order []int32
}

func (s *Schema) newFeatureEncoder(typeName string, inputs []encode.Input, decimalComma bool) *FeatureEncoder {
	e := &FeatureEncoder{encoder: encode.NewEncoder(inputs, decimalComma)}
	if e.encoder.Sparse > 0 && !slices.Contains(s.Sparse, typeName) {
		e.order = e.encoder.ColumnOrder()
	}
	return e
}

// KeyEncoder makes the features of a type in Keys, from one column of ids. It is nil for any other type.
func (s *Schema) KeyEncoder(typeName string) *FeatureEncoder {
	if s.Keys[typeName] == nil {
		return nil
	}
	return s.newFeatureEncoder(typeName, []encode.Input{{Column: s.Keys[typeName]}}, false)
}

// Encode fills out, which does not refer to the columns afterwards.
func (e *FeatureEncoder) Encode(columns []table.Column, rows int, out *Features) error {
	if err := e.encoder.Encode(columns, rows, &out.block); err != nil {
		return err
	}
	switch dense, sparse := e.encoder.Dense, e.encoder.Sparse; {
	case e.order == nil:
		out.Sparse = out.block.Sparse
		return nil
	case sparse <= 4*dense:
		e.expand(&out.block.Sparse, &out.reordered)
	default: // a batch of such rows would be large if it were dense
		e.renumber(&out.block.Sparse, &out.reordered)
	}
	out.Sparse = out.reordered
	return nil
}

func (e *FeatureEncoder) expand(from, to *array.Sparse) {
	width := len(e.order)
	*to = array.Sparse{DenseCols: width, Dense: reuse.Resized(to.Dense, from.Rows()*width), Offsets: reuse.Resized(to.Offsets, from.Rows()+1)}
	clear(to.Dense)
	clear(to.Offsets)
	for row := range from.Rows() {
		features := to.Dense[row*width:][:width]
		dense, columns, values := from.Row(row)
		for i, value := range dense {
			features[e.order[i]] = value
		}
		for i, column := range columns {
			features[e.order[len(dense)+int(column)]] = values[i]
		}
	}
}

func (e *FeatureEncoder) renumber(from, to *array.Sparse) {
	to.Reset()
	to.DenseCols, to.SparseCols, to.Offsets = 0, len(e.order), append(to.Offsets, 0)
	for row := range from.Rows() {
		dense, columns, values := from.Row(row)
		to.Columns, to.Values = append(to.Columns, e.order[:len(dense)]...), append(append(to.Values, dense...), values...)
		for _, column := range columns {
			to.Columns = append(to.Columns, e.order[len(dense)+int(column)])
		}
		to.Offsets = append(to.Offsets, int64(len(to.Columns)))
	}
}
