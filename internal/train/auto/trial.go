package auto

import (
	"context"
	"errors"
	"math"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/stat"

	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
	"github.com/rgat/rgat/internal/train/trainer"
)

// What a trial takes at most. Rows are the nodes of its batches.
const (
	trialSeeds           = 100_000
	trialRows            = 10_000_000
	trialValidationSeeds = 4000
	trialPatience        = 10
	// A model that needs more rows than this is not tried.
	mostRowsPerSeed = 2000
)

// result is a trial's validation score, with its standard error.
type result struct{ score, standardError float64 }

// leads tells whether a result is better than another by so many of its standard errors.
func (r result) leads(other result, metric task.Metric, errors float64) bool {
	lead := goodness(r.score, metric) - goodness(other.score, metric)
	return lead > 0 && lead >= errors*r.standardError
}

// goodness turns a score so that higher is better, and back.
func goodness(score float64, metric task.Metric) float64 {
	if metric.LowerIsBetter() {
		return -score
	}
	return score
}

// rowsPerSeed estimates the nodes that a training batch has for each seed. With times, seeds share none.
func (c *search) rowsPerSeed(s settings.Settings) float64 {
	seeds := s.TrainBatchSize
	if c.data.IsDated {
		seeds = 1
	}
	return c.counts.Expected(seeds, s.FanOut).Rows() / float64(seeds)
}

// seedsOf is how many a trial trains on at most.
func (c *search) seedsOf(s settings.Settings) int {
	return min(trialSeeds, int(trialRows/c.rowsPerSeed(s)))
}

// shortened returns the settings that a trial runs under.
func (c *search) shortened(s settings.Settings) settings.Settings {
	if seeds, epoch := c.seedsOf(s), len(c.data.Train); seeds >= epoch {
		s.Epochs = min(s.Epochs, seeds/epoch)
	} else if steps := divideUp(seeds, s.TrainBatchSize*c.job.WorldSize()); s.MaxSteps <= 0 || steps < s.MaxSteps {
		s.MaxSteps = steps
	}
	s.Patience, s.KeepBest, s.CkptSteps, s.CheckpointOnEpochEnd = trialPatience, false, -1, false
	return s
}

// toReach is the goodness below which the next trial cannot matter, or nil for the first.
func (c *search) toReach() *float64 {
	if c.best == nil {
		return nil
	}
	return new(goodness(c.best.score, c.metric) - c.best.standardError)
}

// try returns a result that is the same on every rank.
func (c *search) try(ctx context.Context, s settings.Settings) (found result, err error) {
	defer debug.FreeOSMemory() // the next trial must not need memory beside this one's
	s = c.shortened(s)
	state, err := replica.StateFrom(replica.Origin{}, s, c.data)
	if err != nil {
		return found, err
	}
	err = replica.Each(replica.Options{Job: c.job.With(s).Quiet(), Data: c.data}, state.Weights, func(r *replica.Replica) error {
		seen := history{metric: c.metric}
		seen.toReach.Store(c.toReach())
		err := seen.train(ctx, r, state)
		if err == nil && r.Rank.World.Rank() == c.job.Ranks[0].World.Rank() {
			found = seen.result()
		}
		return err
	})
	return found, err
}

// train runs the trial whose history this is.
func (h *history) train(ctx context.Context, r *replica.Replica, from *replica.State) error {
	t, err := trainer.New(r, from, nil, h)
	if err != nil {
		return err
	}
	if err := t.Run(ctx); err != nil && !errors.Is(err, errHopeless) {
		return err
	}
	if h.mayWin() {
		h.standardError, err = standardError(ctx, r)
	}
	return err
}

// standardError is that of the validation score of a replica's present weights.
func standardError(ctx context.Context, r *replica.Replica) (float64, error) {
	evaluator, err := replica.NewEvaluator(r, r.Data.Validation)
	if err != nil {
		return 0, err
	}
	tally, err := evaluator.Fill(ctx, 0, r.Task.NewTally())
	if err != nil {
		return 0, err
	}
	return tally.StandardError(), nil
}

// errHopeless ends a trial that will not catch up with the best. Every rank finds that at the same evaluation.
var errHopeless = errors.New("the trial is hopeless")

// history listens to a trial's evaluations, and keeps their goodness.
type history struct {
	metric task.Metric
	values []float64
	// early counts the first values, at which the trial is too young to be given up.
	early         int
	standardError float64
	// toReach is nil for the first trial, and for one that runs ahead until its turn comes.
	toReach atomic.Pointer[float64]
	dropped atomic.Bool
}

func (h *history) On(event trainer.Event) error {
	if h.dropped.Load() {
		return errDropped
	}
	evaluated, isEvaluation := event.(trainer.Evaluated)
	if !isEvaluation {
		return nil
	}
	h.values = append(h.values, goodness(evaluated.Score, h.metric))
	const leastSteps = 50 // a deep model may take so long to get anywhere
	if evaluated.Step < leastSteps {
		h.early++
	}
	if h.cutIfHopeless() {
		return errHopeless
	}
	return nil
}

// cutIfHopeless drops the values after the first at which the trial was hopeless, and tells whether there is one.
func (h *history) cutIfHopeless() bool {
	toReach := h.toReach.Load()
	for end := h.early + 1; toReach != nil && end <= len(h.values); end++ {
		if isHopeless(h.values[:end], *toReach) {
			h.values = h.values[:end]
			return true
		}
	}
	return false
}

// isHopeless holds if a trial would fall short even with three times the gain of its last three evaluations.
func isHopeless(values []float64, toReach float64) bool {
	const recent = 3
	if len(values) <= recent {
		return false
	}
	best, before := slices.Max(values), slices.Max(values[:len(values)-recent])
	return best+3*(best-before) < toReach
}

// mayWin is false for a trial that cannot become the best, and so needs no standard error.
func (h *history) mayWin() bool {
	toReach := h.toReach.Load()
	return toReach == nil || h.bestStretch() > *toReach
}

// result does not depend on when toReach was set.
func (h *history) result() result {
	h.cutIfHopeless()
	r := result{score: goodness(h.bestStretch(), h.metric)}
	if h.mayWin() {
		r.standardError = h.standardError
	}
	return r
}

// bestStretch is the best mean of a few evaluations in a row. The best single one would favour the noisiest model.
// A trial that is too short for that is still rising, and its best one counts.
func (h *history) bestStretch() float64 {
	length, best := 1, math.Inf(-1)
	if len(h.values) > trialPatience {
		length = 3
	}
	for end := length; end <= len(h.values); end++ {
		best = max(best, stat.Mean(h.values[end-length:end], nil))
	}
	return best
}
