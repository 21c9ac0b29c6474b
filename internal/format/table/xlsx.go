package table

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/rgat/rgat/internal/base/reuse"
)

// worksheet is the one visible sheet of an xlsx file that has any cells. Its XML is slow to parse and it has at most
// a million rows, so it is read once and kept. A cell is its value as text, whatever format it is shown in: a number has
// Excel's 15 digits, a date is ISO 8601, and a formula is its saved result.
type worksheet struct {
	title string
	// cells has the rows one after another, each up to its last cell that is not empty.
	cells Column
	// rows begin with the header, and body is the first that is data.
	rows []sheetRow
	body int
}

type sheetRow struct {
	Span
	number int32
}

// sheetRefusal marks the refusals of a workbook that is not damaged.
type sheetRefusal struct{ error }

func openWorksheet(ctx context.Context, f file) (*part, error) {
	var w *worksheet
	err := f.withBytes(func(content *io.SectionReader) (err error) {
		defer func() {
			if cause := recover(); cause != nil { // the library trusts some of a file's indexes
				err = fmt.Errorf("%v", cause)
			}
			if _, isRefusal := errors.AsType[sheetRefusal](err); isRefusal {
				err = fmt.Errorf("%s %w", f.path, err)
			} else if err != nil {
				const remedy = "save it again as .xlsx without a password, or as CSV"
				err = fmt.Errorf("%s is cut short, damaged, encrypted or not xlsx (%w); %s", f.path, err, remedy)
			}
		}()
		w, err = readWorkbook(ctx, content, f.options.memory())
		return err
	})
	if err != nil || w == nil {
		return nil, err
	}
	return w.part(f.path)
}

func readWorkbook(ctx context.Context, content *io.SectionReader, memory int) (*worksheet, error) {
	if err := checkWorkbook(ctx, content, memory); err != nil {
		return nil, err
	}
	book, err := excelize.OpenReader(content, excelize.Options{ShortDatePattern: "yyyy-mm-dd hh:mm:ss", UnzipXMLSizeLimit: int64(memory / 16)})
	if book != nil {
		defer book.Close()
	}
	if err != nil {
		return nil, err
	}
	showValues(book)
	var found *worksheet
	var foundName string
	for _, name := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(name); !visible {
			continue
		}
		w, err := readSheet(ctx, book, name, memory)
		switch {
		case err != nil:
			return nil, err
		case len(w.rows) == 0:
		case found != nil:
			const remedy = "save each table as a file of its own, or hide the other sheets"
			return nil, sheetRefusal{fmt.Errorf("has cells in the sheets %q and %q; %s", foundName, name, remedy)}
		default:
			found, foundName = w, name
		}
	}
	return found, nil
}

var errLargeSheet = sheetRefusal{errors.New("is too large to be read as xlsx within --memory_limit; raise that, or save the table as CSV")}

// checkWorkbook bounds what the library unpacks. It also finds broken XML, which the library takes for a sheet's end.
func checkWorkbook(ctx context.Context, content *io.SectionReader, memory int) error {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return err
	}
	const markupPerCellByte = 8 // a sheet's XML goes to a temporary file
	left := uint64(memory/2) * markupPerCellByte
	for _, member := range archive.File {
		isSheet, size := strings.HasPrefix(member.Name, "xl/worksheets/sheet"), min(member.UncompressedSize64, left+1)
		if !isSheet {
			size *= markupPerCellByte
		}
		if size > left {
			return errLargeSheet
		}
		if left -= size; path.Base(path.Dir(member.Name)) != "worksheets" || path.Ext(member.Name) != ".xml" {
			continue
		}
		text, err := member.Open()
		if err != nil {
			return err
		}
		for tokens := xml.NewDecoder(text); err == nil; err = cmp.Or(err, context.Cause(ctx)) {
			_, err = tokens.Token()
		}
		if text.Close(); err != io.EOF { //nolint:errorlint // a decoder returns it as it is
			return fmt.Errorf("%s: %w", member.Name, err)
		}
	}
	return nil
}

var (
	// formatLiterals are the parts of a number format that are shown as they are, and its colours and locales.
	formatLiterals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]`)
	midnight       = regexp.MustCompile(`^\d{4}-\d\d-\d\d 00:00:00$`)
)

// showValues replaces the number formats, which round, and spell dates ambiguously.
func showValues(book *excelize.File) {
	if book.Styles == nil || book.Styles.CellXfs == nil {
		return
	}
	isDate := map[int]bool{}
	for _, builtIn := range [][2]int{{14, 17}, {22, 22}, {27, 31}, {36, 36}, {50, 54}, {57, 58}} { // ECMA-376, 18.8.30
		for id := builtIn[0]; id <= builtIn[1]; id++ {
			isDate[id] = true
		}
	}
	if book.Styles.NumFmts != nil {
		for _, custom := range book.Styles.NumFmts.NumFmt {
			isDate[custom.NumFmtID] = strings.ContainsAny(formatLiterals.ReplaceAllString(custom.FormatCode, ""), "yYdD")
		}
		book.Styles.NumFmts = nil
	}
	shortDate, noFormat := 14, -1
	for i, style := range book.Styles.CellXfs.Xf {
		if book.Styles.CellXfs.Xf[i].NumFmtID = &noFormat; style.NumFmtID != nil && isDate[*style.NumFmtID] {
			book.Styles.CellXfs.Xf[i].NumFmtID = &shortDate
		}
	}
}

func readSheet(ctx context.Context, book *excelize.File, name string, memory int) (*worksheet, error) {
	rows, err := book.Rows(name)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	w := &worksheet{}
	for number := int32(1); rows.Next(); number++ {
		cells, err := rows.Columns()
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
		start, end := w.cells.Len(), w.cells.Len()
		for _, cell := range cells {
			if cell = strings.TrimSpace(cell); strings.HasSuffix(cell, ":00") && midnight.MatchString(cell) {
				cell, _, _ = strings.Cut(cell, " ")
			}
			if w.cells.endText(append(w.cells.Bytes, strings.ToValidUTF8(cell, "\uFFFD")...)); cell != "" {
				end = w.cells.Len()
			}
		}
		if w.cells.Spans = w.cells.Spans[:end]; end > start {
			w.rows = append(w.rows, sheetRow{Span{uint32(start), uint32(end)}, number})
		}
		if len(w.cells.Bytes)+8*end > min(memory/2, maxPageBytes) {
			return nil, errLargeSheet
		}
	}
	return w, rows.Error()
}

func (w *worksheet) strings(row sheetRow) []string {
	cells := make([]string, 0, row.End-row.Start)
	for at := row.Start; at < row.End; at++ {
		cells = append(cells, string(w.cells.Text(int(at))))
	}
	return cells
}

// part finds the header as in CSV, and leaves out the empty columns to the left of the table.
func (w *worksheet) part(path string) (*part, error) {
	var sample []sampledRow
	for _, row := range w.rows[:min(len(w.rows), sampledRows)] {
		cells := w.strings(row)
		sample = append(sample, sampledRow{cells: cells, count: len(cells), width: len(cells)})
	}
	titles := countTitles(sample)
	if titles > 0 {
		w.title = strings.TrimSpace(strings.Join(sample[0].cells, " "))
	}
	w.rows, w.body = w.rows[titles:], 1
	names := sample[titles].cells
	margin := len(names)
	for _, row := range w.rows {
		if width := int(row.End - row.Start); width > len(names) {
			return nil, fmt.Errorf("%s, line %d: the row has %d cells, not %d; remove any title above the heading, and name every column",
				path, row.number, width, len(names))
		}
		margin = min(margin, slices.IndexFunc(w.cells.Spans[row.Start:row.End], func(cell Span) bool { return cell.End > cell.Start }))
	}
	for i := range w.rows {
		w.rows[i].Start += uint32(margin)
	}
	p := &part{path: path, where: fmt.Sprintf("%s, line %d", path, w.rows[0].number), rows: len(w.rows) - 1, reader: w}
	for _, name := range names[margin:] {
		p.fields = append(p.fields, partField{Field: Field{Name: name}})
	}
	return p, nil
}

func (w *worksheet) heading() heading { return heading{title: w.title, isFirstRow: true} }

func (w *worksheet) headerless() partReader {
	other := *w
	other.body = 0
	return &other
}

func (w *worksheet) split(s *scan, fields []int) error {
	for rows := range slices.Chunk(w.rows[w.body:], rowsPerBatch(2*len(fields))) {
		t, err := s.take()
		if err != nil {
			return err
		}
		if err := s.send(t, func(t *slot) error { w.decode(t, rows, fields); return nil }); err != nil {
			return err
		}
	}
	return nil
}

func (w *worksheet) decode(t *slot, rows []sheetRow, fields []int) {
	t.batch.Rows, t.spans, t.decoded = len(rows), reuse.Resized(t.spans, len(rows)*len(fields)), reuse.Resized(t.decoded, len(fields))
	clear(t.spans)
	for i := range fields {
		t.decoded[i] = Column{Spans: t.spans[i*len(rows):][:len(rows):len(rows)], Bytes: w.cells.Bytes}
	}
	for at, row := range rows {
		t.batch.lines = append(t.batch.lines, row.number)
		cells := w.cells.Spans[row.Start:row.End]
		for i, field := range fields {
			if field < len(cells) {
				t.decoded[i].Spans[at] = cells[field]
			}
		}
	}
}
