package cli

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/train"
)

// optionsFrom parses train's command line, with a config that it writes into the folder.
func optionsFrom(folder, config, flags string) (settings.Values, error) {
	path := filepath.Join(folder, "config.yaml")
	if err := os.WriteFile(path, []byte(config), 0o666); err != nil {
		return nil, err
	}
	return parseTrain(append([]string{"--config", path}, strings.Fields(flags)...)...)
}

// parseTrain returns the value of each of train's own flags, and runs nothing.
func parseTrain(args ...string) (settings.Values, error) {
	root, values := newRoot(), settings.Values{}
	cmd, _, _ := root.Find([]string{"train"})
	cmd.RunE = func(*cobra.Command, []string) error {
		for field := range settings.Fields(train.Options{}) {
			values[field.Name] = cmd.Flags().Lookup(field.Name).Value.String()
		}
		return nil
	}
	root.SetArgs(append([]string{"train"}, args...))
	return values, root.Execute()
}

const cleanConfig = "path: my données\nfan_out: [10, 5]\nlearning_rate: 0.002\nepochs: 1000\nuse_fp16: true\nin_memory: 0\nvalidation_acc: 2\n"

func configsAsPeopleSaveThem() map[string]string {
	with := func(oldAndNew ...string) string { return strings.NewReplacer(oldAndNew...).Replace(cleanConfig) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with("\n", "\r\n"))
	return map[string]string{
		"clean": cleanConfig, "BOM": "\uFEFF" + cleanConfig, "CRLF": with("\n", " \r\n\r\n"), "UTF-16": utf16,
		"markers and comments": "---\n# a run\n" + cleanConfig + "---\n",
		"exponents":            with("0.002", "2e-3", "1000", "1e3"),
		"fan_out as text":      with("[10, 5]", "10,5"),
		"fan_out in quotes":    with("[10, 5]", `"10, 5"`),
		"fan_out as a block":   with("[10, 5]", "\n  - 10\n  - 5"),
		"other booleans":       with("true", "yes", "in_memory: 0", "in_memory: False"),
		"numbers in quotes":    with("1000", "'1000'", "true", `"1"`),
		"keys as flags":        with("learning_rate", "--learning-rate", "epochs", "Epochs"),
		"an empty value":       cleanConfig + "model:\n",
		"JSON":                 `{"path": "my données", "fan_out": [10, 5], "learning_rate": 2e-3, "epochs": 1000, "use_fp16": true, "in_memory": 0, "validation_acc": 2}`,
	}
}

func TestAConfigReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := train.DefaultOptions()
	want.Path, want.FanOut, want.LearningRate, want.Epochs = "my données", []int{10, 5}, 0.002, 1000
	want.FeatureDType, want.FeatureMemory, want.ValidationAcc = "fp16", "disk", new(2.0)
	for name, config := range configsAsPeopleSaveThem() {
		if got, err := optionsFrom(t.TempDir(), config, ""); err != nil || !reflect.DeepEqual(got, settings.ValuesOf(want)) {
			t.Errorf("%s: got %+v (%v)", name, got, err)
		}
	}
}

func TestFlagsWinOverAConfig(t *testing.T) {
	got, err := optionsFrom(t.TempDir(), cleanConfig, "--epochs 2 --fan-out 7 --feature_dtype fp8 --feature_memory host")
	if err != nil || got["epochs"] != "2" || got["fan_out"] != "7" || got["learning_rate"] != "0.002" {
		t.Errorf("got %+v (%v)", got, err)
	}
	if got["feature_dtype"] != "fp8" || got["feature_memory"] != "host" {
		t.Error("a flag must also override the keys that say the same thing in other words")
	}
}

var wrongConfigs = map[string]string{
	"epochs: 1\nlerning_rate: 1":    `line 2: there is no setting "lerning_rate"; the nearest is "learning_rate"`,
	"fanout: 1":                     `the nearest is "fan_out"`,
	"config: other.yaml":            `no setting "config"`,
	"cpu_profile: out":              `no setting "cpu_profile"`,
	"max_steps: 1\nmax-steps: 2":    "already set in line 1",
	"epochs: 1\n---\nmodel: rsage":  "line 2: a second document",
	"epochs: 1.5":                   "line 1: epochs",
	"learning_rate: 0,001":          "line 1: learning_rate",
	"use_fp16: maybe":               "--use_fp16 is",
	"fan_out: [[15], 10]":           "line 1: fan_out",
	"model:\n  name: rgat":          "expected one value",
	"epochs=2":                      `such as "epochs: 2"`,
	"epochs: 1\n\tmodel: rgat":      "line 2",
	"epochs: &again [*again]":       "line 1: epochs",
	strings.Repeat("[", 100_000):    "depth",
	strings.Repeat("# long\n", 2e5): "over 1 MiB",
}

func TestAWrongConfigIsRefusedWithItsLine(t *testing.T) {
	for config, mention := range wrongConfigs {
		if _, err := optionsFrom(t.TempDir(), config, ""); !usage.Is(err) || !strings.Contains(err.Error(), mention) || !strings.Contains(err.Error(), "config.yaml") {
			t.Errorf("%.40q: want an error with %q, got: %.300v", config, mention, err)
		}
	}
}

func FuzzConfig(f *testing.F) {
	for _, config := range configsAsPeopleSaveThem() {
		f.Add(config)
	}
	for config := range wrongConfigs {
		f.Add(config[:min(len(config), 100)])
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, config string) {
		defer testkit.BoundAllocation(t, len(config))()
		if got, err := optionsFrom(folder, config, "--epochs 7"); err == nil && got["epochs"] != "7" {
			t.Errorf("the config overrode a flag with %s", got["epochs"])
		}
	})
}
