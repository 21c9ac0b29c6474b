package tablegraph

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/sparse"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/prepare/schema"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// output lists the files of the data set as they are made in the scratch folder.
type output struct {
	*builder
	arrays []stage.Array
}

func (o *output) path(name string) string { return filepath.Join(o.Scratch, name) }

// add lists a finished file.
func (o *output) add(name string, element dtype.Type, shape ...int) (stage.Array, error) {
	info, err := os.Stat(o.path(name))
	if err != nil {
		return stage.Array{}, err
	}
	a := stage.Array{Name: name, Recipe: o.recipe, File: o.path(name), Type: element, Shape: shape, Bytes: info.Size()}
	o.arrays = append(o.arrays, a)
	return a, nil
}

func (o *output) save(name string, values []int64) error {
	if err := npy.Save(o.path(name), dtype.Int64, values); err != nil {
		return err
	}
	_, err := o.add(name, dtype.Int64, len(values))
	return err
}

// write makes the remaining files, and lists all.
func (b *builder) write(ctx context.Context) ([]stage.Array, error) {
	o := &output{builder: b}
	types := make([]importer.NodeType, len(b.types))
	for i, t := range b.types {
		types[i] = importer.NodeType{Name: t.name, Count: t.count(), IDs: t.idLines()}
		var err error
		if types[i].Features, err = o.writeNodes(ctx, t); err != nil {
			return nil, err
		}
		o.arrays = append(o.arrays, stage.TextFile(path.Join(t.name, naming.NodeIDsFile), types[i].IDs))
	}
	relations := make([]importer.Relation, len(b.relations))
	for i, r := range b.relations {
		edges, err := o.add(path.Join(r.name, edgeFile), dtype.Int64, r.edges, 2)
		if err == nil && r.isDated {
			_, err = o.add(path.Join(r.name, dataset.EdgeTimeFile), dtype.Int64, r.edges)
		}
		if err != nil {
			return nil, err
		}
		relations[i] = importer.Relation{Src: slices.Index(b.types, r.ends[0]), Dst: slices.Index(b.types, r.ends[1]), Edges: edges}
	}
	if err := o.writeSeeds(); err != nil {
		return nil, err
	}
	b.job.Headings = b.schema.Features
	missing, err := b.job.Missing(ctx, types, relations)
	if err != nil {
		return nil, err
	}
	if b.schema.Classes != nil {
		names := []byte(strings.Join(b.schema.Classes, "\n") + "\n")
		o.arrays = append(o.arrays, stage.TextFile(path.Join(b.target.name, naming.ClassNamesFile), names))
	}
	if b.Like == nil && !b.AsIs {
		o.arrays = append(o.arrays, stage.TextFile(ChoicesFile, b.choicesText()))
		b.say("To choose otherwise, edit a copy of %s, and give it to --columns", filepath.Join(b.job.Stage.Final, ChoicesFile))
	}
	stored, err := b.schema.Marshal()
	return append(slices.Concat(o.arrays, missing), stage.TextFile(naming.EncodersFile, stored)), err
}

func (t *nodeType) idLines() []byte {
	lines := t.ids.Lines()
	for node := t.ids.Len(); node < t.count(); node++ {
		lines = append(strconv.AppendInt(lines, int64(node), 10), '\n')
	}
	return lines
}

func (o *output) writeSeeds() error {
	for i, seeds := range o.seeds() {
		if seeds != nil {
			if err := o.save(setFiles[allSets[i]]+".npy", seeds); err != nil {
				return err
			}
		}
	}
	return nil
}

// seeds lists the rows of each of allSets.
func (b *builder) seeds() (seeds [3][]int64) {
	t := b.target.table
	if t == nil {
		return seeds
	}
	unlabelled := 0
	for row, own := range t.sets {
		switch i := slices.Index(allSets, own); {
		case i < 0:
		case own != testSet && t.label >= 0 && !t.labels.has(row):
			unlabelled++
		default:
			seeds[i] = append(seeds[i], int64(row))
		}
	}
	if unlabelled > 0 {
		b.say("%s: %s in the training or validation set no label, and stay out of it", t.file.base(), count(unlabelled, "row has", "rows have"))
	}
	return seeds
}

