// Package doctor is the acceptance test of a machine or a cluster: it takes each node's inventory, checks its
// devices' health, results and speed, and then the collectives between the nodes.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/train/launch"
	"github.com/rgat/rgat/internal/train/settings"
)

// Precisions are those that a GPU offers.
var Precisions = []string{"bf16", "tf32", "fp32"}

// Options choose the devices and the cases.
type Options struct {
	// CPUMode leaves the GPUs unchecked.
	CPUMode bool
	// GPUs is how many each node must have.
	GPUs int
	// Precisions are those to check each device in, as far as it offers them. None means all that it has hardware for.
	Precisions []string
	// Quick takes fewer and smaller cases.
	Quick   bool
	Seed    uint64
	Threads int
	// JSON has node 0 write the whole report as one object, and the other nodes nothing.
	JSON bool
}

func (o Options) check() error {
	for _, precision := range o.Precisions {
		if !slices.Contains(Precisions, precision) {
			return usage.Errorf("--precision has %q, but takes only %s", precision, strings.Join(Precisions, ", "))
		}
	}
	err := errors.Join(settings.Within("threads", o.Threads, 0, parallel.MaxThreads), settings.Within("gpus", o.GPUs, 0, settings.MaxGPUs))
	switch {
	case err != nil:
		return usage.Errorf("%w", err)
	case o.CPUMode && o.GPUs > 0:
		return usage.Errorf("--gpus contradicts --cpu_mode; leave one out")
	}
	return nil
}

// text returns where the lines for a reader go.
func (o Options) text(out io.Writer) io.Writer {
	if o.JSON {
		return io.Discard
	}
	return out
}

// Run checks this machine, or every node of the job that it belongs to. If a check fails on one node, all return an error.
func Run(ctx context.Context, cluster settings.Cluster, o Options, out, progress io.Writer) error {
	if err := o.check(); err != nil {
		return err
	}
	place, err := launch.Locate(cluster)
	switch {
	case err != nil:
		return err
	case place.Processes == 1:
		return checkAlone(ctx, o, out)
	}
	c := &clusterCheck{options: o, out: out}
	return c.run(ctx, cluster, progress)
}

func checkAlone(ctx context.Context, o Options, out io.Writer) error {
	own := checkNode(ctx, o, o.text(out))
	for range speedRounds {
		if own.measureSpeed(ctx, o); len(slowDevices([]Node{own})) == 0 {
			break
		}
	}
	if len(own.VisibleGPUs) > 0 && !o.CPUMode && ctx.Err() == nil {
		own.Checks = append(own.Checks, checkNCCL(ctx, len(own.VisibleGPUs), ncclPatience, o.text(out))...)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	report := judge([]Node{own}, o)
	return cmp.Or(report.write(out, o.JSON), errorOf(report.Failures))
}

func errorOf(failures []string) error {
	const most = 20
	if len(failures) == 0 {
		return nil
	}
	if len(failures) > most {
		failures = append(slices.Clip(failures[:most]), "and more, which node 0's report lists")
	}
	return errors.New(strings.Join(failures, "\n"))
}
