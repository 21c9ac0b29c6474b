package clustertest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/testkit"
)

const (
	onGPU        = " --graph_memory gpu"
	sampledByGPU = "in GPU memory, sampled by the GPU"
	// brief has an evaluation within its steps, and so a loop within the loop.
	brief = mini + " --num_layers 2 --fan_out 3,2 --train_batch_size 9 --val_batch_size 20 --validation_frac_within_epoch 0.5" +
		" --epochs 99 --max_steps 5"
)

func needGPUs(t *testing.T, count int) {
	if len(visibleGPUs()) < count {
		t.Skipf("this needs %d GPUs", count)
	}
}

// cpuLosses are those of two ranks on the whole data set.
func cpuLosses(t *testing.T, path, flags string) []float64 {
	return cluster{nodes: 1, ranks: 2, paths: []string{path}}.train(t, flags+" --cpu_mode").losses()
}

func TestGPUsSamplePartitions(t *testing.T) {
	needGPUs(t, 4)
	split := cluster{nodes: 2, ranks: 1, split: true}
	ours, want := split.partitioned(t, data.PartitionOptions{}), cpuLosses(t, testkit.Golden(), brief)
	unbroken := ours.train(t, brief+onGPU).expect(t, 0, sampledByGPU)
	unbroken.expectLosses(t, want, 1e-4)
	if _, evaluations := unbroken.metrics(); len(evaluations) == 0 {
		t.Error("no evaluation ran between the steps")
	}

	t.Run("of GLT", func(t *testing.T) {
		const flags = brief + " --max_steps 2 --layout COO"
		glt := split.dealt(t, filepath.Join(testkit.Fixture(t, "reference"), "coo"))
		glt.train(t, flags+onGPU).expect(t, 0, sampledByGPU).expectLosses(t, want[:2], 1e-4)
	})
	t.Run("of Cora", func(t *testing.T) {
		const flags = "--dataset_size cora --hidden_channels 8 --precision fp32" +
			" --num_layers 2 --fan_out 3,2 --train_batch_size 4 --max_steps 3"
		whole, c := testkit.RealGraph(t, "cora"), split
		c.paths = []string{t.TempDir()}
		c.paths = append(c.paths, c.paths[0])
		testkit.Check(t, data.Partition(t.Context(),
			data.PartitionOptions{SrcPath: whole, DstPath: c.paths[0], DatasetSize: "cora", NumPartitions: 2}))
		c.train(t, flags+onGPU).expect(t, 0, sampledByGPU).expectLosses(t, cpuLosses(t, whole, flags), 1e-4)
	})
	t.Run("killed and resumed", func(t *testing.T) {
		const flags = brief + onGPU + " --ckpt_steps 1 --resume --max_steps "
		j := ours.launch(t, t.TempDir(), flags+"9999")
		j.awaitStep(t, 2)
		testkit.Check(t, j.nodes[1].Process.Kill())
		j.nodes[0].expect(t, 1, "node 1 (", "is lost")
		steps := max(len(want), len(j.losses())+2)
		if steps > len(want) {
			unbroken = ours.train(t, fmt.Sprint(flags, steps))
		}
		ours.launch(t, j.out, fmt.Sprint(flags, steps-1)).expect(t, 0, sampledByGPU).nodes[0].expect(t, 0, "Going on from step")
		// The last step has one GPU a machine, and a buffer.
		cluster{nodes: 2, ranks: 1, paths: ours.paths}.launch(t, j.out, fmt.Sprint(flags, steps, " --sample_buffer memory")).expect(t, 0)
		j.expectLosses(t, unbroken.losses(), 0)
		j.expectWeightsOf(t, unbroken)
	})
	t.Run("unless one machine cannot", func(t *testing.T) {
		ours.train(t, brief+" --max_steps 1", onGPU, "--graph_memory host").expectLosses(t, want[:1], 1e-4)
	})
}

// loaderCalls counts all the driver calls of a process that loads so many batches.
func loaderCalls(t *testing.T, batches int, flags ...string) int {
	trace := filepath.Join(t.TempDir(), "trace")
	args := []string{
		"bench", "loader", "--dataset_path", testkit.Golden("mini"), "--replication_factors=2", "--fanouts=2_2_2", "--batch_sizes=1",
		"--num_training_procs=1", fmt.Sprint("--max_steps=", batches),
	}
	start(t, []string{"EMULATED_GPU_TRACE=" + trace}, append(args, flags...)...).expect(t, 0)
	return bytes.Count(testkit.Must(os.ReadFile(trace)), []byte("\n"))
}

func TestABufferSavesThreeQuartersOfTheDriverCalls(t *testing.T) {
	needEmulator(t)
	// The difference of two runs leaves out what they do to start.
	alone := float64(loaderCalls(t, 6)-loaderCalls(t, 2)) / 4
	for _, where := range []string{"memory", "disk"} {
		flags := []string{"--sample_buffer", where, "--seeds_per_call=32"}
		buffered := float64(loaderCalls(t, 34, flags...)-loaderCalls(t, 2, flags...)) / 32
		t.Logf("a batch takes %.1f calls, and %.1f from a buffer in %s", alone, buffered, where)
		if buffered < 1 || buffered > alone/4 {
			t.Fail()
		}
	}
}

// Each collective then waits for the one before, also where the loader is batches ahead of an evaluation.
func TestAnNCCLThatOrdersNothing(t *testing.T) {
	needGPUs(t, 2)
	t.Setenv("NCCL_LAUNCH_ORDER_IMPLICIT", "0")
	const flags = brief + " --max_steps 4"
	cluster{nodes: 2, ranks: 1}.train(t, flags).expectLosses(t, cpuLosses(t, testkit.Golden(), flags), 1e-4)
}
