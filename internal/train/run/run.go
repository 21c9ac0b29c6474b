// Package run is one training run on an open job: it loads the data, and gives each rank a trainer and the first its outputs.
package run

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/monitor"
	"github.com/rgat/rgat/internal/train/auto"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/trainer"
)

// Series is what a series asks of each of its runs. Only the first machine needs its fields.
type Series struct {
	// Availability is the log's submission_status.
	Availability string
	// Accept, if set, may refuse the data.
	Accept func(*rundir.DataInfo) error
}

type run struct {
	job     *job.Job
	data    *load.Data
	monitor *monitor.Monitor
	// benchmark is nil unless the run writes an MLPerf log.
	benchmark *benchmark
	// earlier describes the data of the run whose weights this one starts from, or is nil.
	earlier *rundir.DataInfo
	state   *replica.State
	// testSeeds are those of a run with --auto, if it has any.
	testSeeds []int32
	opened    undo.Stack

	// Only the first machine has these.
	series   *Series
	origin   replica.Origin
	recorder *recorder
	outputs  []trainer.Listener
	result   *rundir.Result
}

// Train returns a result on the first machine alone, also with job.ErrStopped. The series is nil for a single run.
func Train(ctx context.Context, j *job.Job, series *Series) (*rundir.Result, error) {
	return Monitored(ctx, j, func(m *monitor.Monitor) (*rundir.Result, error) { return train(ctx, j, series, m) })
}

func train(ctx context.Context, j *job.Job, series *Series, m *monitor.Monitor) (*rundir.Result, error) {
	j, err := complete(ctx, j)
	if err != nil {
		return nil, err
	}
	j.Announce()
	r := &run{job: j, monitor: m, series: series}
	defer r.opened.Run()
	if !j.Settings().Auto || series != nil {
		if r.benchmark, err = newBenchmark(ctx, j, series); err != nil {
			return nil, err
		}
	}
	// What can fail without the data fails before the wait for it.
	from, err := job.FromFirstMachine(ctx, j, r.prepare)
	if err != nil {
		return nil, err
	}
	if err := r.startClock(ctx); err != nil {
		return nil, err
	}
	if err := r.load(ctx, from); err != nil {
		return nil, err
	}
	hasFinished, err := job.FromFirstMachine(ctx, j, r.begin)
	if err != nil || hasFinished {
		return r.result, err
	}
	r.suggestBFloat16()
	err = replica.Each(replica.Options{Job: j, Data: r.data}, r.state.Weights, func(own *replica.Replica) error {
		return r.trainRank(ctx, own)
	})
	if err == nil && !j.IsFirst() {
		j.Log.Info("The run has ended; node 0 has its results.")
	}
	return r.result, err
}

// complete returns the job under the run's final Spec, with a drawn seed and the choices of --auto.
func complete(ctx context.Context, j *job.Job) (*job.Job, error) {
	s := j.Settings()
	if s.DrawSeed {
		if s.SeedWasDrawn = !s.IsGiven("random_seed"); s.SeedWasDrawn { // a resumed run keeps its own
			// The runtime seeds this generator from the system's randomness.
			seed, err := job.FromFirstMachine(ctx, j, func() (int64, error) { return rand.Int64N(1 << 31), nil })
			if err != nil {
				return nil, err
			}
			s.RandomSeed = seed
		}
		j.Log.Infof("Drawn seed: %d", s.RandomSeed) // scripts/run_and_time.sh reads this line
	}
	if s.Auto && s.OutDir != "" && j.IsFirst() { // the trials take a while, so a folder that is taken is refused first
		folder, err := rundir.Claim(s.OutDir, s.Resume)
		if err != nil {
			return nil, err
		}
		folder.Close()
	}
	return auto.Choose(ctx, j.With(s))
}

// startClock begins the timed region. No machine may touch the data before it.
func (r *run) startClock(ctx context.Context) error {
	if err := warmUp(ctx, r.job); err != nil {
		return err
	}
	if r.job.IsFirst() {
		if r.benchmark != nil {
			r.benchmark.log.clockStarts(r.job)
		}
		r.recorder.startClock()
	}
	return r.job.Agree(ctx, "to start the clock")
}

func (r *run) trainRank(ctx context.Context, own *replica.Replica) error {
	if !own.IsFirst() {
		t, err := trainer.New(own, r.state, nil)
		if err != nil {
			return err
		}
		t.ReportTo(r.monitor)
		if err := t.Run(ctx); err != nil {
			return err
		}
		_, err = r.score(ctx, t)
		return err
	}
	t, err := trainer.New(own, r.state, r.recorder, append(r.outputs, exporter{r.monitor.Metrics})...)
	if err != nil {
		return err
	}
	t.ReportTo(r.monitor)
	ended := t.Run(ctx)
	if ended != nil && !errors.Is(ended, job.ErrStopped) {
		return ended
	}
	weights, step, err := t.Weights()
	if err != nil {
		return err
	}
	var final finalTallies
	if ended == nil {
		final, ended = r.score(ctx, t) // the weights are written even if this fails
	}
	if ended == nil && own.Settings.Auto { // they are calibrated now
		if weights, step, err = t.Weights(); err != nil {
			return err
		}
	}
	result := &r.recorder.summary.Result
	r.addScores(result, final)
	if err := r.recorder.folder.Finish(weights, step, result); err != nil {
		return err
	}
	r.result = result
	if s := own.Settings; result.Status == rundir.Missed && *result.Target == settings.BenchmarkAccuracy && s.DatasetSize != "full" && s.MaxSteps <= 0 {
		r.job.Log.Infof("The target of %v belongs to IGBH-Full; smaller graphs may level off below it. --validation_acc sets another.", *result.Target)
	}
	return ended
}
