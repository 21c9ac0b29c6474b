package encode

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/format/table"
)

// vectorAt returns a cell's numbers, which are the column's own or else in *buffer. It returns none for a list that
// holds anything but finite numbers.
func vectorAt(in *table.Column, row int, separator string, buffer *[]float64) []float64 {
	values := (*buffer)[:0]
	if in.Kind == table.List && in.Items.Kind == table.Float {
		from, to := in.Range(row)
		values = in.Items.Floats[from:to]
	} else {
		for item := range Items(in, row, separator) {
			value, ok := table.ParseNumber(bytesOf(item))
			if !ok || len(values) > MaxWidth {
				return nil
			}
			values = append(values, value)
		}
		*buffer = values
	}
	for _, value := range values {
		if !isFinite(value) {
			return nil
		}
	}
	return values
}

// vectorSeparator is the first that the first cell has.
func (f *fitting) vectorSeparator() string {
	if f.in.Kind != table.Text || f.in.Len() == 0 || isBracketed(f.cells()[0]) {
		return Bracketed
	}
	for _, separator := range []string{"|", ";", ",", " "} {
		if strings.Contains(f.cells()[0], separator) {
			return separator
		}
	}
	return "|"
}

// vectors describes the sample's cells as lists of numbers.
type vectors struct {
	// length is the commonest, and usual the number of cells that have it. numeric counts the cells of any length.
	length, usual, numeric int
	// odd is a cell of another length.
	odd int
	// hasFraction and hasOrder tell vectors from sets of whole numbers, in which none is repeated or negative.
	hasFraction, hasOrder bool
}

func (f *fitting) findVectors(separator string) (v vectors) {
	const enough = 200
	var buffer []float64
	rows := min(f.in.Len(), enough)
	lengths, cells, seen := make([]int, rows), map[int]int{}, map[float64]bool{}
	for row := range rows {
		values := slices.Sorted(slices.Values(vectorAt(f.in, row, separator, &buffer)))
		if lengths[row] = len(values); len(values) == 0 {
			continue
		}
		v.numeric++
		if cells[len(values)]++; cells[len(values)] > v.usual {
			v.length, v.usual = len(values), cells[len(values)]
		}
		v.hasFraction = v.hasFraction || slices.ContainsFunc(values, hasFraction)
		v.hasOrder = v.hasOrder || values[0] < 0 || len(slices.Compact(values)) < lengths[row]
		for i := 0; i < len(values) && !v.hasFraction && !v.hasOrder; i++ {
			seen[values[i]] = true
		}
	}
	v.hasOrder = v.hasOrder || len(seen) <= v.length // as in rankings
	v.odd = slices.IndexFunc(lengths, func(length int) bool { return length > 0 && length != v.length })
	if rows-v.numeric > rows/strayCells {
		return vectors{}
	}
	return v
}

func (v vectors) areEven() bool { return v.length > 0 && v.numeric-v.usual <= v.numeric/strayCells }

func (v vectors) areVectors() bool {
	return v.areEven() && (v.hasFraction || v.hasOrder && v.length > 1)
}

// holdsVectors is for text.
func (f *fitting) holdsVectors() bool {
	v := f.findVectors(f.vectorSeparator())
	return v.length > 1 && v.areVectors()
}

// checkNotElided refuses what NumPy prints for a long array.
func (f *fitting) checkNotElided() error {
	isElided := func(cell string) bool {
		before, _, found := strings.Cut(cell, "...")
		return found && isBracketed(cell) && len(before) > 1 && strings.Trim(before, "[0123456789.,+-eE \t\r\n") == ""
	}
	if f.in.Kind != table.Text {
		return nil
	}
	if row := slices.IndexFunc(f.cells(), isElided); row >= 0 {
		const remedy = "save the table as Parquet, or give the column to --skip_columns"
		return f.refuse(row, errors.New(`the vector was printed with "..." in place of most values, which are lost; `+remedy))
	}
	return nil
}

func (f *fitting) fitList() error {
	f.Separator = f.vectorSeparator()
	if f.choice.Separator != nil && *f.choice.Separator != "" {
		f.Separator = *f.choice.Separator
	} else if f.in.Kind == table.Text && !f.holdsVectors() {
		f.Separator = cmp.Or(listSeparator(f.cells()), f.Separator)
	}
	switch v := f.findVectors(f.Separator); {
	case v.areVectors() && v.length > MaxWidth:
		return f.refuse(0, fmt.Errorf("a vector has more than %d numbers; give the column to --skip_columns", MaxWidth))
	case v.areVectors():
		f.fitVector(v.length)
	case v.hasFraction && !v.areEven() && f.choice.Kind == "":
		const remedy = "pad them to one length, give the column to --skip_columns, or make it a list of categories with --columns"
		return f.refuse(v.odd, fmt.Errorf("the vector does not have %d numbers, as others do; %s", v.length, remedy))
	default:
		f.collectValues(mostItems)
	}
	return nil
}

// fitVector has one scale for all the numbers, which keeps the vectors' angles.
func (f *fitting) fitVector(length int) {
	var buffer []float64
	squares, count := 0.0, 0
	for row := range f.in.Len() {
		values := vectorAt(f.in, row, f.Separator, &buffer)
		if len(values) != length {
			f.Blanks = true
			continue
		}
		for _, value := range values {
			squares += value * value
		}
		count += length
	}
	f.Length, f.Scale = length, max(math.Sqrt(squares/float64(count)), 1e-30)
	f.note("a vector of %d numbers, scaled", length)
}
