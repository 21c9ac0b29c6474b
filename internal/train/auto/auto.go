// Package auto chooses the settings that a run with --auto was not given. The graph's size decides the schedule.
// No one model suits every small graph, so there a few are tried briefly, and the validation accuracy decides.
// Nothing depends on timing, so the same command makes the same choices.
package auto

import (
	"context"
	"slices"

	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
)

// Choose returns the job under complete settings, if they ask for --auto. Every machine of the job calls it.
func Choose(ctx context.Context, j *job.Job) (*job.Job, error) {
	s := j.Settings()
	if !s.Auto {
		return j, nil
	}
	specs, err := job.FromFirstMachine(ctx, j, func() ([]settings.Spec, error) { return shortlist(ctx, j) })
	if err != nil {
		return nil, err
	}
	var distinct []settings.Settings
	for _, spec := range specs {
		candidate, err := s.WithChoices(spec)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(distinct, func(known settings.Settings) bool { return settings.Compare(known.Spec, candidate.Spec) == nil }) {
			distinct = append(distinct, candidate)
		}
	}
	chosen := distinct[0]
	if len(distinct) > 1 {
		if chosen, err = bestByTrial(ctx, j, distinct); err != nil {
			return nil, err
		}
	}
	j.Log.Infof("--auto: training with %s", chosen.ChoicesAsFlags())
	if len(distinct) > 1 && !s.IsGiven("fan_out") && slices.Equal(slices.Compact(slices.Clone(chosen.FanOut)), []int{0}) {
		j.Log.Info("--auto: the edges did not help, so this model reads only a node's own features")
	}
	return j.With(chosen), nil
}

func shortlist(ctx context.Context, j *job.Job) ([]settings.Spec, error) {
	data, err := load.Outline(ctx, j)
	if err != nil {
		return nil, err
	}
	defer data.Close()
	z := size{
		trainSeeds: len(data.Train), validationSeeds: len(data.Validation), classes: data.Classes, ranks: j.WorldSize(),
		hasNeighbours: data.TargetHasNeighbours(),
	}
	for _, t := range data.Schema.Types {
		z.featureValues += t.Count * t.Width
	}
	all := candidates(z)
	origin, err := replica.ReadOrigin(j.Quiet())
	if err != nil || origin.Checkpoint == nil {
		return all, err
	}
	// Given weights leave no choice of model. If none fits them, the run says why.
	fitting := slices.IndexFunc(all, func(c settings.Spec) bool {
		candidate, err := j.Settings().WithChoices(c)
		if err == nil {
			_, err = model.NewLayout(data.ModelConfig(candidate)).Flat(origin.Weights)
		}
		return err == nil
	})
	return []settings.Spec{all[max(fitting, 0)]}, nil
}
