package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rgat/rgat/internal/base/version"
	"github.com/rgat/rgat/internal/testkit"
)

func outputOf(t *testing.T, args ...string) string {
	t.Helper()
	var results, messages strings.Builder
	if status := Main(args, &results, &messages); status != 0 {
		t.Fatalf("rgat %v: status %d\n%s", args, status, &messages)
	}
	return results.String()
}

// shownCommand matches the arguments of an indented or fenced call of rgat, up to the shell's own syntax.
var shownCommand = regexp.MustCompile(`(?m)^ *(?:[A-Z_]+=\S+ )*(?:(?:bin/)?rgat|go run \.|docker run .* rgat(?::cpu)?) +([^#>|&;\n]*)`)

func parseShownCommands(t *testing.T, source, text string) (found int) {
	t.Helper()
	for _, match := range shownCommand.FindAllStringSubmatch(strings.NewReplacer("\\\n", " ", "'", "", `"`, "").Replace(text), -1) {
		root := newRoot()
		root.InitDefaultCompletionCmd()
		cmd, flags, err := root.Find(strings.Fields(match[1]))
		if err == nil {
			cmd.InitDefaultHelpFlag()
			cmd.InitDefaultVersionFlag()
			err = cmd.ParseFlags(flags)
		}
		if err != nil {
			t.Errorf("%s: rgat %s: %v", source, match[1], err)
		}
		found++
	}
	return found
}

func TestEveryCommandHasExamplesThatItAccepts(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if parseShownCommands(t, cmd.CommandPath(), cmd.Example) == 0 {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRoot().Command)
}

// The flags are those of the reference's scripts, each with a value that its parser takes.
func TestEveryFlagOfTheReferenceIsAccepted(t *testing.T) {
	const (
		stages = " --src_path a --dst_path b --dataset_size full --in_memory 0 --chunk_size 10000 --use_fp16"
		run    = "train --path a --dataset_size full --num_classes 2983 --in_memory 1 --model rgat --fan_out 15,10,5 --train_batch_size 512" +
			" --val_batch_size 512 --hidden_channels 512 --learning_rate 0.001 --epochs 2 --num_layers 3 --num_heads 4 --random_seed 42 --cpu_mode" +
			" --edge_dir out --layout COO --use_fp16 --validation_frac_within_epoch 0.05 --validation_acc 0.72 --evaluate_on_epoch_end" +
			" --checkpoint_on_epoch_end --ckpt_steps -1 --ckpt_path c"
	)
	for script, command := range map[string]string{
		"split_seeds.py":             "split-seeds --path a --dataset_size full --random_seed 42 --num_classes 19 --validation_frac 0.005",
		"compress_graph.py":          "compress-graph --path a --dataset_size full --layout CSC --use_fp16",
		"partition.py":               "partition --num_classes 19 --num_partitions 2 --edge_assign_strategy by_src --with_feature 0 --layout COO" + stages,
		"build_partition_feature.py": "build-partition-feature --partition_idx 1" + stages,
		"train_rgnn_multi_gpu.py":    run + " --pin_feature",
		"dist_train_rgnn.py": run + " --num_nodes 2 --node_rank 1 --num_training_procs 2 --master_addr localhost --training_pg_master_port 12111" +
			" --train_loader_master_port 12112 --val_loader_master_port 12113 --train_channel_size 16GB --val_channel_size 16GB --rpc_timeout 180" +
			" --split_training_sampling --with_trim",
	} {
		if parseShownCommands(t, script, "rgat "+command) != 1 {
			t.Errorf("%s was not parsed", script)
		}
	}
}

func TestHelpListsEveryFlagThatIsNotHidden(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		help := outputOf(t, append(strings.Fields(cmd.CommandPath())[1:], "--help")...)
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if listed := regexp.MustCompile(`(?m)^ +(-\w, )?--` + flag.Name + ` `).MatchString(help); listed == flag.Hidden {
				t.Errorf("%s --help: --%s is hidden: %v, and listed: %v", cmd.CommandPath(), flag.Name, flag.Hidden, listed)
			}
		})
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRoot().Command)
}

func TestVersionAndCompletion(t *testing.T) {
	for want, args := range map[string][]string{
		version.String():   {"--version"},
		"__start_rgat":     {"completion", "bash"},
		"submission":       {"__complete", "sub"},
		"--dataset_size\t": {"__complete", "train", "--datas"},
		"rsage":            {"__complete", "submission", "--model", ""},
		"fp8":              {"__complete", "compress-graph", "--feature_dtype", ""},
	} {
		if got := outputOf(t, args...); !strings.Contains(got, want) {
			t.Errorf("rgat %v gives %.200q, without %q", args, got, want)
		}
	}
}

func TestEveryConfigTrainsAndFullsHaveTheReferencesRates(t *testing.T) {
	rates := map[float64]float64{4096: 0.001, 16384: 0.002, 32768: 0.002, 65536: 0.003, 262144: 0.005}
	configs, _ := filepath.Glob(testkit.Path("configs", "*"))
	if len(configs) == 0 {
		t.Fatal("there are no configs")
	}
	for _, config := range configs {
		flags, err := parseTrain("--config", config)
		if err != nil {
			t.Fatalf("%s: %v", config, err)
		}
		number := func(flag string) float64 {
			value, _ := strconv.ParseFloat(flags[flag], 64)
			return value
		}
		batch := max(number("num_nodes"), 1) * number("num_training_procs") * number("train_batch_size")
		if flags["dataset_size"] == "full" && rates[batch] != number("learning_rate") {
			t.Errorf("%s has the rate %g at a global batch of %g", config, number("learning_rate"), batch)
		}

		// Only the data and the machine are replaced.
		outputOf(t, "train", "--config", config, "--auto=false", "--out_dir", t.TempDir(), "--path", testkit.Golden(), "--dataset_size", "mini",
			"--num_classes", "7", "--hidden_channels", "8", "--num_nodes", "1", "--num_training_procs", "1", "--cpu_mode", "--precision", "fp32")
	}
}

func TestDemoSeriesTakesTheDemosDefaultsAndIsReported(t *testing.T) {
	series := t.TempDir()
	printed := outputOf(t, "submission", "--demo", "--runs", "2", "--out_dir", series, "--path", testkit.Golden(), "--dataset_size", "mini",
		"--num_classes", "7", "--validation_acc", "0", "--cpu_mode")
	if !strings.Contains(printed, "scaled score") || !strings.Contains(printed, filepath.Join(series, "rgat")) {
		t.Errorf("the series printed:\n%s", printed)
	}
	var result struct {
		GlobalBatch int                `json:"global_batch_size"`
		StepTime    map[string]float64 `json:"step_time_s"`
	}
	text, err := os.ReadFile(filepath.Join(series, "run_1", "result.json"))
	if err != nil || json.Unmarshal(text, &result) != nil || result.GlobalBatch != 128 {
		t.Errorf("run 1 has not the demo's batch size: %v\n%s", err, text)
	}

	output := filepath.Join(t.TempDir(), "report.html")
	outputOf(t, "report", series, "--output", output)
	page, err := os.ReadFile(output)
	if err != nil || !strings.Contains(string(page), "run_1") || strings.Count(string(page), "<svg") < 3 {
		t.Errorf("the page lacks a run or a chart: %v", err)
	}
	for stage := range result.StepTime {
		if !strings.Contains(string(page), strings.ReplaceAll(stage, "_", " ")) {
			t.Errorf("the page lacks the stage %s", stage)
		}
	}
}
