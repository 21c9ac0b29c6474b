package task

import (
	"fmt"
	"slices"
)

// MaxConfusionClasses is the most for which answers are counted by pairs of classes.
const MaxConfusionClasses = 100

// Scores say how well some weights predict some seeds.
type Scores struct {
	Task Kind `json:"task"`
	// Metric is the one that the run goes by.
	Metric Metric `json:"metric"`
	Seeds  int    `json:"seeds"`
	Metrics
	// Baseline has, for each metric, the score of the best answer that is the same for all these seeds.
	Baseline Metrics `json:"baseline"`

	// LargestClassShare is the accuracy of always answering LargestClass.
	LargestClass      string  `json:"largest_class,omitempty"`
	LargestClassShare float64 `json:"largest_class_share,omitempty"`
	// PositiveClass is the one of two that the average precision and the curves are about.
	PositiveClass string `json:"positive_class,omitempty"`
	// OneClassPredicted says that the seeds have several classes, and all get the same answer.
	OneClassPredicted bool `json:"one_class_predicted"`
	// Classes are those that a seed has or gets, or all the labels.
	Classes []Class `json:"recall_by_class,omitempty"`
	// Confusion[i][j] counts the seeds of Classes[i] that get Classes[j]. It is nil beyond MaxConfusionClasses.
	Confusion [][]int64 `json:"confusion,omitempty"`
	Curves    Curves    `json:"curves,omitzero"`
}

// Class has the figures of one class or label. A share of nothing is 0.
type Class struct {
	Name      string  `json:"class"`
	Seeds     int64   `json:"seeds"`
	Predicted int64   `json:"predicted"`
	Recall    float64 `json:"recall"`
	Precision float64 `json:"precision"`
	F1        float64 `json:"f1"`
}

// Score is that of Metric, or nil where it is not defined, as AUROC is on seeds of one class.
func (s *Scores) Score() *float64 { return s.Of(s.Metric) }

// Line is a metric's score, with its baseline if that is known.
type Line struct {
	Metric   Metric
	Score    float64
	Baseline *float64
}

// Lines lists the metrics that are there, Metric first.
func (s *Scores) Lines() (lines []Line) {
	for i, metric := range []Metric{s.Metric, Accuracy, MacroF1, MicroF1, AUROC, AveragePrecision, LogLoss, MAE, RMSE} {
		isRepeat := i > 0 && (metric == s.Metric || metric == MicroF1 && s.Task == Classes) // of classes, it is the accuracy
		if score := s.Of(metric); score != nil && !isRepeat {
			lines = append(lines, Line{metric, *score, s.Baseline.Of(metric)})
		}
	}
	return lines
}

// Warning is empty unless the model has learnt nothing, or predicts only one class.
func (s *Scores) Warning() string {
	score, baseline := s.Score(), s.Baseline.Of(s.Metric)
	isNoBetter := score != nil && baseline != nil && !s.Metric.Beats(*score, *baseline) && !s.Metric.IsPerfect(*score)
	switch {
	case s.OneClassPredicted:
		only := s.Classes[slices.IndexFunc(s.Classes, func(c Class) bool { return c.Predicted > 0 })]
		text := fmt.Sprintf("only one class is predicted: all %d seeds get %.60q, so the accuracy is just that class's share", s.Seeds, only.Name)
		if s.Metric.Ranks() && !isNoBetter {
			text += "; use the scores of `predict --top 2`, which rank the seeds"
		}
		return text
	case isNoBetter && s.Task != Classes:
		return fmt.Sprintf("the model's %s is no better than that of one answer for all %d seeds", s.Metric.Title(), s.Seeds)
	default:
		return ""
	}
}

// counts are the seeds that have a class or a label, those that get it, and those that do both.
type counts struct{ seeds, predicted, right int64 }

func (c *counts) add(other counts) {
	c.seeds, c.predicted, c.right = c.seeds+other.seeds, c.predicted+other.predicted, c.right+other.right
}

func (c counts) f1() float64 { return share(2*c.right, c.seeds+c.predicted) }

func (c counts) named(name string) Class {
	return Class{name, c.seeds, c.predicted, share(c.right, c.seeds), share(c.right, c.predicted), c.f1()}
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }
