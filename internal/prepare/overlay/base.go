package overlay

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/ids"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// Base is a stored graph that was imported from tables, with the indexes that a join needs. It is only read.
type Base struct {
	// Tables are the encoders for new rows.
	Tables *schema.Schema
	// Encoding is what they give.
	Encoding Encoding

	data      *dataset.Dataset
	types     []baseType
	relations []baseRelation
	// means are the types whose features are means of their neighbours', in the order in which they are computed.
	means []mean
}

type baseType struct {
	graph.NodeType
	ids ids.Index
	// table is nil for a type that only keys and edges name.
	table *schema.Table
	// times is nil unless the type has some.
	times []int64
	// isAllDated says that it has nodes, and that each has a time.
	isAllDated bool
	keys       *schema.FeatureEncoder
	// hasColumns says that its table gives its features.
	hasColumns bool
}

// The ends of an edge.
const (
	source = iota
	destination
)

type baseRelation struct {
	dataset.StoredRelation
	// isLink says that a column of keys in the source's table gives the edges.
	isLink bool
	// lists[end] has, for each node at that end, the other ends of its edges.
	lists [2]graph.DatedEdges
}

func (r *baseRelation) typeAt(end int) int { return [2]int{r.Src, r.Dst}[end] }

// NewBase indexes a data set, which must stay open. It takes about as long as opening that did.
func NewBase(ctx context.Context, data *dataset.Dataset, tables *schema.Schema) (*Base, error) {
	tables.Index()
	b := &Base{Tables: tables, data: data, types: make([]baseType, len(data.Schema.Types))}
	names := sha256.New()
	for _, typeName := range slices.Sorted(maps.Keys(tables.Features)) {
		fmt.Fprintf(names, "%q %q\n", typeName, tables.Features[typeName])
	}
	b.Encoding = Encoding{Features: hex.EncodeToString(names.Sum(nil)), Classes: tables.Classes}
	for t := range b.types {
		if err := b.openType(t); err != nil {
			return nil, err
		}
	}
	for _, stored := range data.StoredRelations() {
		r := baseRelation{StoredRelation: stored}
		if t := b.types[r.Src]; t.table != nil {
			r.isLink = slices.ContainsFunc(t.table.Links, func(l schema.Link) bool { return t.Name+"__"+l.Relation+"__"+l.To == r.Name })
		}
		for end := 0; end < len(r.lists) && !tables.SelfLoops; end++ {
			var err error
			if r.lists[end], err = data.StoredLists(ctx, stored, end == source); err != nil {
				return nil, err
			}
		}
		b.relations = append(b.relations, r)
	}
	if err := b.planMeans(); err != nil {
		return nil, err
	}
	if err := data.Files.CheckNames(); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Base) openType(index int) (err error) {
	t := &b.types[index]
	t.NodeType = b.data.Schema.Types[index]
	t.table, t.keys = b.Tables.Tables[t.Name], b.Tables.KeyEncoder(t.Name)
	dense, sparse := b.Tables.Widths(t.Name)
	if dense+sparse > 0 && dense+sparse != t.Width {
		return fmt.Errorf("%s has %d features in %s, and the run's encoders give %d", t.Name, t.Width, b.data.Root, dense+sparse)
	}
	t.hasColumns = dense+sparse > 0 && t.keys == nil
	if b.data.Timeline != nil {
		if t.times, err = b.data.NodeTimes(index); err != nil {
			return err
		}
		t.isAllDated = len(t.times) > 0 && !slices.Contains(t.times, graph.NoTime)
	}
	path := filepath.Join(b.data.Root, t.Name, naming.NodeIDsFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("new rows need the ids of the run's data set: %w", err)
	}
	var column table.Column
	var numbers []int32
	add := func() {
		numbers = t.ids.AddColumn(&column, true, numbers)
		t.ids.Expect(t.Count, len(text)+64*t.Count)
		column.Reset(table.Field{Kind: table.Text})
	}
	for line := range bytes.Lines(text) {
		if column.AddText(bytes.TrimRight(line, "\r\n")); column.Len() == 1<<12 {
			add()
		}
	}
	if add(); t.ids.Len() != t.Count {
		return fmt.Errorf("%s has %d different ids, but %s has %d nodes; import the tables again", path, t.ids.Len(), t.Name, t.Count)
	}
	return nil
}

func (b *Base) typeIndex(name string) int {
	for t := range b.types {
		if b.types[t].Name == name {
			return t
		}
	}
	return -1
}

// Count is the number of a type's stored nodes, and 0 for an unknown type.
func (b *Base) Count(typeName string) int {
	if t := b.typeIndex(typeName); t >= 0 {
		return b.types[t].Count
	}
	return 0
}

// HasNode reports whether the stored graph has an id.
func (b *Base) HasNode(typeName string, id []byte) bool {
	t := b.typeIndex(typeName)
	return t >= 0 && b.types[t].ids.Find(id) != ids.Absent
}

func (b *Base) relationIndex(name string) int {
	for r := range b.relations {
		if b.relations[r].Name == name {
			return r
		}
	}
	return -1
}

// TakesEdges reports whether a table of edges gave one of the stored graph's relations.
func (b *Base) TakesEdges(name string) bool {
	r := b.relationIndex(name)
	return r >= 0 && !b.relations[r].isLink && !b.Tables.SelfLoops
}
