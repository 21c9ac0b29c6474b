package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// Kind is the type of a column's values.
type Kind uint8

// The kinds. Every column of delimited text or xlsx is Text.
const (
	Text Kind = iota
	Int
	Float
	Bool
	Time
	List
)

func (k Kind) String() string {
	return [...]string{"text", "integer", "float", "boolean", "time", "list"}[k]
}

// Field describes a column.
type Field struct {
	// Name is empty for a pandas index without a name. Members of a struct, a map or a JSON object are "outer.inner".
	Name string
	Kind Kind
	// Item is the kind of a List's items, and is never List: nested lists are flattened.
	Item Kind
	// Bits is 16, 32 or 64 for floats, and for lists of them: the precision in which they were stored.
	Bits int
	// Index marks a pandas index in Parquet. Such fields come first, as in the CSV that pandas writes.
	Index bool
}

// Span is a range of a column's Bytes or Items.
type Span struct{ Start, End uint32 }

// Column holds one field's values for the rows of a batch. Only the slices of its Kind are in use.
type Column struct {
	Kind Kind
	// Bits is as in Field.
	Bits int
	// Null is empty if no value is null. A null is 0, NaN, or an empty text or list in the slices below.
	// Delimited text has no nulls, only empty cells; Blank covers both.
	Null []bool
	// Ints holds Int, Bool (0 or 1) and Time (microseconds since 1970).
	Ints []int64
	// Floats holds Float.
	Floats []float64
	// Spans holds Text, as ranges of Bytes, and List, as ranges of Items. Text is valid UTF-8 without surrounding space.
	// Several columns may share their Bytes.
	Spans []Span
	Bytes []byte
	Items *Column
}

// Len is the number of values.
func (c *Column) Len() int {
	switch c.Kind {
	case Text, List:
		return len(c.Spans)
	case Float:
		return len(c.Floats)
	default:
		return len(c.Ints)
	}
}

// IsNull reports whether the file stores no value for the row.
func (c *Column) IsNull(row int) bool { return len(c.Null) > 0 && c.Null[row] }

// Text returns a value of a Text column, without copying it.
func (c *Column) Text(row int) []byte { return c.Bytes[c.Spans[row].Start:c.Spans[row].End] }

// Range returns the positions in Items of a value of a List column.
func (c *Column) Range(row int) (from, to int) { return int(c.Spans[row].Start), int(c.Spans[row].End) }

// Blank is the rule for a missing value of any kind: a null, NaN, an empty list, or text for which IsBlank holds.
func (c *Column) Blank(row int) bool {
	switch c.Kind {
	case Text:
		return IsBlank(c.Text(row))
	case Float:
		return math.IsNaN(c.Floats[row])
	case List:
		return c.Spans[row].Start == c.Spans[row].End
	default:
		return c.IsNull(row)
	}
}

// Number returns a value of any kind as a number, and NaN for a blank. Text is read by ParseNumber, and a Time
// is seconds since 1970. ok is false for other text, and for a list that is not empty.
func (c *Column) Number(row int) (value float64, ok bool) {
	switch {
	case c.Kind == Float:
		return c.Floats[row], true
	case c.Kind == Text:
		return ParseNumber(c.Text(row))
	case c.Blank(row):
		return math.NaN(), true
	case c.Kind == List:
		return math.NaN(), false
	case c.Kind == Time:
		return float64(c.Ints[row]) / 1e6, true
	default:
		return float64(c.Ints[row]), true
	}
}

// Numbers is Number for every row. It returns a Float column's own slice, and otherwise fills *buffer. bad is the
// first row that is not a number, or -1; such rows are NaN.
func (c *Column) Numbers(buffer *[]float64) (values []float64, bad int) {
	if c.Kind == Float {
		return c.Floats, -1
	}
	values, bad = (*buffer)[:0], -1
	for row := range c.Len() {
		value, ok := c.Number(row)
		if !ok && bad < 0 {
			bad = row
		}
		values = append(values, value)
	}
	*buffer = values
	return values, bad
}

// AppendText appends a value as CSV would spell it, for ids, categories and messages. A null or NaN is empty, a whole
// float has no point, and a list's items are separated by "|".
func (c *Column) AppendText(text []byte, row int) []byte {
	switch {
	case c.Kind == Text:
		return append(text, c.Text(row)...)
	case c.Blank(row):
		return text
	case c.Kind == Int:
		return strconv.AppendInt(text, c.Ints[row], 10)
	case c.Kind == Bool:
		return strconv.AppendBool(text, c.Ints[row] != 0)
	case c.Kind == Time:
		return appendTime(text, time.UnixMicro(c.Ints[row]))
	case c.Kind == Float && isSingle(c.Bits):
		return appendFloat(text, c.Floats[row], 32)
	case c.Kind == Float:
		return appendFloat(text, c.Floats[row], 64)
	}
	from, to := c.Range(row)
	for item := from; item < to; item++ {
		if item > from {
			text = append(text, '|')
		}
		text = c.Items.AppendText(text, item)
	}
	return text
}

// AsText returns a Text column itself. It spells any other into the buffer, by AppendText, and returns that.
func (c *Column) AsText(buffer *Column) *Column {
	if c.Kind == Text {
		return c
	}
	buffer.Reset(Field{Kind: Text})
	for row := range c.Len() {
		start := len(buffer.Bytes)
		buffer.Bytes = c.AppendText(buffer.Bytes, row)
		buffer.Spans = append(buffer.Spans, Span{uint32(start), uint32(len(buffer.Bytes))})
	}
	buffer.Null = append(buffer.Null, c.Null...)
	return buffer
}

