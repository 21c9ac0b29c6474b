package dataset

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/testkit"
)

func (f *folder) requireMapped(d *Dataset, layout Layout) {
	f.Helper()
	indices := d.mapped[string(layout)+"/paper__cites__paper/indices.npy"]
	if len(indices.Data) == 0 || len(d.mapped[cites].Data) > 0 {
		f.Errorf("the edges do not come from %s alone", layout)
	}
}

func TestConvertedFormsSurviveCopyingAndTheLossOfTheirSources(t *testing.T) {
	t.Parallel()
	for layout, featureType := range map[Layout]dtype.Type{CSC: dtype.Float16, CSR: dtype.Float8} {
		f := copyOfMini(t)
		testkit.Must(f.compress(layout))
		testkit.Must(0, f.convert(featureType))
		copied := folderAt(t, t.TempDir())
		testkit.Must(0, os.CopyFS(copied.Path, os.DirFS(f.Path)))
		want, _ := f.load(paperFeatures)

		for _, lost := range []string{"nothing", topic, "*/node_feat.npy", "*__*"} {
			copied.remove(lost)
			d := copied.requireMini()
			copied.requireMapped(d, layout)
			tolerance := map[dtype.Type]float64{dtype.Float16: 1e-3, dtype.Float8: 0.07}[featureType]
			close := func(a, b float32) bool { return math.Abs(float64(a-b)) <= tolerance*(math.Abs(float64(b))+0.01) }
			if d.Features[5].Type != featureType || !slices.EqualFunc(values(d.Features[5]), want, close) {
				t.Errorf("without %s: the %v features differ", lost, d.Features[5].Type)
			}
			if written := testkit.Must(copied.compress(layout)); written != 0 {
				t.Errorf("without %s: a rerun wrote %d relations", lost, written)
			}
		}
	}
}

func TestTheWantedFormIsTaken(t *testing.T) {
	t.Parallel()
	f := copyOfMini(t)
	f.Layout = CSC
	f.requireMini()
	f.requireWarning("on the clock; to do it once: rgat compress-graph")

	testkit.Must(f.compress(CSC))
	testkit.Must(f.compress(CSR))
	testkit.Must(0, f.convert(dtype.Float8))
	testkit.Must(0, f.convert(dtype.Float16))
	for wanted, want := range map[dtype.Type]dtype.Type{0: dtype.Float16, dtype.Float32: dtype.Float32, dtype.Float8: dtype.Float8} {
		if f.FeatureType = wanted; f.open().Features[0].Type != want {
			t.Errorf("asked for %v, got %v", wanted, f.open().Features[0].Type)
		}
	}
	for wanted, want := range map[Layout]Layout{"": CSC, CSC: CSC, CSR: CSR} {
		f.Layout = wanted
		f.requireMapped(f.open(), want)
	}
}

func TestStaleOrForeignFormsAreRefusedWithTheCommandThatRebuildsThem(t *testing.T) {
	t.Parallel()
	const graphCommand, featureCommand = "--dataset_size mini --layout CSC", "--dataset_size mini --feature_dtype fp16"
	const indices = "CSC/paper__topic__fos/indices.npy"
	converted := copyOfMini(t)
	testkit.Must(converted.compress(CSC))
	testkit.Must(0, converted.convert(dtype.Float16))
	for name, c := range map[string]struct {
		change func(*folder)
		want   []string
	}{
		"one edge changed":    {func(f *folder) { f.set(topic, dtype.Int64, 0, 119) }, []string{topic + " has changed", graphCommand}},
		"one feature changed": {func(f *folder) { f.set(paperFeatures, dtype.Float32, 9, 3) }, []string{paperFeatures + " has changed", featureCommand}},
		"a relation added": {func(f *folder) { f.write("paper__about__fos/edge_index.npy", f.bytes(topic)) },
			[]string{"lacks the relation fos__rev_about__paper", graphCommand}},
		"nodes added": {func(f *folder) {
			f.save("fos/node_feat.npy", dtype.Float32, make([]float32, 13*24), 13, 24)
			f.remove("fos/*fp16*")
		}, []string{"was made for 12 and 120 nodes", graphCommand}},
		"ids cut short":   {func(f *folder) { f.write(indices, f.bytes(indices)[:500]) }, []string{"expected 1380 bytes, found 500", graphCommand}},
		"ids missing":     {func(f *folder) { f.remove(indices) }, []string{indices + " is missing", graphCommand}},
		"ids damaged":     {func(f *folder) { f.set(indices, dtype.Int32, 0, 119) }, []string{indices + " is damaged", graphCommand}},
		"another's table": {func(f *folder) { f.write("journal/node_feat_fp16.npy", f.bytes("institute/node_feat_fp16.npy")) }, []string{"another data set", featureCommand}},
		"the graph of other types": {func(f *folder) {
			f.remove("CSC")
			testkit.Must(0, os.CopyFS(f.path("CSC"), os.DirFS(testkit.Path("testdata", "formats", "converted_v1", "processed", "CSC"))))
		}, []string{"another data set", graphCommand}},
		"a later version": {func(f *folder) {
			f.write("CSC/manifest.json", bytes.Replace(f.bytes("CSC/manifest.json"), []byte(`"version": 1`), []byte(`"version": 2`), 1))
		}, []string{"has version 2", graphCommand}},
	} {
		t.Run(name, func(t *testing.T) {
			f := folderAt(t, t.TempDir())
			testkit.Must(0, os.CopyFS(f.Path, os.DirFS(converted.Path)))
			c.change(f)
			f.requireRefused(append(c.want, "Rebuild it: rgat compress-graph --path")...)

			if written := testkit.Must(f.compress(CSC)); written > 2 && name != "the graph of other types" {
				t.Errorf("the rerun wrote %d relations", written)
			}
			testkit.Must(0, f.convert(dtype.Float16))
			rebuilt := f.open().allEdges()
			if f.Layout = COO; !reflect.DeepEqual(rebuilt, f.open().allEdges()) {
				t.Error("the rebuilt graph differs from its source")
			}
		})
	}
}

