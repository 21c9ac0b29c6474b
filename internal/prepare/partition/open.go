package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/manifest"
)

// gltMarker is the file that GLT's folders have in place of a manifest.
const gltMarker = "META"

func isGLT(root string) bool {
	return atomicfile.Exists(filepath.Join(root, gltMarker)) && !atomicfile.Exists(filepath.Join(root, manifest.Name))
}

// Exists reports whether a data set has finished partitions, ours or GLT's.
func Exists(path, name string) bool {
	root := Folder(path, name)
	return isGLT(root) || atomicfile.Exists(filepath.Join(root, manifest.Name))
}

// IsBenchmark is dataset.IsBenchmark for a machine that may have only the partitions.
func IsBenchmark(path, name string) bool {
	if dataset.IsBenchmark(path, name) || atomicfile.Exists(dataset.Folder(path, name)) {
		return dataset.IsBenchmark(path, name)
	}
	f, err := readFolder(Folder(path, name))
	if err != nil {
		return isGLT(Folder(path, name))
	}
	if f.Details.Benchmark != nil {
		return *f.Details.Benchmark
	}
	return slices.ContainsFunc(f.Details.Relations, func(r storedRelation) bool { return r.Name == "affiliated_to" })
}

// RefreshDigests is dataset.RefreshDigests for one part, and for the data set that Open compares it with.
func RefreshDigests(ctx context.Context, path, name string, part int, log io.Writer) error {
	f, err := readFolder(Folder(path, name))
	if err != nil {
		return nil // GLT's folders have no checksums, and Open explains any other
	}
	seeds, _ := manifest.Read[pieceDetails](f.path(seedsPiece.manifest), pieceFormat, formatVersion) // Open reports a damaged one
	sources := slices.Concat(f.Sources, seeds.Sources)
	for _, source := range f.sourceFolders(path, name) {
		isSource := func(name string, _ bool) bool {
			return slices.ContainsFunc(sources, func(file manifest.File) bool { return file.Name == name && file.Whole != "" })
		}
		if err := manifest.Refresh(ctx, source, log, isSource); err != nil {
			return err
		}
	}
	return refreshParts(ctx, f.root, []int{part}, log)
}

func refreshParts(ctx context.Context, root string, parts []int, log io.Writer) error {
	return manifest.Refresh(ctx, root, log, func(name string, hadChecksum bool) bool {
		top, _, _ := strings.Cut(name, "/")
		isOwn := slices.ContainsFunc(parts, func(part int) bool { return top == partFolder(part) })
		return hadChecksum && (isOwn || !strings.HasPrefix(top, "part"))
	})
}

// Count returns the number of parts in Folder(path, name).
func Count(path, name string) (int, error) {
	if isGLT(Folder(path, name)) {
		parts, _, err := readGLTMeta(Folder(path, name))
		return parts, err
	}
	f, err := finishedFolder(path, name)
	if err != nil {
		return 0, err
	}
	return f.parts(), nil
}

func finishedFolder(path, name string) (*folder, error) {
	f, err := readFolder(Folder(path, name))
	remedy := shellquote.Join("rgat", "partition", "--src_path", path, "--dst_path", path, "--dataset_size", name, "--num_partitions", "N")
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("found no finished partitions: %s is missing.\n"+
			"Copy it here with owners/, seeds/ and this node's part, or make them: %s",
			filepath.Join(Folder(path, name), manifest.Name), remedy)
	case err != nil:
		return nil, fmt.Errorf("%w.\nRebuild it: %s", err, remedy)
	default:
		return f, nil
	}
}

// Open maps one part, from Folder(o.Path, o.Name). It reads none of the other parts' files.
// Of the stored precisions it takes o.FeatureType if it can, as dataset.Open does.
func Open(ctx context.Context, o dataset.Options, index int) (*Part, error) {
	o.Threads = parallel.Threads(o.Threads)
	if isGLT(Folder(o.Path, o.Name)) {
		return openGLT(ctx, o, index)
	}
	f, err := finishedFolder(o.Path, o.Name)
	if err != nil {
		return nil, err
	}
	if err := f.checkIndex(index); err != nil {
		return nil, err
	}
	r := &reader{folder: f, options: o, part: &Part{Schema: f.schema, Index: index, Parts: f.parts(), Method: f.Details.Recipe.Method}}
	r.part.Direction, r.part.Schema.Relations = f.Details.Direction, nil
	r.relations = dataset.ChooseRelations(f.schema, f.Details.Directed, o.Directed)
	for _, relation := range r.relations {
		r.part.Schema.Relations = append(r.part.Schema.Relations, f.schema.Relations[relation])
	}
	r.part.Files.Add(f.path(manifest.Name))
	r.part.onClose(r.files.close)
	if err := r.read(ctx); err != nil {
		r.part.Close()
		return nil, err
	}
	return r.part, nil
}

