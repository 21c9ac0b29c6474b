package tablegraph

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/dgl"
	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// input is an opened table.
type input struct {
	*table.Source
	file File
	// keys has each field's schema.Key, and columns the positions of those that are not skipped.
	keys    []string
	columns []int
}

// nodeTable is a table of nodes. Its columns are given by their positions among its fields, with -1 for none.
type nodeTable struct {
	*input
	of     *nodeType
	stored *schema.Table

	// Where id is -1 the rows are numbered. idByPosition says that no name marked the id.
	id           int
	idByPosition bool
	label, time  int
	split        splitColumns
	// others may become features or links.
	others []int

	rows int
	// firstNumber is the id of the first row, where the rows are numbered.
	firstNumber int
	labels      labelColumn
	// sets has each row's set, or is nil. heldOut marks the rows that no encoder is fitted on, or is nil.
	sets    []set
	heldOut []bool
	// candidates are samples of the columns that may be foreign keys.
	candidates map[int]candidate
	// copies marks the columns that copy the label.
	copies   map[int]bool
	periods  []period
	features []feature
	// isLenient marks the links whose unknown keys are no error.
	isLenient map[string]bool
}

func (b *builder) open(ctx context.Context, file File) (_ *input, err error) {
	options := table.Options{Encoding: b.Encoding, EdgeList: len(file.Names) > 1, Skip: b.schema.Skips, Threads: b.job.Threads, Memory: b.job.Memory}
	if t := b.schema.Tables[file.Name()]; t != nil {
		options.RawDurations = slices.ContainsFunc(t.Columns, func(c *encode.Column) bool { return c.Version1 })
	}
	source := file.source
	if source == nil {
		if source, err = table.Open(ctx, file.Path, options); err != nil {
			return nil, err
		}
	}
	const freeColumns, bytesPerColumn = 1 << 10, 3000 // in the sample, the encoders and the names
	if err := b.hold(max(0, len(source.Fields)-freeColumns) * bytesPerColumn); err != nil {
		return nil, fmt.Errorf("%s: %w", source.Where, err)
	}
	in := &input{Source: source, file: file}
	for at, field := range source.Fields {
		in.keys = append(in.keys, schema.Key(field.Name))
		if b.columns[in.keys[at]] = true; !b.schema.Skips(field.Name) {
			in.columns = append(in.columns, at)
		}
	}
	if source.Title != "" {
		b.say("%s: the title %.60q, above the column names, is skipped", file.base(), source.Title)
	}
	return in, nil
}

// find returns the first column that is not skipped and passes a test, or -1.
func (in *input) find(test func(key string) bool) int {
	if i := slices.IndexFunc(in.columns, func(at int) bool { return test(in.keys[at]) }); i >= 0 {
		return in.columns[i]
	}
	return -1
}

func is(name string) func(string) bool { return func(other string) bool { return other == name } }

func (in *input) name(at int) string { return in.Fields[at].Name }

// where names a row's file and line, for which it reads the table again.
func (in *input) where(ctx context.Context, row int) string {
	where := in.Path
	_ = table.Scan(ctx, in.Source, in.columns[:1], nil, func(batch *table.Batch, _ *struct{}) error { // else the path must do
		if row >= batch.First+batch.Rows {
			return nil
		}
		where = batch.Where(row - batch.First)
		return table.Stop
	})
	return where
}

// locate adds the place to an encode.CellError of a survey of the columns.
func (in *input) locate(ctx context.Context, columns []int, err error) error {
	if cell := new(encode.CellError); errors.As(err, &cell) {
		return fmt.Errorf("%s: column %.40q: %w", in.where(ctx, cell.Row), in.name(columns[cell.Column]), err)
	}
	return err
}

func (in *input) fields(columns []int) []table.Field {
	fields := make([]table.Field, len(columns))
	for i, at := range columns {
		fields[i] = in.Fields[at]
	}
	return fields
}

func (b *builder) dialect(in *input) encode.Dialect {
	return encode.Dialect{DecimalComma: in.DecimalComma, DayFirst: b.DayFirst}
}

