package run

import (
	"context"
	"errors"
	"slices"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/task"
	"github.com/rgat/rgat/internal/train/trainer"
)

// finalTallies have the answers of the weights that a run leaves. Either may be nil.
type finalTallies struct{ Validation, Test *task.Tally }

// score calibrates, with --auto, and measures the weights that a finished run leaves, outside the timed region. Every rank calls it.
// A signal only cuts it short, as the run itself is whole.
func (r *run) score(ctx context.Context, t *trainer.Trainer) (final finalTallies, err error) {
	if r.job.Settings().Auto {
		err = t.Calibrate(ctx)
	}
	if err == nil && r.isWorthScoring(t) {
		final.Validation, err = t.Tally(ctx, nil)
	}
	if err == nil && r.testSeeds != nil {
		final.Test, err = t.Tally(ctx, r.testSeeds)
	}
	if errors.Is(err, job.ErrStopped) {
		return final, nil
	}
	return final, err
}

// isWorthScoring spares a model of many classes, such as the benchmark's, a further pass, unless its
// accuracy is exactly what one answer for all seeds would give.
func (r *run) isWorthScoring(t *trainer.Trainer) bool {
	accuracy, isEvaluated := t.Accuracy()
	switch {
	case r.job.Settings().Auto:
		return true
	case !isEvaluated || t.IsCutShort():
		return false
	default:
		return r.data.Labels.Kind != dataset.OneClass || r.data.Classes <= task.MaxConfusionClasses || accuracy > 0 && slices.Contains(r.data.ValidationShares(), accuracy)
	}
}

// addScores puts them into the result, and says what the metric alone would hide.
func (r *run) addScores(result *rundir.Result, final finalTallies) {
	result.Task = r.data.Task().Kind()
	if result.Task == task.Classes {
		shares := r.data.ValidationShares()
		result.LargestClassShare = slices.Max(shares)
		if result.ValAccuracy != nil {
			r.job.Log.Infof("The largest class, %.60q, has %.4f of the validation seeds.",
				r.data.ClassNames()(slices.Index(shares, result.LargestClassShare)), result.LargestClassShare)
		}
	}
	if final.Validation != nil {
		scores := final.Validation.Scores()
		result.Validation, result.OneClassPredicted = scores, scores.OneClassPredicted
		if r.job.Settings().Auto { // the calibration may have changed them
			result.ValScore, result.ValAccuracy = scores.Score(), scores.Accuracy
		}
		if warning := scores.Warning(); warning != "" {
			r.job.Log.Warn(warning)
		}
	}
	if final.Test != nil {
		result.Test = final.Test.Scores()
		result.TestAccuracy, result.TestMacroF1 = result.Test.Accuracy, result.Test.MacroF1
	}
}
