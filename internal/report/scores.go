package report

import (
	"cmp"
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/rgat/rgat/internal/train/task"
)

// scored is a run's scores on its test seeds if it has any, and otherwise on its validation seeds.
type scored struct {
	*task.Scores
	Run, Split string
	// Index is the run's place on the page, and so its colour.
	Index int
}

// Scored leaves out the runs that have no scores.
func (p page) Scored() (all []scored) {
	for i, r := range p.Runs {
		switch {
		case r.Result == nil:
		case r.Result.Test != nil:
			all = append(all, scored{r.Result.Test, r.Name, "test", i})
		case r.Result.Validation != nil:
			all = append(all, scored{r.Result.Validation, r.Name, "validation", i})
		}
	}
	return slices.DeleteFunc(all, func(s scored) bool { return len(s.Lines()) == 0 })
}

// Metric is the one that the run goes by.
func (r run) Metric() task.Metric {
	for _, m := range slices.Backward(r.metrics) {
		if m.Score() != nil {
			return cmp.Or(m.Metric, task.Accuracy)
		}
	}
	return task.Accuracy
}

// metrics lists those that the runs go by.
func (p page) metrics() (all []task.Metric) {
	for _, r := range p.Runs {
		if metric := r.Metric(); r.Best() != nil && !slices.Contains(all, metric) {
			all = append(all, metric)
		}
	}
	if all == nil {
		return []task.Metric{task.Accuracy}
	}
	return all
}

// Best is the first of the run's best evaluations, or nil.
func (r run) Best() (best *evaluation) {
	metric := r.Metric()
	for _, m := range r.evaluations(metric) {
		if best == nil || metric.Beats(*m.Score(), best.Score) {
			best = &evaluation{m.Step, *m.Score()}
		}
	}
	return best
}

type evaluation struct {
	Step  int
	Score float64
}

// ScoreCharts are those of the curves that some run has.
func (p page) ScoreCharts() (charts []chart) {
	add := func(c chart, curveOf func(task.Curves) task.Curve) {
		c.lines = make([]plotter.XYs, len(p.Runs))
		for _, s := range p.Scored() {
			curve := curveOf(s.Curves)
			for i := range min(len(curve.X), len(curve.Y), mostPoints) {
				c.lines[s.Index] = append(c.lines[s.Index], plotter.XY{X: float64(curve.X[i]), Y: float64(curve.Y[i])})
			}
		}
		if slices.ContainsFunc(c.lines, func(line plotter.XYs) bool { return line != nil }) {
			charts = append(charts, c)
		}
	}
	var prevalences []float64
	var pooled string
	for _, s := range p.Scored() {
		if s.Task == task.MultiLabel {
			pooled = " All labels are taken together."
		}
		if curve := s.Curves.PrecisionRecall.Y; len(curve) > 0 {
			prevalences = append(prevalences, float64(curve[len(curve)-1]))
		}
	}
	add(chart{
		Title: "ROC curve", Note: "The dashed line is a constant answer." + pooled,
		x: "false positive rate", y: "true positive rate", style: shares, diagonal: true,
	}, func(c task.Curves) task.Curve { return c.ROC })
	add(chart{
		Title: "Precision and recall", Note: "The dashed line is a constant answer." + pooled,
		x: "recall", y: "precision", style: shares, levels: slices.Compact(prevalences),
	}, func(c task.Curves) task.Curve { return c.PrecisionRecall })
	add(chart{
		Title: "Calibration", Note: "On the dashed line, an answer is right as often as its probability says.",
		x: "predicted probability", y: "observed share", style: shares, diagonal: true,
	}, func(c task.Curves) task.Curve { return c.Calibration })
	add(chart{
		Title: "Residuals", Note: "A sample of the seeds. Above the dashed line, the prediction is too low.",
		x: "predicted value", y: "true minus predicted value", style: scatter, levels: []float64{0},
	}, func(c task.Curves) task.Curve { return c.Residuals })
	add(chart{
		Title: "Errors", Note: "How many predictions are within a distance of the true value.",
		x: "absolute error", y: "share of the seeds", fromZero: true,
	}, func(c task.Curves) task.Curve { return c.Errors })
	return charts
}

// LabelTables has the commonest labels of each multi-label run.
func (p page) LabelTables() (all []scored) {
	for _, s := range p.Scored() {
		if s.Task == task.MultiLabel {
			own := *s.Scores
			own.Classes = slices.SortedStableFunc(slices.Values(own.Classes), func(a, b task.Class) int { return cmp.Compare(b.Seeds, a.Seeds) })
			own.Classes, s.Scores = own.Classes[:min(len(own.Classes), mostShownClasses)], &own
			all = append(all, s)
		}
	}
	return all
}
