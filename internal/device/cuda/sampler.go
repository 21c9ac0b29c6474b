//go:build gpu

package cuda

// #include "kernels/lists.h"
import "C"

import (
	"errors"
	"fmt"

	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/device"
)

var (
	countNeighboursKernel  = newKernel("sample", "count_neighbours")
	drawNeighboursKernel   = newKernel("sample", "draw_neighbours")
	listDestinationsKernel = newKernel("sample", "list_destinations")
)

// sampler works in the queue's scratch with lists of guessed length, whose unused places are holes,
// and waits once a hop for the true lengths. At the end it copies the lists to the batch.
// Each of its launches has the jobs of all the batches of a call.
type sampler struct {
	device.Sampling
	queue     *Queue
	relations []edgeLists
	// part is nil if relations are the whole graph.
	part *part
	// lasting holds the addresses of the shards.
	lasting *device.Arena
	// pinned carries the seeds to the GPU, and the lengths back.
	pinned *device.Arena

	batches      []growing
	draws        jobs[C.DrawJob]
	destinations jobs[C.DestinationsJob]
	worked       int
}

// edgeLists is a device.Adjacency as kernels take it.
type edgeLists struct{ offsets, sources C.Shards }

// length is a number that the GPU writes to pinned memory, to be read after a Sync that succeeded.
type length struct{ device.Ints }

func (l length) value() int { return int(l.Values()[0]) }

func (s *sampler) newLength() length { return length{s.pinned.Ints(1)} }

// NewSampler implements device.SamplerMaker.
func (q *Queue) NewSampler(sampling device.Sampling, relations []device.Adjacency) (device.Sampler, error) {
	return q.newSampler(sampling, relations, nil)
}

func (q *Queue) newSampler(sampling device.Sampling, relations []device.Adjacency, part *part) (device.Sampler, error) {
	if len(sampling.FanOut) == 0 {
		return nil, errors.New("cuda: sampling needs at least one hop")
	}
	s := &sampler{
		Sampling: sampling, queue: q, part: part,
		lasting: device.NewArena(q.device, q, device.Local), pinned: device.NewArena(q.device, q, device.Pinned),
	}
	for _, lists := range relations {
		offsets, sources := q.shardsForKernel(lists.Offsets, 8, s.lasting), q.shardsForKernel(lists.Sources, 4, s.lasting)
		s.relations = append(s.relations, edgeLists{offsets, sources})
	}
	if err := q.failure(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Sample implements device.Sampler.
func (s *sampler) Sample(requests []device.Request, into []device.Subgraph, arena *device.Arena) error {
	q := s.queue
	if err := s.start(requests[:len(into)], into); err != nil {
		return err
	}
	for hop := range s.FanOut {
		if err := s.expand(hop); err != nil {
			return err
		}
	}
	s.destinations.clear()
	for b := range s.batches {
		s.batches[b].deliver(arena)
	}
	q.runCopies()
	s.destinations.run(q, listDestinationsKernel, C.LIST_THREADS)
	s.worked = q.scratch.Used()
	return q.failure()
}

// WorkBytes implements device.Sampler.
func (s *sampler) WorkBytes() int { return s.worked }

// start brings the seeds to the GPU.
func (s *sampler) start(requests []device.Request, into []device.Subgraph) error {
	q, count := s.queue, 0
	q.scratch.Reset()
	s.pinned.Reset()
	for _, request := range requests {
		count += len(request.Seeds)
	}
	staged, seeds := s.pinned.Ints(count), q.scratch.Ints(count)
	if err := q.failure(); err != nil {
		return err
	}
	s.batches = reuse.Resized(s.batches, len(requests))
	at := 0
	for b, request := range requests {
		s.batches[b].start(s, request.Key, seeds.Slice(at, at+len(request.Seeds)), &into[b])
		at += copy(staged.Values()[at:], request.Seeds)
	}
	q.Transfer(seeds.Buffer(), staged.Buffer())
	return nil
}

// expand does one hop, and waits for it.
func (s *sampler) expand(hop int) error {
	q := s.queue
	if s.part != nil {
		if err := s.part.draw(s, hop); err != nil {
			return err
		}
	}
	s.draws.clear()
	for b := range s.batches {
		for r := range s.relations {
			job := s.batches[b].expansionJob(hop, r)
			if s.part != nil {
				s.part.answer(s, &job, b, r)
			}
			s.draws.add(job, int(job.count))
		}
	}
	s.draws.run(q, countNeighboursKernel, C.LIST_THREADS)
	q.runScans()
	if err := s.drawNeighbours(hop); err != nil {
		return err
	}
	s.each(func(g *growing) { g.numberNodes(hop) })
	q.runUniques()
	if s.Renumbers(hop) {
		s.each((*growing).restoreIDs)
		q.runCopies()
	}
	if hop == len(s.FanOut)-1 && q.failure() == nil {
		s.each((*growing).numberSources)
		q.runUniques()
		s.each((*growing).countSources)
		q.runCopies()
	}
	if err := q.Sync(); err != nil {
		return err
	}
	s.each((*growing).advance)
	return nil
}

func (s *sampler) each(do func(*growing)) {
	for b := range s.batches {
		do(&s.batches[b])
	}
}

// drawJob counts, and later draws, the neighbours of some nodes in this GPU's graph.
func (s *sampler) drawJob(hop, r int, key philox.Key, ids, rows, edgesBefore device.Ints) C.DrawJob {
	return C.DrawJob{
		offsets: s.relations[r].offsets, sources: s.relations[r].sources,
		key: C.ulonglong(key.Sub(hop, r)), fan_out: C.int(min(s.FanOut[hop], maxListLength+1)),
		frontier: pointer(ids), rows: pointer(rows), count: C.int(ids.Len), edges_before: pointer(edgesBefore),
		neighbours: (*C.Neighbours)(s.queue.scratch.Alloc(ids.Len * C.sizeof_Neighbours).Ptr),
	}
}

func (s *sampler) isWide(hop int) bool { return s.FanOut[hop] < 0 || s.FanOut[hop] > widestGuess }

func (s *sampler) drawNeighbours(hop int) error {
	if s.isWide(hop) {
		if err := s.queue.Sync(); err != nil {
			return err
		}
	}
	s.draws.items = 0
	for b := range s.batches {
		g := &s.batches[b]
		if err := g.makeRoom(hop); err != nil {
			return err
		}
		for r, relation := range s.Schema.Relations {
			e := &g.hops[hop][r]
			s.drawInto(b*len(s.relations)+r, g.types[relation.Src].candidates.Slice(e.from, e.from+e.room))
		}
	}
	s.draws.run(s.queue, drawNeighboursKernel, C.LIST_THREADS)
	return nil
}

// drawInto gives a job, which has counted, the room for its edges.
func (s *sampler) drawInto(job int, room device.Ints) {
	s.draws.list[job].drawn, s.draws.list[job].room = pointer(room), C.int(room.Len)
	s.draws.items = max(s.draws.items, room.Len)
}

func (s *sampler) checkRoom(edges int) error {
	if edges <= maxListLength {
		return nil
	}
	return errors.Join(s.queue.Sync(), fmt.Errorf("a batch may have %d edges on a GPU, and this one needs room for %d or more; "+
		"lower --fan_out or the batch size", maxListLength, edges))
}

// Close implements device.Sampler. No work that Sample leaves on the queue uses its memory.
func (s *sampler) Close() error {
	s.pinned.Close()
	s.lasting.Close()
	return nil
}
