// Package sample owns neighbour sampling on the host. It gives exactly the subgraphs that
// device.Sampler describes, for any number of threads and wherever the edges live.
package sample

import (
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/device"
)

// Sampler is a device.Sampler that works on the host, and uploads its result if the device is another.
// The batches of one call share each hop's call of the Graph, and so its exchanges.
type Sampler struct {
	sampling device.Sampling
	graph    Graph
	threads  int
	mover    *Mover

	batches []*growing
	draws   []Draw // by batch, then relation
	worked  int
}

// New returns a sampler whose subgraphs go to the queue's device.
func New(d device.Device, q device.Queue, s device.Sampling, g Graph, threads int) *Sampler {
	return &Sampler{sampling: s, graph: g, threads: parallel.Threads(threads), mover: NewMover(d, q)}
}

// Sample implements device.Sampler.
func (s *Sampler) Sample(requests []device.Request, into []device.Subgraph, arena *device.Arena) error {
	if err := s.grow(requests[:len(into)]); err != nil {
		return err
	}
	s.worked = 0
	for i, batch := range s.batches[:len(into)] {
		s.worked += batch.bytes()
		if err := s.mover.Upload(&into[i], batch.finish(), arena); err != nil {
			return err
		}
	}
	return nil
}

// WorkBytes implements device.Sampler.
func (s *Sampler) WorkBytes() int { return s.worked }

// Close implements device.Sampler.
func (s *Sampler) Close() error {
	for _, batch := range s.batches {
		batch.free()
	}
	return s.mover.Close()
}

// OnHost returns a subgraph in the sampler's own host memory, which lasts until the next call.
func (s *Sampler) OnHost(seeds []int32, key philox.Key) (*device.Subgraph, error) {
	return s.onHost(device.Request{Seeds: seeds, Key: key})
}

func (s *Sampler) onHost(request device.Request) (*device.Subgraph, error) {
	if err := s.grow([]device.Request{request}); err != nil {
		return nil, err
	}
	return s.batches[0].finish(), nil
}

func (s *Sampler) grow(requests []device.Request) error {
	for len(s.batches) < len(requests) {
		s.batches = append(s.batches, newGrowing(s.sampling, s.graph, s.threads))
	}
	batches, relations := s.batches[:len(requests)], len(s.sampling.Schema.Relations)
	s.draws = reuse.Resized(s.draws, len(batches)*relations)
	for i, batch := range batches {
		if err := batch.start(requests[i].Seeds, requests[i].Groups); err != nil {
			return err
		}
	}
	for hop := range s.sampling.FanOut {
		for i, batch := range batches {
			batch.ask(s.draws[i*relations:][:relations], hop, requests[i].Key)
		}
		if err := s.graph.Draw(s.draws); err != nil {
			return err
		}
		for _, batch := range batches {
			if err := batch.add(hop); err != nil {
				return err
			}
		}
	}
	return nil
}
