// Package bench times training and its loader, and writes no file.
package bench

import (
	"cmp"
	"context"
	"time"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/monitor"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/run"
	"github.com/rgat/rgat/internal/train/trainer"
)

// Rates holds rates over all ranks. The public train.Benchmark describes its fields.
type Rates struct {
	TrainSeedsPerS  float64            `json:"train_seeds_per_s"`
	EvalSeedsPerS   float64            `json:"eval_seeds_per_s"`
	LoaderSeedsPerS float64            `json:"loader_seeds_per_s"`
	SampleSeedsPerS float64            `json:"sample_seeds_per_s"`
	Spread          map[string]Range   `json:"spread"`
	StageMillis     map[string]float64 `json:"stage_ms"`

	RowsPerSeed         float64 `json:"rows_per_seed"`
	EdgesPerSeed        float64 `json:"edges_per_seed"`
	FeatureBytesPerSeed float64 `json:"feature_bytes_per_seed"`
	GFLOPPerSeed        float64 `json:"gflop_per_seed"`
	PeakGFLOPS          float64 `json:"peak_gflop_per_s"`
	ActivationBytes     int     `json:"activation_bytes"`

	Estimate *Estimate `json:"estimate,omitempty"`

	Parameters      int    `json:"parameters"`
	Device          string `json:"device"`
	Precision       string `json:"precision"`
	WorldSize       int    `json:"world_size"`
	GlobalBatchSize int    `json:"global_batch_size"`
	Steps           int    `json:"steps"`
	Repeats         int    `json:"repeats"`
}

// Length is that of a measurement: after a warm-up, so many steps are timed so many times.
type Length struct{ Steps, Repeats int }

func (l Length) batches() int { return warmUpSteps + l.Steps*l.Repeats }

const (
	// warmUpSteps touch the memory of both of the loader's batches.
	warmUpSteps = 2
	// loadingFactor makes the loops that only load long enough to time.
	loadingFactor = 8
)

// Training times the stages of training on the training seeds, and estimates a step on so many cores, unless that is 0.
// Only the first machine gets a result.
func Training(ctx context.Context, j *job.Job, length Length, cores int) (*Rates, error) {
	return run.Monitored(ctx, j, func(m *monitor.Monitor) (*Rates, error) { return training(ctx, j, length, cores, m) })
}

func training(ctx context.Context, j *job.Job, length Length, cores int, m *monitor.Monitor) (*Rates, error) {
	j.Announce()
	data, err := load.Open(ctx, j, j.DatasetOptions())
	if err != nil {
		return nil, err
	}
	defer data.Close()
	state, err := replica.StateFrom(replica.Origin{}, j.Settings(), data)
	if err != nil {
		return nil, err
	}
	var rates *Rates
	whole := replica.Options{Job: j, Data: data}
	err = replica.Each(whole, state.Weights, func(r *replica.Replica) error {
		own, err := timeModel(ctx, r, state, length, cores, m)
		if r.IsFirst() {
			rates = own
		}
		return err
	})
	if err != nil {
		return nil, err
	}

	gathering, sampling := whole, whole
	gathering.Wrap, sampling.NoFeatures = copying, true
	unseen, loading := modelLoops*length.batches(), Length{loadingFactor * length.Steps, length.Repeats}
	gathered, err := timeFeed(gathering, unseen, loading)
	if err != nil {
		return nil, err
	}
	sampled, err := timeFeed(sampling, unseen+loading.batches(), loading)
	if err != nil || !j.IsFirst() {
		return nil, err
	}
	rates.LoaderSeedsPerS, rates.SampleSeedsPerS = rates.record("loader_seeds_per_s", gathered), rates.record("sample_seeds_per_s", sampled)
	rates.warnIfUnsteady(j.Log)
	return rates, nil
}

// loops times loops over a stream, each over batches that no earlier one has seen.
type loops struct {
	stream *loader.Stream
	length Length
	next   int
	// drain waits for the work of the batches so far.
	drain func() error
}

// measure returns seeds a second. The loader starts each timed loop with nothing in hand, so every batch's loading is on the clock.
func (l *loops) measure(work func(*loader.Batch) error, afterWarmUp func()) (rates measurement, err error) {
	if _, err := l.run(warmUpSteps, work); err != nil {
		return nil, err
	}
	afterWarmUp()
	for range l.length.Repeats {
		began := time.Now()
		seeds, err := l.run(l.length.Steps, work)
		if err != nil {
			return nil, err
		}
		rates = append(rates, float64(seeds)/time.Since(began).Seconds())
	}
	return rates, nil
}

func (l *loops) run(batches int, work func(*loader.Batch) error) (seeds int, err error) {
	for batch, err := range l.stream.Batches(l.next, l.next+batches) {
		if err == nil {
			err = work(batch)
		}
		if err != nil {
			return 0, err
		}
		seeds += batch.Global
	}
	l.next += batches
	return seeds, l.drain()
}

// modelLoops is the most that timeModel takes.
const modelLoops = 3

