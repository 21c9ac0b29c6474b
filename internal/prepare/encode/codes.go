package encode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/format/table"
)

// CheckCode takes a value that is not known. It refuses a whole number that is known with other leading zeros, or with
// or without ".0", as spreadsheets and pandas change those unasked.
func CheckCode(code string, isKnown func(string) bool) error {
	const longest = 20
	digits := view(table.Key(bytesOf(code)))
	if digits == "" || len(digits) > longest || strings.Trim(digits, "0123456789") != "" {
		return nil
	}
	padded := strings.Repeat("0", longest) + strings.TrimLeft(digits, "0") + ".0"
	for start := min(longest, len(padded)-3); len(padded)-start <= longest+2; start-- {
		for _, other := range []string{padded[start : len(padded)-2], padded[start:]} {
			if isKnown(other) {
				return fmt.Errorf("%.40q is not known, but %.40q is; save the column as text, so that its codes keep their zeros", code, other)
			}
		}
	}
	return nil
}

// CheckCodes is CheckCode for the categories and items of new rows. Its error is a CellError.
func (e *Encoder) CheckCodes(columns []table.Column, rows int) (err error) {
	var found []int32
	for _, in := range e.inputs {
		if in.Kind != Category && in.Kind != List || in.places == nil {
			continue
		}
		check := func(code string) {
			if err == nil {
				err = CheckCode(code, func(other string) bool { _, known := in.places[other]; return known })
			}
		}
		for row := range rows {
			if found = in.appendPlaces(found[:0], in.places, &columns[in.At], row, check); err != nil {
				return &CellError{in.At, row, err}
			}
		}
	}
	return nil
}

// CheckKey is CheckCode for a column of FitKeys, whose Values are sorted.
func (c *Column) CheckKey(key string) error {
	isKnown := func(key string) bool { _, known := slices.BinarySearch(c.Values, key); return known }
	if isKnown(key) {
		return nil
	}
	return CheckCode(key, isKnown)
}
