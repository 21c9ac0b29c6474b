package data_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

// chunkedGraph is a writable copy of the golden graph as DGL chunks it.
type chunkedGraph struct {
	data.ImportOptions
	t *testing.T
}

func newChunkedGraph(t *testing.T, form string) *chunkedGraph {
	return &chunkedGraph{data.ImportOptions{SrcPath: filepath.Join(testkit.Fixture(t, "chunked"), form), Path: t.TempDir(), DatasetSize: "mine"}, t}
}

func (g *chunkedGraph) run() error { return data.Import(g.t.Context(), g.ImportOptions) }

func (g *chunkedGraph) imported() (folder string) {
	g.t.Helper()
	if err := g.run(); err != nil {
		g.t.Fatal(err)
	}
	return dataset.Folder(g.Path, g.DatasetSize)
}

func (g *chunkedGraph) edit(name string, change func(text string) string) {
	g.t.Helper()
	path := filepath.Join(g.SrcPath, name)
	text, err := os.ReadFile(path)
	if err = errors.Join(err, os.WriteFile(path, []byte(change(string(text))), 0o666)); err != nil {
		g.t.Fatal(err)
	}
}

func (g *chunkedGraph) removeFeatures(types ...string) {
	g.edit("metadata.json", func(text string) string {
		var metadata map[string]any
		if err := json.Unmarshal([]byte(text), &metadata); err != nil {
			g.t.Fatal(err)
		}
		for _, name := range types {
			delete(metadata["node_data"].(map[string]any), name)
		}
		edited, _ := json.Marshal(metadata)
		return string(edited)
	})
}

func (g *chunkedGraph) save(name string, values []float32, shape ...int) {
	if err := npy.Save(filepath.Join(g.SrcPath, "node_data", name), dtype.Float32, values, shape...); err != nil {
		g.t.Fatal(err)
	}
}

func requireGoldenGraph(t *testing.T, folder string) {
	t.Helper()
	golden := testkit.Golden("mini", "processed")
	if got, want := len(digests(t, folder)), len(digests(t, golden))+1; got != want {
		t.Errorf("%d files, want %d with origin.json", got, want)
	}
	for name := range digests(t, golden) {
		gotShape, got := readNumbers(t, folder, name)
		wantShape, want := readNumbers(t, golden, name)
		if strings.HasSuffix(name, "_idx.npy") {
			slices.Sort(want) // a mask has no order
		}
		if !slices.Equal(gotShape, wantShape) || !slices.Equal(got, want) {
			t.Errorf("%s differs from the golden graph's", name)
		}
	}
}

func TestImportGivesTheGraphThatDGLChunked(t *testing.T) {
	for _, form := range []string{"csv_numpy", "parquet"} {
		t.Run(form, func(t *testing.T) { requireGoldenGraph(t, newChunkedGraph(t, form).imported()) })
	}
}

func TestImportTakesEdgesThatASpreadsheetSavedAgain(t *testing.T) {
	g := newChunkedGraph(t, "csv_numpy")
	for chunk, delimiter := range []string{",", ";", "\t"} {
		g.edit(fmt.Sprintf("edge_index/paper:cites:paper%d.txt", chunk), func(text string) string {
			return strings.NewReplacer(" ", delimiter, "\n", "\r\n").Replace("\ufeffsrc dst\n" + text + " \n")
		})
	}
	requireGoldenGraph(t, g.imported())
}

func TestImportTakesOtherNames(t *testing.T) {
	g := newChunkedGraph(t, "csv_numpy")
	g.edit("metadata.json", strings.NewReplacer(`"feat"`, `"x"`, `"label"`, `"y"`, `"val_mask"`, `"held_out"`).Replace)
	if err := g.run(); err == nil || !strings.Contains(err.Error(), `set --feature_name to one of ["held_out" "train_mask" "x" "y"]`) {
		t.Errorf("without the names: %v", err)
	}
	g.FeatureName, g.LabelName, g.ValMaskName = "x", "y", "held_out"
	requireGoldenGraph(t, g.imported())
	g.TestMaskName = "held_out"
	if sums := digests(t, g.imported()); sums["test_idx.npy"] != sums["val_idx.npy"] {
		t.Error("the test mask did not become test_idx.npy")
	}
}

