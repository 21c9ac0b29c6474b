package table

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// numberText reads delimited text that holds only numbers, as one column of lists. It skips empty rows, comments
// that begin with #, and rows above the first that hold no number.
type numberText struct {
	Reader
	file
	syntax
	body  position
	width int
	// separator is the one between the numbers of the first row.
	separator byte
}

func (r Reader) readCSV(f file, visit func(Block) error) error {
	n := &numberText{Reader: r, file: f, syntax: syntax{delimiter: r.Delimiter, returnEndsLine: true, onlyNumbers: true}}
	switch {
	case r.holdsIDs():
		n.anyOf = ",;" + r.Delimiter
	case strings.TrimSpace(r.Delimiter) == "":
		n.anyOf = " "
	}
	if err := f.withText(n.findFirstRow); err != nil || n.width == 0 {
		return err
	}
	source := &Source{Fields: []Field{numberLists}, options: f.options, parts: []*part{{path: f.path, reader: n, places: []int{0}}}}
	return Scan(context.Background(), source, []int{0}, nil, func(b *Batch, _ *struct{}) error {
		return r.visitBlocks(b, b.Columns[0].Items.Floats, false, visit)
	})
}

var numberLists = Field{Kind: List, Item: Float, Bits: 64}

// holdsIDs says that no number has a decimal comma, so that any usual delimiter may separate the fields.
func (r Reader) holdsIDs() bool { return r.Pairs || r.Delimiter == "" }

// isMissing reports whether the last row is the "" that pandas writes for a missing value in a single column.
func isMissing(row *tokenizer) bool { return row.width == 0 && row.hadQuotes && len(row.cells) == 1 }

func (n *numberText) findFirstRow(text io.Reader) error {
	c := chunker{syntax: n.syntax, path: n.path, text: text}
	var chunk []byte
	for offset := 0; !c.ended || len(c.rest) > 0; offset += len(chunk) {
		rows := tokenizer{syntax: n.syntax, lines: c.lines}
		var err error
		if chunk, err = c.next(chunk); err != nil {
			return err
		}
		for rows.text = chunk; rows.at < len(chunk); {
			_ = rows.next(MaxWidth) // this syntax has no errors
			if rows.width > MaxWidth {
				return tooWide(n.path)
			}
			cells := rows.strings()
			if slices.ContainsFunc(cells, hasNumber) || isMissing(&rows) {
				n.body, n.width, n.separator = position{offset + rows.start, rows.line}, max(rows.width, 1), '\n'
				if end := int(rows.cells[0].End); n.width > 1 && (n.anyOf != "" && n.isPadding(rune(chunk[end])) && chunk[end] < 0x80 || string(chunk[end]) == n.delimiter) {
					n.separator = chunk[end]
				}
				return nil
			}
			if err := n.checkEnds(fmt.Sprintf("%s, line %d", n.path, rows.line+1), cells); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasNumber is also true of a field that only begins as a number or marks a missing one, so that a first row
// with a typing error or another delimiter is not taken for a heading.
func hasNumber(field string) bool {
	_, ok := ParseNumber([]byte(field))
	return field != "" && ok || standsForNumber.MatchString(field) || spreadsheetError.MatchString(field)
}

var standsForNumber = regexp.MustCompile(`(?i)^[^\pL\pN]*\pN|^(n/?a|nan|null|none|true|false|inf)$`)

func (n *numberText) split(s *scan, _ []int) error {
	return splitText(s, n.file, n.syntax, n.body, 1, n.decode)
}

func (n *numberText) decode(t *slot) error {
	if t.owned == nil {
		t.owned = make([]Column, 1)
	}
	lists, b := &t.owned[0], &t.batch
	lists.Reset(numberLists)
	values := lists.Items.Floats
	rows := tokenizer{syntax: n.syntax, text: t.text}
	for rows.at < len(t.text) {
		line, before := rows.lines, len(values)
		var length int
		if values, length = n.appendPlainRow(values, t.text[rows.at:]); length > 0 {
			rows.at, rows.lines = rows.at+length, line+1
		} else {
			var err error
			if values, err = n.appendAnyRow(values[:before], &rows); err != nil {
				return fmt.Errorf("%s, line %d: %w", n.path, b.firstLine+line, err)
			}
		}
		if len(values) > before {
			b.lines = append(b.lines, int32(line))
		}
	}
	b.Rows, lists.Items.Floats, t.decoded = len(b.lines), values, t.owned
	return nil
}

// appendPlainRow reads a row of short decimals with nothing but the separator between them. It returns the row's
// length, or 0 for any other row.
func (n *numberText) appendPlainRow(values []float64, text []byte) ([]float64, int) {
	at := 0
	for left := n.width; ; at++ {
		value, length := shortDecimal(text[at:])
		if at += length; length == 0 || at == len(text) {
			return values, 0
		}
		values = append(values, value)
		if left--; left == 0 {
			break
		}
		if text[at] != n.separator || text[at] == '\n' {
			return values, 0
		}
	}
	if text[at] == '\r' && at+1 < len(text) {
		at++
	}
	if text[at] != '\n' {
		return values, 0
	}
	return values, at + 1
}

func (n *numberText) appendAnyRow(values []float64, row *tokenizer) ([]float64, error) {
	_ = row.next(n.width) // this syntax has no errors
	width := row.width
	if n.width == 1 && isMissing(row) {
		width = 1
	}
	for i := range min(width, n.width) {
		value, ok := ParseNumber(row.cell(i))
		if !ok {
			advice := fmt.Sprintf("write numbers like 1234.5, with %q between them, or state another delimiter", n.Delimiter)
			if n.holdsIDs() {
				advice = "write whole numbers like 1234, and nothing else"
			}
			return nil, fmt.Errorf("%.40q is not a number; %s", row.cell(i), advice)
		}
		values = append(values, value)
	}
	if width != 0 && width != n.width {
		return nil, fmt.Errorf("the row has %d fields, but those above it have %d; fix or remove it", width, n.width)
	}
	return values, nil
}
