package trainer

import (
	"context"

	"github.com/rgat/rgat/internal/monitor"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
)

// validator says when an evaluation is due, makes it, and knows whether it ends the run.
type validator struct {
	evaluator *replica.Evaluator
	learner   *Learner
	best      *bestTracker
	settings  settings.Settings
	outputs   listeners
}

func (v *validator) isDue(at *position) bool {
	s, perEpoch := v.settings, at.schedule.PerEpoch()
	if at.next == 0 || at.EvaluatedStep == at.Step || v.isPastMaxSteps(at) {
		return false
	}
	interval := max(1, int(float64(perEpoch)*s.ValidationFracWithinEpoch))
	inEpoch := (at.next-1)%perEpoch + 1
	return inEpoch%interval == 0 || s.EvaluateOnEpochEnd && at.endsEpoch()
}

func (v *validator) isPastMaxSteps(at *position) bool {
	return v.settings.MaxSteps > 0 && at.Step >= v.settings.MaxSteps
}

// validateIfDue notes the score in the position.
func (v *validator) validateIfDue(ctx context.Context, at *position) error {
	if !v.isDue(at) {
		return nil
	}
	if err := v.outputs.tell(EvaluationStarted{at.epoch()}); err != nil {
		return err
	}
	score, accuracy, err := v.evaluator.Measure(ctx, at.Step)
	if err != nil {
		return err
	}
	at.EvaluatedStep, at.Score, at.Accuracy = at.Step, score, accuracy
	if err := v.best.note(&at.Progress); err != nil {
		return err
	}
	v.learner.Watch.Lap(monitor.Evaluation)
	times, err := v.learner.Watch.Report(false)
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