func TestARebuildNeverDropsARelationWhoseSourceIsGone(t *testing.T) {
	t.Parallel()
	f := copyOfMini(t)
	testkit.Must(f.compress(CSC))
	f.remove("paper__cites__paper")
	f.set(topic, dtype.Int64, 0, 119)
	testkit.Must(f.compress(CSC))
	if got := len(f.open().Schema.Relations); got != 11 {
		t.Errorf("%d relations are left", got)
	}
}

func TestTheReferencesFormsAreComparedWithTheirSources(t *testing.T) {
	t.Parallel()
	reference := filepath.Join(testkit.Fixture(t, "reference"), "compressed")
	f := copyOfMini(t)
	f.remove(paperLabels)
	testkit.Must(0, os.CopyFS(f.Path, os.DirFS(reference)))
	f.requireMini()

	f.set(cites, dtype.Int64, 1, 6)
	f.requireRefused("CSC is out of date", "--layout CSC")
	f.set(paperFeatures, dtype.Float32, 0, 9)
	f.requireRefused("paper/node_feat_fp16.pt was not made from", "--feature_dtype fp16")
}

func TestTheReferencesCSRIsMappedAsTheCSCOfTheReverse(t *testing.T) {
	t.Parallel()
	f := folderAt(t, filepath.Join(testkit.Fixture(t, "reference"), "compressed"))
	testkit.Must(0, os.Mkdir(f.path("CSR"), 0o777))
	for _, l := range testkit.Must(linksIn(f.path("CSC"))) {
		mirror := l.reverse()
		if l.src == l.dst {
			mirror = l
		}
		testkit.Must(0, os.Rename(f.path("CSC/"+l.String()), f.path("CSR/"+mirror.String())))
	}
	for _, csc := range f.requireMini().Edges {
		if csc.WideSources == nil {
			t.Error("a relation was copied")
		}
	}
	testkit.Must(f.compress(CSC))
	f.requireMapped(f.requireMini(), CSC)
}

func TestAFailedConversionNeverPassesForWhole(t *testing.T) {
	t.Parallel()
	f := copyOfMini(t)
	f.remove("*__[apvw]*__*")
	want := f.open().allEdges()
	faulttest.Sweep(t, f.Path, func() error {
		f.remove("CSC", "*/*fp16*")
		if _, err := f.compress(CSC); err != nil {
			return err
		}
		return f.convert(dtype.Float16)
	}, func() {
		if !reflect.DeepEqual(f.open().allEdges(), want) {
			t.Error("the graph differs after a failed conversion")
		}
	})
}

// The stored folder has two users and three items: CSC, fp16 and fp8 features, and none of their sources.
func TestVersion1StillOpens(t *testing.T) {
	t.Parallel()
	f := folderAt(t, testkit.Path("testdata", "formats"))
	f.Name, f.Target = "converted_v1", "user"
	want := map[string][]edge{"user__likes__item": {{0, 1}, {2, 0}, {2, 1}}, "item__rev_likes__user": {{0, 2}, {1, 0}, {1, 2}}}
	for _, f.FeatureType = range []dtype.Type{dtype.Float16, dtype.Float8} {
		d := f.open()
		if table := d.Features[1]; !reflect.DeepEqual(d.allEdges(), want) || table.Type != f.FeatureType || !slices.Equal(values(table), []float32{1, -2, 0.5, 4}) {
			t.Errorf("got %v, and %v features %v", d.allEdges(), table.Type, values(table))
		}
	}
}

func FuzzConvertedForms(f *testing.F) {
	o := Options{Path: f.TempDir(), Name: "converted_v1", Target: "user", AddReverse: true, Threads: 1, FeatureType: dtype.Float8}
	root := Folder(o.Path, o.Name)
	testkit.Must(0, os.CopyFS(root, os.DirFS(Folder(testkit.Path("testdata", "formats"), o.Name))))
	names := []string{"CSC/manifest.json", "CSC/user__likes__item/manifest.json", "user/node_feat_fp8.json", "user/node_label.npy", "train_idx.npy"}
	var sound [][]byte
	for i, name := range names {
		sound = append(sound, testkit.Must(os.ReadFile(filepath.Join(root, name))))
		f.Add(uint8(i), sound[i])
	}
	f.Fuzz(func(t *testing.T, which uint8, content []byte) {
		defer testkit.BoundAllocation(t, len(content))()
		i := int(which) % len(names)
		defer testkit.Overwrite(t, filepath.Join(root, names[i]), sound[i])
		testkit.Overwrite(t, filepath.Join(root, names[i]), content)
		d, err := Open(t.Context(), o)
		if err != nil {
			return
		}
		defer d.Close()
		if labels := d.content()["labels"].([]int32); int(slices.Max(labels)) >= d.Classes || !(d.Features[d.Target].Scale > 0) {
			t.Fatalf("accepted the labels %v of %d classes, and the scale %v", labels, d.Classes, d.Features[d.Target].Scale)
		}
	})
}
