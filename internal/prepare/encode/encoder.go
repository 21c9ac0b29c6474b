package encode

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/table"
)

// Input is a fitted column, and where a batch has its cells.
type Input struct {
	*Column
	At int
	// Items, unless it is 0, is the length of the lists at At, and the cell is their Item.
	Item, Items int
}

// Encoder turns batches of rows into features. A row's features depend on no other row. It may be used by several
// goroutines at once.
type Encoder struct {
	// Dense and Sparse count the features. In a Block, all the dense ones come first.
	Dense, Sparse int

	inputs       []boundInput
	decimalComma bool
}

type boundInput struct {
	Input
	// dense and sparse are the first of the column's features of each sort, and blank marks a blank among the sparse.
	dense, denseWidth int
	sparse, blank     int32
	places            map[string]int32
}

// NewEncoder takes the dialect of the file that the rows come from.
func NewEncoder(inputs []Input, decimalComma bool) *Encoder {
	e := &Encoder{decimalComma: decimalComma, inputs: make([]boundInput, len(inputs))}
	for i, input := range inputs {
		dense, sparse := input.Widths()
		b := boundInput{Input: input, dense: e.Dense, denseWidth: dense, sparse: int32(e.Sparse), blank: int32(e.Sparse + sparse - 1)}
		if b.places = input.index; b.places == nil {
			b.places = input.newIndex()
		}
		e.inputs[i], e.Dense, e.Sparse = b, e.Dense+dense, e.Sparse+sparse
	}
	return e
}

// Index makes later calls of NewEncoder take a time that does not grow with the Values, which must no longer change.
func (c *Column) Index() { c.index = c.newIndex() }

func (c *Column) newIndex() map[string]int32 {
	if len(c.Values) == 0 {
		return nil
	}
	places := make(map[string]int32, len(c.Values))
	for at, value := range c.Values {
		places[value] = int32(at)
	}
	return places
}

// ColumnOrder returns, for each feature of a Block, its place when each column's features stand together.
func (e *Encoder) ColumnOrder() []int32 {
	places, next := make([]int32, e.Dense+e.Sparse), int32(0)
	for _, in := range e.inputs {
		dense, sparse := in.Widths()
		for _, own := range [][]int32{places[in.dense:][:dense], places[e.Dense+int(in.sparse):][:sparse]} {
			for i := range own {
				own[i] = next
				next++
			}
		}
	}
	return places
}

// Block holds the features of a batch. It may be used again for another.
type Block struct {
	array.Sparse
	// Misses has, for each input, the cells that are not of its kind. They were encoded as blanks.
	Misses []Miss

	dates   []dateParser
	entries []entry
	found   []int32
	numbers []float64
	item    table.Column
}

// Miss counts unreadable cells. Row is that of the first.
type Miss struct{ Count, Row int }

type entry struct {
	row, column int32
	value       float32
}

// tileRows are encoded column by column, while their cells and features stay in the cache.
const tileRows = 64

// Encode fills a block. It returns a CellError if a column that is taken as it is holds no number.
func (e *Encoder) Encode(columns []table.Column, rows int, out *Block) error {
	out.Reset()
	out.DenseCols, out.SparseCols = e.Dense, e.Sparse
	out.Dense, out.Offsets = reuse.Resized(out.Dense, rows*e.Dense), reuse.Resized(out.Offsets, rows+1)
	out.Misses, out.dates = reuse.Resized(out.Misses, len(e.inputs)), reuse.Resized(out.dates, len(e.inputs))
	clear(out.Misses)
	clear(out.Offsets)
	for from := 0; from < rows; from += tileRows {
		to := min(from+tileRows, rows)
		clear(out.Dense[from*e.Dense : to*e.Dense])
		out.entries = out.entries[:0]
		for i := range e.inputs {
			if e.inputs[i].Kind != LeftOut {
				e.encodeTile(i, &columns[e.inputs[i].At], from, to, out)
			}
		}
		out.appendEntries(from, to)
	}
	for i, miss := range out.Misses {
		if in := e.inputs[i]; miss.Count > 0 && in.Kind == AsIs {
			return &CellError{in.At, miss.Row, in.whyNotAsIs(&columns[in.At], miss.Row)}
		}
	}
	return nil
}

