package clustertest

import (
	"os"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/rundir"
)

func TestASyntheticGraphGivesTheWeightsOfItsFiles(t *testing.T) {
	const flags = "--hidden_channels 8 --num_heads 2 --fan_out 3,2 --num_layers 2 --train_batch_size 16 --max_steps 3 --num_classes 7 "
	path := t.TempDir()
	testkit.Check(t, data.Generate(t.Context(), data.GenerateOptions{
		Path: path, DatasetSize: "stored", Papers: 3000, Dim: 16, NumClasses: 7, ValidationFrac: 0.005,
	}))
	testkit.Check(t, data.Partition(t.Context(), data.PartitionOptions{SrcPath: path, DstPath: path, DatasetSize: "stored", NumPartitions: 2}))
	for name, c := range map[string]struct {
		nodes int
		flags string
	}{
		"one node":            {1, "--use_partitions 0"},
		"in fp8":              {1, "--use_partitions 0 --feature_dtype fp8"},
		"drawn for each step": {1, "--use_partitions 0 --feature_dtype fp16 --feature_memory disk --graph_rules inference"},
		"two nodes":           {2, "--use_partitions 0"},
		"two partitions":      {2, "--use_partitions 1"},
	} {
		t.Run(name, func(t *testing.T) {
			empty := t.TempDir()
			stored := cluster{nodes: c.nodes, ranks: 1, paths: []string{path, path}}.train(t, flags+c.flags+" --dataset stored")
			drawn := cluster{nodes: c.nodes, ranks: 1, paths: []string{empty, empty}}.train(t, flags+c.flags+" --synthetic 3000 --dim 16")
			drawn.expect(t, 0, "The graph is generated").expectWeightsOf(t, stored)
			if result := testkit.Must(rundir.ReadResult(drawn.out)); result.Division != "open" || !strings.Contains(result.OpenBecause[0], "generated") {
				t.Errorf("the division is %s, because %q", result.Division, result.OpenBecause)
			}
			if written := testkit.Must(os.ReadDir(empty)); len(written) > 0 {
				t.Errorf("--path now has %v", written)
			}
		})
	}
}

func TestARunOnASyntheticGraphIsResumedAndEvaluatedWithoutItsFlags(t *testing.T) {
	const flags = "train --synthetic 3000 --dim 16 --num_classes 7 --hidden_channels 8 --train_batch_size 16 --fan_out 2 --num_layers 1 --ckpt_steps 1 --out_dir "
	whole, resumed := job{out: t.TempDir()}, job{out: t.TempDir()}
	rgat := func(status int, says, command string) {
		start(t, nil, strings.Fields(command)...).expect(t, status, says)
	}
	rgat(0, "", flags+whole.out+" --max_steps 3")
	rgat(0, "", flags+resumed.out+" --max_steps 1")
	rgat(0, "Going on from step 1", "train --resume --max_steps 3 --out_dir "+resumed.out)
	resumed.expectWeightsOf(t, whole)
	rgat(0, "The graph is generated", "evaluate "+whole.out)
	rgat(1, "elsewhere", "evaluate --dataset elsewhere "+whole.out)
}
