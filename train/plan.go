package train

import (
	"context"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/train/run"
)

// PlanOptions describe a run and the machines that it is planned for. Options.GPUs counts the GPUs of each.
type PlanOptions struct {
	Options    `yaml:",inline"`
	GPUMemory  string `yaml:"gpu_memory" help:"the free memory of each GPU, such as 80GiB (default that of --gpu_model, or of this machine's GPUs)"`
	HostMemory string `yaml:"host_memory" help:"the free memory of each node, such as 2TiB (default this machine's)"`
	GPUModel   string `yaml:"gpu_model" help:"a100, h100, h200 or b200, for an estimate of the time (default this machine's)"`
}

// Forecast says whether a run fits its machines, and how it would use them. Sizes are in bytes, for one GPU and one node.
type Forecast struct {
	Fits bool `json:"fits"`
	// Problems say why the run does not fit, and which flags would help.
	Problems []string `json:"problems"`
	Nodes    int      `json:"nodes"`
	// GPUs counts those of one node, and is 0 for a run on the CPU.
	GPUs        int `json:"gpus"`
	GlobalBatch int `json:"global_batch_size"`
	GPUMemory   int `json:"gpu_memory_bytes"`
	HostMemory  int `json:"host_memory_bytes"`
	// GPUPeak leaves out what the driver and NVIDIA's libraries take for themselves.
	GPUPeak  int `json:"gpu_peak_bytes"`
	HostPeak int `json:"host_peak_bytes"`
	// Steps is what a rank needs beside the tables.
	Steps int `json:"step_bytes"`
	// Disk is the data set's files, of which ToPrepare are still to be written by compress-graph or partition.
	Disk      int `json:"disk_bytes"`
	ToPrepare int `json:"disk_bytes_to_prepare"`
	// Placement has each node type's features, and the edges as "graph".
	Placement map[string]Shares `json:"placement"`
	// RowsPerSeed is the feature rows that a batch reads, which were counted in real batches if RowsAreSampled.
	RowsPerSeed    float64 `json:"rows_per_seed"`
	RowsAreSampled bool    `json:"rows_are_sampled"`
	// OpenBecause is empty for a run of MLPerf's closed division.
	OpenBecause []string `json:"open_because"`
	// Estimate is nil unless the run fits GPUs whose rates are known.
	Estimate *Estimate `json:"estimate,omitempty"`

	text string
}

// String is the forecast as rgat plan prints it.
func (f *Forecast) String() string { return f.text }

// Shares are the parts of a table in each tier. They add up to 1.
type Shares struct {
	GPU    float64 `json:"gpu"`
	Pinned float64 `json:"pinned"`
	Host   float64 `json:"host"`
	Disk   float64 `json:"disk"`
}

// Estimate is how fast a run may be. It is worked out from counts and data sheets, and is no measurement.
type Estimate struct {
	GPUModel string `json:"gpu_model"`
	// Minutes is for loading the data and training for Epochs, with the evaluations.
	Minutes         Range   `json:"minutes"`
	Epochs          float64 `json:"epochs"`
	SeedsPerSPerGPU Range   `json:"seeds_per_s_per_gpu"`
	// Milliseconds has a batch's time on the GPU ("compute") and on each link that it crosses. They overlap.
	Milliseconds map[string]Range `json:"batch_milliseconds"`
	// LimitedBy names the longest of those, at the fast end and at the slow one.
	LimitedBy [2]string `json:"limited_by"`
}

// Plan works out what [Run] would need, by the code with which it places its tables. It needs no GPU and no build
// with CUDA, and for IGBH or Synthetic no files. A run that does not fit is a result, not an error.
func Plan(ctx context.Context, o PlanOptions) (*Forecast, error) {
	machines := run.Machines{GPUModel: o.GPUModel}
	for _, size := range []struct {
		flag, text string
		into       *int
	}{{"gpu_memory", o.GPUMemory, &machines.GPUMemory}, {"host_memory", o.HostMemory, &machines.HostMemory}} {
		if size.text == "" {
			continue
		}
		const least, most = 1 << 20, 1 << 52
		bytes, err := humanize.ParseBytes(size.text)
		if err != nil || bytes < least || bytes > most {
			return nil, usage.Errorf("--%s is %.80q; give a size from 1MiB to 4PiB with its unit, such as 80GiB", size.flag, size.text)
		}
		*size.into = int(bytes)
	}
	report, err := run.Plan(ctx, o.request("train"), machines, logging.To(o.Progress))
	forecast, err := export[Forecast](report, err)
	if err != nil {
		return nil, err
	}
	forecast.text = report.String()
	return forecast, nil
}
