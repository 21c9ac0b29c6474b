package dataset

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

func TestEveryWayToSaveTheFilesGivesTheSameDataset(t *testing.T) {
	reference := folderAt(t, filepath.Join(testkit.Fixture(t, "reference"), "compressed"))
	forAll := func(pattern string, change func(f *folder, name string)) func(*folder) {
		return func(f *folder) {
			for _, name := range f.glob(pattern) {
				change(f, name)
			}
		}
	}
	const edges = "*/edge_index.npy"
	for name, change := range map[string]func(*folder){
		"raw labels": forAll(paperLabels, (*folder).stripHeader),
		"raw as in full": func(f *folder) {
			f.stripHeader(paperFeatures)
			f.stripHeader(authorFeatures)
			f.stripHeader(paperLabels)
		},
		"all raw":                forAll("*/node_*.npy", (*folder).stripHeader),
		"float32 labels":         func(f *folder) { f.retype(paperLabels, dtype.Float32) },
		"int32 labels, [N,1]":    func(f *folder) { all, _ := f.load(paperLabels); f.save(paperLabels, dtype.Int32, all, len(all), 1) },
		"int32 edges":            forAll(edges, func(f *folder, name string) { f.retype(name, dtype.Int32) }),
		"[2,E] edges":            forAll(edges, func(f *folder, name string) { f.transpose(name, false) }),
		"[2,E] in Fortran order": forAll(edges, func(f *folder, name string) { f.transpose(name, true) }),
		"[E,2] in Fortran order": forAll("*/*e*.npy", func(f *folder, name string) {
			if name != paperLabels {
				f.transpose(name, false)
				f.transpose(name, true)
			}
		}),
		"float64 features": forAll("*/node_feat.npy", func(f *folder, name string) { f.retype(name, dtype.Float64) }),
		"int32 seeds":      forAll("*_idx.npy", func(f *folder, name string) { f.retype(name, dtype.Int32) }),
		"seeds as slices of one .pt storage, alone and beside the .npy": func(f *folder) {
			f.write("train_idx.pt", reference.bytes("train_idx.pt"))
			f.write("val_idx.pt", reference.bytes("val_idx.pt"))
			f.remove("val_idx.npy")
		},
		"what macOS and editors leave": func(f *folder) {
			f.write("._paper__cites__paper", nil)
			f.write("a__b__notes.txt", nil)
			f.write("__MACOSX/x", nil)
		},
		"spaces and accents": func(f *folder) { f.renameTo("données [de] test") },
	} {
		t.Run(name, func(t *testing.T) {
			f := copyOfMini(t)
			change(f)
			before := f.glob("*")
			f.requireMini()
			if len(f.warnings) > 0 || !slices.Equal(before, f.glob("*")) {
				t.Errorf("it warned %q, or wrote a file", f.warnings)
			}
		})
	}
}

func TestRawFeaturesOfIGBHAre1024Wide(t *testing.T) {
	f := copyOfMini(t)
	f.renameTo("large")
	f.write(paperFeatures, make([]byte, 120*4096))
	f.write(authorFeatures, make([]byte, 123*4096))
	if types := f.open().Schema.Types; types[0].Width != 1024 || types[0].Count != 123 || types[5].Width != 1024 || types[1].Width != 24 {
		t.Errorf("got %v", types)
	}
	f.requireWarning("has 123 rows where IGBH has 116959896")
}

func TestTwoEdgesAreReadAsTheOtherRelationsAre(t *testing.T) {
	const venue = "paper__venue__conference/edge_index.npy"
	for _, byColumn := range []bool{false, true} {
		f := copyOfMini(t)
		f.save(venue, dtype.Int64, []float32{0, 1, 2, 0}, 2, 2) // fits either way
		for _, name := range f.glob("*/edge_index.npy") {
			if byColumn {
				f.transpose(name, false)
			}
		}
		if got := f.open().allEdges()["paper__venue__conference"]; !slices.Equal(got, []edge{{0, 2}, {1, 0}}) {
			t.Errorf("stored by column %v: got %v", byColumn, got)
		}
	}
}

func TestSeedsAsMasks(t *testing.T) {
	f := copyOfMini(t)
	mask := make([]float32, 120)
	mask[3], mask[119] = 1, 1
	f.remove("train_idx.npy")
	f.write("train_idx.pt", testkit.Must(os.ReadFile(testkit.Path("testdata", "formats", "pt", "mask.pt"))))
	for _, as := range []dtype.Type{dtype.Bool, dtype.Uint8} {
		f.save("val_idx.npy", as, mask)
		if d := f.open(); !slices.Equal(d.Validation, []int32{3, 119}) || len(d.Train) != 24 || d.Train[23] != 115 {
			t.Errorf("%v: got %v and %v", as, d.Train, d.Validation)
		}
	}
}

