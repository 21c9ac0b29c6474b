package encode

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/format/table"
)

// The sample's bounds follow neither the memory limit nor the form of the file, so that equal tables give equal features.
const (
	sampleRows   = 1 << 15
	sampleWeight = 12 << 20
	cellWeight   = 16
)

// Survey keeps a uniform sample of a table's rows, which is all of a small table, and what a sample could miss.
// It never sees the rows that are held out for testing.
type Survey struct {
	fields  []table.Field
	columns []surveyedColumn
	// rows counts those that were not held out.
	rows   int
	sample []sampledRow
	weight int
	// A row is in the sample while its lot is at most the bar.
	bar uint64
	// shuffled has the positions in the sample in the order of their lots, once the last batch is in.
	shuffled []int
}

type surveyedColumn struct {
	sample table.Column
	blanks int
	// examples are the first two cells that are not blank and differ, and exampleRows their rows.
	examples    table.Column
	exampleRows []int
	// last is the number in the last row, while they all count up by one.
	last    float64
	counted bool
}

type sampledRow struct {
	lot         uint64
	row, weight int
}

// NewSurvey is for the given columns of a table.
func NewSurvey(fields []table.Field) *Survey {
	s := &Survey{fields: fields, columns: make([]surveyedColumn, len(fields)), bar: math.MaxUint64}
	for i, field := range fields {
		s.columns[i].sample.Reset(field)
		s.columns[i].examples.Reset(field)
	}
	return s
}

// Rows is the number of rows that the encoders are fitted on.
func (s *Survey) Rows() int { return s.rows }

// Size is about the memory that the survey holds, in bytes.
func (s *Survey) Size() int { return 2 * s.weight }

func isHeld(heldOut []bool, row int) bool { return len(heldOut) > 0 && heldOut[row] }

// CountBlanks is the part of Add that may run for several batches at once. It returns counts, resized.
func CountBlanks(columns []table.Column, heldOut []bool, counts []int32) []int32 {
	const longestBlank = 4
	counts = reuse.Resized(counts, len(columns))
	for i := range columns {
		in, blanks := &columns[i], int32(0)
		switch in.Kind {
		case table.Float:
			for row, value := range in.Floats {
				if math.IsNaN(value) && !isHeld(heldOut, row) {
					blanks++
				}
			}
		case table.Text, table.List:
			for row, span := range in.Spans {
				if span.End-span.Start <= longestBlank && in.Blank(row) && !isHeld(heldOut, row) {
					blanks++
				}
			}
		default:
			for row, isNull := range in.Null {
				if isNull && !isHeld(heldOut, row) {
					blanks++
				}
			}
		}
		counts[i] = blanks
	}
	return counts
}

// Add takes the next rows, which begin with the table's row first. heldOut may be empty.
func (s *Survey) Add(columns []table.Column, first, rows int, heldOut []bool, blanks []int32) {
	for i := range columns {
		s.columns[i].blanks += int(blanks[i])
		s.columns[i].watch(&columns[i], first, heldOut)
	}
	for row := range rows {
		if isHeld(heldOut, row) {
			continue
		}
		s.rows++
		if len(columns) == 0 {
			continue
		}
		lot, _ := philox.Key(0).Block(uint32(first+row), 0)
		if lot > s.bar {
			continue
		}
		weight := 0
		for i := range columns {
			s.columns[i].sample.Add(&columns[i], row)
			weight += weightOf(&columns[i], row)
		}
		s.sample, s.weight = append(s.sample, sampledRow{lot, first + row, weight}), s.weight+weight
		for len(s.sample) > sampleRows || s.weight > sampleWeight {
			s.halve()
		}
	}
}

// weightOf is the same for a number and for its text.
func weightOf(in *table.Column, row int) int {
	const longestNumber, itemWeight = 32, 8
	switch in.Kind {
	case table.Text:
		return cellWeight + max(0, len(in.Text(row))-longestNumber)
	case table.List:
		from, to := in.Range(row)
		weight := cellWeight + itemWeight*(to-from)
		for item := from; item < to && in.Items.Kind == table.Text; item++ {
			weight += len(in.Items.Text(item))
		}
		return weight
	default:
		return cellWeight
	}
}

