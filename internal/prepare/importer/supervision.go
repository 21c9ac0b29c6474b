package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// nodeColumn is a kind of node data that has one number for each node, and the file that it becomes.
type nodeColumn struct {
	flag, key, defaultKey, file string
	// convert appends what the file holds for one node.
	convert func(out []int64, id int, value float32) ([]int64, error)
	// ifAbsent is what follows from having none; empty if nothing does.
	ifAbsent string
}

// supervision lists the target type's labels and seeds.
func (j *Job) supervision(ctx context.Context) ([]stage.Array, error) {
	target, err := j.target()
	if err != nil {
		return nil, err
	}
	const drawSeeds = "draw the seeds with rgat split-seeds"
	var arrays []stage.Array
	for _, column := range []nodeColumn{
		{"--label_name", j.Names.Labels, DefaultNames.Labels, target.Name + "/" + dataset.LabelFile(0), appendLabel,
			"the graph serves only to predict"},
		{"--train_mask_name", j.Names.TrainMask, DefaultNames.TrainMask, dataset.TrainSeeds + ".npy", appendSeed, drawSeeds},
		{"--val_mask_name", j.Names.ValidationMask, DefaultNames.ValidationMask, dataset.ValidationSeeds + ".npy", appendSeed, drawSeeds},
		{"--test_mask_name", j.Names.TestMask, DefaultNames.TestMask, "test_idx.npy", appendSeed, ""},
	} {
		chunks, ok := target.Data[column.key]
		absent := fmt.Sprintf("%s has no node_data %q; set %s to one of %q",
			target.Name, column.key, column.flag, slices.Sorted(maps.Keys(target.Data)))
		var seeds []int32
		if j.Split != nil && column.flag != "--label_name" {
			if seeds, err = j.Split(column.key, graph.NodeType{Name: target.Name, Count: target.Count}); err != nil {
				return nil, err
			}
		}
		switch {
		case seeds != nil:
			arrays = append(arrays, seedArray(column.file, seeds))
		case ok:
			array, err := j.column(ctx, column, chunks)
			if err != nil {
				return nil, err
			}
			arrays = append(arrays, array)
		case column.key != column.defaultKey:
			return nil, errors.New(absent)
		case column.ifAbsent != "":
			j.Warn(absent + ", or else " + column.ifAbsent)
		}
	}
	return arrays, nil
}

// seedArray lists the seeds in ascending order, as a mask would.
func seedArray(name string, seeds []int32) stage.Array {
	slices.Sort(seeds)
	ids := make([]int64, 0, len(seeds))
	for _, id := range slices.Compact(seeds) {
		ids = append(ids, int64(id))
	}
	content := hostmem.As[byte](ids)
	return stage.Array{
		Name: name, Recipe: digest(sha256.Sum256(content)), Type: dtype.Int64, Shape: []int{npy.AnyRows}, Bytes: int64(len(content)),
		Fill: func(w *npy.Writer, bar *progress.Bar) error {
			n, err := w.Write(content)
			bar.Add(int64(n))
			return err
		},
	}
}

// target falls back on paper where the labels do not tell.
func (j *Job) target() (SourceType, error) {
	var names, labelled []string
	for _, t := range j.Graph.Types {
		names = append(names, t.Name)
		if _, ok := t.Data[j.Names.Labels]; ok {
			labelled = append(labelled, t.Name)
		}
	}
	name := cmp.Or(j.Target, "paper")
	if j.Target == "" && len(labelled) == 1 {
		name = labelled[0]
	}
	switch i := slices.Index(names, name); {
	case i >= 0 && (j.Target != "" || len(labelled) == 0 || slices.Contains(labelled, name)):
		return j.Graph.Types[i], nil
	case j.Target != "":
		return SourceType{}, fmt.Errorf("there is no node type %q; set --target_type to one of %q", name, names)
	case len(labelled) > 0:
		return SourceType{}, fmt.Errorf("several node types have labels; set --target_type to one of %q", labelled)
	default:
		return SourceType{}, fmt.Errorf("no node type has the node_data %q; set --label_name to one of %q, or give --target_type",
			j.Names.Labels, j.dataNames())
	}
}

func (j *Job) column(ctx context.Context, column nodeColumn, chunks Matrix) (stage.Array, error) {
	fill := func(w *npy.Writer, bar *progress.Bar) error {
		var values []float32
		var out []int64
		return j.read(ctx, chunks, 1, func(first int, block table.Block) (err error) {
			values, out = reuse.Resized(values, block.Rows()), out[:0]
			block.Column(0).ReadFloat32(values, 0)
			for row, value := range values {
				if out, err = column.convert(out, first+row, value); err != nil {
					if j.Graph.HasNamedData {
						err = fmt.Errorf("%w, or set %s to other node_data", err, column.flag)
					}
					return fmt.Errorf("%s: %w", block.Where(row), err)
				}
			}
			bar.Add(int64(len(values)) * 8)
			_, err = w.Write(hostmem.As[byte](out))
			return err
		})
	}
	source, err := recipe(ctx, chunks)
	return stage.Array{
		Name: column.file, Recipe: source, Type: dtype.Int64, Shape: []int{npy.AnyRows}, Bytes: int64(chunks.Rows) * 8, Fill: fill,
	}, err
}

// appendLabel writes -1 for a node without a label, which DGL's graphs mark with NaN or a negative number.
func appendLabel(labels []int64, _ int, label float32) ([]int64, error) {
	switch {
	case label < 0 || math.IsNaN(float64(label)):
		return append(labels, -1), nil
	case label >= dataset.MaxClasses || label != float32(int64(label)):
		return nil, fmt.Errorf("%v is not a class; use whole numbers below %d", label, dataset.MaxClasses)
	default:
		return append(labels, int64(label)), nil
	}
}

func appendSeed(seeds []int64, id int, chosen float32) ([]int64, error) {
	switch chosen {
	case 0:
		return seeds, nil
	case 1:
		return append(seeds, int64(id)), nil
	default:
		return nil, fmt.Errorf("%v cannot stand in a mask; use 0 and 1", chosen)
	}
}
