package train

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/mlperf/rules"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/run"
	"github.com/rgat/rgat/internal/train/rundir"
)

// goldenSeries has runs that reach their target at the first evaluation, after 8 steps.
func goldenSeries(t *testing.T, runs int) SubmitOptions {
	t.Helper()
	o := SubmitOptions{Options: DefaultOptions(), Runs: runs}
	o.Path, o.DatasetSize, o.CPUMode, o.HiddenChannels, o.TrainBatchSize = testkit.Golden(), "mini", true, 8, 9
	o.ValidationFracWithinEpoch, o.ValidationAcc = 1, new(0.0)
	o.OutDir, o.SubmissionOrg, o.SubmissionPlatform = t.TempDir(), "acme", "box"
	testkit.Check(t, o.Set("auto", "false"))
	return o
}

func submit(t *testing.T, o SubmitOptions) *Submission {
	t.Helper()
	result, err := Submit(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func textOf(t *testing.T, names ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(names...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func resultLog(t *testing.T, o SubmitOptions, run int) string {
	t.Helper()
	return textOf(t, o.OutDir, "acme", "results", "box", rules.BenchmarkName(o.Ruleset), fmt.Sprintf("result_%d.txt", run))
}

// valueOf matches an event up to its value, and then the value.
func valueOf(key string) *regexp.Regexp {
	return regexp.MustCompile(`("key": ?"` + key + `", ?"value": ?)([^,]*)`)
}

func logged(log, key string) string {
	if match := valueOf(key).FindStringSubmatch(log); match != nil {
		return match[2]
	}
	return ""
}

// watcher keeps a run's messages, and acts once they hold some text.
type watcher struct {
	mutex sync.Mutex
	seen  bytes.Buffer
	on    *regexp.Regexp
	act   func()
}

func (w *watcher) Write(p []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.seen.Write(p); w.on != nil && w.on.Match(w.seen.Bytes()) {
		w.act()
	}
	return len(p), nil
}

func TestInterruptedSeriesKeepsFinishedRunsAndRepeatsTheCutOne(t *testing.T) {
	o := goldenSeries(t, 3)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Progress = &watcher{on: regexp.MustCompile(`(?s)Run 1 \(2 of 3\).*Loaded in`), act: cancel}
	if _, err := Submit(ctx, o); !errors.Is(err, context.Canceled) {
		t.Fatalf("an interruption gives %v", err)
	}
	first, cut := resultLog(t, o, 0), textOf(t, o.OutDir, "run_1", rundir.LogFile)
	if !strings.Contains(cut, "aborted") {
		t.Fatalf("run 1 was not cut:\n%s", cut)
	}

	changed := o
	changed.LearningRate *= 2
	if _, err := Submit(t.Context(), changed); err == nil || !strings.Contains(err.Error(), "--learning_rate") {
		t.Errorf("another rate gives %v", err)
	}

	result := submit(t, o)
	if resultLog(t, o, 0) != first || logged(resultLog(t, o, 1), "seed") != logged(cut, "seed") {
		t.Error("run 0 was repeated, or run 1 got another seed")
	}
	if steps := strings.Count(textOf(t, o.OutDir, "run_1", rundir.MetricsFile), `"loss"`); steps != 8 || atomicfile.Exists(string(rundir.CheckpointsOf(filepath.Join(o.OutDir, "run_1")))) {
		t.Errorf("run 1 has %d steps, or what its first try left", steps)
	}
	seeds := map[string]bool{}
	for run := range o.Runs {
		seeds[logged(resultLog(t, o, run), "seed")] = true
	}
	if len(seeds) != o.Runs || strings.Count(result.Summary, "success") != o.Runs || !(result.Minutes > 0 && result.Minutes < 1) {
		t.Errorf("the seeds are %v, and the summary is\n%s", seeds, result.Summary)
	}
	other := goldenSeries(t, 1)
	if submit(t, other); seeds[logged(resultLog(t, other, 0), "seed")] {
		t.Error("another series has the same seeds")
	}
}

func TestPackageAgreesWithItsLogsInEachRuleSet(t *testing.T) {
	for ruleset, benchmark := range map[string]string{"4.0.0": "gnn", "4.1.0": "gnn", "5.0.0": "rgat", "5.1.0": "rgat"} {
		o := goldenSeries(t, 1)
		o.Ruleset, o.System = ruleset, filepath.Join(t.TempDir(), "system.yaml")
		if err := os.WriteFile(o.System, []byte("status: Available cloud\ncooling: water\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		o.JobToken = "a secret"
		root := submit(t, o).Package
		log := textOf(t, root, "results", "box", benchmark, "result_0.txt")
		if got := logged(log, "submission_benchmark") + logged(log, "submission_status") + logged(log, "submission_division"); got != `"`+benchmark+`""cloud""open"` {
			t.Errorf("%s: the log has %s", ruleset, got)
		}
		if strings.Index(log, "submission_division") > strings.Index(log, "init_stop") {
			t.Error("the division comes after init_stop, so the compliance checker allows no time for initialisation")
		}
		if system := textOf(t, root, "systems", "box.json"); !strings.Contains(system, `"division": "open"`) || !strings.Contains(system, "water") {
			t.Errorf("the system is %s", system)
		}
		config := textOf(t, root, "benchmarks", benchmark, "implementations", "rgat", "config_box.yaml") + textOf(t, o.OutDir, "series.json")
		if !strings.Contains(config, "hidden_channels: 8") || strings.Contains(config, "secret") {
			t.Errorf("the settings are %s", config)
		}
	}
}

func TestCacheClearIsLoggedOnlyIfItHappened(t *testing.T) {
	defer func(real string) { run.CacheControl = real }(run.CacheControl)
	for _, c := range []struct {
		ask             *bool
		allowed, clears bool
	}{{nil, true, false}, {new(false), true, false}, {new(true), false, false}, {new(true), true, true}} {
		if run.CacheControl = filepath.Join(t.TempDir(), "drop_caches"); c.allowed {
			if err := os.WriteFile(run.CacheControl, nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		o, messages := goldenSeries(t, 1), &watcher{}
		o.ClearCaches, o.Progress = c.ask, messages
		submit(t, o)
		written, _ := os.ReadFile(run.CacheControl)
		warned := strings.Contains(messages.seen.String(), "was not cleared")
		if got := logged(resultLog(t, o, 0), "cache_clear"); got != fmt.Sprint(c.clears) || (len(written) > 0) != c.clears || warned == c.allowed {
			t.Errorf("%+v: cache_clear is %s, the control holds %q, and warned is %t", c, got, written, warned)
		}
	}
}

func TestTooFewEpochsAreToldBeforeLoading(t *testing.T) {
	for _, c := range []struct {
		batch, epochs int
		warning       string
	}{{4096, 1, ""}, {65536, 1, "needs 1.16 epochs"}, {262144, 2, "needs 2.46 epochs"}, {262144, 3, ""}, {300_000, 3, "no convergence point"}} {
		o, messages := DefaultOptions(), &watcher{}
		o.Path, o.OutDir, o.CPUMode, o.TrainBatchSize, o.Epochs, o.Progress = t.TempDir(), t.TempDir(), true, c.batch, c.epochs, messages
		if _, err := Run(t.Context(), o); err == nil {
			t.Fatal("a run without data succeeded")
		}
		said := messages.seen.String()
		if strings.Contains(said, "the reference") != (c.warning != "") || !strings.Contains(said, c.warning) {
			t.Errorf("%+v: the run said %q", c, said)
		}
	}
}

func TestWrongSeriesIsRefusedBeforeAnyRun(t *testing.T) {
	for flag, spoil := range map[string]func(*SubmitOptions){
		"--runs":                func(o *SubmitOptions) { o.Runs = 0 },
		"--validation_acc":      func(o *SubmitOptions) { o.ValidationAcc = nil },
		"--submission_org":      func(o *SubmitOptions) { o.SubmissionOrg = "../up" },
		"--submission_platform": func(o *SubmitOptions) { o.SubmissionPlatform = "two words" },
		"--system":              func(o *SubmitOptions) { o.System = filepath.Join(o.OutDir, "missing.yaml") },
	} {
		o := goldenSeries(t, 1)
		spoil(&o)
		_, err := Submit(t.Context(), o)
		left, _ := os.ReadDir(o.OutDir)
		if err == nil || !strings.Contains(err.Error(), flag) || usage.Is(err) == (flag == "--system") || len(left) > 0 {
			t.Errorf("a wrong %s gives %v, and leaves %v", flag, err, left)
		}
	}
}