func TestImportKeepsHalfPrecisionAndMissingLabels(t *testing.T) {
	g := newChunkedGraph(t, "csv_numpy")
	const oneInHalf = 0x3C00
	for chunk := range 3 {
		path := filepath.Join(g.SrcPath, fmt.Sprintf("node_data/journal/feat-%d.npy", chunk))
		if err := npy.Save(path, dtype.Float16, []uint16{oneInHalf, 0}, 1, 2); err != nil {
			t.Fatal(err)
		}
	}
	g.save("paper/label-0.npy", slices.Repeat([]float32{float32(math.NaN()), -100, 3, 0}, 10), 40, 1)
	folder := g.imported()
	if _, labels := readNumbers(t, folder, "paper/node_label.npy"); fmt.Sprint(labels[:4]) != "[-1 -1 3 0]" {
		t.Errorf("the labels begin %v", labels[:4])
	}
	info, _ := os.Stat(filepath.Join(folder, "journal/node_feat.npy"))
	if _, features := readNumbers(t, folder, "journal/node_feat.npy"); fmt.Sprint(features) != "[1 0 1 0 1 0]" || info.Size() != npy.HeaderBytes+12 {
		t.Errorf("the features are %v, in %d bytes", features, info.Size())
	}
}

func TestImportFillsMissingFeatures(t *testing.T) {
	g := newChunkedGraph(t, "csv_numpy")
	g.removeFeatures("author", "institute")
	if err := g.run(); err == nil || !strings.Contains(err.Error(), `author has no node_data "feat"; give --missing_features`) {
		t.Errorf("without the flag: %v", err)
	}
	g.MissingFeatures = "zeros"
	if shape, values := readNumbers(t, g.imported(), "author/node_feat.npy"); !slices.Equal(shape, []int{123, 24}) || slices.Min(values) != 0 || slices.Max(values) != 0 {
		t.Errorf("the zeros have the shape %v and reach %v", shape, slices.Max(values))
	}

	g.MissingFeatures = "mean"
	folder := g.imported()
	for _, r := range [][3]string{{"paper", "written_by", "author"}, {"author", "affiliated_to", "institute"}} {
		_, edges := readNumbers(t, folder, strings.Join(r[:], "__")+"/edge_index.npy")
		_, sources := readNumbers(t, folder, r[0]+"/node_feat.npy")
		shape, means := readNumbers(t, folder, r[2]+"/node_feat.npy")
		for i, got := range means {
			var sum, count float64
			for edge := range slices.Chunk(edges, 2) {
				if int(edge[1]) == i/shape[1] {
					sum, count = sum+float64(sources[int(edge[0])*shape[1]+i%shape[1]]), count+1
				}
			}
			if want := sum / max(count, 1); math.Abs(float64(got)-want) > 1e-6 {
				t.Fatalf("%s %d has the feature %v, want %v", r[2], i/shape[1], got, want)
			}
		}
	}
	if files := slices.Collect(maps.Keys(digests(t, folder))); len(files) != 16 {
		t.Errorf("scratch files are left: %v", files)
	}
}

