package schema

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"

	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/encode"
)

// IDs returns a column of ids as text, in the buffer unless it is text already. Its error is an encode.CellError.
func IDs(in, buffer *table.Column) (*table.Column, error) {
	if err := CheckNotRounded(in); err != nil {
		return nil, err
	}
	text := in.AsText(buffer)
	for row := range text.Len() {
		if err := CheckText("id", text.Text(row)); err != nil {
			return nil, &encode.CellError{Row: row, Err: err}
		}
	}
	return text, nil
}

// CheckText holds an id or a label to what can stand on one line of a list.
func CheckText(kind string, text []byte) error {
	const longest = 1 << 16
	switch {
	case len(text) == 0:
		return fmt.Errorf("the %s is missing; fill it in, or remove the row", kind)
	case len(text) > longest:
		return fmt.Errorf("the %s %.40q is longer than %d bytes, which is the limit", kind, text, longest)
	case bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0:
		return fmt.Errorf("the %s %.40q has a line break; remove it", kind, text)
	}
	return nil
}

// roundedText is a whole number as Excel and pandas print a float that is too large to hold all its digits.
var roundedText = regexp.MustCompile(`^-?(\d[.,]\d+[eE]\+[1-9]\d|\d{17,}\.0)$`)

// CheckNotRounded refuses ids that were stored as floats which cannot tell them apart. Its error is an encode.CellError.
func CheckNotRounded(in *table.Column) error {
	refuse := func(row int) error {
		const message = "%.40s is an id that was rounded to a float, so different ids may have become one; " +
			"export the column as text or as integers (in pandas: dtype Int64), or give it to --skip_columns"
		return &encode.CellError{Row: row, Err: fmt.Errorf(message, in.AppendText(nil, row))}
	}
	switch in.Kind {
	case table.Float:
		exact := map[int]float64{16: 1 << 11, 32: 1 << 24}[in.Bits]
		if exact == 0 {
			exact = 1 << 53
		}
		for row, value := range in.Floats {
			if math.Abs(value) > exact {
				return refuse(row)
			}
		}
	case table.Text:
		for row, span := range in.Spans {
			const shortest = len("1.2e+10")
			if int(span.End-span.Start) < shortest {
				continue
			}
			if end := in.Bytes[span.End-3:]; (end[0] == '+' || end[1] == '.') && roundedText.Match(in.Text(row)) {
				return refuse(row)
			}
		}
	case table.List:
		if cell := new(encode.CellError); errors.As(CheckNotRounded(in.Items), &cell) {
			for row, span := range in.Spans {
				if cell.Row >= int(span.Start) && cell.Row < int(span.End) {
					return refuse(row)
				}
			}
		}
	}
	return nil
}

// Keys are the ids that a link's cells name. Compare them by table.Key, as an ids.Index does.
type Keys struct {
	// IDs is text, without blanks, and Rows has the row of the batch that names each.
	IDs  table.Column
	Rows []int32

	cell []byte
}

func (l Link) keys(in *table.Column, hasNode func(string, []byte) bool, out *Keys) error {
	if err := CheckNotRounded(in); err != nil {
		return err
	}
	out.IDs.Reset(table.Field{Kind: table.Text})
	out.Rows = out.Rows[:0]
	isListed := func(id []byte) bool { return hasNode != nil && hasNode(l.To, id) }
	add := func(row int, id []byte) error {
		if table.IsBlank(id) && (!l.KeepsNA || string(id) != "NA") && !isListed(id) {
			return nil
		}
		if err := CheckText("key", id); err != nil {
			return &encode.CellError{Row: row, Err: err}
		}
		out.IDs.AddText(id)
		out.Rows = append(out.Rows, int32(row))
		return nil
	}
	for row := range in.Len() {
		if in.Kind != table.List {
			if out.cell = in.AppendText(out.cell[:0], row); l.Separator == "" || table.IsBlank(out.cell) || isListed(out.cell) {
				if err := add(row, out.cell); err != nil {
					return err
				}
				continue
			}
		}
		for item := range encode.Items(in, row, l.Separator) {
			out.cell = append(out.cell[:0], item...)
			if err := add(row, out.cell); err != nil {
				return err
			}
		}
	}
	return nil
}
