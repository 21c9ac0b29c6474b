package train_test

import (
	"bytes"
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/train"
)

// taskOptions are miniOptions on labels that suit a metric: those of other_tasks in testdata/pyg/make_expected.py, or two classes.
func taskOptions(t *testing.T, metric string) train.Options {
	o := miniOptions(t)
	o.Path, o.NumClasses, o.Metric, o.NeighbourCounts, o.LearningRateDecay = testkit.CopyGolden(t), 0, metric, true, 2
	labelFile := filepath.Join(o.Path, "mini", "processed", "paper", "node_label.npy")
	classes, _ := readFloats(t, labelFile)
	testkit.Check(t, os.Remove(labelFile))
	var labels []float32
	bit := map[bool]float32{true: 1}
	for id, class := range classes {
		switch metric {
		case "mae", "rmse":
			labels = append(labels, 1000+50*class+float32(id))
		case "auroc":
			labels = append(labels, bit[class > 4])
		default:
			labels = append(labels, bit[int(class)%2 == 0], bit[class > 4], bit[id%3 == 0])
		}
	}
	switch metric {
	case "mae", "rmse":
		saveInMini(t, o.Path, "paper/node_label_values.npy", dtype.Float32, labels, miniPapers)
	case "auroc":
		saveInMini(t, o.Path, "paper/node_label.npy", dtype.Float32, labels, miniPapers)
	default:
		saveInMini(t, o.Path, "paper/node_label_sets.npy", dtype.Float32, labels, miniPapers, 3)
	}
	return o
}

// checkTaskBesidePyTorch takes three full-batch steps, on the devices that place chooses.
func checkTaskBesidePyTorch(t *testing.T, metric string, place func(*train.Options)) {
	o := taskOptions(t, metric)
	o.Model, o.NumLayers, o.FanOut, o.HiddenChannels, o.SelfConnection = "rsage", 1, []int{-1}, 4, true
	o.InitWeights = testkit.Path("testdata", "pyg", "task_"+metric+"_initial.safetensors")
	o.LearningRate, o.Epochs, o.CkptSteps = 0.01, 3, 1
	place(&o)
	o.TrainBatchSize = miniTrainSeeds / o.NumTrainingProcs
	mustRun(t, o)

	steps, _ := readMetrics(t, o)
	for i, want := range expected(t, "task_losses.safetensors", metric) {
		if !(math.Abs(steps[i].Loss-float64(want)) < 1e-5) {
			t.Errorf("step %d has loss %.7f, and PyTorch's %.7f", i+1, steps[i].Loss, want)
		}
	}
	want := readTensors(t, testkit.Path("testdata", "pyg", "task_"+metric+"_gradients.safetensors"))
	for name, mean := range testkit.Must(rundir.ReadCheckpoint(filepath.Join(o.OutDir, "checkpoints", "step-00000001.safetensors"))).Mean {
		for i := range mean.Values {
			mean.Values[i] *= 10 // after one step, Adam's mean is a tenth of the gradient
		}
		if off := distance(mean.Values, want[name].Values); !(off <= 1e-4*distance(want[name].Values, nil)+1e-7) {
			t.Errorf("the gradient of %s is off by %.2g", name, off)
		}
	}
}

func TestLossesAndGradientsOfEachTaskArePyTorchs(t *testing.T) {
	for _, metric := range []string{"micro_f1", "mae", "rmse"} {
		for _, ranks := range []int{1, 3} {
			t.Run(metric+"/"+strconv.Itoa(ranks), func(t *testing.T) {
				checkTaskBesidePyTorch(t, metric, func(o *train.Options) { o.NumTrainingProcs = ranks })
			})
		}
	}
}

var metricOfEachTask = []string{"auroc", "micro_f1", "mae"}

func TestEachTaskResumesExactly(t *testing.T) {
	for _, metric := range metricOfEachTask {
		o := taskOptions(t, metric)
		o.NumTrainingProcs, o.TrainBatchSize, o.KeepBest, o.LearningRate = 2, 8, true, 0.05
		want := unbrokenRun(t, o)
		if _, stopped := runUntil(t, o, "validation", 6); !stopped {
			t.Fatal("the run was not stopped")
		}
		o.Resume = true
		mustRun(t, o)
		requireSameRun(t, o, want)
	}
}

