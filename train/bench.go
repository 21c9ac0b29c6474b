package train

import (
	"cmp"
	"context"

	"github.com/rgat/rgat/internal/bench"
	"github.com/rgat/rgat/internal/train/auto"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/launch"
)

// BenchOptions are a run's settings, with the length of each measurement. Steps must be set.
type BenchOptions struct {
	Options `yaml:",inline"`
	Steps   int `yaml:"steps" range:"1..16777216" help:"batches to time after the warm-up; loading and sampling take 8 times as many"`
	Repeats int `yaml:"repeats" range:"0..1000" help:"how often to time them, for a median and a range (default 3)"`
}

const defaultRepeats = 3

// Benchmark holds rates over all ranks, as the first one timed them. Each is the median of its repeats.
type Benchmark struct {
	// TrainSeedsPerS covers sampling, gather, forward, backward and Adam.
	TrainSeedsPerS float64 `json:"train_seeds_per_s"`
	EvalSeedsPerS  float64 `json:"eval_seeds_per_s"`
	// LoaderSeedsPerS covers sampling and copying the rows into one buffer, even where a run reads them in place.
	LoaderSeedsPerS float64 `json:"loader_seeds_per_s"`
	SampleSeedsPerS float64 `json:"sample_seeds_per_s"`
	// Spread has the range of each of those four, by its key.
	Spread map[string]Range `json:"spread"`
	// StageMillis is the mean time of each stage of one training step, waiting for the device after each.
	StageMillis map[string]float64 `json:"stage_ms"`

	RowsPerSeed         float64 `json:"rows_per_seed"`
	EdgesPerSeed        float64 `json:"edges_per_seed"`
	FeatureBytesPerSeed float64 `json:"feature_bytes_per_seed"`
	// GFLOPPerSeed counts the matrix multiplications of a training step, and PeakGFLOPS is the rate of one
	// large multiplication on one device.
	GFLOPPerSeed float64 `json:"gflop_per_seed"`
	PeakGFLOPS   float64 `json:"peak_gflop_per_s"`
	// ActivationBytes is what one rank has set aside for a step, beside tables, weights and batches.
	ActivationBytes int `json:"activation_bytes"`

	Parameters      int    `json:"parameters"`
	Device          string `json:"device"`
	Precision       string `json:"precision"`
	WorldSize       int    `json:"world_size"`
	GlobalBatchSize int    `json:"global_batch_size"`
	Steps           int    `json:"steps"`
	Repeats         int    `json:"repeats"`
}

// Range is the least and the most of a rate over the repeats, or the two ends of an estimate.
type Range struct {
	Least float64 `json:"least"`
	Most  float64 `json:"most"`
}

// Bench times the stages of training on the training seeds, and writes no file.
// Of several nodes, only the first gets a result.
func Bench(ctx context.Context, options BenchOptions) (*Benchmark, error) {
	if err := checkOwn(&options); err != nil {
		return nil, err
	}
	rates, err := launch.Do(ctx, options.launching("bench"), func(ctx context.Context, j *job.Job) (*bench.Rates, error) {
		j, err := auto.Choose(ctx, j)
		if err != nil {
			return nil, err
		}
		return bench.Training(ctx, j, bench.Length{Steps: options.Steps, Repeats: cmp.Or(options.Repeats, defaultRepeats)})
	})
	return export[Benchmark](rates, err)
}
