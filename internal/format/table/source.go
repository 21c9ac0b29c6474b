// Package table reads delimited text, Parquet, JSON Lines and xlsx, on all cores and in memory that does not grow
// with a file. Open describes a table and Scan delivers its rows as batches of typed columns. A Reader uses the same
// decoders for files that hold a matrix of numbers.
package table

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// MaxWidth is the most columns that a table may have.
const MaxWidth = 1 << 20

// Options say how a table is read.
type Options struct {
	// Encoding names the character set of text that is neither UTF-8 nor UTF-16 with a byte order mark.
	Encoding string
	// EdgeList also allows what SNAP, KONECT and NetworkX write: comment lines, and cells separated by spaces.
	EdgeList bool
	// Skip, if it is set, names columns that will not be scanned, so that Open need not read a map to find its keys.
	Skip func(name string) bool
	// RawDurations leaves Parquet's times of day and durations in their stored units, in place of seconds.
	RawDurations bool
	// Threads is as in --threads. Memory, in bytes, bounds what a scan holds at once; 0 means 256 MB.
	// Neither changes the batches.
	Threads, Memory int
}

func (o Options) memory() int { return cmp.Or(o.Memory, 256<<20) }

// Source is one table, in one file or in a folder of parts. It holds no open file, and may be scanned many times.
type Source struct {
	Path   string
	Fields []Field
	// Rows is the number of rows, or -1 if only a scan can tell.
	Rows int
	// Where is the place of the column names, for a message.
	Where string
	// Title is the first line that was skipped above the column names, if any was.
	Title string
	// Delimited says that the table is delimited text or xlsx, whose first row was taken for the column names; see Headerless.
	Delimited bool
	// DecimalComma says that semicolons separate the cells: spreadsheets use the two together.
	DecimalComma bool

	options Options
	parts   []*part
}

// part is one file of a source.
type part struct {
	path, where string
	fields      []partField
	// rows is -1 if it is unknown.
	rows   int
	reader partReader
	// partition has the values that the names of its folders give it.
	partition []partitionValue
	// places has, for each of the source's fields, its position in fields, or -1.
	places []int
}

// partField is a field as one part has it.
type partField struct {
	Field
	// untyped says that it holds only nulls or empty lists, so that any kind fits it.
	untyped bool
	// optional says that another part may lack it, as a JSON object or a map may lack a key.
	optional bool
	// rowNumbers marks the index that pandas gives every frame: 0, 1, 2 and so on, without a name.
	rowNumbers bool
}

// partReader reads one form of file.
type partReader interface {
	// split cuts the file into batches with the given fields of its part, and sends them to the scan in order.
	split(s *scan, fields []int) error
}

// rowReader reads a form in which the column names are a row like any other.
type rowReader interface {
	partReader
	heading() heading
	// headerless returns a reader to which that row is data.
	headerless() partReader
}

// heading is what a rowReader found at the top of its file.
type heading struct {
	title string
	// isFirstRow is false if the names came from a comment or from another file.
	isFirstRow, decimalComma bool
}

// Open reads the column names and types of a table: a file with one of the Extensions, or a folder of such parts.
// A file with any other name is read as delimited text.
func Open(ctx context.Context, path string, options Options) (*Source, error) {
	files, err := Files(path)
	if err != nil {
		return nil, err
	}
	var parts []*part
	for _, file := range files {
		p, err := openPart(ctx, file, options)
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
		if p != nil {
			p.partition = partitionOf(path, file)
			parts = append(parts, p)
		}
	}
	if parts, err = applyHeaderFile(parts); err != nil {
		return nil, err
	}
	return join(path, parts, options)
}

// openPart returns nil for a file without column names or rows.
func openPart(ctx context.Context, path string, options Options) (*part, error) {
	f, err := inspect(path, options)
	switch {
	case err != nil:
		return nil, err
	case f.form == ".parquet":
		return openParquetPart(ctx, f)
	case f.form == ".xlsx":
		return openWorksheet(ctx, f)
	}
	if f.options.Encoding != "" {
		if err := f.keepUTF8(ctx); err != nil {
			return nil, err
		}
	}
	if f.form == ".jsonl" || f.form == ".ndjson" {
		return (&jsonPart{file: f}).open(ctx)
	}
	return openDelimited(f)
}

// join makes one table of parts.
func join(path string, parts []*part, options Options) (*Source, error) {
	// A part without rows may have other columns, except in text, where what was taken for its header may be a row.
	if slices.ContainsFunc(parts, func(p *part) bool { return p.rows != 0 }) {
		parts = slices.DeleteFunc(parts, func(p *part) bool {
			_, hasHeaderRow := p.reader.(rowReader)
			return p.rows == 0 && !hasHeaderRow
		})
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("%s is empty; give it a heading and its rows, or remove it", path)
	}
	s := &Source{Path: path, Where: parts[0].where, Delimited: true, options: options, parts: parts}
	for _, p := range parts {
		var h heading
		if text, hasHeaderRow := p.reader.(rowReader); hasHeaderRow {
			h = text.heading()
		}
		s.Title, s.Delimited, s.DecimalComma = cmp.Or(s.Title, h.title), s.Delimited && h.isFirstRow, s.DecimalComma || h.decimalComma
		if p.rows < 0 || s.Rows < 0 {
			s.Rows = -1
		} else {
			s.Rows += p.rows
		}
	}
	if err := s.matchFields(); err != nil {
		return nil, err
	}
	if len(s.Fields) > MaxWidth {
		return nil, tooWide(path)
	}
	return s, nil
}

