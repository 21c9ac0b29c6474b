package dataset

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

// datedShop is stored in the first version of the times and of both other kinds of label. Its three users have
// the times 50, none and 10 and a number each, and its two items have sets of labels. Edges are (source, destination, time):
// user__buys__item has (0,0,20), (1,0,5), (2,0,none) and (2,1,30), and user__knows__user has (0,1,60), (2,2,1) and (2,1,none).
func datedShop(target string) Options {
	return Options{Path: "../../testdata/formats", Name: "dated_v1", Target: target, AddReverse: true}
}

func TestEdgesAreSortedByTheLaterOfTheirOwnAndTheirSourcesTime(t *testing.T) {
	d := testkit.Must(Open(t.Context(), datedShop("user")))
	defer d.Close()
	const none = graph.NoTime
	want := map[string]graph.DatedEdges{
		"item__rev_buys__user": {CSC: graph.CSC{Offsets: []int64{0, 1, 2, 4}, Sources: []int32{0, 0, 0, 1}}, Times: []int64{20, 5, none, 30}},
		"user__buys__item":     {CSC: graph.CSC{Offsets: []int64{0, 3, 4}, Sources: []int32{1, 2, 0, 2}}, Times: []int64{5, 10, 50, 30}},
		"user__knows__user":    {CSC: graph.CSC{Offsets: []int64{0, 1, 3, 4}, Sources: []int32{1, 2, 0, 1}}, Times: []int64{60, 10, 60, none}},
	}
	for r := range d.Schema.Relations {
		name, got := d.Schema.RelationName(r, "__"), d.Timeline.Relations[r]
		if w := want[name]; !slices.Equal(got.Offsets, w.Offsets) || !slices.Equal(got.Sources, w.Sources) || !slices.Equal(got.Times, w.Times) {
			t.Errorf("%s is %v", name, got)
		}
	}
}

func TestNumbersAreReadAsLabels(t *testing.T) {
	d := testkit.Must(Open(t.Context(), datedShop("user")))
	defer d.Close()
	if d.Labels.Kind != Values || d.Classes != 1 || d.Labels.Value(0) != -2.5 || d.Labels.Of(0) != 0 || d.Labels.Of(2) != -1 {
		t.Errorf("got %+v", d.Supervision)
	}
}

func TestSetsAreReadAsLabels(t *testing.T) {
	d := testkit.Must(Open(t.Context(), datedShop("item")))
	defer d.Close()
	row := make([]float32, 3)
	if d.Labels.ReadFloat32(row, 1); d.Labels.Kind != LabelSets || d.Classes != 3 || !slices.Equal(row, []float32{0, 1, 1}) || d.Timeline != nil {
		t.Errorf("got %v of %+v", row, d.Supervision)
	}
}

func replaceIn[T hostmem.Number](name string, elements dtype.Type, values []T, shape ...int) func(root string) error {
	return func(root string) error { return npy.Save(filepath.Join(root, name), elements, values, shape...) }
}

func TestUnsoundTimesAndTargetsAreNamed(t *testing.T) {
	for _, c := range []struct {
		target, want string
		damage       func(root string) error
	}{
		{"user", "node_time.npy holds 2 values", replaceIn("user/"+NodeTimeFile, dtype.Int64, []int64{1, 2})},
		{"user", "edge_time.npy holds 3 values of", replaceIn("user__knows__user/"+EdgeTimeFile, dtype.Float32, []float32{1, 2, 3})},
		{"user", "row 1: this seed has no label", replaceIn("user/"+ValuesFile, dtype.Float64, []float64{1, math.NaN(), 3})},
		{"user", "row 0: this seed's value is infinite", replaceIn("user/"+ValuesFile, dtype.Float64, []float64{math.Inf(1), 2, 3})},
		{"item", "row 1: column 1 holds 2", replaceIn("item/"+LabelSetsFile, dtype.Int8, []int8{0, 1, 1, 2}, 2, 2)},
	} {
		o := datedShop(c.target)
		copied := t.TempDir()
		testkit.Check(t, os.CopyFS(filepath.Join(copied, o.Name), os.DirFS(filepath.Join(o.Path, o.Name))))
		o.Path = copied
		testkit.Check(t, c.damage(Folder(o.Path, o.Name)))
		if _, err := Open(t.Context(), o); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
