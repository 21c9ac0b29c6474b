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
	Options       `yaml:",inline"`
	Steps         int `yaml:"steps" range:"1..16777216" help:"batches to time after the warm-up; loading and sampling take 8 times as many"`
	Repeats       int `yaml:"repeats" range:"0..1000" help:"how many times to repeat the timing, for a median and a range (default 3)"`
	EstimateCores int `yaml:"estimate_cores" range:"0..4096" help:"estimate the speed on this many cores, from a few steps on one core; 0 skips the estimate"`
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

	// Estimate is nil unless EstimateCores is set, and there is one rank, on the CPU.
	Estimate *Scaling `json:"estimate,omitempty"`

	Parameters      int    `json:"parameters"`
	Device          string `json:"device"`
	Precision       string `json:"precision"`
	WorldSize       int    `json:"world_size"`
	GlobalBatchSize int    `json:"global_batch_size"`
	Steps           int    `json:"steps"`
	Repeats         int    `json:"repeats"`
}

// Scaling is an estimate, not a measurement. It schedules the measured times of a step's tasks on more cores, with the serial work between
// them, 3 µs for each parallel region and 0.1 µs for each task. It leaves out the loader, memory bandwidth, traffic between
// caches, NUMA and lower clocks, so a real machine gains less. Each figure is the median of Steps steps.
type Scaling struct {
	Cores int `json:"cores"`
	// SpeedUp is the lesser of OneCoreMillis and WorkMillis, over StepMillis.
	SpeedUp float64 `json:"speed_up"`

	// OneCoreMillis is the measured CPU time of a step on one thread, and StepMillis the estimated time on all the cores.
	OneCoreMillis float64 `json:"one_core_ms"`
	StepMillis    float64 `json:"step_ms"`
	// WorkMillis is the measured CPU time of a step that is cut for all the cores, and SerialMillis its part outside the regions.
	WorkMillis   float64 `json:"work_ms"`
	SerialMillis float64 `json:"serial_ms"`
	Regions      float64 `json:"regions"`
	Tasks        float64 `json:"tasks"`
	Steps        int     `json:"steps"`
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
		return bench.Training(ctx, j, bench.Length{Steps: options.Steps, Repeats: cmp.Or(options.Repeats, defaultRepeats)}, options.EstimateCores)
	})
	return export[Benchmark](rates, err)
}
