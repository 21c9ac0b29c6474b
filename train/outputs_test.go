package train_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

func TestARunLeavesEveryOutput(t *testing.T) {
	o := miniOptions(t)
	o.OutDir, o.CheckpointOnEpochEnd = filepath.Join(t.TempDir(), "résultats 1", "run"), true
	mustRun(t, o)
	want := []string{"checkpoints", "config.yaml", "data.json", "metrics.jsonl", "mlperf_gnn.log", "model.safetensors", "result.json"}
	if got := filesIn(t, o.OutDir); !slices.Equal(got, want) {
		t.Errorf("the folder holds %v", got)
	}
	if got := filesIn(t, o.OutDir, "checkpoints"); !slices.Equal(got, []string{"step-00000005.safetensors", "step-00000010.safetensors"}) {
		t.Errorf("the checkpoints are %v", got)
	}

	parameters := 0
	ours, pygs := readTensors(t, o.OutDir, "model.safetensors"), readTensors(t, testkit.Golden("rgat", "final.safetensors"))
	for name, tensor := range pygs {
		if parameters += len(tensor.Values); !slices.Equal(ours[name].Shape, tensor.Shape) || len(ours) != len(pygs) {
			t.Fatalf("%s has shape %v among %d tensors; PyG's has %v among %d", name, ours[name].Shape, len(ours), tensor.Shape, len(pygs))
		}
	}

	steps, evaluations := readMetrics(t, o)
	for i, step := range steps {
		if seeds := min(16, miniTrainSeeds-i%5*16); step.Step != i+1 || step.Seeds != seeds || step.Epoch != float64(i+1)/5 || step.Loss <= 0 {
			t.Errorf("line %d of the steps is %+v", i+1, step)
		}
	}

	var result map[string]any
	testkit.Check(t, json.Unmarshal(runFile(t, o, "result.json"), &result))
	for key, want := range map[string]any{
		"status": "finished", "val_accuracy": evaluations[len(evaluations)-1].Accuracy,
		"steps": float64(len(steps)), "epochs": 2.0, "parameters": float64(parameters), "world_size": 1.0,
	} {
		if result[key] != want {
			t.Errorf("result.json has %s %v, want %v", key, result[key], want)
		}
	}
	number := func(key string) float64 {
		value, _ := result[key].(float64)
		if value <= 0 {
			t.Errorf("result.json has %s %v", key, result[key])
		}
		return value
	}
	if parts := number("load_s") + number("train_s") + number("eval_s"); math.Abs(parts-number("time_to_train_s")) > 1e-6 {
		t.Errorf("the parts of the time do not add up: %v", result)
	}
	if seeds := number("train_seeds_per_s") * number("train_s"); math.Abs(seeds-2*miniTrainSeeds) > 1e-3 {
		t.Errorf("the rate accounts for %v seeds", seeds)
	}
	if !strings.HasPrefix(fmt.Sprint(result["device"]), "cpu") {
		t.Errorf("the device is %v", result["device"])
	}
}

