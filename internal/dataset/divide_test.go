package dataset

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

func idRange(from, to int32) (ids []int32) {
	for id := from; id < to; id++ {
		ids = append(ids, id)
	}
	return ids
}

// withSets is the golden graph with only these seeds, as a user would write them.
func withSets(t *testing.T, given Sets) *folder {
	f := copyOfMini(t)
	f.remove("*_idx.*")
	for set, ids := range given {
		if ids != nil {
			testkit.Check(t, npy.Save(f.path(setStems[set]+".npy"), dtype.Int32, ids))
		}
	}
	return f
}

func (f *folder) draw(split Split) error {
	_, _, err := SplitSeeds(f.Context(), f.Options, split)
	return err
}

func (f *folder) sets() Sets {
	d := f.open()
	return Sets{d.Train, d.Validation, d.Test}
}

func union(sets ...[]int32) []int32 { return slices.Sorted(slices.Values(slices.Concat(sets...))) }

func TestSplitCompletesTheUsersSets(t *testing.T) {
	train, validation, test := idRange(0, 50), idRange(50, 70), idRange(80, 120)
	for _, c := range []struct {
		given Sets
		// seeds are the training and validation seeds together.
		seeds []int32
	}{
		{Sets{train, nil, test}, train},
		{Sets{train, nil, nil}, train},
		{Sets{nil, nil, test}, idRange(0, 80)},
		{Sets{nil, validation, test}, idRange(0, 80)},
	} {
		f := withSets(t, c.given)
		for seed := range int64(2) { // the second draw must respect them as well
			testkit.Check(t, f.draw(Split{RandomSeed: seed, ValidationFraction: 0.2, TestFraction: 0.15}))
			got := f.sets()
			if !slices.Equal(union(got[trainSet], got[validationSet]), c.seeds) || !slices.Equal(got[testSet], c.given[testSet]) ||
				c.given[validationSet] != nil && !slices.Equal(got[validationSet], validation) {
				t.Errorf("%v became %v", c.given, got)
			}
		}
	}
}

func TestTheUsersTrainingSeedsSurviveAnyFaultWhileTheyAreCompleted(t *testing.T) {
	train := idRange(0, 50)
	f := withSets(t, Sets{train})
	faulttest.Sweep(t, f.Path, func() error { return f.draw(OwnShares.Split()) }, nil)
	if got := testkit.Must(ReadSplit(f.path(""), originalTrain, papers)); !slices.Equal(got, train) {
		t.Errorf("the copy holds %v", got)
	}
}

func TestSplitReplacesTheUsersSeedsOnlyWhenTold(t *testing.T) {
	given := Sets{idRange(0, 50), idRange(50, 70)}
	f, split := withSets(t, given), OwnShares.Split()
	if err := f.draw(split); err == nil || !strings.Contains(err.Error(), "--replace") || !slices.Equal(f.sets()[trainSet], given[trainSet]) {
		t.Errorf("got %v, and the seeds %v", err, f.sets())
	}
	split.Replace = true
	testkit.Check(t, f.draw(split))
	if got := f.sets(); !slices.Equal(union(got[:]...), idRange(0, 120)) {
		t.Errorf("got %v", got)
	}
}

func TestSeedsThatWereEditedAfterTheDrawAreTheUsers(t *testing.T) {
	f := withSets(t, Sets{})
	testkit.Check(t, f.split(1, 0.2))
	testkit.Check(t, npy.Save(f.path("val_idx.npy"), dtype.Int32, idRange(0, 5)))
	testkit.Check(t, f.split(2, 0.2))
	if got := f.sets(); !slices.Equal(got[validationSet], idRange(0, 5)) {
		t.Errorf("got %v", got)
	}
}

func TestSetsThatOverlapAreRefused(t *testing.T) {
	for want, given := range map[string]Sets{
		"training and validation seeds overlap: 2 nodes": {idRange(0, 52), idRange(50, 70)},
		"training and test seeds overlap: 1 nodes":       {idRange(0, 50), idRange(50, 70), {80, 49}},
		"validation and test seeds overlap: 1 nodes":     {idRange(0, 50), idRange(50, 70), {69}},
	} {
		withSets(t, given).requireRefused(want)
	}
}

func TestRepeatedSeedsCountOnce(t *testing.T) {
	got := withSets(t, Sets{{3, 1, 3, 2, 1}, {7, 7}, {9, 8, 9}}).sets()
	if want := (Sets{{3, 1, 2}, {7}, {9, 8}}); !slices.EqualFunc(got[:], want[:], slices.Equal) {
		t.Errorf("got %v", got)
	}
}

// tableOf writes the labels and ids of a table's rows.
func tableOf(t *testing.T, rows []int) *folder {
	f := folderAt(t, t.TempDir())
	var ids strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&ids, "n%d\n", row)
	}
	f.write("item/"+naming.NodeIDsFile, []byte(ids.String()))
	f.save("item/node_label.npy", dtype.Int64, make([]float32, len(rows)))
	return f
}

// setOfEachRow fails if a row is in two sets.
func (f *folder) setOfEachRow(rows []int) map[int]int {
	setOf := map[int]int{}
	for set, stem := range setStems {
		for _, id := range testkit.Must(ReadSplit(f.path(""), stem, graph.NodeType{Name: "item", Count: len(rows)})) {
			if _, twice := setOf[rows[id]]; twice {
				f.Fatalf("row %d is in two sets", rows[id])
			}
			setOf[rows[id]] = set
		}
	}
	return setOf
}

func TestRowsKeepTheirSetsThroughANewImport(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		someRows := rapid.SliceOfNDistinct(rapid.IntRange(0, 60), 40, 60, rapid.ID)
		oldRows, newRows := someRows.Draw(rt, "old"), someRows.Draw(rt, "new")
		split := rapid.SampledFrom([]Split{OwnShares.Split(), {ValidationFraction: 0.4}}).Draw(rt, "split")
		old, imported := tableOf(t, oldRows), tableOf(t, newRows)
		testkit.Check(t, old.draw(split))
		testkit.Must(CarrySeeds(old.path(""), imported.path("")))
		before, after := old.setOfEachRow(oldRows), imported.setOfEachRow(newRows)
		for _, row := range newRows {
			was, wasPlaced := before[row]
			if is, isPlaced := after[row]; wasPlaced && (!isPlaced || is != was) || !slices.Contains(oldRows, row) && !isPlaced {
				rt.Fatalf("row %d: the sets were %v, and are %v", row, before, after)
			}
		}
	})
}

func TestTheRecordOfADrawOfVersion1IsRead(t *testing.T) {
	if drawn := readDrawn(testkit.Path("testdata", "formats", "split_v1")); drawn.Details != OwnShares || len(drawn.Files) != 3 {
		t.Errorf("got %+v", drawn)
	}
}