func TestNodesThatAreNotSeedsNeedNoLabel(t *testing.T) {
	f := copyOfMini(t)
	d := folderAt(t, testkit.Golden()).open()
	unlabelled := []float32{float32(math.NaN()), -1, 1 << 31}
	for id := range int32(120) {
		if !slices.Contains(d.Train, id) && !slices.Contains(d.Validation, id) {
			f.set(paperLabels, dtype.Float32, int(id), unlabelled[id%3])
		}
	}
	f.requireMini()
}

func TestBadFilesAreRefusedWithTheCause(t *testing.T) {
	firstSeed := int(folderAt(t, testkit.Golden()).open().Train[0])
	cut := func(name string, size int) func(*folder) {
		return func(f *folder) { f.write(name, f.bytes(name)[:size]) }
	}
	cutRaw := func(name string, size int) func(*folder) {
		return func(f *folder) { f.stripHeader(name); cut(name, size)(f) }
	}
	for name, c := range map[string]struct {
		change func(*folder)
		want   []string
	}{
		"cut features":             {cut(paperFeatures, 5000), []string{paperFeatures, "expected 11648 bytes, found 5000"}},
		"cut edges":                {cut(cites, 1000), []string{cites, "expected 21616 bytes, found 1000"}},
		"cut seeds":                {cut("val_idx.npy", 200), []string{"val_idx.npy", "expected 320 bytes, found 200"}},
		"raw, cut within a row":    {cutRaw(authorFeatures, 11800), []string{authorFeatures, "expected 11808 bytes, found 11800"}},
		"raw, cut to half":         {cutRaw(paperFeatures, 5760), []string{paperFeatures, "expected 11520 bytes, found 5760"}},
		"raw, cut at a row":        {cutRaw(authorFeatures, 960), []string{authorFeatures, "cut short", "found 960"}},
		"raw labels, cut":          {cutRaw(paperLabels, 400), []string{paperLabels, "expected 480 bytes, found 400"}},
		"missing edges":            {func(f *folder) { f.remove(topic) }, []string{topic + " is missing"}},
		"missing relation of IGBH": {func(f *folder) { f.renameTo("tiny"); f.remove("paper__topic__fos") }, []string{topic + " is missing", "rgat download"}},
		"missing features":         {func(f *folder) { f.remove("fos") }, []string{`"fos" has no features`, "--missing_features mean|zeros"}},
		"missing labels":           {func(f *folder) { f.remove(paperLabels) }, []string{paperLabels + " is missing"}},
		"missing seeds":            {func(f *folder) { f.renameTo("my graph"); f.remove("val_idx.npy") }, []string{"rgat split-seeds", "'my graph'"}},
		"edge out of range":        {func(f *folder) { f.set(writtenBy, dtype.Int64, 35, 402113) }, []string{writtenBy + ", row 17: author 402113 does not exist (there are 123)"}},
		"negative edge":            {func(f *folder) { f.set(cites, dtype.Int32, 8, -1) }, []string{cites + ", row 4: paper -1 does not"}},
		"edge past 32 bits":        {func(f *folder) { f.set(cites, dtype.Int64, 8, 1<<32) }, []string{"row 4: paper 4294967296 does not"}},
		"swapped columns": {func(f *folder) {
			all, shape := f.load(topic)
			slices.Reverse(all)
			f.save(topic, dtype.Int64, all, shape...)
		}, []string{topic, "would fit with the two columns swapped; the source type, paper,"}},
		"three columns":       {func(f *folder) { f.save(topic, dtype.Int64, make([]float32, 9), 3, 3) }, []string{"[E 2] or [2 E]"}},
		"integer features":    {func(f *folder) { f.retype(paperFeatures, dtype.Int64) }, []string{paperFeatures, "floats"}},
		"seed out of range":   {func(f *folder) { f.set("train_idx.npy", dtype.Int64, 5, 120) }, []string{"train_idx.npy, row 5: paper 120 does not"}},
		"negative seed":       {func(f *folder) { f.set("val_idx.npy", dtype.Int64, 0, -7) }, []string{"val_idx.npy, row 0: paper -7 does not"}},
		"short mask":          {func(f *folder) { f.save("val_idx.npy", dtype.Bool, []float32{0, 1, 1}) }, []string{"mask of 3 nodes, but there are 120"}},
		"no training seeds":   {func(f *folder) { f.save("train_idx.npy", dtype.Float64, nil) }, []string{"train_idx.npy is empty"}},
		"no validation seeds": {func(f *folder) { f.save("val_idx.npy", dtype.Bool, make([]float32, 120)) }, []string{"val_idx.npy is empty"}},
		"two sets of seeds": {func(f *folder) {
			f.write("val_idx.pt", testkit.Must(os.ReadFile(testkit.Path("testdata", "formats", "pt", "mask.pt"))))
		}, []string{"val_idx.pt hold different seeds"}},
		"too few classes": {func(f *folder) { f.Classes = 3 }, []string{paperLabels, "--num_classes 3 allows 0 to 2"}},
		"NaN on a seed":   {func(f *folder) { f.set(paperLabels, dtype.Float32, firstSeed, float32(math.NaN())) }, []string{"the label NaN", "--num_classes"}},
		"too few labels":  {func(f *folder) { f.save(paperLabels, dtype.Int64, make([]float32, 100)) }, []string{"has 100 labels", "120 rows"}},
		"no such type":    {func(f *folder) { f.Target = "papers" }, []string{"--target_type", `"paper"`}},
		"other labelling": {func(f *folder) {
			f.Classes = FewClasses
			testkit.Must(0, os.Rename(f.path(paperLabels), f.path("paper/node_label_2K.npy")))
		}, []string{"node_label_19.npy is missing", "--num_classes", "node_label_2K.npy"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := copyOfMini(t)
			c.change(f)
			f.requireRefused(c.want...)
		})
	}
}