// openTables reads the column names of the tables of nodes, and keeps those that a relation may lead from or to.
func (b *builder) openTables(ctx context.Context) error {
	problems := map[string]error{}
	for _, file := range b.folder.Nodes {
		if b.Like != nil && b.Like.Tables[file.Name()] == nil {
			b.warn("%s is left out, as the run had no such table", file.Path)
			continue
		}
		in, err := b.open(ctx, file)
		if err == nil && len(in.columns) == 0 {
			err = fmt.Errorf("%s: there are no columns besides --skip_columns", in.Where)
		}
		if problems[file.Name()] = err; err == nil {
			t := &nodeTable{input: in, of: &nodeType{name: file.Name()}, isLenient: map[string]bool{}}
			t.of.table, b.tables = t, append(b.tables, t)
			b.findID(t)
		}
	}
	all, connected := b.tables, b.connectedTypes()
	b.tables = slices.DeleteFunc(slices.Clone(all), func(t *nodeTable) bool { return !connected[t.of.name] })
	for _, file := range b.folder.Nodes {
		switch err, wasOpened := problems[file.Name()]; {
		case err != nil && (connected[file.Name()] || len(connected) == 0 || ctx.Err() != nil):
			return err
		case err != nil:
			b.warn("%s is left out, as it cannot be read: %v", file.Path, err)
		case wasOpened && !connected[file.Name()]:
			b.warnUnconnected(file)
		}
	}
	if len(connected) == 0 {
		return b.noGraph()
	}
	for _, t := range b.tables {
		b.types = append(b.types, t.of)
	}
	if err := b.chooseTarget(); err != nil {
		return err
	}
	for _, t := range b.tables {
		if err := b.assignRoles(t); err != nil {
			return err
		}
	}
	for _, column := range slices.Sorted(maps.Keys(b.Links)) {
		hasLink := func(t *nodeTable) bool {
			return slices.ContainsFunc(t.stored.Links, func(l schema.Link) bool { return l.Column == column })
		}
		if !slices.ContainsFunc(b.tables, hasLink) {
			return fmt.Errorf("no table of nodes has a column %q beside its id and label; check --link_columns", column)
		}
	}
	return b.Choices.check(all, b.folder.Edges)
}

func (b *builder) warnUnconnected(file File) {
	b.warn("%s is left out, as no table of edges has %s in its name, and no column of keys leads from or to it", file.Path, file.Name())
}

func (b *builder) noGraph() error {
	return fmt.Errorf("%s has %d tables of nodes and %d of edges, which make no graph, and no %s; %s.\n%s", b.folder.Path,
		len(b.folder.Nodes), len(b.folder.Edges), dgl.MetadataName, namingRule,
		"Columns of keys become edges with --link_columns, and --src_path may name a single table")
}

// connectedTypes goes by names alone.
func (b *builder) connectedTypes() map[string]bool {
	connected := map[string]bool{}
	connect := func(src, dst string) { connected[src], connected[dst] = true, true }
	for _, edges := range b.folder.Edges {
		connect(edges.Names[0], edges.Names[2])
	}
	if len(b.folder.Nodes) == 1 && b.folder.Edges == nil {
		connected[b.folder.Nodes[0].Name()] = true
	}
	for _, t := range b.tables {
		if b.Like != nil {
			connected[t.of.name] = true
			continue
		}
		for _, at := range t.columns {
			if to := b.linkedType(t, at); to != "" && at != t.id {
				connect(t.of.name, to)
			}
			for _, other := range b.referencedTables(t, at) {
				connect(t.of.name, other.of.name)
			}
		}
	}
	if b.Like != nil {
		for name := range b.Like.Tables {
			connected[name] = true
		}
	}
	return connected
}

// chooseTarget finds the type that has the labels.
func (b *builder) chooseTarget() error {
	var names, labelled []string
	for _, t := range b.tables {
		if names = append(names, t.of.name); t.find(is(schema.Key(b.schema.Label))) >= 0 {
			labelled = append(labelled, t.of.name)
		}
	}
	for _, edges := range b.folder.Edges {
		names = append(names, edges.Names[0], edges.Names[2])
	}
	name := b.job.Target
	switch {
	case b.Like != nil:
	case name == "" && len(labelled) > 1, name != "" && labelled != nil && !slices.Contains(labelled, name):
		return fmt.Errorf("set --target_type to one of the types that have labels: %q", labelled)
	case name == "" && labelled != nil:
		name = labelled[0]
	case name != "" && !slices.Contains(names, name):
		return fmt.Errorf("there is no node type %q; set --target_type to one of %q", name, slices.Compact(slices.Sorted(slices.Values(names))))
	case name == "" && b.schema.Label != importer.DefaultNames.Labels:
		return fmt.Errorf("no table of nodes has a column %q; set --label_name to the name of the column to predict", b.schema.Label)
	case name == "":
		name = names[0]
	}
	b.target, b.schema.Target = b.typeNamed(name), name
	return nil
}

// checkColumnFlags comes once every table was opened.
func (b *builder) checkColumnFlags() error {
	given, usual := b.job.Names, importer.DefaultNames
	for _, name := range append([]string{given.TrainMask, given.ValidationMask, given.TestMask}, b.Skip...) {
		isOptional := b.Like != nil || slices.Contains([]string{usual.TrainMask, usual.ValidationMask, usual.TestMask}, name)
		if !b.columns[schema.Key(name)] && !isOptional {
			return fmt.Errorf("no table has a column %q; check --skip_columns and the masks' names", name)
		}
	}
	return nil
}
