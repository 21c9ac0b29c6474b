package train

import (
	"cmp"
	"context"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/train/settings"
)

const demoName, demoClasses = "demo", 19

// DemoOptions returns settings that train the demo's graph past the benchmark's target in seconds.
func DemoOptions() Options {
	o := DefaultOptions()
	o.DatasetSize, o.NumClasses, o.ValidationAcc = demoName, demoClasses, new(settings.BenchmarkAccuracy)
	o.HiddenChannels, o.TrainBatchSize, o.LearningRate, o.Epochs = 64, 128, 0.003, 3
	return o
}

// Demo writes a small IGBH-shaped graph into Options.Path, unless it is there, and then is Run.
// Start from DemoOptions.
func Demo(ctx context.Context, options Options) (*Result, error) {
	if err := generateDemo(ctx, options); err != nil {
		return nil, err
	}
	return Run(ctx, options)
}

func generateDemo(ctx context.Context, o Options) error {
	// A data set under another name is the user's own.
	if _, err := o.request("train").Check(); err != nil || o.DatasetSize != demoName {
		return err
	}
	return data.Generate(ctx, data.GenerateOptions{
		Path: o.Path, DatasetSize: demoName, Papers: 20_000, Dim: 128, NumClasses: cmp.Or(o.NumClasses, demoClasses),
		ValidationFrac: 0.05, Threads: o.Threads, Progress: o.Progress,
	})
}