func TestAMissingDatasetNamesThePathAndItsNeighbours(t *testing.T) {
	_, err := Open(t.Context(), Options{Path: testkit.Golden(), Name: "tiny"})
	if !errors.Is(err, ErrMissing) || !strings.Contains(err.Error(), testkit.Golden("tiny", "processed")) || !strings.HasSuffix(err.Error(), ": mini") {
		t.Errorf("got %v", err)
	}
}

func TestTheLabelFileAndTheClassesFollowEachOther(t *testing.T) {
	for _, c := range []struct {
		name, file  string
		asked, want int
	}{
		{"mine", "node_label.npy", 0, 7},
		{"mine", "node_label.npy", 19, 19},
		{"mine", "node_label_19.npy", 0, 19},
		{"mine", "node_label_2K.npy", 0, 2983},
		{"tiny", "node_label_2K.npy", 0, 2983},
		{"tiny", "node_label_19.npy", 19, 19},
	} {
		f := copyOfMini(t)
		testkit.Must(0, os.Rename(f.path(paperLabels), f.path("paper/"+c.file)))
		f.renameTo(c.name)
		f.Classes = c.asked
		if got := f.open().Classes; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestOpeningWithoutSeedsLabelsOrEdges(t *testing.T) {
	f := copyOfMini(t)
	f.SkipSeeds, f.SkipEdges = true, true
	f.remove("*_idx.npy")
	f.write(cites, npy.Header(dtype.Int64, 5, 2))
	if d := f.open(); d.Classes != 7 || d.Edges != nil || d.Train != nil {
		t.Errorf("got %d classes, edges %v, seeds %v", d.Classes, d.Edges, d.Train)
	}
	f.remove(paperLabels)
	if d := f.open(); d.Classes != 0 || d.Labels.Of(0) != -1 || d.CheckLabels(t.Context(), []int32{0}, 1) == nil {
		t.Errorf("without labels: %d classes, label %d", d.Classes, d.Labels.Of(0))
	}
}

// Whatever an array's type, shape and values, opening either refuses it or gives ids that a run can follow.
func TestNoArrayMakesOpenPanicOrPassABadID(t *testing.T) {
	f := copyOfMini(t)
	f.remove("*__[acpv]*__*")
	names := append(f.glob("*_idx.npy"), paperFeatures, authorFeatures, paperLabels, writtenBy, topic)
	rapid.Check(t, func(rt *rapid.T) {
		name := rapid.SampledFrom(names).Draw(rt, "file")
		defer f.write(name, f.bytes(name))
		shape := rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 2, 3, 120}), 0, 3).Draw(rt, "shape")
		all := make([]float32, min(array.Array{Shape: shape}.Len(), 1<<14))
		if len(all) > 0 {
			all[len(all)-1] = rapid.SampledFrom([]float32{0, 1, -1, 119, 123, 0.5, 1 << 31, float32(math.NaN())}).Draw(rt, "value")
		}
		as := rapid.SampledFrom([]dtype.Type{dtype.Int64, dtype.Uint8, dtype.Bool, dtype.Float16, dtype.Float32, dtype.Float64}).Draw(rt, "type")
		header := npy.Header(as, shape...)
		if rapid.IntRange(0, 4).Draw(rt, "raw") == 0 {
			header = nil
		}
		f.write(name, append(header, encode(as, all, 1)...))

		d, err := Open(t.Context(), f.Options)
		if err != nil {
			return
		}
		defer d.Close()
		for r, csc := range d.Edges {
			if count := d.Schema.Types[d.Schema.Relations[r].Src].Count; slices.ContainsFunc(csc.Sources, func(id int32) bool { return id < 0 || int(id) >= count }) {
				rt.Fatalf("relation %d has a source that does not exist", r)
			}
		}
		if labels := d.content()["labels"].([]int32); slices.Min(labels) < 0 || int(slices.Max(labels)) >= d.Classes {
			rt.Fatalf("the seeds have the labels %v, of %d classes", labels, d.Classes)
		}
	})
}
