// Package auto chooses the settings that a run with --auto was not given. The graph's size decides the schedule.
// No one model suits every small graph, so there a few are tried briefly, and the validation score decides.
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
	distinct, err := distinctUnder(s, list.Candidates)
	if err != nil {
		return nil, err
	}
	chosen := distinct[0].Settings
	if len(distinct) > 1 || list.Direction != dataset.Symmetric {
		if chosen, err = bestByTrial(ctx, j, distinct, list.Direction); err != nil {
			return nil, err
		}
	}
	j.Log.Infof("--auto: training with %s", chosen.ChoicesAsFlags())
	if !distinct[0].IgnoresEdges() && chosen.IgnoresEdges() {
		j.Log.Info("--auto: the edges did not help, so this model reads only a node's own features")
	}
	return j.With(chosen), nil
}

// distinctUnder lays the given settings over each candidate, and drops those that this makes equal.
func distinctUnder(s settings.Settings, all []candidate) (distinct []entry, err error) {
	for _, c := range all {
		chosen, err := s.WithChoices(c.Spec)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(distinct, func(known entry) bool { return settings.Compare(known.Spec, chosen.Spec) == nil }) {
			distinct = append(distinct, entry{Settings: chosen, deepens: c.Deepens})
		}
	}
	return distinct, nil
}

// shortlist is what the trials choose from.
type shortlist struct {
	Candidates []candidate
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
		trainSeeds: len(data.Train), validationSeeds: len(data.Validation), outputs: data.Classes, ranks: j.WorldSize(), isDated: data.IsDated,
		hasSelfLoops: s.AddReverse && !data.IsDated && slices.ContainsFunc(data.Schema.Relations, func(r graph.Relation) bool {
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
	z.measure(data.Schema, data.Target)
	all := candidates(z)
	if !z.isWorthTrials() {
		z.direction = dataset.Symmetric
	}
	if origin.Checkpoint == nil {
		return shortlist{all, z.direction}, nil
	}
	// Given weights leave no choice of model. If none fits them, the run says why.
	for _, c := range all {
		for _, c.NeighbourCounts = range []bool{c.NeighbourCounts, !c.NeighbourCounts} {
			for _, c.HiddenChannels = range []int{c.HiddenChannels, widthOf(origin)} {
				chosen, err := s.WithChoices(c.Spec)
				if err == nil {
					_, err = model.NewLayout(data.ModelConfig(chosen)).Flat(origin.Weights)
				}
				if err == nil {
					return shortlist{Candidates: []candidate{c}}, nil
				}
			}
		}
	}
	return shortlist{Candidates: all[:1]}, nil
}

// widthOf is the hidden width of some weights, or 0 if they have no head.
func widthOf(origin replica.Origin) int {
	return len(origin.Weights["lin.weight"].Values) / max(1, len(origin.Weights["lin.bias"].Values))
}

// Largest returns the settings with the choices that need most memory, on a graph of these counts. It tries nothing.
func Largest(s settings.Settings, g plan.Graph, ranks int) (settings.Settings, error) {
	if !s.LeavesChoices() {
		return s, nil
	}
	z := size{trainSeeds: g.TrainSeeds, validationSeeds: g.ValidationSeeds, outputs: g.Classes, ranks: ranks, hasSelfLoops: s.AddReverse}
	z.measure(g.Schema, g.Target)
	all := candidates(z)
	return s.WithChoices(all[len(all)-1].Spec)
}
