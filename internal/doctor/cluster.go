package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/dist/nccl"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/launch"
	"github.com/rgat/rgat/internal/train/settings"
)

// findings are one machine's.
type findings struct {
	Host, Device, Kernel, Driver, NCCL string
	Ranks, Threads, Memory             int
	// Failure says which of its own checks failed.
	Failure string
	// GFLOPS is the rate of products on its slowest device.
	GFLOPS float64
	// Links has the bytes a second to each other machine and back, on the slowest rail.
	Links []float64
	// SumBytes is the size of an all-reduce, and SumSeconds its time.
	SumBytes   int
	SumSeconds float64
}

// RunCluster is Run on every machine of a job, which then try and time their collectives as a run would connect them.
// Each writes its own account, and the first that of the cluster. It fails on all if it does on one.
func RunCluster(ctx context.Context, cluster settings.Cluster, progress io.Writer, o Options, out io.Writer) error {
	if err := o.check(); err != nil {
		return err
	}
	place, err := launch.Locate(cluster)
	if err != nil {
		return err
	}
	if place.Processes == 1 {
		return Run(ctx, o, out)
	}
	request := settings.Request{Given: settings.ValuesOf(cluster, settings.Devices{CPUMode: o.CPUMode, Threads: o.Threads})}
	_, err = launch.Do(ctx, launch.Options{Request: request, Progress: progress}, func(ctx context.Context, j *job.Job) (struct{}, error) {
		return struct{}{}, checkCluster(ctx, j, o, out)
	})
	return err
}

func checkCluster(ctx context.Context, j *job.Job, o Options, out io.Writer) error {
	if err := j.Agree(ctx, "to begin its checks", peers.NewFact("--quick", o.Quick)); err != nil {
		return err
	}
	own := inspect(j)
	var account bytes.Buffer // written at once, as a launcher mixes the machines' lines
	fmt.Fprintf(&account, "== node %d (%s)\n", j.Machine(), own.Host)
	_, failure := checkDevices(ctx, o, &account)
	if _, err := account.WriteTo(out); err != nil || ctx.Err() != nil {
		return cmp.Or(err, context.Cause(ctx))
	}
	if failure != nil {
		own.Failure = failure.Error()
	}
	// No collective may begin, and so time out, while a slow machine is still at its own checks.
	if err := j.Agree(ctx, "to check its devices"); err != nil {
		return err
	}
	if err := measure(j, o.Quick, &own); err != nil {
		return err
	}
	all, err := job.FromEveryMachine(ctx, j, "to time its links", own)
	if err != nil {
		return err
	}
	var failures []error
	for i, found := range all {
		if found.Failure != "" {
			failures = append(failures, fmt.Errorf("%s: %s", nameOf(all, i), found.Failure))
		}
	}
	if j.IsFirst() {
		if err := report(out, all); err != nil {
			return err
		}
		if len(failures) == 0 {
			fmt.Fprintln(out, "\nEvery check passed.")
		}
	}
	// Another machine's failure would end the job before the first has written.
	return cmp.Or(j.Agree(ctx, "to write its report"), errors.Join(failures...))
}

func inspect(j *job.Job) findings {
	m := machine.Inspect()
	own := findings{
		Device: j.DeviceInfo().Name, Kernel: m.Kernel, Driver: m.Driver,
		Ranks: len(j.Ranks), Threads: j.ThreadsPerRank() * len(j.Ranks), Memory: m.Memory,
	}
	own.Host, _ = os.Hostname() // only for the report
	if version, err := nccl.Load(); err == nil {
		own.NCCL = fmt.Sprint(version)
	}
	return own
}

// measure has all ranks work at once, as they do in a run, and notes the slowest.
func measure(j *job.Job, quick bool, own *findings) error {
	// The gradients of the benchmark's model, and what fills a link for long enough to time it.
	sumBytes, linkBytes := 52<<20, 128<<20
	if j.DeviceInfo().IsHost {
		linkBytes = 16 << 20
	}
	if quick {
		sumBytes, linkBytes = 1<<20, 1<<20
	}
	var noting sync.Mutex
	own.SumBytes, own.GFLOPS, own.Links = sumBytes, math.Inf(1), slices.Repeat([]float64{math.Inf(1)}, j.Machines())
	return j.EachRank(func(rank job.Rank, opened *undo.Stack) error {
		if err := checkRank(rank.Device, rank.World); err != nil {
			return err
		}
		q, err := rank.Device.NewQueue()
		if err != nil {
			return err
		}
		opened.AddCloser(q)
		arena := device.NewArena(rank.Device, q, device.Local)
		opened.Add(arena.Close)
		timer := stopwatch{q, arena}
		sum, err := timer.allReduce(rank.World, sumBytes)
		if err != nil {
			return err
		}
		links, err := timer.links(rank.Rail, linkBytes)
		if err != nil {
			return err
		}
		peak, err := device.ProductPeak(rank.Device, q)
		noting.Lock()
		defer noting.Unlock()
		own.GFLOPS, own.SumSeconds = min(own.GFLOPS, peak), max(own.SumSeconds, sum)
		for peer, rate := range links {
			own.Links[peer] = min(own.Links[peer], rate)
		}
		return err
	})
}
