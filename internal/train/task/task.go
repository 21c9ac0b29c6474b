// Package task is what a model is asked to predict: its targets, its loss, how it is scored, and what its outputs mean.
package task

import (
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/model"
)

// Kind is a task's name, as `import --task` takes it.
type Kind string

// The kinds of task.
const (
	Classes    Kind = "classes"
	MultiLabel Kind = "multilabel"
	Regression Kind = "regression"
)

// Task is one kind of prediction on one data set. The graph layers know nothing of it, and only the head's width depends on it.
type Task interface {
	Kind() Kind
	// Outputs is the width of the model's head.
	Outputs() int
	// SetTargets makes a loader give each batch what Loss compares the outputs with.
	SetTargets(*loader.Options)
	// Loss queues the loss of a batch's outputs, times the weight, and leaves it in totals with the count of right classes.
	Loss(m *model.Model, outputs device.Matrix, weight float32, totals device.Buffer)
	// Metric is what early stopping, the best weights and --auto go by.
	Metric() Metric
	// NewTally returns an empty one.
	NewTally() *Tally
	// Decode returns the answers for a seed's outputs, best first: the top classes, or every label that is predicted
	// (and with a top above 1, the next likeliest up to that many), or one value.
	Decode(outputs []float32, top int) []Choice
	// Calibrate returns the change of outputs under which the probabilities fit the seeds' labels best.
	// It leaves a Metric other than the log loss as it is. The outputs have a row for each seed.
	Calibrate(seeds []int32, outputs []float32) Calibration
}

// Choice is a class or a label with its probability, or else a Value.
type Choice struct {
	Class        int
	Score, Value float64
}
