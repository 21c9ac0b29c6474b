package tablegraph

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/schema"
)

const edgeFile = "edge_index.npy"

// relation is a list of edges in the scratch folder.
type relation struct {
	// name is <src>__<relation>__<dst>.
	name  string
	ends  [2]*nodeType
	edges int
	// isLink says that a column of keys gave it, and isDated that its edges have times of their own.
	isLink, isDated bool
	// periods are those of the other columns in a table of edges.
	periods []period

	path string
	file sink
	// times is set if isDated.
	times sink
}

// sink takes an array of int64: a file in the scratch folder, or memory.
type sink interface {
	io.Writer
	Commit() error
	Discard()
}

func (b *builder) newSink(path string, shape ...int) (sink, error) {
	if b.base != nil {
		return &memory{builder: b}, nil
	}
	return npy.Create(path, dtype.Int64, shape...)
}

// newRelation starts the file. Defer file.Discard, and end with file.Commit.
func (b *builder) newRelation(src, name, dst string) (r *relation, err error) {
	r = &relation{name: src + "__" + name + "__" + dst, ends: [2]*nodeType{b.typeNamed(src), b.typeNamed(dst)}}
	if len(b.relations) == dataset.MaxRelations {
		return nil, fmt.Errorf("%s has more than %d relations, which is the limit", b.folder.Path, dataset.MaxRelations)
	}
	r.path, b.relations = filepath.Join(b.Scratch, r.name, edgeFile), append(b.relations, r)
	r.file, err = b.newSink(r.path, npy.AnyRows, 2)
	return r, err
}

// add takes the source and the destination of each edge.
func (r *relation) add(pairs []int64) error {
	r.edges += len(pairs) / 2
	_, err := r.file.Write(hostmem.As[byte](pairs))
	return err
}

// visit maps the finished file.
func (r *relation) visit(use func(pairs []int64)) error {
	stored, err := npy.Open(r.path)
	if err == nil {
		defer stored.Close()
		use(hostmem.As[int64](stored.Data))
	}
	return err
}

// holdIDs accounts for the nodes that were added to a type without a table, whose index had the given size.
func (b *builder) holdIDs(t *nodeType, before int) error {
	if t.ids.Len() > graph.MaxNodes {
		return fmt.Errorf("%s has more than %d ids, which is the limit", t.name, graph.MaxNodes)
	}
	return b.hold(t.ids.Size() - before)
}

func (b *builder) isInRelation(t *nodeType) bool {
	return slices.ContainsFunc(b.relations, func(r *relation) bool { return slices.Contains(r.ends[:], t) })
}

// checkRelations leaves out the types that are in no relation. A table that is alone gets a loop at each node.
func (b *builder) checkRelations(ctx context.Context) error {
	if err := b.checkColumnFlags(); err != nil {
		return err
	}
	if !b.isInRelation(b.target) {
		if b.target.table == nil || len(b.relations) > 0 {
			return fmt.Errorf("no relation leads from or to %s; check the tables' names and --link_columns", b.target.name)
		}
		if len(b.tables) > 1 && b.folder.Edges == nil {
			return b.noGraph()
		}
		if err := b.addSelfLoops(ctx); err != nil {
			return err
		}
	}
	b.types = slices.DeleteFunc(b.types, func(t *nodeType) bool { return !b.isInRelation(t) })
	b.tables = slices.DeleteFunc(b.tables, func(t *nodeTable) bool {
		if !b.isInRelation(t.of) {
			b.warnUnconnected(t.file)
			delete(b.schema.Tables, t.of.name)
		}
		return !b.isInRelation(t.of)
	})
	return nil
}

func (b *builder) addSelfLoops(ctx context.Context) error {
	r, err := b.newRelation(b.target.name, schema.SelfRelation, b.target.name)
	if err != nil {
		return err
	}
	defer r.file.Discard()
	const block = 1 << 16
	var pairs []int64
	for first := 0; first < b.target.count() && ctx.Err() == nil; first += block {
		pairs = pairs[:0]
		for node := first; node < min(first+block, b.target.count()); node++ {
			pairs = append(pairs, int64(node), int64(node))
		}
		if err := r.add(pairs); err != nil {
			return err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	b.schema.SelfLoops = true
	b.say("%s: there are no edges, so each row is judged by its own columns; --link_columns makes edges of keys", b.target.table.file.base())
	return r.file.Commit()
}
