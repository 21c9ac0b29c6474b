package importer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/sparse"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// NodeType is a node type of the data set that is being made.
type NodeType struct {
	Name  string
	Count int
	// IDs has a line with each node's id. Without them, a node's id is its number.
	IDs []byte
	// Features is nil if it has none. For a sparse table it is the manifest, with the table's type and shape.
	Features *stage.Array
}

// Relation is an array of edges between two node types, which are given by their positions.
type Relation struct {
	Src, Dst int
	Edges    stage.Array
}

const chooseMissing = "give --missing_features mean (of each node's neighbours), zeros or random"

// Missing lists a table of features for each type that has none, after any that it is made from.
func (j *Job) Missing(ctx context.Context, types []NodeType, relations []Relation) (made []stage.Array, err error) {
	var missing []int
	tables := map[int]stage.Array{}
	for i, t := range types {
		if t.Features == nil {
			missing = append(missing, i)
		} else {
			tables[i] = *t.Features
		}
	}
	switch {
	case missing == nil:
	case j.MissingFeatures == Random:
		for _, i := range missing {
			made = append(made, random(ctx, types[i]))
		}
	case len(tables) == 0:
		err = errors.New("no node type has features; give --missing_features random")
	case j.MissingFeatures == Mean:
		return j.means(ctx, types, relations, missing, tables)
	case j.MissingFeatures == Zeros:
		widest := slices.MaxFunc(slices.Sorted(maps.Keys(tables)), func(a, b int) int { return tables[a].Shape[1] - tables[b].Shape[1] })
		for _, i := range missing {
			made = append(made, zeros(types[i], tables[widest]))
		}
	default:
		err = fmt.Errorf("%s has no features; %s", types[missing[0]].Name, chooseMissing)
	}
	return made, err
}

func zeros(t NodeType, like stage.Array) stage.Array {
	features := featureTable(t, like.Type, like.Shape[1])
	features.Recipe = digest(Zeros, features.Type, features.Shape)
	features.Fill = func(w *npy.Writer, bar *progress.Bar) (err error) {
		if features.Bytes > 0 {
			_, err = w.WriteAt([]byte{0}, features.Bytes-1) // the hole before it reads as zeros
		}
		bar.Add(features.Bytes)
		return err
	}
	return features
}

// isSparse reports whether an array is the manifest of a sparse table of features.
func isSparse(a stage.Array) bool {
	return path.Base(path.Dir(a.Name)) == sparse.Folder && path.Ext(a.Name) == ".json"
}
