package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/cli"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/settings"
)

// miniFlags train on the golden graph with sampling and dropout, in 5 steps an epoch.
const miniFlags = " --auto=false --train_batch_size 16" + miniModel

// miniModel is what the commands that use such weights need.
const miniModel = " --dataset_size mini --hidden_channels 16 --fan_out 3,2,2 --cpu_mode "

// inScratchFolder moves the test to an empty folder, with the golden graph as the default data.
func inScratchFolder(t *testing.T) {
	t.Setenv("RGAT_DATA", testkit.Golden())
	t.Chdir(t.TempDir())
}

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func writeText(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func requireSameWeights(t *testing.T, run, otherRun string) {
	t.Helper()
	if !bytes.Equal(contentOf(t, run+"/model.safetensors"), contentOf(t, otherRun+"/model.safetensors")) {
		t.Fatalf("%s and %s have different weights", run, otherRun)
	}
}

func requireRefusal(t *testing.T, want int, command, mention string) {
	t.Helper()
	var results, messages strings.Builder
	if status := cli.Main(strings.Fields(command), &results, &messages); status != want || !strings.Contains(messages.String(), mention) || results.Len() > 0 {
		t.Errorf("rgat %s: status %d; want %d, a message with %q and no result\n%s%s", command, status, want, mention, &results, &messages)
	}
}

func TestTheReferencesTrainingCommandWorks(t *testing.T) {
	inScratchFolder(t)
	result := requireStatus(t, 3, "train --auto=false --model=rgat --dataset_size=mini --num_classes=7 --layout=CSC --use_fp16 --pin_feature --in_memory=0 "+
		"--hidden-channels 16 --num_layers 3 --num_heads 4 --fan_out=15,10,5 --with_trim --edge_dir in --train_batch_size 40 --val_batch_size 8 "+
		"--learning_rate 1e-3 --epochs 1 --random_seed 7 --validation_frac_within_epoch 0.05 --validation_acc 0.72 --evaluate_on_epoch_end "+
		"--checkpoint_on_epoch_end --ckpt_steps=-1 --cpu_mode --train_channel_size 16GB --val_channel_size 16GB --rpc_timeout 180")
	checkpoints, _ := filepath.Glob("runs/*/checkpoints/*")
	if !strings.HasPrefix(result, "missed: ") || strings.Count(result, "\n") != 1 || len(checkpoints) != 1 {
		t.Errorf("the run printed %q, and left the checkpoints %v", result, checkpoints)
	}
}

func TestAWrongCallGivesStatus2AndLeavesNothing(t *testing.T) {
	inScratchFolder(t)
	for flags, mention := range map[string]string{
		"--epoch 3": "the nearest is --epochs", "--epochs three": "--epochs", "--epochs 0": "--epochs", "--use_fp16 True": "belongs to no flag",
		"--model gcn": "rgat, rsage", "--layout dense": "--layout", "--ruleset 3.1": "--ruleset", "--precision tf32": "needs a GPU",
		"--fan_out 15,10": "--num_layers", "--fan_out 15;10;5": "--fan_out", "--fan_out=-2,1,1": "--fan_out",
		"--num_heads 5": "--hidden_channels", "--dropout 1": "--dropout", "--learning_rate nan": "--learning_rate",
		"--train_batch_size=-1": "--train_batch_size", "--validation_frac_within_epoch 0": "--validation_frac_within_epoch",
		"--in_memory 2": "0 or 1", "--in_memory 1 --feature_memory disk": "--in_memory", "--use_fp16 --feature_dtype fp8": "--use_fp16",
		"--pin_feature --feature_memory disk": "--pin_feature", "--train_channel_size lots": "--train_channel_size",
		"--resume": "--out_dir", "--init_weights a --ckpt_path b": "--init_weights", "--node_rank 1": "--num_nodes", "--submission_org=": "--submission_org",
	} {
		for _, command := range []string{"train", "demo --path ."} {
			requireRefusal(t, 2, command+miniFlags+flags, mention)
		}
	}
	for command, mention := range map[string]string{
		"trian": "train", "bench": "train or loader", "bench train --steps 0": "--steps", "bench train --dropout 1": "--dropout",
		"evaluate": "--weights", "predict --weights w --top=-1": "--top",
	} {
		requireRefusal(t, 2, command, mention)
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("wrong calls left %v", left)
	}
}

func TestAFailureGivesStatus1(t *testing.T) {
	inScratchFolder(t)
	writeText(t, "file", "text")
	for flags, mention := range map[string]string{
		"--dataset_size mine": testkit.Golden("mine"), "--num_classes 3": "--num_classes", "--target_type book": "book",
		"--init_weights absent": "--init_weights", "--ckpt_path file": "not a safetensors file", "--config absent.yaml": "absent.yaml",
		"--out_dir file": "--out_dir", "--cpu_profile file/profile": "--cpu_profile", "--sample_buffer disk --sample_buffer_dir file": "--sample_buffer_dir",
	} {
		requireRefusal(t, 1, "train"+miniFlags+flags, mention)
	}
}

func TestARunsConfigRepeatsItFromAnyFolder(t *testing.T) {
	inScratchFolder(t)
	if err := os.Symlink(testkit.Golden(), "data"); err != nil {
		t.Fatal(err)
	}
	requireStatus(t, 0, "train"+miniFlags+"--path data --model rsage --init_weights data/rsage/initial.safetensors --use_fp16 --in_memory 0 "+
		"--dropout 0.3 --learning_rate 0.0123456789 --random_seed=-9007199254740993 --max_steps 7 --seeds_per_call 20 --out_dir first --resume")
	t.Chdir("first")
	requireStatus(t, 0, "train --config config.yaml --out_dir second")
	if requireSameWeights(t, ".", "second"); !bytes.Equal(contentOf(t, "config.yaml"), contentOf(t, "second/config.yaml")) {
		t.Errorf("the second run has other settings:\n%s", contentOf(t, "second/config.yaml"))
	}

	const inference = " --config config.yaml --weights model.safetensors"
	if table := requireStatus(t, 0, "predict --top 2"+inference); strings.Count(table, "\n") != 1+2*120 {
		t.Errorf("predict printed %q", table)
	}
	for command, keys := range map[string][]string{
		"evaluate --json" + inference:                       {"accuracy", "seeds"},
		"bench train --json --steps 1 --config config.yaml": {"train_seeds_per_s", "eval_seeds_per_s", "loader_seeds_per_s", "sample_seeds_per_s"},
	} {
		var object map[string]any
		err := json.Unmarshal([]byte(requireStatus(t, 0, command)), &object)
		for _, key := range keys {
			if _, isNumber := object[key].(float64); !isNumber {
				t.Errorf("rgat %s gave no %s: %v (%v)", command, key, object, err)
			}
		}
	}
}

func TestAConfigFromWindowsGivesTheSameRun(t *testing.T) {
	inScratchFolder(t)
	requireStatus(t, 0, "train"+miniFlags+"--layout CSC --model rsage --learning_rate 0.002 --out_dir typed")
	writeText(t, "saved.yaml", "\uFEFFdataset_size: mini\r\nhidden_channels: 16\r\nfan_out: [3, 2, 2]\r\ntrain_batch_size: 16\r\n"+
		"cpu_mode: True\r\nauto: No\r\nlayout: csc\r\nmodel: RSAGE\r\nlearning_rate: 2e-3\r\n\r\n")
	requireStatus(t, 0, "train --config saved.yaml --out_dir saved")
	requireSameRun(t, "saved", "typed")
}

func TestAConfigOfVersion1GivesItsRun(t *testing.T) {
	inScratchFolder(t)
	config := testkit.Path("testdata", "formats", "run_v1", "config.yaml")
	requireStatus(t, 0, "train --path "+testkit.Golden()+" --out_dir again --config "+config)
	written := string(contentOf(t, "again/config.yaml"))
	for line := range strings.Lines(string(contentOf(t, config))) {
		line = strings.Replace(line, `feature_dtype: ""`, "feature_dtype: fp32", 1) // the one that the run chose
		key, _, _ := strings.Cut(line, ":")
		if _, isOwn := settings.Lookup(settings.Settings{}, key); isOwn && key != "path" && !strings.Contains(written, "\n"+line) {
			t.Errorf("the run lost the setting %q", line)
		}
	}
}

func TestProfilesAreWritten(t *testing.T) {
	inScratchFolder(t)
	requireStatus(t, 0, "train"+miniFlags+"--max_steps 1 --cpu_profile cpu --heap_profile heap --trace trace")
	const gzipped = "\x1f\x8b"
	for file, magic := range map[string]string{"cpu": gzipped, "heap": gzipped, "trace": "go 1."} {
		if !bytes.HasPrefix(contentOf(t, file), []byte(magic)) {
			t.Errorf("%s does not begin with %q", file, magic)
		}
	}
}
