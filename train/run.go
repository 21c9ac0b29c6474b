package train

import (
	"context"

	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/launch"
	"github.com/rgat/rgat/internal/train/run"
	"github.com/rgat/rgat/internal/train/rundir"
)

// Run trains a model, and leaves its files in Options.OutDir. Cancelling the context ends the run in
// good order, with a checkpoint; Run then returns both the result and the context's cause.
// Of several nodes, only the first gets a result.
func Run(ctx context.Context, options Options) (*Result, error) {
	launching := options.launching("train")
	launching.Base, launching.TakesRun = run.Base, options.Resume
	result, err := launch.Do(ctx, launching, func(ctx context.Context, j *job.Job) (*rundir.Result, error) {
		if err := run.FetchIfMissing(ctx, j.Settings(), j.Log); err != nil {
			return nil, err
		}
		if err := run.SplitIfMissing(ctx, j); err != nil {
			return nil, err
		}
		return run.Train(ctx, j, nil)
	})
	return export[Result](result, err)
}
