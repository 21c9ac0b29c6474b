// Package auto chooses the settings that a run with --auto was not given. The graph's size decides the schedule.
// No one model suits every small graph, so there a few are tried briefly, and the validation accuracy decides.
// Nothing depends on timing, so the same command makes the same choices.
package auto

import (
	"context"
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/plan"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
)

// Choose returns the job under complete settings, if they ask for --auto. Every machine of the job calls it.
func Choose(ctx context.Context, j *job.Job) (*job.Job, error) {
	s := j.Settings()
	if !s.Auto || !s.LeavesChoices() {
		return j, nil
	}
	list, err := job.FromFirstMachine(ctx, j, func() (shortlist, error) { return makeShortlist(ctx, j) })
	if err != nil {
		return nil, err
	}
	distinct, err := distinctUnder(s, list.Specs)
	if err != nil {
		return nil, err
	}
	chosen := distinct[0]
	if len(distinct) > 1 || list.Direction != dataset.Symmetric {
		if chosen, err = bestByTrial(ctx, j, distinct, list.Direction); err != nil {
			return nil, err
		}
	}
	j.Log.Infof("--auto: training with %s", chosen.ChoicesAsFlags())
	if len(distinct) > 1 && !s.IsGiven("fan_out") && chosen.IgnoresEdges() {
		j.Log.Info("--auto: the edges did not help, so this model reads only a node's own features")
	}
	return j.With(chosen), nil
}

// distinctUnder lays the given settings over each candidate, and drops those that this makes equal.
func distinctUnder(s settings.Settings, specs []settings.Spec) (distinct []settings.Settings, err error) {
	for _, spec := range specs {
		candidate, err := s.WithChoices(spec)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(distinct, func(known settings.Settings) bool { return settings.Compare(known.Spec, candidate.Spec) == nil }) {
			distinct = append(distinct, candidate)
		}
	}
	return distinct, nil
}

// shortlist is what the trials choose from.
type shortlist struct {
	Specs []settings.Spec
	// Direction is Symmetric unless it is worth a trial.
	Direction dataset.Direction
}

func makeShortlist(ctx context.Context, j *job.Job) (none shortlist, err error) {
	s := j.Settings()
	data, err := load.Outline(ctx, j)
	if err != nil {
		return none, err
	}
	defer data.Close()
	z := size{
		trainSeeds: len(data.Train), validationSeeds: len(data.Validation), classes: data.Classes, ranks: j.WorldSize(),
		hasNeighbours: data.TargetHasNeighbours(),
		hasSelfLoops: s.AddReverse && slices.ContainsFunc(data.Schema.Relations, func(r graph.Relation) bool {
			return r.Dst == data.Target && dataset.HasSelfLoops(data.Schema, r)
		}),
	}
	origin, err := replica.ReadOrigin(j.Quiet())
	if err != nil {
		return none, err
	}
	if s.AddReverse && !s.IsGiven("directed") && origin.Checkpoint == nil {
		z.direction = data.Direction
	}
	for _, t := range data.Schema.Types {
		z.featureValues += t.Count * t.Width
	}
	all := candidates(z)
	if !z.isWorthTrials() {
		z.direction = dataset.Symmetric
	}
	if origin.Checkpoint == nil {
		return shortlist{all, z.direction}, nil
	}
	// Given weights leave no choice of model. If none fits them, the run says why.
	fitting := slices.IndexFunc(all, func(c settings.Spec) bool {
		candidate, err := j.Settings().WithChoices(c)
		if err == nil {
			_, err = model.NewLayout(data.ModelConfig(candidate)).Flat(origin.Weights)
		}
		return err == nil
	})
	return shortlist{Specs: all[max(fitting, 0):][:1]}, nil
}

// Largest returns the settings with the choices that need most memory, on a graph of these counts. It tries nothing.
func Largest(s settings.Settings, g plan.Graph, ranks int) (settings.Settings, error) {
	if !s.LeavesChoices() {
		return s, nil
	}
	z := size{
		trainSeeds: g.TrainSeeds, validationSeeds: g.ValidationSeeds, classes: g.Classes, ranks: ranks, hasSelfLoops: s.AddReverse,
		hasNeighbours: slices.ContainsFunc(g.Schema.Relations, func(r graph.Relation) bool { return r.Dst == g.Target }),
	}
	for _, t := range g.Schema.Types {
		z.featureValues += t.Count * t.Width
	}
	all := candidates(z)
	return s.WithChoices(all[len(all)-1])
}
