package report

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"gonum.org/v1/plot/plotter"
	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/task"
)

const (
	fourSteps = `{"step": 1, "loss": 4, "epoch": 0.25, "time_s": 10, "seeds": 100}
{"step": 2, "loss": 3, "epoch": 0.5, "time_s": 12, "seeds": 100}
{"step": 2, "val_accuracy": 0.5, "epoch": 0.5, "time_s": 30}
{"step": 3, "loss": 2, "epoch": 0.75, "time_s": 31, "seeds": 100}
{"step": 4, "loss": 1, "epoch": 1, "time_s": 31.5, "seeds": 20}
{"step": 4, "val_accuracy": 0.75, "epoch": 1, "time_s": 50}
`
	gpuResult = `{"status": "success", "val_accuracy": 0.75, "target": 0.72, "steps": 4, "epochs": 1, "time_to_train_s": 50,
"load_s": 8, "train_s": 5, "eval_s": 37, "train_seeds_per_s": 64, "device": "cuda H100", "world_size": 2, "global_batch_size": 100,
"step_time_s": {"forward": 1, "backward": 3},
"gpus": [{"name": "H100", "utilisation": 0.91, "peak_memory_bytes": 3221225472, "energy_j": 12000},
         {"name": "H100", "utilisation": 0.5, "peak_memory_bytes": 1024, "energy_j": 500}]}`
)

