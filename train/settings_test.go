package train_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/train"
)

// otherValues has a second value for the settings whose type and tags do not suggest one. Each leaves the job at one rank.
func otherValues(t *testing.T) settings.Values {
	data := testkit.CopyGolden(t)
	testkit.Check(t, os.CopyFS(filepath.Join(data, "twin"), os.DirFS(testkit.Golden("mini"))))
	start := miniOptions(t)
	start.MaxSteps, start.CkptSteps = 1, 1
	mustRun(t, start)
	return settings.Values{
		"path": data, "dataset_size": "twin", "target_type": "author", "model": "rsage", "hidden_channels": "32", "num_heads": "2",
		"fan_out": "3,2,1", "global_batch_size": "8", "validation_acc": "0.99", "precision": "bf16", "feature_dtype": "fp16",
		"graph_rules": "inference", "init_weights": testkit.Golden("rgat", "initial.safetensors"),
		"ckpt_path": filepath.Join(start.OutDir, "checkpoints", "step-00000001.safetensors"),

		"cpu_mode": "true", "gpus": "0", "feature_memory": "disk", "graph_memory": "host", "ckpt_steps": "2", "node_rank": "0", "num_nodes": "0",
		"train_channel_size": "1MB", "val_channel_size": "1MB", "sample_buffer_dir": t.TempDir(), "use_partitions": "false",
		"master_addr": "127.0.0.1", "metrics_addr": "127.0.0.1:0", "timeline": filepath.Join(t.TempDir(), "timeline.json"),
		"clear_caches": "false", "clear_caches_command": "true", "out_dir": t.TempDir(),
	}
}

// otherValue returns a value that differs from the field's.
func otherValue(field settings.Field, others settings.Values) string {
	if value, isListed := others[field.Name]; isListed {
		return value
	}
	if words := settings.Words(field.Name); len(words) > 0 {
		return words[slices.IndexFunc(words, func(word string) bool { return word != field.String() })]
	}
	switch value := field.Value; {
	case value.Kind() == reflect.Bool:
		return strconv.FormatBool(!value.Bool())
	case value.CanInt():
		return fmt.Sprint(value.Int() + 1)
	case value.CanFloat():
		return fmt.Sprint(value.Float() + 0.125)
	}
	return "other"
}

func TestEverySettingIsTreatedAsItsGroupDemands(t *testing.T) {
	finished := miniOptions(t)
	finished.MaxSteps, finished.Resume, finished.NumNodes = 3, true, 1
	mustRun(t, finished)
	weights, others := runFile(t, finished, "model.safetensors"), otherValues(t)
	own := testkit.Must(settings.Request{Given: testkit.Must(rundir.ReadConfig(finished.OutDir)).Values}.Check())

	// resumeFindsItDone resumes a copy of the finished run with one setting changed.
	resumeFindsItDone := func(t *testing.T, flag, value string) bool {
		var messages strings.Builder
		o := finished
		o.OutDir, o.Progress = t.TempDir(), &messages
		testkit.Check(t, o.Set(flag, value))
		testkit.Check(t, os.CopyFS(o.OutDir, os.DirFS(finished.OutDir)))
		_, err := train.Run(t.Context(), o)
		return err == nil && strings.Contains(messages.String(), "nothing is left to train")
	}

	for field := range settings.Fields(own.Exec) {
		if field.Name == "draw_seed" { // it only fills in a setting of Spec
			continue
		}
		t.Run(field.Name, func(t *testing.T) {
			o, value := finished, otherValue(field, others)
			o.OutDir = t.TempDir()
			testkit.Check(t, o.Set(field.Name, value))
			if mustRun(t, o); !bytes.Equal(runFile(t, o, "model.safetensors"), weights) {
				t.Errorf("the value %s changes the weights", value)
			}
			if field.Name != "out_dir" && !resumeFindsItDone(t, field.Name, value) {
				t.Errorf("with the value %s, --resume does not leave a finished run alone", value)
			}
		})
	}

	// MLPerf's rules leave the batch size, the learning rate, the seed and the precision to the submitter. The rest
	// of these end a run, or decide which weights it leaves, without changing a step or the time to the target.
	free := strings.Fields(`train_batch_size global_batch_size val_batch_size learning_rate random_seed precision feature_dtype
		epochs max_steps evaluate_on_epoch_end keep_best metric`)
	for field := range settings.Fields(own.Spec) {
		t.Run(field.Name, func(t *testing.T) {
			change := settings.Values{field.Name: otherValue(field, others)}
			// One more epoch changes nothing here, since --max_steps ends the run.
			if resumeFindsItDone(t, field.Name, change[field.Name]) != (field.Name == "epochs") {
				t.Errorf("--resume overlooks %v", change)
			}

			changed, closed := own, settings.Closed()
			testkit.Check(t, errors.Join(change.Apply(&changed), change.Apply(&closed)))
			isFileOfNode0 := field.Name == "init_weights" || field.Name == "ckpt_path"
			if maps.Equal(own.Shared(), changed.Shared()) != isFileOfNode0 {
				t.Errorf("the machines do not compare %v", change)
			}
			reasons := strings.Join(settings.DepartsFrom(settings.Closed(), closed), "; ")
			if strings.HasPrefix(reasons, "--"+field.Name+" is") == slices.Contains(free, field.Name) {
				t.Errorf("with %v, the division is open because %q", change, reasons)
			}
		})
	}
}
