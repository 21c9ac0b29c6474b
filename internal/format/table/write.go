package table

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// WritableExtension returns a path's extension in lower case, if NewWriter takes it.
func WritableExtension(path string) (string, error) {
	extension := strings.ToLower(filepath.Ext(path))
	if !slices.Contains([]string{".csv", ".tsv", ".jsonl", ".parquet"}, extension) {
		return "", fmt.Errorf("%s must end in .csv, .tsv, .jsonl or .parquet", path)
	}
	return extension, nil
}

// Writer writes a table a batch at a time. Text is passed on at the end of each batch, and Parquet in row groups.
// In CSV and TSV, a cell that a spreadsheet would run as a formula gets a ' before it.
type Writer struct {
	// OnFormula, if it is set, is called with the first such cell.
	OnFormula func(cell string)

	fields []Field
	rows   rowWriter
}

// rowWriter writes one form.
type rowWriter interface {
	write(columns []Column) error
	close() error
}

// NewWriter starts a table in the form of an extension. The fields' names must differ.
func NewWriter(out io.Writer, extension string, fields []Field) (*Writer, error) {
	extension, err := WritableExtension(extension)
	if err != nil {
		return nil, err
	}
	names := (&Source{Fields: fields}).Names()
	if len(names) == 0 || len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		return nil, fmt.Errorf("a table needs columns with different names, not %.40q", names)
	}
	w := &Writer{fields: fields}
	switch extension {
	case ".parquet":
		w.rows = newParquetWriter(out, fields)
	case ".jsonl":
		w.rows = &jsonWriter{out: bufio.NewWriter(out), names: names}
	default:
		text := &csvWriter{out: csv.NewWriter(out), owner: w, cells: make([]string, len(fields))}
		if extension == ".tsv" {
			text.out.Comma = '\t'
		}
		for i, name := range names {
			text.cells[i] = text.inert(name)
		}
		w.rows, err = text, text.out.Write(text.cells)
	}
	return w, err
}

// Write adds rows. There is a column for each field, of its kind, and all are equally long.
func (w *Writer) Write(columns []Column) error {
	for i, f := range w.fields {
		if len(columns) != len(w.fields) || !columns[i].fits(f) || columns[i].Len() != columns[0].Len() {
			return fmt.Errorf("the batch does not fit the table at the column %q", f.Name)
		}
	}
	return w.rows.write(columns)
}

// Close ends the table, and leaves the underlying writer open.
func (w *Writer) Close() error { return w.rows.close() }

type csvWriter struct {
	out   *csv.Writer
	owner *Writer
	cells []string
}

func (w *csvWriter) write(columns []Column) error {
	var text []byte
	for row := range columns[0].Len() {
		for i := range columns {
			if text = columns[i].AppendText(text[:0], row); columns[i].Kind == Text || columns[i].Kind == List && columns[i].Items.Kind == Text {
				w.cells[i] = w.inert(string(text))
			} else {
				w.cells[i] = string(text)
			}
		}
		if err := w.out.Write(w.cells); err != nil {
			return err
		}
	}
	return w.close()
}

func (w *csvWriter) close() error {
	w.out.Flush()
	return w.out.Error()
}

func (w *csvWriter) inert(cell string) string {
	if !isFormula(cell) {
		return cell
	}
	if report := w.owner.OnFormula; report != nil {
		w.owner.OnFormula = nil
		report(cell)
	}
	return "'" + cell
}

var signedNumber = regexp.MustCompile(`^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// isFormula also knows the wide signs, which East Asian spreadsheets take for the narrow ones.
func isFormula(cell string) bool {
	cell = strings.TrimSpace(cell)
	first, size := utf8.DecodeRuneInString(cell)
	return size < len(cell) && strings.ContainsRune("=+-@＝＋－＠", first) && !signedNumber.MatchString(cell)
}

type jsonWriter struct {
	out   *bufio.Writer
	names []string
}

func (w *jsonWriter) write(columns []Column) error {
	var line []byte
	for row := range columns[0].Len() {
		line = append(line[:0], '{')
		for i, name := range w.names {
			line, _ = jsontext.AppendQuote(line, name) // it replaces what is not UTF-8
			line = append(columns[i].appendJSON(append(line, ':'), row), ',')
		}
		line = append(line[:len(line)-1], '}', '\n')
		_, _ = w.out.Write(line) // the buffer keeps its error
	}
	return w.out.Flush()
}

func (w *jsonWriter) close() error { return nil }

// appendJSON writes NaN as null, and infinity and times as strings.
func (c *Column) appendJSON(text []byte, row int) []byte {
	switch {
	case c.IsNull(row), c.Kind == Float && math.IsNaN(c.Floats[row]):
		return append(text, "null"...)
	case c.Kind == Text:
		text, _ = jsontext.AppendQuote(text, c.Text(row))
		return text
	case c.Kind == Time, c.Kind == Float && math.IsInf(c.Floats[row], 0):
		return append(c.AppendText(append(text, '"'), row), '"')
	case c.Kind != List:
		return c.AppendText(text, row)
	}
	text = append(text, '[')
	from, to := c.Range(row)
	for item := from; item < to; item++ {
		if item > from {
			text = append(text, ',')
		}
		text = c.Items.appendJSON(text, item)
	}
	return append(text, ']')
}
