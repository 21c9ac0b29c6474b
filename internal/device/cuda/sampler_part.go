//go:build gpu

package cuda

// #include "kernels/lists.h"
import "C"

import (
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/device"
)

var indexAnswersKernel = newKernel("sample", "index_answers")

// part has each node's neighbours drawn by the GPU of the machine that owns it, with the asker's key, so a batch is
// the same as from a whole graph. The answers are then a small graph, of which the sampler keeps every edge.
//
// A hop is one question and one answer for all batches and relations, and the host sees only their lengths.
// A draw is one batch's along one relation, and an answer has two lists for each: the edges before each node, and the
// edges' sources. As both ends can guess the room for those, only a wide hop first swaps their numbers.
type part struct {
	rail      device.Rail
	frontiers []device.Ints // by batch, then type
	keys      []philox.Key  // by machine, then batch
	asked     *device.Asked

	served, got answers
	// edgesBefore is counted before the served answers have their room, and is then copied into it.
	edgesBefore   device.Ints
	receive, send []device.Buffer
	indexing      jobs[C.AnswerJob]
	// answered has the Neighbours in got.messages of each draw's nodes, in the order of their owners.
	answered []device.Buffer
}

// answers are those for, or from, every machine.
type answers struct {
	messages device.Ints
	// edges lays out messages by machine. Each has the sources of every draw, and then one more list: the edges
	// before each node, which nodes lays out by draw.
	edges, nodes device.Counts
}

// edgesBefore is the last list of a machine's message.
func (a *answers) edgesBefore(machine int) device.Ints {
	return a.messages.Slice(a.edges.Span(machine, a.nodes.Lists))
}

// NewPartSampler implements device.SamplerMaker.
func (q *Queue) NewPartSampler(sampling device.Sampling, relations []device.Adjacency, rail device.Rail) (device.Sampler, error) {
	return q.newSampler(sampling, relations, &part{rail: rail})
}

// frontierOf is the list of the question that a draw expands.
func (s *sampler) frontierOf(draw int) int {
	return draw/len(s.relations)*len(s.Schema.Types) + s.Schema.Relations[draw%len(s.relations)].Dst
}

// draw has a hop's neighbours drawn, and draws those that the other machines ask for.
func (p *part) draw(s *sampler, hop int) error {
	if err := p.ask(s, hop); err != nil {
		return err
	}
	totals := p.count(s, hop)
	if err := p.makeRoom(s, hop, totals); err != nil {
		return err
	}
	s.draws.items = 0
	served, draws := &p.served, p.served.nodes.Lists
	for job := range s.draws.list {
		s.drawInto(job, served.messages.Slice(served.edges.Span(job/draws, job%draws)))
	}
	s.draws.run(s.queue, drawNeighboursKernel, C.LIST_THREADS)
	for machine := range p.asked.Machines {
		s.queue.addCopy(served.edgesBefore(machine), p.edgesBefore.Slice(served.nodes.Share(machine)))
	}
	s.queue.runCopies()
	p.receive, p.send = p.got.edges.AppendShares(p.receive[:0], p.got.messages), served.edges.AppendShares(p.send[:0], served.messages)
	if err := p.rail.Swap(p.receive, p.send); err != nil {
		return err
	}
	p.index(s)
	return nil
}

// ask sends the frontiers to their owners, and with the first the batches' keys.
func (p *part) ask(s *sampler, hop int) (err error) {
	var keys []int32
	p.frontiers = p.frontiers[:0]
	for b := range s.batches {
		for t := range s.Schema.Types {
			frontier := s.batches[b].types[t].frontier()
			if !slices.ContainsFunc(s.Schema.Relations, func(r graph.Relation) bool { return r.Dst == t }) {
				frontier.Len = 0
			}
			p.frontiers = append(p.frontiers, frontier)
		}
		if hop == 0 {
			keys = append(keys, int32(s.batches[b].key), int32(s.batches[b].key>>32))
		}
	}
	p.asked, err = p.rail.Ask(p.frontiers, keys)
	if err != nil || hop > 0 {
		return err
	}
	p.keys = p.keys[:0]
	for _, notes := range p.asked.Notes {
		for halves := range slices.Chunk(notes, 2) {
			p.keys = append(p.keys, philox.Key(uint32(halves[0]))|philox.Key(uint32(halves[1]))<<32)
		}
	}
	return nil
}

