package importer

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/sparse"
	"github.com/rgat/rgat/internal/prepare/csc"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// neighbourhood is a relation, in either direction, that leads from a type with features to one without.
type neighbourhood struct {
	edges, features stage.Array
	// column is where the edges have the ids of the type with features.
	column int
	of     string
}

// means works outwards from the stored tables, as is usual for MAG240M: authors get the mean of their
// papers, then institutions that of their authors.
func (j *Job) means(ctx context.Context, types []NodeType, relations []Relation, missing []int, tables map[int]stage.Array) ([]stage.Array, error) {
	var ordered []stage.Array
	for len(missing) > 0 {
		known := maps.Clone(tables)
		var further []int
		for _, t := range missing {
			if around := neighbourhoods(types, relations, t, known); len(around) > 0 {
				tables[t] = j.mean(ctx, types[t], around)
				ordered = append(ordered, tables[t])
				j.nameMeans(types[t].Name, around)
			} else {
				further = append(further, t)
			}
		}
		if len(further) == len(missing) {
			return nil, fmt.Errorf("no relations lead from %s to a type with features; give --missing_features zeros or random",
				types[missing[0]].Name)
		}
		missing = further
	}
	return ordered, nil
}

// neighbourhoods keeps, of tables that differ in width, the widest.
func neighbourhoods(types []NodeType, relations []Relation, t int, known map[int]stage.Array) []neighbourhood {
	var around []neighbourhood
	widest := 0
	for _, r := range relations {
		ends := [2]int{r.Src, r.Dst}
		for column, other := range ends {
			if features, ok := known[other]; ok && ends[1-column] == t {
				around = append(around, neighbourhood{r.Edges, features, column, types[other].Name})
				widest = max(widest, features.Shape[1])
			}
		}
	}
	return slices.DeleteFunc(around, func(n neighbourhood) bool { return n.features.Shape[1] < widest })
}

// nameMeans names each mean after the features that it is one of, as it moves when their columns do.
func (j *Job) nameMeans(typeName string, around []neighbourhood) {
	if j.Headings == nil {
		return
	}
	var sources []string
	for _, n := range around {
		sources = append(sources, n.of)
	}
	slices.Sort(sources)
	names := slices.Clone(j.Headings[sources[0]])
	for _, source := range slices.Compact(sources)[1:] {
		for i := range names {
			names[i] += " + " + j.Headings[source][i]
		}
	}
	j.Headings[typeName] = names
}

func (j *Job) mean(ctx context.Context, t NodeType, around []neighbourhood) stage.Array {
	element, facts := dtype.Float16, []any{Mean, t.Count}
	for _, n := range around {
		facts = append(facts, n.edges.Recipe, n.features.Recipe, n.column)
		if n.features.Type != element {
			element = dtype.Float32
		}
	}
	means := featureTable(t, element, around[0].features.Shape[1])
	means.Recipe = digest(facts...)
	means.Fill = func(w *npy.Writer, bar *progress.Bar) error {
		scratch := j.Stage.Path(".neighbours")
		defer os.RemoveAll(scratch)
		lists := make([]neighbourLists, len(around))
		defer func() {
			for _, l := range lists {
				l.close()
			}
		}()
		for i, n := range around {
			if err := j.openLists(ctx, &lists[i], n, means.Shape[0], fmt.Sprint(scratch, "/", i)); err != nil {
				return err
			}
		}
		return j.writeMeans(ctx, w, means, lists, bar)
	}
	return means
}

// neighbourLists is a neighbourhood, sorted by the nodes that have no features.
type neighbourLists struct{ offsets, sources, features array.Array }

func (l neighbourLists) close() {
	l.offsets.Close()
	l.sources.Close()
	l.features.Close()
}

func (j *Job) openLists(ctx context.Context, lists *neighbourLists, n neighbourhood, nodes int, stem string) error {
	edges, err := npy.Open(j.Stage.Path(n.edges.Name))
	if err != nil {
		return err
	}
	defer edges.Close()
	list := dataset.Columns(
		dataset.IDs{Array: edges.Column(n.column), Of: graph.NodeType{Count: n.features.Shape[0]}},
		dataset.IDs{Array: edges.Column(1 - n.column), Of: graph.NodeType{Count: nodes}})
	offsets, sources := stem+"-offsets.npy", stem+"-sources.npy"
	commit, err := csc.Save(ctx, list, offsets, sources, csc.Options{Memory: j.Memory / 2, Threads: j.Threads, Scratch: j.Stage.Work})
	if err != nil {
		return err
	}
	if err := commit(); err != nil {
		return err
	}
	if lists.offsets, err = npy.Open(offsets); err != nil {
		return err
	}
	if lists.sources, err = npy.Open(sources); err != nil {
		return err
	}
	if isSparse(n.features) {
		lists.features, err = sparse.Open(j.Stage.Path(path.Dir(n.features.Name)))
	} else {
		lists.features, err = npy.Open(j.Stage.Path(n.features.Name))
	}
	return err
}

// writeMeans gives a node without neighbours zeros.
func (j *Job) writeMeans(ctx context.Context, w *npy.Writer, means stage.Array, lists []neighbourLists, bar *progress.Bar) error {
	const taskValues = 1 << 16
	nodes, width := means.Shape[0], means.Shape[1]
	taskRows, rowBytes := max(1, taskValues/width), width*means.Type.Size()
	return parallel.Try(ctx, j.Threads, (nodes+taskRows-1)/taskRows, func(_, task int) error {
		first := task * taskRows
		encoded := make([]byte, min(taskRows, nodes-first)*rowBytes)
		row, sum := make([]float32, width), make([]float64, width)
		for i := range len(encoded) / rowBytes {
			clear(sum)
			count := 0
			for _, l := range lists {
				count += l.addNeighbours(sum, row, first+i)
			}
			for k := range row {
				row[k] = float32(sum[k] / float64(max(count, 1)))
			}
			dtype.Encode(encoded[i*rowBytes:], row, means.Type, 1)
		}
		n, err := w.WriteAt(encoded, int64(first*rowBytes))
		bar.Add(int64(n))
		return err
	})
}

// addNeighbours adds a node's neighbours to sum, by way of row, and returns their number.
func (l neighbourLists) addNeighbours(sum []float64, row []float32, node int) int {
	edges := graph.CSC{Offsets: hostmem.As[int64](l.offsets.Data), Sources: hostmem.As[int32](l.sources.Data)}
	from, to := edges.Edges(int32(node))
	for _, neighbour := range edges.Sources[from:to] {
		if l.features.Sparse != nil {
			dense, columns, values := l.features.Sparse.Row(int(neighbour))
			for k, value := range dense {
				sum[k] += float64(value)
			}
			for k, column := range columns {
				sum[len(dense)+int(column)] += float64(values[k])
			}
			continue
		}
		dtype.Decode(row, l.features.Data[int(neighbour)*len(row)*l.features.Type.Size():], l.features.Type, 1)
		for k, value := range row {
			sum[k] += float64(value)
		}
	}
	return int(to - from)
}
