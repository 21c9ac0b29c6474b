// Package job is this process's part of a job: it opens and connects its devices under resolved
// settings, and makes one failure everyone's. It knows no data and no model.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rgat/rgat/internal/base/interrupt"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/train/settings"
)

// ErrStopped says that the ranks have agreed to stop, as one of them was asked to.
var ErrStopped = errors.New("stopped by a signal on another node")

// StoppedOr returns ErrStopped for the error of work that one rank did alone, if a signal has ended that.
func StoppedOr(ctx context.Context, err error) error {
	if err != nil && errors.Is(err, context.Cause(ctx)) {
		return ErrStopped
	}
	return err
}

// Job is one machine's ranks and its connection to the others, with the settings that they work under.
type Job struct {
	Log      *logging.Logger
	settings settings.Settings
	*process
}

// process is what all views of a job share.
type process struct {
	Meeting Meeting
	Ranks   []Rank

	// asked ends when this process is asked to stop.
	asked        context.Context
	opened       undo.Stack
	firstFailure atomic.Pointer[error]
}

// Settings returns a copy, so they cannot be changed for others.
func (j *Job) Settings() settings.Settings { return j.settings }

// With returns the same devices under other settings, as for a trial or for one run of a series.
func (j *Job) With(s settings.Settings) *Job { return &Job{j.Log, s, j.process} }

// Quiet returns a view of the job that logs nothing.
func (j *Job) Quiet() *Job { return &Job{logging.To(nil), j.settings, j.process} }

// DatasetOptions say which data set the job opens, and how.
func (j *Job) DatasetOptions() dataset.Options { return j.settings.DatasetOptions(j.Log.Warning) }

// Work is what a command does on an open job. Its context also ends with the job.
type Work[T any] func(context.Context, *Job) (T, error)

// Do resolves a request for the machines that have met, opens this one's devices and runs work. It then leaves the meeting.
func Do[T any](ctx context.Context, meeting Meeting, request settings.Request, base settings.Base, log *logging.Logger, work Work[T]) (nothing T, err error) {
	s, gpus, err := resolve(meeting, request, base)
	if err != nil {
		return nothing, meeting.Leave(err)
	}
	j := &Job{log, s, &process{Meeting: meeting, asked: ctx}}
	working, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	type outcome struct {
		result T
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		o := outcome{err: j.openRanks(working, gpus)}
		if o.err == nil {
			o.err = mapfault.Try(func() (err error) {
				o.result, err = work(working, j)
				return err
			})
		}
		o.err = j.finish(o.err)
		done <- o
	}()

	var o outcome
	select {
	case o = <-done:
	case <-meeting.Life().Done():
		// A rank may be deep in a long step, or in a library that cannot be woken. It is left behind.
		cancel(context.Cause(meeting.Life()))
		select {
		case o = <-done:
		case <-time.After(min(meeting.Timeout()/8, 5*time.Second)):
			o.err = j.failure(context.Cause(working))
		}
	}
	if errors.Is(o.err, ErrStopped) {
		o.err = cmp.Or(context.Cause(ctx), o.err)
	}
	return o.result, meeting.Leave(o.err)
}

// resolve looks for GPUs only if neither the request nor the run that it takes up rules them out.
func resolve(meeting Meeting, request settings.Request, base settings.Base) (s settings.Settings, gpus VisibleGPUs, err error) {
	given, err := request.Check()
	if err != nil {
		return s, gpus, err
	}
	cpuMode, _ := strconv.ParseBool(settings.Overlay(base.Stored, request.Given)["cpu_mode"])
	gpus = FindGPUs(cpuMode)
	if err := cuda.Require(given.GPUs, len(gpus.UUIDs), gpus.whyNone); err != nil {
		return s, gpus, err
	}
	s, err = request.Resolve(base, settings.Hardware{HasGPU: len(gpus.UUIDs) > 0, Machines: meeting.Nodes, Processes: meeting.Processes})
	return s, gpus, err
}

