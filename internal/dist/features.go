package dist

import (
	"time"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/feature"
)

// Features gathers rows from the machines that own them, and serves the others this machine's rows
// meanwhile. A batch's nodes are distinct, so each row travels once, in its stored precision.
//
// The rows leave in pieces, and one is sent while the next is gathered. Each piece has an equal part of every
// machine's bytes, so all links are busy. It takes the types in order, so it needs few messages: one for each type in it.
type Features struct {
	exchange *Exchange
	store    *feature.Store
	reader   *feature.Reader
	pieces   int
	sending  device.Queue
	// Pieces take turns in the two outboxes.
	outboxes [2]outbox

	asked   *device.Asked
	ids     []device.Ints
	arrived []device.Matrix // by type
	copies  []device.ListCopy
	// wanted is the rows of this machine's tables that leave, by piece and then type.
	wanted        []device.Ints
	receive, send []device.Buffer
}

type outbox struct {
	arena *device.Arena
	sent  device.Event
}

// Features returns a gatherer for tables of which the store holds this machine's rows. The reader
// is the store's, on the exchange's queue. All ranks must ask for equally many pieces.
func (x *Exchange) Features(store *feature.Store, reader *feature.Reader, pieces int) (*Features, error) {
	sending, err := x.device.NewQueue()
	if err != nil {
		return nil, err
	}
	f := &Features{exchange: x, store: store, reader: reader, pieces: pieces, sending: sending}
	for i := range f.outboxes {
		f.outboxes[i].arena = device.NewArena(x.device, x.queue, device.Local)
	}
	return f, nil
}

// Gather implements feature.Gatherer. It returns once the last piece is launched.
func (f *Features) Gather(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) (err error) {
	x := f.exchange
	f.ids, f.arrived, f.copies = f.ids[:0], f.arrived[:0], f.copies[:0]
	for t := range nodes {
		f.ids = append(f.ids, nodes[t].IDs)
	}
	f.asked, err = x.Ask(f.ids, nil)
	if err != nil {
		return err
	}
	// Rows stay in the order in which they arrive, owner by owner, and a list puts them in the batch's.
	for t, places := range f.asked.Places {
		order := arena.Ints(places.Len)
		f.copies = append(f.copies, device.ListCopy{To: order, From: places})
		f.arrived = append(f.arrived, f.matrix(arena, t, places.Len))
		rows[t] = f.arrived[t].Take(order)
	}
	f.listWanted()
	device.CopyLists(x.queue, f.copies)
	for piece := range f.pieces {
		if err := f.sendPiece(piece); err != nil {
			return err
		}
	}
	self := x.rail.Rank()
	for t := range nodes {
		if err := f.copy(f.arrivedFrom(self, t), t, f.asked.Rows.Slice(f.asked.Received.Span(self, t))); err != nil {
			return err
		}
	}
	x.queue.After(f.sending.Mark())
	return nil
}

func (f *Features) matrix(arena *device.Arena, t, rows int) device.Matrix {
	format := f.store.Format(t)
	m := arena.Matrix(format.Type, rows, format.Cols)
	m.Scale = format.Scale
	return m
}

func (f *Features) copy(dst device.Matrix, t int, rows device.Ints) error {
	if rows.Len == 0 {
		return nil
	}
	return f.reader.Copy(dst, t, rows)
}

// part is the range of a piece among the rows of one type that go to, or come from, another machine.
// This machine's own are in none.
func (f *Features) part(counts device.Counts, piece, machine, t int) (from, to int) {
	if machine == f.exchange.rail.Rank() {
		return 0, 0
	}
	before, all := 0, 0
	for other := range f.ids {
		if other == t {
			before = all
		}
		all += counts.Of(machine, other) * f.rowBytes(other)
	}
	start := func(piece int) int {
		return min(max(0, all*piece/f.pieces-before)/f.rowBytes(t), counts.Of(machine, t))
	}
	return start(piece), start(piece + 1)
}

func (f *Features) rowBytes(t int) int { return max(1, f.arrived[t].Stride*f.arrived[t].Type.Size()) }

// leaving is the rows of one type that a machine gets in a piece.
func (f *Features) leaving(piece, machine, t int) device.Ints {
	return f.asked.Rows.Slice(f.asked.Received.Span(machine, t)).Slice(f.part(f.asked.Received, piece, machine, t))
}

// arrivedFrom is the place of one machine's rows of a type.
func (f *Features) arrivedFrom(machine, t int) device.Matrix {
	from := 0
	for earlier := range machine {
		from += f.asked.Sent.Of(earlier, t)
	}
	return f.arrived[t].Slice(from, from+f.asked.Sent.Of(machine, t))
}

// listWanted joins the machines' lists, so that a piece takes one gather for each type.
func (f *Features) listWanted() {
	f.wanted = f.wanted[:0]
	free := f.exchange.local.Ints(f.asked.Rows.Len)
	for i := range f.pieces * len(f.ids) {
		count := 0
		for machine := range f.asked.Machines {
			rows := f.leaving(i/len(f.ids), machine, i%len(f.ids))
			f.copies = append(f.copies, device.ListCopy{To: free.Slice(count, count+rows.Len), From: rows})
			count += rows.Len
		}
		f.wanted, free = append(f.wanted, free.Slice(0, count)), free.Slice(count, free.Len)
	}
}

func (f *Features) sendPiece(piece int) error {
	x, box := f.exchange, &f.outboxes[piece%len(f.outboxes)]
	if piece >= len(f.outboxes) {
		x.queue.After(box.sent)
	}
	box.arena.Reset()
	f.receive, f.send = f.receive[:0], f.send[:0]
	for t, wanted := range f.wanted[piece*len(f.ids):][:len(f.ids)] {
		gathered := f.matrix(box.arena, t, wanted.Len)
		if err := f.copy(gathered, t, wanted); err != nil {
			return err
		}
		for machine := range f.asked.Machines {
			arrived, count := f.arrivedFrom(machine, t), f.leaving(piece, machine, t).Len
			f.receive = append(f.receive, arrived.Slice(f.part(f.asked.Sent, piece, machine, t)).Buffer())
			f.send, gathered = append(f.send, gathered.Slice(0, count).Buffer()), gathered.Slice(count, gathered.Rows)
		}
	}
	f.sending.After(x.queue.Mark())
	defer x.waitedSince(time.Now())
	err := x.rail.AllToAll(f.sending, f.receive, f.send)
	box.sent = f.sending.Mark()
	return err
}

// CheckServed names a row that is not finite, among those that this rank served for the last batch.
func (f *Features) CheckServed() error {
	rows := f.exchange.toHost(f.asked.Rows)
	if err := f.exchange.queue.Sync(); err != nil {
		return err
	}
	for machine := range f.asked.Machines {
		for t := range f.ids {
			if err := f.store.CheckFinite(t, rows.Slice(f.asked.Received.Span(machine, t)).Values()); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close frees the rows in transit, before the exchange is closed.
func (f *Features) Close() error {
	_ = f.exchange.queue.Sync() // its error is sticky, and the loader's to report
	err := f.sending.Close()
	for _, box := range f.outboxes {
		box.arena.Close()
	}
	return err
}
