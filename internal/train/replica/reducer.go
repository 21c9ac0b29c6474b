package replica

import (
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/dist"
)

// gradientBuckets is about how many all-reduces a step's gradients take. More would overlap the
// backward pass better, but each has a latency of its own.
const gradientBuckets = 6

// reducer sums buffers over the ranks, on a goroutine and a queue of its own, while the backward pass goes on.
type reducer struct {
	producer device.Queue
	requests chan reduction
	finished chan reduced
	// sent is the bytes of this step's gradients that are under way.
	sent int
	// alone says that there is nothing to sum or to wait for.
	alone bool
}

// reduction asks to sum values once they are ready; without an event, it asks for an answer.
type reduction struct {
	values device.Buffer
	ready  device.Event
}

type reduced struct {
	done device.Event
	err  error
}

func newReducer(d device.Device, world dist.Communicator, producer device.Queue, opened *undo.Stack) (*reducer, error) {
	if world.Size() == 1 && d.Info().Synchronous { // waking a goroutine would take much of a small model's step
		return &reducer{alone: true}, nil
	}
	queue, err := d.NewQueue()
	if err != nil {
		return nil, err
	}
	opened.AddCloser(queue)
	red := &reducer{producer: producer, requests: make(chan reduction, gradientBuckets+3), finished: make(chan reduced)}
	opened.Add(func() {
		close(red.requests)
		<-red.finished
	})
	go func() {
		defer close(red.finished)
		var err error
		for request := range red.requests {
			switch {
			case request.ready == nil:
				red.finished <- reduced{queue.Mark(), err}
			case err == nil:
				queue.After(request.ready)
				err = world.AllReduce(queue, request.values)
			}
		}
	}()
	return red, nil
}

// add starts to sum values, which the producer's work so far has made final.
func (r *reducer) add(values device.Buffer) {
	if !r.alone {
		r.requests <- reduction{values, r.producer.Mark()}
	}
}

// addGradients starts a bucket if enough of the gradients' bytes have become final since the last.
func (r *reducer) addGradients(gradients device.Buffer, final int) {
	if final-r.sent >= gradients.Size/gradientBuckets || final == gradients.Size {
		r.add(gradients.Slice(r.sent, final))
		r.sent = final % gradients.Size
	}
}

// wait holds the producer's later work until everything that was added is summed.
func (r *reducer) wait() error {
	if r.alone {
		return nil
	}
	r.requests <- reduction{}
	result := <-r.finished
	r.producer.After(result.done)
	return result.err
}
