package table

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rgat/rgat/internal/base/reuse"
)

// The limits of JSON: how deep objects and arrays may nest, and how many different keys a table may have.
const maxJSONDepth, maxJSONKeys = 32, 1 << 16

// jsonPart reads an object for each row. A nested object's members are columns, and an array is a list.
type jsonPart struct {
	file
	// objects, unless it is nil, stands in for the lines of the file.
	objects []json.RawMessage
	fields  []partField
}

// FromJSON makes a table of objects in memory, as if they were the lines of a .jsonl file with the given name.
// It also has the blank columns, which no object may have.
func FromJSON(name string, objects []json.RawMessage, blank ...string) (*Source, error) {
	reader := &jsonPart{file: file{path: name, options: Options{Threads: 1}}, objects: objects}
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s has no rows", name)
	}
	p, err := reader.open(context.Background())
	if err != nil {
		return nil, err
	}
	for _, column := range blank {
		reader.fields = append(reader.fields, partField{Field: Field{Name: column}, untyped: true, optional: true})
	}
	p.fields = reader.fields
	return join(name, []*part{p}, reader.options)
}

// open reads every row, since any of them may bring a new key or another type.
func (r *jsonPart) open(ctx context.Context) (*part, error) {
	var all jsonSchema
	p := &part{path: r.path, where: r.path, reader: jsonSurvey{r}}
	err := scanSlots(ctx, &Source{options: r.options, parts: []*part{p}}, nil, func(*slot) error { return nil }, func(t *slot) error {
		p.rows += t.batch.Rows
		for _, f := range t.json.schema.fields {
			if err := all.add([]byte(f.Name), f); err != nil {
				return fmt.Errorf("%s: %w", r.path, err)
			}
		}
		return nil
	})
	// A null or an empty array in the place of an object is no column of its own.
	parents := map[string]bool{}
	for _, f := range all.fields {
		for at := strings.LastIndexByte(f.Name, '.'); at >= 0; at = strings.LastIndexByte(f.Name[:at], '.') {
			parents[f.Name[:at]] = true
		}
	}
	r.fields = slices.DeleteFunc(all.fields, func(f partField) bool { return f.untyped && parents[f.Name] })
	p.fields, p.reader = r.fields, r
	return p, err
}

// jsonState is a slot's memory for JSON.
type jsonState struct {
	jsonWalk
	schema jsonSchema
}

// jsonSchema has the fields in the order in which their keys first appear.
type jsonSchema struct {
	fields []partField
	keyPlaces
}

func (s *jsonSchema) add(name []byte, f partField) error {
	if at := s.find(name); at >= 0 {
		s.fields[at] = widen(s.fields[at], f)
		return nil
	}
	if len(s.fields) == maxJSONKeys {
		return fmt.Errorf("the objects have more than %d different keys; give one that holds arbitrary keys to --skip_columns", maxJSONKeys)
	}
	f.Name, f.optional = string(name), true
	s.fields = append(s.fields, f)
	s.append(f.Name)
	return nil
}

// keyPlaces numbers names. It first tries the last one and the next, as most rows have their keys in one order.
type keyPlaces struct {
	names  []string
	places map[string]int
	last   int
}

func (k *keyPlaces) append(name string) {
	if k.places == nil {
		k.places = map[string]int{}
	}
	k.places[name], k.names = len(k.names), append(k.names, name)
}

// find returns -1 for an unknown name.
func (k *keyPlaces) find(name []byte) int {
	for at := k.last; at < min(k.last+2, len(k.names)); at++ {
		if k.names[at] == string(name) {
			k.last = at
			return at
		}
	}
	at, found := k.places[string(name)]
	if !found {
		return -1
	}
	k.last = at
	return at
}

// jsonSurvey is the reader of the first pass. It leaves a batch's fields in its slot.
type jsonSurvey struct{ *jsonPart }

func (r jsonSurvey) split(s *scan, _ []int) error {
	return r.splitRows(s, 1, func(t *slot, rows jsonRows) error {
		schema := &t.json.schema
		*schema = jsonSchema{}
		return rows(func(name []byte, value jsontext.Value, inList bool) error {
			f := typeOfJSON(value)
			if inList {
				f.Kind, f.Item = List, f.Kind
			}
			return schema.add(name, f)
		}, func() {})
	})
}

// typeOfJSON keeps a number as text if its type would change it, as for a key of 20 digits.
func typeOfJSON(value jsontext.Value) (f partField) {
	switch value.Kind() {
	case '"':
	case 't', 'f':
		f.Kind = Bool
	case '0':
		if !bytes.ContainsAny(value, ".eE") {
			if _, fits := ParseInt(value); fits {
				f.Kind = Int
			}
		} else if _, fits := ParseNumber(value); fits {
			f.Kind, f.Bits = Float, 64
		}
	default:
		f.untyped = true
	}
	return f
}

