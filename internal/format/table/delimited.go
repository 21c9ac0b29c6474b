package table

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/rgat/rgat/internal/base/reuse"
)

// delimited reads CSV, TSV and edge lists.
type delimited struct {
	file
	syntax
	title string
	// names is nil if the header is taken for a row. Otherwise a row that repeats it, as after cat, is skipped.
	names []string
	// header is where the names are, and body where the rows begin.
	header, body     position
	firstRowIsHeader bool
}

// otherForms are known by their first bytes, so that a file with the wrong name or none that is read gets the right advice.
var otherForms = []struct{ start, name string }{
	{"PAR1\x15", "Parquet"}, {"PK\x03\x04", "xlsx or a zip archive"}, {`{"`, "JSON"}, {`[{"`, "JSON"}, {"[\n", "JSON"}, {"[\r\n", "JSON"},
	{"ARROW1", "Arrow or Feather"}, {"SQLite format 3\x00", "an SQLite database"}, {"\xd0\xcf\x11\xe0", "an old or encrypted Excel workbook"},
	{"\xfd7zXZ", "compressed with xz"}, {"\x93NUMPY", "a NumPy array"},
}

func openDelimited(f file) (p *part, err error) {
	err = f.withText(func(text io.Reader) error {
		const sampleBytes = 64 << 10
		c := chunker{path: f.path, text: text}
		var start []byte
		for size := sampleBytes; ; size *= 4 {
			if start, err = c.fill(start, size); err != nil {
				return err
			}
			for _, other := range otherForms {
				if bytes.HasPrefix(start, []byte(other.start)) {
					return fmt.Errorf("%s is not CSV, but %s; a table is %s, with that extension", f.path, other.name, Forms)
				}
			}
			if bytes.IndexByte(start[:min(len(start), 4)], 0) >= 0 { // UTF-16 without a byte order mark
				return fmt.Errorf("%s is not UTF-8 text; if it is UTF-16, give --encoding utf-16le or utf-16be", f.path)
			}
			l := findLayout(start, !c.ended, f.form == ".tsv", f.options.EdgeList)
			switch enough := c.ended || size >= maxRowBytes; {
			case len(l.rows) > 1 || len(l.rows) == 1 && enough:
				p, err = newDelimited(f, l, start, c.ended)
				return err
			case l.err != nil && enough:
				return fmt.Errorf("%s, line %d: %w", f.path, l.errLine, l.err)
			case c.ended:
				return nil
			case enough:
				return rowTooLong(f.path, 1)
			}
		}
	})
	return p, err
}

func newDelimited(f file, l layout, start []byte, whole bool) (*part, error) {
	header := l.rows[0]
	if header.width > MaxWidth {
		return nil, tooWide(f.path)
	}
	d := &delimited{file: f, syntax: l.syntax, title: l.title, header: header.start, body: header.end, firstRowIsHeader: !header.isComment}
	d.names, d.columns = header.cells, header.width
	p := &part{path: f.path, where: fmt.Sprintf("%s, line %d", f.path, header.start.lines+1), rows: -1, reader: d}
	if whole && len(bytes.TrimSpace(start[header.end.offset:])) == 0 {
		p.rows = 0
	}
	p.fields = make([]partField, len(d.names))
	for i, name := range d.names {
		if !utf8.ValidString(name) {
			return nil, notUTF8(f.path, header.start.lines+1)
		}
		p.fields[i].Name = name
	}
	return p, nil
}

func (d *delimited) heading() heading {
	return heading{title: d.title, isFirstRow: d.firstRowIsHeader, decimalComma: d.delimiter == ";"}
}

func (d delimited) headerless() partReader {
	d.body, d.names = d.header, nil
	return &d
}

func (d delimited) withHeaderOf(other *delimited) *delimited {
	d.syntax, d.names, d.body, d.title, d.firstRowIsHeader = other.syntax, other.names, position{}, "", false
	return &d
}

func (d *delimited) split(s *scan, fields []int) error {
	return splitText(s, d.file, d.syntax, d.body, len(fields), func(t *slot) error { return d.decode(t, fields) })
}

func (d *delimited) decode(t *slot, fields []int) error {
	b := &t.batch
	if err := checkUTF8(t.text, d.path, b.firstLine); err != nil {
		return err
	}
	// The columns lie one after another. An odd number of cache lines apart, they do not evict each other.
	const spansPerLine = 8
	stride := bytes.Count(t.text, newline) + 1
	if stride > spansPerLine {
		stride = ((stride/spansPerLine + 1) | 1) * spansPerLine
	}
	t.spans = reuse.Resized(t.spans, stride*len(fields))
	rows := tokenizer{syntax: d.syntax, text: t.text, cells: make([]Span, 0, d.columns)}
	for rows.at < len(t.text) {
		err := rows.next(d.columns)
		if err == nil && rows.width > d.columns {
			err = d.tooManyCells(rows.width)
		}
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", d.path, b.firstLine+rows.line, err)
		}
		if rows.width == 0 || d.repeatsHeader(&rows) {
			continue
		}
		cells := rows.cells[:d.columns]
		clear(cells[len(rows.cells):])
		for i, field := range fields {
			t.spans[i*stride+b.Rows] = cells[field]
		}
		b.lines = append(b.lines, int32(rows.line))
		b.Rows++
	}
	t.decoded = reuse.Resized(t.decoded, len(fields))
	for i := range fields {
		t.decoded[i] = Column{Spans: t.spans[i*stride:][:b.Rows:b.Rows], Bytes: t.text}
	}
	return nil
}

func (d *delimited) tooManyCells(width int) error {
	const remedy = "remove any title above the heading, and put a cell that has a %q in quotes"
	return fmt.Errorf("the row has %d cells, not %d; "+remedy, width, d.columns, d.delimiter)
}

func (d *delimited) repeatsHeader(row *tokenizer) bool {
	if row.width != len(d.names) {
		return false
	}
	for i := len(d.names) - 1; i > 0; i-- {
		if string(row.cell(i)) != d.names[i] {
			return false
		}
	}
	if first, marked := bytes.CutPrefix(row.cell(0), []byte(byteOrderMark)); marked {
		return strings.Trim(string(first), `"`) == d.names[0]
	}
	return string(row.cell(0)) == d.names[0]
}
