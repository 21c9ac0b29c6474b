package feature

import (
	"slices"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
)

// slotBytes is what is gathered while the slot before is on its way to the device.
const slotBytes = 32 << 20

// hostPath brings rows that only the host can read: straight into the memory of a host device, and to
// any other through two pinned slots that take turns.
type hostPath struct {
	queue    device.Queue
	copiers  *copiers
	requests []request

	// The rest is absent on a host device. Uploads have their own queue, so that their many events
	// do not expire the caller's.
	uploads    device.Queue
	ids, space *device.Arena
	slots      [2]slot
	turn       int
}

type request struct {
	dst   device.Matrix
	table *table
	rows  device.Ints
}

type slot struct {
	buffer device.Buffer
	free   device.Event
}

// newHostPath returns a hostPath that must be closed, even with an error.
func newHostPath(d device.Device, queue device.Queue, tables []*table, threads int) (*hostPath, error) {
	readsDisk := slices.ContainsFunc(tables, (*table).readsDisk)
	s := &hostPath{queue: queue, copiers: newCopiers(threads, readsDisk, tier.Near(d))}
	if d.Info().SharesHostMemory {
		return s, nil
	}
	uploads, err := d.NewQueue()
	if err != nil {
		return s, err
	}
	s.uploads, s.ids, s.space = uploads, device.NewArena(d, queue, device.Pinned), device.NewArena(d, uploads, device.Pinned)
	size := 1
	for _, t := range tables {
		size = max(size, t.stride, min(t.bytes(), slotBytes))
	}
	for i := range s.slots {
		s.slots[i].buffer = s.space.Alloc(size)
	}
	return s, uploads.Sync()
}

// add asks for rows, which flush delivers.
func (s *hostPath) add(dst device.Matrix, t *table, rows device.Ints) {
	if rows.Len == 0 {
		return
	}
	if s.uploads != nil {
		onHost := s.ids.Ints(rows.Len)
		s.queue.Transfer(onHost.Buffer(), rows.Buffer())
		rows = onHost
	}
	s.requests = append(s.requests, request{dst, t, rows})
}

func (s *hostPath) flush() error {
	requests := s.requests
	s.requests = s.requests[:0]
	// After this the lists are readable, and nothing still uses the destinations.
	if err := s.queue.Sync(); err != nil {
		return err
	}
	if s.uploads == nil {
		for _, r := range requests {
			if err := s.gather(r.dst.Buffer(), r, r.rows.Values()); err != nil {
				return err
			}
		}
		return nil
	}
	s.ids.Reset()
	for _, r := range requests {
		if err := s.upload(r); err != nil {
			return err
		}
	}
	return s.uploads.Sync()
}

func (s *hostPath) gather(into device.Buffer, r request, rows []int32) error {
	return s.copiers.gather(into.Bytes(), r.dst.Stride*r.dst.Type.Size(), r.table, rows)
}

func (s *hostPath) upload(r request) error {
	rowsPerSlot := max(1, s.slots[0].buffer.Size/(r.dst.Stride*r.dst.Type.Size()))
	for from := 0; from < r.rows.Len; from += rowsPerSlot {
		to := min(from+rowsPerSlot, r.rows.Len)
		s.turn = (s.turn + 1) % len(s.slots)
		slot := &s.slots[s.turn]
		if slot.free != nil {
			if err := slot.free.Wait(); err != nil {
				return err
			}
		}
		dst := r.dst.Slice(from, to).Buffer()
		staged := slot.buffer.Slice(0, dst.Size)
		if err := s.gather(staged, r, r.rows.Values()[from:to]); err != nil {
			return err
		}
		s.uploads.Transfer(dst, staged)
		slot.free = s.uploads.Mark()
	}
	return nil
}

func (s *hostPath) close() error {
	s.copiers.close()
	if s.uploads == nil {
		return nil
	}
	defer s.ids.Close()
	defer s.space.Close()
	return s.uploads.Close()
}
