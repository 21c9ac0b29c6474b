package train_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

func goldenInference(t *testing.T) train.EvaluateOptions {
	return train.EvaluateOptions{Options: goldenOptions(t, "rgat"), Weights: testkit.Golden("rgat", "initial.safetensors")}
}

func textFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "seeds.txt")
	testkit.Check(t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

// pygLogits returns the golden training seeds and PyG's logits for each.
func pygLogits(t *testing.T) (seeds []float32, logits [][]float32) {
	seeds, _ = readFloats(t, testkit.Golden("mini", "processed", "train_idx.npy"))
	all := readTensors(t, testkit.Golden("rgat", "logits.safetensors"))["logits"].Values
	return seeds, slices.Collect(slices.Chunk(all, miniClasses))
}

func TestEvaluateCountsWhatPyGGetsRight(t *testing.T) {
	labels, _ := readFloats(t, testkit.Golden("mini", "processed", "paper", "node_label.npy"))
	seeds, logits := pygLogits(t)
	right := 0.0
	for i, seed := range seeds {
		if logits[i][int(labels[int(seed)])] == slices.Max(logits[i]) {
			right++
		}
	}
	o := goldenInference(t)
	o.Seeds, o.NumClasses = testkit.Golden("mini", "processed", "train_idx.npy"), 0
	want := train.Scores{Accuracy: right / miniTrainSeeds, Seeds: miniTrainSeeds}
	if got := testkit.Must(train.Evaluate(t.Context(), o)); got.Accuracy != want.Accuracy || got.Seeds != want.Seeds {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEvaluateRepeatsARunsLastEvaluation(t *testing.T) {
	o := miniOptions(t)
	o.CheckpointOnEpochEnd, o.LearningRate = true, 0.02
	want := train.Scores{Accuracy: *mustRun(t, o).ValAccuracy, Seeds: miniValidationSeeds}
	for _, file := range []string{"model.safetensors", "checkpoints/step-00000010.safetensors"} {
		got := testkit.Must(train.Evaluate(t.Context(), train.EvaluateOptions{Options: o, Weights: filepath.Join(o.OutDir, file)}))
		if got.Accuracy != want.Accuracy || got.Seeds != want.Seeds {
			t.Errorf("%s: got %+v, want %+v", file, got, want)
		}
	}
}

// With a rate of 0 the weights stay, so only the neighbours can move the accuracy.
func TestEachEvaluationSamplesAnewAndEvaluateRepeatsAnyOfThem(t *testing.T) {
	o := miniOptions(t)
	o.InitWeights, o.FanOut = testkit.Golden("rgat", "final.safetensors"), []int{1, 1, 1}
	o.LearningRate, o.CkptSteps, o.KeepCheckpoints, o.SampleBuffer = 0, 1, 10, "memory"
	mustRun(t, o)
	_, evaluations := readMetrics(t, o)
	accuracies := map[float64]bool{}
	for _, want := range evaluations {
		accuracies[want.Accuracy] = true
		again := train.EvaluateOptions{Options: o, Weights: filepath.Join(o.OutDir, fmt.Sprintf("checkpoints/step-%08d.safetensors", want.Step))}
		if again.SampleBuffer = ""; want.Step == len(evaluations) {
			again.Weights = filepath.Join(o.OutDir, "model.safetensors")
		}
		if got := testkit.Must(train.Evaluate(t.Context(), again)).Accuracy; got != want.Accuracy {
			t.Errorf("step %d: got %v, and the run %v", want.Step, got, want.Accuracy)
		}
	}
	if len(accuracies) < 2 {
		t.Errorf("%d evaluations gave only %v", len(evaluations), accuracies)
	}
}

func TestPredictTakesAClustersSettings(t *testing.T) {
	o := goldenInference(t)
	want := logitsOf(t, o.Options, o.Weights, "")
	o.NumNodes, o.NodeRank, o.MasterAddr, o.UsePartitions, o.NumTrainingProcs = 2, new(0), "localhost", new(true), 8
	if !slices.Equal(logitsOf(t, o.Options, o.Weights, ""), want) {
		t.Error("the logits differ from those with one node's settings")
	}
}

func TestPredictListsTheBestClassesOfEachSeedInOrder(t *testing.T) {
	seeds, logits := pygLogits(t)
	asked := []int{40, 3, 40, 17} // a seed may be repeated
	var list, table strings.Builder
	for _, i := range asked {
		fmt.Fprintln(&list, seeds[i])
	}
	o := train.PredictOptions{EvaluateOptions: goldenInference(t), Top: 100, Output: &table}
	o.Seeds, o.ValBatchSize = textFile(t, list.String()), 3
	testkit.Check(t, train.Predict(t.Context(), o))

	rows := testkit.Must(csv.NewReader(strings.NewReader(table.String())).ReadAll())
	if len(rows) != 1+len(asked)*miniClasses || strings.Join(rows[0], " ") != "node rank class score" {
		t.Fatalf("the table is\n%s", &table)
	}
	for line, row := range rows[1:] {
		i, rank := asked[line/miniClasses], line%miniClasses
		logit, total := slices.Sorted(slices.Values(logits[i]))[miniClasses-1-rank], 0.0
		for _, other := range logits[i] {
			total += math.Exp(float64(other - logit))
		}
		want := fmt.Sprint(seeds[i], rank+1, slices.Index(logits[i], logit))
		if score := testkit.Must(strconv.ParseFloat(row[3], 64)); strings.Join(row[:3], " ") != want || math.Abs(score-1/total) > 1e-5 {
			t.Errorf("line %d is %v, want %s %v", line+2, row, want, 1/total)
		}
	}
}

func TestPredictNeedsNeitherLabelsNorSeeds(t *testing.T) {
	var table strings.Builder
	o := train.PredictOptions{EvaluateOptions: goldenInference(t), Output: &table}
	o.Path, o.NumClasses = testkit.CopyGolden(t), 0
	for _, file := range []string{"train_idx.npy", "val_idx.npy", "paper/node_label.npy"} {
		testkit.Check(t, os.Remove(filepath.Join(o.Path, "mini", "processed", file)))
	}
	if testkit.Check(t, train.Predict(t.Context(), o)); strings.Count(table.String(), "\n") != 1+miniPapers {
		t.Errorf("the table is\n%s", &table)
	}

	o.Seeds = textFile(t, "1")
	_, err := train.Evaluate(t.Context(), o.EvaluateOptions)
	requireMentions(t, err, "node_label")
}

func TestInferenceNamesWhatDoesNotFit(t *testing.T) {
	for mention, change := range map[string]func(*train.EvaluateOptions){
		"folder, or --weights":     func(o *train.EvaluateOptions) { o.Weights = "" },
		"nothing.safetensors":      func(o *train.EvaluateOptions) { o.Weights = "nothing.safetensors" },
		"lin.weight has shape":     func(o *train.EvaluateOptions) { o.HiddenChannels = 32 },
		"lin_l.weight is missing":  func(o *train.EvaluateOptions) { o.Model = "rsage" },
		"has no tensor \"convs.2":  func(o *train.EvaluateOptions) { o.NumLayers, o.FanOut = 2, nil },
		"lists no node":            func(o *train.EvaluateOptions) { o.Seeds = textFile(t, "\r\n") },
		"paper 120 does not exist": func(o *train.EvaluateOptions) { o.Seeds = textFile(t, "5\n120\n") },
	} {
		o := goldenInference(t)
		change(&o)
		_, err := train.Evaluate(t.Context(), o)
		requireMentions(t, err, mention)
		requireMentions(t, train.Predict(t.Context(), train.PredictOptions{EvaluateOptions: o}), mention)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestPredictReportsAFailingDisk(t *testing.T) {
	o := train.PredictOptions{EvaluateOptions: goldenInference(t), Output: fullDisk{}}
	if err := train.Predict(t.Context(), o); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a table that cannot be written: %v", err)
	}

	folder := t.TempDir()
	o.Output, o.Logits, o.ValBatchSize = nil, filepath.Join(folder, "logits.npy"), 50
	faulttest.Sweep(t, folder, func() error { return train.Predict(t.Context(), o) }, func() {
		if len(filesIn(t, folder)) > 0 {
			readFloats(t, o.Logits) // it fails on a file that is cut short
		}
	})
	if _, shape := readFloats(t, o.Logits); !slices.Equal(shape, []int{miniPapers, miniClasses}) {
		t.Errorf("the logits have shape %v", shape)
	}
}
