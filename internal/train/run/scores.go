package run

import (
	"context"
	"errors"
	"slices"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/predict"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/task"
)

// finalTallies have the answers of the weights that a run leaves. Either may be nil.
type finalTallies struct{ Validation, Test *task.Tally }

// mostExactSize is the largest graph, in nodes and edges, that is scored exactly where it cannot go layer by layer.
// One batch may then hold all of it.
const mostExactSize = 1 << 24

// score calibrates, with --auto, the weights that a finished run leaves, and measures them as evaluate would.
// Every machine calls it, outside the timed region. A signal only cuts it short, as the run itself is whole.
func (r *run) score(ctx context.Context) (final finalTallies, err error) {
	type plan struct{ Scores, Exactly bool }
	s := r.job.Settings()
	wanted, err := job.FromFirstMachine(context.WithoutCancel(ctx), r.job, func() (plan, error) {
		return plan{r.isWorthScoring(), r.data.AllowsLayerByLayer() || r.data.Size() <= mostExactSize}, nil
	})
	switch {
	case err != nil || !wanted.Scores:
		return final, err
	case !s.Auto || r.data.IsDated: // with times, a seed's most recent neighbours are taken, and nothing is drawn
	case wanted.Exactly:
		s.Architecture = s.Exact()
	default:
		r.job.Log.Info("The scores are sampled, as the graph is large and spread; evaluate on one node gives the exact ones.")
	}
	m := &predict.Model{Job: r.job.With(s), Data: r.data, State: r.final}
	if r.data.Size() <= mostExactSize { // too quick for a progress bar
		m.Job = m.Job.Quiet()
	}
	if s.Auto {
		err = r.calibrate(ctx, m)
	}
	if err == nil {
		final.Validation, err = m.Tally(ctx, r.data.Validation)
	}
	if err == nil && s.Auto && len(r.data.Test) > 0 {
		final.Test, err = m.Tally(ctx, r.data.Test)
	}
	if errors.Is(err, job.ErrStopped) {
		return final, nil
	}
	return final, err
}

// calibrate changes the head of the final weights so that their probabilities fit the validation seeds, and writes them again.
func (r *run) calibrate(ctx context.Context, m *predict.Model) error {
	t := r.data.Task()
	if t.Kind() == task.Regression {
		return nil
	}
	raw, err := m.Fill(ctx, task.EvenlySpread(r.data.Validation, task.CalibrationSeeds(t)), func() *task.Tally { return task.NewRawTally(t) })
	if err != nil {
		return err
	}
	layout := model.NewLayout(r.data.ModelConfig(r.job.Settings()))
	t.Calibrate(raw.Seeds, raw.Records).Apply(layout.Head(r.final.Weights))
	if !r.job.IsFirst() {
		return nil
	}
	return r.recorder.folder.WriteWeights(layout.Named(r.final.Weights), r.final.Step)
}

// isWorthScoring spares a model of many classes, such as the benchmark's, a further pass, unless its
// accuracy is exactly what one answer for all seeds would give.
func (r *run) isWorthScoring() bool {
	s, result := r.job.Settings(), &r.recorder.summary.Result
	switch {
	case s.Auto:
		return true
	case result.ValScore == nil || s.MaxSteps > 0 && result.Steps >= s.MaxSteps:
		return false
	default:
		return r.data.Labels.Kind != dataset.OneClass || r.data.Classes <= task.MaxConfusionClasses ||
			*result.ValScore > 0 && slices.Contains(r.data.ValidationShares(), *result.ValScore)
	}
}

// addScores puts them into the result, and says what the metric alone would hide.
func (r *run) addScores(result *rundir.Result, final finalTallies) {
	result.Task = r.data.Task().Kind()
	if result.Task == task.Classes {
		shares := r.data.ValidationShares()
		result.LargestClassShare = slices.Max(shares)
		if largest := r.data.Names.Class(slices.Index(shares, result.LargestClassShare)); result.LargestClassShare == 1 {
			r.job.Log.Warnf("every validation seed has the class %.60q, so validation favours a model that predicts no other; "+
				"give a split that has each class in its validation set", largest)
		} else if result.ValAccuracy != nil {
			r.job.Log.Infof("The largest class, %.60q, has %.4f of the validation seeds.", largest, result.LargestClassShare)
		}
	}
	if s := r.job.Settings(); s.Auto && !s.KeepBest { // the last evaluation of a stopped run was of other weights
		result.ValScore, result.ValAccuracy = nil, nil
	}
	if final.Validation != nil {
		scores := final.Validation.Scores()
		result.Validation, result.OneClassPredicted = scores, scores.OneClassPredicted
		if r.job.Settings().Auto { // the evaluations on the way were not calibrated, and may have been sampled
			result.ValScore, result.ValAccuracy = scores.Score(), scores.Accuracy
			if r.job.Settings().KeepBest {
				result.BestValScore, result.BestValAccuracy = result.ValScore, result.ValAccuracy
			}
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
