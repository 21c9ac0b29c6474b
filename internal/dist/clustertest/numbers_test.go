package clustertest

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dist/rendezvous/rendezvoustest"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/weights"
	"github.com/rgat/rgat/internal/testkit"
)

const (
	mini = "--auto=false --dataset_size mini --num_classes 7 --hidden_channels 16 --precision fp32 --threads 1 --validation_frac_within_epoch 1"
	// sampled has dropout, a short last batch, and evaluations between its steps.
	sampled = mini + " --fan_out 3,2,2 --train_batch_size 7 --val_batch_size 8 --epochs 99 --max_steps 10"
)

var goldenLosses = map[string][]float64{"rgat": {2.2475727, 2.1895094, 2.1395304}, "rsage": {1.9638151, 1.9565890, 1.9499111}}

// checkGolden compares three full-batch steps with PyG's. Only node 0 is told of the initial weights.
func (c cluster) checkGolden(t *testing.T, model, flags string, lossTolerance, weightTolerance float64) {
	t.Helper()
	j := c.train(t, mini+" --fan_out=-1,-1,-1 --dropout 0 --epochs 3 --model "+model+" "+flags, "--init_weights "+testkit.Golden(model, "initial.safetensors"))
	j.expectLosses(t, goldenLosses[model], lossTolerance)
	read := func(path string) weights.File {
		file, err := weights.Read(path)
		testkit.Check(t, err)
		return *file
	}
	got, initial := read(filepath.Join(j.out, "model.safetensors")), read(testkit.Golden(model, "initial.safetensors"))
	var difference, update float64
	for name, final := range read(testkit.Golden(model, "final.safetensors")).Tensors {
		for i, want := range final.Values {
			difference += math.Pow(float64(got.Tensors[name].Values[i]-want), 2)
			update += math.Pow(float64(initial.Tensors[name].Values[i]-want), 2)
		}
	}
	if share := math.Sqrt(difference / update); !(share < weightTolerance) {
		t.Errorf("the final weights are off by %.4f of the update", share)
	}
}

func TestGolden(t *testing.T) {
	glt := testkit.Fixture(t, "reference")
	for _, c := range []cluster{
		{nodes: 1, ranks: 2}, {nodes: 1, ranks: 3}, {nodes: 1, ranks: 5}, {nodes: 5, ranks: 1},
		cluster{nodes: 2, ranks: 2}.partitioned(t, data.PartitionOptions{}),
		cluster{nodes: 3, ranks: 1}.partitioned(t, data.PartitionOptions{}),
	} {
		t.Run(c.String(), func(t *testing.T) { c.checkGolden(t, "rgat", "", 1e-5, 0.01) })
	}
	t.Run("rsage", func(t *testing.T) { cluster{nodes: 2, ranks: 1}.checkGolden(t, "rsage", "", 1e-5, 0.01) })
	t.Run("GLT COO", func(t *testing.T) {
		cluster{nodes: 2, ranks: 1}.dealt(t, filepath.Join(glt, "coo")).checkGolden(t, "rgat", "--layout COO", 1e-5, 0.01)
	})
	t.Run("GLT CSC in fp16", func(t *testing.T) {
		cluster{nodes: 2, ranks: 1}.dealt(t, filepath.Join(glt, "csc_fp16")).checkGolden(t, "rgat", "--layout CSC --use_fp16", 1e-3, 0.05)
	})
}

func TestATypeAndItsRelationsAbsentFromOnePartition(t *testing.T) {
	whole, err := dataset.Inspect(dataset.Options{Path: testkit.Golden(), Name: "mini", AddReverse: true})
	testkit.Check(t, err)
	defer whole.Close()
	assignment := t.TempDir()
	for _, nodeType := range whole.Schema.Types {
		owner := map[bool]string{true: "0\n", false: "1\n"}[nodeType.Name == "paper" || nodeType.Name == "fos"]
		testkit.Check(t, os.WriteFile(filepath.Join(assignment, nodeType.Name+".txt"), []byte(strings.Repeat(owner, nodeType.Count)), 0o666))
	}
	cluster{nodes: 2, ranks: 1}.partitioned(t, data.PartitionOptions{Assignment: assignment}).checkGolden(t, "rgat", "", 1e-5, 0.01)
}

func TestLossesDoNotDependOnTheLayout(t *testing.T) {
	want := cluster{nodes: 1, ranks: 2}.train(t, sampled).losses()
	for _, c := range []cluster{
		{nodes: 2, ranks: 1}, {nodes: 1, ranks: 2, split: true},
		cluster{nodes: 2, ranks: 1}.partitioned(t, data.PartitionOptions{}),
		cluster{nodes: 2, ranks: 1, split: true}.partitioned(t, data.PartitionOptions{}),
	} {
		t.Run(c.String(), func(t *testing.T) { c.train(t, sampled).expectLosses(t, want, 1e-4) })
	}
}

func TestNodesAgreeOnTheScaleOfFP8(t *testing.T) {
	const flags = sampled + " --max_steps 3 --feature_dtype fp8"
	cluster{nodes: 2, ranks: 1}.train(t, flags).expectLosses(t, cluster{nodes: 1, ranks: 2}.train(t, flags).losses(), 1e-6)
}

