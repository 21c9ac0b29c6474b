// Package schema holds all that was inferred when tables were imported, and applies it to rows. A data set stores
// its Schema in encoders.json, and a run keeps a copy. The import itself reads its rows through a Reader, as
// predictions for new rows do, so the two cannot differ.
package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/prepare/encode"
)

// Task is what the labels are.
type Task string

// The tasks, as --task names them.
const (
	Classes    Task = "classes"
	MultiLabel Task = "multilabel"
	Regression Task = "regression"
)

// Tasks lists them all.
var Tasks = []Task{Classes, MultiLabel, Regression}

// SelfRelation leads from each node to itself in a graph that has no other relation.
const SelfRelation = "self"

// Schema is all that it takes to read other tables as a data set's were read. Columns are named as by Key.
type Schema struct {
	naming.Headings
	// Target is the node type that has the column Label.
	Target  string   `json:"target"`
	Label   string   `json:"label"`
	Task    Task     `json:"task"`
	NoLabel []string `json:"no_label,omitempty"`
	// LabelSeparator is for encode.Items, in a MultiLabel task.
	LabelSeparator string `json:"label_separator,omitempty"`
	// LabelNotation is that of the numbers in a Regression.
	LabelNotation encode.Notation `json:"label_notation,omitzero"`

	Skip []string `json:"skip,omitempty"`
	// MissingFeatures fills the types that have neither features in a table nor Keys.
	MissingFeatures string `json:"missing_features,omitempty"`
	// Tables has the tables of nodes, by type.
	Tables map[string]*Table `json:"tables"`
	// Edges has the tables of edges, by <src>__<relation>__<dst>. Version 1 did not record them.
	Edges map[string]*Edges `json:"edges,omitempty"`
	// Keys has, by type, the encoder that makes features of its ids.
	Keys map[string]*encode.Column `json:"keys,omitempty"`
	// Sparse lists the types whose features are stored sparse: those of all columns that are dense come first.
	// In any other type, each column's features stand together.
	Sparse []string `json:"sparse,omitempty"`
	// SelfLoops says that the only relation is the target's SelfRelation.
	SelfLoops bool `json:"self_loops,omitempty"`
}

// Table is a table of nodes.
type Table struct {
	// ID is the column of the ids, and nil where the rows were numbered.
	ID      *string          `json:"id"`
	Columns []*encode.Column `json:"columns"`
	Links   []Link           `json:"links,omitempty"`
	// Time may be nil. A row without a time takes the latest time of the rows that its Links name.
	Time *encode.TimeColumn `json:"time,omitempty"`
}

// Link is a column of keys, which gives an edge from a row's node to each node that its cell names.
type Link struct {
	Column   string `json:"heading"`
	To       string `json:"to"`
	Relation string `json:"relation"`
	// Separator is empty unless a cell of text may hold several keys.
	Separator string `json:"separator,omitempty"`
	// KeepsNA makes NA a key, as it is among codes such as EU.
	KeepsNA bool `json:"keeps_na,omitempty"`
}

// Edges is a table of edges. NamedEnds finds the columns of its ends.
type Edges struct {
	Time *encode.TimeColumn `json:"time,omitempty"`
	// Ends names the columns of the source and the destination, where only their order has told them apart.
	Ends [2]string `json:"ends,omitzero"`
	// LeftOut marks a relation that copies the labels, and is not in the graph.
	LeftOut bool `json:"left_out,omitempty"`
	// Types, if a column such as :TYPE has several values, lists them. Each is a relation with an entry of its own.
	Types []string `json:"types,omitempty"`
}

// Key is a column's name as it is compared and stored.
func Key(name string) string { return strings.ToLower(strings.ToValidUTF8(name, "\uFFFD")) }

// Skips reports whether a column was given to --skip_columns.
func (s *Schema) Skips(name string) bool {
	name = Key(name)
	return slices.ContainsFunc(s.Skip, func(skipped string) bool { return Key(skipped) == name })
}

// IsDated reports whether any table has a time column.
func (s *Schema) IsDated() bool {
	for _, t := range s.Tables {
		if t.Time != nil {
			return true
		}
	}
	return false
}

// SetDateOrder is for new rows that write day and month in another order than the imported ones.
func (s *Schema) SetDateOrder(dayFirst bool) {
	set := func(c *encode.TimeColumn) {
		if c != nil {
			c.DayFirst, c.MonthFirst = dayFirst, !dayFirst
		}
	}
	for _, t := range s.Tables {
		set(t.Time)
		for _, c := range t.Columns {
			if c.Kind == encode.Date {
				c.DayFirst, c.MonthFirst = dayFirst, !dayFirst
			}
		}
	}
	for _, e := range s.Edges {
		set(e.Time)
	}
}

