//go:build gpu

package dist

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/dist/nccl"
	"github.com/rgat/rgat/internal/dist/peers"
)

// connectNCCL makes one communicator of this machine's GPUs and those of the other machines.
func (w *World) connectNCCL(ctx context.Context, gpus []device.Device) ([]Communicator, error) {
	members, err := w.joinNCCL(ctx, gpus)
	return w.throughOneGate(members), err
}

// connectNCCLRails makes a communicator of each GPU and the one of its index on the other machines.
func (w *World) connectNCCLRails(ctx context.Context, gpus []device.Device) ([]Communicator, error) {
	var rails []Communicator
	for _, gpu := range gpus {
		members, err := w.joinNCCL(ctx, []device.Device{gpu})
		if err != nil {
			return nil, err
		}
		if err := greet(members[0], gpu); err != nil {
			return nil, err
		}
		rails = append(rails, members[0])
	}
	return w.throughOneGate(rails), nil
}

// greet swaps a byte with every rank. NCCL connects two ranks at their first message, and allocates for it.
// That is better done here, one rail at a time: off the benchmark's clock, and before tables fill the GPU.
func greet(rail Communicator, gpu device.Device) error {
	q, err := gpu.NewQueue()
	if err != nil {
		return err
	}
	defer q.Close()
	bytes, err := gpu.Alloc(device.Local, 2*rail.Size())
	if err != nil {
		return err
	}
	defer gpu.Free(bytes)
	buffers := make([]device.Buffer, bytes.Size)
	for i := range buffers {
		buffers[i] = bytes.Slice(i, i+1)
	}
	q.Fail(rail.AllToAll(q, buffers[:rail.Size()], buffers[rail.Size():]))
	return q.Sync()
}

func (w *World) joinNCCL(ctx context.Context, gpus []device.Device) (members []Communicator, err error) {
	id, err := w.shareID(ctx)
	if err != nil {
		return nil, err
	}
	comms := make([]*nccl.Comm, len(gpus))
	var joining errgroup.Group
	for i, gpu := range gpus {
		joining.Go(func() (err error) {
			comms[i], err = nccl.Join(gpu, id, w.job.Node*len(gpus)+i, w.job.Nodes*len(gpus))
			return explain(w.job, "connecting", err)
		})
	}
	if err := w.awaitJoining(&joining); err != nil {
		return nil, err
	}
	for _, comm := range comms {
		members = append(members, w.watch(comm))
		go w.patrol(comm)
	}
	return members, nil
}

func (w *World) shareID(ctx context.Context) (id []byte, err error) {
	if err := nccl.Prepare(w.job.OnLocalhost()); err != nil {
		return nil, err
	}
	var facts []peers.Fact
	for _, name := range nccl.SharedVariables {
		facts = append(facts, peers.Fact{Name: name, Value: os.Getenv(name)})
	}
	if err := w.job.Agree(ctx, purposeToConnect, facts); err != nil {
		return nil, err
	}
	if w.job.Node == 0 {
		id, err = nccl.NewID()
		if err != nil {
			return nil, err
		}
	}
	return w.job.Broadcast(ctx, purposeToConnect, id)
}

// awaitJoining leaves the ranks behind if the job ends first, as NCCL neither gives up on a peer nor can be woken.
func (w *World) awaitJoining(joining *errgroup.Group) error {
	joined := make(chan error, 1)
	go func() { joined <- joining.Wait() }()
	select {
	case err := <-joined:
		return err
	case <-w.job.Life().Done():
		return context.Cause(w.job.Life())
	case <-time.After(w.job.Timeout()):
		return explain(w.job, "connecting", nccl.NotConnected(w.job.Timeout()))
	}
}

// patrol fails the job when a communicator does, since a rank that waits for its GPU cannot notice.
func (w *World) patrol(comm *nccl.Comm) {
	rounds := time.NewTicker(min(w.job.Timeout()/16, time.Second))
	defer rounds.Stop()
	for {
		select {
		case <-w.job.Life().Done():
			return
		case <-rounds.C:
			if explain(w.job, "waiting for the other ranks", comm.Check(w.job.Timeout())) != nil {
				return
			}
		}
	}
}

// gated is a communicator whose launches go through a gate.
type gated struct {
	Communicator
	gate *gate
}

func (w *World) throughOneGate(members []Communicator) []Communicator {
	launches := &gate{barrier: newBarrier(w.job.Life(), len(members))}
	for i, member := range members {
		members[i] = gated{member, launches}
	}
	return members
}

func (g gated) AllReduce(q device.Queue, floats device.Buffer) error {
	return g.gate.pass(func() error { return g.Communicator.AllReduce(q, floats) })
}

func (g gated) AllToAll(q device.Queue, receive, send []device.Buffer) error {
	return g.gate.pass(func() error { return g.Communicator.AllToAll(q, receive, send) })
}

// gate lets the GPUs of a process launch a collective together, with no allocation in between.
// An allocation could wait for the first GPU's kernel while it keeps the second's from starting.
// A steady step neither allocates nor loads a kernel, so none of its work waits for the gate's lock: only
// the goroutines that launch the collective meet here, as its kernels would on the GPUs.
type gate struct {
	*barrier
	launching atomic.Int64
}

func (g *gate) pass(launch func() error) error {
	err := g.wait(func() {
		cuda.Allocating.Lock()
		g.launching.Store(int64(g.size))
	})
	if err != nil {
		return err
	}
	defer func() {
		if g.launching.Add(-1) == 0 {
			cuda.Allocating.Unlock()
		}
	}()
	return launch()
}
