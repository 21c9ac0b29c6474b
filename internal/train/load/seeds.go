package load

import (
	"context"
	"fmt"
	"strconv"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/task"
)

// TestSeeds gives every machine the test nodes that have labels, as the first finds them. They are nil if there are none.
func (d *Data) TestSeeds(ctx context.Context) ([]int32, error) {
	s := d.job.Settings()
	seeds, err := job.FromFirstMachine(ctx, d.job, func() ([]int32, error) {
		options := d.job.DatasetOptions()
		seeds, err := dataset.ReadSplit(dataset.Folder(s.Path, s.DatasetSize), dataset.TestSeeds, d.TargetType())
		if err != nil {
			return nil, err
		}
		return d.CheckTest(ctx, seeds, d.TargetType(), options)
	})
	if len(seeds) == 0 {
		return nil, err
	}
	return seeds, err
}

// Split returns the seeds that --split names.
func (d *Data) Split(ctx context.Context, name string) (seeds []int32, err error) {
	s := d.job.Settings()
	switch name {
	case "train":
		return d.Train, d.CheckLabels(ctx, d.Train, s.Threads)
	case "test":
		seeds, err = d.TestSeeds(ctx)
		if err == nil && seeds == nil {
			err = fmt.Errorf("--split test: %s has no %s.npy with labelled nodes; import makes it of a test_mask",
				dataset.Folder(s.Path, s.DatasetSize), dataset.TestSeeds)
		}
		return seeds, err
	default:
		return d.Validation, d.CheckLabels(ctx, d.Validation, s.Threads)
	}
}

// ValidationShares has each class's share of the validation seeds.
func (d *Data) ValidationShares() []float64 {
	return task.ClassShares(d.Validation, d.Labels.Of, d.Classes)
}

// ClassNames calls the classes as their table did, or else by their numbers.
func (d *Data) ClassNames() func(class int) string {
	s := d.job.Settings()
	if d.RenumberedClasses != nil {
		return func(class int) string { return d.RenumberedClasses[class] }
	}
	headings, err := naming.ReadHeadings(dataset.Folder(s.Path, s.DatasetSize), d.TargetType().Name)
	if err != nil {
		d.job.Log.Warnf("the classes are given by number: %v", err)
	}
	return func(class int) string {
		if class < len(headings.Classes) {
			return headings.Classes[class]
		}
		return strconv.Itoa(class)
	}
}
