package data_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

// requireVerified requires the outcome, and that what verify printed matches each pattern.
func requireVerified(t *testing.T, path, name string, sound bool, patterns ...string) {
	t.Helper()
	var output bytes.Buffer
	err := data.Verify(t.Context(), data.VerifyOptions{Path: path, DatasetSize: name, Output: &output, Progress: &output})
	if (err == nil) != sound {
		t.Fatalf("got %v, after:\n%s", err, &output)
	}
	if err != nil {
		output.WriteString(err.Error())
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(strings.ReplaceAll(pattern, " ", " +")).Match(output.Bytes()) {
			t.Errorf("nothing matches %q in:\n%s", pattern, &output)
		}
	}
}

// overwrite replaces elements of one of the golden graph's .npy files.
func overwrite[T hostmem.Number](t *testing.T, path, name string, at int, values ...T) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(dataset.Folder(path, "mini"), name), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	raw := hostmem.As[byte](values)
	if _, err := file.WriteAt(raw, int64(npy.HeaderBytes+at*len(raw)/len(values))); err != nil {
		t.Fatal(err)
	}
}

func TestVerifyPassesEveryFormOfTheGoldenGraph(t *testing.T) {
	path := testkit.CopyGolden(t)
	for layout, precision := range map[string]string{"CSC": "fp16", "CSR": "fp8"} {
		if err := data.CompressGraph(t.Context(), data.CompressGraphOptions{Path: path, DatasetSize: "mini", Layout: layout, FeatureDType: precision}); err != nil {
			t.Fatal(err)
		}
	}
	if err := data.Partition(t.Context(), data.PartitionOptions{SrcPath: path, DstPath: path, DatasetSize: "mini", NumPartitions: 3}); err != nil {
		t.Fatal(err)
	}
	requireVerified(t, path, "mini", true, "paper 24 × fp32 120 ok", "paper 24 × fp16 120 ok", "paper 24 × fp8 120 ok",
		"cites__paper edges 2,844 ok", "cites__paper CSC 2,844 ok", "cites__paper CSR 2,844 ok", "seeds validation 24 ok",
		"part 2: paper", "all parts .* 4,198 ok", "faults: 0, warnings: 0")

	for _, name := range []string{"mini", "mini-partitions/part0"} {
		if err := os.RemoveAll(filepath.Join(path, name)); err != nil {
			t.Fatal(err)
		}
	}
	requireVerified(t, path, "mini", true, "2 of the 3 parts", "labels 7 classes 120 ok", "part 1 edges")
}

func TestVerifyComparesTheReferencesFormsWithTheirSource(t *testing.T) {
	fixture := testkit.Fixture(t, "reference")
	for form, want := range map[string][]string{
		"compressed": {"CSC holds other edges of paper__cites__paper", "node_feat_fp16.pt was not made from"},
		"coo":        {"part1.*feats.pkl, row 1: column 2 holds"},
		"csc_fp16":   {"part0.*feats.pkl, row 1: column 2 holds"},
	} {
		path := filepath.Join(fixture, form)
		requireVerified(t, path, "mini", true, "faults: 0, warnings: 0")
		os.Remove(filepath.Join(dataset.Folder(path, "mini"), "paper", "node_label.npy"))
		if err := os.CopyFS(filepath.Join(path, "mini"), os.DirFS(testkit.Golden("mini"))); err != nil {
			t.Fatal(err)
		}
		requireVerified(t, path, "mini", true, "faults: 0, warnings: 0")

		overwrite[int64](t, path, "paper__cites__paper/edge_index.npy", 3, 6)
		if form != "compressed" {
			requireVerified(t, path, "mini", false, "hold other edges of paper__cites__paper")
		}
		overwrite[float32](t, path, "paper/node_feat.npy", 24+2, 9)
		requireVerified(t, path, "mini", false, want...)
	}
}

func TestVerifyListsEveryFault(t *testing.T) {
	path := testkit.CopyGolden(t)
	overwrite(t, path, "author/node_feat.npy", 17*24+3, float32(math.NaN()))
	overwrite(t, path, "fos/node_feat.npy", 24, float32(math.Inf(-1)))
	overwrite[int64](t, path, "paper__topic__fos/edge_index.npy", 11, 12)
	overwrite[int64](t, path, "val_idx.npy", 2, -1)
	requireVerified(t, path, "mini", false, "row 17: author 17 has the feature NaN in column 3", "row 1: fos 1 has the feature -Inf",
		"row 5: fos 12 does not exist", "val_idx.npy, row 2", "author 24 × fp32 123 FAULT", "paper 24 × fp32 120 ok", "faults: 4,")
}

func TestVerifyWarnsOfAConstantTailOfLabels(t *testing.T) {
	path := testkit.CopyGolden(t)
	overwrite(t, path, "paper/node_label.npy", 79, append([]int64{3}, make([]int64, 40)...)...)
	requireVerified(t, path, "mini", true, "every label from row 80 to row 119 is 0")

	for id := range 120 {
		overwrite(t, path, "paper/node_label.npy", id, int64(id/40))
	}
	requireVerified(t, path, "mini", true, "warnings: 0")
}

func TestVerifyWarnsOfCountsThatAreNotThePublishedOnes(t *testing.T) {
	path := testkit.CopyGolden(t)
	os.Remove(filepath.Join(dataset.Folder(path, "mini"), "val_idx.npy"))
	if err := os.Rename(filepath.Join(path, "mini"), filepath.Join(path, "full")); err != nil {
		t.Fatal(err)
	}
	requireVerified(t, path, "full", true, "paper__cites__paper stores 1343 edges, where 3727095830 are published",
		"123 nodes of type author, where 277220883", "rgat split-seeds")
}

func TestVerifyChecksTheOtherLabelFileToo(t *testing.T) {
	path := testkit.CopyGolden(t)
	if err := os.WriteFile(filepath.Join(dataset.Folder(path, "mini"), "paper", "node_label_19.npy"), make([]byte, 400), 0o666); err != nil {
		t.Fatal(err)
	}
	requireVerified(t, path, "mini", false, "labels 7 classes 120 ok", "node_label_19.npy is cut short: expected 480 bytes, found 400")
}
