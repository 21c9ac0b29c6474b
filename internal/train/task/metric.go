package task

import (
	"fmt"
	"slices"
	"strings"
)

// Metric is a score's name in --metric and in result.json. Each is defined as in scikit-learn.
type Metric string

// The metrics.
const (
	Accuracy         Metric = "accuracy"
	MacroF1          Metric = "macro_f1"
	MicroF1          Metric = "micro_f1"
	LogLoss          Metric = "log_loss"
	AUROC            Metric = "auroc"
	AveragePrecision Metric = "average_precision"
	MAE              Metric = "mae"
	RMSE             Metric = "rmse"
)

// Suited lists the metrics of a kind of task, its default first.
func Suited(kind Kind, outputs int) []Metric {
	switch {
	case kind == Regression:
		return []Metric{MAE, RMSE}
	case kind == MultiLabel:
		return []Metric{MicroF1, MacroF1, Accuracy, AUROC, AveragePrecision, LogLoss}
	case outputs == 2:
		return []Metric{AUROC, AveragePrecision, Accuracy, MacroF1, MicroF1, LogLoss}
	default:
		return []Metric{Accuracy, MacroF1, MicroF1, LogLoss}
	}
}

// CheckMetric refuses a task whose metric does not suit it.
func CheckMetric(t Task) error {
	suited := Suited(t.Kind(), t.Outputs())
	if slices.Contains(suited, t.Metric()) {
		return nil
	}
	names := make([]string, len(suited))
	for i, metric := range suited {
		names[i] = string(metric)
	}
	return fmt.Errorf("--metric %s does not suit %s; give one of %s", t.Metric(), Describe(t.Kind(), t.Outputs()), strings.Join(names, ", "))
}

// Describe names a task for a message.
func Describe(kind Kind, outputs int) string {
	switch kind {
	case Regression:
		return "regression"
	case MultiLabel:
		return fmt.Sprintf("multi-label classification with %d labels", outputs)
	default:
		return fmt.Sprintf("classification with %d classes", outputs)
	}
}

// LowerIsBetter holds for losses and errors.
func (m Metric) LowerIsBetter() bool { return m == LogLoss || m == MAE || m == RMSE }

// Beats tells whether the first score is strictly better than the second.
func (m Metric) Beats(score, other float64) bool {
	if m.LowerIsBetter() {
		return score < other
	}
	return score > other
}

// IsPerfect tells whether no score can beat this one.
func (m Metric) IsPerfect(score float64) bool {
	return m.LowerIsBetter() && score == 0 || !m.LowerIsBetter() && score == 1
}

// GoesWithAccuracy holds for the metrics of classes and labels, whose evaluations also have an accuracy.
func (m Metric) GoesWithAccuracy() bool { return m != MAE && m != RMSE }

// Ranks holds for the metrics that depend only on the order of the scores, and need seeds with and without a label.
func (m Metric) Ranks() bool { return m == AUROC || m == AveragePrecision }

// Title is the name in a sentence.
func (m Metric) Title() string {
	switch m {
	case AUROC, MAE, RMSE:
		return strings.ToUpper(string(m))
	case MacroF1, MicroF1:
		return strings.Replace(string(m), "_f", "-F", 1)
	default:
		return strings.ReplaceAll(string(m), "_", " ")
	}
}

// Format has four decimals, and more for an error in small units.
func (m Metric) Format(score float64) string {
	if (m == MAE || m == RMSE) && score < 0.1 {
		return fmt.Sprintf("%.4g", score)
	}
	return fmt.Sprintf("%.4f", score)
}

// FormatChange gives a change of a score about the digits that Format gives the score.
func (m Metric) FormatChange(change, score float64) string {
	if (m == MAE || m == RMSE) && score < 0.1 {
		return fmt.Sprintf("%.3g", change)
	}
	return fmt.Sprintf("%.4f", change)
}

// Metrics has the scores that suit a task and are defined on its seeds.
type Metrics struct {
	Accuracy         *float64 `json:"accuracy,omitempty"`
	MacroF1          *float64 `json:"macro_f1,omitempty"`
	MicroF1          *float64 `json:"micro_f1,omitempty"`
	LogLoss          *float64 `json:"log_loss,omitempty"`
	AUROC            *float64 `json:"auroc,omitempty"`
	AveragePrecision *float64 `json:"average_precision,omitempty"`
	MAE              *float64 `json:"mae,omitempty"`
	RMSE             *float64 `json:"rmse,omitempty"`
}

// Of is nil for a metric that is absent.
func (m Metrics) Of(metric Metric) *float64 {
	return map[Metric]*float64{
		Accuracy: m.Accuracy, MacroF1: m.MacroF1, MicroF1: m.MicroF1, LogLoss: m.LogLoss,
		AUROC: m.AUROC, AveragePrecision: m.AveragePrecision, MAE: m.MAE, RMSE: m.RMSE,
	}[metric]
}