func makeRun(t testing.TB, folder, metrics, result string) string {
	t.Helper()
	if err := atomicfile.WriteFile(filepath.Join(folder, rundir.MetricsFile), []byte(metrics)); err != nil {
		t.Fatal(err)
	}
	if result != "" {
		if err := atomicfile.WriteFile(filepath.Join(folder, rundir.ResultFile), []byte(result)); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func render(t *testing.T, folders ...string) string {
	t.Helper()
	output := filepath.Join(t.TempDir(), "report.html")
	if err := Write(Options{Folders: folders, Output: output}); err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(output)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestLinesFollowTheMetricsHoweverTheFileWasSaved(t *testing.T) {
	for name, metrics := range map[string]string{
		"clean":          fourSteps,
		"from Windows":   "\uFEFF" + strings.ReplaceAll(fourSteps, "\n", "\r\n") + "\r\n",
		"killed mid-way": fourSteps + `{"step": 5, "lo`,
	} {
		r, err := readRun(makeRun(t, t.TempDir(), metrics, ""))
		if err != nil {
			t.Fatal(err)
		}
		got := []plotter.XYs{r.losses(), r.rates(), r.scores(task.Accuracy, func(m rundir.Metric) float64 { return m.Seconds })}
		want := []plotter.XYs{
			{{X: 1, Y: 4}, {X: 2, Y: 3}, {X: 3, Y: 2}, {X: 4, Y: 1}},
			{{X: 2, Y: 50}, {X: 4, Y: 40}},
			{{X: 30, Y: 0.5}, {X: 50, Y: 0.75}},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: loss, throughput and accuracy are %v, not %v", name, got, want)
		}
	}
}

func TestPageShowsASeriesAndNeedsNothingElse(t *testing.T) {
	series := t.TempDir()
	makeRun(t, filepath.Join(series, "run_0"), fourSteps, gpuResult)
	makeRun(t, filepath.Join(series, "<script>&"), fourSteps, strings.ReplaceAll(gpuResult, "H100", "<img src=x>"))
	makeRun(t, filepath.Join(series, "just begun"), "", "")
	page := render(t, series)
	for _, want := range []string{"0.7500", "target, 0.72.", "750ms", "75%", "91%", "3.0 GiB", "12.5 kJ", "unfinished", "&lt;script&gt;&amp;"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	for _, unwanted := range []string{"<script", "<img", "<link", "href=", "url(", "ZgotmplZ", "NaN"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page has %q", unwanted)
		}
	}
	if charts := strings.Count(page, "<svg"); charts != 4 {
		t.Errorf("the page has %d charts, not 4", charts)
	}
}

func TestARunOfVersion1IsRead(t *testing.T) {
	r, err := readRun(testkit.Path("testdata", "formats", "run_v1"))
	if err != nil {
		t.Fatal(err)
	}
	accuracies := r.scores(task.Accuracy, func(m rundir.Metric) float64 { return m.Epoch })
	if len(r.losses()) != 5 || float32(r.losses()[0].Y) != 2.038596 || len(accuracies) != 5 || accuracies[1] != (plotter.XY{X: 0.4, Y: 0.25}) {
		t.Errorf("the losses are %v, and the accuracies %v", r.losses(), accuracies)
	}
	if got := r.Result; got.Status != rundir.Finished || got.Steps != 5 || got.GlobalBatchSize != 16 || got.TimeToTrain != 0.040695849 || len(got.StepTime) != 6 {
		t.Errorf("the result is %+v", got)
	}
}

func TestResumedRunIsTimedByItsOwnSteps(t *testing.T) {
	r, err := readRun(makeRun(t, t.TempDir(), fourSteps, `{"status": "success", "steps": 4, "time_to_train_s": 20}`))
	if err != nil || r.timedSteps() != 2 {
		t.Errorf("%d steps were timed: %v", r.timedSteps(), err)
	}
}

func TestLongRunMakesASmallPage(t *testing.T) {
	var metrics strings.Builder
	for step := 1; step <= 50_000; step++ {
		fmt.Fprintf(&metrics, `{"step": %d, "loss": %g, "time_s": %d, "seeds": 8}`+"\n", step, 2+math.Sin(float64(step)), step)
	}
	if page := render(t, makeRun(t, t.TempDir(), metrics.String(), "")); len(page) > 100_000 {
		t.Errorf("the page has %d bytes", len(page))
	}
}

func TestBadInputIsNamed(t *testing.T) {
	for want, folder := range map[string]string{
		"give the --out_dir":      t.TempDir(),
		"no such file":            filepath.Join(t.TempDir(), "missing"),
		"metrics.jsonl, line 7,":  makeRun(t, t.TempDir(), fourSteps+"{\n"+fourSteps, ""),
		"result.json is damaged:": makeRun(t, t.TempDir(), fourSteps, "{"),
	} {
		err := Write(Options{Folders: []string{folder}, Output: filepath.Join(t.TempDir(), "report.html")})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, without %q", err, want)
		}
	}
}

func TestFailingDiskLeavesNoPage(t *testing.T) {
	out := t.TempDir()
	o := Options{Folders: []string{makeRun(t, t.TempDir(), fourSteps, gpuResult)}, Output: filepath.Join(out, "report.html")}
	faulttest.Sweep(t, out, func() error { return Write(o) }, func() {
		if page, err := os.ReadFile(o.Output); err == nil && !strings.HasSuffix(string(page), "</html>\n") {
			t.Error("half a page was left")
		}
	})
}

func TestTicksAreFewDistinctAndInRange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		low := rapid.Float64Range(0, 1e6).Draw(t, "low")
		high := low + max(low/100, rapid.Float64Range(1e-6, 1e6).Draw(t, "span"))
		ticks := roundTicks(low, high)
		if len(ticks) < 2 || len(ticks) > 8 {
			t.Fatalf("the ticks are %v", ticks)
		}
		for i, tick := range ticks {
			if tick.Value < low*(1-1e-9) || tick.Value > high || i > 0 && tick.Label == ticks[i-1].Label {
				t.Fatalf("the ticks are %v", ticks)
			}
		}
	})
}

func FuzzRun(f *testing.F) {
	f.Add(fourSteps, gpuResult)
	f.Add("", `{"status": "<script>", "step_time_s": {"<script>": 1}}`)
	f.Add(`{"step": 0, "loss": 0, "val_accuracy": 0}`, "null")
	f.Add(`{"step": -1, "loss": 1e308}`+"\n"+`{"step": 2, "loss": -1e308, "time_s": 1e-320, "seeds": 1}`, `{"load_s": 1e-300, "train_s": 1e300}`)
	folder := f.TempDir()
	_ = page{Runs: []run{{metrics: []rundir.Metric{{Loss: new(float32(1))}}}}}.render(io.Discard) // loads the fonts
	f.Fuzz(func(t *testing.T, metrics, result string) {
		defer testkit.BoundAllocation(t, len(metrics)+len(result))()
		testkit.Overwrite(t, filepath.Join(folder, rundir.MetricsFile), []byte(metrics))
		testkit.Overwrite(t, filepath.Join(folder, rundir.ResultFile), []byte(result))
		r, err := readRun(folder)
		if err != nil {
			return
		}
		var html strings.Builder
		if err := (page{Runs: []run{r}}).render(&html); err == nil && strings.Contains(html.String(), "<script") {
			t.Error("the page has a script")
		}
	})
}

