package trainer

import (
	"context"

	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/monitor"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
)

// validator says when an evaluation is due, makes it, and knows whether it ends the run.
type validator struct {
	evaluator *replica.Evaluator
	learner   *Learner
	// exact, if it is set, takes the place of the evaluator.
	exact    *replica.Predictor
	seeds    []int32
	best     *bestTracker
	settings settings.Settings
	outputs  listeners
}

func (v *validator) isDue(at *position) bool {
	s, perEpoch := v.settings, at.schedule.PerEpoch()
	switch {
	case at.next == 0 || at.EvaluatedStep == at.Step:
		return false
	case s.Auto && at.next >= at.end:
		return true
	case s.MaxSteps > 0 && at.Step >= s.MaxSteps:
		return false
	}
	interval := max(1, int(float64(perEpoch)*s.ValidationFracWithinEpoch))
	inEpoch := (at.next-1)%perEpoch + 1
	return inEpoch%interval == 0 || s.EvaluateOnEpochEnd && at.endsEpoch()
}

// validatesExactly holds for a run of --auto if that costs no more than the steps between two evaluations,
// or if it must be known that the saved weights reach a target.
func validatesExactly(r *replica.Replica, schedule loader.Schedule) bool {
	s := r.Settings
	if !s.Auto || s.IgnoresEdges() || schedule.World > 1 || !r.Data.AllowsLayerByLayer() {
		return false
	}
	size, batch := float64(r.Data.Size()), float64(s.TrainBatchSize)
	for _, count := range s.FanOut {
		if batch *= float64(1 + count); count < 0 {
			batch = size
		}
	}
	const passesPerStep, alwaysCheap = 3, 1 << 16
	steps := max(1, float64(schedule.PerEpoch())*s.ValidationFracWithinEpoch)
	_, hasTarget := s.Target()
	return hasTarget || size*float64(s.NumLayers) <= max(alwaysCheap, passesPerStep*steps*min(batch, size))
}

func (v *validator) measure(ctx context.Context, step int) (score, accuracy float64, err error) {
	if v.exact == nil {
		return v.evaluator.Measure(ctx, step)
	}
	score, accuracy, err = v.exact.MeasureExactly(ctx, v.seeds)
	return score, accuracy, job.StoppedOr(ctx, err)
}

// validateIfDue notes the score in the position.
func (v *validator) validateIfDue(ctx context.Context, at *position) error {
	if !v.isDue(at) {
		return nil
	}
	if err := v.outputs.tell(EvaluationStarted{at.epoch()}); err != nil {
		return err
	}
	score, accuracy, err := v.measure(ctx, at.Step)
	if err != nil {
		return err
	}
	at.EvaluatedStep, at.Score, at.Accuracy = at.Step, score, accuracy
	if err := v.best.note(&at.Progress); err != nil {
		return err
	}
	v.learner.Watch.Lap(monitor.Evaluation)
	times, err := v.learner.Report(false)
	if err != nil {
		return err
	}
	return v.outputs.tell(Evaluated{Step: at.Step, Epoch: at.epoch(), Metric: at.Metric, Score: score, Accuracy: accuracy, Times: times})
}

func (v *validator) endsRun(at *position) bool { return v.reachedTarget(at) || v.lostPatience(at) }

func (v *validator) lostPatience(at *position) bool {
	return v.settings.Patience > 0 && at.SinceBest >= v.settings.Patience
}

func (v *validator) reachedTarget(at *position) bool {
	target, exists := v.settings.Target()
	return exists && at.EvaluatedStep > 0 && at.EvaluatedStep == at.Step && at.Accuracy >= target
}
