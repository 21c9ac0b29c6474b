// Package tablegraph turns a folder of tables into the files of a data set. It infers a schema.Schema from the
// tables, reads them through it, and says what it took each file and column for.
//
// A table of nodes is scanned for its ids, labels and a sample; for its keys and times, if it has any; to count its
// words and categories, if it has any; and to write its features. Each scan decodes only the columns that it needs.
package tablegraph

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/ids"
	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/prepare/overlay"
	"github.com/rgat/rgat/internal/prepare/schema"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// version changes whenever the same tables and options would give another data set.
const version = 3

// Options say what to make of the tables' columns.
type Options struct {
	// Skip lists the columns to leave out, and NoLabel the texts that mean no label.
	Skip, NoLabel []string
	// AsIs takes the feature columns as numbers, without encoders, but for those in Choices.
	AsIs    bool
	Choices Choices
	// Dense stores even a large table's categories and words dense.
	Dense bool
	// Links gives, by column, the type whose ids it holds.
	Links map[string]string
	// Task is empty to infer it from the labels.
	Task  schema.Task
	Times Times
	// Encoding is as in table.Options, and DayFirst as in encode.Dialect.
	Encoding string
	DayFirst *bool
	// Like, unless it is nil, replaces all that would be inferred.
	Like *schema.Schema

	// Memory, in bytes, bounds what is held of ids, labels and samples.
	Memory int `json:"-"`
	// Scratch is a folder on the data set's disk, which must stay until the arrays are made.
	Scratch string    `json:"-"`
	Log     io.Writer `json:"-"`
}

// builder is the graph as far as its tables have been read.
type builder struct {
	Options
	folder *Folder
	// job's Names are columns.
	job    importer.Job
	recipe string
	schema *schema.Schema
	// base is set where the tables are new rows for a stored graph. Nothing is then written to disk.
	base *overlay.Base

	types     []*nodeType
	tables    []*nodeTable
	target    *nodeType
	relations []*relation
	// columns has the keys of all tables' columns.
	columns map[string]bool
	// held is about the memory that is taken.
	held int
}

type nodeType struct {
	name string
	// table is nil for a type that only edges name.
	table *nodeTable
	// ids is empty for numbered rows that nothing refers to.
	ids ids.Index
	// unlisted has the ids that new keys and edges name, and the table of new rows lacks. They follow its rows.
	unlisted ids.Index
	// times is nil unless some nodes have one.
	times []int64
}

func (t *nodeType) count() int {
	if t.table != nil {
		return t.table.rows
	}
	return t.ids.Len()
}

// add returns the node of an id that is in no table.
func (t *nodeType) add(id []byte) int32 {
	if t.table == nil {
		node, _ := t.ids.Add(table.Key(id))
		return node
	}
	node, _ := t.unlisted.Add(table.Key(id))
	return int32(t.table.rows) + node
}

// Recipe identifies the tables by their content, and with them all options that decide the data set.
func (f *Folder) Recipe(ctx context.Context, job importer.Job, o Options) (string, error) {
	var paths []string
	for _, file := range slices.Concat(f.Nodes, f.Edges) {
		parts, err := table.Files(file.Path)
		if err != nil && len(file.Names) > 1 { // a table of nodes may turn out not to be needed
			return "", err
		}
		paths = append(paths, parts...)
	}
	digests := make([]string, len(paths))
	err := parallel.Try(ctx, job.Threads, len(paths), func(_, i int) error {
		digests[i], _ = stage.Digest(ctx, paths[i]) // reading a table that is needed meets the error again
		return context.Cause(ctx)
	})
	facts, badFacts := json.Marshal([]any{paths, digests, o, o.Choices.digest, job.Names, job.Target, job.MissingFeatures})
	return fmt.Sprintf("tables, version %d of %x", version, sha256.Sum256(facts)), cmp.Or(err, badFacts)
}

// Arrays writes the data set's files into the scratch folder, and lists them under the recipe.
func (f *Folder) Arrays(ctx context.Context, job importer.Job, o Options, recipe string) ([]stage.Array, error) {
	o.Log = cmp.Or(o.Log, io.Discard)
	b := &builder{Options: o, folder: f, job: job, recipe: recipe, columns: map[string]bool{}}
	for _, step := range []func(context.Context) error{
		b.startSchema, b.openTables, b.readIDs, b.findForeignKeys, b.alignTimes,
		b.readEdgeTables, b.readLinks, b.checkRelations, b.applyTimes, b.settleFeatures,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return b.write(ctx)
}

func (b *builder) startSchema(context.Context) error {
	for _, message := range b.folder.strays {
		b.job.Warn(message)
	}
	if b.folder.others != nil {
		b.say("left out, as they are not tables: %s", schema.Listed(b.folder.others))
	}
	if b.Like != nil {
		return b.inherit()
	}
	b.schema = &schema.Schema{
		Label: b.job.Names.Labels, Task: cmp.Or(b.Task, schema.Classes), NoLabel: b.NoLabel, Skip: b.Skip,
		Tables: map[string]*schema.Table{}, Edges: map[string]*schema.Edges{},
	}
	return nil
}

// typeNamed adds the type if it is new.
func (b *builder) typeNamed(name string) *nodeType {
	if at := slices.IndexFunc(b.types, func(t *nodeType) bool { return t.name == name }); at >= 0 {
		return b.types[at]
	}
	b.types = append(b.types, &nodeType{name: name})
	return b.types[len(b.types)-1]
}

// hold counts memory against the limit. A negative amount releases it.
func (b *builder) hold(bytes int) error {
	if b.held += bytes; bytes > 0 && b.held > b.Memory {
		return fmt.Errorf("the ids and columns so far take %s; raise --memory_limit", humanize.Bytes(uint64(b.held)))
	}
	return nil
}

func (b *builder) say(format string, args ...any) { fmt.Fprintf(b.Log, format+"\n", args...) }

func (b *builder) warn(format string, args ...any) { b.job.Warn(fmt.Sprintf(format, args...)) }

func count(n int, one, many string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, one, many)
}
