//go:build gpu

package clustertest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/train"
)

// onIdleGPU starts rgat on an emulated GPU of so many MiB, which allocates but computes nothing. Only the CPU can then sample.
func onIdleGPU(t *testing.T, mebibytes int, command string) *process {
	t.Helper()
	needEmulator(t)
	env := []string{"EMULATED_GPU_IDLE=1", "EMULATED_GPU_MULTIPROCESSORS=132", fmt.Sprint("EMULATED_GPU_MEMORY=", mebibytes<<20)}
	return start(t, env, strings.Fields(command+" --graph_memory host --num_training_procs 1")...)
}

// mediumGraph has 170 MiB of features.
func mediumGraph(t *testing.T) (flags string) {
	path := t.TempDir()
	testkit.Check(t, data.Generate(t.Context(), data.GenerateOptions{
		Path: path, DatasetSize: "g", Papers: 160_000, Dim: 128, NumClasses: 7, ValidationFrac: 0.001,
	}))
	return " --dataset g --hidden_channels 64 --train_batch_size 32 --val_batch_size 32 --validation_frac_within_epoch 0.001 --max_steps 8 --path " + path
}

func TestARunPeaksWhereItsPlanSays(t *testing.T) {
	flags := mediumGraph(t)
	for mebibytes, isSplit := range map[int]bool{2000: false, 300: true} {
		planning, out := onIdleGPU(t, mebibytes, "plan --json --gpu_model h100 --gpu_memory "+fmt.Sprint(mebibytes<<20)+flags), t.TempDir()
		planning.expect(t, 0)
		var planned train.Forecast
		testkit.Check(t, json.Unmarshal(planning.output.Bytes(), &planned))
		onIdleGPU(t, mebibytes, "train --out_dir "+out+flags).expect(t, 0, "step 6, ")
		ratio := float64(planned.GPUPeak) / float64(testkit.Must(rundir.ReadResult(out)).GPUPeak)
		if authors := planned.Placement["author"]; !(ratio >= 0.95 && ratio <= 1.1) || isSplit != (authors.Pinned > 0) {
			t.Errorf("on %d MiB the plan's peak is %.3f times the run's, with %v", mebibytes, ratio, planned.Placement)
		}
	}
}

// The ranks vote on the GPU to stop, so this one must compute. The features and cuBLAS's workspace leave it 3 MiB.
func TestABatchThatOutgrowsTheGPULeavesACheckpointAndNamesItsNeed(t *testing.T) {
	needEmulator(t)
	t.Setenv("EMULATED_GPU_MEMORY", fmt.Sprint(203<<20))
	flags := mediumGraph(t) + " --model rsage --hidden_channels 4 --num_layers 2 --fan_out 40,1 --precision fp32 --train_batch_size 96" +
		" --validation_frac_within_epoch 1 --max_steps 5 --num_training_procs 1 --resume"
	got, want := job{out: t.TempDir()}, job{out: t.TempDir()}
	run := func(j job, more string) *process {
		return start(t, nil, strings.Fields("train --out_dir "+j.out+flags+more)...)
	}
	run(got, " --graph_memory host --feature_memory gpu").expect(t, 1, "a batch needs", "and it has 203 MiB", "--resume")
	run(got, " --graph_memory host --feature_memory pinned").expect(t, 0, "Going on from step")
	run(want, " --cpu_mode").expect(t, 0)
	got.expectLosses(t, want.losses(), 1e-4)
}

func TestHostMemoryIsPinnedOnceBeforeTheTimedRegion(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "trace")
	t.Setenv("EMULATED_GPU_TRACE", trace)
	onIdleGPU(t, 2000, "train --synthetic 20000 --dim 64 --hidden_channels 8 --max_steps 1 --feature_memory pinned --out_dir "+t.TempDir()).
		expect(t, 0, "before the timed region", "in pinned host memory")
	if pinnings := bytes.Count(testkit.Must(os.ReadFile(trace)), []byte("allocate registered")); pinnings != 1 {
		t.Errorf("memory was pinned %d times for six tables", pinnings)
	}
}
