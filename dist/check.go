package dist

import (
	"cmp"
	"context"
	"io"

	"github.com/rgat/rgat/internal/doctor"
)

// CheckOptions choose the devices and the cases; the zero value checks every device in full.
type CheckOptions struct {
	// CPUMode leaves the GPUs unchecked.
	CPUMode bool
	// Precisions are those to check each GPU in: by default "bf16", "tf32" and "fp32".
	Precisions []string
	// CPUPrecisions are by default "fp32", and "bf16" where the processor has instructions for it.
	CPUPrecisions []string
	// Quick takes fewer and smaller cases, and times smaller messages.
	Quick      bool
	RandomSeed uint64
	// Threads is 0 for every core.
	Threads int
	// Output takes the report, and Progress says for whom this machine waits. Either may be nil.
	Output, Progress io.Writer
}

// Check is `rgat doctor`. Each machine describes itself, and checks its devices' numbers. Those of a cluster
// then connect as for a run, and node 0 reports their versions, each link's rate and the slowest machine.
// If a check fails on one machine, all return an error.
func Check(ctx context.Context, launch Launch, o CheckOptions) error {
	if o.Precisions == nil {
		o.Precisions = doctor.Precisions
	}
	return doctor.RunCluster(ctx, launch.cluster(), o.Progress, doctor.Options{
		CPUMode: o.CPUMode, Precisions: o.Precisions, CPUPrecisions: o.CPUPrecisions,
		Quick: o.Quick, Seed: o.RandomSeed, Threads: o.Threads,
	}, cmp.Or(o.Output, io.Discard))
}
