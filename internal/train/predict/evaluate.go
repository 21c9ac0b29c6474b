package predict

import (
	"cmp"
	"context"

	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/task"
)

// Tally counts the weights' answers on labelled seeds, with the draws of the step that gave them. Every machine calls it.
func (m *Model) Tally(ctx context.Context, seeds []int32) (*task.Tally, error) {
	return m.Fill(ctx, seeds, m.Data.Task().NewTally)
}

// Fill is Tally for any kind of tally.
func (m *Model) Fill(ctx context.Context, seeds []int32, empty func() *task.Tally) (tally *task.Tally, err error) {
	if m.GoesLayerByLayer() {
		err = job.StoppedOr(ctx, m.WithPredictors(ctx, seeds, Cheapest, func(predictors []*replica.Predictor) (err error) {
			tally, err = predictors[0].Fill(ctx, seeds, empty())
			return err
		}))
	} else {
		tally, err = m.sampledTally(ctx, seeds, empty)
	}
	if err := cmp.Or(m.Data.CheckUnchanged(), err); err != nil {
		return nil, err
	}
	return tally, nil
}

func (m *Model) sampledTally(ctx context.Context, seeds []int32, empty func() *task.Tally) (tally *task.Tally, err error) {
	err = replica.Each(replica.Options{Job: m.Job, Data: m.Data}, m.State.Weights, func(r *replica.Replica) error {
		evaluator, err := replica.NewEvaluator(r, seeds)
		if err != nil {
			return err
		}
		counted, err := evaluator.Fill(ctx, m.State.Step, empty())
		if r.IsFirstOfMachine() {
			tally = counted
		}
		return err
	})
	return tally, err
}
