package importer

import (
	"context"
	"fmt"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// allFeatures lists the stored tables, and after them the missing ones.
func (j *Job) allFeatures(ctx context.Context, edges []stage.Array) ([]stage.Array, error) {
	var stored []stage.Array
	var types []NodeType
	numbers := make([]int, len(j.Graph.Types))
	for i, t := range j.Graph.Types {
		if !slices.ContainsFunc(j.Graph.Relations, func(r SourceRelation) bool { return r.Src == i || r.Dst == i }) {
			j.Warn(t.Name + " is left out, as it is in no relation")
			continue
		}
		nodes := NodeType{Name: t.Name, Count: t.Count, IDs: j.IDs[t.Name]}
		if chunks, found := t.Data[j.Names.Features]; found {
			features, err := j.features(ctx, nodes, chunks)
			if err != nil {
				return nil, err
			}
			nodes.Features, stored = &features, append(stored, features)
		}
		numbers[i], types = len(types), append(types, nodes)
	}
	if stored == nil && (j.MissingFeatures != Random || j.Names.Features != DefaultNames.Features) {
		const remedy = "set --feature_name to one of %q, or else give --missing_features random"
		return nil, fmt.Errorf("no node type has the node_data %q; "+remedy, j.Names.Features, j.dataNames())
	}
	if at := slices.IndexFunc(types, func(t NodeType) bool { return t.Features == nil }); at >= 0 && j.MissingFeatures == "" {
		return nil, fmt.Errorf("%s has no node_data %q; %s", types[at].Name, j.Names.Features, chooseMissing)
	}
	relations := make([]Relation, len(edges))
	for i, r := range j.Graph.Relations {
		relations[i] = Relation{Src: numbers[r.Src], Dst: numbers[r.Dst], Edges: edges[i]}
	}
	missing, err := j.Missing(ctx, types, relations)
	return append(stored, missing...), err
}

func featureTable(t NodeType, element dtype.Type, width int) stage.Array {
	bytes := int64(t.Count * width * element.Size())
	return stage.Array{Name: t.Name + "/" + featureFile, Type: element, Shape: []int{t.Count, width}, Bytes: bytes}
}

// features keeps 16-bit floats as they are, and makes all other numbers 32-bit floats.
func (j *Job) features(ctx context.Context, t NodeType, chunks Matrix) (stage.Array, error) {
	source, err := recipe(ctx, chunks)
	if err != nil {
		return stage.Array{}, err
	}
	element, width := dtype.Float32, 1
	err = j.read(ctx, chunks, 0, func(_ int, block table.Block) error {
		width = block.Width()
		if block.Half {
			element = dtype.Float16
		}
		return table.Stop
	})
	if err != nil {
		return stage.Array{}, err
	}

	features := featureTable(t, element, width)
	features.Recipe, features.Concurrent = source, j.isConcurrent(chunks)
	features.Fill = func(w *npy.Writer, bar *progress.Bar) error {
		var values []float32
		var converted []byte
		return j.read(ctx, chunks, width, func(first int, block table.Block) error {
			if element == dtype.Float16 && !block.Half {
				return fmt.Errorf("%s does not hold 16-bit floats, but the first chunk does; save all in one type", block.Path)
			}
			rows := block.Data
			if block.Type != element || !block.Contiguous() {
				values = reuse.Resized(values, block.Len())
				converted = reuse.Resized(converted, block.Len()*element.Size())
				block.ReadFloat32(values, 0)
				dtype.Encode(converted, values, element, 1)
				rows = converted
			}
			if i := dtype.FirstNonFinite(rows, element); i >= 0 {
				return fmt.Errorf("%s: feature %d of %s %d is missing, NaN or too large; give it a finite value",
					block.Where(i/width), i%width, t.Name, first+i/width)
			}
			n, err := w.Write(rows)
			bar.Add(int64(n))
			return err
		})
	}
	return features, nil
}
