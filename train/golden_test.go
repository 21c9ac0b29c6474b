package train_test

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/train"
)

var pygLosses = map[string][]float64{
	"rgat":  {2.2475727, 2.1895094, 2.1395304},
	"rsage": {1.9638151, 1.9565890, 1.9499111},
}

// tolerance is how far a run may be from PyG's, for one precision of the features.
type tolerance struct {
	// relative bounds the logits and the gradients, as a share of their norm; eachTensor applies it to each gradient too.
	relative   float64
	eachTensor bool
	loss       float64
	// final bounds the weights' difference, as a share of the whole update.
	final float64
}

var (
	fp32Tolerance = tolerance{relative: 1e-4, eachTensor: true, loss: 1e-5, final: 0.01}
	fp16Tolerance = tolerance{relative: 2e-3, loss: 1e-3, final: 0.1}
	// Adam takes a full step for any gradient, so fp8's rounding may turn the smallest ones around.
	fp8Tolerance = tolerance{relative: 0.1, loss: 0.02, final: 0.4}
)

// checkGolden compares goldenOptions, on any form of the golden graph, with PyG's values.
func checkGolden(t *testing.T, o train.Options, within tolerance) {
	t.Helper()
	pyg := testkit.Golden(o.Model)
	wantLogits := readTensors(t, pyg, "logits.safetensors")["logits"].Values
	logits := logitsOf(t, o, o.InitWeights, testkit.Golden("mini", "processed", "train_idx.npy"))
	if off := distance(logits, wantLogits) / distance(wantLogits, nil); !(off <= within.relative) {
		t.Errorf("the logits are off by %.2g of their norm", off)
	}

	o.CkptSteps = 1
	mustRun(t, o)
	checkGoldenGradients(t, o, within)

	steps, _ := readMetrics(t, o)
	if len(steps) != len(pygLosses[o.Model]) {
		t.Fatalf("the run took %d steps", len(steps))
	}
	for i, want := range pygLosses[o.Model] {
		if !(math.Abs(steps[i].Loss-want) <= within.loss) {
			t.Errorf("step %d has loss %.7f, and PyG's %.7f", i+1, steps[i].Loss, want)
		}
	}

	final := readTensors(t, pyg, "final.safetensors")
	off := distanceOverAll(final, readTensors(t, o.OutDir, "model.safetensors")) / distanceOverAll(final, readTensors(t, o.InitWeights))
	if t.Logf("the final weights are off by %.2g of the update", off); !(off <= within.final) {
		t.Fail()
	}
}

// checkGoldenGradients reads the first gradients from Adam's mean, which after one step is a tenth of them.
func checkGoldenGradients(t *testing.T, o train.Options, within tolerance) {
	t.Helper()
	gradients := testkit.Must(rundir.ReadCheckpoint(filepath.Join(o.OutDir, "checkpoints", "step-00000001.safetensors"))).Mean
	want := readTensors(t, testkit.Golden(o.Model, "gradients.safetensors"))
	for name, gradient := range gradients {
		for i := range gradient.Values {
			gradient.Values[i] *= 10
		}
		off, norm := distance(gradient.Values, want[name].Values), distance(want[name].Values, nil)
		if within.eachTensor && !(off <= within.relative*norm+1e-7) {
			t.Errorf("the gradient of %s is off by %.2g, and its norm is %.2g", name, off, norm)
		}
	}
	off := distanceOverAll(want, gradients) / distanceOverAll(want, nil)
	if t.Logf("the gradients are off by %.2g of their norm", off); !(off <= within.relative) {
		t.Fail()
	}
}

func TestBothModelsReproducePyG(t *testing.T) {
	for model := range pygLosses {
		for features, within := range map[string]tolerance{"fp32": fp32Tolerance, "fp16": fp16Tolerance, "fp8": fp8Tolerance} {
			t.Run(model+"/"+features, func(t *testing.T) {
				o := goldenOptions(t, model)
				o.FeatureDType = features
				checkGolden(t, o, within)
			})
		}
	}
}

