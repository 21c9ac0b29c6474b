package trainer

import (
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/task"
)

// bestTracker follows the best evaluation, which is the first of equal ones. With --keep_best it holds that one's weights.
type bestTracker struct {
	replica *replica.Replica
	metric  task.Metric
	keeps   bool
	// weights is flat, and nil until there are some to keep.
	weights []float32
	// own takes each new best. The first weights may be shared with other ranks.
	own []float32
}

// newBestTracker makes the progress forget a best evaluation whose weights are wanted but were not kept.
func newBestTracker(r *replica.Replica, from *replica.State, at *rundir.Progress) *bestTracker {
	b := &bestTracker{replica: r, metric: r.Task.Metric(), keeps: r.Settings.KeepBest}
	if at.Metric != b.metric { // scores by another metric cannot be compared
		at.Metric, at.EvaluatedStep = b.metric, 0
		forgetBest(at)
	}
	switch {
	case !b.keeps || at.BestStep == 0:
	case from.Best != nil:
		b.weights = from.Best
	case at.BestStep == at.Step:
		b.weights = from.Weights
	default:
		forgetBest(at)
	}
	return b
}

func forgetBest(at *rundir.Progress) {
	at.BestStep, at.BestScore, at.BestAccuracy, at.SinceBest = 0, 0, 0, 0
}

// note takes in the evaluation that has just been made.
func (b *bestTracker) note(at *rundir.Progress) (err error) {
	if at.BestStep > 0 && !b.metric.Beats(at.Score, at.BestScore) {
		at.SinceBest++
		return nil
	}
	at.BestStep, at.BestScore, at.BestAccuracy, at.SinceBest = at.Step, at.Score, at.Accuracy, 0
	if b.keeps {
		if b.own == nil {
			b.own = make([]float32, b.replica.Model.Len)
		}
		b.weights, err = b.own, device.Download(b.replica.Rank.Device, b.replica.Queue, b.own, b.replica.Model.Weights)
	}
	return err
}
