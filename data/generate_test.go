package data_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

func generateOptions(t *testing.T, papers int) data.GenerateOptions {
	return data.GenerateOptions{Path: t.TempDir(), DatasetSize: "made", Papers: papers, Dim: 23, NumClasses: 7, ValidationFrac: 0.1}
}

func generated(t *testing.T, o data.GenerateOptions) (folder string) {
	t.Helper()
	if err := data.Generate(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(o.Path, o.DatasetSize, "processed")
}

// digests maps the name of each file under folder to a hash of its bytes.
func digests(t *testing.T, folder string) map[string]string {
	t.Helper()
	sums := map[string]string{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		bytes, err := os.ReadFile(filepath.Join(folder, name))
		sums[name] = fmt.Sprintf("%x", sha256.Sum256(bytes))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return sums
}

// readNumbers returns an .npy file's shape, and its elements in C order.
func readNumbers(t *testing.T, folder, name string) (shape []int, values []float32) {
	t.Helper()
	a, err := npy.Open(filepath.Join(folder, name))
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	values = make([]float32, a.Len())
	a.ReadFloat32(values, 0)
	return a.Shape, values
}

func requireNoDataSet(t *testing.T, path, size string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(path, size, "processed")); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("an unfinished run left a data set (%v)", err)
	}
}

// The golden graph is what the Python generator gives for 120 papers.
func TestGenerateHasTheShapeOfThePythonGenerator(t *testing.T) {
	o := generateOptions(t, 120)
	o.Dim = 24
	folder, golden := generated(t, o), testkit.Golden("mini", "processed")
	for name := range digests(t, golden) {
		got, _ := readNumbers(t, folder, name)
		want, _ := readNumbers(t, golden, name)
		slack := 0
		if strings.Contains(name, "edge_index") {
			slack = want[0] / 10 // repeats are dropped, and their number is random
		}
		if name != "val_idx.npy" && (max(got[0]-want[0], want[0]-got[0]) > slack || !slices.Equal(got[1:], want[1:])) {
			t.Errorf("%s has the shape %v, want %v", name, got, want)
		}
	}
}

func TestGenerateGivesTheSameBytesOnAnyThreads(t *testing.T) {
	var first map[string]string
	for _, threads := range []int{1, 2, 7} {
		o := generateOptions(t, 30_000)
		o.Threads = threads
		sums := digests(t, generated(t, o))
		if first == nil {
			first = sums
		}
		if !maps.Equal(sums, first) {
			t.Errorf("%d threads give other files than one", threads)
		}
	}
}

func TestGeneratedLabelsFollowNeighboursMoreThanFeatures(t *testing.T) {
	o := generateOptions(t, 20_000)
	folder := generated(t, o)
	_, labels := readNumbers(t, folder, "paper/node_label.npy")
	_, features := readNumbers(t, folder, "paper/node_feat.npy")
	_, edges := readNumbers(t, folder, "paper__cites__paper/edge_index.npy")
	if degree := float64(len(edges)/2) / float64(o.Papers); math.Abs(degree-13.8) > 0.1 {
		t.Errorf("a paper cites %.2f others, want 13.8", degree)
	}

	row := func(table []float32, id float32) []float32 { return table[int(id)*o.Dim:][:o.Dim] }
	add := func(sum, values []float32, weight float32) {
		for i := range sum {
			sum[i] += weight * values[i]
		}
	}
	centres, neighbours := make([]float32, o.NumClasses*o.Dim), make([]float32, len(features))
	degrees := make([]float32, o.Papers)
	for id, label := range labels {
		add(row(centres, label), row(features, float32(id)), float32(o.NumClasses)/float32(o.Papers))
	}
	for edge := range slices.Chunk(edges, 2) {
		degrees[int(edge[0])]++
		degrees[int(edge[1])]++
	}
	for edge := range slices.Chunk(edges, 2) {
		add(row(neighbours, edge[0]), row(features, edge[1]), 2/degrees[int(edge[0])])
		add(row(neighbours, edge[1]), row(features, edge[0]), 2/degrees[int(edge[1])])
	}
	accuracy := func(table []float32) float64 {
		correct := 0
		for id, label := range labels {
			distances := make([]float32, o.NumClasses)
			for class := range distances {
				for i, centre := range row(centres, float32(class)) {
					difference := row(table, float32(id))[i] - centre
					distances[class] += difference * difference
				}
			}
			if distances[int(label)] == slices.Min(distances) {
				correct++
			}
		}
		return float64(correct) / float64(o.Papers)
	}
	if own, theirs := accuracy(features), accuracy(neighbours); own < 0.3 || own > 0.7 || theirs < 0.85 {
		t.Errorf("the nearest class centre is right for %.2f of papers, and for %.2f of their neighbours' means", own, theirs)
	}
}

