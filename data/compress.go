package data

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/folderlock"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/convert"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/prepare/csc"
	"github.com/rgat/rgat/internal/prepare/download"
)

// CompressGraphOptions names a data set, and the forms to add to it.
type CompressGraphOptions struct {
	Path, DatasetSize string
	// Layout is "CSC", the default, or "CSR". "COO" leaves the edges as they are.
	Layout string
	// FeatureDType is "fp16" or "fp8". The default, "fp32", leaves the features as they are.
	FeatureDType string
	// AsStored adds no reverse edges and no self-loops.
	AsStored bool

	// MemoryLimit is in bytes; 0 means 512 MB. Neither it nor Threads changes a byte of the result.
	MemoryLimit int64
	Threads     int
	Progress    io.Writer
}

// CompressGraph writes a data set's edges as sorted lists, and its features in a lower precision,
// beside the originals. It keeps the relations and tables that are up to date. It downloads a missing
// tiny, small or medium.
func CompressGraph(ctx context.Context, o CompressGraphOptions) (err error) {
	defer mapfault.Begin().Catch(&err)
	layout, badLayout := dataset.ParseLayout(o.Layout)
	precision, badPrecision := parsePrecision(o.FeatureDType)
	memory, badLimit := workingMemory(o.MemoryLimit, o.Threads)
	if err := cmp.Or(badLayout, badPrecision, badLimit); err != nil {
		return err
	}
	withEdges, withFeatures := layout != dataset.COO, precision == dtype.Float16 || precision == dtype.Float8
	if !withEdges && !withFeatures {
		return usage.Errorf("--layout COO leaves nothing to do; choose CSC or CSR, or add --feature_dtype fp16 or fp8")
	}
	options := dataset.Options{Path: o.Path, Name: o.DatasetSize, AddReverse: !o.AsStored, Threads: o.Threads, Warn: logging.To(o.Progress).Warning}
	if err := download.IfMissing(ctx, options, o.Progress); err != nil {
		return err
	}
	lock, err := folderlock.Wait(ctx, filepath.Join(o.Path, o.DatasetSize), o.Progress)
	if err != nil {
		return err
	}
	defer lock.Close()
	root := dataset.Folder(o.Path, o.DatasetSize)
	if err := manifest.Refresh(ctx, root, o.Progress, manifest.Every); err != nil {
		return err
	}
	source, err := dataset.Inspect(options)
	if err != nil {
		return err
	}
	defer source.Close()
	if withEdges {
		err = compressEdges(ctx, source, cmp.Or(layout, dataset.CSC), csc.Options{Memory: memory, Threads: o.Threads, Progress: o.Progress})
	}
	if err == nil && withFeatures {
		err = convertFeatures(ctx, source, precision, convert.Limits{Memory: memory, Threads: o.Threads}, o.Progress)
	}
	if err := cmp.Or(source.Files.CheckContent(), err); err != nil {
		return err
	}
	return manifest.Refresh(ctx, root, o.Progress, manifest.Every)
}

func compressEdges(ctx context.Context, source *dataset.Inventory, layout dataset.Layout, o csc.Options) error {
	if _, _, err := source.AddDirected(ctx); err != nil {
		return err
	}
	o.Room = new(csc.Room)
	defer o.Room.Close()
	return source.WriteGraph(layout, func(relation int, indptr, indices string) (func() error, error) {
		edges, err := source.EdgeList(ctx, relation)
		if err != nil {
			return nil, err
		}
		if layout == dataset.CSR {
			edges = edges.Reversed()
		}
		o.Title, o.Scratch = source.Schema.RelationName(relation, "__"), filepath.Dir(indices)
		return csc.Save(ctx, edges, indptr, indices, o)
	})
}

func convertFeatures(ctx context.Context, source *dataset.Inventory, to dtype.Type, limits convert.Limits, log io.Writer) error {
	stored, err := source.Features(dtype.Float32) // the most precise
	if err != nil || !slices.ContainsFunc(stored, func(table array.Array) bool { return table.Type != to && table.Sparse == nil }) {
		return err
	}
	for t, nodeType := range source.Schema.Types {
		err := source.WriteFeatures(t, to, func(rows array.Array, path string) (float32, error) {
			conversion, err := convert.Begin(ctx, nodeType.Name, rows, to, 1, limits, log)
			if err != nil {
				return 0, err
			}
			defer conversion.Close()
			return conversion.Scale, conversion.Save(ctx, path)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