func (f *folder) checkIndex(index int) error {
	if index < 0 || index >= f.parts() {
		return fmt.Errorf("there is no part %d: %s has %d parts, numbered from 0, one for each node", index, f.root, f.parts())
	}
	return nil
}

// reader opens one part of a folder of ours.
type reader struct {
	*folder
	options dataset.Options
	part    *Part
	files   mapped
	// relations are the indices, among the folder's, of the part's relations.
	relations []int
}

func (r *reader) open(name string, t dtype.Type, shape ...int) (array.Array, error) {
	r.part.Files.Add(r.path(name))
	return r.files.open(r.path(name), t, shape...)
}

func (r *reader) read(ctx context.Context) error {
	if !atomicfile.Exists(r.path(partFolder(r.part.Index))) {
		return fmt.Errorf("%s is missing; node %d needs it, so copy it here", r.path(partFolder(r.part.Index)), r.part.Index)
	}
	for _, step := range []func() error{r.checkRecipe, r.readBooks, r.readSupervision, r.readEdges} {
		if err := step(); err != nil {
			return fmt.Errorf("%w.\nRebuild the partitions: %s", err, r.rebuild())
		}
	}
	if err := r.readFeatures(); err != nil {
		flags := append([]string{"--partition_idx", strconv.Itoa(r.part.Index)}, r.precisionFlags()...)
		return fmt.Errorf("%w.\nBuild this part's features: %s", err, r.command("build-partition-feature", flags))
	}
	if err := r.part.Check(ctx, r.schema.Types[r.part.Target], r.options.Threads); err != nil {
		return err
	}
	return cmp.Or(r.part.completeLoops(r.options), r.part.Files.CheckNames())
}

func (r *reader) checkRecipe() error {
	if r.options.AddReverse != r.Details.Recipe.AddReverse {
		return fmt.Errorf("%s was made with another --add_reverse", r.root)
	}
	isSymmetric := func(relation graph.Relation) bool { return dataset.HasSelfLoops(r.schema, relation) }
	if r.options.Directed && r.Details.Directed == 0 && r.options.AddReverse && slices.ContainsFunc(r.schema.Relations, isSymmetric) {
		return fmt.Errorf("%s does not keep the edges' direction, which --directed needs", r.root)
	}
	return r.checkSources(r.Sources)
}

// sourceFolders are the data set beside the parts, and where it was when the parts were made, if they exist.
func (f *folder) sourceFolders(path, name string) []string {
	folders := slices.Compact([]string{dataset.Folder(path, name), dataset.Folder(cmp.Or(f.Details.SourcePath, path), name)})
	return slices.DeleteFunc(folders, func(root string) bool { return !atomicfile.Exists(root) })
}

func (r *reader) checkSources(sources []manifest.File) error {
	for _, root := range r.sourceFolders(r.options.Path, r.options.Name) {
		if err := manifest.CheckSources(root, sources); err != nil {
			return fmt.Errorf("%s is out of date: %w", r.root, err)
		}
	}
	return nil
}

func (r *reader) readBooks() error {
	all, err := r.owners(&r.files)
	if err != nil {
		return err
	}
	for t, owners := range all {
		book, err := newBook(owners, r.part.Index, r.parts(), r.options.Threads)
		if err != nil {
			return fmt.Errorf("%s: %w", r.path(ownersFile(r.schema.Types[t].Name)), err)
		}
		r.part.Books = append(r.part.Books, book)
		r.part.onClose(book.close)
	}
	return nil
}

func (r *reader) readSupervision() error {
	m, err := r.check(seedsPiece)
	if err != nil {
		return err
	}
	if err := r.checkSources(m.Sources); err != nil {
		return err
	}
	if m.Details.Classes < 1 || m.Details.Classes > dataset.MaxClasses {
		return fmt.Errorf("%s is damaged: it has %d classes", r.path(seedsPiece.manifest), m.Details.Classes)
	}
	s := &r.part.Supervision
	if s.Target, err = dataset.FindTarget(r.schema, cmp.Or(r.options.Target, m.Details.Target)); err != nil {
		return err
	}
	target := r.schema.Types[s.Target]
	s.Classes = cmp.Or(r.options.Classes, m.Details.Classes)
	// IGBH has two labellings, which the number of classes chooses between.
	chosenByClasses := slices.ContainsFunc(m.Sources, func(file manifest.File) bool {
		return file.Name != target.Name+"/"+dataset.LabelFile(0) && file.Name == target.Name+"/"+dataset.LabelFile(m.Details.Classes)
	})
	if target.Name != m.Details.Target || chosenByClasses && s.Classes != m.Details.Classes {
		return fmt.Errorf("%s holds the labels for --target_type %s and --num_classes %d", r.root, m.Details.Target, m.Details.Classes)
	}
	if s.Labels.Array, err = r.open(seedsPiece.files[0], dtype.Int32, target.Count); err != nil {
		return err
	}
	if s.Train, err = dataset.ReadSeeds(r.path(seedsPiece.files[1]), target); err != nil {
		return err
	}
	if s.Validation, err = dataset.ReadSeeds(r.path(seedsPiece.files[2]), target); err != nil {
		return err
	}
	r.part.Identity = digest(m.Files, r.Details.Identity)
	described := r.path(seedsFolder)
	if m.Version == 1 { // it has neither names nor test seeds, but the data set may be at hand
		described = dataset.Folder(r.options.Path, r.options.Name)
	}
	if s.Test, err = dataset.ReadSplit(described, dataset.TestSeeds, target); err != nil {
		return err
	}
	r.part.Description, err = dataset.ReadDescription(described, target)
	for _, file := range slices.Concat(r.Sources, m.Sources[:min(1, len(m.Sources))]) { // the labels come first
		file.Modified = 0
		r.part.Digests = append(r.part.Digests, file)
	}
	return err
}

