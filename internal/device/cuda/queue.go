//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
)

// Queue is a CUDA stream.
type Queue struct {
	device *Device
	stream cu.Stream
	err    atomic.Pointer[error]
	events []event
	marks  int
	// scratch holds what one operation needs between its kernels; the next one resets it.
	scratch *device.Arena
	blas    blas
	lists   lists
	group   group
	graphs  graphs
	timer   timer
	// words and parameters carry a launch's arguments.
	words      []uint64
	parameters []unsafe.Pointer
}

type event struct {
	queue  *Queue
	handle cu.Event
}

// The short kernels of a sampler or a collective must not wait behind the step's long ones. So every
// queue starts with the high priority, and the one that multiplies gives it up.
const (
	highPriority = -1
	lowPriority  = 0
)

// NewQueue implements device.Device.
func (d *Device) NewQueue() (device.Queue, error) {
	q := &Queue{device: d}
	q.scratch = device.NewArena(d, q, device.Local)
	err := d.inContext(func() (err error) {
		q.stream, err = cu.MakeStreamWithPriority(highPriority, cu.NonBlocking)
		if err != nil {
			return err
		}
		for range device.EventLifetime + 1 {
			// A waiter sleeps: with eight GPUs, spinning would take cores from the loaders.
			handle, err := cu.MakeEvent(cu.DisableTiming | cu.BlockingSyncEvent)
			if err != nil {
				return errors.Join(err, q.Close())
			}
			q.events = append(q.events, event{q, handle})
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: making a stream: %w", d.info.Name, err)
	}
	return q, nil
}

// giveWay moves the queue to a stream of low priority, and needs the context.
func (q *Queue) giveWay() error {
	if err := q.stream.Synchronize(); err != nil {
		return err
	}
	low, err := cu.MakeStreamWithPriority(lowPriority, cu.NonBlocking)
	if err != nil {
		return err
	}
	high := q.stream
	q.stream = low
	return high.Destroy()
}

// Fail implements device.Queue.
func (q *Queue) Fail(err error) {
	if err != nil {
		first := err // only this path allocates
		q.err.CompareAndSwap(nil, &first)
	}
}

func (q *Queue) failure() error {
	if err := q.err.Load(); err != nil {
		return *err
	}
	return nil
}

// call makes calls to the driver, whose error becomes the queue's.
func (q *Queue) call(what string, calls func() error) {
	if err := q.device.inContext(calls); err != nil {
		q.Fail(fmt.Errorf("%s: %s: %w", q.device.info.Name, what, err))
	}
}

// submit is call for new work, which a failed queue drops.
func (q *Queue) submit(what string, calls func() error) {
	q.launchCaptured()
	if q.failure() == nil {
		q.call(what, calls)
	}
}

// Do lets another CUDA library add work. It calls work with the queue's CUstream, which may be another in the
// next call, on a thread whose current context is the GPU's. Work's error becomes the queue's.
// Do returns the queue's error, and does not call work if there already is one.
func (q *Queue) Do(work func(stream unsafe.Pointer) error) error {
	q.launchCaptured()
	if q.failure() == nil {
		q.Fail(q.device.inContext(func() error { return work(unsafe.Pointer(q.stream.C())) }))
	}
	return q.failure()
}

// Transfer implements device.Queue. Either buffer may also be another GPU's.
func (q *Queue) Transfer(dst, src device.Buffer) {
	if dst.Size > 0 {
		q.submit("copying", func() error { return cu.MemcpyAsync(address(dst), address(src), int64(dst.Size), q.stream) })
	}
}

// Zero implements device.Queue.
func (q *Queue) Zero(b device.Buffer) {
	if q.group.isOpen && b.Size <= longestRow {
		q.Copy(b.Matrix(dtype.Float8, 1, b.Size), device.Matrix{})
	} else if b.Size > 0 {
		q.record("clearing memory", func() error { return cu.MemsetD8Async(address(b), 0, int64(b.Size), q.stream) })
	}
}

// Mark implements device.Queue.
func (q *Queue) Mark() device.Event {
	e := &q.events[q.marks%len(q.events)]
	q.marks++
	q.launchCaptured()
	q.call("recording an event", func() error { return e.handle.Record(q.stream) })
	return e
}

// Wait implements device.Event.
func (e *event) Wait() error {
	e.queue.call("waiting for an event", e.handle.Synchronize)
	return e.queue.failure()
}

// After implements device.Queue. The other queue's error becomes this one's, as its results are missing.
func (q *Queue) After(other device.Event) {
	e, ok := other.(*event)
	if !ok {
		q.Fail(other.Wait())
		return
	}
	q.Fail(e.queue.failure())
	q.submit("waiting for another stream", func() error { return q.stream.Wait(e.handle, 0) })
}

// Sync implements device.Queue. A failed queue waits too, so that its memory can be freed afterwards.
func (q *Queue) Sync() error {
	q.launchCaptured()
	q.call("finishing its work", q.stream.Synchronize)
	return q.failure()
}

// Close implements device.Queue.
func (q *Queue) Close() error {
	q.launchCaptured()
	return q.device.inContext(func() error {
		err := errors.Join(q.stream.Synchronize(), q.graphs.close(), q.timer.close(), q.blas.close(q.device))
		q.scratch.Close()
		q.device.Free(q.lists.tables)
		for i := range q.events {
			err = errors.Join(err, cu.DestroyEvent(&q.events[i].handle))
		}
		return errors.Join(err, q.stream.Destroy())
	})
}