func TestTheLogHasTheBenchmarksEventsInOrder(t *testing.T) {
	o := miniOptions(t)
	o.TrainBatchSize, o.ValidationFracWithinEpoch, o.EvaluateOnEpochEnd = 11, 0.5, true // 7 steps an epoch
	o.SubmissionOrg, o.SubmissionPlatform, o.RandomSeed = "a \"lab\"\n:::MLLOG", "box", 7
	mustRun(t, o)
	events := readLog(t, o)
	for key, want := range map[string]any{
		"submission_benchmark": "rgat", "submission_org": o.SubmissionOrg, "submission_division": "open",
		"submission_platform": "box", "submission_status": "onprem", "global_batch_size": 11.0, "opt_name": "adam",
		"opt_base_learning_rate": 0.001, "gradient_accumulation_steps": 1.0, "seed": 7.0, "cache_clear": false,
		"train_samples": float64(miniTrainSeeds), "eval_samples": float64(miniValidationSeeds),
	} {
		if event := events.only(t, key); event.Value != want || event.Type != "POINT_IN_TIME" {
			t.Errorf("%s is %+v, want %v", key, event, want)
		}
	}

	want := []string{"init_start", "init_stop", "run_start"}
	for epoch, evaluations := range [][]float64{{0.43, 0.86, 1}, {1.43, 1.86, 2}} {
		want = append(want, fmt.Sprint("epoch_start ", epoch))
		for _, at := range evaluations {
			want = append(want, fmt.Sprint("eval_start ", at), fmt.Sprint("eval_accuracy ", at), fmt.Sprint("eval_stop ", at))
		}
		want = append(want, fmt.Sprint("epoch_stop ", epoch))
	}
	want = append(want, "run_stop 2")

	var got []string
	_, evaluations := readMetrics(t, o)
	for i, event := range events {
		kind := map[string]string{"start": "INTERVAL_START", "stop": "INTERVAL_END", "accuracy": "POINT_IN_TIME"}[event.Key[strings.LastIndex(event.Key, "_")+1:]]
		if kind != "" {
			got = append(got, strings.TrimSuffix(fmt.Sprint(event.Key, " ", event.Metadata["epoch_num"]), " <nil>"))
		}
		if kind != "" && event.Type != kind || event.Metadata["file"] == nil || event.Metadata["lineno"] == nil || event.Time < events[max(i-1, 0)].Time {
			t.Errorf("event %d is %+v", i, event)
		}
		if event.Key == "eval_accuracy" {
			if event.Value != evaluations[0].Accuracy {
				t.Errorf("the log has accuracy %v, and the metrics %v", event.Value, evaluations[0].Accuracy)
			}
			evaluations = evaluations[1:]
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the events are\n%q, want\n%q", got, want)
	}
}

func TestOlderRuleSetsCallTheBenchmarkGNN(t *testing.T) {
	for ruleset, want := range map[string]string{"4.0.0": "gnn", "4.1": "gnn", "5.0.0": "rgat"} {
		o := miniOptions(t)
		o.Ruleset, o.MaxSteps = ruleset, 1
		mustRun(t, o)
		if events := readLog(t, o); events.only(t, "submission_benchmark").Value != want || events.only(t, "submission_platform").Value == "" {
			t.Errorf("rule set %s logs %+v", ruleset, events)
		}
	}
}

func TestWhenARunEvaluates(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(*train.Options)
		want   []int
	}{
		{"fewer than 20 steps in an epoch", func(o *train.Options) { o.Epochs = 1 }, []int{1, 2, 3, 4, 5}},
		{"a batch larger than the seeds", func(o *train.Options) { o.TrainBatchSize, o.ValBatchSize = 5000, 5000 }, []int{1, 2}},
		{"counted afresh in each epoch", func(o *train.Options) { o.ValidationFracWithinEpoch = 0.5 }, []int{2, 4, 7, 9}},
		{"also at an epoch's end", func(o *train.Options) { o.ValidationFracWithinEpoch, o.EvaluateOnEpochEnd = 0.8, true }, []int{4, 5, 9, 10}},
		{"once where both fall together", func(o *train.Options) { o.ValidationFracWithinEpoch, o.EvaluateOnEpochEnd = 1, true }, []int{5, 10}},
		{"not at max_steps", func(o *train.Options) { o.MaxSteps = 3 }, []int{1, 2}},
	} {
		o := miniOptions(t)
		c.change(&o)
		mustRun(t, o)
		if _, evaluations := readMetrics(t, o); !slices.Equal(stepsOf(evaluations), c.want) {
			t.Errorf("%s: evaluated after steps %v, want %v", c.name, stepsOf(evaluations), c.want)
		}
	}
}

func TestARunStopsAtTheFirstEvaluationThatMeetsItsTarget(t *testing.T) {
	o := miniOptions(t)
	mustRun(t, o)
	_, evaluations := readMetrics(t, o)
	best := slices.MaxFunc(evaluations, func(a, b metric) int { return int(1e6 * (a.Accuracy - b.Accuracy)) })

	o.OutDir, o.ValidationAcc = t.TempDir(), &best.Accuracy
	result := mustRun(t, o)
	stop := readLog(t, o).only(t, "run_stop").Metadata
	if result.Status != "success" || result.Steps != best.Step || stop["status"] != "success" || stop["epoch_num"] != best.Epoch {
		t.Errorf("the target is first met at %+v, but the run gave %+v and logged %v", best, result, stop)
	}
}

