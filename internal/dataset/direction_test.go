package dataset

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/testkit"
)

// withCitations is the golden graph with other citations, as source and destination.
func withCitations(t *testing.T, citations [][2]int) *folder {
	f := copyOfMini(t)
	var flat []float32
	for _, citation := range citations {
		flat = append(flat, float32(citation[0]), float32(citation[1]))
	}
	f.save(cites, dtype.Int64, flat, len(citations), 2)
	return f
}

func sortedEdges(edges []edge) []edge {
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
	return edges
}

func TestLoopsAndDirectionsAreTheSameFromEveryStoredForm(t *testing.T) {
	id := rapid.IntRange(0, 119)
	someCitations := rapid.SliceOfN(rapid.Custom(func(rt *rapid.T) [2]int { return [2]int{id.Draw(rt, "src"), id.Draw(rt, "dst")} }), 3, 30)
	for example := range 6 {
		citations := append(someCitations.Example(example), [2]int{5, 77})
		want := map[string][]edge{}
		for _, c := range citations {
			forth, back := edge{int32(c[1]), int32(c[0])}, edge{int32(c[0]), int32(c[1])}
			want["fwd_cites"], want["rev_cites"] = append(want["fwd_cites"], forth), append(want["rev_cites"], back)
			if forth != back {
				want["cites"] = append(want["cites"], forth, back)
			}
		}
		for _, node := range idRange(0, 120) {
			want["cites"] = append(want["cites"], edge{node, node}, edge{node, node})
		}
		f := withCitations(t, citations)
		f.AllLoops = true
		if layout := []Layout{COO, CSC, CSR}[example%3]; layout != COO {
			f.keepsDirection = true
			testkit.Must(f.compress(layout))
			f.remove("*/edge_index.npy")
		}
		for name, edges := range want {
			f.Directed = name != "cites"
			if got := f.open().allEdges()["paper__"+name+"__paper"]; !slices.Equal(got, sortedEdges(edges)) {
				t.Errorf("example %d, %s: got %v, want %v", example, name, got, edges)
			}
		}
	}
}

func TestDirectionTellsHowEdgesAreListed(t *testing.T) {
	for want, citations := range map[Direction][][2]int{
		Symmetric: {{1, 2}, {4, 4}, {2, 1}},
		Ordered:   {{1, 2}, {1, 3}, {2, 3}},
		OneWay:    {{1, 2}, {2, 3}, {3, 1}},
	} {
		if got := testkit.Must(withCitations(t, citations).open().Direction(t.Context())); got != want {
			t.Errorf("%v: got %v, want %v", citations, got, want)
		}
	}
}

func TestDigestsNameWhatHasChanged(t *testing.T) {
	for name, kind := range map[string]dtype.Type{paperFeatures: dtype.Float32, paperLabels: dtype.Int64, writtenBy: dtype.Int64} {
		f := copyOfMini(t)
		before := f.open().Digests
		all, _ := f.load(name)
		f.set(name, kind, 3, float32((int(all[3])+8)%7))
		if got := before.Changed(f.open().Digests); !slices.Equal(got, []string{name}) {
			t.Errorf("got %q, want %q", got, name)
		}
	}
}

func TestConvertedCopiesKeepTheDigestsOfDeletedOriginals(t *testing.T) {
	before, f := copyOfMini(t).open().Digests, copyOfMini(t)
	f.set(paperFeatures, dtype.Float32, 3, 0.5)
	testkit.Check(t, f.convert(dtype.Float16))
	f.remove("*/node_feat.npy")
	if got := before.Changed(f.open().Digests); !slices.Equal(got, []string{paperFeatures}) {
		t.Errorf("got %q", got)
	}
}

func TestAnEditOfAnyRowIsNoticedBehindTheReferencesCopy(t *testing.T) {
	f := copyOfMini(t)
	_, shape := f.load(paperFeatures)
	copied := f.path("paper/" + referenceFeatures)
	testkit.Check(t, atomicfile.Copy(copied, filepath.Join(Folder(testkit.Fixture(t, "reference")+"/compressed", "mini"), "paper", referenceFeatures)))
	testkit.Check(t, os.Chtimes(copied, time.Time{}, time.Unix(0, 1)))
	f.FeatureType = dtype.Float16
	f.open()
	f.set(paperFeatures, dtype.Float32, shape[1], 9) // a row between two of those that are always compared
	f.requireRefused("was not made from")
}
