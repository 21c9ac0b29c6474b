package train_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

// requireSameRun compares weights and metrics.
func requireSameRun(t *testing.T, got, want train.Options) {
	t.Helper()
	gotSteps, gotEvaluations := readMetrics(t, got)
	wantSteps, wantEvaluations := readMetrics(t, want)
	if !slices.Equal(gotSteps, wantSteps) || !slices.Equal(gotEvaluations, wantEvaluations) {
		t.Fatalf("the metrics are\n%v\n%v, want\n%v\n%v", gotSteps, gotEvaluations, wantSteps, wantEvaluations)
	}
	if !bytes.Equal(runFile(t, got, "model.safetensors"), runFile(t, want, "model.safetensors")) {
		t.Fatal("the weights differ from those of an unbroken run")
	}
}

func unbrokenRun(t *testing.T, o train.Options) train.Options {
	t.Helper()
	o.OutDir = t.TempDir()
	mustRun(t, o)
	return o
}

// runUntil cancels a run as it prints the given one of its messages that contain text.
func runUntil(t *testing.T, o train.Options, text string, count int) (result *train.Result, stopped bool) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Progress = onMessage{text, func() {
		if count--; count == 0 {
			cancel()
		}
	}}
	result, err := train.Run(ctx, o)
	if err != nil && !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	return result, err != nil
}

func TestARunThatIsStoppedWhileLoadingLeavesNothing(t *testing.T) {
	o := miniOptions(t)
	o.OutDir = t.TempDir()
	if result, stopped := runUntil(t, o, "Device", 1); !stopped || result != nil || len(filesIn(t, o.OutDir)) > 0 {
		t.Errorf("the run gave %+v, and left %v", result, filesIn(t, o.OutDir))
	}
}

func TestARunThatIsStoppedAtAnyStepGoesOnToTheSameEnd(t *testing.T) {
	o := miniOptions(t)
	o.TrainBatchSize, o.Resume = 30, true // 3 steps an epoch, each with an evaluation
	want := unbrokenRun(t, o)
	for step := 2; step <= 6; step++ {
		o.OutDir = t.TempDir()
		result, stopped := runUntil(t, o, "validation accuracy", step-1)
		status, checkpoints := readLog(t, o).only(t, "run_stop").Metadata["status"], filesIn(t, o.OutDir, "checkpoints")
		if !stopped || result.Steps != step || status != "aborted" || !slices.Equal(checkpoints, []string{fmt.Sprintf("step-%08d.safetensors", step)}) {
			t.Fatalf("stopped in step %d, the run gave %+v, logged %v and left %v", step, result, status, checkpoints)
		}
		// That step's evaluation is still owed, and is stopped in its turn.
		if result, stopped := runUntil(t, o, "Loaded", 1); !stopped || result.Steps != step {
			t.Fatalf("stopped in the evaluation of step %d, the run gave %+v", step, result)
		}
		mustRun(t, o)
		requireSameRun(t, o, want)
	}
}

func TestResumeClearsUpAfterACrash(t *testing.T) {
	o := miniOptions(t)
	o.CkptSteps, o.MaxSteps, o.Resume = 4, 6, true
	mustRun(t, o)
	metrics := runFile(t, o, "metrics.jsonl")
	testkit.Check(t, os.WriteFile(filepath.Join(o.OutDir, "metrics.jsonl"), metrics[:len(metrics)-9], 0o666))
	testkit.Check(t, os.WriteFile(filepath.Join(o.OutDir, "checkpoints", ".step-00000007.safetensors.0.partial"), []byte("half"), 0o666))

	o.MaxSteps = -1
	mustRun(t, o)
	requireSameRun(t, o, unbrokenRun(t, o))
	if got := filesIn(t, o.OutDir, "checkpoints"); !slices.Equal(got, []string{"step-00000004.safetensors", "step-00000008.safetensors"}) {
		t.Errorf("the checkpoints are %v", got)
	}
}

