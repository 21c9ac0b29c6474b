package auto

import (
	"context"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/plan"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
)

// How far the best model's penalty is varied.
const penaltyFactor, mostPenaltySteps = 3, 3

// entry is a candidate under the given settings, with its result once it has been tried.
type entry struct {
	settings.Settings
	deepens int
	result
}

// search is the trials so far. They write nothing, and never see a test node.
type search struct {
	job    *job.Job
	data   *load.Data
	counts plan.Graph
	metric task.Metric
	// specs are those of the candidates, whose differences the log shows.
	specs []settings.Spec
	tried []*entry
	best  *entry
	ahead []*trialAhead
	// rival is the winner of an earlier search, or nil. The penalty of a model that trails it is not worth tuning.
	rival *entry
}

// bestByTrial trains each candidate briefly, and then the best one with other penalties. Of equals it takes the first.
// If the edges have a direction, it then tries keeping that.
func bestByTrial(ctx context.Context, j *job.Job, entries []entry, direction dataset.Direction) (none settings.Settings, err error) {
	j.Log.Infof("--auto: trying up to %s", english.Plural(len(entries), "model", ""))
	c, err := compare(ctx, j, entries, nil)
	if err != nil {
		return none, err
	}
	if direction == dataset.Symmetric || c.metric.IsPerfect(c.best.score) {
		return c.best.Settings, nil
	}
	directed, err := distinctUnder(j.Settings(), withDirection(entries, c.best.Spec))
	if err != nil || directed == nil {
		return c.best.Settings, err
	}
	j.Log.Info("--auto: trying the edges' direction")
	other, err := compare(ctx, j, directed, c.best)
	if err != nil {
		return none, err
	}
	errors := 1.0
	if direction == dataset.Ordered { // most such lists are undirected
		errors = 2
	}
	if !other.best.leads(c.best.result, c.metric, errors) {
		j.Log.Info("  it does not help clearly, so the edges lead both ways")
		return c.best.Settings, nil
	}
	return other.best.Settings, nil
}

// withDirection returns the directed forms of the best model, and of the first of each depth that keeps a node's own features.
func withDirection(entries []entry, best settings.Spec) (directed []candidate) {
	add := func(c settings.Spec) {
		if c.Directed, c.SelfConnection = true, true; !c.IgnoresEdges() {
			directed = append(directed, candidate{Spec: c})
		}
	}
	for _, e := range entries {
		isOfNewDepth := !slices.ContainsFunc(directed, func(known candidate) bool { return known.NumLayers == e.NumLayers })
		if e.SelfConnection && isOfNewDepth && !slices.Contains(e.FanOut, 0) {
			add(e.Spec)
		}
	}
	add(best)
	return directed
}

// compare tries candidates that read the data in the same way.
func compare(ctx context.Context, j *job.Job, entries []entry, rival *entry) (*search, error) {
	c, largest := &search{job: j, rival: rival}, entries[len(entries)-1].Settings
	for _, e := range entries {
		c.specs, largest.NeighbourCounts = append(c.specs, e.Spec), largest.NeighbourCounts || e.NeighbourCounts
	}
	loading := j.With(largest).Quiet()
	data, err := load.Open(ctx, loading, loading.DatasetOptions())
	if err != nil {
		return nil, err
	}
	defer data.Close()
	defer c.dropAhead()
	c.data, c.metric = data, data.Task().Metric()
	if c.counts, err = data.Counts(ctx); err != nil {
		return nil, err
	}
	data.ThinValidation(trialValidationSeeds)
	for i, e := range entries {
		if i > 0 && !c.admits(e) {
			continue
		}
		var likely []settings.Settings
		for _, later := range entries[i+1:] {
			if c.admits(later) {
				likely = append(likely, later.Settings)
			}
		}
		if err := c.enter(ctx, e.Settings, likely); err != nil {
			return nil, err
		}
	}
	if err := c.tunePenalty(ctx); err != nil {
		return nil, err
	}
	// The best of many models is often one standard error ahead by chance.
	if first := c.bestLike(c.tried[0].Spec); c.best != first && !c.best.leads(first.result, c.metric, 1) {
		j.Log.Infof("  the best one's lead may be luck on %d validation seeds, so the first model stays", len(data.Validation))
		c.best = first
		err = c.tunePenalty(ctx)
	}
	return c, err
}

// admits tells whether a candidate is worth its cost, after the trials so far.
func (c *search) admits(e entry) bool {
	return (e.deepens == 0 || c.best != nil && c.best.NumLayers >= e.deepens) && c.rowsPerSeed(e.Settings) <= mostRowsPerSeed
}

// replaces tells whether a later trial is better than the best so far, which may be nil, by more than another random seed would give.
func (c *search) replaces(later, best *entry) bool {
	const margin = 0.25
	return best == nil || later.leads(best.result, c.metric, margin)
}

// bestLike returns the best that has been tried of those that differ from some settings only in the penalty.
func (c *search) bestLike(spec settings.Spec) (best *entry) {
	for _, e := range c.tried {
		spec.L2Penalty = e.L2Penalty
		if settings.Compare(spec, e.Spec) == nil && c.replaces(e, best) {
			best = e
		}
	}
	return best
}

// tunePenalty lowers the best model's penalty while that helps, or else raises it.
// A trial that has hardly seen a seed twice cannot overfit, and so says nothing about the penalty.
func (c *search) tunePenalty(ctx context.Context) error {
	start := c.best
	if start.L2Penalty == 0 || start.IsGiven("l2_penalty") || c.seedsOf(start.Settings) < 3*len(c.data.Train) {
		return nil
	}
	if c.rival != nil && !start.leads(c.rival.result, c.metric, 0) {
		return nil
	}
	var steps []settings.Settings // lower and higher by turns, each time further
	for lower, higher := start.Settings, start.Settings; len(steps) < 2*mostPenaltySteps; steps = append(steps, lower, higher) {
		lower.L2Penalty, higher.L2Penalty = twoDigits(lower.L2Penalty*(1.0/penaltyFactor)), twoDigits(higher.L2Penalty*penaltyFactor)
	}
	for first := range 2 {
		for i := first; i < len(steps); i += 2 {
			from := c.best
			if err := c.enter(ctx, steps[i], steps[i+1:]); err != nil {
				return err
			}
			if c.best == from {
				break
			}
		}
		if c.best != start {
			break
		}
	}
	return nil
}

// enter tries settings, unless they have been tried or nothing can beat the best.
func (c *search) enter(ctx context.Context, s settings.Settings, likelyNext []settings.Settings) (err error) {
	if c.isTried(s) || c.best != nil && c.metric.IsPerfect(c.best.score) {
		return nil
	}
	e := &entry{Settings: s}
	if e.result, err = c.result(ctx, s, likelyNext); err != nil {
		return err
	}
	c.job.Log.Infof("  %s %s with %s", c.metric.Title(), c.metric.Format(e.score), s.ChoicesAsFlags(c.specs...))
	if c.tried = append(c.tried, e); c.replaces(e, c.best) {
		c.best = e
	}
	return nil
}

func (c *search) isTried(s settings.Settings) bool {
	return slices.ContainsFunc(c.tried, func(e *entry) bool { return settings.Compare(e.Spec, s.Spec) == nil })
}
