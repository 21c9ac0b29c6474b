package clustertest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/rundir"
)

func needEmulator(t *testing.T) {
	if os.Getenv("EMULATED_GPU_COUNT") == "" {
		t.Skip("this needs emulated GPUs")
	}
}

func TestABrokenDriverIsAnErrorUnlessTheCPUIsAskedFor(t *testing.T) {
	needEmulator(t)
	t.Setenv("EMULATED_GPU_START_ERROR", "802")
	one := cluster{nodes: 1, ranks: 1}
	one.launch(t, t.TempDir(), sampled).expect(t, 1, "fabricmanager", "--cpu_mode")
	one.train(t, sampled+" --cpu_mode")
	start(t, nil, "doctor", "--quick", "--precision", "fp32").expect(t, 1, "FAILED", "fabricmanager")
}

func TestASubmissionNamesItsGPUsWithoutNVML(t *testing.T) {
	needEmulator(t)
	out := t.TempDir()
	flags := "submission " + mini + " --fan_out 1,1,1 --runs 1 --validation_acc 0 --num_training_procs 1"
	start(t, nil, append(strings.Fields(flags), "--path", testkit.Golden(), "--out_dir", out)...).expect(t, 0)
	if system := testkit.Must(os.ReadFile(filepath.Join(out, "rgat", "systems", "1xEmulated-GPU.json"))); strings.Contains(string(system), `"0 B"`) {
		t.Errorf("the description is %s", system)
	}
}

func TestTheOutputsAddNoWaitToAStepOnGPUs(t *testing.T) {
	needEmulator(t)
	var last job
	waits := func(flags string) int {
		trace := filepath.Join(t.TempDir(), "trace")
		t.Setenv("EMULATED_GPU_TRACE", trace)
		last = cluster{nodes: 1, ranks: 2}.train(t, sampled+" --fan_out 1,1,1 --max_steps 3 --validation_frac_within_epoch 0.4 --cuda_graphs "+flags)
		return strings.Count(string(testkit.Must(os.ReadFile(trace))), "\nsynchronise")
	}
	plain := waits("")
	if watched := waits("--log_format json --metrics_addr 127.0.0.1:0 --timeline " + filepath.Join(t.TempDir(), "timeline.json")); watched != plain || plain == 0 {
		t.Errorf("the run waits %d times, and %d times with its outputs", plain, watched)
	}
	if !slices.ContainsFunc(testkit.Must(rundir.ReadMetrics(last.out)), func(m rundir.Metric) bool { return len(m.RankSeconds) == 2 && m.RankSeconds[1]["gpu"] > 0 }) {
		t.Error("rank 1's GPU was not timed")
	}
}
