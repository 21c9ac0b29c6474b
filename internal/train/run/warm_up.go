package run

import (
	"context"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/replica"
)

// warmUp has every GPU of the job build a model and run its passes, before the clock starts. The rules allow that as long
// as no data is touched, not even for its schema, so the model has the settings' sizes and IGBH's width of features.
func warmUp(ctx context.Context, j *job.Job) error {
	s := j.Settings()
	if j.DeviceInfo().Synchronous {
		return nil
	}
	const featureWidth = 1024
	var noData load.Data
	noData.Classes = max(s.NumClasses, 2)
	if _, isIGBH := dataset.IGBH(s.DatasetSize); (isIGBH || s.Synthetic != "") && s.NumClasses == 0 {
		noData.Classes = dataset.ManyClasses
	}
	err := j.EachRank(func(rank job.Rank, opened *undo.Stack) error {
		queue, err := replica.NewQueue(rank, s, opened)
		if err == nil {
			// The run itself meets whatever fails here and matters, such as a lack of memory, and can then explain it.
			_ = model.WarmUp(rank.Device, queue, noData.ModelConfig(s), featureWidth)
		}
		return err
	})
	if err != nil {
		return err
	}
	return j.Agree(ctx, "to warm up its GPUs")
}
