package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/train/job"
)

// withOverflow lets a step that is too large for a GPU finish in host memory. The ranks then stop with a checkpoint,
// and the error names the need. Every machine calls it.
func withOverflow(ctx context.Context, j *job.Job, train func() error) error {
	for _, d := range j.Devices() {
		d.Info().Usage.AllowOverflow(true)
		defer d.Info().Usage.AllowOverflow(false)
	}
	err := train()
	if errors.Is(err, job.ErrStopped) {
		return explainStop(ctx, j, err)
	}
	return err
}

// gpuPeak is the most that this machine has held on one GPU.
func gpuPeak(j *job.Job) (bytes int) {
	for _, d := range j.Devices() {
		bytes = max(bytes, d.Info().Usage.Peak())
	}
	return bytes
}

// explainStop returns why the ranks have agreed to stop, if a GPU's memory was the cause. Every machine calls it.
func explainStop(ctx context.Context, j *job.Job, stopped error) error {
	var own shortage
	for _, gpu := range j.Devices() {
		if usage := gpu.Info().Usage; usage.Needed() > own.Needed {
			free, _ := gpu.Available() // the step's own memory has been freed again
			own = shortage{usage.Needed(), usage.Held() + free}
		}
	}
	all, err := job.FromEveryMachine(context.WithoutCancel(ctx), j, "to say why it has stopped", own)
	if err != nil {
		return err
	}
	for node, s := range all {
		if s.Needed > 0 {
			return fmt.Errorf("out of memory: a batch needs %s on a GPU of node %d, tables included, and it has %s. A checkpoint has been written.\n"+
				"Free some with --feature_memory pinned or --graph_memory pinned, which change no result, or lower --train_batch_size or --val_batch_size",
				tier.Size(s.Needed), node, tier.Size(s.Has))
		}
	}
	return stopped
}

// shortage is the bytes of a GPU that has proved too small.
type shortage struct{ Needed, Has int }
