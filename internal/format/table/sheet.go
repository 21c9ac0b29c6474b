package table

import (
	"context"
	"fmt"
	"slices"
)

// Sheet is a Source read as rows of text.
type Sheet struct {
	Path    string
	Parts   []string
	Memory  int
	Scratch string
}

// Heading is the top of a Sheet.
type Heading struct {
	Names        []string
	Title        string
	DecimalComma bool
	Where        string

	source *Source
	// spread has the length of each list of floats, whose items are cells of their own.
	spread []int
}

// Heading opens the table.
func (s Sheet) Heading() (Heading, error) {
	ctx := context.Background()
	source, err := Open(ctx, s.Path, Options{Memory: s.Memory})
	if err != nil {
		return Heading{}, err
	}
	h := Heading{Title: source.Title, DecimalComma: source.DecimalComma, Where: source.Where, source: source}
	for at, f := range source.Fields {
		length := 0
		if f.Kind == List && f.Item == Float && err == nil {
			err = Scan(ctx, source, []int{at}, nil, func(b *Batch, _ *struct{}) error {
				for _, span := range b.Columns[0].Spans {
					if length = int(span.End - span.Start); length > 0 {
						return Stop
					}
				}
				return nil
			})
		}
		if h.spread = append(h.spread, length); length == 0 {
			h.Names = append(h.Names, f.Name)
		}
		for i := range length {
			h.Names = append(h.Names, fmt.Sprintf("%s[%d]", f.Name, i))
		}
	}
	return h, err
}

// Rows visits each row that is not empty. An error of visit's is given the row's place.
func (s Sheet) Rows(ctx context.Context, h Heading, visit func(cells []string) error) error {
	var all []int
	for at := range h.spread {
		all = append(all, at)
	}
	var cells []string
	return Scan(ctx, h.source, all, nil, func(b *Batch, _ *struct{}) error {
		for row := range b.Rows {
			cells = cells[:0]
			for at, length := range h.spread {
				c := &b.Columns[at]
				switch {
				case length == 0:
					cells = append(cells, string(c.AppendText(nil, row)))
				case c.Blank(row):
					cells = append(cells, make([]string, length)...)
				case int(c.Spans[row].End-c.Spans[row].Start) != length:
					return fmt.Errorf("%s: the lists of the column %.40q differ in length", b.Where(row), h.source.Fields[at].Name)
				default:
					for item, end := c.Range(row); item < end; item++ {
						cells = append(cells, string(c.Items.AppendText(nil, item)))
					}
				}
			}
			if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
				if err := visit(cells); err != nil {
					return fmt.Errorf("%s: %w", b.Where(row), err)
				}
			}
		}
		return nil
	})
}