// writeNodes makes a type's features, labels and times. It returns the features, or nil if the type has none of its own.
func (o *output) writeNodes(ctx context.Context, t *nodeType) (*stage.Array, error) {
	if t.times != nil {
		if err := o.save(path.Join(t.name, dataset.NodeTimeFile), t.times); err != nil {
			return nil, err
		}
	}
	w, err := o.newFeatureWriter(t)
	if err != nil {
		return nil, err
	}
	defer w.discard()
	keys := o.schema.KeyEncoder(t.name)
	if t.table != nil {
		if err := o.writeRows(ctx, t.table, w, keys == nil && w.width > 0); err != nil {
			return nil, err
		}
	}
	if keys != nil {
		if err := writeKeyFeatures(ctx, t, keys, w); err != nil {
			return nil, err
		}
	}
	return o.commitFeatures(t, w)
}

// writeRows reads a table through the schema.
func (o *output) writeRows(ctx context.Context, t *nodeTable, features *featureWriter, hasFeatures bool) error {
	var labels *labelWriter
	var file *npy.Writer
	if t.label >= 0 {
		labels = newLabelWriter(o.schema, t.rows)
		labels.name = path.Join(t.of.name, labels.name)
		err := o.job.Stage.RequireSpace(int64(t.rows) * int64(len(labels.set)))
		if err == nil {
			file, err = npy.Create(o.path(labels.name), labels.element, labels.shape...)
		}
		if err != nil {
			return err
		}
		defer file.Discard()
		labels.Writer = bufio.NewWriterSize(file, 1<<16)
	}
	if !hasFeatures {
		features = nil
	}
	if err := o.encodeRows(ctx, t, features, labels); err != nil || labels == nil {
		return err
	}
	if err := file.Commit(); err != nil {
		return err
	}
	_, err := o.add(labels.name, labels.element, t.rows)
	return err
}

// encodeRows gives a table's features and labels to the writers, each of which may be nil.
func (b *builder) encodeRows(ctx context.Context, t *nodeTable, features *featureWriter, labels *labelWriter) error {
	var parts schema.Parts
	if features != nil {
		parts |= schema.ReadFeatures
	}
	if labels != nil {
		parts |= schema.ReadLabels
	}
	reader, err := b.schema.Bind(t.of.name, t.Source, parts)
	if err != nil || parts == 0 {
		return err
	}
	reader.ChecksCodes = b.Like != nil
	var unreadable schema.Unreadable
	err = table.Scan(ctx, t.Source, reader.Columns, func(batch *table.Batch, rows *schema.Rows) error {
		if batch.First+batch.Rows > t.rows {
			return changed(batch.Path)
		}
		if err := reader.Read(batch, rows); err != nil || features == nil {
			return err
		}
		return features.writeDense(batch.First, &rows.Features.Sparse)
	}, func(batch *table.Batch, rows *schema.Rows) error {
		if reader.Count(batch, rows, &unreadable); labels != nil {
			labels.write(&rows.Labels)
		}
		if features == nil {
			return nil
		}
		return features.appendSparse(&rows.Features.Sparse)
	})
	if err == nil && unreadable.Rows != t.rows {
		err = changed(t.Path)
	}
	if err := cmp.Or(err, b.reportUnreadable(&unreadable)); err != nil || labels == nil {
		return err
	}
	return labels.Flush()
}

// reportUnreadable records how many cells of each column could not be read, which bounds those of new rows.
func (b *builder) reportUnreadable(total *schema.Unreadable) error {
	if b.Like != nil {
		if err := total.Check(); err != nil {
			return err
		}
	}
	for _, cells := range total.Columns {
		if cells.Count == 0 {
			continue
		}
		if b.Like == nil {
			cells.Unreadable = float64(cells.Count) / float64(total.Rows)
		}
		b.warn("%s: the column %.40q has %s that no %s can be read from, such as %.40q here; they count as blank",
			cells.Where, cells.Name, count(cells.Count, "cell", ""), cells.Kind, cells.Example)
	}
	return nil
}

