package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/device/devicetest"
)

// candidate is a device, not yet open.
type candidate struct {
	name       string
	precisions []string
	open       func(precision string) (device.Device, error)
	// openPeer is nil unless there is another GPU, whose memory this one may be able to read.
	openPeer func(precision string) (device.Device, error)
}

// candidates are the CPU, and then so many GPUs.
func candidates(o Options, gpus int) []candidate {
	all := []candidate{{
		name: "cpu", precisions: cpuPrecisions(o.Precisions),
		open: func(precision string) (device.Device, error) { return cpu.Open(precision, o.Threads) },
	}}
	gpu := func(ordinal int) func(string) (device.Device, error) {
		return func(precision string) (device.Device, error) { return cuda.Open(ordinal, precision) }
	}
	for ordinal := range gpus {
		c := candidate{name: fmt.Sprint("cuda:", ordinal), precisions: o.Precisions, open: gpu(ordinal)}
		if len(c.precisions) == 0 {
			c.precisions = Precisions
		}
		if gpus > 1 {
			c.openPeer = gpu((ordinal + 1) % gpus)
		}
		all = append(all, c)
	}
	return all
}

func cpuPrecisions(given []string) []string {
	offered := slices.DeleteFunc(slices.Clone(given), func(precision string) bool { return !slices.Contains(cpu.Precisions, precision) })
	switch {
	case len(offered) > 0:
		return offered
	case len(given) == 0 && cpu.HasBFloat16():
		return []string{"fp32", "bf16", "int8"}
	case len(given) == 0:
		return []string{"fp32", "int8"}
	default:
		return []string{"fp32"}
	}
}

// checkDevices takes them side by side. The first writes as it goes, and the others' lines follow in order.
func checkDevices(ctx context.Context, o Options, devices []candidate, suite []devicetest.Check, out io.Writer) []Check {
	checks, held := make([][]Check, len(devices)), make([]strings.Builder, len(devices))
	var checking sync.WaitGroup
	for i, c := range devices {
		lines := out
		if i > 0 {
			lines = &held[i]
		}
		checking.Go(func() {
			for _, precision := range c.precisions {
				done, err := c.check(ctx, o, precision, suite, lines)
				if checks[i] = append(checks[i], done...); err != nil {
					checks[i] = append(checks[i], newCheck(c.name+" in "+precision, "opening and closing", err))
				}
			}
		})
	}
	checking.Wait()
	for i := range held {
		fmt.Fprint(out, held[i].String())
	}
	return slices.Concat(checks...)
}

func (c candidate) check(ctx context.Context, o Options, precision string, suite []devicetest.Check, out io.Writer) (done []Check, err error) {
	if ctx.Err() != nil {
		return nil, nil //nolint:nilerr // the caller reports the interruption
	}
	d, err := c.open(precision)
	if err != nil {
		return nil, err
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
		return nil, err
	}
	if precision == "int8" {
		suite = nil // its other operations are those of fp32, and it does not train
	}
	for _, test := range slices.Concat(suite, stated) {
		if ctx.Err() != nil {
			break
		}
		began := time.Now()
		check := newCheck(name, test.Name, test.Run(subject))
		check.Seconds = time.Since(began).Seconds()
		check.write(out)
		done = append(done, check)
	}
	return done, nil
}
