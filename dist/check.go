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
	// GPUs is how many working ones each machine must have.
	GPUs int
	// Precisions are those of "bf16", "tf32" and "fp32" to check each device in; by default all that it has hardware for.
	Precisions []string
	// Quick takes fewer and smaller cases, and times smaller messages.
	Quick      bool
	RandomSeed uint64
	// Threads is 0 for every core.
	Threads int
	// JSON has node 0 write every machine's inventory and checks as one object, in place of text.
	JSON bool
	// Output takes the report, and Progress says for whom this machine waits. Either may be nil.
	Output, Progress io.Writer
}

// Check is `rgat doctor`. Each machine describes itself, and checks its devices' health and results. Those of a cluster
// then connect as for a run, and node 0 reports their versions, each link's rate and the slowest machine.
// If a check fails on one machine, all return an error.
func Check(ctx context.Context, launch Launch, o CheckOptions) error {
	return doctor.Run(ctx, launch.cluster(), doctor.Options{
		CPUMode: o.CPUMode, GPUs: o.GPUs, Precisions: o.Precisions, Quick: o.Quick, Seed: o.RandomSeed, Threads: o.Threads, JSON: o.JSON,
	}, cmp.Or(o.Output, io.Discard), o.Progress)
}