// appendEntries sorts a tile's entries by row.
func (b *Block) appendEntries(from, to int) {
	var next [tileRows + 1]int
	for _, e := range b.entries {
		next[int(e.row)-from+1]++
	}
	next[0] = len(b.Columns)
	for i := range to - from {
		next[i+1] += next[i]
		b.Offsets[from+i+1] = int64(next[i+1])
	}
	end := next[to-from]
	b.Columns, b.Values = slices.Grow(b.Columns, len(b.entries))[:end], slices.Grow(b.Values, len(b.entries))[:end]
	for _, e := range b.entries {
		at := &next[int(e.row)-from]
		b.Columns[*at], b.Values[*at] = e.column, e.value
		*at++
	}
}

func (e *Encoder) encodeTile(input int, cells *table.Column, from, to int, out *Block) {
	in := &e.inputs[input]
	for row := from; row < to; row++ {
		if in.Items == 0 {
			if row = e.encodePlainNumbers(in, cells, row, to, out); row == to {
				return
			}
		}
		column, at := cells, row
		if in.Items > 0 {
			column, at = in.itemOf(cells, row, &out.item)
		}
		isBlank := column.Blank(at) && !in.Exact || in.Version1 && isAmong(blanksInAnyCase, cellOf(column, at))
		if !isBlank && e.encodeCell(input, column, at, row, out) {
			continue
		}
		if in.Kind == AsIs || !isBlank && !isPlaceholder(cellOf(column, at)) {
			if out.Misses[input].Count++; out.Misses[input].Count == 1 {
				out.Misses[input].Row = row
			}
		}
		if in.Blanks && in.Kind != AsIs {
			out.entries = append(out.entries, entry{int32(row), in.blank, 1})
		}
	}
}

// encodePlainNumbers is the fast path. It returns the first row that needs more.
func (e *Encoder) encodePlainNumbers(in *boundInput, cells *table.Column, row, to int, out *Block) int {
	if in.Kind != Number && in.Kind != AsIs || in.places != nil || in.Measures != nil || in.Knee > 0 {
		return row
	}
	isFloat, isScaled := cells.Kind == table.Float, in.Kind == Number
	if !isFloat && (cells.Kind != table.Text || in.Decimal == ",") {
		return row
	}
	centre, scale, features, width := in.Centre, in.Scale, out.Dense[in.dense:], e.Dense
	for ; row < to; row++ {
		var value float64
		if isFloat {
			value = cells.Floats[row]
		} else {
			value, _ = table.ParseNumber(cells.Text(row))
		}
		switch {
		case !isFinite(value):
			return row
		case isScaled:
			features[row*width] = clip((value - centre) / scale)
		default:
			features[row*width] = float32(value)
		}
	}
	return row
}

// itemOf finds the input's cell within a list. A list of another length gives a cell that nothing can be read from.
func (in *boundInput) itemOf(lists *table.Column, row int, spare *table.Column) (*table.Column, int) {
	if lists.Blank(row) {
		return lists, row
	}
	if from, to := lists.Range(row); to-from == in.Items {
		return lists.Items, from + in.Item
	}
	spare.Reset(table.Field{Kind: table.Text})
	spare.AddText([]byte("a list of another length"))
	return spare, 0
}