// count finds how many edges each node that is asked for will give, and returns the total of each machine's draws.
func (p *part) count(s *sampler, hop int) (totals device.Ints) {
	q, asked, draws := s.queue, p.asked, len(s.batches)*len(s.relations)
	p.served.nodes.Lay(asked.Machines, draws, func(machine, draw int) int { return asked.Received.Of(machine, s.frontierOf(draw)) + 1 })
	p.got.nodes.Lay(asked.Machines, draws, func(machine, draw int) int { return asked.Sent.Of(machine, s.frontierOf(draw)) + 1 })
	p.edgesBefore = q.scratch.Ints(p.served.nodes.Total())
	totals = q.scratch.Ints(asked.Machines * draws)
	s.draws.clear()
	for job := range totals.Len {
		machine, draw := job/draws, job%draws
		from, to := asked.Received.Span(machine, s.frontierOf(draw))
		key, edgesBefore := p.keys[job/len(s.relations)], p.edgesBefore.Slice(p.served.nodes.Span(machine, draw))
		s.draws.add(s.drawJob(hop, draw%len(s.relations), key, asked.IDs.Slice(from, to), asked.Rows.Slice(from, to), edgesBefore), to-from)
		q.addScan(edgesBefore, totals.Slice(job, job+1))
	}
	s.draws.run(q, countNeighboursKernel, C.LIST_THREADS)
	q.runScans()
	return totals
}

func (p *part) makeRoom(s *sampler, hop int, totals device.Ints) (err error) {
	var known [2][]int32
	if s.isWide(hop) {
		known, err = p.swapTotals(s, totals)
		if err != nil {
			return err
		}
	}
	draws, largest := p.served.nodes.Lists, 0
	for i, a := range [...]*answers{&p.served, &p.got} {
		a.edges.Lay(p.asked.Machines, draws+1, func(machine, draw int) int {
			if draw == draws {
				from, to := a.nodes.Share(machine)
				return to - from
			}
			room := (a.nodes.Of(machine, draw) - 1) * s.FanOut[hop]
			if s.isWide(hop) {
				room = int(known[i][machine*draws+draw])
			}
			largest = max(largest, room)
			return room
		})
	}
	if err := s.checkRoom(largest); err != nil {
		return err
	}
	p.served.messages, p.got.messages = s.queue.scratch.Ints(p.served.edges.Total()), s.queue.scratch.Ints(p.got.edges.Total())
	return nil
}

// swapTotals waits for the numbers of the edges that this machine will send, and receive.
func (p *part) swapTotals(s *sampler, totals device.Ints) ([2][]int32, error) {
	q, draws := s.queue, p.served.nodes.Lists
	theirs := q.scratch.Ints(totals.Len)
	p.receive, p.send = p.receive[:0], p.send[:0]
	for from := 0; from < totals.Len; from += draws {
		p.receive = append(p.receive, theirs.Slice(from, from+draws).Buffer())
		p.send = append(p.send, totals.Slice(from, from+draws).Buffer())
	}
	if err := p.rail.Swap(p.receive, p.send); err != nil {
		return [2][]int32{}, err
	}
	sent, received := s.pinned.Ints(totals.Len), s.pinned.Ints(totals.Len)
	q.Transfer(sent.Buffer(), totals.Buffer())
	q.Transfer(received.Buffer(), theirs.Buffer())
	if err := q.Sync(); err != nil {
		return [2][]int32{}, err
	}
	return [2][]int32{sent.Values(), received.Values()}, nil
}

// index finds each node's edges among those that have arrived.
func (p *part) index(s *sampler) {
	p.indexing.clear()
	p.answered = p.answered[:0]
	for draw := range p.got.nodes.Lists {
		answered := s.queue.scratch.Alloc(p.frontiers[s.frontierOf(draw)].Len * C.sizeof_Neighbours)
		p.answered = append(p.answered, answered)
		for machine := range p.asked.Machines {
			first, _ := p.got.edges.Span(machine, draw)
			start, _ := p.got.nodes.Share(machine)
			from, to := p.got.nodes.Span(machine, draw)
			count := to - from - 1
			p.indexing.add(C.AnswerJob{
				edges_before: pointer(p.got.edgesBefore(machine).Slice(from-start, to-start)),
				answered:     (*C.Neighbours)(answered.Ptr), first: C.longlong(first), count: C.int(count),
			}, count)
			answered = answered.Slice(count*C.sizeof_Neighbours, answered.Size)
		}
	}
	p.indexing.run(s.queue, indexAnswersKernel, C.LIST_THREADS)
}

// answer has a job take its edges from what has arrived.
func (p *part) answer(s *sampler, job *C.DrawJob, b, r int) {
	draw := b*len(s.relations) + r
	job.answered, job.rows = (*C.Neighbours)(p.answered[draw].Ptr), pointer(p.asked.Places[s.frontierOf(draw)])
	job.sources, job.fan_out = C.Shards{start: p.got.messages.Ptr}, -1
}
