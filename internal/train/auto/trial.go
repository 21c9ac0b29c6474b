package auto

import (
	"context"
	"math"
	"runtime/debug"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dustin/go-humanize/english"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/trainer"
)

// What a trial takes at most.
const (
	trialSeeds           = 100_000
	trialValidationSeeds = 4000
	trialPatience        = 10
)

// How far the best model's penalty is varied.
const penaltyFactor, mostPenaltySteps = 3, 3

// search is the trials so far. They write nothing, and never see a test node.
type search struct {
	job  *job.Job
	data *load.Data
	// seeds counts those that validate.
	seeds int
	// specs are those of the first candidates, whose differences the log shows.
	specs []settings.Spec

	best    *settings.Settings
	highest float64
}

// bestByTrial trains each candidate briefly, and then the best one with other penalties. Of equals it takes the first.
// If the edges have a direction, it then tries keeping that.
func bestByTrial(ctx context.Context, j *job.Job, candidates []settings.Settings, direction dataset.Direction) (none settings.Settings, err error) {
	j.Log.Infof("--auto: trying %s", english.Plural(len(candidates), "model", ""))
	c, err := compare(ctx, j, candidates)
	if err != nil || direction == dataset.Symmetric || c.highest == 1 {
		return *c.best, err
	}
	directed, err := distinctUnder(j.Settings(), withDirection(candidates, *c.best))
	if err != nil || directed == nil {
		return *c.best, err
	}
	j.Log.Info("--auto: trying the edges' direction")
	other, err := compare(ctx, j, directed)
	if err != nil {
		return none, err
	}
	seeds := c.seeds
	if direction == dataset.Ordered { // most such lists are undirected, so the lead must be two standard errors
		seeds = max(1, seeds/4)
	}
	if other.highest <= c.highest || mayBeLuck(other.highest, c.highest, seeds) {
		j.Log.Info("  it does not help clearly, so the edges lead both ways")
		return *c.best, nil
	}
	return *other.best, nil
}

// withDirection returns the directed forms of the best model, and of the first of each depth that keeps a node's own features.
func withDirection(candidates []settings.Settings, best settings.Settings) (specs []settings.Spec) {
	for _, c := range append(slices.Clip(candidates), best) {
		isOfNewDepth := !slices.ContainsFunc(specs, func(known settings.Spec) bool { return known.NumLayers == c.NumLayers })
		isCandidate := c.SelfConnection && isOfNewDepth && !slices.Contains(c.FanOut, 0) || settings.Compare(c.Spec, best.Spec) == nil
		if isCandidate && !c.IgnoresEdges() {
			c.Directed, c.SelfConnection = true, true
			specs = append(specs, c.Spec)
		}
	}
	return specs
}

// compare tries candidates that read the data in the same way. The search has a best one, even with an error.
func compare(ctx context.Context, j *job.Job, candidates []settings.Settings) (*search, error) {
	c := &search{job: j, best: &candidates[0], highest: -1}
	largest := j.With(candidates[len(candidates)-1]).Quiet()
	data, err := load.Open(ctx, largest, largest.DatasetOptions())
	if err != nil {
		return c, err
	}
	defer data.Close()
	data.Validation = evenlySpread(data.Validation, trialValidationSeeds)
	c.data, c.seeds = data, len(data.Validation)
	for _, candidate := range candidates {
		c.specs = append(c.specs, candidate.Spec)
	}
	var simplest search
	for i := range candidates {
		if err := c.enter(ctx, &candidates[i]); err != nil {
			return c, err
		}
		if i == 0 {
			simplest = *c
		}
	}
	if err := c.tunePenalty(ctx); err != nil {
		return c, err
	}
	if c.best != simplest.best && mayBeLuck(c.highest, simplest.highest, c.seeds) {
		j.Log.Infof("  the best one's lead may be luck on %d validation seeds, so the first model stays", c.seeds)
		c.best = simplest.best
	}
	return c, nil
}

// mayBeLuck holds within one standard error. The best of many models is often that far ahead by chance.
func mayBeLuck(higher, lower float64, seeds int) bool {
	return higher-lower < math.Sqrt(higher*(1-higher)/float64(seeds))
}

// tunePenalty lowers the best model's penalty while that helps, or else raises it.
func (c *search) tunePenalty(ctx context.Context) error {
	start := c.best
	if start.L2Penalty == 0 || start.IsGiven("l2_penalty") {
		return nil
	}
	for _, factor := range []float64{1.0 / penaltyFactor, penaltyFactor} {
		for range mostPenaltySteps {
			next := *c.best
			next.L2Penalty = twoDigits(next.L2Penalty * factor)
			if err := c.enter(ctx, &next); err != nil {
				return err
			}
			if c.best != &next {
				break
			}
		}
		if c.best != start {
			break
		}
	}
	return nil
}

func (c *search) enter(ctx context.Context, candidate *settings.Settings) error {
	if c.highest == 1 {
		return nil
	}
	accuracy, err := c.try(ctx, *candidate)
	debug.FreeOSMemory() // the next trial must not need memory beside this one's
	if err != nil {
		return err
	}
	c.job.Log.Infof("  %.4f with %s", accuracy, candidate.ChoicesAsFlags(c.specs...))
	if accuracy > c.highest {
		c.best, c.highest = candidate, accuracy
	}
	return nil
}

// try returns a validation accuracy that is the same on every rank.
func (c *search) try(ctx context.Context, s settings.Settings) (accuracy float64, err error) {
	s.Epochs = min(s.Epochs, max(1, trialSeeds/len(c.data.Train)))
	s.Patience, s.KeepBest, s.CkptSteps, s.CheckpointOnEpochEnd = trialPatience, false, -1, false
	state, err := replica.StateFrom(replica.Origin{}, s, c.data)
	if err != nil {
		return 0, err
	}
	err = replica.Each(replica.Options{Job: c.job.With(s).Quiet(), Data: c.data}, state.Weights, func(r *replica.Replica) error {
		var seen accuracies
		t, err := trainer.New(r, state, nil, &seen)
		if err != nil {
			return err
		}
		err = t.Run(ctx)
		if r.Rank.World.Rank() == c.job.Ranks[0].World.Rank() {
			accuracy = seen.bestStretch()
		}
		return err
	})
	return accuracy, err
}

// accuracies listens to a trial's evaluations.
type accuracies []float64

func (a *accuracies) On(event trainer.Event) error {
	if evaluated, isEvaluation := event.(trainer.Evaluated); isEvaluation {
		*a = append(*a, evaluated.Score)
	}
	return nil
}

// bestStretch is the best mean of a few evaluations in a row. The best single one would favour the noisiest model.
// A trial that is too short for that is still rising, and its best one counts.
func (a accuracies) bestStretch() (best float64) {
	length := 1
	if len(a) > trialPatience {
		length = 3
	}
	for end := length; end <= len(a); end++ {
		best = max(best, stat.Mean(a[end-length:end], nil))
	}
	return best
}

func evenlySpread(seeds []int32, most int) []int32 {
	some := make([]int32, min(len(seeds), most))
	for i := range some {
		some[i] = seeds[i*len(seeds)/len(some)]
	}
	return some
}