// Index prepares a schema for many small tables. Nothing else may use it meanwhile.
func (s *Schema) Index() {
	for _, t := range s.Tables {
		for _, c := range t.Columns {
			c.Index()
		}
	}
}

// Clone returns a schema whose fields, and those of its Tables, may be replaced. The encoders are shared.
func (s *Schema) Clone() *Schema {
	clone := *s
	clone.Classes, clone.Tables = slices.Clip(s.Classes), make(map[string]*Table, len(s.Tables))
	for name, t := range s.Tables {
		clone.Tables[name] = &Table{ID: t.ID, Columns: t.Columns, Links: slices.Clone(t.Links), Time: t.Time}
	}
	return &clone
}

// ColumnNames lists the columns that new rows of a table need.
func (t *Table) ColumnNames() (names []string) {
	if t.ID != nil {
		names = append(names, *t.ID)
	}
	for _, c := range t.Columns {
		if _, _, isItem := CutItem(c.Name); c.Kind != encode.LeftOut && !isItem {
			names = append(names, c.Name)
		}
	}
	for _, l := range t.Links {
		names = append(names, l.Column)
	}
	if t.Time != nil {
		names = append(names, t.Time.Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// maxBytes is what a data set's reader takes. A new schema may have half, as a run's other files repeat its names.
const maxBytes = 64 << 20

// Read loads the schema in a run's or a data set's folder. For a folder without one, its error wraps fs.ErrNotExist.
func Read(folder string) (*Schema, error) {
	path := filepath.Join(folder, naming.EncodersFile)
	text, err := atomicfile.ReadSmall(path, maxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; new rows need the --out_dir of a run on tables that rgat imported", err)
	}
	if err != nil {
		return nil, err
	}
	s, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return s, nil
}

// Parse is Read for the file's content, of any version. Its errors are worded to follow the name of the file.
func Parse(text []byte) (*Schema, error) {
	stored, err := manifest.Parse[Schema](text, naming.EncodersFormat, naming.EncodersVersion)
	if err != nil {
		return nil, err
	}
	s := &stored.Details
	s.Task = cmp.Or(s.Task, Classes)
	if err := s.check(); err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	if stored.Version == 1 {
		for _, t := range s.Tables {
			for _, c := range t.Columns {
				c.UpgradeFromVersion1()
			}
		}
		for _, keys := range s.Keys {
			keys.UpgradeFromVersion1()
		}
	}
	return s, nil
}

// Marshal returns the content of the file.
func (s *Schema) Marshal() ([]byte, error) {
	text, err := json.Marshal(manifest.Manifest[*Schema]{Format: naming.EncodersFormat, Version: naming.EncodersVersion, Details: s})
	if len(text) > maxBytes/2 {
		return nil, fmt.Errorf("the encoders and the names of the features take %s, and the limit is %s; give some columns to --skip_columns",
			humanize.IBytes(uint64(len(text))), humanize.IBytes(maxBytes/2))
	}
	return append(text, '\n'), err
}

func (s *Schema) check() error {
	problem := graph.CheckName(s.Target)
	if !slices.Contains(Tasks, s.Task) || s.Task == MultiLabel && len(s.Classes) == 0 {
		return fmt.Errorf("the task %.40q is unknown, or has no labels", s.Task)
	}
	if slices.ContainsFunc(s.Classes, func(class string) bool { return class == "" || strings.ContainsAny(class, "\r\n") }) {
		return errors.New("a class has no name, or a line break")
	}
	for name, keys := range s.Keys {
		if keys == nil || keys.Kind != encode.Category || !keys.Other || keys.Check() != nil {
			return fmt.Errorf("the keys of %.40q are no categories", name)
		}
	}
	for name, e := range s.Edges {
		if e == nil {
			return fmt.Errorf("the table %.40q has an empty entry", name)
		}
	}
	for name, t := range s.Tables {
		if t == nil || slices.Contains(t.Columns, nil) {
			return fmt.Errorf("the table %.40q has an empty entry", name)
		}
		problem = cmp.Or(problem, graph.CheckName(name))
		for _, c := range t.Columns {
			if err := c.Check(); err != nil {
				return fmt.Errorf("the column %.40q: %w", c.Name, err)
			}
		}
		for _, l := range t.Links {
			problem = cmp.Or(problem, graph.CheckName(l.To), graph.CheckName(l.Relation))
		}
	}
	return problem
}

// Listed quotes the first few of some names, for a message.
func Listed(names []string) string {
	const most = 40
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.80q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
