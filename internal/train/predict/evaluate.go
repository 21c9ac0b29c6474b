package predict

import (
	"context"

	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/task"
)

// Tally counts the weights' answers on labelled seeds, with the draws of the step that gave them. Only the first machine gets it.
func (m *Model) Tally(ctx context.Context, seeds []int32) (tally *task.Tally, err error) {
	if m.GoesLayerByLayer() {
		return m.exactTally(ctx, seeds)
	}
	err = replica.Each(replica.Options{Job: m.Job, Data: m.Data}, m.State.Weights, func(r *replica.Replica) error {
		evaluator, err := replica.NewEvaluator(r, seeds)
		if err != nil {
			return err
		}
		counted, err := evaluator.Tally(ctx, m.State.Step)
		if r.IsFirst() {
			tally = counted
		}
		return err
	})
	return tally, err
}

func (m *Model) exactTally(ctx context.Context, seeds []int32) (*task.Tally, error) {
	tally, classes := m.Data.Task().NewTally(), m.Data.Task().Outputs()
	return tally, m.eachPrediction(ctx, seeds, false, func(p replica.Prediction) error {
		for i, seed := range p.Seeds {
			tally.Add(seed, p.Logits[i*classes:][:classes])
		}
		return nil
	})
}
