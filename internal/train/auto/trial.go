package auto

import (
	"context"
	"errors"
	"math"
	"runtime/debug"
	"slices"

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

// try returns a result that is the same on every rank.
func (c *search) try(ctx context.Context, s settings.Settings) (found result, err error) {
	defer debug.FreeOSMemory() // the next trial must not need memory beside this one's
	if seeds, epoch := c.seedsOf(s), len(c.data.Train); seeds >= epoch {
		s.Epochs = min(s.Epochs, seeds/epoch)
	} else if steps := divideUp(seeds, s.TrainBatchSize*c.job.WorldSize()); s.MaxSteps <= 0 || steps < s.MaxSteps {
		s.MaxSteps = steps
	}
	s.Patience, s.KeepBest, s.CkptSteps, s.CheckpointOnEpochEnd = trialPatience, false, -1, false
	state, err := replica.StateFrom(replica.Origin{}, s, c.data)
	if err != nil {
		return found, err
	}
	err = replica.Each(replica.Options{Job: c.job.With(s).Quiet(), Data: c.data}, state.Weights, func(r *replica.Replica) error {
		seen := history{metric: c.metric}
		if c.best != nil {
			seen.toReach = new(goodness(c.best.score, c.metric) - c.best.standardError)
		}
		t, err := trainer.New(r, state, nil, &seen)
		if err != nil {
			return err
		}
		if err := t.Run(ctx); err != nil && !errors.Is(err, errHopeless) {
			return err
		}
		own := result{score: goodness(seen.bestStretch(), c.metric)}
		if seen.toReach == nil || seen.bestStretch() > *seen.toReach { // the others cannot become the best
			own.standardError, err = standardError(ctx, r)
		}
		if r.Rank.World.Rank() == c.job.Ranks[0].World.Rank() {
			found = own
		}
		return err
	})
	return found, err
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
	// toReach is nil for the first trial.
	toReach *float64
}

func (h *history) On(event trainer.Event) error {
	evaluated, isEvaluation := event.(trainer.Evaluated)
	if !isEvaluation {
		return nil
	}
	h.values = append(h.values, goodness(evaluated.Score, h.metric))
	const leastSteps = 50 // a deep model may take so long to get anywhere
	if evaluated.Step >= leastSteps && h.isHopeless() {
		return errHopeless
	}
	return nil
}

// isHopeless holds if the trial would fall short even with three times the gain of its last three evaluations.
func (h *history) isHopeless() bool {
	const recent = 3
	if h.toReach == nil || len(h.values) <= recent {
		return false
	}
	best, before := slices.Max(h.values), slices.Max(h.values[:len(h.values)-recent])
	return best+3*(best-before) < *h.toReach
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