func TestResumingKeepsTheOldLogAsideAndOpensTheDivision(t *testing.T) {
	o := miniOptions(t)
	o.CkptSteps, o.MaxSteps, o.Resume = 1, 4, true
	if first := mustRun(t, o); strings.Contains(strings.Join(first.OpenBecause, " "), "resumed") {
		t.Errorf("a run that only started is open because %v", first.OpenBecause)
	}
	oldLog := runFile(t, o, "mlperf_gnn.log")
	o.MaxSteps = -1
	result := mustRun(t, o)
	if !bytes.Equal(runFile(t, o, "mlperf_gnn.log.1"), oldLog) || !slices.Contains(result.OpenBecause, "the run was resumed") {
		t.Errorf("the folder holds %v, and the run is open because %v", filesIn(t, o.OutDir), result.OpenBecause)
	}
	want := []string{"step-00000008.safetensors", "step-00000009.safetensors", "step-00000010.safetensors"}
	if got := filesIn(t, o.OutDir, "checkpoints"); !slices.Equal(got, want) {
		t.Errorf("the checkpoints are %v", got)
	}
	unbroken := unbrokenRun(t, o)
	requireSameRun(t, o, unbroken)

	if again := mustRun(t, o); again.Steps != result.Steps || *again.ValAccuracy != *result.ValAccuracy {
		t.Errorf("resuming a finished run gives %+v, not %+v", again, result)
	}
	requireSameRun(t, o, unbroken)
}

func TestResumingNamesTheSettingsThatChanged(t *testing.T) {
	var messages strings.Builder
	o := miniOptions(t)
	o.CkptSteps, o.MaxSteps, o.Resume, o.Progress = 1, 1, true, &messages
	mustRun(t, o)
	if mustRun(t, o); strings.Contains(messages.String(), "differ") {
		t.Errorf("with the same settings, the run said:\n%s", &messages)
	}
	o.RandomSeed, o.FanOut = 1, []int{2, 2, 2}
	if mustRun(t, o); !strings.Contains(messages.String(), "--fan_out was 3,2,2 and is 2,2,2; --random_seed was 42 and is 1.\n") {
		t.Errorf("with other settings, the run said:\n%s", &messages)
	}
}

func TestCkptPathGoesOnInTheMiddleOfAnEpoch(t *testing.T) {
	first := miniOptions(t)
	first.CkptSteps, first.KeepCheckpoints = 3, 10
	mustRun(t, first)

	o := miniOptions(t)
	o.CkptPath, o.SampleBuffer = filepath.Join(first.OutDir, "checkpoints", "step-00000003.safetensors"), "memory"
	if !bytes.Equal(finalWeights(t, o), runFile(t, first, "model.safetensors")) {
		t.Error("the weights differ from those of the unbroken run")
	}

	// 48 of the 72 seeds are done, and batches of 20 repeat 8 rather than skip any.
	o.TrainBatchSize, o.Epochs = 20, 1
	mustRun(t, o)
	if steps, _ := readMetrics(t, o); !slices.Equal(stepsOf(steps), []int{4, 5}) || steps[0].Seeds+steps[1].Seeds != 32 {
		t.Errorf("with another batch size, the steps are %+v", steps)
	}
}

func TestInitWeightsTakesOnlyTheWeightsOfACheckpoint(t *testing.T) {
	first := miniOptions(t)
	first.CheckpointOnEpochEnd = true
	mustRun(t, first)
	o := miniOptions(t)
	o.InitWeights = filepath.Join(first.OutDir, "model.safetensors")
	want := finalWeights(t, o)
	if o.InitWeights = filepath.Join(first.OutDir, "checkpoints", "step-00000010.safetensors"); !bytes.Equal(finalWeights(t, o), want) {
		t.Error("the optimiser or the place in the data came along")
	}

	o.InitWeights, o.CkptPath = "", filepath.Join(first.OutDir, "model.safetensors")
	_, err := train.Run(t.Context(), o)
	requireMentions(t, err, "only weights", "--init_weights")
}

