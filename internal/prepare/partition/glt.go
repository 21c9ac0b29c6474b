package partition

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/format/torch"
)

// gltReader fills a Part from the files of GraphLearn-Torch, which the reference's partition.py writes.
type gltReader struct {
	*Part
	options dataset.Options
	root    string
}

func openGLT(ctx context.Context, options dataset.Options, index int) (*Part, error) {
	g := gltReader{&Part{Index: index, Method: Random}, options, Folder(options.Path, options.Name)}
	if err := g.read(ctx); err != nil {
		g.Close()
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w.\nA node needs its own part, META, node_pb, and the folders of labels and seeds; copy them again", err)
		}
		return nil, err
	}
	return g.Part, nil
}

func (g gltReader) read(ctx context.Context) (err error) {
	if g.Parts, g.Schema, err = readGLTMeta(g.root); err != nil {
		return err
	}
	if g.Index < 0 || g.Index >= g.Parts {
		return fmt.Errorf("%s has %d parts, and no part %d; --num_nodes must equal the number of parts", g.root, g.Parts, g.Index)
	}
	if !g.options.AddReverse {
		return fmt.Errorf("--add_reverse=0 cannot undo the reverse edges in %s; leave it out, or partition again with it", g.root)
	}
	if g.options.Directed {
		return fmt.Errorf("%s does not keep the edges' direction; leave out --directed", g.root)
	}
	if err := g.readBooks(ctx); err != nil {
		return err
	}
	if err := g.readFeatures(); err != nil {
		return err
	}
	if err := g.readSupervision(ctx); err != nil || g.options.SkipEdges {
		return err
	}
	if err := g.readEdges(ctx); err != nil {
		return err
	}
	return g.completeLoops(g.options)
}

// readGLTMeta returns the number of parts, and a schema without counts or widths.
func readGLTMeta(root string) (parts int, schema graph.Schema, err error) {
	file, err := array.Map(filepath.Join(root, gltMarker))
	if err != nil {
		return 0, schema, err
	}
	defer file.Close()
	pickles, err := torch.Pickles(file)
	if err != nil {
		return 0, schema, err
	}
	damaged := fmt.Errorf("%s does not describe a heterogeneous graph in 1 to %d parts; copy it again", file.Path, MaxParts)
	if len(pickles) != 1 {
		return 0, schema, damaged
	}
	count, _ := pickles[0].Get("num_parts").Number()
	edgeTypes := pickles[0].Get("edge_types").List()
	if !(count >= 1 && count <= MaxParts) || len(edgeTypes) == 0 || len(edgeTypes) > 2*dataset.MaxRelations {
		return 0, schema, damaged
	}

	var relations [][]string
	var types []string
	for _, edgeType := range edgeTypes {
		var names []string
		for _, name := range edgeType.List() {
			names = append(names, name.Text())
		}
		if len(names) != 3 || slices.ContainsFunc(names, func(name string) bool { return !filepath.IsLocal(name) }) {
			return 0, schema, damaged
		}
		relations, types = append(relations, names), append(types, names[0], names[2])
	}
	slices.SortFunc(relations, slices.Compare)
	slices.Sort(types)
	types = slices.Compact(types)
	for _, name := range types {
		schema.Types = append(schema.Types, graph.NodeType{Name: name})
	}
	for _, names := range relations {
		schema.Relations = append(schema.Relations,
			graph.Relation{Name: names[1], Src: slices.Index(types, names[0]), Dst: slices.Index(types, names[2])})
	}
	return int(count), schema, nil
}

func (g gltReader) partPath(index int, names ...string) string {
	return filepath.Join(g.root, fmt.Sprint("part", index), filepath.Join(names...))
}

// openGLTVector leaves it to the caller to close the vector.
func openGLTVector(path string) (array.Array, error) {
	tensor, err := torch.Open(path)
	if err != nil {
		return tensor, err
	}
	vector, err := tensor.Vector()
	if err != nil {
		tensor.Close()
	}
	return vector, err
}

