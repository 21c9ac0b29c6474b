package table

import (
	"io"

	"github.com/parquet-go/parquet-go"
)

// parquetWriter makes every column, and every item of a list, optional.
type parquetWriter struct {
	out    *parquet.GenericWriter[any]
	fields []Field
	row    parquet.Row
	// pending is about the size of the open row group.
	pending int64
}

// orderedGroup keeps the order of its fields, which a parquet.Group sorts by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func newParquetWriter(out io.Writer, fields []Field) *parquetWriter {
	root := orderedGroup{Group: parquet.Group{}}
	for _, f := range fields {
		node := parquetNode(f.Kind, f.Bits)
		if f.Kind == List {
			node = parquet.Optional(parquet.List(parquetNode(f.Item, f.Bits)))
		}
		root.Group[f.Name], root.fields = node, append(root.fields, parquet.Group{f.Name: node}.Fields()...)
	}
	file := parquet.NewGenericWriter[any](out, parquet.NewSchema("table", root), parquet.Compression(&parquet.Snappy))
	return &parquetWriter{out: file, fields: fields}
}

func parquetNode(kind Kind, bits int) parquet.Node {
	node := parquet.String()
	switch {
	case kind == Int:
		node = parquet.Int(64)
	case kind == Bool:
		node = parquet.Leaf(parquet.BooleanType)
	case kind == Time:
		node = parquet.Timestamp(parquet.Microsecond)
	case kind == Float && isSingle(bits):
		node = parquet.Leaf(parquet.FloatType)
	case kind == Float:
		node = parquet.Leaf(parquet.DoubleType)
	}
	return parquet.Optional(node)
}

// isSingle reports whether a float32 holds floats of so many bits.
func isSingle(bits int) bool { return bits > 0 && bits < 64 }

func (w *parquetWriter) write(columns []Column) error {
	const groupBytes = 64 << 20
	// A value's definition level counts the optional and repeated nodes above it that are present.
	const emptyList, nullItem = 1, 2
	groupStart := w.out.Size()
	for row := range columns[0].Len() {
		w.row = w.row[:0]
		for i := range columns {
			c, bits := &columns[i], w.fields[i].Bits
			if c.Kind != List || c.IsNull(row) {
				w.row = append(w.row, c.parquetValue(row, bits, 0, 0, i))
				continue
			}
			from, to := c.Range(row)
			if from == to {
				w.row = append(w.row, parquet.NullValue().Level(0, emptyList, i))
			}
			for item := from; item < to; item++ {
				w.row = append(w.row, c.Items.parquetValue(item, bits, min(item-from, 1), nullItem, i))
			}
		}
		if _, err := w.out.WriteRows([]parquet.Row{w.row}); err != nil {
			return err
		}
	}
	if w.pending += w.out.Size() - groupStart; w.pending < groupBytes {
		return nil
	}
	w.pending = 0
	return w.out.Flush()
}

// parquetValue gives a null the definition level nullLevel, and any other value the next one.
func (c *Column) parquetValue(row, bits, repetition, nullLevel, column int) parquet.Value {
	var value parquet.Value
	switch {
	case c.IsNull(row):
		return value.Level(repetition, nullLevel, column)
	case c.Kind == Text:
		value = parquet.ByteArrayValue(c.Text(row))
	case c.Kind == Bool:
		value = parquet.BooleanValue(c.Ints[row] != 0)
	case c.Kind == Float && isSingle(bits):
		value = parquet.FloatValue(float32(c.Floats[row]))
	case c.Kind == Float:
		value = parquet.DoubleValue(c.Floats[row])
	default:
		value = parquet.Int64Value(c.Ints[row])
	}
	return value.Level(repetition, nullLevel+1, column)
}

func (w *parquetWriter) close() error { return w.out.Close() }
