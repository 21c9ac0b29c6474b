package schema

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/encode"
)

// A row's class may be one of these.
const (
	NoClass = -1
	// NewClass is not among the schema's Classes.
	NewClass = -2
)

// Labels are those of a batch.
type Labels struct {
	// Classes has a number for each row. In the other tasks, it is 0 in a row that has a label.
	Classes []int32
	// Values is for Regression, with NaN for none.
	Values []float64
	// Items and Ends are for MultiLabel; see Set.
	Items, Ends []int32

	spelled table.Column
}

// Set returns the classes of a row, without any that the schema lacks.
func (l *Labels) Set(row int) []int32 {
	if row == 0 {
		return l.Items[:l.Ends[0]]
	}
	return l.Items[l.Ends[row-1]:l.Ends[row]]
}

func (l *Labels) reset() {
	l.Classes, l.Values, l.Items, l.Ends = l.Classes[:0], l.Values[:0], l.Items[:0], l.Ends[:0]
}

// LabelKey is a label as it is compared: 7.0 is 7, and Unicode's two ways to write é are one.
func LabelKey(label string) string { return norm.NFC.String(string(table.Key([]byte(label)))) }

// IsNoLabel reports whether a cell was given to --no_label.
func (s *Schema) IsNoLabel(cell []byte) bool {
	return slices.ContainsFunc(s.NoLabel, func(text string) bool {
		return strings.EqualFold(LabelKey(strings.TrimSpace(text)), LabelKey(string(cell)))
	})
}

type labelReader struct {
	*Schema
	classes      map[string]int32
	decimalComma bool
}

func (s *Schema) newLabelReader(decimalComma bool) *labelReader {
	return &labelReader{Schema: s, classes: s.ClassNumbers(), decimalComma: decimalComma}
}

// IsTruthValue reports whether a text is true or false, in any case.
func IsTruthValue(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

// ClassNumbers finds a class by its name or its LabelKey, and True also as Parquet's true and Excel's TRUE.
func (s *Schema) ClassNumbers() map[string]int32 {
	numbers := make(map[string]int32, len(s.Classes))
	for class, name := range slices.Backward(s.Classes) {
		if numbers[LabelKey(name)] = int32(class); IsTruthValue(name) {
			lower, upper := strings.ToLower(name), strings.ToUpper(name)
			numbers[lower], numbers[upper], numbers[upper[:1]+lower[1:]] = int32(class), int32(class), int32(class)
		}
	}
	for class, name := range s.Classes { // version 1 may have both 7 and 7.0
		numbers[name] = int32(class)
	}
	return numbers
}

func (r *labelReader) read(in *table.Column, out *Labels) error {
	text := in.AsText(&out.spelled)
	for row := range in.Len() {
		cell := text.Text(row)
		class, isKnown := r.classes[string(cell)]
		if !isKnown && r.Task == Classes {
			class, isKnown = r.classes[LabelKey(string(cell))]
		}
		isEmptySet := r.Task == MultiLabel && in.Kind == table.List && !in.IsNull(row)
		hasLabel := (isKnown || isEmptySet || !table.IsBlank(cell)) && !r.IsNoLabel(cell)
		switch {
		case !hasLabel:
			class = NoClass
		case r.Task != Classes:
			class = 0
		case !isKnown:
			class = NewClass
		}
		out.Classes = append(out.Classes, class)
		switch {
		case r.Task == Regression && !hasLabel:
			out.Values = append(out.Values, math.NaN())
		case r.Task == Regression:
			value, ok := r.LabelNotation.Read(in, row, r.decimalComma)
			if !ok {
				const message = "%.40q is not a number to predict; correct it, or give it to --no_label if it stands for none"
				return &encode.CellError{Row: row, Err: fmt.Errorf(message, cell)}
			}
			out.Values = append(out.Values, value)
		case r.Task == MultiLabel:
			if hasLabel {
				r.appendItems(in, row, out)
			}
			out.Ends = append(out.Ends, int32(len(out.Items)))
		}
	}
	return nil
}

func (r *labelReader) appendItems(in *table.Column, row int, out *Labels) {
	for item := range encode.Items(in, row, cmp.Or(r.LabelSeparator, encode.Bracketed)) {
		if class, isKnown := r.classes[LabelKey(item)]; isKnown {
			out.Items = append(out.Items, class)
		}
	}
}
