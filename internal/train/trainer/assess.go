package trainer

import (
	"context"

	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/task"
)

// Tally counts the answers of the weights that Weights returns, with the draws of their step; nil seeds are
// the validation seeds. Every rank calls it, once Run has ended without an error.
func (t *Trainer) Tally(ctx context.Context, seeds []int32) (tally *task.Tally, err error) {
	step, evaluator := t.at.Step, t.validator.evaluator
	if t.best.weights != nil {
		step = t.at.BestStep
		if err := t.replica.Model.SetWeights(t.best.weights); err != nil {
			return nil, err
		}
	}
	if seeds != nil {
		if evaluator, err = replica.NewEvaluator(t.replica, seeds); err != nil {
			return nil, err
		}
	}
	return evaluator.Tally(ctx, step)
}

// Accuracy is that of the kept evaluation, or else of the last. It is not known without one.
func (t *Trainer) Accuracy() (accuracy float64, known bool) {
	if t.best.weights != nil {
		return t.at.BestAccuracy, true
	}
	return t.at.Accuracy, t.at.EvaluatedStep > 0
}

// IsCutShort says that --max_steps has ended the run, which rules out a further evaluation.
func (t *Trainer) IsCutShort() bool { return t.validator.isPastMaxSteps(&t.at) }