func TestGeneratedSeedsAreDistinctPapers(t *testing.T) {
	folder := generated(t, generateOptions(t, 1000))
	_, train := readNumbers(t, folder, "train_idx.npy")
	_, validation := readNumbers(t, folder, "val_idx.npy")
	seeds := slices.Compact(slices.Sorted(slices.Values(slices.Concat(train, validation))))
	if len(train) != 600 || len(validation) != 100 || len(seeds) != 700 || seeds[0] < 0 || seeds[699] >= 1000 {
		t.Errorf("%d training and %d validation seeds, of which %d are distinct", len(train), len(validation), len(seeds))
	}
}

func TestGenerateInHalfPrecisionRoundsTheSameFeatures(t *testing.T) {
	o := generateOptions(t, 100)
	_, want := readNumbers(t, generated(t, o), "author/node_feat.npy")
	o.FeatureDType = "fp16"
	_, got := readNumbers(t, generated(t, o), "author/node_feat.npy")
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) <= 0.002 }
	if slices.Equal(got, want) || !slices.EqualFunc(got, want, near) {
		t.Error("the fp16 features are not the fp32 ones, rounded")
	}
}

func TestGenerateReplacesOnlyItsOwn(t *testing.T) {
	o := generateOptions(t, 100)
	folder := generated(t, o)
	want := digests(t, folder)

	remove := atomicfile.Inject(o.Path, func(string, string) error { return errors.New("a whole graph was written again") })
	generated(t, o)
	remove()
	if err := os.Truncate(filepath.Join(folder, "val_idx.npy"), 10); err != nil {
		t.Fatal(err)
	}
	if !maps.Equal(digests(t, generated(t, o)), want) {
		t.Error("a cut file was not made again")
	}
	o.NumClasses = 19
	if files := digests(t, generated(t, o)); files["paper/node_label.npy"] != "" || files["paper/node_label_19.npy"] == "" {
		t.Errorf("the earlier graph was not replaced: %v", files)
	}

	o.Path, o.DatasetSize = testkit.CopyGolden(t), "mini"
	if err := data.Generate(t.Context(), o); err == nil || !strings.Contains(err.Error(), "not made by rgat generate") {
		t.Errorf("over another data set: %v", err)
	}
	if !maps.Equal(digests(t, filepath.Join(o.Path, "mini", "processed")), digests(t, testkit.Golden("mini", "processed"))) {
		t.Error("the other data set was changed")
	}
}

func TestGenerateKeepsWhatAStoppedRunFinished(t *testing.T) {
	o := generateOptions(t, 100)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var featureFiles atomic.Int64
	defer atomicfile.Inject(o.Path, func(operation, path string) error {
		if operation == "create" && strings.HasSuffix(path, "node_feat.npy") {
			featureFiles.Add(1)
		}
		if strings.HasSuffix(path, "edge_index.npy") {
			stop()
		}
		return nil
	})()
	if err := data.Generate(ctx, o); !errors.Is(err, context.Canceled) {
		t.Fatalf("the stopped run returned %v", err)
	}
	requireNoDataSet(t, o.Path, o.DatasetSize)
	if !maps.Equal(digests(t, generated(t, o)), digests(t, generated(t, generateOptions(t, 100)))) || featureFiles.Load() != 6 {
		t.Errorf("the rerun differs from an unbroken run, or wrote features again (%d files in all)", featureFiles.Load())
	}
}

func TestGenerateOnAFailingDisk(t *testing.T) {
	o := generateOptions(t, 10)
	faulttest.Sweep(t, o.Path, func() error {
		if err := os.RemoveAll(filepath.Join(o.Path, o.DatasetSize)); err != nil {
			t.Fatal(err)
		}
		return data.Generate(t.Context(), o)
	}, func() { requireNoDataSet(t, o.Path, o.DatasetSize) })

	o.Papers, o.Dim, o.NumClasses = 2_000_000_000, 1<<20, 2
	stopped, stop := context.WithCancel(t.Context())
	stop() // so that a broken guard does not fill the disk
	if err := data.Generate(stopped, o); err == nil || !strings.Contains(err.Error(), "free some space") {
		t.Errorf("a graph of petabytes: %v", err)
	}
}

func TestGenerateRefusesWrongCalls(t *testing.T) {
	for flag, spoil := range map[string]func(*data.GenerateOptions){
		"--papers":          func(o *data.GenerateOptions) { o.Papers = 1 << 31 },
		"--dim":             func(o *data.GenerateOptions) { o.Dim = 0 },
		"--num_classes":     func(o *data.GenerateOptions) { o.NumClasses = 1 << 40 },
		"--validation_frac": func(o *data.GenerateOptions) { o.ValidationFrac = math.NaN() },
		"--feature_dtype":   func(o *data.GenerateOptions) { o.FeatureDType = "int8" },
		"--dataset":         func(o *data.GenerateOptions) { o.DatasetSize = "../elsewhere" },
	} {
		o := generateOptions(t, 100)
		spoil(&o)
		if err := data.Generate(t.Context(), o); !usage.Is(err) || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
