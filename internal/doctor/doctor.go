// Package doctor owns the account of what a machine or a cluster offers, and runs the device suite on each of its devices.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/device/devicetest"
)

// Precisions are those that a GPU offers.
var Precisions = []string{"bf16", "tf32", "fp32"}

// Options choose the devices and the cases.
type Options struct {
	// CPUMode leaves the GPUs unchecked.
	CPUMode bool
	// Precisions are the ones that each GPU is checked in.
	Precisions []string
	// CPUPrecisions are those for the CPU. None means fp32, and bf16 too where the processor has instructions for it.
	CPUPrecisions []string
	// Quick takes fewer and smaller cases.
	Quick   bool
	Seed    uint64
	Threads int
}

// candidate is a device, not yet open.
type candidate struct {
	precisions []string
	open       func(precision string) (device.Device, error)
	// openPeer is nil unless there is another GPU, whose memory this one may be able to read.
	openPeer func(precision string) (device.Device, error)
}

func gpu(ordinal int) func(string) (device.Device, error) {
	return func(precision string) (device.Device, error) { return cuda.Open(ordinal, precision) }
}

func cpuCandidate(o Options) candidate {
	c := candidate{precisions: o.CPUPrecisions, open: func(precision string) (device.Device, error) { return cpu.Open(precision, o.Threads) }}
	if len(c.precisions) == 0 {
		c.precisions = []string{"fp32"}
		if cpu.HasBFloat16() {
			c.precisions = cpu.Precisions
		}
	}
	return c
}

func (o Options) check() error {
	for _, precision := range o.Precisions {
		if !slices.Contains(Precisions, precision) {
			return usage.Errorf("--precision has %q, but takes only %s", precision, strings.Join(Precisions, ", "))
		}
	}
	for _, precision := range o.CPUPrecisions {
		if !slices.Contains(cpu.Precisions, precision) {
			return usage.Errorf("--cpu_precision has %q, but takes only %s", precision, strings.Join(cpu.Precisions, ", "))
		}
	}
	if o.Threads < 0 {
		return usage.Errorf("--threads is %d, but must be 0 (every core) or more", o.Threads)
	}
	return nil
}

// Run describes the machine, checks each device, and fails if a check does.
func Run(ctx context.Context, o Options, out io.Writer) error {
	if err := o.check(); err != nil {
		return err
	}
	gpus, err := checkDevices(ctx, o, out)
	if gpus > 0 && !o.CPUMode && ctx.Err() == nil {
		err = errors.Join(err, checkNCCL(ctx, gpus, ncclPatience, out))
	}
	if err == nil {
		fmt.Fprintln(out, "\nEvery check passed.")
	}
	return err
}

// checkDevices describes the machine, and checks each device by itself. It returns the number of GPUs.
func checkDevices(ctx context.Context, o Options, out io.Writer) (int, error) {
	gpus, whyNone := cuda.Count()
	if err := describe(out, machine.Inspect(), gpus, whyNone); err != nil {
		return 0, err
	}
	candidates := []candidate{cpuCandidate(o)}
	for ordinal := 0; ordinal < gpus && !o.CPUMode; ordinal++ {
		c := candidate{precisions: o.Precisions, open: gpu(ordinal)}
		if gpus > 1 {
			c.openPeer = gpu((ordinal + 1) % gpus)
		}
		candidates = append(candidates, c)
	}
	return gpus, checkAll(ctx, o, candidates, slices.Concat(devicetest.Operations(), devicetest.Model()), out)
}

// checkAll takes the devices side by side. The first writes as it goes, and the others' lines follow in order.
func checkAll(ctx context.Context, o Options, candidates []candidate, checks []devicetest.Check, out io.Writer) error {
	failures, held := make([]error, len(candidates)), make([]strings.Builder, len(candidates))
	var checking sync.WaitGroup
	for i, c := range candidates {
		lines := out
		if i > 0 {
			lines = &held[i]
		}
		checking.Go(func() {
			for _, precision := range c.precisions {
				if ctx.Err() == nil {
					failures[i] = errors.Join(failures[i], c.check(ctx, o, precision, checks, lines))
				}
			}
		})
	}
	checking.Wait()
	for i := range held {
		fmt.Fprint(out, held[i].String())
	}
	return cmp.Or(ctx.Err(), errors.Join(failures...))
}

func (c candidate) check(ctx context.Context, o Options, precision string, checks []devicetest.Check, out io.Writer) (err error) {
	d, err := c.open(precision)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	subject := devicetest.Subject{Device: d, TF32: precision == "tf32", Slow: o.Quick, Seed: o.Seed}
	if c.openPeer != nil {
		if peer, err := c.openPeer(precision); err == nil { // its own check says why not
			subject.Peer = peer
			defer peer.Close()
		}
	}
	name := fmt.Sprintf("%s in %s", d.Info().Name, precision)
	fmt.Fprintf(out, "\nChecking %s\n", name)

	stated, err := devicetest.Capabilities(d)
	if err != nil {
		return err
	}
	checks = slices.Concat(checks, stated)
	var failed []string
	for _, check := range checks {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		start := time.Now()
		if err := check.Run(subject); err != nil {
			failed = append(failed, check.Name)
			fmt.Fprintf(out, "  %-17s FAILED, %v\n", check.Name, err)
		} else {
			fmt.Fprintf(out, "  %-17s ok %6.2fs\n", check.Name, time.Since(start).Seconds())
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("%s failed %s; do not train on it, and report the output above", name, strings.Join(failed, ", "))
	}
	return nil
}