func TestEveryStoredFormReproducesPyG(t *testing.T) {
	t.Run("the reference's CSC and fp16", func(t *testing.T) {
		o := goldenOptions(t, "rgat")
		o.Path, o.Layout, o.FeatureDType = filepath.Join(testkit.Fixture(t, "reference"), "compressed"), "CSC", "fp16"
		checkGolden(t, o, fp16Tolerance)
	})
	for _, form := range []struct {
		layout, features string
		within           tolerance
	}{{"CSC", "fp32", fp32Tolerance}, {"CSR", "fp16", fp16Tolerance}, {"CSC", "fp8", fp8Tolerance}} {
		t.Run("our "+form.layout+" and "+form.features+", mapped", func(t *testing.T) {
			o := goldenOptions(t, "rgat")
			o.Path, o.Layout, o.FeatureDType, o.FeatureMemory = testkit.CopyGolden(t), form.layout, form.features, "disk"
			testkit.Check(t, data.CompressGraph(t.Context(), data.CompressGraphOptions{
				Path: o.Path, DatasetSize: o.DatasetSize, Layout: form.layout, FeatureDType: form.features,
			}))
			checkGolden(t, o, form.within)
		})
	}
}

func TestImportedChunksReproducePyG(t *testing.T) {
	for _, form := range []string{"csv_numpy", "parquet"} {
		t.Run(form, func(t *testing.T) {
			o := goldenOptions(t, "rgat")
			o.Path = t.TempDir()
			chunks := filepath.Join(testkit.Fixture(t, "chunked"), form)
			testkit.Check(t, data.Import(t.Context(), data.ImportOptions{SrcPath: chunks, Path: o.Path, DatasetSize: o.DatasetSize}))
			checkGolden(t, o, fp32Tolerance)
		})
	}
}

func TestPredictGivesTheLogitsOfTheReferencesCheckpoints(t *testing.T) {
	reference := testkit.Fixture(t, "reference")
	for _, stem := range []string{"model_seq_3", "pyg24/model_seq_3"} {
		want, _ := readFloats(t, filepath.Join(reference, stem+".logits.npy"))
		got := logitsOf(t, goldenOptions(t, "rgat"), filepath.Join(reference, stem+".ckpt"), "")
		if off := distance(got, want); !(off <= 1e-4) { // the norm bounds every element
			t.Errorf("%s: the logits are off by %.2g", stem, off)
		}
	}
}

// expected returns values that testdata/pyg/make_expected.py took from PyG.
func expected(t *testing.T, file, name string) []float32 {
	t.Helper()
	return readTensors(t, testkit.Path("testdata", "pyg", file))[name].Values
}

func TestTheStepAfterAReferenceCheckpointIsPyTorchs(t *testing.T) {
	reference := testkit.Fixture(t, "reference")
	for name, file := range map[string]string{"pyg27": "model_seq_3.ckpt", "pyg24": "pyg24/model_seq_3.ckpt"} {
		t.Run(name, func(t *testing.T) {
			o := goldenOptions(t, "rgat")
			o.InitWeights, o.CkptPath, o.Epochs = "", filepath.Join(reference, file), 4
			mustRun(t, o)

			steps, _ := readMetrics(t, o)
			wantLoss := float64(expected(t, "losses.safetensors", "after_"+name)[0])
			if len(steps) != 1 || steps[0].Step != 4 || math.Abs(steps[0].Loss-wantLoss) > 1e-5 {
				t.Errorf("the steps are %+v; want step 4 with loss %.7f", steps, wantLoss)
			}
			want := readTensors(t, testkit.Path("testdata", "pyg", "after_"+name+".safetensors"))
			off := distanceOverAll(want, readTensors(t, o.OutDir, "model.safetensors")) / distanceOverAll(want, readTensors(t, o.CkptPath))
			if t.Logf("the weights are off by %.2g of the update", off); !(off <= 0.01) {
				t.Fail()
			}
		})
	}
}