func (r *reader) readEdges() error {
	if r.options.SkipEdges {
		return nil
	}
	for _, relation := range r.relations {
		ends, p := r.schema.Relations[relation], r.edgesPiece(r.part.Index, relation)
		m, err := r.check(p)
		if err != nil {
			return err
		}
		offsets, err := r.open(p.files[0], dtype.Int64, r.part.Books[ends.Dst].Rows()+1)
		if err != nil {
			return err
		}
		sources, err := r.open(p.files[1], dtype.Int32, int(m.Details.Edges))
		if err != nil {
			return err
		}
		r.part.Edges = append(r.part.Edges,
			graph.CSC{Offsets: hostmem.As[int64](offsets.Data), Sources: hostmem.As[int32](sources.Data), Mapped: true})
	}
	return nil
}

// storedPrecision returns the best precision that every table of the part has, or 0.
func (r *reader) storedPrecision() dtype.Type {
	choices := []dtype.Type{r.options.FeatureType, dtype.Float32, dtype.Float16, dtype.Float8}
	if r.options.WantedFeatures() == 0 {
		choices = []dtype.Type{dtype.Float16, dtype.Float8, dtype.Float32}
	}
	for _, t := range choices {
		found := 0
		for nodeType := range r.schema.Types {
			if atomicfile.Exists(r.path(r.featuresPiece(r.part.Index, nodeType, t).manifest)) {
				found++
			}
		}
		if found == len(r.schema.Types) {
			return t
		}
	}
	return 0
}

func (r *reader) readFeatures() error {
	precision := r.storedPrecision()
	if precision == 0 {
		return fmt.Errorf("%s has no features, or not all", r.path(partFolder(r.part.Index)))
	}
	for t, nodeType := range r.schema.Types {
		p := r.featuresPiece(r.part.Index, t, precision)
		m, err := r.check(p)
		if err != nil {
			return err
		}
		table, err := r.open(p.files[0], precision, r.part.Books[t].Rows(), nodeType.Width)
		if err != nil {
			return err
		}
		table.Scale = m.Details.Scale
		if !(table.Scale > 0) {
			return fmt.Errorf("%s is damaged: it has the scale %v", r.path(p.manifest), table.Scale)
		}
		r.part.Features = append(r.part.Features, []array.Array{table})
	}
	return nil
}

// command writes a call on this folder for the user to paste.
func (r *reader) command(name string, flags []string) string {
	o := r.options
	call := []string{"rgat", name, "--src_path", cmp.Or(r.Details.SourcePath, o.Path), "--dst_path", o.Path, "--dataset_size", o.Name}
	return shellquote.Join(append(call, flags...)...)
}

func (r *reader) precisionFlags() []string {
	if t := cmp.Or(r.storedPrecision(), r.options.FeatureType); t != 0 {
		return []string{"--feature_dtype", t.String()}
	}
	return nil
}

// rebuild writes the call that makes these parts again, for this run's options.
func (r *reader) rebuild() string {
	made, o := r.Details.Recipe, r.options
	flags := []string{"--num_partitions", strconv.Itoa(made.Parts)}
	if made.Method == Assignment {
		flags = append(flags, "--assignment", r.Details.Assignment)
	} else {
		flags = append(flags, "--method", string(made.Method), "--random_seed="+strconv.FormatInt(made.Seed, 10))
	}
	if !o.AddReverse {
		flags = append(flags, "--add_reverse=0")
	}
	if o.Target != "" {
		flags = append(flags, "--target_type", o.Target)
	}
	if o.Classes != 0 {
		flags = append(flags, "--num_classes", strconv.Itoa(o.Classes))
	}
	return r.command("partition", append(flags, r.precisionFlags()...))
}