// Reset empties a column that owns its memory, for values of the field.
func (c *Column) Reset(f Field) {
	*c = Column{
		Kind: f.Kind, Bits: f.Bits,
		Null: c.Null[:0], Ints: c.Ints[:0], Floats: c.Floats[:0], Spans: c.Spans[:0], Bytes: c.Bytes[:0], Items: c.Items,
	}
	if f.Kind == List {
		if c.Items == nil {
			c.Items = new(Column)
		}
		c.Items.Reset(Field{Kind: f.Item, Bits: f.Bits})
	}
}

// AddText adds a value to a Text column.
func (c *Column) AddText(text []byte) {
	start := len(c.Bytes)
	c.Bytes = append(c.Bytes, text...)
	c.Spans = append(c.Spans, Span{uint32(start), uint32(len(c.Bytes))})
	c.markPresent()
}

// AddNull adds a null to a column of any kind.
func (c *Column) AddNull() {
	c.Null = append(append(c.Null, make([]bool, c.Len()-len(c.Null))...), true)
	switch c.Kind {
	case Text:
		c.Spans = append(c.Spans, Span{})
	case List:
		c.Spans = append(c.Spans, Span{uint32(c.Items.Len()), uint32(c.Items.Len())})
	case Float:
		c.Floats = append(c.Floats, math.NaN())
	default:
		c.Ints = append(c.Ints, 0)
	}
}

// Add copies a row of another column, which is how rows outlive their batch. Where the kinds differ, Text takes
// any value by AppendText, a List takes a single value as its one item, and Float takes it by Number.
func (c *Column) Add(from *Column, row int) {
	switch {
	case from.IsNull(row):
		c.AddNull()
		return
	case c.Kind == Text:
		start := len(c.Bytes)
		c.Bytes = from.AppendText(c.Bytes, row)
		c.Spans = append(c.Spans, Span{uint32(start), uint32(len(c.Bytes))})
	case c.Kind == List:
		start := c.Items.Len()
		if from.Kind == List && from.Items.Kind == Float && c.Items.Kind == Float && len(from.Items.Null) == 0 {
			first, end := from.Range(row)
			c.Items.Floats = append(c.Items.Floats, from.Items.Floats[first:end]...)
			c.Items.markPresent()
		} else if from.Kind == List {
			for item, end := from.Range(row); item < end; item++ {
				c.Items.Add(from.Items, item)
			}
		} else if !from.Blank(row) {
			c.Items.Add(from, row)
		}
		c.Spans = append(c.Spans, Span{uint32(start), uint32(c.Items.Len())})
	case c.Kind == Float:
		value, _ := from.Number(row)
		c.Floats = append(c.Floats, value)
	default:
		c.Ints = append(c.Ints, from.Ints[row])
	}
	c.markPresent()
}

// GrowFor makes room for the numbers in so many average rows of another column, or in all of them if it has fewer.
func (c *Column) GrowFor(from *Column, rows int) {
	share := float64(min(rows, from.Len())) / float64(max(from.Len(), 1))
	if c.Kind == List && from.Kind == List {
		c, from = c.Items, from.Items
	}
	c.Floats = slices.Grow(c.Floats, int(share*float64(len(from.Floats))))
}

// markPresent extends Null over the values that were appended since the last null.
func (c *Column) markPresent() {
	if len(c.Null) > 0 {
		c.Null = append(c.Null, make([]bool, c.Len()-len(c.Null))...)
	}
}

// fits reports whether the column can stand for the field as it is.
func (c *Column) fits(f Field) bool {
	return c.Kind == f.Kind && (c.Kind != List || c.Items.Kind == f.Item)
}

// Batch is consecutive rows of one file of a table. Its memory is used again once Scan's functions have returned.
type Batch struct {
	// Columns are those that Scan was asked for, in that order. Each has the Kind of its Field.
	Columns []Column
	// Rows is never 0. First is the number of the table's rows before this batch.
	Rows, First int
	// Path is the file that holds the rows.
	Path string

	// lines has each row's line, counted from firstLine, if the file has lines. Otherwise firstLine is the
	// number of the file's rows before the batch.
	lines     []int32
	firstLine int
}

// Where names a row's file and line, for a message.
func (b *Batch) Where(row int) string {
	if len(b.lines) > 0 {
		return fmt.Sprintf("%s, line %d", b.Path, b.firstLine+int(b.lines[row]))
	}
	return fmt.Sprintf("%s, row %d", b.Path, b.firstLine+row)
}

const secondsPerDay = 24 * 60 * 60

// appendFloat spells a whole number as an integer, since pandas makes floats of ids in a column that has blanks.
func appendFloat(text []byte, value float64, bits int) []byte {
	if value == 0 { // of either sign
		return append(text, '0')
	}
	if value == math.Trunc(value) && math.Abs(value) < 1e21 {
		return strconv.AppendFloat(text, value, 'f', 0, bits)
	}
	return strconv.AppendFloat(text, value, 'g', -1, bits)
}

func appendTime(text []byte, t time.Time) []byte {
	if t.Unix()%secondsPerDay == 0 && t.Nanosecond() == 0 {
		return t.UTC().AppendFormat(text, time.DateOnly)
	}
	return t.UTC().AppendFormat(text, time.DateTime+".999999")
}
