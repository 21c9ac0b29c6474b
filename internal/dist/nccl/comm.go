//go:build gpu

package nccl

// #include "library.h"
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
)

// Comm is one GPU's end of a communicator. Its calls return once their work is on the queue.
type Comm struct {
	rank, size    int
	receive, send []C.Buffer

	// calling is when the call in progress began, if there is one.
	calling atomic.Pointer[time.Time]
	// mutex keeps the watchdog's calls apart from the rank's.
	mutex  sync.Mutex
	handle C.ncclComm_t
	ended  error
	// queues have been given collectives; probe follows the last of those, launched at launched.
	queues   map[device.Queue]bool
	probe    *cuda.Probe
	launched time.Time
}

// Join returns once all ranks have called it.
func Join(gpu device.Device, id []byte, rank, size int) (*Comm, error) {
	q, err := gpu.NewQueue()
	if err != nil {
		return nil, err
	}
	defer q.Close()
	var handle C.ncclComm_t
	err = q.(*cuda.Queue).Do(func(unsafe.Pointer) error {
		unique := (*C.ncclUniqueId)(unsafe.Pointer(&id[0]))
		return failure(C.rgat_nccl_join(&handle, C.int(size), unique, C.int(rank), cuda.CollectiveMultiprocessors))
	})
	if err != nil {
		return nil, err
	}
	c := &Comm{rank: rank, size: size, handle: handle, queues: map[device.Queue]bool{}}
	c.probe, err = gpu.(*cuda.Device).NewProbe()
	return c, err
}

func (c *Comm) Rank() int { return c.rank }

func (c *Comm) Size() int { return c.size }

// AllReduce sums float32 values in place.
func (c *Comm) AllReduce(q device.Queue, floats device.Buffer) error {
	if floats.Size == 0 {
		return nil
	}
	return c.launch(q, func(stream unsafe.Pointer) error {
		return failure(C.rgat_nccl_all_reduce(c.handle, stream, buffer(floats)))
	})
}

// AllToAll sends one buffer to each rank, and receives one from each, in one or more rounds. Each round is a group
// of its own, because NCCL has had hangs in groups with several messages of different sizes for one peer.
func (c *Comm) AllToAll(q device.Queue, receive, send []device.Buffer) error {
	c.receive, c.send = c.receive[:0], c.send[:0]
	for i := range send {
		c.receive, c.send = append(c.receive, buffer(receive[i])), append(c.send, buffer(send[i]))
		if i%c.size == c.rank {
			q.Transfer(receive[i], send[i])
		}
	}
	return c.launch(q, func(stream unsafe.Pointer) error {
		for first := 0; first < len(send); first += c.size {
			result := C.rgat_nccl_all_to_all(c.handle, stream, C.int(c.rank), C.int(c.size), &c.receive[first], &c.send[first])
			if result != C.ncclSuccess {
				return failure(result)
			}
		}
		return nil
	})
}

func buffer(b device.Buffer) C.Buffer { return C.Buffer{C.size_t(uintptr(b.Ptr)), C.size_t(b.Size)} }

func (c *Comm) launch(queue device.Queue, call func(stream unsafe.Pointer) error) error {
	q := queue.(*cuda.Queue)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.ended != nil {
		q.Fail(c.ended)
	}
	c.queues[q] = true
	c.calling.Store(new(time.Now()))
	err := q.Do(call)
	c.calling.Store(nil)
	c.probe.Set(q)
	c.launched = time.Now()
	return err
}

// Check reports a failure that NCCL has noticed, or a collective that has waited for longer than the
// timeout, which NCCL would let wait for ever. Any goroutine may call it.
func (c *Comm) Check(timeout time.Duration) error {
	// A call that has to connect first waits for its peers on the host, and holds the mutex meanwhile.
	if began := c.calling.Load(); began != nil && time.Since(*began) > timeout {
		return NotConnected(timeout)
	}
	if !c.mutex.TryLock() {
		return nil
	}
	defer c.mutex.Unlock()
	if c.ended != nil {
		return nil
	}
	if !c.probe.Passed() && time.Since(c.launched) > timeout {
		return fmt.Errorf("NCCL: a collective of rank %d has not finished within %v; "+
			"check the network between the GPUs, or raise --rpc_timeout", c.rank, timeout)
	}
	return failure(C.rgat_nccl_health(c.handle))
}

// NotConnected is the error for a call that has waited too long for other ranks.
func NotConnected(timeout time.Duration) error {
	return fmt.Errorf("NCCL has not reached the other ranks within %v; NCCL_DEBUG=INFO shows the network that it chose, "+
		"NCCL_SOCKET_IFNAME and NCCL_IB_HCA choose another, and --rpc_timeout allows more time", timeout)
}

// Abort ends the collectives in progress. Their kernels return as if they had finished, so their queues
// are failed first. Any goroutine may call it.
func (c *Comm) Abort(cause error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for q := range c.queues {
		q.Fail(cause)
	}
	c.ended = cause
	C.rgat_nccl_abort(c.handle)
}

// Close frees the communicator, before its GPU is closed.
func (c *Comm) Close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.ended == nil {
		c.ended = errors.New("NCCL: the communicator is closed")
		C.rgat_nccl_destroy(c.handle)
	}
	c.probe.Close()
}