// encodeCell reports whether the cell is of the column's kind. A new category, item or word is.
func (e *Encoder) encodeCell(input int, cells *table.Column, at, row int, out *Block) (readable bool) {
	in := &e.inputs[input]
	dense := out.Dense[row*e.Dense+in.dense:][:in.denseWidth]
	switch {
	case in.Kind == AsIs:
		value, ok := in.numberAt(cells, at, e.decimalComma)
		dense[0] = float32(value)
		return ok
	case len(in.Measures) > 0:
		return in.encodeMeasure(dense, cellOf(cells, at), e.decimalComma)
	case in.Kind == Number:
		value, ok := in.numberAt(cells, at, e.decimalComma)
		if !ok {
			return false
		}
		dense[0] = in.apply(value)
		if in.places != nil {
			if place, known := in.places[spell(value)]; known {
				out.entries = append(out.entries, entry{int32(row), in.sparse + place, 1})
			}
		}
	case in.Kind == Date:
		t, ok := in.timeAt(&out.dates[input], cells, at)
		if !ok {
			return false
		}
		in.encodeDate(dense, t)
	case in.Length > 0:
		values := vectorAt(cells, at, in.Separator, &out.numbers)
		if len(values) != len(dense) {
			return false
		}
		for i, value := range values {
			dense[i] = clip(value / in.Scale)
		}
	default:
		in.encodeTokens(cells, at, row, out)
	}
	return true
}

// textLength is the Euclidean length of a text's features. One number has about 1.
const textLength = 2

// encodeTokens is one-hot for categories and items, and TF-IDF for words. Version 1 counted each word once.
func (in *boundInput) encodeTokens(cells *table.Column, at, row int, out *Block) {
	out.found = in.appendPlaces(out.found[:0], in.places, cells, at, nil)
	if len(out.found) == 0 && in.Other {
		out.found = append(out.found, int32(len(in.Values)))
	}
	first := len(out.entries)
	for i, place := range out.found {
		if i == 0 || place != out.found[i-1] {
			out.entries = append(out.entries, entry{int32(row), in.sparse + place, 1})
		} else if in.Kind == Text && !in.Version1 {
			out.entries[len(out.entries)-1].value++
		}
	}
	if in.Kind != Text {
		return
	}
	weighted := func(e entry) float64 { return float64(e.value) * float64(in.Weights[e.column-in.sparse]) }
	squares := 0.0
	for _, e := range out.entries[first:] {
		squares += weighted(e) * weighted(e)
	}
	for i := first; i < len(out.entries) && squares > 0; i++ {
		out.entries[i].value = float32(weighted(out.entries[i]) * textLength / math.Sqrt(squares))
	}
}

func (in Input) whyNotAsIs(cells *table.Column, row int) error {
	cell := cellOf(cells, row)
	switch value, _ := in.number(cell, false); {
	case cells.Blank(row):
		return errors.New("the value is missing; fill it in, leave the column to --encode auto, or give it to --skip_columns")
	case in.Items > 0:
		return fmt.Errorf("the list does not have %d finite numbers, as the first does; give the column to --skip_columns", in.Items)
	case !math.IsNaN(value):
		return fmt.Errorf("%.40q is too large for a feature; scale the column", cell)
	}
	const remedy = "correct it, or give the column to --label_name if it holds the classes; else leave it to --encode auto, or give it to --skip_columns"
	return fmt.Errorf("%.40q is not a number like 1234.5; %s", cell, remedy)
}

// WhyUnreadable explains a Miss in new rows.
func (c *Column) WhyUnreadable(cell string) string {
	var p dateParser
	switch _, valid := p.readings(cell); {
	case c.Kind == Date && (valid[0] || valid[1]):
		return fmt.Sprintf("the order of day and month in %.40q is not known from the run's table; %s", cell, rewriteOrOrder)
	case c.Length > 0:
		return fmt.Sprintf("%.40q is not a vector of %d numbers, as in the run's table; correct it, or leave the cell empty", cell, c.Length)
	}
	return fmt.Sprintf("%.40q is not a %s as the run's table had them; write it as there, or leave the cell empty", cell, c.Kind)
}

// Tolerates reports whether new rows may have so many unreadable cells: only if the fitted table had about as many.
func (c *Column) Tolerates(unreadable, rows int) bool {
	return unreadable == 0 || c.Unreadable > 0 && float64(unreadable) <= (2*c.Unreadable+1.0/strayCells)*float64(rows)
}
