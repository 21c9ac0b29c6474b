package dataset

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/testkit"
)

var papers = graph.NodeType{Name: "paper", Count: 120}

var seedLists = []string{
	"12\n0\n7\n",
	"\uFEFF12\r\n0\r\n7\r\n\r\n",
	"\xff\xfe1\x002\x00\r\x00\n\x000\x00\r\x00\n\x007\x00", // PowerShell's >
	"12\r0\r7",
	` "12", 0,7,`,
	"sep=;\nid\n12;\n0; # a comment\n\n7;\n",
	"# ids\n1.200000000000000000e+01\n0.0\n7\n",
}

func TestSeedListsAsPeopleSaveThem(t *testing.T) {
	f := folderAt(t, t.TempDir())
	for _, text := range seedLists {
		f.write("seeds.txt", []byte(text))
		if got, err := ReadSeeds(f.path("seeds.txt"), papers); err != nil || !slices.Equal(got, []int32{12, 0, 7}) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"3\nid\n":         `seeds.txt, line 2: "id" is not a number`,
		"#N/A\n3\n":       "line 1: NaN is not a node id",
		"3\n2.5\n":        "line 2: 2.5 is not a node id",
		",0\n0,12\n1,7\n": "line 2: the row has 2 fields",
		",id\n0,12\n1,7":  "has 2 columns",
		"7\n1,019\n":      "line 2: the row has 2 fields",
		"3\n\n120":        "line 3: paper 120 does not exist",
	} {
		f.write("seeds.txt", []byte(text))
		if _, err := ReadSeeds(f.path("seeds.txt"), papers); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzSeedList(f *testing.F) {
	for _, text := range seedLists {
		f.Add([]byte(text))
	}
	path := filepath.Join(f.TempDir(), "seeds.txt")
	f.Fuzz(func(t *testing.T, text []byte) {
		defer testkit.BoundAllocation(t, len(text))()
		testkit.Overwrite(t, path, text)
		seeds, _ := ReadSeeds(path, papers)
		if len(seeds) > 0 && (slices.Min(seeds) < 0 || int(slices.Max(seeds)) >= papers.Count) {
			t.Fatalf("accepted %v", seeds)
		}
	})
}

func (f *folder) split(seed int64, validationFraction float64) error {
	_, _, err := SplitSeeds(f.Context(), f.Options, Split{RandomSeed: seed, ValidationFraction: validationFraction})
	return err
}

func TestSplitOfTinyNeedsNoFiles(t *testing.T) {
	f := folderAt(t, t.TempDir())
	f.Name = "tiny"
	testkit.Must(0, f.split(42, 0.005))
	train, _ := f.load("train_idx.npy")
	validation, _ := f.load("val_idx.npy")
	if len(train) != 60_000 || len(validation) != 500 || !slices.Equal(train[:3], []float32{37542, 60279, 68544}) {
		t.Errorf("%d and %d seeds, starting %v", len(train), len(validation), train[:3])
	}
}

func TestSplitOfFullDrawsFromTheLabelledPapers(t *testing.T) {
	for classes, want := range map[int]int{0: 157_675_969, ManyClasses: 157_675_969, FewClasses: 227_130_858} {
		got, _, err := newInventory(Options{Path: t.TempDir(), Name: "full", Classes: classes}).seedCandidates()
		if err != nil || got.Count != want {
			t.Errorf("%d classes: %d papers, %v", classes, got.Count, err)
		}
	}
}

func TestSplitEqualsTorchAndSurvivesFaults(t *testing.T) {
	f := copyOfMini(t)
	old := f.open()
	faulttest.Sweep(t, f.Path, func() error { return f.draw(Split{RandomSeed: 42, ValidationFraction: 0.2, Replace: true}) }, func() {
		if d, err := Open(t.Context(), f.Options); err == nil {
			defer d.Close()
			if slices.Equal(d.Train, old.Train) != slices.Equal(d.Validation, old.Validation) {
				t.Error("new and old seeds pass for a pair")
			}
		}
	})
	// torch.randperm(120) has these at 0 and at 72.
	if d := f.open(); !slices.Equal(d.Train[:4], []int32{102, 66, 10, 7}) || !slices.Equal(d.Validation[:4], []int32{25, 75, 43, 12}) {
		t.Errorf("got %v and %v", d.Train, d.Validation)
	}
}

func TestSplitLeavesOutNodesWithoutALabel(t *testing.T) {
	f := withSets(t, Sets{})
	f.set(paperLabels, dtype.Int64, 5, -1)
	testkit.Must(0, f.split(1, 0.4))
	if d := f.open(); len(d.Train)+len(d.Validation) != 119 {
		t.Errorf("%d and %d seeds", len(d.Train), len(d.Validation))
	}
}

func TestSplitNamesTheFlagThatStopsIt(t *testing.T) {
	f := copyOfMini(t)
	_, _, tooLarge := SplitSeeds(t.Context(), f.Options, Split{ValidationFraction: 0.2, MemoryLimit: 100})
	f.Target = "movie"
	for want, err := range map[string]error{"takes 480 B; raise --memory_limit": tooLarge, "set --target_type": f.split(42, 0.2)} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
