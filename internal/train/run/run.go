// Package run is one training run on an open job: it loads the data, and gives each rank a trainer and the first its outputs.
package run

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/loader/tier"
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
	// stock is host memory that was pinned before the timed region, or nil.
	stock *tier.Stock
	// benchmark is nil unless the run writes an MLPerf log.
	benchmark *benchmark
	// earlier describes the data of the run whose weights this one starts from, or is nil.
	earlier *rundir.DataInfo
	state   *replica.State
	// final has the weights that the run leaves, once it has ended.
	final  *replica.State
	opened undo.Stack

	// Only the first machine has these.
	series   *Series
	origin   replica.Origin
	info     *rundir.DataInfo
	recorder *recorder
	outputs  []trainer.Listener
	result   *rundir.Result
}

// Train returns a result on the first machine alone, also with job.ErrStopped. The series is nil for a single run.
func Train(ctx context.Context, j *job.Job, series *Series) (*rundir.Result, error) {
	return Monitored(ctx, j, func(m *monitor.Monitor) (*rundir.Result, error) { return train(ctx, j, series, m) })
}

func train(ctx context.Context, j *job.Job, series *Series, m *monitor.Monitor) (*rundir.Result, error) {
	if err := load.RefreshDigests(ctx, j); err != nil {
		return nil, err
	}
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
	err = withOverflow(ctx, j, func() error {
		return replica.Each(replica.Options{Job: j, Data: r.data}, r.state.Weights, func(own *replica.Replica) error {
			return r.trainRank(ctx, own)
		})
	})
	var scores finalTallies
	if err == nil {
		scores, err = r.score(ctx)
	}
	if r.final != nil && j.IsFirst() {
		err = cmp.Or(r.finish(scores), err)
	}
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
	for _, d := range r.job.Devices() {
		d.Info().Usage.ResetPeak() // the warm-up makes do with what is free, so it says nothing of the run's need
	}
	if r.stock = load.PinAhead(ctx, r.job); r.stock != nil {
		r.opened.Add(r.stock.Close)
	}
	if err := r.job.Agree(ctx, "to pin its memory"); err != nil {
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

// trainRank leaves the final weights with each machine's first rank. Rank 0 writes them, even if the run was stopped.
func (r *run) trainRank(ctx context.Context, own *replica.Replica) error {
	var store trainer.Store
	var outputs []trainer.Listener
	if own.IsFirst() {
		store, outputs = r.recorder, append(r.outputs, exporter{r.monitor.Metrics})
	}
	t, err := trainer.New(own, r.state, store, outputs...)
	if err != nil {
		return err
	}
	t.ReportTo(r.monitor)
	ended := t.Run(ctx)
	if ended != nil && !errors.Is(ended, job.ErrStopped) || !own.IsFirstOfMachine() {
		return ended
	}
	final, err := t.Final()
	if err := cmp.Or(r.data.CheckUnchanged(), err); err != nil {
		return err
	}
	if own.IsFirst() {
		if err := r.recorder.folder.WriteWeights(own.Model.Named(final.Weights), final.Step); err != nil {
			return err
		}
	}
	r.final = final
	// A run that is made longer then goes on from its end, not from a step that timing chose.
	if own.IsFirst() && ended == nil && !r.recorder.timer.due.IsZero() && rundir.CheckpointsOf(r.recorder.folder.Dir).Exist() {
		return t.Save()
	}
	return ended
}

// finish writes the result, on the first machine.
func (r *run) finish(scores finalTallies) error {
	result := &r.recorder.summary.Result
	r.addScores(result, scores)
	result.GPUPeak = gpuPeak(r.job)
	if err := r.recorder.folder.Finish(result); err != nil {
		return err
	}
	r.result = result
	if s := r.job.Settings(); result.Status == rundir.Missed && *result.Target == settings.BenchmarkAccuracy && s.DatasetSize != "full" && s.MaxSteps <= 0 {
		r.job.Log.Infof("The target of %v belongs to IGBH-Full; smaller graphs may level off below it. --validation_acc sets another.", *result.Target)
	}
	return nil
}
