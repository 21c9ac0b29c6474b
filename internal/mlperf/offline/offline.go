// Package offline answers MLPerf Inference's Offline scenario with saved weights, on all of a machine's ranks.
// Every sample is sampled, gathered and computed anew, in the order in which LoadGen gives it.
package offline

import (
	"context"
	"time"

	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/mlperf/inference"
	"github.com/rgat/rgat/internal/mlperf/loadgen"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/predict"
	"github.com/rgat/rgat/internal/train/replica"
)

// System is what LoadGen tests. A sample is a place in Seeds.
type System struct {
	Model      *predict.Model
	Predictors []*replica.Predictor
	Seeds      []int32
	LoadGen    *loadgen.Config
	Trace      bool

	// measuredRate stands in for a target rate that was not given.
	measuredRate float64
}

// answer gives each rank its slice of every batch.
func (s *System) answer(ctx context.Context, samples []int32, report func(from int, classes []int32)) error {
	seeds := make([]int32, len(samples))
	for i, sample := range samples {
		seeds[i] = s.Seeds[sample]
	}
	return s.Model.Job.EachRank(func(rank job.Rank, _ *undo.Stack) error {
		var classes []int32
		return s.Predictors[rank.World.Rank()].Predict(ctx, seeds, false, func(p replica.Prediction) error {
			classes = p.BestClasses(classes[:0])
			report(p.First, classes)
			return nil
		})
	})
}

// run shows the test's progress.
func (s *System) run(ctx context.Context, title string, test loadgen.Test) (loadgen.Result, error) {
	test.Samples, test.Trace = len(s.Seeds), s.Trace
	test.Answer = func(samples []int32, report func(int, []int32)) error {
		bar := progress.New(s.Model.Job.Log, title, int64(len(samples)), "samples")
		defer bar.Done()
		return s.answer(ctx, samples, func(from int, classes []int32) {
			report(from, classes)
			bar.Add(int64(len(classes)))
		})
	}
	result, err := s.LoadGen.Run(test)
	for _, message := range result.Errors {
		s.Model.Job.Log.Warnf("LoadGen logged an error: %s", message)
	}
	return result, err
}

// Accuracy answers every sample once, and scores LoadGen's log.
func (s *System) Accuracy(ctx context.Context, folder string) (float64, error) {
	test := loadgen.Test{Settings: s.LoadGen.Within(len(s.Seeds)), Accuracy: true, Folder: folder}
	if _, err := s.run(ctx, "accuracy", test); err != nil {
		return 0, err
	}
	score, err := inference.ScoreTest(folder, s.label)
	return score.Accuracy(), err
}

func (s *System) label(sample int) int32 { return s.Model.Data.Labels.Of(s.Seeds[sample]) }

// A measured rate is raised by headroom, as a test that ends too soon is void. If one does, it is repeated.
const (
	headroom = 1.1
	attempts = 3
)

// Performance is a timed test, under a compliance test's settings if auditConf is not empty.
func (s *System) Performance(ctx context.Context, folder, auditConf string) (result loadgen.Result, err error) {
	test := loadgen.Test{Settings: s.LoadGen.Within(len(s.Seeds)), AuditConf: auditConf, Folder: folder}
	if test.TargetRate > 0 || test.MinDuration == 0 {
		if _, err := s.time(ctx, 1); err != nil { // the arenas grow off the clock
			return result, err
		}
		return s.run(ctx, "performance", test)
	}
	if s.measuredRate == 0 {
		s.measuredRate, err = s.measureRate(ctx, min(test.MinDuration/8, 5*time.Second))
		if err != nil {
			return result, err
		}
	}
	for attempt := 1; ; attempt++ {
		test.TargetRate = s.TargetRate()
		s.Model.Job.Log.Infof("No target rate is given; %.0f samples/s were measured, so it is %.0f.", s.measuredRate, test.TargetRate)
		result, err = s.run(ctx, "performance", test)
		if err != nil || !result.TooShort || attempt == attempts {
			return result, err
		}
		s.measuredRate = max(result.Rate, test.TargetRate)
		s.Model.Job.Log.Infof("The test ended before %v, and is repeated.", test.MinDuration)
	}
}

// TargetRate is the one that was given, or else the one of the last performance test.
func (s *System) TargetRate() float64 {
	if s.LoadGen.TargetRate > 0 {
		return s.LoadGen.TargetRate
	}
	return headroom * s.measuredRate
}

// measureRate warms up on one batch, and then times more and more until they take long enough.
func (s *System) measureRate(ctx context.Context, enough time.Duration) (float64, error) {
	if _, err := s.time(ctx, 1); err != nil {
		return 0, err
	}
	for batches := 1; ; batches *= 2 {
		elapsed, err := s.time(ctx, batches)
		if err != nil || elapsed >= enough {
			return float64(batches*s.globalBatch()) / elapsed.Seconds(), err
		}
	}
}

func (s *System) globalBatch() int { return s.Model.Job.Settings().ValBatchSize * len(s.Predictors) }

func (s *System) time(ctx context.Context, batches int) (time.Duration, error) {
	samples := make([]int32, batches*s.globalBatch())
	for i := range samples {
		samples[i] = int32(i % len(s.Seeds))
	}
	started := time.Now()
	err := s.answer(ctx, samples, func(int, []int32) {})
	return time.Since(started), err
}