func TestPageComparesRunsByBestAccuracySettingsAndClasses(t *testing.T) {
	const everyStepEvaluates = `{"step": 1, "loss": 2, "time_s": 1, "seeds": 10}
{"step": 1, "val_accuracy": 0.875, "time_s": 3}
{"step": 2, "loss": 1, "time_s": 3.5, "seeds": 10}
{"step": 2, "val_accuracy": 0.5, "time_s": 6}
`
	const result = `{"status": "success", "validation": {"seeds": 9, "macro_f1": 0.625, "confusion": [[4321, 1], [0, 3]],
"recall_by_class": [{"class": "<b>", "seeds": 4322}, {"class": "other", "seeds": 3}]}}`
	series := t.TempDir()
	for name, config := range map[string]string{"a": "dropout: 0.2\nepochs: 7\n", "b": "dropout: 0.45\nepochs: 7\npatience: 0\n"} {
		folder := makeRun(t, filepath.Join(series, name), everyStepEvaluates, result)
		testkit.Check(t, os.WriteFile(filepath.Join(folder, rundir.ConfigFile), []byte(config), 0o666))
	}
	page := render(t, series)
	for _, want := range []string{"0.8750", ">--dropout<", ">0.45<", "&lt;b&gt;", ">4321<", "macro-F1 <strong>0.6250", "--shade: 0.60"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if strings.Count(page, ">--") != 1 {
		t.Error("the page lists settings that do not differ")
	}
	if rates := testkit.Must(readRun(filepath.Join(series, "a"))).rates(); !reflect.DeepEqual(rates, plotter.XYs{{X: 2, Y: 20}}) {
		t.Errorf("the throughput is %v", rates)
	}
}

func TestPageLeadsWithTheTestMetricBesideItsBaselineAndDrawsItsCurves(t *testing.T) {
	const evaluations = `{"step": 1, "metric": "mae", "val_score": 3.5}
{"step": 2, "metric": "mae", "val_score": 2.25}
{"step": 3, "metric": "mae", "val_score": 4}
`
	const curve = `{"x": [-1, 0.5], "y": [-2, 1]}`
	for scores, wanted := range map[string][]string{
		`"task": "regression", "metric": "mae", "mae": 2.5, "rmse": 3, "baseline": {"mae": 4.75}, "curves": {"residuals": ` + curve + `}`: {
			"test MAE <strong>2.5000", "A constant answer scores 4.7500", "Residuals", `2.2500 <span class="note">at step 2`,
		},
		`"task": "multilabel", "metric": "auroc", "accuracy": 0.25, "auroc": 0.875, "recall_by_class": [{"class": "<i>"}],
		"curves": {"roc": ` + curve + `, "precision_recall": ` + curve + `, "calibration": ` + curve + `}`: {
			"test AUROC <strong>0.8750", "ROC curve", "Precision and recall", "Calibration", "&lt;i&gt;",
		},
	} {
		page := render(t, makeRun(t, t.TempDir(), evaluations, `{"format_version": 2, "status": "finished", "test": {`+scores+`}}`))
		for _, want := range wanted {
			if _, rest, found := strings.Cut(page, want); !found {
				t.Errorf("the page lacks %q", want)
			} else {
				page = rest // they come in this order
			}
		}
	}
}

func TestImportancesOfVersion1AreShownAsText(t *testing.T) {
	folder := makeRun(t, t.TempDir(), fourSteps, gpuResult)
	for name, sample := range map[string]string{rundir.WeightsFile: "best_v1.safetensors", rundir.ImportancesFile: "importances_v1.json"} {
		testkit.Check(t, atomicfile.Copy(filepath.Join(folder, name), testkit.Path("testdata", "formats", sample)))
	}
	page := render(t, folder)
	for _, want := range []string{"AUROC of 0.9000 on 588", `&lt;b&gt;old<td class="text">shuffled`, "width: 25%", "<td>0.1000<td>0.0200", "left out", "<td>-0.0100"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestThePageNeverReplacesAFileOfTheRun(t *testing.T) {
	run := makeRun(t, t.TempDir(), fourSteps, "")
	if err := Write(Options{Folders: []string{run}, Output: filepath.Join(run, rundir.MetricsFile)}); !strings.Contains(fmt.Sprint(err), "belongs to a run") {
		t.Errorf("got %v", err)
	}
}
