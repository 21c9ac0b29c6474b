// Package report owns the page that shows one run or compares several. The page is one HTML file
// with no script and no link, so it can be mailed, and it reads only what a run leaves in --out_dir.
package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot/plotter"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/base/version"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/task"
)

// Options say what to report, and where.
type Options struct {
	// Folders each hold a run, or folders that do.
	Folders []string
	Output  string
}

//go:embed page.html
var pageSource string

// Write makes the page.
func Write(o Options) error {
	p := page{Version: version.String()}
	for _, folder := range o.Folders {
		found, err := findRuns(folder)
		if err != nil {
			return err
		}
		for _, folder := range found {
			if slices.ContainsFunc(rundir.Paths(folder), func(file string) bool { return isSameFile(file, o.Output) }) {
				return usage.Errorf("%s belongs to a run, and would be overwritten; name another file", o.Output)
			}
			r, err := readRun(folder)
			if err != nil {
				return err
			}
			p.Runs = append(p.Runs, r)
		}
	}
	return atomicfile.Write(o.Output, p.render)
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func (p page) render(w io.Writer) error {
	layout, err := pageLayout()
	if err != nil {
		return err
	}
	return layout.Execute(w, p)
}

var pageLayout = sync.OnceValues(func() (*template.Template, error) { return template.New("page").Funcs(formats).Parse(pageSource) })

var formats = template.FuncMap{
	"colour":  cssColour,
	"count":   func(n int) string { return humanize.Comma(int64(n)) },
	"rate":    func(rate float64) string { return humanize.Commaf(math.Round(rate)) },
	"bytes":   func(n int) string { return humanize.IBytes(uint64(n)) },
	"energy":  func(joules float64) string { return humanize.SIWithDigits(joules, 1, "J") },
	"percent": func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
	"shade":   func(share float64) string { return fmt.Sprintf("%.2f", 0.6*math.Sqrt(min(max(share, 0), 1))) },
	"seconds": formatSeconds,
	"words":   strings.NewReplacer("_", " ").Replace,
}

// formatSeconds keeps about three digits.
func formatSeconds(seconds float64) string {
	if seconds <= 0 {
		return "0s"
	}
	unit := min(1, math.Pow(10, math.Floor(math.Log10(seconds))-2))
	return time.Duration(seconds * 1e9).Round(time.Duration(math.Round(unit * 1e9))).String()
}

type page struct {
	Version string
	Runs    []run
}

func (p page) Charts() (charts []chart) {
	var targets []float64
	for _, r := range p.Runs {
		if r.Result != nil && r.Result.Target != nil && !slices.Contains(targets, *r.Result.Target) {
			targets = append(targets, *r.Result.Target)
		}
	}
	var targetNote string
	if len(targets) > 0 {
		targetNote = "The dashed line is the target, " + strings.Trim(fmt.Sprint(targets), "[]") + "."
	}
	lines := func(line func(run) plotter.XYs) (all []plotter.XYs) {
		for _, r := range p.Runs {
			all = append(all, line(r))
		}
		return all
	}
	for _, metric := range p.metrics() {
		by := func(x func(rundir.Metric) float64) []plotter.XYs {
			return lines(func(r run) plotter.XYs { return r.scores(metric, x) })
		}
		byEpoch := chart{Title: "Validation " + metric.Title() + " by epoch", x: "epoch", y: "validation " + metric.Title()}
		if metric == task.Accuracy {
			byEpoch.Note, byEpoch.levels = targetNote, targets
		}
		byTime := byEpoch
		byTime.Title, byTime.Note, byTime.x = "Validation "+metric.Title()+" by time", "The time includes loading and evaluation.", "seconds"
		byEpoch.lines, byTime.lines = by(func(m rundir.Metric) float64 { return m.Epoch }), by(func(m rundir.Metric) float64 { return m.Seconds })
		charts = append(charts, byEpoch, byTime)
	}
	return append(charts,
		chart{Title: "Training loss", Note: "The mean over the global batch.", x: "step", y: "loss", lines: lines(run.losses)},
		chart{
			Title: "Throughput", Note: "All ranks together, without evaluation.", x: "step", y: "seeds per second",
			fromZero: true, lines: lines(run.rates),
		})
}

// breakdown is a bar of shares for each run that has ended.
type breakdown struct {
	Title, Note string
	Parts       []string
	Bars        []bar
}

type bar struct {
	Run    string
	Total  float64
	Pieces []piece
}

type piece struct{ Seconds, Share float64 }

func (b *breakdown) add(run string, seconds []float64) {
	row := bar{Run: run}
	for _, part := range seconds {
		row.Total += part
	}
	if row.Total <= 0 {
		return
	}
	for _, part := range seconds {
		row.Pieces = append(row.Pieces, piece{part, part / row.Total})
	}
	b.Bars = append(b.Bars, row)
}

func (p page) ended() []run {
	return slices.DeleteFunc(slices.Clone(p.Runs), func(r run) bool { return r.Result == nil })
}

func (p page) Breakdowns() []breakdown {
	stages := map[string]float64{}
	for _, r := range p.ended() {
		for stage, seconds := range r.Result.StepTime {
			stages[stage] += seconds
		}
	}
	whole := breakdown{
		Title: "Where a run’s time goes", Note: "Since it started, or last resumed.", Parts: []string{"loading", "training", "evaluation"},
	}
	step := breakdown{
		Title: "Where a step’s time goes",
		Note:  "On rank 0’s host. A GPU works behind its host, so its time shows as waiting for the device.",
	}
	longestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(stages[b], stages[a]), cmp.Compare(a, b)) }
	step.Parts = slices.SortedFunc(maps.Keys(stages), longestFirst)
	for _, r := range p.ended() {
		whole.add(r.Name, []float64{r.Result.LoadTime, r.Result.TrainTime, r.Result.EvalTime})
		var seconds []float64
		for _, stage := range step.Parts {
			seconds = append(seconds, r.Result.StepTime[stage]/float64(max(r.timedSteps(), 1)))
		}
		step.add(r.Name, seconds)
	}
	return []breakdown{whole, step}
}

func (p page) WithGPUs() []run {
	return slices.DeleteFunc(p.ended(), func(r run) bool { return len(r.Result.GPUs) == 0 })
}

// Energy is that of all the run's metered GPUs, in joules.
func (r run) Energy() (joules float64) {
	for _, gpu := range r.Result.GPUs {
		joules += gpu.Energy
	}
	return joules
}