func (s *Survey) halve() {
	s.bar /= 2
	var spare table.Column
	for i := range s.columns {
		sample := &s.columns[i].sample
		spare.Reset(s.fields[i])
		for at, row := range s.sample {
			if row.lot <= s.bar {
				spare.Add(sample, at)
			}
		}
		if *sample, spare = spare, *sample; spare.Kind == table.List || len(spare.Bytes) > longestNumbers(len(s.sample)) {
			spare = table.Column{} // or a column of numbers would inherit the memory of a large one
		}
	}
	s.sample, s.weight = slices.DeleteFunc(s.sample, func(row sampledRow) bool { return row.lot > s.bar }), 0
	for _, row := range s.sample {
		s.weight += row.weight
	}
}

func longestNumbers(count int) int { return 2 * cellWeight * count }

// watch stops looking at a column's cells as soon as two differ and it is no counter.
func (c *surveyedColumn) watch(in *table.Column, first int, heldOut []bool) {
	var example, cell []byte
	if len(c.exampleRows) == 1 {
		example = c.examples.AppendText(nil, 0)
	}
	for row := 0; row < in.Len() && len(c.exampleRows) < 2; row++ {
		if isHeld(heldOut, row) || in.Blank(row) {
			continue
		}
		if cell = in.AppendText(cell[:0], row); example == nil || !bytes.Equal(table.Key(cell), table.Key(example)) {
			c.examples.Add(in, row)
			c.exampleRows, example = append(c.exampleRows, first+row), slices.Clone(cell)
		}
	}
	for row := 0; row < in.Len() && (c.counted || first+row == 0); row++ {
		number, _ := in.Number(row)
		c.counted, c.last = in.Kind != table.Time && !hasFraction(number) && (first+row == 0 || number == c.last+1), number
	}
}

// Close ends the adding of rows. The survey's other methods may then run at once.
func (s *Survey) Close() {
	s.shuffled = make([]int, len(s.sample))
	for i := range s.shuffled {
		s.shuffled[i] = i
	}
	slices.SortFunc(s.shuffled, func(a, b int) int { return cmp.Compare(s.sample[a].lot, s.sample[b].lot) })
}

// Values returns up to so many of a column's sampled cells that are not blank, in a random order, and their rows in
// the table. They differ if any in the table do.
func (s *Survey) Values(at, most int) (values *table.Column, rows []int) {
	c, values := &s.columns[at], new(table.Column)
	values.Reset(s.fields[at])
	values.GrowFor(&c.sample, most+len(c.exampleRows))
	rows = make([]int, 0, min(most, len(s.sample))+len(c.exampleRows))
	for _, i := range s.shuffled {
		if len(rows) >= most {
			break
		}
		if !c.sample.Blank(i) {
			values.Add(&c.sample, i)
			rows = append(rows, s.sample[i].row)
		}
	}
	for i, row := range c.exampleRows {
		if !slices.Contains(rows, row) {
			values.Add(&c.examples, i)
			rows = append(rows, row)
		}
	}
	return values, rows
}

// ListSeparator returns the separator for Items of a column that may hold lists of keys.
func (s *Survey) ListSeparator(at int) string {
	if s.fields[at].Kind == table.List {
		return Bracketed
	}
	values, _ := s.Values(at, sampleRows)
	cells := cellsOf(values)
	lists := make([]string, len(cells))
	for i, cell := range cells {
		lists[i] = inBrackets(cell)
	}
	if !slices.Equal(lists, cells) && listSeparator(lists) == Bracketed {
		return Collections
	}
	return listSeparator(cells)
}

func cellsOf(in *table.Column) []string {
	cells := make([]string, in.Len())
	for row := range cells {
		cells[row] = cellOf(in, row)
	}
	return cells
}