// One rank goes layer by layer, and three share shuffled batches, of which the last leaves one rank without a seed.
func TestScoresAreTheSameOnAnyNumberOfRanks(t *testing.T) {
	for _, metric := range metricOfEachTask {
		o := taskOptions(t, metric)
		result := mustRun(t, o)
		if result.Metric != metric || result.ValScore == nil || (result.ValAccuracy == nil) != (metric == "mae") {
			t.Errorf("by %s, the result is %+v", metric, result)
		}
		seeds := filepath.Join(t.TempDir(), "seeds.txt")
		testkit.Check(t, os.WriteFile(seeds, []byte("119\n3\n5\n8\n13\n21\n34\n55\n89\n1\n2\n"), 0o666))
		var scores [2]reflect.Value
		for i, ranks := range []int{1, 3} {
			e := train.EvaluateOptions{Options: train.DefaultOptions(), Run: o.OutDir, Seeds: seeds}
			e.FanOut, e.NumTrainingProcs, e.ValBatchSize = []int{-1, -1, -1}, ranks, 3
			scores[i] = reflect.ValueOf(testkit.Must(train.Evaluate(t.Context(), e)).Metrics)
		}
		for field, one := range scores[0].Fields() {
			if three := scores[1].FieldByName(field.Name); one.IsNil() != three.IsNil() || !one.IsNil() && math.Abs(one.Elem().Float()/three.Elem().Float()-1) > 1e-5 {
				t.Errorf("by %s: the %s differs", metric, field.Name)
			}
		}
	}
}

func predictedCells(t *testing.T, o train.EvaluateOptions) [][]string {
	var table bytes.Buffer
	testkit.Check(t, train.Predict(t.Context(), train.PredictOptions{EvaluateOptions: o, Output: &table}))
	return testkit.Must(csv.NewReader(&table).ReadAll())
}

func TestPredictedValuesAreInTheLabelsUnitsAlsoWithoutLabels(t *testing.T) {
	o := taskOptions(t, "mae")
	o.FanOut = []int{-1, -1, -1}
	want := *mustRun(t, o).Validation.MAE
	folder := filepath.Join(o.Path, "mini", "processed")
	values, _ := readFloats(t, filepath.Join(folder, "paper", "node_label_values.npy"))
	testkit.Check(t, os.Remove(filepath.Join(folder, "paper", "node_label_values.npy")))
	rows := predictedCells(t, train.EvaluateOptions{Options: train.DefaultOptions(), Run: o.OutDir, Seeds: filepath.Join(folder, "val_idx.npy")})
	got := 0.0
	for _, row := range rows[1:] {
		got += math.Abs(testkit.Must(strconv.ParseFloat(row[1], 64))-float64(values[testkit.Must(strconv.Atoi(row[0]))])) / miniValidationSeeds
	}
	if !slices.Equal(rows[0], []string{"node", "value"}) || math.Abs(got-want) > 1e-3 {
		t.Errorf("the columns are %q, with an MAE of %v where the run has %v", rows[0], got, want)
	}
}

func TestEveryPredictedLabelHasARow(t *testing.T) {
	o := taskOptions(t, "micro_f1")
	o.FanOut = []int{-1, -1, -1}
	want := map[string]int64{}
	for _, label := range mustRun(t, o).Validation.Classes {
		if label.Predicted > 0 {
			want[label.Name] = label.Predicted
		}
	}
	got, seeds := map[string]int64{}, filepath.Join(o.Path, "mini", "processed", "val_idx.npy")
	for _, row := range predictedCells(t, train.EvaluateOptions{Options: train.DefaultOptions(), Run: o.OutDir, Seeds: seeds})[1:] {
		got[row[2]]++
	}
	if len(want) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("the labels have %v rows, and were predicted %v times", got, want)
	}
}

func TestSettingsThatDoNotSuitTheTaskAreRefused(t *testing.T) {
	o := miniOptions(t)
	o.Metric = "auroc"
	_, err := train.Run(t.Context(), o)
	requireMentions(t, err, "--metric auroc", "7 classes", "macro_f1")

	o = taskOptions(t, "mae")
	o.ValidationAcc = new(0.9)
	_, err = train.Run(t.Context(), o)
	requireMentions(t, err, "--validation_acc", "regression")

	o.ValidationAcc, o.MaxSteps = nil, 1
	mustRun(t, o)
	e := train.EvaluateOptions{Options: train.DefaultOptions(), Run: o.OutDir}
	e.Path = taskOptions(t, "micro_f1").Path
	_, err = train.Evaluate(t.Context(), e)
	requireMentions(t, err, "regression", "multilabel")
}
