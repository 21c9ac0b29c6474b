package train_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

func TestTheDemoReachesTheTarget(t *testing.T) {
	o := train.DemoOptions()
	o.Path, o.OutDir, o.CPUMode = t.TempDir(), t.TempDir(), true
	result := testkit.Must(train.Demo(t.Context(), o))
	_, evaluations := readMetrics(t, o)
	if result.Status != "success" || *result.ValAccuracy < 0.72 || *result.ValAccuracy >= 1 || evaluations[0].Accuracy >= 0.72 {
		t.Errorf("the demo ended %s, with the evaluations %+v", result.Status, evaluations)
	}
	t.Logf("accuracy %.4f after %d steps", *result.ValAccuracy, result.Steps)
	requireInt8Keeps(t, o.OutDir)
}

// requireInt8Keeps holds a run to MLPerf's rule for quantisation: 99% of the accuracy in fp32.
func requireInt8Keeps(t *testing.T, run string) {
	t.Helper()
	accuracy := func(precision string) float64 {
		o := train.EvaluateOptions{Options: train.DefaultOptions(), Run: run}
		o.Precision = precision
		return testkit.Must(train.Evaluate(t.Context(), o)).Accuracy
	}
	want, got := accuracy("fp32"), accuracy("int8")
	if t.Logf("int8 has the accuracy %.4f, and fp32 %.4f", got, want); got < 0.99*want {
		t.Fail()
	}
}

func TestAccuracyOnRealGraphsIsPyGs(t *testing.T) {
	for _, graph := range []struct {
		name    string
		pygMean float64
	}{{"cora", 0.795}, {"acm", 0.879}} {
		t.Run(graph.name, func(t *testing.T) {
			if graph.name == "acm" && os.Getenv("RGAT_LONG_TESTS") == "" {
				t.Skip("set RGAT_LONG_TESTS=1 for the larger graph")
			}
			const seeds, epochs = 5, 20
			o := benchmarkRecipe()
			o.Path, o.DatasetSize, o.CPUMode = testkit.RealGraph(t, graph.name), graph.name, true
			o.HiddenChannels, o.NumLayers, o.FanOut, o.TrainBatchSize = 64, 2, []int{15, 10}, 64
			o.LearningRate, o.Epochs, o.ValidationFracWithinEpoch = 0.002, epochs, 1
			meanAccuracy := func(precision string) (mean float64) {
				all := ""
				for o.RandomSeed = 1; o.RandomSeed <= seeds; o.RandomSeed++ {
					o.OutDir, o.Precision = t.TempDir(), precision
					accuracy := *mustRun(t, o).ValAccuracy
					if precision == "fp32" {
						requireInt8Keeps(t, o.OutDir)
					}
					mean, all = mean+accuracy/seeds, all+fmt.Sprintf(" %.3f", accuracy)
				}
				t.Logf("%s: mean accuracy %.4f of%s", precision, mean, all)
				return mean
			}
			mean := meanAccuracy("fp32")
			if math.Abs(mean-graph.pygMean) > 0.025 {
				t.Errorf("PyG's is %.3f", graph.pygMean)
			}
			if os.Getenv("RGAT_LONG_TESTS") != "" && math.Abs(meanAccuracy("bf16")-mean) > 0.01 {
				t.Error("bf16 is more than 0.01 from fp32")
			}
		})
	}
}

func TestThreadsChangeNoBit(t *testing.T) {
	// Each hop has thousands of rows, so that every operation is cut into several pieces.
	o := miniOptions(t)
	o.Path, o.DatasetSize, o.NumClasses = t.TempDir(), "wide", 50
	o.HiddenChannels, o.FanOut, o.TrainBatchSize, o.MaxSteps = 136, []int{6, 4, 3}, 600, 2
	o.ValidationFracWithinEpoch = 1
	testkit.Check(t, data.Generate(t.Context(), data.GenerateOptions{
		Path: o.Path, DatasetSize: o.DatasetSize, Papers: 8000, Dim: 100, NumClasses: o.NumClasses, ValidationFrac: 0.01,
	}))
	for _, o.Model = range []string{"rgat", "rsage"} {
		o.Threads, o.RandomSeed = 1, 5
		want := finalWeights(t, o)
		for _, o.Threads = range []int{2, 7, 64} {
			if !bytes.Equal(finalWeights(t, o), want) {
				t.Errorf("%s: %d threads give other weights than one", o.Model, o.Threads)
			}
		}
	}
}

func TestWhatChangesTheWeights(t *testing.T) {
	base := miniOptions(t)
	base.InitWeights = testkit.Golden("rgat", "initial.safetensors")
	want := finalWeights(t, base)
	for _, c := range []struct {
		name   string
		same   bool
		change func(*train.Options)
	}{
		{"random_seed", false, func(o *train.Options) { o.RandomSeed++ }},
		{"dropout", false, func(o *train.Options) { o.Dropout = 0.3 }},
		{"fan_out", false, func(o *train.Options) { o.FanOut = []int{3, 2, 1} }},
		{"learning_rate", false, func(o *train.Options) { o.LearningRate *= 2 }},
		{"layout", true, func(o *train.Options) { o.Layout = "csc" }},
		{"on disk", true, func(o *train.Options) { o.FeatureMemory = "disk" }},
		{"pinned", true, func(o *train.Options) { o.FeatureMemory = "pinned" }},
		{"evaluations", true, func(o *train.Options) { o.ValidationFracWithinEpoch, o.ValBatchSize = 1, 7 }},
		{"checkpoints", true, func(o *train.Options) { o.CkptSteps = 3 }},
		{"a buffer in memory", true, func(o *train.Options) { o.SampleBuffer = "memory" }},
		{"a buffer on disk", true, func(o *train.Options) { o.SampleBuffer, o.SampleBufferDir = "disk", t.TempDir() }},
		{"calls that span epochs", true, func(o *train.Options) { o.SeedsPerCall = 40 }},
		{"small channels", true, func(o *train.Options) {
			o.SampleBuffer, o.TrainChannelSize, o.ValChannelSize = "disk", "20kB", "1B"
		}},
	} {
		o := base
		if c.change(&o); bytes.Equal(finalWeights(t, o), want) != c.same {
			t.Errorf("%s: the weights should be the same: %v", c.name, c.same)
		}
	}
}