func timeModel(ctx context.Context, r *replica.Replica, state *replica.State, length Length, cores int, m *monitor.Monitor) (*Rates, error) {
	learner, err := trainer.NewLearner(r, state)
	if err != nil {
		return nil, err
	}
	learner.ReportTo(m)
	stream, err := r.Feed.Training()
	if err != nil {
		return nil, err
	}
	rates := &Rates{
		Parameters: r.Model.Parameters(), Device: r.Rank.Device.Info().Name, Precision: r.Settings.Precision,
		WorldSize: r.Rank.World.Size(), GlobalBatchSize: stream.GlobalBatch(), Steps: length.Steps, Repeats: length.Repeats,
		Spread: map[string]Range{},
	}
	timed := &loops{stream: stream, length: length, drain: func() error { return cmp.Or(r.ReadAll(replica.StopIfAsked), r.Queue.Sync()) }}
	if err := rates.timeTraining(ctx, r, learner, timed, m.Metrics); err != nil {
		return nil, err
	}
	// Evaluation takes training seeds, in training's batch size: there may be too few of the others.
	score := func(batch *loader.Batch) error { return r.Score(ctx, batch, replica.StopIfAsked) }
	evaluated, err := timed.measure(score, func() {})
	if err != nil {
		return nil, err
	}
	rates.EvalSeedsPerS = rates.record("eval_seeds_per_s", evaluated)
	if cores > 0 && r.Rank.World.Size() == 1 && r.Queue.Capabilities().Forker != nil {
		rates.Estimate, err = timed.estimate(r.Queue, cores, func(batch *loader.Batch) error {
			return cmp.Or(learner.Step(ctx, batch), r.ReadDue(replica.StopIfAsked))
		})
		if err != nil {
			return nil, err
		}
	}
	rates.PeakGFLOPS, err = device.ProductPeak(r.Rank.Device, r.Queue)
	return rates, err
}

func (rates *Rates) timeTraining(ctx context.Context, r *replica.Replica, learner *trainer.Learner, timed *loops, metrics *monitor.Metrics) error {
	stepped := func(t replica.Totals) error {
		if r.IsFirst() {
			metrics.Stepped(t.Seeds, float64(t.Batch+1)/float64(timed.stream.PerEpoch()), t.Loss)
		}
		return replica.StopIfAsked(t)
	}
	var seeds, rows, edges, bytes float64
	step := func(batch *loader.Batch) error {
		seeds += float64(len(batch.Seeds))
		for _, m := range batch.Features {
			rows, bytes = rows+float64(m.Rows), bytes+float64(m.Rows*m.Cols*m.Type.Size())
		}
		for _, block := range batch.Blocks {
			edges += float64(block.Src.Len)
		}
		if err := learner.Step(ctx, batch); err != nil {
			return err
		}
		return r.ReadDue(stepped)
	}
	learner.Watch.Begin()
	trained, err := timed.measure(step, learner.Watch.Reset)
	if err != nil {
		return err
	}
	rates.TrainSeedsPerS = rates.record("train_seeds_per_s", trained)
	if !r.Rank.Device.Info().Synchronous {
		learner.Watch.Settle = func() { _ = r.Queue.Sync() } // the step reports its error
		_, err = timed.measure(step, learner.Watch.Reset)
	}
	seeds = max(seeds, 1)
	rates.StageMillis = learner.Watch.StepStages(time.Duration(timed.length.Steps*timed.length.Repeats) * time.Millisecond)
	rates.RowsPerSeed, rates.EdgesPerSeed, rates.FeatureBytesPerSeed = rows/seeds, edges/seeds, bytes/seeds
	rates.GFLOPPerSeed, rates.ActivationBytes = r.Model.ProductFLOP()/seeds/1e9, r.Model.ActivationBytes()
	if err != nil {
		return err
	}
	times, err := learner.Report(true)
	if times.Straggler != nil {
		r.Log.Warn(times.Straggler)
	}
	return err
}

// timeFeed returns rank 0's rates for batches that no model reads.
func timeFeed(o replica.Options, first int, length Length) (rates measurement, err error) {
	err = eachFeed(o, func(rank job.Rank, queue device.Queue, stream *loader.Stream) error {
		timed := loops{stream: stream, next: first, length: length, drain: queue.Sync}
		own, err := timed.measure(func(*loader.Batch) error { return nil }, func() {})
		if rank.World.Rank() == 0 {
			rates = own
		}
		return err
	})
	return rates, err
}

// eachFeed runs work on each rank's training batches, with a queue that stands for the model's.
func eachFeed(o replica.Options, work func(job.Rank, device.Queue, *loader.Stream) error) error {
	return o.Job.EachRank(func(rank job.Rank, opened *undo.Stack) error {
		queue, err := rank.Device.NewQueue()
		if err != nil {
			return err
		}
		opened.AddCloser(queue)
		f, err := replica.OpenFeed(o, rank, queue, opened)
		if err != nil {
			return err
		}
		stream, err := f.Training()
		if err != nil {
			return err
		}
		return work(rank, queue, stream)
	})
}
