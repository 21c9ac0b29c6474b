package train_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/weights"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

var miniTypes = []string{"paper", "author", "fos", "institute", "journal", "conference"}

const miniWidth = 24

func inMini(path string, names ...string) string {
	return filepath.Join(path, "mini", "processed", filepath.Join(names...))
}

func converted[To hostmem.Number](values []float32) (as []To) {
	for _, value := range values {
		as = append(as, To(value))
	}
	return as
}

func TestFilesSavedInOtherWaysGiveTheSameRun(t *testing.T) {
	o := miniOptions(t)
	want := finalWeights(t, o)

	o.Path = testkit.CopyGolden(t)
	for _, name := range []string{"paper/node_feat.npy", "author/node_feat.npy", "paper/node_label.npy"} {
		values, _ := readFloats(t, inMini(o.Path, name))
		testkit.Check(t, os.WriteFile(inMini(o.Path, name), hostmem.As[byte](values), 0o666))
	}
	for _, path := range testkit.Must(filepath.Glob(inMini(o.Path, "*", "edge_index.npy"))) {
		pairs, shape := readFloats(t, path)
		var ends [2][]float32
		for i, id := range pairs {
			ends[i%2] = append(ends[i%2], id)
		}
		saveInMini(t, o.Path, strings.TrimPrefix(path, inMini(o.Path)), dtype.Int32, converted[int32](slices.Concat(ends[:]...)), 2, shape[0])
	}
	reference := filepath.Join(testkit.Fixture(t, "reference"), "compressed")
	for _, stem := range []string{"train_idx", "val_idx"} {
		testkit.Check(t, os.Remove(inMini(o.Path, stem+".npy")))
		testkit.Check(t, os.Rename(inMini(reference, stem+".pt"), inMini(o.Path, stem+".pt")))
	}
	if !bytes.Equal(finalWeights(t, o), want) {
		t.Error("raw features and labels, int32 edges of shape [2,E] and seeds in .pt files give other weights")
	}
}

func TestAMaskGivesTheRunOfItsSeedsInAscendingOrder(t *testing.T) {
	o := miniOptions(t)
	o.Path = testkit.CopyGolden(t)
	seeds, _ := readFloats(t, inMini(o.Path, "train_idx.npy"))
	slices.Sort(seeds)
	saveInMini(t, o.Path, "train_idx.npy", dtype.Int64, converted[int64](seeds))
	want := finalWeights(t, o)

	mask := make([]uint8, miniPapers)
	for _, seed := range seeds {
		mask[int(seed)] = 1
	}
	if saveInMini(t, o.Path, "train_idx.npy", dtype.Bool, mask); !bytes.Equal(finalWeights(t, o), want) {
		t.Error("the weights differ")
	}
}

func TestEqualFeaturesOfAnyTypeAndOddWidthsGiveEqualWeights(t *testing.T) {
	var want []byte
	for _, stored := range []dtype.Type{dtype.Float32, dtype.Float16, dtype.Float64} {
		o := miniOptions(t)
		o.Path = testkit.CopyGolden(t)
		for i, width := range []int{13, 1, 33, 7, 13, 50} {
			name := miniTypes[i] + "/node_feat.npy"
			_, shape := readFloats(t, inMini(o.Path, name))
			values := make([]float32, shape[0]*width)
			for at := range values {
				values[at] = float32((at*at+i)%61-30) / 16 // exact in every type
			}
			encoded := make([]byte, len(values)*stored.Size())
			dtype.Encode(encoded, values, stored, 1)
			saveInMini(t, o.Path, name, stored, encoded, shape[0], width)
		}
		for _, o.FeatureMemory = range []string{"host", "disk"} {
			if got := finalWeights(t, o); want == nil {
				want = got
			} else if !bytes.Equal(got, want) {
				t.Errorf("%v, on %s: the weights differ from those of fp32", stored, o.FeatureMemory)
			}
		}
	}
}