func writeKeyFeatures(ctx context.Context, t *nodeType, keys *schema.FeatureEncoder, w *featureWriter) error {
	const block = 1 << 14
	columns, features := make([]table.Column, 1), new(schema.Features)
	for first := 0; first < t.count(); first += block {
		rows := min(block, t.count()-first)
		if columns[0].Reset(table.Field{Kind: table.Text}); t.ids.Len() == 0 {
			numbered(first, rows, &columns[0])
		}
		for node := first; node < min(first+rows, t.ids.Len()); node++ {
			columns[0].AddText(t.ids.ID(node))
		}
		if err := cmp.Or(context.Cause(ctx), keys.Encode(columns, rows, features)); err != nil {
			return err
		}
		if err := cmp.Or(w.writeDense(first, &features.Sparse), w.appendSparse(&features.Sparse)); err != nil {
			return err
		}
	}
	return nil
}

const denseFile = "node_feat.npy"

// featureWriter has one of the two files, or neither if the width is 0. Give each block of rows to both methods.
type featureWriter struct {
	width  int
	dense  *npy.Writer
	sparse *sparse.Writer
	// keep, if set, replaces the files.
	keep func(*array.Sparse) error
}

func (o *output) newFeatureWriter(t *nodeType) (w *featureWriter, err error) {
	denseWidth, sparseWidth := o.schema.Widths(t.name)
	switch w = (&featureWriter{width: denseWidth + sparseWidth}); {
	case w.width == 0:
	case slices.Contains(o.schema.Sparse, t.name):
		w.sparse, err = sparse.Create(o.path(path.Join(t.name, sparse.Folder)), t.count(), denseWidth, sparseWidth)
	default:
		if err = o.job.Stage.RequireSpace(4 * int64(t.count()) * int64(w.width)); err == nil {
			w.dense, err = npy.Create(o.path(path.Join(t.name, denseFile)), dtype.Float32, t.count(), w.width)
		}
	}
	return w, err
}

// writeDense may run for several blocks at once.
func (w *featureWriter) writeDense(first int, rows *array.Sparse) (err error) {
	if w.dense == nil {
		return nil
	}
	if rows.SparseCols == 0 {
		_, err = w.dense.WriteAt(hostmem.As[byte](rows.Dense), 4*int64(first*w.width))
		return err
	}
	const blockValues = 1 << 16
	var block []float32
	for from, step := 0, max(1, blockValues/w.width); from < rows.Rows() && err == nil; from += step {
		block = reuse.Resized(block, min(step, rows.Rows()-from)*w.width)
		rows.Array().ReadFloat32(block, from)
		_, err = w.dense.WriteAt(hostmem.As[byte](block), 4*int64((first+from)*w.width))
	}
	return err
}

// appendSparse takes the blocks in order.
func (w *featureWriter) appendSparse(rows *array.Sparse) error {
	if w.keep != nil {
		return w.keep(rows)
	}
	if w.sparse == nil {
		return nil
	}
	return w.sparse.Append(rows)
}

func (w *featureWriter) discard() {
	if w.dense != nil {
		w.dense.Discard()
	} else if w.sparse != nil {
		w.sparse.Discard()
	}
}

func (o *output) commitFeatures(t *nodeType, w *featureWriter) (_ *stage.Array, err error) {
	var features stage.Array
	switch {
	case w.dense != nil:
		if err = w.dense.Commit(); err == nil {
			features, err = o.add(path.Join(t.name, denseFile), dtype.Float32, t.count(), w.width)
		}
	case w.sparse != nil:
		err = w.sparse.Commit()
		for _, name := range sparse.Names() { // the last is the manifest, which stands for the table
			if err == nil {
				features, err = o.add(path.Join(t.name, sparse.Folder, name), dtype.Float32, t.count(), w.width)
			}
		}
	default:
		return nil, nil
	}
	return &features, err
}