func flipLastBit(t *testing.T, path string) {
	content := testkit.Must(os.ReadFile(path))
	content[len(content)-4] ^= 1
	testkit.Check(t, os.WriteFile(path, content, 0o666))
}

func TestResumeFallsBackFromADamagedCheckpoint(t *testing.T) {
	var messages strings.Builder
	o := miniOptions(t)
	o.CkptSteps, o.MaxSteps, o.Resume = 2, 6, true
	mustRun(t, o)
	checkpoints := testkit.Must(filepath.Glob(filepath.Join(o.OutDir, "checkpoints", "*")))
	flipLastBit(t, checkpoints[2])
	testkit.Check(t, os.Truncate(checkpoints[1], 20_000))

	direct := miniOptions(t)
	direct.CkptPath = checkpoints[2]
	_, err := train.Run(t.Context(), direct)
	requireMentions(t, err, checkpoints[2], "damaged", `tensor "lin.weight"`)

	o.MaxSteps, o.Progress = -1, &messages
	mustRun(t, o)
	for _, part := range []string{checkpoints[2], checkpoints[1], "Falling back", "from step 2"} {
		if !strings.Contains(messages.String(), part) {
			t.Errorf("the run did not say %q:\n%s", part, &messages)
		}
	}
	requireSameRun(t, o, unbrokenRun(t, o))

	for _, path := range testkit.Must(filepath.Glob(filepath.Join(o.OutDir, "checkpoints", "*"))) {
		flipLastBit(t, path)
	}
	_, err = train.Run(t.Context(), o)
	requireMentions(t, err, "no sound checkpoint")
}

func TestResumeRefusesAnotherShapeAndChangesNothing(t *testing.T) {
	o := miniOptions(t)
	o.CkptSteps, o.MaxSteps, o.Resume = 1, 1, true
	mustRun(t, o)
	files, config := filesIn(t, o.OutDir), runFile(t, o, "config.yaml")
	o.NumHeads = 2
	_, err := train.Run(t.Context(), o)
	requireMentions(t, err, "step-00000001.safetensors", "att_src has shape [1 4 4]", "--num_heads")
	if !slices.Equal(filesIn(t, o.OutDir), files) || !bytes.Equal(runFile(t, o, "config.yaml"), config) {
		t.Errorf("the refused run changed the folder: %v", filesIn(t, o.OutDir))
	}
}

func TestARunSurvivesAFailingDiskAtAnyWrite(t *testing.T) {
	o := miniOptions(t)
	o.NumLayers, o.FanOut, o.TrainBatchSize, o.Epochs, o.CkptSteps, o.Resume = 1, nil, 36, 1, 1, true
	want := unbrokenRun(t, o)
	faulttest.Sweep(t, o.OutDir, func() error {
		testkit.Check(t, os.RemoveAll(o.OutDir))
		var messages strings.Builder
		heard := o
		heard.Progress = &messages
		_, err := train.Run(t.Context(), heard)
		for _, cause := range []error{syscall.ENOSPC, syscall.EIO} { // of a checkpoint, which the run can do without
			if err == nil && strings.Contains(messages.String(), cause.Error()) {
				err = cause
			}
		}
		return err
	}, func() {
		mustRun(t, o)
		requireSameRun(t, o, want)
	})
}

// The files were written by version 1 of the format, with the settings in the config beside them.
func TestACheckpointOfVersion1GoesOnAsItDid(t *testing.T) {
	o := miniOptions(t)
	o.HiddenChannels, o.NumHeads, o.NumLayers, o.FanOut, o.Epochs = 4, 2, 1, []int{3}, 1
	o.CkptPath = testkit.Path("testdata", "formats", "run_v1", "checkpoints", "step-00000003.safetensors")
	mustRun(t, o)
	want := readTensors(t, testkit.Path("testdata", "formats", "run_v1", "model.safetensors"))
	if off := distanceOverAll(want, readTensors(t, o.OutDir, "model.safetensors")) / distanceOverAll(want, readTensors(t, o.CkptPath)); !(off < 0.01) {
		t.Errorf("the weights are off by %.2g of the update", off)
	}
}
