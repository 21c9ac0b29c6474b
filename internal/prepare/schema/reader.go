package schema

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/encode"
)

// Parts choose what a Reader reads.
type Parts uint8

// The parts of a row.
const (
	ReadIDs Parts = 1 << iota
	ReadFeatures
	ReadKeys
	ReadTimes
	ReadLabels
	ReadAll = 1<<iota - 1
)

// Reader turns the batches of one table of nodes into rows of the graph. Read may run for several batches at once.
type Reader struct {
	// Columns are those to give to table.Scan.
	Columns []int
	// HasNode, unless it is nil, reports whether a type's table has an id. A key that it has is taken as it
	// stands, even if it looks like a list or a blank.
	HasNode func(typeName string, id []byte) bool

	// ChecksCodes is for new rows; see encode.CheckCode.
	ChecksCodes bool

	source *table.Source
	table  *Table
	// fields has the source's fields by Key, and places their positions in Columns.
	fields map[string]int
	places map[int]int
	// missing are the columns that the source lacks.
	missing []string

	// These are positions in Columns, or -1.
	id, time, label int
	links           []int
	inputs          []encode.Input
	features        *FeatureEncoder
	labels          *labelReader
}

// Rows is what a Reader makes of a batch. It may be used again, and is valid while the batch is.
type Rows struct {
	// IDs is text. It is nil if the imported rows were numbered.
	IDs *table.Column
	// Features has no columns if the type has Keys or MissingFeatures.
	Features Features
	// Keys has an entry for each of the table's Links.
	Keys []Keys
	// Times is empty if the table has no Time. It holds microseconds since 1970, or graph.NoTime.
	Times []int64
	// Labels is empty unless the table is the target's, and has their column.
	Labels Labels

	spelledIDs table.Column
}

// Bind finds the columns of a type's table in a source, by name. It refuses a source that lacks any but the labels.
func (s *Schema) Bind(typeName string, source *table.Source, parts Parts) (*Reader, error) {
	t := s.Tables[typeName]
	if t == nil {
		return nil, fmt.Errorf("%s: the imported tables had none of %.80q", source.Path, typeName)
	}
	r := &Reader{source: source, table: t, fields: map[string]int{}, places: map[int]int{}, id: -1, time: -1, label: -1}
	for at, f := range source.Fields {
		if _, isSecond := r.fields[Key(f.Name)]; isSecond && !s.Skips(f.Name) {
			return nil, fmt.Errorf("%s: two columns are named %.40q; give each a name of its own", source.Where, f.Name)
		}
		r.fields[Key(f.Name)] = at
	}
	if parts&ReadIDs != 0 && t.ID != nil {
		r.id = r.require(*t.ID)
	}
	if parts&ReadFeatures != 0 {
		r.bindFeatures()
		r.features = s.newFeatureEncoder(typeName, r.inputs, source.DecimalComma)
	}
	for _, l := range t.Links {
		if parts&ReadKeys != 0 {
			r.links = append(r.links, r.require(l.Column))
		}
	}
	if parts&ReadTimes != 0 && t.Time != nil {
		r.time = r.require(t.Time.Name)
	}
	if _, found := r.fields[Key(s.Label)]; found && parts&ReadLabels != 0 && typeName == s.Target {
		r.label, r.labels = r.require(Key(s.Label)), s.newLabelReader(source.DecimalComma)
	}
	if r.missing != nil {
		return nil, fmt.Errorf("%s lacks columns that the run's table had: %s; add them, blank if need be", source.Path, Listed(r.missing))
	}
	return r, nil
}

// require returns a column's position in Columns.
func (r *Reader) require(name string) int {
	field, found := r.fields[name]
	if !found {
		r.missing = append(r.missing, name)
		return -1
	}
	if _, isBound := r.places[field]; !isBound {
		r.places[field], r.Columns = len(r.Columns), append(r.Columns, field)
	}
	return r.places[field]
}

// ItemName names a number within a list that is taken as it is.
func ItemName(list string, item int) string { return fmt.Sprintf("%s[%d]", list, item) }

// CutItem is the inverse of ItemName.
func CutItem(name string) (list string, item int, ok bool) {
	open := strings.LastIndexByte(name, '[')
	if open < 0 || !strings.HasSuffix(name, "]") {
		return "", 0, false
	}
	item, err := strconv.Atoi(name[open+1 : len(name)-1])
	return name[:open], item, err == nil && item >= 0 && item < table.MaxWidth
}

