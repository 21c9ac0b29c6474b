package tablegraph

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/prepare/overlay"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// NewRows reads some or all of a stored graph's tables into memory, through its encoders, which replace Options.Like.
// Calls for one graph may run at once, unless they set Options.DayFirst.
func (f *Folder) NewRows(ctx context.Context, base *overlay.Base, job importer.Job, o Options) (*overlay.Rows, error) {
	o.Like, o.Log = base.Tables.Clone(), cmp.Or(o.Log, io.Discard)
	b := &builder{Options: o, base: base, folder: f, job: job, columns: map[string]bool{}}
	for _, step := range []func(context.Context) error{b.matchNames, b.startSchema, b.openTables, b.readIDs, b.readEdgeTables, b.readLinks} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	rows := &overlay.Rows{Encoding: overlay.Encoding{Features: base.Encoding.Features, Classes: b.schema.Classes}, Split: b.seeds()}
	for _, t := range b.types {
		nodes, err := b.newNodes(ctx, t, rows)
		if err != nil {
			return nil, err
		}
		rows.Types = append(rows.Types, nodes)
	}
	for _, r := range b.relations {
		rows.Relations = append(rows.Relations, overlay.Edges{Name: r.name, Pairs: valuesIn(r.file), Times: valuesIn(r.times)})
	}
	return rows, nil
}

// matchNames takes a lone table with an unknown name for the target's.
func (b *builder) matchNames(context.Context) error {
	isKnown := func(f File) bool { return b.Like.Tables[f.Name()] != nil }
	switch nodes := b.folder.Nodes; {
	case b.folder.Edges != nil || slices.ContainsFunc(nodes, isKnown):
	case len(nodes) == 1 && b.Like.Tables[b.Like.Target] != nil:
		b.say("%s is taken for new rows of %s", nodes[0].base(), b.Like.Target)
		nodes[0].Names = []string{b.Like.Target}
	default:
		return fmt.Errorf("%s has none of the run's tables, which are %s", b.folder.Path, schema.Listed(tableNames(b.Like)))
	}
	return nil
}

func tableNames(s *schema.Schema) []string {
	return append(slices.Sorted(maps.Keys(s.Tables)), slices.Sorted(maps.Keys(s.Edges))...)
}

// newNodes encodes a type's table, and puts any labels into rows.
func (b *builder) newNodes(ctx context.Context, t *nodeType, rows *overlay.Rows) (overlay.Nodes, error) {
	nodes := overlay.Nodes{Name: t.name, Times: t.times}
	if lines := string(t.ids.Lines()) + string(t.unlisted.Lines()); lines != "" {
		nodes.IDs = strings.Split(lines[:len(lines)-1], "\n")
	}
	if t.table == nil {
		return nodes, nil
	}
	nodes.Listed = t.table.rows
	var features *featureWriter
	if dense, sparse := b.schema.Widths(t.name); dense+sparse > 0 && b.schema.Keys[t.name] == nil {
		features = &featureWriter{keep: func(some *array.Sparse) error {
			nodes.Features.AppendAll(some)
			return b.hold(some.Bytes())
		}}
	}
	var labels *labelWriter
	stored := &memory{builder: b}
	if t.table.label >= 0 {
		labels = newLabelWriter(b.schema, t.table.rows)
		labels.Writer = bufio.NewWriter(stored)
	}
	err := b.encodeRows(ctx, t.table, features, labels)
	if err == nil && labels != nil {
		rows.Labels = array.Of(labels.element, stored.Bytes(), labels.shape...)
	}
	return nodes, err
}

// memory is a sink that counts against the builder's limit.
type memory struct {
	bytes.Buffer
	builder *builder
}

func (m *memory) Write(p []byte) (int, error) {
	if err := m.builder.hold(len(p)); err != nil {
		return 0, err
	}
	return m.Buffer.Write(p)
}

func (*memory) Commit() error { return nil }

func (*memory) Discard() {}

// valuesIn takes a memory, or nil.
func valuesIn(s sink) []int64 {
	if m, _ := s.(*memory); m != nil {
		return hostmem.As[int64](m.Bytes())
	}
	return nil
}

// FromJSON makes a folder of tables in memory, by name, for NewRows. A key that an object lacks is a blank cell.
// If all objects lack one, that gives a warning, and a key that the schema does not know is refused, as it may be that one misspelt.
func FromJSON(s *schema.Schema, tables map[string][]json.RawMessage) (*Folder, error) {
	f := &Folder{Path: "the request"}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		file, stored := File{Path: name, Names: strings.Split(name, "__")}, s.Tables[name]
		if stored == nil && (len(file.Names) != 3 || s.Edges != nil && s.Edges[name] == nil) {
			return nil, fmt.Errorf("the run has no table %.200q; its tables are %s", name, schema.Listed(tableNames(s)))
		}
		if len(tables[name]) == 0 {
			continue
		}
		var err error
		if file.source, err = f.sourceOf(s, name, tables[name]); err != nil {
			return nil, err
		}
		if stored != nil {
			f.Nodes = append(f.Nodes, file)
		} else {
			f.Edges = append(f.Edges, file)
		}
	}
	if f.Nodes == nil && f.Edges == nil {
		return nil, errors.New("there are no new rows")
	}
	return f, nil
}

func (f *Folder) sourceOf(s *schema.Schema, name string, objects []json.RawMessage) (*table.Source, error) {
	source, err := table.FromJSON(name, objects)
	stored := s.Tables[name]
	if err != nil || stored == nil {
		return source, err
	}
	needed := stored.ColumnNames()
	missing := slices.DeleteFunc(slices.Clone(needed), func(column string) bool {
		return slices.ContainsFunc(source.Fields, func(field table.Field) bool { return schema.Key(field.Name) == column })
	})
	if len(missing) == 0 {
		return source, nil
	}
	for _, field := range source.Fields {
		key := schema.Key(field.Name)
		isStored := func(c *encode.Column) bool { return c.Name == key || strings.HasPrefix(c.Name, key+"[") }
		if !slices.Contains(needed, key) && !slices.ContainsFunc(stored.Columns, isStored) && !s.Skips(key) && key != schema.Key(s.Label) {
			return nil, fmt.Errorf("%s: the run has no column %.40q, and the rows lack %s; correct the name, or add those as null",
				name, field.Name, schema.Listed(missing))
		}
	}
	if stored.Time != nil && slices.Contains(missing, stored.Time.Name) {
		return nil, fmt.Errorf("%s: the rows lack %.40q, which gives their time; add it", name, stored.Time.Name)
	}
	f.strays = append(f.strays, fmt.Sprintf("%s: the rows lack %s, which count as blank", name, schema.Listed(missing)))
	return table.FromJSON(name, objects, missing...)
}
