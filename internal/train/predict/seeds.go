package predict

import (
	"cmp"
	"context"
	"slices"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/train/job"
)

// ReadSeeds gives every machine the nodes that the first finds in the file of --seeds.
func (m *Model) ReadSeeds(ctx context.Context, path string) ([]int32, error) {
	return job.FromFirstMachine(ctx, m.Job, func() ([]int32, error) {
		list, err := OpenSeedList(ctx, path)
		if err != nil {
			return nil, err
		}
		defer list.Close()
		return list.Read(ctx, m)
	})
}

// ReadSeedsToScore is ReadSeeds for labelled nodes. The list may name training nodes on purpose.
func (m *Model) ReadSeedsToScore(ctx context.Context, path string) ([]int32, error) {
	listed, err := m.ReadSeeds(ctx, path)
	if err != nil {
		return nil, err
	}
	seeds := dataset.Distinct(slices.Clone(listed), m.Data.TargetType())
	trained, err := m.Data.TrainedAmong(seeds)
	if len(trained) > 0 {
		m.Job.Log.Warnf("the weights were trained on %d of the %d nodes of --seeds, so this is no validation or test score", len(trained), len(seeds))
	}
	return listed, cmp.Or(err, m.Data.CheckLabels(ctx, seeds, m.Job.Settings().Threads))
}

// EveryNode lists those of the classified type.
func (m *Model) EveryNode() []int32 {
	seeds := make([]int32, m.Data.TargetType().Count)
	for id := range seeds {
		seeds[id] = int32(id)
	}
	return seeds
}
