package dist

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/dist/gloo"
	"github.com/rgat/rgat/internal/dist/peers"
)

// World holds the communicators of one machine's ranks, and aborts them when the job fails.
// Every machine must ask it for the same things in the same order.
type World struct {
	job       peers.Group
	endpoints []endpoint
	disarm    []func() bool
	aborting  sync.WaitGroup
}

// endpoint is a communicator of a library.
type endpoint interface {
	Communicator
	// Abort ends the work in progress, from any goroutine.
	Abort(cause error)
	Close()
}

// NewWorld returns a world without communicators.
func NewWorld(job peers.Group) *World { return &World{job: job} }

// Connect returns a communicator of all ranks for each of this machine's devices. Ranks are numbered machine by machine.
func (w *World) Connect(ctx context.Context, devices []device.Device) ([]Communicator, error) {
	switch {
	case w.job.Nodes == 1 && len(devices) == 1:
		return []Communicator{alone{}}, nil
	case NeedsNCCL(devices[0]):
		return w.connectNCCL(ctx, devices)
	case w.job.Nodes == 1:
		return newLocalGroup(w.job.Life(), len(devices)), nil
	}
	return w.connectGloo(ctx, len(devices))
}

// NeedsNCCL tells whether a device's collectives go through NCCL, because the host cannot read its memory.
func NeedsNCCL(d device.Device) bool { return !d.Info().SharesHostMemory }

// Rails returns for each of this machine's devices a communicator with the one of the same index on every other machine.
func (w *World) Rails(ctx context.Context, devices []device.Device) ([]Communicator, error) {
	if NeedsNCCL(devices[0]) {
		return w.connectNCCLRails(ctx, devices)
	}
	var rails []Communicator
	for range devices {
		rail, err := w.connectGloo(ctx, 1)
		if err != nil {
			return nil, err
		}
		rails = append(rails, rail...)
	}
	return rails, nil
}

const purposeToConnect = "to connect"

func (w *World) connectGloo(ctx context.Context, local int) ([]Communicator, error) {
	size := w.job.Nodes * local
	groups, members, addresses := make([]*gloo.Group, local), make([]Communicator, local), make([][]byte, size)
	for i := range groups {
		group, err := gloo.Listen(w.job.Node*local+i, size, w.job.Address, w.job.Timeout())
		if err != nil {
			return nil, err
		}
		groups[i], members[i] = group, w.watch(group)
		ofMachines, err := w.job.Gather(ctx, purposeToConnect, group.Addresses)
		if err != nil {
			return nil, err
		}
		for machine, ofRank := range ofMachines {
			addresses[machine*local+i] = ofRank
		}
	}
	var connecting errgroup.Group
	for _, group := range groups {
		connecting.Go(func() error { return explain(w.job, "connecting", group.Connect(addresses)) })
	}
	return members, connecting.Wait()
}

// watch takes an endpoint into the world. Each is aborted on a goroutine of its own, since one's abort
// may wait for the work of another.
func (w *World) watch(e endpoint) Communicator {
	life := w.job.Life()
	w.aborting.Add(1)
	w.endpoints = append(w.endpoints, e)
	w.disarm = append(w.disarm, context.AfterFunc(life, func() {
		defer w.aborting.Done()
		e.Abort(context.Cause(life))
	}))
	return watched{e, w.job}
}

// Close frees the communicators. Either every machine has finished its collectives, or the job has failed.
func (w *World) Close() {
	for _, disarm := range w.disarm {
		if w.job.Life().Err() == nil && disarm() {
			w.aborting.Done()
		}
	}
	w.aborting.Wait()
	var closing sync.WaitGroup
	for _, e := range w.endpoints {
		closing.Go(e.Close) // NCCL's ranks may wait for each other
	}
	closing.Wait()
}

// watched replaces a library's account of a failure with the job's, which names the machine at fault.
type watched struct {
	Communicator
	job peers.Group
}

func (w watched) AllReduce(q device.Queue, floats device.Buffer) error {
	if err := context.Cause(w.job.Life()); err != nil {
		return err
	}
	return explain(w.job, "summing over the ranks", w.Communicator.AllReduce(q, floats))
}

func (w watched) AllToAll(q device.Queue, receive, send []device.Buffer) error {
	if err := context.Cause(w.job.Life()); err != nil {
		return err
	}
	return explain(w.job, "exchanging with the other nodes", w.Communicator.AllToAll(q, receive, send))
}

func explain(job peers.Group, doing string, err error) error {
	if err == nil {
		return nil
	}
	return job.Explain(fmt.Errorf("%s: %w", doing, err))
}