// finish closes the devices: at once after a failure, and otherwise when no other machine needs their connections.
func (j *Job) finish(err error) error {
	defer j.opened.Run()
	if err != nil && !errors.Is(err, ErrStopped) {
		return j.fail(err)
	}
	// All machines learn of one's signal, so that a scheduler sees the same exit status on each.
	signals, failure := FromEveryMachine(context.Background(), j, "to write its results", interrupt.Of(context.Cause(j.asked)))
	if at := slices.IndexFunc(signals, func(s interrupt.Signal) bool { return s != 0 }); err != nil && at >= 0 {
		err = stoppedOn{at, signals[at]}
	}
	return cmp.Or(failure, err)
}

// stoppedOn is ErrStopped with the machine that has received the signal.
type stoppedOn struct {
	machine int
	signal  interrupt.Signal
}

func (s stoppedOn) Error() string   { return fmt.Sprintf("%v on node %d", s.signal, s.machine) }
func (s stoppedOn) Unwrap() []error { return []error{ErrStopped, s.signal} }

// fail ends the job, which frees every rank that waits for another, and returns this machine's first failure.
func (j *Job) fail(err error) error {
	err = j.failure(err)
	j.Meeting.Fail(err)
	return err
}

func (j *Job) failure(latest error) error {
	if cause := context.Cause(j.asked); errors.Is(latest, context.Canceled) && interrupt.Of(cause) != 0 {
		latest = cause // as while the data is loaded
	}
	j.firstFailure.CompareAndSwap(nil, &latest)
	return *j.firstFailure.Load()
}

// EachRank runs work for all of the machine's ranks at once. What work leaves to undo is done after a
// failure has reached the other ranks, since undoing may wait for them.
func (j *Job) EachRank(work func(Rank, *undo.Stack) error) error {
	results := make([]error, len(j.Ranks))
	var running sync.WaitGroup
	for i, rank := range j.Ranks {
		running.Go(func() {
			var opened undo.Stack
			defer opened.Run()
			err := mapfault.Try(func() error { return work(rank, &opened) })
			if err != nil && !errors.Is(err, ErrStopped) {
				err = j.fail(err)
			}
			results[i] = err
		})
	}
	running.Wait()
	if failure := j.firstFailure.Load(); failure != nil {
		return *failure
	}
	return cmp.Or(results...)
}

// Machine is this one's number, from 0. Flags and messages call a machine a node.
func (j *Job) Machine() int { return j.Meeting.Node }

// Machines counts those in the job.
func (j *Job) Machines() int { return j.Meeting.Nodes }

// IsFirst tells whether this machine has rank 0, which alone touches the run's folder.
func (j *Job) IsFirst() bool { return j.Machine() == 0 }

// WorldSize counts the ranks of all machines.
func (j *Job) WorldSize() int { return j.Ranks[0].World.Size() }

// GlobalBatch counts the seeds of a step over all ranks.
func (j *Job) GlobalBatch() int { return j.WorldSize() * j.settings.TrainBatchSize }

// DeviceInfo describes the devices that train.
func (j *Job) DeviceInfo() device.Info { return j.Ranks[0].Device.Info() }

// ThreadsPerRank shares --threads among the machine's ranks.
func (j *Job) ThreadsPerRank() int { return max(1, parallel.Threads(j.settings.Threads)/len(j.Ranks)) }

// LoadingDevices has the one of each rank.
func (j *Job) LoadingDevices() (devices []device.Device) {
	for _, rank := range j.Ranks {
		devices = append(devices, rank.Loading)
	}
	return devices
}

// Announce says what a run will train on.
func (j *Job) Announce() {
	j.Log.Infof("Device: %s. World size: %d. Global batch: %d.", j.DeviceInfo().Name, j.WorldSize(), j.GlobalBatch())
}
