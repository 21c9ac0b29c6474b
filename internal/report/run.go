package report

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/task"
)

// run is what one --out_dir holds.
type run struct {
	Name string
	// Result is nil until the run has ended.
	Result *rundir.Result
	// Settings is nil without a config.
	Settings map[string]string
	metrics  []rundir.Metric
	// explanation is nil unless `rgat explain` has run on these weights.
	explanation *rundir.Explanation
}

// findRuns returns the folder itself if it holds a run, and otherwise the runs directly in it.
func findRuns(folder string) ([]string, error) {
	holdsRun := func(folder string) bool {
		_, err := os.Stat(filepath.Join(folder, rundir.MetricsFile))
		return err == nil
	}
	if holdsRun(folder) {
		return []string{folder}, nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, fmt.Errorf("%w; give the --out_dir of a run or of a series", err)
	}
	var found []string
	for _, entry := range entries {
		if inner := filepath.Join(folder, entry.Name()); holdsRun(inner) {
			found = append(found, inner)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("neither %s nor a folder in it has a %s; give the --out_dir of a run or of a series", folder, rundir.MetricsFile)
	}
	return found, nil
}

func readRun(folder string) (r run, err error) {
	r.Name = filepath.Clean(folder)
	if r.metrics, err = rundir.ReadMetrics(folder); err != nil {
		return r, err
	}
	config, err := rundir.ReadConfig(folder)
	if err != nil {
		return r, fmt.Errorf("%w; remove the damaged file to report the run without its settings", err)
	}
	if config != nil {
		r.Settings = config.Values
	}
	if r.Result, err = rundir.ReadResult(folder); err != nil {
		return r, fmt.Errorf("%w; remove it to report the run's metrics alone", err)
	}
	if r.explanation, err = rundir.ReadExplanation(folder); err != nil {
		return r, fmt.Errorf("%w; remove it, or run rgat explain again", err)
	}
	return r, nil
}

// timedSteps counts the steps that Result's times cover: those since the run last resumed.
func (r run) timedSteps() (steps int) {
	for _, m := range r.metrics {
		if m.Loss != nil && r.metrics[len(r.metrics)-1].Seconds-m.Seconds < r.Result.TimeToTrain {
			steps++
		}
	}
	return steps
}

// spans cuts values into at most mostPoints runs of equal length.
func spans[T any](values []T) [][]T {
	return slices.Collect(slices.Chunk(values, max(1, (len(values)+mostPoints-1)/mostPoints)))
}

func (r run) losses() (points plotter.XYs) {
	steps := slices.DeleteFunc(slices.Clone(r.metrics), func(m rundir.Metric) bool { return m.Loss == nil })
	for _, span := range spans(steps) {
		point := plotter.XY{X: float64(span[len(span)-1].Step)}
		for _, m := range span {
			point.Y += float64(*m.Loss) / float64(len(span))
		}
		points = append(points, point)
	}
	return points
}

// evaluations are those by a metric. A resumed run may have changed its own.
func (r run) evaluations(by task.Metric) []rundir.Metric {
	return slices.DeleteFunc(slices.Clone(r.metrics), func(m rundir.Metric) bool { return m.Score() == nil || cmp.Or(m.Metric, task.Accuracy) != by })
}

func (r run) scores(by task.Metric, x func(rundir.Metric) float64) (points plotter.XYs) {
	for _, span := range spans(r.evaluations(by)) {
		last := span[len(span)-1]
		points = append(points, plotter.XY{X: x(last), Y: *last.Score()})
	}
	return points
}

// stepTimes has each step with the time since the line before it, which is a step's or else an evaluation's.
func (r run) stepTimes(afterEvaluation bool) (timed []rundir.Metric) {
	for i, m := range r.metrics {
		if i > 0 && m.Loss != nil && (r.metrics[i-1].Loss == nil) == afterEvaluation && m.Seconds >= r.metrics[i-1].Seconds {
			m.Seconds -= r.metrics[i-1].Seconds
			timed = append(timed, m)
		}
	}
	return timed
}

// rates leaves out the steps that follow an evaluation, whose batches were loaded meanwhile, unless there are no others.
func (r run) rates() (points plotter.XYs) {
	timed := r.stepTimes(false)
	if len(timed) == 0 {
		timed = r.stepTimes(true)
	}
	for _, span := range spans(timed) {
		var seeds, seconds float64
		for _, m := range span {
			seeds, seconds = seeds+float64(m.Seeds), seconds+m.Seconds
		}
		if seconds > 0 {
			points = append(points, plotter.XY{X: float64(span[len(span)-1].Step), Y: seeds / seconds})
		}
	}
	return points
}
