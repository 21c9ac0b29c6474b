package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/dgl"
	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/prepare/ogb"
	"github.com/rgat/rgat/internal/prepare/stage"
	"github.com/rgat/rgat/internal/prepare/tablegraph"
)

// ImportOptions names a graph in tables, in DGL's chunked format or in OGB's, and the data set to make of it.
type ImportOptions struct {
	// SrcPath is the folder that holds metadata.json, or else the tables <type>.csv and <src>__<relation>__<dst>.csv.
	// Tables may also be TSV, JSON Lines, Parquet, xlsx or folders of parts, and a single one may be named by itself.
	// Or it is the folder of one of OGB's data sets, with raw/ and split/.
	SrcPath string
	// The data set is written to <Path>/<DatasetSize>/processed.
	Path, DatasetSize string

	// These name the node data, or columns of the tables. Empty ones stand for feat, label, train_mask, val_mask and test_mask.
	FeatureName, LabelName, TrainMaskName, ValMaskName, TestMaskName string
	// SkipColumns are the names of the tables' columns to leave out. Those with no other use are the features.
	SkipColumns []string
	// Encode is "auto" or empty to give each feature column a kind and an encoder, or "none" to take numbers as they are.
	Encode string
	// Columns is a YAML file that overrides those kinds.
	Columns string
	// LinkColumns has a "column=type" for each column of keys that becomes edges to that type. A column with the name
	// and the values of another table's id needs none.
	LinkColumns []string
	// Dense keeps a large table's categories, lists and words from being stored sparse.
	Dense bool
	// Task is "classes", "multilabel" or "regression". Empty infers it from the labels.
	Task string
	// TimeColumns has a "table.column" for each table with a time, or only "none" to say that dates are only features.
	TimeColumns []string
	// Encoding names the character set of text that is neither UTF-8, nor UTF-16 with a byte order mark.
	Encoding string
	// DateOrder is "day_first" or "month_first", for dates such as 01/02/2024 in a column that does not show which it is.
	DateOrder string
	// NoLabel lists the texts that mean no label.
	NoLabel []string
	// Like is the folder of a run, or a copy of its weights, whose columns, encoders and classes are taken. The tables are then
	// new rows for the run's graph, and only they are stored.
	Like string
	// Alone makes the tables of Like a graph of their own, which must have every table.
	Alone bool
	// SplitName chooses among the folders in an OGB data set's split/, where there are several.
	SplitName string
	// TargetType is the node type whose labels and masks are taken. Empty means the only one that has
	// labels, or else paper.
	TargetType string
	// MissingFeatures is for the types that have none: "mean" of each node's neighbours, "zeros" or "random". Empty refuses
	// them in a chunked graph. In tables, it makes categories of linked types' ids, and gives the rest random features.
	MissingFeatures string

	// MemoryLimit is in bytes; 0 means 512 MB, and lets the ids of tables take up to half of the free memory.
	MemoryLimit int64
	Threads     int
	Progress    io.Writer
}

// Import writes a graph in IGBH's layout. It replaces only a data set that it made from the
// same folder, and keeps each file whose sources have the content that they had.
func Import(ctx context.Context, o ImportOptions) (err error) {
	defer mapfault.Begin().Catch(&err)
	job, err := o.job()
	if err != nil {
		return err
	}
	source, err := filepath.Abs(strings.TrimSuffix(o.SrcPath, dgl.MetadataName))
	if err != nil {
		return err
	}
	tableOptions, err := o.tableOptions()
	if err != nil {
		return err
	}
	var folder *tablegraph.Folder
	job.Graph, err = dgl.Read(source)
	isOGB := job.Graph == nil && ogb.Holds(source)
	if isOGB {
		err = nil
	} else if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		folder, err = tablegraph.Find(source)
		if err == nil && folder == nil {
			err = fmt.Errorf("found neither tables nor a %s in %s; set --src_path to the folder that holds them.\nA table is %s",
				dgl.MetadataName, source, table.Forms)
		}
	}
	switch flag := o.tableFlag(); {
	case err != nil:
		return err
	case folder == nil && flag != "":
		return fmt.Errorf("%s is for CSV tables and their like, but %s holds a graph in another format; leave the flag out", flag, source)
	case !isOGB && o.SplitName != "":
		return fmt.Errorf("--split_name is for OGB's data sets, but %s is none; leave the flag out", source)
	}
	joins, err := o.graphToJoin()
	if err != nil {
		return err
	}
	if job.Stage, err = stage.Open(ctx, "import", o.Path, o.DatasetSize, o.Progress); err != nil {
		return err
	}
	defer job.Stage.Close()

	if tableOptions.Memory = job.Memory; o.MemoryLimit == 0 {
		tableOptions.Memory = max(job.Memory, hostmem.Available()/2)
	}
	tableOptions.Scratch = job.Stage.Work + "-tables"
	defer os.RemoveAll(tableOptions.Scratch)
	if isOGB {
		if err := ogb.Describe(ctx, job, source, o.SplitName, tableOptions.Scratch); err != nil {
			return err
		}
	}
	maker := "rgat import --src_path " + source
	if joins != nil {
		return o.importRows(ctx, folder, job, tableOptions, *joins, maker)
	}
	var arrays []stage.Array
	if folder == nil {
		arrays, err = job.Arrays(ctx)
	} else if arrays, err = tableArrays(ctx, folder, job, tableOptions, maker); arrays == nil {
		return err
	}
	if err != nil {
		return err
	}
	if err := job.Stage.Make(ctx, maker, arrays, o.Progress); err != nil || o.Progress == nil {
		return err
	}
	return job.Describe(ctx, arrays, o.Progress)
}

func (o ImportOptions) job() (*importer.Job, error) {
	if !slices.Contains([]string{"", importer.Mean, importer.Zeros, importer.Random}, o.MissingFeatures) {
		return nil, usage.Errorf("--missing_features must be mean, zeros or random, not %q", o.MissingFeatures)
	}
	if _, ok := dataset.IGBH(o.DatasetSize); ok {
		return nil, usage.Errorf("--dataset %s stands for one of IGBH's sizes, with its relations and classes; choose another name",
			o.DatasetSize)
	}
	memory, err := workingMemory(o.MemoryLimit, o.Threads)
	names := importer.DefaultNames
	return &importer.Job{
		Names: importer.Names{
			Features:       cmp.Or(o.FeatureName, names.Features),
			Labels:         cmp.Or(o.LabelName, names.Labels),
			TrainMask:      cmp.Or(o.TrainMaskName, names.TrainMask),
			ValidationMask: cmp.Or(o.ValMaskName, names.ValidationMask),
			TestMask:       cmp.Or(o.TestMaskName, names.TestMask),
		},
		Target: o.TargetType, MissingFeatures: o.MissingFeatures,
		Memory: memory, Threads: parallel.Threads(o.Threads), Warn: logging.To(o.Progress).Warning,
	}, err
}