func (r *Reader) bindFeatures() {
	lengths := map[string]int{}
	for _, c := range r.table.Columns {
		if list, item, ok := CutItem(c.Name); ok {
			lengths[list] = max(lengths[list], item+1)
		}
	}
	for _, c := range r.table.Columns {
		list, item, isItem := CutItem(c.Name)
		_, hasOwn := r.fields[c.Name]
		switch field, hasList := r.fields[list]; {
		case c.Kind == encode.LeftOut:
		case !hasOwn && isItem && hasList && r.source.Fields[field].Kind == table.List:
			r.inputs = append(r.inputs, encode.Input{Column: c, At: r.require(list), Item: item, Items: lengths[list]})
		default:
			r.inputs = append(r.inputs, encode.Input{Column: c, At: r.require(c.Name)})
		}
	}
}

// Read fills out. Its errors name the row and the column.
func (r *Reader) Read(b *table.Batch, out *Rows) (err error) {
	out.IDs, out.Times, out.Keys = nil, out.Times[:0], reuse.Resized(out.Keys, len(r.links))
	out.Labels.reset()
	if r.id >= 0 {
		if out.IDs, err = IDs(&b.Columns[r.id], &out.spelledIDs); err != nil {
			return r.locate(b, r.id, err)
		}
	}
	for i, at := range r.links {
		if err := r.table.Links[i].keys(&b.Columns[at], r.HasNode, &out.Keys[i]); err != nil {
			return r.locate(b, at, err)
		}
	}
	if r.time >= 0 {
		if out.Times, err = r.table.Time.Times(&b.Columns[r.time], out.Times); err != nil {
			return r.locate(b, r.time, err)
		}
	}
	if r.label >= 0 {
		if err := r.labels.read(&b.Columns[r.label], &out.Labels); err != nil {
			return r.locate(b, r.label, err)
		}
	}
	if r.features == nil {
		return nil
	}
	if err = r.features.Encode(b.Columns, b.Rows, &out.Features); err == nil && r.ChecksCodes {
		err = r.features.encoder.CheckCodes(b.Columns, b.Rows)
	}
	if cell := new(encode.CellError); errors.As(err, &cell) {
		return r.locate(b, cell.Column, err)
	}
	return err
}

func (r *Reader) locate(b *table.Batch, at int, err error) error {
	return Locate(b, r.source.Fields[r.Columns[at]].Name, err)
}

// Locate adds the row and the column to an encode.CellError in a batch.
func Locate(b *table.Batch, column string, err error) error {
	if cell := new(encode.CellError); errors.As(err, &cell) {
		return fmt.Errorf("%s: column %.40q: %w", b.Where(cell.Row), column, err)
	}
	return err
}

// Unreadable counts, over a table, the cells that are not of their column's kind. They were encoded as blanks.
type Unreadable struct {
	// Columns has an entry for each column with features, once a batch was counted.
	Columns []UnreadableCells
	Rows    int
}

// UnreadableCells are those of one column. Where and Example are of the first.
type UnreadableCells struct {
	*encode.Column
	Count          int
	Where, Example string
}

// Count adds a batch that was read with its features. Give it the batches in order.
func (r *Reader) Count(b *table.Batch, rows *Rows, total *Unreadable) {
	total.Rows += b.Rows
	if total.Columns == nil {
		total.Columns = make([]UnreadableCells, len(r.inputs))
	}
	for i, miss := range rows.Features.block.Misses {
		cells := &total.Columns[i]
		if cells.Column = r.inputs[i].Column; cells.Count == 0 && miss.Count > 0 {
			cells.Where, cells.Example = b.Where(miss.Row), string(b.Columns[r.inputs[i].At].AppendText(nil, miss.Row))
		}
		cells.Count += miss.Count
	}
}

// Check refuses new rows with more unreadable cells than the imported ones had.
func (u *Unreadable) Check() error {
	for _, cells := range u.Columns {
		if !cells.Tolerates(cells.Count, u.Rows) {
			return fmt.Errorf("%s: column %.40q: %s", cells.Where, cells.Name, cells.WhyUnreadable(cells.Example))
		}
	}
	return nil
}