func (r *jsonPart) split(s *scan, fields []int) error {
	var shared keyPlaces
	for _, field := range fields {
		shared.append(r.fields[field].Name)
	}
	return r.splitRows(s, len(fields), func(t *slot, rows jsonRows) error {
		t.owned = reuse.Resized(t.owned, len(fields))
		for i, field := range fields {
			t.owned[i].Reset(r.fields[field].Field)
		}
		t.decoded = t.owned
		keys := shared
		return rows(func(name []byte, value jsontext.Value, inList bool) error {
			at := keys.find(name)
			if at < 0 {
				return nil
			}
			c := &t.owned[at]
			if c.Len() > t.batch.Rows && !inList {
				return fmt.Errorf("two keys give the column %.40q; rename one", name)
			}
			return c.addJSON(value, t.batch.Rows, inList)
		}, func() {
			for i := range t.owned {
				if t.owned[i].Len() == t.batch.Rows {
					t.owned[i].AddNull()
				}
			}
		})
	})
}

var errJSONChanged = errors.New("the file changed while it was read; try again")

// addJSON adds the value of a row, or one more item to its list.
func (c *Column) addJSON(value jsontext.Value, row int, inList bool) (err error) {
	ok := true
	switch kind := value.Kind(); {
	case kind == 'n' && !inList:
		c.AddNull()
	case c.Kind == List:
		if c.Len() == row {
			c.Spans = append(c.Spans, Span{Start: uint32(c.Items.Len())})
		}
		if len(value) > 0 && (inList || string(value) != `""`) {
			err = c.Items.addJSON(value, 0, false)
		}
		c.Spans[row].End = uint32(c.Items.Len())
	case inList:
		ok = false
	case c.Kind == Text && kind == '"':
		start := len(c.Bytes)
		c.Bytes, _ = jsontext.AppendUnquote(c.Bytes, value) // the decoder has checked it
		start, end := trimmed(c.Bytes, start, len(c.Bytes))
		c.Spans = append(c.Spans, Span{uint32(start), uint32(end)})
	case c.Kind == Text:
		c.endText(append(c.Bytes, value...))
	case c.Kind == Float:
		var number float64
		number, ok = ParseNumber(value)
		c.Floats = append(c.Floats, number)
	case kind == 't':
		c.Ints = append(c.Ints, 1)
	case kind == 'f':
		c.Ints = append(c.Ints, 0)
	default:
		var number int64
		number, ok = ParseInt(value)
		c.Ints = append(c.Ints, number)
	}
	if c.markPresent(); !ok {
		return errJSONChanged
	}
	return err
}

// jsonRows visits the values of a batch's rows. It calls endRow after each row, and then counts it in the batch.
type jsonRows func(visit jsonVisitor, endRow func()) error

func (r *jsonPart) splitRows(s *scan, cellsPerRow int, decode func(*slot, jsonRows) error) error {
	// decodeWith walks the objects that each lists, with their lines.
	decodeWith := func(t *slot, each func(yield func(object []byte, line int) bool)) error {
		if t.json == nil {
			t.json = new(jsonState)
		}
		return decode(t, func(visit jsonVisitor, endRow func()) error {
			t.json.visit, t.json.skip = visit, r.options.Skip
			for object, line := range each {
				if line >= 0 {
					t.batch.lines = append(t.batch.lines, int32(line))
				}
				if err := t.json.walk(object); err != nil {
					return fmt.Errorf("%s: %w", t.batch.Where(t.batch.Rows), err)
				}
				endRow()
				t.batch.Rows++
			}
			return nil
		})
	}
	if r.objects == nil {
		return splitText(s, r.file, syntax{}, position{}, cellsPerRow, func(t *slot) error {
			if err := checkUTF8(t.text, r.path, t.batch.firstLine); err != nil {
				return err
			}
			return decodeWith(t, func(yield func([]byte, int) bool) {
				line := 0
				for text := range bytes.Lines(t.text) {
					if text = bytes.TrimSpace(text); len(text) > 0 && !yield(text, line) {
						return
					}
					line++
				}
			})
		})
	}
	first := 0
	for objects := range slices.Chunk(r.objects, rowsPerBatch(cellsPerRow)) {
		t, err := s.take()
		if err != nil {
			return err
		}
		t.batch.firstLine, first = first, first+len(objects)
		err = s.send(t, func(t *slot) error {
			return decodeWith(t, func(yield func([]byte, int) bool) {
				for at := 0; at < len(objects) && yield(objects[at], -1); at++ {
				}
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