func TestBufferedSamplingOnPartitionsGivesTheSameWeights(t *testing.T) {
	c := cluster{nodes: 2, ranks: 1}.partitioned(t, data.PartitionOptions{})
	want := c.train(t, sampled)
	// The small channel fills after a different number of batches on each node.
	for _, flags := range []string{"--sample_buffer memory --seeds_per_call 28 --graph_memory host", "--sample_buffer disk --train_channel_size 14KB"} {
		c.train(t, sampled+" "+flags).expectWeightsOf(t, want)
	}
}

// The channel fills after another number of batches on each rail, and a node's GPUs launch their exchanges together.
func TestRailsEndTheirBuffersTogether(t *testing.T) {
	c := cluster{nodes: 2, ranks: 2}.partitioned(t, data.PartitionOptions{})
	c.train(t, sampled+" --train_batch_size 2 --max_steps 8 --sample_buffer memory --train_channel_size 7KB")
}

// With fixed weights and every neighbour, an epoch's losses add up to the same only if each seed comes once.
func TestUnevenSeeds(t *testing.T) {
	const seeds = 4097
	path := t.TempDir()
	testkit.Check(t, data.Generate(t.Context(), data.GenerateOptions{Path: path, DatasetSize: "uneven", Papers: 5000, Dim: 8, NumClasses: 2, ValidationFrac: 0.01}))
	ids := make([]int32, seeds+3)
	for i := range ids {
		ids[i] = int32(i)
	}
	folder := dataset.Folder(path, "uneven")
	testkit.Check(t, npy.Save(filepath.Join(folder, "train_idx.npy"), dtype.Int32, ids[:seeds], seeds))
	testkit.Check(t, npy.Save(filepath.Join(folder, "val_idx.npy"), dtype.Int32, ids[seeds:], 3))
	epoch := func(t *testing.T, c cluster) (loss, accuracy float64) {
		steps, evaluations := c.train(t, "--dataset_size uneven --num_layers 1 --fan_out=-1 --hidden_channels 8 --precision fp32 "+
			"--learning_rate 0 --epochs 1 --train_batch_size 1024 --validation_frac_within_epoch 1").metrics()
		count := 0
		for _, step := range steps {
			count, loss = count+step.Seeds, loss+*step.Loss*float64(step.Seeds)
		}
		if count != seeds || len(evaluations) != 1 {
			t.Fatalf("%d seeds and %d evaluations", count, len(evaluations))
		}
		return loss, *evaluations[0].Accuracy
	}
	wantLoss, wantAccuracy := epoch(t, cluster{nodes: 1, ranks: 1, paths: []string{path}})
	for _, c := range []cluster{{nodes: 1, ranks: 4, paths: []string{path}}, {nodes: 2, ranks: 2, paths: []string{path, path}}} {
		t.Run(c.String(), func(t *testing.T) {
			if loss, accuracy := epoch(t, c); math.Abs(loss-wantLoss) > 0.02 || accuracy != wantAccuracy {
				t.Errorf("the losses sum to %v with accuracy %v; on one rank, %v with %v", loss, accuracy, wantLoss, wantAccuracy)
			}
		})
	}
}

// A launcher starts two processes on one host; the first trains for both, or each for itself if it sees only its own GPU.
func TestLaunchers(t *testing.T) {
	want := cluster{nodes: 1, ranks: 2}.train(t, sampled).losses()
	const (
		torchrun = "TORCHELASTIC_RUN_ID=a WORLD_SIZE=2 GROUP_WORLD_SIZE=1 GROUP_RANK=0 MASTER_ADDR=localhost MASTER_PORT=%d RANK=%d"
		srun     = "SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=1 SLURM_NODEID=0 SLURM_STEP_NODELIST=localhost MASTER_PORT=%d SLURM_PROCID=%d"
	)
	launch := func(t *testing.T, variables, flags string) job {
		j, port := job{out: t.TempDir()}, rendezvoustest.FreePort(t)
		for process := range 2 {
			args := append(strings.Fields("train "+flags), "--path", testkit.Golden(), "--out_dir", j.out)
			j.nodes = append(j.nodes, start(t, strings.Fields(fmt.Sprintf(variables, port, process)), args...))
		}
		return j
	}
	for name, variables := range map[string]string{"torchrun": torchrun, "srun": srun} {
		t.Run(name, func(t *testing.T) { launch(t, variables, sampled).expect(t, 0).expectLosses(t, want, 1e-4) })
	}
	t.Run("a failure", func(t *testing.T) { launch(t, torchrun, sampled+" --num_classes 3").expect(t, 1, "--num_classes") })
	t.Run("a GPU for each task", func(t *testing.T) {
		if len(visibleGPUs()) < 2 {
			t.Skip("this needs two GPUs")
		}
		launch(t, srun+" CUDA_VISIBLE_DEVICES=%[2]d", sampled).expect(t, 0, "--ntasks-per-node=1").expectLosses(t, want, 1e-4)
	})
}
