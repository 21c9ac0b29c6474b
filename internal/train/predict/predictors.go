package predict

import (
	"context"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/replica"
)

// GoesLayerByLayer tells whether every neighbour is wanted, and one device has the whole graph. Each row that the seeds
// need is then computed once, which is never more than batches would compute. With times, each seed has rows of its own.
func (m *Model) GoesLayerByLayer() bool {
	return m.Job.Settings().IsExact() && m.Data.AllowsLayerByLayer()
}

// Method is how predictors find a seed's neighbourhood.
type Method int

const (
	// Cheapest goes layer by layer, beforehand, where it can, and otherwise samples.
	Cheapest Method = iota
	// Sampled samples each batch when it is asked for, as training does.
	Sampled
	// Independent is Sampled with draws that give a seed the same neighbourhood in any batch.
	Independent
)

// WithPredictors runs work with a predictor for each of the machine's ranks, which may be asked for any of the seeds.
// Layer by layer, only the first has one.
func (m *Model) WithPredictors(ctx context.Context, seeds []int32, method Method, work func([]*replica.Predictor) error) error {
	options := replica.Options{Job: m.Job, Data: m.Data, NoLabels: true, Independent: method == Independent}
	layerByLayer := method == Cheapest && m.GoesLayerByLayer()
	predictors, opened := make([]*replica.Predictor, len(m.Job.Ranks)), make([]undo.Stack, len(m.Job.Ranks))
	defer func() {
		for i := range opened {
			opened[i].Run()
		}
	}()
	err := m.Job.EachRank(func(rank job.Rank, _ *undo.Stack) error {
		i := rank.World.Rank()
		if layerByLayer && i > 0 {
			return nil
		}
		r, err := replica.Open(options, rank, m.State.Weights, &opened[i])
		switch {
		case err != nil:
		case layerByLayer:
			predictors[i], err = replica.NewExactPredictor(ctx, r, m.State.Weights, seeds, &opened[i])
			err = job.StoppedOr(ctx, err)
		default:
			predictors[i] = replica.NewPredictor(r)
		}
		return err
	})
	if err == nil {
		err = work(predictors)
	}
	if layerByLayer {
		return err
	}
	return m.Data.ExplainOutOfMemory(m.Job.Settings(), err)
}