func TestImportNamesWhatIsWrong(t *testing.T) {
	const topics = "edge_index/paper:topic:fos1.txt"
	prepend := func(line string) func(*chunkedGraph) {
		return func(g *chunkedGraph) { g.edit(topics, func(text string) string { return line + "\n" + text }) }
	}
	for want, spoil := range map[string]func(g *chunkedGraph){
		"fos1.txt, line 1: fos 12 does not exist (there are 12); each": prepend("0 12"),
		"fos1.txt, line 2: paper -1 does not exist":                    prepend("0 0\n-1 0"),
		"line 1: the id of the paper is missing or not a whole number": prepend("1.5 0"),
		"fos1.txt has 105 rows, but metadata.json gives it 104":        prepend("0 1"),
		"The ids would fit with the two columns swapped; the source type, paper, belongs in the first": func(g *chunkedGraph) {
			g.edit(topics, func(string) string { return "1 50\n2 60\n" })
		},
		"has 3 numbers, not 2; remove any other column": func(g *chunkedGraph) { g.edit(topics, func(string) string { return "0 1 2\n" }) },
		"feat-2.npy is cut short: expected 3968 bytes, found 1000": func(g *chunkedGraph) {
			g.edit("node_data/paper/feat-2.npy", func(text string) string { return text[:1000] })
		},
		"fos1.txt: no such file or directory; it should hold the edges": func(g *chunkedGraph) { os.Remove(filepath.Join(g.SrcPath, topics)) },
		"feat-1.npy, row 0: feature 23 of journal 1 is missing, NaN or too large": func(g *chunkedGraph) {
			g.save("journal/feat-1.npy", append(make([]float32, 23), float32(math.Inf(1))), 1, 24)
		},
		"label-1.npy, row 0: 0.5 is not a class":      func(g *chunkedGraph) { g.save("paper/label-1.npy", slices.Repeat([]float32{0.5}, 40)) },
		"row 0: 7 cannot stand in a mask":             func(g *chunkedGraph) { g.save("paper/val_mask-0.npy", slices.Repeat([]float32{7}, 40)) },
		`paper has no node_data "lable"; set --label`: func(g *chunkedGraph) { g.LabelName = "lable" },
		"set --src_path to the folder":                func(g *chunkedGraph) { g.SrcPath = g.Path },
	} {
		g := newChunkedGraph(t, "csv_numpy")
		spoil(g)
		if err := g.run(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
		requireNoDataSet(t, g.Path, g.DatasetSize)
	}
}

func TestImportAfterAMendedChunkRedoesOnlyWhatIsLeft(t *testing.T) {
	g := newChunkedGraph(t, "csv_numpy")
	const last, changed = "node_data/paper/feat-2.npy", "edge_index/paper:topic:fos0.txt"
	var whole string
	g.edit(last, func(text string) string { whole = text; return text[:1000] })
	if g.run() == nil {
		t.Fatal("a cut chunk was imported")
	}
	g.edit(last, func(string) string { return whole })
	g.edit(changed, func(text string) string { return text + "\n" })

	var written []string
	defer atomicfile.Inject(g.Path, func(operation, path string) error {
		if operation == "create" && filepath.Ext(path) == ".npy" {
			written = append(written, filepath.Base(filepath.Dir(path)))
		}
		return nil
	})()
	requireGoldenGraph(t, g.imported())
	g.edit(changed, func(text string) string { return text + "\n" })
	requireGoldenGraph(t, g.imported())
	if want := []string{"paper__topic__fos", "paper", "paper__topic__fos"}; !slices.Equal(written, want) {
		t.Errorf("the reruns wrote in %v, want %v", written, want)
	}
}

func TestImportDoesNotReplaceAnotherGraph(t *testing.T) {
	first, second := newChunkedGraph(t, "csv_numpy"), newChunkedGraph(t, "parquet")
	want := digests(t, first.imported())
	second.Path = first.Path
	if err := second.run(); err == nil || !strings.Contains(err.Error(), "choose another --dataset") {
		t.Errorf("over an import from another folder: %v", err)
	}
	if !maps.Equal(digests(t, dataset.Folder(first.Path, first.DatasetSize)), want) {
		t.Error("the first import was changed")
	}
}

func TestImportOnAFailingDisk(t *testing.T) {
	g := newChunkedGraph(t, "csv_numpy")
	g.removeFeatures("author")
	g.MissingFeatures = "mean"
	faulttest.Sweep(t, g.Path, func() error {
		return errors.Join(os.RemoveAll(filepath.Join(g.Path, g.DatasetSize)), g.run())
	}, func() { requireNoDataSet(t, g.Path, g.DatasetSize) })
}
