package table

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// maxMapKeys bounds the columns that one map becomes.
const maxMapKeys = 4096

// schemaWalk flattens a Parquet schema into fields.
type schemaWalk struct {
	*parquetFile
	// stored describes the leaves, in order.
	stored  []*format.SchemaElement
	columns []parquetColumn
	// units are those of durationUnits, or nil for Options.RawDurations.
	units []time.Duration
	// maps has the positions in columns of maps, whose keys are still to be found.
	maps []int
}

func (p *parquetFile) columns(ctx context.Context, options Options) ([]parquetColumn, error) {
	w := schemaWalk{parquetFile: p}
	err := p.guard(func() error {
		for i := range p.Metadata().Schema[1:] {
			if element := &p.Metadata().Schema[1+i]; element.Type.Valid {
				w.stored = append(w.stored, element)
			}
		}
		if !options.RawDurations {
			w.units = p.durationUnits(len(w.stored))
		}
		for _, node := range p.Root().Columns() {
			w.walk(node, strings.ToValidUTF8(strings.TrimSpace(node.Name()), "\uFFFD"), nil)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, at := range slices.Backward(w.maps) {
		keyed, err := w.expandMap(ctx, w.columns[at], options)
		if err != nil {
			return nil, err
		}
		w.columns = slices.Replace(w.columns, at, at+1, keyed...)
	}
	if len(w.columns) == 0 && p.NumRows() > 0 {
		return nil, fmt.Errorf("%s has no columns", p.path)
	}
	return w.withPandasIndex(), nil
}

// walk adds the fields below a node. lists has the repeated nodes above it.
func (w *schemaWalk) walk(node *parquet.Column, name string, lists []*parquet.Column) {
	if node.Repeated() {
		lists = append(slices.Clip(lists), node)
	}
	if node.Leaf() {
		l := w.newLeaf(node, name, lists)
		w.columns = append(w.columns, parquetColumn{partField: l.field, leaves: []*leaf{l}})
		return
	}
	first := len(w.columns)
	children := node.Columns()
	for _, child := range children {
		// The levels that only wrap a list's items have no name of their own.
		isWrapper := len(children) == 1 && (child.Repeated() && (!child.Leaf() || isListPart(child)) || node.Repeated() && isListPart(child))
		if isWrapper {
			w.walk(child, name, lists)
		} else {
			w.walk(child, name+"."+strings.ToValidUTF8(child.Name(), "\uFFFD"), lists)
		}
	}
	var members []string
	var leaves []*leaf
	for _, c := range w.columns[first:] {
		if c.derive != nil || len(c.leaves) != 1 {
			return
		}
		members, leaves = append(members, strings.TrimPrefix(c.Name, name+".")), append(leaves, c.leaves[0])
	}
	var logical format.LogicalTypeValue
	if annotation := node.Type().LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	_, isMap := logical.(*format.MapType)
	switch {
	case lists != nil:
	case isMap && len(leaves) >= 2:
		w.columns = append(w.columns[:first], parquetColumn{partField: partField{Field: Field{Name: name}}, leaves: leaves})
		w.maps = append(w.maps, first)
	case slices.Equal(members, []string{"type", "size", "indices", "values"}) && isSparkVector(leaves):
		field := Field{Name: name, Kind: List, Item: Float, Bits: leaves[3].field.Bits}
		w.columns = append(w.columns[:first], parquetColumn{partField: partField{Field: field}, leaves: leaves, derive: denseVectors})
	}
}

func isListPart(node *parquet.Column) bool {
	return slices.Contains([]string{"list", "element", "item", "array", "bag", "array_element"}, node.Name())
}

func (w *schemaWalk) newLeaf(node *parquet.Column, name string, lists []*parquet.Column) *leaf {
	l := &leaf{Column: node}
	stored := w.stored[node.Index()]
	if stored.Type.V == format.FixedLenByteArray && stored.TypeLength.V <= 0 {
		panic("a column's values have no length")
	}
	fitsInt64 := !slices.ContainsFunc(w.Metadata().RowGroups, func(group format.RowGroup) bool {
		largest := group.Columns[node.Index()].MetaData.Statistics.MaxValue
		return len(largest) != 8 || largest[7] >= 0x80
	})
	l.setType(stored.Type.V, int(stored.TypeLength.V), fitsInt64)
	if w.units != nil {
		l.countSeconds(stored, w.units[node.Index()])
	}
	l.field.Name = name
	if lists != nil {
		l.field.Kind, l.field.Item = List, l.field.Kind
		l.listLevel, l.itemLevel = byte(lists[0].MaxDefinitionLevel()-1), byte(lists[len(lists)-1].MaxDefinitionLevel())
	}
	return l
}

func isSparkVector(leaves []*leaf) bool {
	size, indices, values := leaves[1].field, leaves[2].field, leaves[3].field
	return size.Kind == Int && indices.Kind == List && indices.Item == Int && values.Kind == List && values.Item == Float
}

// denseVectors reads Spark ML's vectors, of which each is dense, or sparse with a size and indices.
func denseVectors(into *Column, leaves []*Column, b *Batch) error {
	const mostValues = 1 << 24
	form, sizes, indices, values := leaves[0], leaves[1], leaves[2], leaves[3]
	for row := range b.Rows {
		if isDense, _ := form.Number(row); isDense != 0 {
			into.Add(values, row)
			continue
		}
		start, size := len(into.Items.Floats), sizes.Ints[row]
		from, to := indices.Range(row)
		first, last := values.Range(row)
		if size > MaxWidth || start+int(size) > mostValues {
			const remedy = "reduce their size, or give the column to --skip_columns"
			return fmt.Errorf("%s: Spark's sparse vectors of %d places are too long to be read as dense ones; %s", b.Where(row), size, remedy)
		}
		places := indices.Items.Ints[from:to]
		if size < 0 || to-from != last-first || slices.ContainsFunc(places, func(at int64) bool { return at < 0 || at >= size }) {
			return fmt.Errorf("%s: the indices of a sparse vector do not match its size and its values", b.Where(row))
		}
		into.Items.Floats = append(into.Items.Floats, make([]float64, size)...)
		for i, at := range places {
			into.Items.Floats[start+int(at)] = values.Items.Floats[first+i]
		}
		into.Spans = append(into.Spans, Span{uint32(start), uint32(len(into.Items.Floats))})
		into.Items.markPresent()
		into.markPresent()
	}
	return nil
}

// expandMap reads a map's keys, and returns a field for each, in the order of their names.
func (w *schemaWalk) expandMap(ctx context.Context, m parquetColumn, options Options) (keyed []parquetColumn, err error) {
	const remedy = "store its entries as columns, or give it to --skip_columns"
	if options.Skip != nil && options.Skip(m.Name) {
		m.leaves, m.derive = nil, func(*Column, []*Column, *Batch) error {
			return fmt.Errorf("%s: the map %.40q was to be skipped", w.path, m.Name)
		}
		return []parquetColumn{m}, nil
	}
	if len(m.leaves) > 2 || m.leaves[0].MaxRepetitionLevel() != 1 || m.leaves[1].MaxRepetitionLevel() != 1 {
		return nil, fmt.Errorf("%s: the map %.40q holds lists or structs; %s", w.path, m.Name, remedy)
	}
	reader := &parquetPart{file: w.file, rows: w.NumRows(), columns: []parquetColumn{{partField: m.leaves[0].field, leaves: m.leaves[:1]}}}
	source := &Source{Fields: []Field{m.leaves[0].field.Field}, options: options, parts: []*part{{path: w.path, reader: reader, places: []int{0}}}}
	keys := map[string]bool{}
	err = Scan(ctx, source, []int{0}, nil, func(b *Batch, spelled *Column) error {
		names := b.Columns[0].Items.AsText(spelled)
		for i := range names.Len() {
			if !keys[string(names.Text(i))] {
				keys[string(names.Text(i))] = true
			}
		}
		if len(keys) > maxMapKeys {
			return fmt.Errorf("%s: the map %.40q has more than %d different keys; %s", w.path, m.Name, maxMapKeys, remedy)
		}
		return nil
	})
	values := m.leaves[1].field
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		field := partField{Field: Field{Name: m.Name + "." + key, Kind: values.Item, Bits: values.Bits}, untyped: values.untyped, optional: true}
		keyed = append(keyed, parquetColumn{partField: field, leaves: m.leaves, derive: func(into *Column, leaves []*Column, b *Batch) error {
			return pickEntries(into, key, leaves[0], leaves[1], b)
		}})
	}
	return keyed, err
}

// pickEntries takes each row's value for a key: the last, if the key is repeated.
func pickEntries(into *Column, key string, keys, values *Column, b *Batch) error {
	if !slices.Equal(keys.Spans, values.Spans) {
		return unreadable(b.Path, errors.New("a map's keys and values differ in number"))
	}
	var spelled []byte
	for row := range keys.Len() {
		from, at := keys.Range(row)
		for at--; at >= from; at-- {
			if spelled = keys.Items.AppendText(spelled[:0], at); string(spelled) == key {
				break
			}
		}
		if at < from {
			into.AddNull()
		} else {
			into.Add(values.Items, at)
		}
	}
	return nil
}

// withPandasIndex puts pandas' index first, where its CSV has it. An index of evenly spaced integers is stored only
// in the file's metadata.
func (w *schemaWalk) withPandasIndex() []parquetColumn {
	var pandas struct {
		Index []json.RawMessage `json:"index_columns"`
	}
	description, _ := w.Lookup("pandas")
	_ = json.Unmarshal([]byte(description), &pandas) // other writers leave none
	var index []parquetColumn
	take := func(name string) {
		if at := slices.IndexFunc(w.columns, func(c parquetColumn) bool { return c.Name == name }); at >= 0 {
			c := w.columns[at]
			if c.Index = true; name == "__index_level_0__" {
				c.Name = ""
			}
			index, w.columns = append(index, c), slices.Delete(w.columns, at, at+1)
		}
	}
	const mostLevels = 64
	for _, entry := range pandas.Index[:min(len(pandas.Index), mostLevels)] {
		var name string
		var spaced struct {
			Kind              string
			Name              any
			Start, Stop, Step int64
		}
		if json.Unmarshal(entry, &name) == nil {
			take(strings.TrimSpace(name))
			continue
		}
		// Slices and partitions of a frame keep its metadata, which then fits them no more; pandas ignores it too.
		if json.Unmarshal(entry, &spaced) != nil || spaced.Kind != "range" || spaced.Step == 0 ||
			(spaced.Stop-spaced.Start+spaced.Step-int64(cmp.Compare(spaced.Step, 0)))/spaced.Step != w.NumRows() {
			continue
		}
		if spaced.Name != nil {
			name = strings.TrimSpace(fmt.Sprint(spaced.Name))
		}
		if slices.ContainsFunc(w.columns, func(c parquetColumn) bool { return c.Name == name }) {
			continue
		}
		field := partField{Field: Field{Name: name, Kind: Int, Index: true}, rowNumbers: spaced.Start == 0 && spaced.Step == 1}
		index = append(index, parquetColumn{partField: field, derive: func(into *Column, _ []*Column, b *Batch) error {
			for row := range b.Rows {
				into.Ints = append(into.Ints, spaced.Start+int64(b.firstLine+row)*spaced.Step)
			}
			return nil
		}})
	}
	take("__index_level_0__") // if a tool dropped the metadata
	return append(index, w.columns...)
}
