package trainer

import (
	"context"

	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/task"
)

// Tally counts the answers of the weights that Weights returns, with the draws of their step; nil seeds are
// the validation seeds. Every rank calls it, once Run has ended without an error.
func (t *Trainer) Tally(ctx context.Context, seeds []int32) (*task.Tally, error) {
	return t.fill(ctx, seeds, t.replica.Task.NewTally())
}

func (t *Trainer) fill(ctx context.Context, seeds []int32, tally *task.Tally) (_ *task.Tally, err error) {
	flat, step := t.kept()
	if flat != nil {
		if err := t.replica.Model.SetWeights(flat); err != nil {
			return nil, err
		}
	}
	evaluator := t.validator.evaluator
	if seeds != nil {
		if evaluator, err = replica.NewEvaluator(t.replica, seeds); err != nil {
			return nil, err
		}
	}
	return evaluator.Fill(ctx, step, tally)
}

// Calibrate changes the head of the weights that Weights returns, so that their probabilities fit the validation seeds.
// It is called as Tally is, and only once.
func (t *Trainer) Calibrate(ctx context.Context) error {
	r := t.replica
	if r.Task.Kind() == task.Regression {
		return nil
	}
	raw, err := t.fill(ctx, task.EvenlySpread(r.Data.Validation, task.CalibrationSeeds(r.Task)), task.NewRawTally(r.Task))
	if err != nil {
		return err
	}
	flat, err := r.Model.Download(r.Model.Weights)
	if err != nil {
		return err
	}
	r.Task.Calibrate(raw.Seeds, raw.Records).Apply(r.Model.Head(flat))
	t.calibrated = flat
	return nil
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
