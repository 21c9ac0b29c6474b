package loader

import (
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/sample"
)

// Buffering says how many batches to sample in one call, and where to hold them until they are used.
// Its zero value samples each batch when it is needed.
type Buffering struct {
	Batches int
	// Folder takes the batches, in a file without a name. If it is empty they stay in the device's memory,
	// and go to the host's once a GPU's Room is full.
	Folder string
	// Bytes, if positive, ends a call early rather than hold more. A call holds at least one batch.
	Bytes int64
	// Room is the device's memory for sampling batches together, and as much again for holding them.
	Room int
	// Least returns the least count of any rank. It is needed where sampling is an exchange between
	// ranks, which must then sample equally many batches together.
	Least func(count int) (int, error)
}

// mostTogether bounds a round: beyond it, sharing launches and exchanges saves nothing more.
const mostTogether = 64

// buffer samples ahead. A call is made of rounds, whose batches share their launches and exchanges;
// it takes more than one only where memory is short, or the size of a batch is not known yet.
type buffer struct {
	Buffering
	loader *Loader
	// arena is sampled into, and keeps the batches that stay on the device.
	arena *device.Arena
	spill *spill

	// held are the batches from first on, and places says where those are that have left the arena.
	first  int
	held   []device.Subgraph
	places []spilled
	// bytes is the size of the held batches, and kept that of those in the arena.
	bytes, kept int

	// largest and work are the most that one batch has taken, and taken to sample. A short batch
	// does not tell, so they are known after a whole one.
	largest, work int
	known         bool
}

func newBuffer(l *Loader, buffering Buffering) (*buffer, error) {
	spill, err := newSpill(l, buffering.Folder)
	if err != nil {
		return nil, err
	}
	return &buffer{Buffering: buffering, loader: l, spill: spill, arena: device.NewArena(l.Device, l.SamplerQueue, device.Local)}, nil
}

// give sets the subgraph of a loop's next batch.
func (f *buffer) give(b *Batch, p *loop) error {
	if b.Index < f.first || b.Index >= f.first+len(f.held) {
		if err := f.fill(b.Index, p); err != nil {
			return err
		}
	}
	held, place, next := &f.held[b.Index-f.first], f.places[b.Index-f.first], f.first+len(f.held)
	switch {
	case place.gone:
		return f.spill.bringBack(b, held, place)
	case next < p.end && next-b.Index <= f.loader.Ahead: // still in use when the next call overwrites it
		f.loader.mover.Copy(&b.Subgraph, held, b.lists.Alloc(sample.Bytes(held)))
	default:
		sample.CopyCounts(&b.Subgraph, held)
	}
	return nil
}

func (f *buffer) empty() {
	f.arena.Reset()
	f.spill.reset()
	f.first, f.held, f.places, f.bytes, f.kept = 0, f.held[:0], f.places[:0], 0, 0
}

func (f *buffer) fill(first int, p *loop) error {
	f.empty()
	f.first = first
	for wanted := min(f.Batches, p.end-first); len(f.held) < wanted; {
		count, err := f.nextRound(wanted - len(f.held))
		if err != nil || count == 0 {
			return err
		}
		if err := f.sampleRound(count, p); err != nil {
			return err
		}
	}
	return nil
}

// nextRound is how many batches to sample together, or 0 if the buffer is full.
func (f *buffer) nextRound(wanted int) (int, error) {
	count := 1
	if f.known {
		count = max(1, min(wanted, mostTogether, f.Room/(f.largest+f.work)))
	}
	if f.Bytes > 0 && f.largest > 0 {
		// The batches' sizes are not known yet, so leave room for ones well above the largest.
		count = min(count, max(0, int(f.Bytes)-f.bytes)/(2*f.largest))
	}
	if len(f.held) == 0 {
		count = max(1, count)
	}
	if f.Least != nil {
		return f.Least(count)
	}
	return count, nil
}

func (f *buffer) sampleRound(count int, p *loop) error {
	before, level := len(f.held), f.arena.Mark()
	f.held, f.places = reuse.Resized(f.held, before+count), reuse.Resized(f.places, before+count)
	round, places := f.held[before:], f.places[before:]
	clear(places)
	if err := p.sample(f.first+before, round, f.arena); err != nil {
		return err
	}
	bytes := 0
	for i := range round {
		size := sample.Bytes(&round[i])
		bytes, f.largest = bytes+size, max(f.largest, size)
		f.known = f.known || p.stream.Global(f.first+before+i) == p.stream.GlobalBatch()
	}
	f.bytes, f.work = f.bytes+bytes, max(f.work, f.loader.Sampler.WorkBytes()/count)
	if f.Folder == "" && (f.loader.Device.Info().SharesHostMemory || f.kept+bytes <= f.Room) {
		f.kept += bytes
		return nil
	}
	defer f.arena.Release(level)
	return f.spill.take(round, places)
}

func (f *buffer) close() error {
	f.arena.Close()
	return f.spill.close()
}
