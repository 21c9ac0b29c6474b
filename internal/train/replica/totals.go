package replica

import (
	"math"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
)

// Totals are one batch's results over all ranks.
type Totals struct {
	Batch, Seeds int
	Loss         float32
	Right        int
	// Stop says that a rank was asked to stop. It travels with the loss, so all ranks learn it at one batch.
	Stop bool
}

// Finite is false for a loss that is NaN or infinite.
func (t Totals) Finite() bool { return !math.IsNaN(float64(t.Loss)) && !math.IsInf(float64(t.Loss), 0) }

// The float32s of one batch's totals.
const (
	lossAt = iota
	rightAt
	stopAt
	totalsBytes = 4 * (stopAt + 1)
)

// totalsReader carries totals from the device to the host. A GPU's are read one batch late, so that its queue never runs dry.
type totalsReader struct {
	queue   device.Queue
	lag     int
	local   device.Buffer
	one     device.Buffer    // pinned
	slots   [2]device.Buffer // pinned; post uses them in turn
	posted  int
	pending []pendingTotals
}

type pendingTotals struct {
	Totals
	slot    device.Buffer
	arrived device.Event
}

func newTotalsReader(r *Replica) (*totalsReader, error) {
	d, q, local, pinned := r.Rank.Device, r.Queue, r.arena(device.Local), r.arena(device.Pinned)
	t := &totalsReader{queue: q, lag: 1, local: local.Alloc(totalsBytes), one: pinned.Alloc(4)}
	t.slots = [2]device.Buffer{pinned.Alloc(totalsBytes), pinned.Alloc(totalsBytes)}
	if d.Info().Synchronous {
		t.lag = 0
	}
	if err := q.Sync(); err != nil {
		return nil, err
	}
	hostmem.As[float32](t.one.Bytes())[0] = 1
	return t, nil
}

// lossTotals is where the model leaves this rank's loss and count.
func (t *totalsReader) lossTotals() device.Buffer { return t.local.Slice(0, 4*stopAt) }

// vote completes this rank's totals, and returns them to be summed.
func (t *totalsReader) vote(stop bool) device.Buffer {
	if flag := t.local.Slice(4*stopAt, totalsBytes); stop {
		t.queue.Transfer(flag, t.one)
	} else {
		t.queue.Zero(flag)
	}
	return t.local
}

// post sends the summed totals to the host. A read must follow before the next post.
func (t *totalsReader) post(batch *loader.Batch) {
	slot := t.slots[t.posted%len(t.slots)]
	t.posted++
	t.queue.Transfer(slot, t.local)
	t.pending = append(t.pending, pendingTotals{Totals{Batch: batch.Index, Seeds: batch.Global}, slot, t.queue.Mark()})
}

// read forgets what is pending after an error, so that no batch is taken for one of another loop.
func (t *totalsReader) read(leave int, visit func(Totals) error) error {
	for len(t.pending) > leave {
		p := t.pending[0]
		t.pending = append(t.pending[:0], t.pending[1:]...)
		err := p.arrived.Wait()
		if err == nil {
			values := hostmem.As[float32](p.slot.Bytes())
			p.Loss, p.Right, p.Stop = values[lossAt], int(values[rightAt]), values[stopAt] > 0
			err = visit(p.Totals)
		}
		if err != nil {
			t.pending = t.pending[:0]
			return err
		}
	}
	return nil
}
