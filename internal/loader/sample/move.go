package sample

import (
	"iter"

	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/device"
)

// Lists yields the lists that define a subgraph, in a fixed order.
func Lists(s *device.Subgraph) iter.Seq[*device.Ints] {
	return func(yield func(*device.Ints) bool) {
		for t := range s.Nodes {
			if !yield(&s.Nodes[t].IDs) {
				return
			}
		}
		for r := range s.Blocks {
			if b := &s.Blocks[r]; !yield(&b.Dsts) || !yield(&b.Offsets) || !yield(&b.Src) || !yield(&b.Sources) {
				return
			}
		}
	}
}

// Packed yields all of a subgraph's lists, the optional ones too, each with its offset in the packed form:
// the lists end to end, on 16-byte boundaries.
func Packed(s *device.Subgraph) iter.Seq2[int, *device.Ints] {
	return func(yield func(int, *device.Ints) bool) {
		at := 0
		next := func(list *device.Ints) bool {
			at += padded(list)
			return yield(at-padded(list), list)
		}
		for list := range Lists(s) {
			if !next(list) {
				return
			}
		}
		for t := range s.Nodes {
			if derived := &s.Nodes[t].Derived; derived.Len > 0 && !next(derived) {
				return
			}
		}
		for r := range s.Blocks {
			if t := &s.Blocks[r].BySource; t.Offsets.Len > 0 && (!next(&t.Offsets) || !next(&t.Edges) || !next(&t.Dst)) {
				return
			}
		}
	}
}

func padded(list *device.Ints) int { return (4*list.Len + 15) &^ 15 }

// Bytes is the size of a subgraph's packed form.
func Bytes(s *device.Subgraph) (bytes int) {
	for _, list := range Packed(s) {
		bytes += padded(list)
	}
	return bytes
}

// View makes into a subgraph with from's counts, whose lists are those of a packed form.
func View(into, from *device.Subgraph, packed device.Buffer) {
	CopyCounts(into, from)
	for at, list := range Packed(into) {
		*list = packed.Slice(at, at+4*list.Len).Ints()
	}
}

// CopyCounts makes into a copy of from that shares its lists, but not its counts. The two may be one.
func CopyCounts(into, from *device.Subgraph) {
	into.Nodes, into.Blocks = reuse.Resized(into.Nodes, len(from.Nodes)), reuse.Resized(into.Blocks, len(from.Blocks))
	for t, nodes := range from.Nodes {
		nodes.Within = append(into.Nodes[t].Within[:0], nodes.Within...)
		into.Nodes[t] = nodes
	}
	for r, b := range from.Blocks {
		b.Within = append(into.Blocks[r].Within[:0], b.Within...)
		into.Blocks[r] = b
	}
}

// Mover copies subgraphs to, from and within a queue's device. A subgraph crosses a link packed, in one transfer.
type Mover struct {
	queue            device.Queue
	sharesHostMemory bool
	staging, packing *device.Arena
	copies           []device.ListCopy
}

// NewMover returns a mover, to be closed before its queue.
func NewMover(d device.Device, q device.Queue) *Mover {
	return &Mover{
		queue: q, sharesHostMemory: d.Info().SharesHostMemory,
		staging: device.NewArena(d, q, device.Pinned), packing: device.NewArena(d, q, device.Local),
	}
}

// Close frees the mover's memory.
func (m *Mover) Close() error {
	err := m.queue.Sync()
	m.staging.Close()
	m.packing.Close()
	return err
}

// Upload copies a subgraph from any host memory into the arena.
func (m *Mover) Upload(into, from *device.Subgraph, arena *device.Arena) error {
	m.staging.Reset()
	target := arena.Alloc(Bytes(from))
	staged := m.staging.Staging(target)
	if err := m.queue.Sync(); err != nil { // also frees the staging memory of the last transfer
		return err
	}
	for at, list := range Packed(from) {
		copy(staged.Bytes()[at:], list.Buffer().Bytes())
	}
	m.queue.Transfer(target, staged)
	View(into, from, target)
	return nil
}

// Copy packs a subgraph of the device into so many Bytes of its Local memory.
func (m *Mover) Copy(into, from *device.Subgraph, target device.Buffer) {
	m.copies = m.copies[:0]
	for at, list := range Packed(from) {
		m.copies = append(m.copies, device.ListCopy{To: target.Slice(at, at+4*list.Len).Ints(), From: *list})
	}
	device.CopyLists(m.queue, m.copies)
	View(into, from, target)
}

// Send is Copy to Pinned memory, or to another device's.
func (m *Mover) Send(into, from *device.Subgraph, target device.Buffer) {
	m.packing.Reset()
	packed := m.packing.Alloc(target.Size)
	m.Copy(into, from, packed)
	m.queue.Transfer(target, packed)
	View(into, into, target)
}

// Expose makes a subgraph on the device readable by the host, once the queue has done its work. If that takes a copy, it
// returns the packed form, in the Pinned arena.
func (m *Mover) Expose(into, from *device.Subgraph, pinned *device.Arena) (packed device.Buffer) {
	if m.sharesHostMemory {
		CopyCounts(into, from)
		return packed
	}
	packed = pinned.Alloc(Bytes(from))
	m.Send(into, from, packed)
	return packed
}

// Download makes a subgraph on the device readable by the host, until the mover's next call.
func (m *Mover) Download(into, from *device.Subgraph) error {
	m.staging.Reset()
	m.Expose(into, from, m.staging)
	return m.queue.Sync()
}