// readBooks also names the partitioning after them, since they are all that its parts share.
func (g gltReader) readBooks(ctx context.Context) error {
	identity := sha256.New()
	for t, nodeType := range g.Schema.Types {
		name := filepath.Join("node_pb", nodeType.Name+".pt")
		owners, err := g.readOwners(ctx, filepath.Join(g.root, name))
		if err != nil {
			return err
		}
		book, err := newBook(owners, g.Index, g.Parts, g.options.Threads)
		if err != nil {
			return err
		}
		g.Books = append(g.Books, book)
		g.onClose(book.close)
		g.Schema.Types[t].Count = owners.Len()

		files, err := manifest.IdentifyCached(g.root, name)
		if err != nil {
			return err
		}
		fmt.Fprintln(identity, name, files[0].Size, files[0].Sample)
	}
	g.Identity = fmt.Sprintf("%.8x", identity.Sum(nil))
	return nil
}

func (g gltReader) readOwners(ctx context.Context, path string) (ownerMap, error) {
	stored, err := openGLTVector(path)
	if err != nil {
		return ownerMap{}, err
	}
	defer stored.Close()
	nodes := stored.Len()
	if nodes > graph.MaxNodes {
		return ownerMap{}, fmt.Errorf("%s has %d nodes; the limit is %d", path, nodes, graph.MaxNodes)
	}
	memory, err := hostmem.Alloc(nodes * ownerSize(g.Parts))
	if err != nil {
		return ownerMap{}, err
	}
	g.onClose(func() { hostmem.Free(memory) })

	const block = 1 << 12
	owners, parts := ownersIn(memory, g.Parts), dataset.IDs{Array: stored, Of: graph.NodeType{Name: "part", Count: g.Parts}}
	return owners, parallel.Try(ctx, g.options.Threads, (nodes+block-1)/block, func(_, task int) error {
		var buffer [block]int32
		read := buffer[:min(block, nodes-task*block)]
		err := parts.Read(read, task*block)
		for i, part := range read {
			owners.set(task*block+i, int(part))
		}
		return err
	})
}

func (g gltReader) readSupervision(ctx context.Context) (err error) {
	if g.Target, err = dataset.FindTarget(g.Schema, g.options.Target); err != nil {
		return err
	}
	target, stem := g.Schema.Types[g.Target], strings.TrimSuffix(g.root, folderSuffix)
	labels, err := openGLTVector(filepath.Join(stem+"-label", "label.pt"))
	if err != nil {
		return err
	}
	g.onClose(labels.Close)
	if labels.Len() != target.Count {
		return fmt.Errorf("%s has %d labels, but there are %d nodes of type %s; check --target_type",
			labels.Path, labels.Len(), target.Count, target.Name)
	}
	g.Labels, g.Classes = dataset.Labels{Array: labels}, g.options.Classes
	if _, ok := dataset.IGBH(g.options.Name); ok {
		g.Classes = cmp.Or(g.Classes, dataset.ManyClasses)
	} else if g.Classes == 0 {
		g.Classes = g.Labels.Classes(g.options.Threads)
	}
	if g.options.SkipSeeds {
		return nil
	}
	if g.Train, err = g.readSeeds(stem+"-train-partitions", target); err != nil {
		return err
	}
	if g.Validation, err = g.readSeeds(stem+"-val-partitions", target); err != nil {
		return err
	}
	return g.Check(ctx, target, g.options.Threads)
}

// readSeeds joins the slices that the seeds were cut into, which have nothing to do with ownership.
func (g gltReader) readSeeds(folder string, target graph.NodeType) (seeds []int32, err error) {
	for part := range g.Parts {
		slice, err := dataset.ReadSeeds(filepath.Join(folder, fmt.Sprintf("partition%d.pt", part)), target)
		if err != nil {
			return nil, err
		}
		seeds = append(seeds, slice...)
	}
	return seeds, nil
}
