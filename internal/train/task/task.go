// Package task is what a model is asked to predict: its targets, its loss, how it is scored, and what its outputs mean.
package task

import (
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/model"
)

// Task is one kind of prediction on one data set. The graph layers know nothing of it, and only the head's width depends on it.
type Task interface {
	// Outputs is the width of the model's head.
	Outputs() int
	// Target returns what a seed's outputs are compared with.
	Target(seed int32) int32
	// Loss queues the loss of a batch's outputs, times the weight, and leaves it in totals with the count of right answers.
	Loss(m *model.Model, outputs device.Matrix, weight float32, totals device.Buffer)
	// Metric is what early stopping, the best weights and --auto go by.
	Metric() Metric
	// NewTally returns an empty one.
	NewTally() *Tally
	// Decode returns up to top answers for a seed's outputs, best first.
	Decode(outputs []float32, top int) []Choice
}

// Metric is a score with its direction.
type Metric struct {
	Name          string
	LowerIsBetter bool
}

// Beats tells whether the first score is strictly better than the second.
func (m Metric) Beats(score, other float64) bool {
	if m.LowerIsBetter {
		return score < other
	}
	return score > other
}