// matchFields finds each field in each part by its name, and gives it a kind that holds the values of all.
func (s *Source) matchFields() error {
	// Parts are often slices of a frame, of which only some kept its index.
	isBareIndex := func(f partField) bool { return f.Index && f.Name == "" }
	allHaveIndex, allNumberRows := true, true
	for _, p := range s.parts {
		at := slices.IndexFunc(p.fields, isBareIndex)
		allHaveIndex, allNumberRows = allHaveIndex && at >= 0, allNumberRows && at >= 0 && p.fields[at].rowNumbers
	}

	var fields []partField
	byName := map[string][]int{} // a name may occur several times
	for i, p := range s.parts {
		p.places = slices.Repeat([]int{-1}, len(fields))
		sameNames := i > 0 && slices.EqualFunc(p.fields, fields, func(a, b partField) bool { return a.Name == b.Name })
		for own, f := range p.fields {
			if isBareIndex(f) && (!allHaveIndex || allNumberRows) {
				continue
			}
			at := own
			if !sameNames {
				at = -1
				for _, candidate := range byName[f.Name] {
					if i > 0 && at < 0 && p.places[candidate] < 0 {
						at = candidate
					}
				}
			}
			switch {
			case at >= 0:
				fields[at], p.places[at] = widen(fields[at], f), own
			case i > 0 && !f.optional:
				return s.otherColumns(p)
			default:
				if len(s.parts) > 1 {
					byName[f.Name] = append(byName[f.Name], len(fields))
				}
				fields, p.places = append(fields, f), append(p.places, own)
			}
		}
		for at, own := range p.places {
			if own < 0 && !fields[at].optional {
				return s.otherColumns(p)
			}
		}
	}
	s.Fields = make([]Field, len(fields))
	for i, f := range fields {
		s.Fields[i] = f.Field
	}
	for _, p := range s.parts {
		for _, given := range p.partition {
			if !slices.ContainsFunc(s.Fields, func(f Field) bool { return f.Name == given.name }) {
				s.Fields = append(s.Fields, Field{Name: given.name})
			}
		}
	}
	for _, p := range s.parts {
		p.places = append(p.places, slices.Repeat([]int{-1}, len(s.Fields)-len(p.places))...)
		_, isText := p.reader.(rowReader)
		for at, f := range s.Fields {
			if isText && f.Kind == List && p.places[at] >= 0 { // a|b would be one item
				return fmt.Errorf("%s: the column %.40q is text, but holds lists in another part; save all parts in one form", p.where, f.Name)
			}
		}
	}
	return nil
}

func (s *Source) otherColumns(p *part) error {
	names := func(p *part) string {
		var all []string
		for _, f := range p.fields {
			all = append(all, f.Name)
		}
		return strings.Join(all, ",")
	}
	return fmt.Errorf("%s: the heading is %.80q, but that of %s is %.80q; begin every part with the same one (in Spark: header=True)",
		p.where, names(p), s.Where, names(s.parts[0]))
}

// widen returns a field that holds the values of both: integers beside floats are floats, single values beside
// lists are lists, and any other mixture is text.
func widen(a, b partField) partField {
	valueKind := func(f partField) Kind {
		if f.Kind == List {
			return f.Item
		}
		return f.Kind
	}
	isNumber := func(k Kind) bool { return k == Int || k == Float }
	kind, bits := valueKind(a), a.Bits
	switch other := valueKind(b); {
	case b.untyped:
	case a.untyped || kind == other:
		kind, bits = other, max(a.Bits, b.Bits)
	case isNumber(kind) && isNumber(other):
		kind, bits = Float, 64
	default:
		kind, bits = Text, 0
	}
	if a.Kind == List || b.Kind == List {
		a.Kind, a.Item = List, kind
	} else {
		a.Kind = kind
	}
	a.Bits, a.untyped = bits, a.untyped && b.untyped
	return a
}

// applyHeaderFile gives the column names in a file such as nodes_header.csv to the other parts, as Neo4j has it.
func applyHeaderFile(parts []*part) ([]*part, error) {
	at := slices.IndexFunc(parts, func(p *part) bool {
		stem, _ := CutExtension(filepath.Base(p.path))
		_, isDelimited := p.reader.(*delimited)
		return isDelimited && p.rows == 0 && strings.HasSuffix(strings.ToLower(stem), "header")
	})
	if at < 0 {
		return parts, nil
	}
	header := parts[at]
	for i, p := range parts {
		text, isDelimited := p.reader.(*delimited)
		if i == at || !isDelimited {
			continue
		}
		if stem, _ := CutExtension(filepath.Base(p.path)); strings.HasSuffix(strings.ToLower(stem), "header") {
			return nil, fmt.Errorf("%s and %s are both header files; give each table a folder of its own", header.path, p.path)
		}
		p.reader = text.withHeaderOf(header.reader.(*delimited))
		p.fields, p.where, p.rows = header.fields, header.where, -1
	}
	return parts, nil
}

// Names lists the fields' names.
func (s *Source) Names() []string {
	names := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		names[i] = f.Name
	}
	return names
}

// Headerless returns a Delimited source in which the first row is data. Its fields keep their names.
func (s *Source) Headerless() (*Source, error) {
	if !s.Delimited {
		return nil, fmt.Errorf("%s: the column names are not a row of the table", s.Where)
	}
	other := *s
	other.Rows, other.Delimited, other.parts = -1, false, nil
	for _, p := range s.parts {
		copied := *p
		copied.reader, copied.rows = p.reader.(rowReader).headerless(), -1
		other.parts = append(other.parts, &copied)
	}
	return &other, nil
}

func tooWide(path string) error {
	return fmt.Errorf("%s has rows of more than %d cells, which is the limit", path, MaxWidth)
}
