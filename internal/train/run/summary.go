package run

import (
	"time"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/monitor"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/task"
	"github.com/rgat/rgat/internal/train/trainer"
)

// summary fills in a Result.
type summary struct {
	rundir.Result
	clock          *clock
	gpuUse         func() []machine.Use
	evaluationFrom time.Time
	seeds          int
}

func (s *summary) On(event trainer.Event) error {
	switch e := event.(type) {
	case trainer.Started:
		s.LoadTime, s.Parameters, s.Metric = s.clock.seconds(), e.Parameters, e.From.Metric
		if e.From.EvaluatedStep > 0 {
			s.ValScore, s.ValAccuracy = &e.From.Score, accuracyOf(s.Metric, e.From.Accuracy)
		}
	case trainer.Stepped:
		s.seeds += e.Seeds
	case trainer.EvaluationStarted:
		s.evaluationFrom = time.Now()
	case trainer.Evaluated:
		s.EvalTime += time.Since(s.evaluationFrom).Seconds()
		s.ValScore, s.ValAccuracy = &e.Score, accuracyOf(s.Metric, e.Accuracy)
		s.addStraggler(e.Times)
	case trainer.Ended:
		s.addStraggler(e.Times)
		s.Status, s.Steps, s.Epochs = rundir.StatusOf(e.ReachedTarget, e.Stopped, s.Target != nil), e.Step, e.Epoch
		s.TimeToTrain = s.clock.seconds()
		s.TrainTime = s.TimeToTrain - s.LoadTime - s.EvalTime
		s.TrainSeedsPerS = float64(s.seeds) / max(s.TrainTime, 1e-9)
		s.GPUs, s.StepTime = s.gpuUse(), e.StepSeconds
		s.BestStep, s.StoppedEarly = e.BestStep, e.LostPatience
		if e.BestStep > 0 {
			s.BestValScore, s.BestValAccuracy = &e.BestScore, accuracyOf(s.Metric, e.BestAccuracy)
		}
		if e.KeptBest {
			s.ValScore, s.ValAccuracy = s.BestValScore, s.BestValAccuracy
		}
	}
	return nil
}

func (s *summary) addStraggler(times monitor.Interval) {
	if times.Straggler != nil {
		s.Stragglers = append(s.Stragglers, rundir.Straggler(*times.Straggler))
	}
}

// accuracyOf is nil for a regression.
func accuracyOf(metric task.Metric, accuracy float64) *float64 {
	if !metric.GoesWithAccuracy() {
		return nil
	}
	return &accuracy
}
