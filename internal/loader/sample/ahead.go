package sample

import (
	"errors"
	"slices"
	"sync"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/device"
)

// SideBySide is the most batches that Ahead works on at a time.
const SideBySide = 2

// Ahead is a device.Sampler for edges that are all in this process. It samples successive batches side by
// side, and goes on between calls: numbering one batch's nodes keeps few threads busy.
type Ahead struct{ workers []worker }

// worker samples one batch in the background.
type worker struct {
	sampler *Sampler
	working sync.WaitGroup
	// request is the one whose subgraph is, or will be, in result, if the worker is busy.
	request device.Request
	busy    bool
	result  *device.Subgraph
	err     error
}

// NewAhead returns a sampler whose subgraphs go to the queue's device.
func NewAhead(d device.Device, q device.Queue, s device.Sampling, edges []graph.CSC, threads int) *Ahead {
	threads = parallel.Threads(threads)
	return newAhead(d, q, s, Local{Edges: edges, Threads: threads}, threads)
}

// NewAheadByTime is NewAhead for a Dated graph.
func NewAheadByTime(d device.Device, q device.Queue, s device.Sampling, timeline *graph.Timeline, counts bool, threads int) *Ahead {
	threads = parallel.Threads(threads)
	return newAhead(d, q, s, &Dated{Timeline: timeline, Counts: counts, Threads: threads}, threads)
}

func newAhead(d device.Device, q device.Queue, s device.Sampling, g Graph, threads int) *Ahead {
	a := &Ahead{workers: make([]worker, min(SideBySide, threads))}
	for i := range a.workers {
		a.workers[i].sampler = New(d, q, s, g, threads)
	}
	return a
}

// Sample implements device.Sampler.
func (a *Ahead) Sample(requests []device.Request, into []device.Subgraph, arena *device.Arena) error {
	for i := range into {
		a.begin(requests[i:])
		if err := a.workerOn(requests[i]).deliver(&into[i], arena); err != nil {
			return err
		}
	}
	a.begin(requests[len(into):])
	return nil
}

// begin sees to it that each of the first requests has a worker.
func (a *Ahead) begin(requests []device.Request) {
	requests = requests[:min(len(requests), len(a.workers))]
	for _, request := range requests {
		for i := 0; a.workerOn(request) == nil; i++ {
			if w := &a.workers[i]; !slices.ContainsFunc(requests, w.has) {
				w.start(request)
			}
		}
	}
}

func (a *Ahead) workerOn(request device.Request) *worker {
	for i := range a.workers {
		if a.workers[i].has(request) {
			return &a.workers[i]
		}
	}
	return nil
}

// WorkBytes implements device.Sampler. The workers' memory does not grow with the batches of a call.
func (a *Ahead) WorkBytes() int { return 0 }

// Close implements device.Sampler.
func (a *Ahead) Close() (err error) {
	for i := range a.workers {
		a.workers[i].working.Wait()
		err = errors.Join(err, a.workers[i].sampler.Close())
	}
	return err
}

func (w *worker) has(request device.Request) bool {
	return w.busy && w.request.Key == request.Key && slices.Equal(w.request.Seeds, request.Seeds) && slices.Equal(w.request.Groups, request.Groups)
}

func (w *worker) start(request device.Request) {
	w.working.Wait()
	request.Seeds, request.Groups = append(w.request.Seeds[:0], request.Seeds...), append(w.request.Groups[:0], request.Groups...)
	w.busy, w.request = true, request
	w.working.Go(func() {
		defer mapfault.Begin().Catch(&w.err)
		w.result, w.err = w.sampler.onHost(w.request)
	})
}

func (w *worker) deliver(into *device.Subgraph, arena *device.Arena) error {
	w.working.Wait()
	w.busy = false
	if w.err != nil {
		return w.err
	}
	return w.sampler.mover.Upload(into, w.result, arena)
}
