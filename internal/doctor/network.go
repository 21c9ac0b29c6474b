package doctor

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/dist"
	"github.com/rgat/rgat/internal/train/job"
)

// timing is one node's.
type timing struct {
	AllReduceBytes   int
	AllReduceSeconds float64
	// Links has the bytes a second to each other node and back, on the slowest rail.
	Links []float64
}

// timeCollectives has all ranks work at once, as they do in a run, and notes the slowest.
func timeCollectives(j *job.Job, quick bool) (timing, error) {
	// The gradients of the benchmark's model, and what fills a link for long enough to time it.
	sumBytes, linkBytes := 52<<20, 128<<20
	if j.DeviceInfo().Attached == nil {
		linkBytes = 16 << 20
	}
	if quick {
		sumBytes, linkBytes = 1<<20, 1<<20
	}
	var noting sync.Mutex
	own := timing{AllReduceBytes: sumBytes, Links: slices.Repeat([]float64{math.Inf(1)}, j.Machines())}
	err := j.EachRank(func(rank job.Rank, opened *undo.Stack) error {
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
		noting.Lock()
		defer noting.Unlock()
		own.AllReduceSeconds = max(own.AllReduceSeconds, sum)
		for peer, rate := range links {
			own.Links[peer] = min(own.Links[peer], rate)
		}
		return err
	})
	return own, err
}

// stopwatch times one rank's collectives.
type stopwatch struct {
	q     device.Queue
	arena *device.Arena
}

func (s stopwatch) zeros(bytes int) device.Buffer {
	buffer := s.arena.Alloc(bytes)
	s.q.Zero(buffer)
	return buffer
}

// best returns the seconds of the quickest of a few calls. The first also waits for the peers to arrive.
func (s stopwatch) best(call func() error) (float64, error) {
	least := math.Inf(1)
	for range 4 {
		began := time.Now()
		s.q.Fail(call())
		if err := s.q.Sync(); err != nil {
			return 0, err
		}
		least = min(least, time.Since(began).Seconds())
	}
	return least, nil
}

func (s stopwatch) allReduce(world dist.Communicator, bytes int) (float64, error) {
	values := s.zeros(bytes)
	return s.best(func() error { return world.AllReduce(s.q, values) })
}

// links returns the bytes a second to each other machine of a rail, while as many come back.
// In each round the machines pair up anew, so the rounds grow with the machines and not with the links.
func (s stopwatch) links(rail dist.Communicator, bytes int) ([]float64, error) {
	if rail == nil {
		return nil, nil
	}
	leaving, arriving := s.zeros(bytes), s.zeros(bytes)
	size := rail.Size()
	rates := make([]float64, size)
	for round := range size {
		peer := (round + size - rail.Rank()) % size
		send, receive := make([]device.Buffer, size), make([]device.Buffer, size)
		if peer != rail.Rank() {
			send[peer], receive[peer] = leaving, arriving
		}
		seconds, err := s.best(func() error { return rail.AllToAll(s.q, receive, send) })
		if err != nil {
			return nil, err
		}
		rates[peer] = float64(bytes) / seconds
	}
	return rates, nil
}
