package clustertest

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/sparse"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/rundir"
)

// take reads a file of a node type, and removes it.
func take[T hostmem.Number](t *testing.T, folder, name string) (values []T, rows int) {
	stored := testkit.Must(npy.Open(filepath.Join(folder, name)))
	defer stored.Close()
	testkit.Check(t, os.Remove(filepath.Join(folder, name)))
	return append(values, hostmem.As[T](stored.Data)...), stored.Shape[0]
}

func withValues(t *testing.T, papers string) {
	classes, rows := take[int64](t, papers, "node_label.npy")
	var values []float32
	for _, class := range classes {
		values = append(values, float32(class)/2)
	}
	testkit.Check(t, npy.Save(filepath.Join(papers, "node_label_values.npy"), dtype.Float32, values, rows))
}

func withLabelSets(t *testing.T, papers string) {
	classes, rows := take[int64](t, papers, "node_label.npy")
	var bits []float32
	for _, class := range classes {
		bits = append(bits, float32(class&1), float32(class>>1&1), float32(class>>2))
	}
	testkit.Check(t, npy.Save(filepath.Join(papers, "node_label_sets.npy"), dtype.Float32, bits, rows, 3))
}

// withSparseFeatures keeps two columns dense, and the positive values of the others.
func withSparseFeatures(t *testing.T, papers string) {
	features, rows := take[float32](t, papers, "node_feat.npy")
	width := len(features) / rows
	table := array.Sparse{DenseCols: 2, SparseCols: width - 2}
	for id := range rows {
		row := features[id*width:][:width]
		var columns []int32
		var values []float32
		for column, value := range row[2:] {
			if value > 0 {
				columns, values = append(columns, int32(column)), append(values, value)
			}
		}
		table.Append(row[:2], columns, values)
	}
	testkit.Check(t, sparse.Save(filepath.Join(papers, sparse.Folder), &table))
}

func withTimes(t *testing.T, papers string) {
	stored := testkit.Must(npy.Open(filepath.Join(papers, "node_label.npy")))
	defer stored.Close()
	times := make([]int64, stored.Shape[0])
	for id := range times {
		times[id] = int64(id*7%30) * 24 * 3600e6
	}
	testkit.Check(t, npy.Save(filepath.Join(papers, "node_time.npy"), dtype.Int64, times, len(times)))
}

func TestEachKindOfDataTrainsOnTwoNodesAsOnOneCPU(t *testing.T) {
	const flags = brief + " --num_classes 0 --hidden_channels 4 --num_heads 2 --max_steps 3 --self_connection --neighbour_counts"
	for name, c := range map[string]struct {
		change      func(t *testing.T, papers string)
		partitioned bool
	}{
		"regression":             {withValues, false},
		"multi-label":            {withLabelSets, false},
		"counts from partitions": {func(*testing.T, string) {}, true},
		"sparse":                 {withSparseFeatures, false},
		"by time":                {withTimes, false},
	} {
		t.Run(name, func(t *testing.T) {
			path := testkit.CopyGolden(t)
			c.change(t, filepath.Join(dataset.Folder(path, "mini"), "paper"))
			two := cluster{nodes: 2, ranks: 1, paths: []string{path, path}}
			if c.partitioned {
				parts := t.TempDir()
				testkit.Check(t, data.Partition(t.Context(), data.PartitionOptions{SrcPath: path, DstPath: parts, DatasetSize: "mini", NumPartitions: 2}))
				two = cluster{nodes: 2, ranks: 1}.dealt(t, parts)
			}
			got, want := two.train(t, flags), cluster{nodes: 1, ranks: 2, paths: []string{path}}.train(t, flags+" --cpu_mode")
			got.expectLosses(t, want.losses(), 1e-4)
			score := func(j job) float64 { return *testkit.Must(rundir.ReadResult(j.out)).ValScore }
			if !(math.Abs(score(got)-score(want)) < 1e-4) {
				t.Errorf("the score is %v, not %v", score(got), score(want))
			}
		})
	}
}
