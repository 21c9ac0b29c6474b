package load

import (
	"context"
	"fmt"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/train/task"
)

// Split returns the seeds that --split names.
func (d *Data) Split(ctx context.Context, name string) ([]int32, error) {
	s, seeds, set := d.job.Settings(), d.Validation, "validation"
	switch name {
	case "train":
		seeds = d.Train
	case "test":
		seeds, set = d.Test, "test"
	}
	if d.HasNewRows() {
		if err := d.checkNewSeeds(seeds, map[string]string{"train": " in the training set", "test": " in the test set"}[name]); err != nil {
			return nil, err
		}
	}
	switch {
	case len(seeds) > 0:
		return seeds, d.CheckLabels(ctx, seeds, s.Threads)
	case seeds != nil:
		return nil, fmt.Errorf("the weights were trained on all the %s seeds of this split, so no honest score can be given; "+
			"restore the split that they were trained with, or train anew", set)
	default:
		return nil, fmt.Errorf("--split test: %s has no %s.npy with labelled nodes; import makes it of a test_mask, and split-seeds draws one",
			dataset.Folder(s.Path, s.DatasetSize), dataset.TestSeeds)
	}
}

// ValidationShares has each class's share of the validation seeds.
func (d *Data) ValidationShares() []float64 {
	return task.ClassShares(d.Validation, d.Labels.Of, d.Classes)
}
