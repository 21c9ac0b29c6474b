package train_test

import (
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

// sparseMini is the golden graph without any edge at papers 60 and up, and with no venue at all.
// testdata/pyg/make_expected.py cuts it in the same way.
func sparseMini(t *testing.T) (path string) {
	const firstLonePaper = 60
	path = testkit.CopyGolden(t)
	for _, relation := range []string{"cites__paper", "written_by__author", "topic__fos", "published__journal", "venue__conference"} {
		file := "paper__" + relation + "/edge_index.npy"
		edges, _ := readFloats(t, filepath.Join(path, "mini", "processed", file))
		var kept []int64
		for edge := range slices.Chunk(edges, 2) {
			if edge[0] < firstLonePaper && (relation != "cites__paper" || edge[1] < firstLonePaper) && relation != "venue__conference" {
				kept = append(kept, int64(edge[0]), int64(edge[1]))
			}
		}
		saveInMini(t, path, file, dtype.Int64, kept, len(kept)/2, 2)
	}
	return path
}

func TestSeedsWithoutEdgesAndEmptyRelationsGivePyGsLosses(t *testing.T) {
	for model := range pygLosses {
		for graph, trainSeeds := range map[string][]int64{"sparse": nil, "lone": {100, 101, 119}} {
			o := goldenOptions(t, model)
			if o.Path = sparseMini(t); trainSeeds != nil {
				saveInMini(t, o.Path, "train_idx.npy", dtype.Int64, trainSeeds, len(trainSeeds))
				saveInMini(t, o.Path, "val_idx.npy", dtype.Int64, []int64{0}, 1)
			}
			mustRun(t, o)
			steps, _ := readMetrics(t, o)
			want := expected(t, "losses.safetensors", graph+"_"+model)
			if !slices.EqualFunc(steps, want, func(step metric, loss float32) bool { return math.Abs(step.Loss-float64(loss)) <= 1e-5 }) {
				t.Errorf("%s on %s seeds: the steps are %+v, and PyG's losses %v", model, graph, steps, want)
			}
		}
	}
}

func TestFeaturesThatAreNotFiniteAreNamed(t *testing.T) {
	for _, bad := range []float64{math.NaN(), math.Inf(-1)} {
		o := goldenOptions(t, "rgat")
		o.Path = testkit.CopyGolden(t)
		features, shape := readFloats(t, testkit.Golden("mini", "processed", "fos", "node_feat.npy"))
		features[5*shape[1]+3] = float32(bad)
		saveInMini(t, o.Path, "fos/node_feat.npy", dtype.Float32, features, shape...)
		// A table that is loaded is checked then, and one that is mapped when a result is not finite.
		for _, inMemory := range []bool{true, false} {
			o.OutDir, o.FeatureMemory = t.TempDir(), map[bool]string{true: "host", false: "disk"}[inMemory]
			_, err := train.Run(t.Context(), o)
			requireMentions(t, err, "fos", "row 5")
			inference := train.EvaluateOptions{Options: o, Weights: o.InitWeights}
			_, err = train.Evaluate(t.Context(), inference)
			requireMentions(t, err, "fos", "row 5")
			requireMentions(t, train.Predict(t.Context(), train.PredictOptions{EvaluateOptions: inference}), "fos", "row 5")
		}
	}
}

func TestALossThatIsNotFiniteStopsTheRunAndLeavesTheLastGoodCheckpoint(t *testing.T) {
	o := miniOptions(t)
	o.CkptSteps, o.MaxSteps, o.Resume, o.ValidationFracWithinEpoch = 2, 2, true, 1
	mustRun(t, o)
	earlier := runFile(t, o, "model.safetensors")

	o.MaxSteps, o.LearningRate = -1, 1e30
	_, err := train.Run(t.Context(), o)
	requireMentions(t, err, "step 4", "--learning_rate")
	if got := filesIn(t, o.OutDir, "checkpoints"); !slices.Equal(got, []string{"step-00000002.safetensors"}) {
		t.Errorf("the checkpoints are %v", got)
	}
	if left := filesIn(t, o.OutDir); slices.Contains(left, "result.json") || slices.Contains(left, "model.safetensors") {
		t.Errorf("the failed run left %v", left)
	}
	if !slices.Equal(runFile(t, o, "model.safetensors.old"), earlier) {
		t.Error("the earlier run's weights were not kept aside")
	}
	if status := readLog(t, o).only(t, "run_stop").Metadata["status"]; status != "aborted" {
		t.Errorf("the log's status is %v", status)
	}

	testkit.Check(t, o.Set("learning_rate", "0.001"))
	if mustRun(t, o); !slices.Equal(runFile(t, o, "model.safetensors"), finalWeights(t, miniOptions(t))) {
		t.Error("going on at the old rate gives other weights than an unbroken run")
	}
	if left := filesIn(t, o.OutDir); slices.Contains(left, "model.safetensors.old") {
		t.Errorf("the finished run left %v", left)
	}
}