// widened adds columns of one value to a matrix.
func widened(values []float32, width, columns int, value float32) (wider []float32) {
	for row := range slices.Chunk(values, width) {
		wider = append(append(wider, row...), slices.Repeat([]float32{value}, columns)...)
	}
	return wider
}

// Columns of zeros change nothing, so whatever leaks into them shows through their large weights.
func TestAnOddWidthGivesPyGsLogits(t *testing.T) {
	const added = 3
	o := goldenOptions(t, "rgat")
	o.Path = testkit.CopyGolden(t)
	for _, nodeType := range miniTypes {
		values, shape := readFloats(t, inMini(o.Path, nodeType, "node_feat.npy"))
		saveInMini(t, o.Path, nodeType+"/node_feat.npy", dtype.Float32, widened(values, miniWidth, added, 0), shape[0], miniWidth+added)
	}
	tensors := readTensors(t, o.InitWeights)
	for name, tensor := range maps.Clone(tensors) {
		if len(tensor.Shape) == 2 && tensor.Shape[1] == miniWidth {
			tensors[name] = weights.Tensor{Shape: []int{tensor.Shape[0], miniWidth + added}, Values: widened(tensor.Values, miniWidth, added, 1000)}
		}
	}
	wider := filepath.Join(t.TempDir(), "wider.safetensors")
	testkit.Check(t, weights.Write(wider, tensors, nil))

	want := readTensors(t, testkit.Golden("rgat", "logits.safetensors"))["logits"].Values
	for features, within := range map[string]tolerance{"fp32": fp32Tolerance, "fp16": fp16Tolerance, "fp8": fp8Tolerance} {
		o.FeatureDType = features
		if off := distance(logitsOf(t, o, wider, inMini(o.Path, "train_idx.npy")), want) / distance(want, nil); !(off <= within.relative) {
			t.Errorf("%s: the logits are off by %.2g of their norm", features, off)
		}
	}
}

func TestOverlappingSeedsAndAnEmptySetAreRefused(t *testing.T) {
	o := miniOptions(t)
	o.Path = testkit.CopyGolden(t)
	seeds, _ := readFloats(t, inMini(o.Path, "train_idx.npy"))
	saveInMini(t, o.Path, "val_idx.npy", dtype.Int64, converted[int64](seeds[:2]))
	_, err := train.Run(t.Context(), o)
	requireMentions(t, err, "overlap: 2 nodes")
	saveInMini(t, o.Path, "val_idx.npy", dtype.Int64, []int64{})
	_, err = train.Run(t.Context(), o)
	requireMentions(t, err, "val_idx.npy is empty", "rgat split-seeds")
}

// asFull is the golden graph under the name of IGBH-Full, whose published counts it is far from.
func asFull(t *testing.T) train.Options {
	o := miniOptions(t)
	o.Path, o.DatasetSize, o.MaxSteps = testkit.CopyGolden(t), "full", 1
	testkit.Check(t, os.Rename(filepath.Join(o.Path, "mini"), filepath.Join(o.Path, "full")))
	return o
}

func TestCountsThatAreNotThePublishedOnesStillTrain(t *testing.T) {
	if result := mustRun(t, asFull(t)); result.Steps != 1 {
		t.Errorf("the run gave %+v", result)
	}
}

func TestPartitionsByMETISOpenTheDivision(t *testing.T) {
	for method, opens := range map[string]bool{"random": false, "metis": true} {
		o := asFull(t)
		testkit.Check(t, data.Partition(t.Context(), data.PartitionOptions{SrcPath: o.Path, DstPath: o.Path, DatasetSize: "full", NumPartitions: 1, Method: method}))
		o.UsePartitions = new(true)
		if reasons := mustRun(t, o).OpenBecause; slices.Contains(reasons, "the partitions were made by "+method+", not at random") != opens {
			t.Errorf("with %s, the division is open because %q", method, reasons)
		}
	}
}
