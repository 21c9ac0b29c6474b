package train_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

func requireWithin(t *testing.T, what string, got, want []float32, tolerance float64) {
	t.Helper()
	if gap := distance(got, want); !(gap <= tolerance) {
		t.Errorf("%s: %d values lie %g from the %d that are wanted", what, len(got), gap, len(want))
	}
}

func TestEmbeddingsAreWhatTheHeadReads(t *testing.T) {
	head := readTensors(t, testkit.Golden("rgat", "initial.safetensors"))
	for _, fanOut := range [][]int{{-1, -1, -1}, {3, 2, 2}} {
		var table strings.Builder
		o := train.PredictOptions{EvaluateOptions: goldenInference(t), Output: &table}
		o.FanOut, o.Seeds = fanOut, textFile(t, "7,3,119,7,0,5,6,8,9,10,11,12")
		o.Logits, o.Embeddings = filepath.Join(t.TempDir(), "logits.npy"), filepath.Join(t.TempDir(), "embeddings.npy")
		testkit.Check(t, train.Predict(t.Context(), o))
		embeddings, shape := readFloats(t, o.Embeddings)
		if !slices.Equal(shape, []int{12, o.HiddenChannels}) || table.Len() > 0 {
			t.Fatalf("the embeddings have shape %v, and the table is %q", shape, &table)
		}
		var want []float32
		for row := range slices.Chunk(embeddings, o.HiddenChannels) {
			for class, logit := range head["lin.bias"].Values {
				for i, value := range row {
					logit += value * head["lin.weight"].Values[class*len(row)+i]
				}
				want = append(want, logit)
			}
		}
		logits, _ := readFloats(t, o.Logits)
		requireWithin(t, "the head on the embeddings", logits, want, 1e-5)

		o.Embeddings = filepath.Dir(o.Logits) + "/./logits.npy"
		requireMentions(t, train.Predict(t.Context(), o), "same file")
	}
}

func TestLayerByLayerEqualsBatchesThatKeepEveryEdge(t *testing.T) {
	o := goldenInference(t)
	o.FanOut = []int{1000, 1000, 1000}
	want := logitsOf(t, o.Options, o.Weights, "")
	o.FanOut = []int{-1, -1, -1}
	for _, o.FeatureMemory = range []string{"host", "disk"} {
		var messages strings.Builder
		o.Progress = &messages
		requireWithin(t, o.FeatureMemory, logitsOf(t, o.Options, o.Weights, ""), want, 1e-4)
		if !strings.Contains(messages.String(), "layer by layer") {
			t.Errorf("the messages are\n%s", &messages)
		}
	}
}

func TestLayerByLayerNamesAFeatureThatIsNotFinite(t *testing.T) {
	o := goldenInference(t)
	o.Path, o.FeatureMemory = testkit.CopyGolden(t), "disk"
	features, shape := readFloats(t, testkit.Golden("mini", "processed", "paper", "node_feat.npy"))
	features[17*shape[1]] = float32(math.NaN())
	saveInMini(t, o.Path, "paper/node_feat.npy", dtype.Float32, features, shape...)
	requireMentions(t, train.Predict(t.Context(), train.PredictOptions{EvaluateOptions: o}), "not finite", "paper", "17")
}

// inferenceOptions give no word of the model's shape.
func inferenceOptions(t *testing.T) (o train.Options, checkpoint string, logits []float32) {
	o = benchmarkRecipe()
	o.Path, o.DatasetSize, o.CPUMode, o.FanOut = testkit.CopyGolden(t), "mini", true, []int{-1, -1, -1}
	logits, _ = readFloats(t, testkit.Path("testdata", "inference", "logits.npy"))
	return o, testkit.Path("testdata", "inference", "RGAT.pt"), logits
}

func TestTheInferenceReferencesCheckpointGivesItsLogits(t *testing.T) {
	o, checkpoint, want := inferenceOptions(t)
	requireWithin(t, "from COO", logitsOf(t, o, checkpoint, ""), want, 1e-4)

	o.GraphRules = "training"
	if distance(logitsOf(t, o, checkpoint, ""), want) < 1e-2 {
		t.Error("training's graph gives the same logits")
	}

	// Training uses 7 of tiny's relations, and compresses only those.
	t.Setenv("RGAT_MIRROR", "none")
	o.GraphRules = ""
	for _, name := range []string{"mini", "tiny"} {
		o.Path, o.DatasetSize = t.TempDir(), name
		testkit.Check(t, os.CopyFS(filepath.Join(o.Path, name), os.DirFS(testkit.Golden("mini"))))
		testkit.Check(t, data.CompressGraph(t.Context(), data.CompressGraphOptions{Path: o.Path, DatasetSize: name, Layout: "CSC"}))
		requireWithin(t, name+" with a CSC", logitsOf(t, o, checkpoint, ""), want, 1e-4)
	}
}

func TestARunFromTheInferenceCheckpointKeepsItsGraphAndIsExportedInItsForm(t *testing.T) {
	o, checkpoint, want := inferenceOptions(t)
	o.InitWeights, o.LearningRate, o.MaxSteps, o.OutDir = checkpoint, 0, 1, t.TempDir()
	mustRun(t, o)
	config := string(runFile(t, o, "config.yaml"))
	if !strings.Contains(config, "graph_rules: inference") || !strings.Contains(config, "num_heads: 2") {
		t.Errorf("the config is\n%s", config)
	}

	export := train.ExportOptions{Output: filepath.Join(t.TempDir(), "RGAT.pt")}
	export.Options, export.Weights = o, filepath.Join(o.OutDir, "model.safetensors")
	testkit.Check(t, train.Export(export))
	got, theirs := readTensors(t, export.Output), readTensors(t, checkpoint)
	if len(got) != len(theirs) || distanceOverAll(theirs, got) != 0 {
		t.Errorf("%d tensors lie %g from the checkpoint's %d", len(got), distanceOverAll(theirs, got), len(theirs))
	}
	o.InitWeights = ""
	requireWithin(t, "the exported file", logitsOf(t, o, export.Output, ""), want, 1e-4)

	export.Weights = testkit.Golden("rsage", "initial.safetensors")
	requireMentions(t, train.Export(export), "no place for", "--model rgat")
}

func TestTheInferenceCheckpointNamesARelationThatTheGraphLacks(t *testing.T) {
	o, checkpoint, _ := inferenceOptions(t)
	testkit.Check(t, os.RemoveAll(filepath.Join(o.Path, "mini", "processed", "paper__venue__conference")))
	_, err := train.Evaluate(t.Context(), train.EvaluateOptions{Options: o, Weights: checkpoint})
	requireMentions(t, err, `the relation "rev_venue"`)
}

func TestSplitSeedsWritesTheSameSeedsForTorch(t *testing.T) {
	o := data.SplitSeedsOptions{Path: testkit.CopyGolden(t), DatasetSize: "mini", RandomSeed: 1, ValidationFrac: 0.2, PT: true, Replace: true}
	testkit.Check(t, data.SplitSeeds(t.Context(), o))
	inference, stem := goldenInference(t), filepath.Join(o.Path, "mini", "processed", "val_idx")
	requireWithin(t, "the seeds' logits",
		logitsOf(t, inference.Options, inference.Weights, stem+".pt"), logitsOf(t, inference.Options, inference.Weights, stem+".npy"), 0)
}
