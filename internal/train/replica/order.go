package replica

import (
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/dist"
	"github.com/rgat/rgat/internal/dist/nccl"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/train/job"
)

// order is the one place that orders the collectives of a rank on GPUs of several machines.
//
// Such a rank has two communicators. Its loader's goroutine exchanges ids, neighbours and rows on the rail,
// and its reducer's goroutine sums gradients over the world. NCCL's kernels wait for their peers on the GPU, so
// two ranks that start the two kinds in different orders may wait for each other for ever. Every rank therefore
// launches them in this order, here with two batches ahead:
//
//	exchanges of batch k+2, sums of step k, exchanges of batch k+3, sums of step k+1, ...
//
// The loop gives one half of that: it asks for batch k+3 only when step k returns, with all its sums launched.
// The loader takes what it is asked for in turn. Sums gives the other half: an all-reduce first waits until the
// loader has launched all that it has been asked for. An evaluation is a loop within the loop, and a buffer's call
// a batch with more exchanges, so the order depends only on the step, and never on timing.
//
// Launched is not done. The loader waits for the GPU to learn lengths, the last of them before any row is gathered.
// It then queues the pieces of rows, and is free. So while step k computes, batch k+1 has arrived or is arriving,
// and batch k+2 is sampled, gathered and sent piece by piece. The sums of step k may start once the last piece has,
// and share the network with it; a sampling GPU of its own holds them up for no piece at all.
//
// On the GPU, NCCL from 2.26 on starts kernels in the order of their launches, and lets them overlap. With an older one,
// each collective here waits for the end of the one before, as that NCCL does not promise to run two at once.
//
// Nothing else waits in a circle. The work that a collective needs is queued before it, on the same GPU, and needs only
// earlier collectives: batch k+2 takes the memory that step k-1 has left. An allocation may wait for all of a machine's
// GPUs, so those launch each collective together (dist's gate). That is why a sampling GPU keeps this order too.
//
// Gloo's contexts are independent, and one machine has no rail; neither needs an order.
type order struct {
	rank job.Rank
	// last is the end of the collective before, where that must be waited for. The order itself guards it.
	last device.Event
}

func (o *order) isNeeded() bool { return o.rank.Rail != nil && dist.NeedsNCCL(o.rank.Device) }

// rail returns the communicator for the loader's exchanges.
func (o *order) rail() dist.Communicator { return o.oneAtATime(o.rank.Rail) }

// Sums returns the communicator for the rank's all-reduces, which keeps them in order with the feed's exchanges.
func (f *Feed) Sums() dist.Communicator {
	if !f.order.isNeeded() {
		return f.rank.World
	}
	return afterLoader{f.order.oneAtATime(f.rank.World), f.loader}
}

type afterLoader struct {
	dist.Communicator
	loader *loader.Loader
}

func (a afterLoader) AllReduce(q device.Queue, floats device.Buffer) error {
	if err := a.loader.AwaitLaunches(); err != nil {
		return err
	}
	return a.Communicator.AllReduce(q, floats)
}

// oneAtATime stands in for an NCCL that does not order two communicators on one GPU.
func (o *order) oneAtATime(c dist.Communicator) dist.Communicator {
	if !o.isNeeded() || o.rank.Loading != o.rank.Device || nccl.OrdersLaunches() {
		return c
	}
	return serial{c, o}
}

type serial struct {
	dist.Communicator
	order *order
}

func (s serial) AllReduce(q device.Queue, floats device.Buffer) error {
	return s.order.afterLast(q, func() error { return s.Communicator.AllReduce(q, floats) })
}

func (s serial) AllToAll(q device.Queue, receive, send []device.Buffer) error {
	return s.order.afterLast(q, func() error { return s.Communicator.AllToAll(q, receive, send) })
}

func (o *order) afterLast(q device.Queue, launch func() error) error {
	if o.last != nil {
		q.After(o.last)
	}
	err := launch()
	o.last = q.Mark()
	return err
}