func TestMissingTheTargetOnASmallerSizeSaysWhoseItIs(t *testing.T) {
	var messages bytes.Buffer
	o := miniOptions(t)
	o.ValidationAcc, o.Progress = new(0.72), &messages
	if result := mustRun(t, o); result.Status != "missed" || !strings.Contains(messages.String(), "belongs to IGBH-Full") {
		t.Errorf("the run ended %s, and said:\n%s", result.Status, &messages)
	}
}

func TestAFolderThatHoldsARunIsLeftAlone(t *testing.T) {
	o := miniOptions(t)
	var second error
	o.MaxSteps, o.Progress = 1, onMessage{"Loaded", func() {
		rival := o
		rival.Resume, rival.Progress = true, nil
		_, second = train.Run(t.Context(), rival)
	}}
	mustRun(t, o)
	requireMentions(t, second, "another run is using")

	log := runFile(t, o, "mlperf_gnn.log")
	_, err := train.Run(t.Context(), o)
	if requireMentions(t, err, o.OutDir, "--resume"); !bytes.Equal(runFile(t, o, "mlperf_gnn.log"), log) {
		t.Error("the refused run changed the log")
	}
}

func TestARunThatCannotLoadLeavesNoFolder(t *testing.T) {
	o := miniOptions(t)
	o.NumClasses = 3
	_, err := train.Run(t.Context(), o)
	requireMentions(t, err, "--num_classes")
	if _, err := os.Stat(o.OutDir); err == nil {
		t.Errorf("the run left %v", filesIn(t, o.OutDir))
	}
}

func TestRunsWithoutAFolderGetOneEach(t *testing.T) {
	o := miniOptions(t)
	o.OutDir, o.MaxSteps = "", 1
	t.Chdir(t.TempDir())
	if first, second := mustRun(t, o).OutDir, mustRun(t, o).OutDir; first == second || len(filesIn(t, "runs")) != 2 {
		t.Errorf("the runs are in %s and %s", first, second)
	}
}

func TestBenchEstimatesNoMoreThanItsCoresCouldGive(t *testing.T) {
	o := train.BenchOptions{Options: goldenOptions(t, "rgat"), Steps: 2, EstimateCores: 4}
	e := testkit.Must(train.Bench(t.Context(), o)).Estimate
	if e == nil || e.Cores != 4 || e.SpeedUp <= 0 || e.SpeedUp > 4 || e.StepMillis < e.SerialMillis || e.Regions < 10 {
		t.Errorf("the estimate is %+v", e)
	}
	o.NumTrainingProcs = 2
	if e := testkit.Must(train.Bench(t.Context(), o)).Estimate; e != nil {
		t.Errorf("two ranks have the estimate %+v", e)
	}
}

func TestBenchReportsEveryRateAndWritesNothing(t *testing.T) {
	o := goldenOptions(t, "rgat")
	b := testkit.Must(train.Bench(t.Context(), train.BenchOptions{Options: o, Steps: 2}))
	if min(b.TrainSeedsPerS, b.EvalSeedsPerS, b.LoaderSeedsPerS, b.SampleSeedsPerS, b.GFLOPPerSeed, b.StageMillis["backward"]) <= 0 {
		t.Errorf("a figure is missing: %+v", b)
	}
	const miniNodes, rowBytes = 264, 24 * 4
	if rows := b.RowsPerSeed * miniTrainSeeds; rows <= miniPapers || rows > miniNodes || math.Abs(b.FeatureBytesPerSeed-b.RowsPerSeed*rowBytes) > 1e-6 {
		t.Errorf("a batch has %v rows and %v bytes a seed", rows, b.FeatureBytesPerSeed)
	}
	if _, err := os.Stat(o.OutDir); err == nil {
		t.Error("the benchmark made --out_dir")
	}
}
