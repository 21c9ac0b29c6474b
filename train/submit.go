package train

import (
	"context"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/mlperf/series"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/launch"
	"github.com/rgat/rgat/internal/train/run"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
)

// SubmitOptions are the settings of a series. Its runs take Options, but for OutDir, which holds them
// all and the package. Each run gets a fresh RandomSeed, and the benchmark's recipe unless Auto is set. Runs must be set.
type SubmitOptions struct {
	Options `yaml:",inline"`
	Runs    int    `yaml:"runs" range:"1..1000" help:"the runs in the series; a submission has 10"`
	System  string `yaml:"system" help:"a YAML or JSON file with the fields of the system description that cannot be detected"`
	Source  string `yaml:"source" help:"the checkout of rgat to copy into the package; by default the one around the program, or that it was built in"`
	// Demo writes the demo's graph first, as Demo does; start from DemoOptions with it.
	Demo bool `yaml:"demo" help:"run the series on the demo's graph, with the demo's defaults"`
}

// Submission is the outcome of a series.
type Submission struct {
	// Package is the folder to hand in.
	Package string
	// Minutes is the raw score, and ScaledMinutes that after scaling to the reference's convergence.
	// They are infinite if too many runs missed the target.
	Minutes, ScaledMinutes float64
	// Summary is a table of the runs, the scores, and whatever stands in the way of submitting them.
	Summary string
}

// Submit runs a series and lays it out as an MLPerf package. Called again with the same settings and
// OutDir, it keeps the finished runs. Of several nodes, only the first gets a result.
func Submit(ctx context.Context, options SubmitOptions) (*Submission, error) {
	if err := checkOwn(&options); err != nil {
		return nil, err
	}
	if options.ClearCaches == nil && options.ClearCachesCommand == "" {
		options.ClearCaches = new(options.DatasetSize == "full")
	}
	if options.Demo {
		if err := generateDemo(ctx, options.Options); err != nil {
			return nil, err
		}
	}
	launching := options.launching("submission")
	launching.Base = func(given settings.Settings) (base settings.Base, err error) {
		rundir.FitToWeights(&base, given.InitWeights)
		return base, nil
	}
	return launch.Do(ctx, launching, func(ctx context.Context, j *job.Job) (*Submission, error) {
		if _, exists := j.Settings().Target(); !exists {
			return nil, usage.Errorf("a series is scored by the time to a target; give --validation_acc of at most 1")
		}
		if err := run.FetchIfMissing(ctx, j.Settings(), j.Log); err != nil {
			return nil, err
		}
		done, err := series.Run(ctx, j, options.Runs, series.Files{System: options.System, Source: options.Source})
		if done == nil {
			return nil, err
		}
		return &Submission{done.Package, done.Score.Minutes, done.Score.Scaled(), done.Score.String()}, nil
	})
}
