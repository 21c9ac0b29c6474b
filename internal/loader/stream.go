package loader

import (
	"iter"
	"time"

	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/sample"
)

// Stream is the batches of one schedule.
type Stream struct {
	Schedule
	// PausesAfter, if set, tells after which batches another loop will run. None is loaded beyond those in advance,
	// since that work would be lost. It must answer alike on all ranks.
	PausesAfter func(index int) bool

	loader *Loader
	// buffer is nil if the stream has none, and while a loop has taken it.
	buffer *buffer
}

// Stream returns a schedule's batches, which are the same with any Buffering.
func (l *Loader) Stream(schedule Schedule, buffering Buffering) (*Stream, error) {
	s := &Stream{Schedule: schedule, loader: l}
	if buffering.Batches > 0 {
		var err error
		s.buffer, err = newBuffer(l, buffering)
		if err != nil {
			return nil, err
		}
		l.buffers = append(l.buffers, s.buffer)
	}
	return s, nil
}

// Batches yields batches from to end, or an error.
// A loop that stops early still lets the batches ahead finish, as other ranks may be a part of them.
//
// Another loop may run inside it, as an evaluation does. That one takes over the memory of this loop's batches:
// the batch in use is then no longer valid, and those ahead are loaded again.
func (s *Stream) Batches(from, end int) iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		p := s.begin(from, end)
		defer p.finish()
		for p.taken < end {
			p.askAhead()
			b := p.place(p.taken)
			p.taken++
			if err := b.wait(); !yield(b, err) || err != nil {
				return
			}
			b.freed = s.loader.Consumer.Mark()
		}
	}
}

// loop is one run through a stream's batches. Those from taken to asked are with the loader's goroutine.
type loop struct {
	stream *Stream
	loader *Loader
	// outer is the loop that this one runs in, or nil.
	outer             *loop
	taken, asked, end int

	// The rest belongs to the loader's goroutine, while it has any batch.
	buffer   *buffer
	upcoming upcoming
	single   [1]device.Subgraph
}

func (s *Stream) begin(from, end int) *loop {
	p := &loop{
		stream: s, loader: s.loader, outer: s.loader.running, taken: from, asked: from, end: end,
		buffer: s.buffer, upcoming: upcoming{schedule: s.Schedule, first: from},
	}
	if p.outer != nil {
		p.outer.vacate()
	}
	s.buffer, s.loader.running = nil, p
	return p
}

func (p *loop) place(index int) *Batch { return p.loader.ring[index%len(p.loader.ring)] }

// askAhead has a batch prepared in each free place, once the work that read its last content is done.
func (p *loop) askAhead() {
	l, pauses := p.loader, p.stream.PausesAfter
	for ; p.asked < min(p.end, p.taken+len(l.ring)); p.asked++ {
		if p.asked > p.taken && pauses != nil && pauses(p.asked-1) {
			return
		}
		b := p.place(p.asked)
		b.Index = p.asked
		l.jobs <- func() {
			if l.failure == nil {
				l.failure = p.prepare(b)
			}
			b.launched <- l.failure
		}
	}
}

// vacate drops the batches ahead, and waits until nothing uses the memory of any batch.
func (p *loop) vacate() {
	// These errors are sticky, and reported by whoever next needs the loader or the consumer.
	for index := p.taken; index < p.asked; index++ {
		_ = p.place(index).wait()
	}
	_ = p.loader.Consumer.Sync()
	for _, b := range p.loader.ring {
		b.freed = nil
	}
	p.asked, p.upcoming = p.taken, upcoming{schedule: p.stream.Schedule, first: p.taken}
}

func (p *loop) finish() {
	p.vacate()
	p.loader.running = p.outer
	if p.buffer != nil {
		p.buffer.empty()
		p.stream.buffer = p.buffer
	}
}

func (p *loop) prepare(b *Batch) (err error) {
	defer mapfault.Begin().Catch(&err)
	if b.freed != nil {
		if err := b.freed.Wait(); err != nil {
			return err
		}
	}
	if p.loader.Prepared != nil {
		defer p.loader.Prepared(time.Now())
	}
	for _, arena := range b.arenas() {
		arena.Reset()
	}
	p.upcoming.dropBefore(b.Index)
	b.Seeds, b.Global = append(b.Seeds[:0], p.upcoming.span(b.Index, b.Index+1)[0].Seeds...), p.stream.Global(b.Index)
	if err := p.subgraph(b); err != nil {
		return err
	}
	return p.loader.complete(b)
}

func (p *loop) subgraph(b *Batch) error {
	if p.buffer != nil {
		return p.buffer.give(b, p)
	}
	p.single[0] = b.Subgraph
	err := p.sample(b.Index, p.single[:], b.lists)
	b.Subgraph = p.single[0]
	return err
}

// sample gives the subgraphs of the batches from first on, and tells the sampler which follow.
func (p *loop) sample(first int, into []device.Subgraph, arena *device.Arena) error {
	requests := p.upcoming.span(first, min(p.end, first+len(into)+sample.SideBySide))
	return p.loader.sample(requests, into, arena, p.stream.Training)
}

// upcoming holds the requests of the batches from first on, so that each batch's seeds are worked out once.
type upcoming struct {
	schedule Schedule
	first    int
	requests []device.Request
	// spare is the memory of seeds that have been dropped.
	spare [][]int32
}

func (u *upcoming) span(from, to int) []device.Request {
	for index := u.first + len(u.requests); index < to; index++ {
		var room []int32
		if last := len(u.spare) - 1; last >= 0 {
			room, u.spare = u.spare[last], u.spare[:last]
		}
		seeds, _ := u.schedule.Slice(index, room)
		u.requests = append(u.requests, device.Request{Seeds: seeds, Key: u.schedule.Key(index), Groups: u.schedule.Groups})
	}
	return u.requests[from-u.first : to-u.first]
}

func (u *upcoming) dropBefore(index int) {
	for ; u.first < index; u.first++ {
		u.spare, u.requests = append(u.spare, u.requests[0].Seeds), u.requests[1:]
	}
}
