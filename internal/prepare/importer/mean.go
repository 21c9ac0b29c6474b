package importer

import (
	"cmp"
	"context"
	"fmt"
	"iter"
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

// Neighbourhood is a relation that has a type with features, Of, at one End: 0 for its source, or 1.
type Neighbourhood struct{ Relation, End, Of int }

// MeanOrder yields the types whose width is 0, each with the relations whose mean it gets. Of tables that differ in width
// it takes the widest. It works outwards from the stored tables, as is usual for MAG240M: authors get the mean of their
// papers, then institutions that of their authors. It leaves out the types that it cannot reach.
func MeanOrder(widths []int, relations [][2]int) iter.Seq2[int, []Neighbourhood] {
	return func(yield func(int, []Neighbourhood) bool) {
		widths := slices.Clone(widths)
		for known := []int(nil); !slices.Equal(known, widths); {
			known = slices.Clone(widths)
			for t := range known {
				var around []Neighbourhood
				for r, ends := range relations {
					for end, other := range ends {
						if known[t] == 0 && known[other] > 0 && ends[1-end] == t {
							around, widths[t] = append(around, Neighbourhood{r, end, other}), max(widths[t], known[other])
						}
					}
				}
				if around != nil && !yield(t, slices.DeleteFunc(around, func(n Neighbourhood) bool { return known[n.Of] < widths[t] })) {
					return
				}
			}
		}
	}
}

func (j *Job) means(ctx context.Context, types []NodeType, relations []Relation, missing []int, tables map[int]stage.Array) ([]stage.Array, error) {
	widths, ends := make([]int, len(types)), make([][2]int, len(relations))
	for t, features := range tables {
		widths[t] = features.Shape[1]
	}
	for i, r := range relations {
		ends[i] = [2]int{r.Src, r.Dst}
	}
	var ordered []stage.Array
	for t, found := range MeanOrder(widths, ends) {
		var around []neighbourhood
		for _, n := range found {
			around = append(around, neighbourhood{relations[n.Relation].Edges, tables[n.Of], n.End, types[n.Of].Name})
		}
		tables[t] = j.mean(ctx, types[t], around)
		ordered = append(ordered, tables[t])
		j.nameMeans(types[t].Name, around)
	}
	for _, t := range missing {
		if _, isMade := tables[t]; !isMade {
			return nil, fmt.Errorf("no relations lead from %s to a type with features; give --missing_features zeros or random", types[t].Name)
		}
	}
	return ordered, nil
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

func (j *Job) writeMeans(ctx context.Context, w *npy.Writer, means stage.Array, lists []neighbourLists, bar *progress.Bar) error {
	const taskValues = 1 << 16
	nodes, width := means.Shape[0], means.Shape[1]
	taskRows, rowBytes := max(1, taskValues/width), width*means.Type.Size()
	return parallel.Try(ctx, j.Threads, (nodes+taskRows-1)/taskRows, func(_, task int) error {
		first := task * taskRows
		encoded := make([]byte, min(taskRows, nodes-first)*rowBytes)
		mean := NewMean(width)
		for i := range len(encoded) / rowBytes {
			for _, l := range lists {
				edges := graph.CSC{Offsets: hostmem.As[int64](l.offsets.Data), Sources: hostmem.As[int32](l.sources.Data)}
				from, to := edges.Edges(int32(first + i))
				for _, neighbour := range edges.Sources[from:to] {
					mean.Add(&l.features, int(neighbour))
				}
			}
			dtype.Encode(encoded[i*rowBytes:], mean.Take(), means.Type, 1)
		}
		n, err := w.WriteAt(encoded, int64(first*rowBytes))
		bar.Add(int64(n))
		return err
	})
}

// RunningMean is that of some rows.
type RunningMean struct {
	sum   []float64
	row   []float32
	count int
}

// NewMean is for rows of one width.
func NewMean(width int) *RunningMean {
	return &RunningMean{sum: make([]float64, width), row: make([]float32, width)}
}

// Add adds a row of a table in C order.
func (m *RunningMean) Add(table *array.Array, row int) {
	m.count++
	dense := m.row
	if table.Sparse != nil {
		own, columns, values := table.Sparse.Row(row)
		dense = own
		for k, column := range columns {
			m.sum[len(dense)+int(column)] += float64(values[k])
		}
	} else {
		dtype.Decode(dense, table.Data[row*len(dense)*table.Type.Size():], table.Type, cmp.Or(table.Scale, 1))
	}
	for k, value := range dense {
		m.sum[k] += float64(value)
	}
}

// Take returns the mean, or zeros for no rows, and starts again. The result lasts until the next call of either method.
func (m *RunningMean) Take() []float32 {
	for k := range m.row {
		m.row[k] = float32(m.sum[k] / float64(max(m.count, 1)))
	}
	clear(m.sum)
	m.count = 0
	return m.row
}
