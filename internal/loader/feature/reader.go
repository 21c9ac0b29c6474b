package feature

import (
	"errors"
	"slices"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
)

// Reader is the Gatherer of a Store, for one queue. One goroutine uses it at a time.
type Reader struct {
	store *Store
	queue device.Queue
	// home says that the device holds the whole of each table that is in GPU memory.
	home bool
	// hostPath is absent if the device can read every table by itself.
	hostPath *hostPath
	// overPCIe fetches from pinned memory while the queue fetches from other GPUs. It is absent unless there are both.
	overPCIe device.Queue
}

// Gatherer returns a reader for a queue of one of the store's devices.
func (s *Store) Gatherer(d device.Device, queue device.Queue) (*Reader, error) {
	r := &Reader{store: s, queue: queue, home: len(s.devices) == 1 && s.devices[0] == d}
	var err error
	inGPU, pinned := func(t *table) bool { return t.tier == tier.GPU }, func(t *table) bool { return t.tier == tier.Pinned }
	if !r.home && slices.ContainsFunc(s.tables, inGPU) && slices.ContainsFunc(s.tables, pinned) {
		r.overPCIe, err = d.NewQueue()
		if err != nil {
			return nil, err
		}
	}
	var staged []*table
	for _, t := range s.tables {
		if r.needsHost(t) {
			staged = append(staged, t)
		}
	}
	if len(staged) == 0 {
		return r, nil
	}
	r.hostPath, err = newHostPath(d, queue, staged, max(1, s.threads/len(s.devices)))
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Reader) readsInPlace(t *table) bool {
	return r.store.onHost() && (t.onHost.Present() || t.isSparse()) || t.tier == tier.GPU && r.home
}

func (r *Reader) needsHost(t *table) bool { return !r.readsInPlace(t) && t.tier >= tier.Host }

// Gather implements Gatherer.
func (r *Reader) Gather(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) error {
	for i, t := range r.store.tables {
		ids := nodes[i].IDs
		if r.readsInPlace(t) {
			rows[i] = t.inPlace(ids)
			continue
		}
		rows[i] = arena.Matrix(t.Type, ids.Len, t.Cols)
		rows[i].Scale = t.Scale
		if r.needsHost(t) {
			r.hostPath.add(rows[i], t, ids)
		}
	}
	// Staging waits for the queue, so it goes before the fetches, which then overlap the caller.
	if r.hostPath != nil {
		if err := r.hostPath.flush(); err != nil {
			return err
		}
	}
	r.fetch(rows, nodes)
	return nil
}

func (r *Reader) fetch(rows []device.Matrix, nodes []device.Nodes) {
	if r.overPCIe != nil {
		r.overPCIe.After(r.queue.Mark())
	}
	for i, t := range r.store.tables {
		if r.readsInPlace(t) || r.needsHost(t) {
			continue
		}
		queue := r.queue
		if r.overPCIe != nil && t.tier == tier.Pinned {
			queue = r.overPCIe
		}
		queue.Capabilities().Fetcher.Fetch(rows[i], t.fetched(), nodes[i].IDs)
	}
	if r.overPCIe != nil {
		r.queue.After(r.overPCIe.Mark())
	}
}

// Copy sets dst to the listed rows of a node type's table, ready once the queue has done its work.
// The list and dst are in the device's memory. dst has the table's Format and no row indices, and the
// gaps between its rows may be overwritten.
func (r *Reader) Copy(dst device.Matrix, nodeType int, rows device.Ints) error {
	switch t := r.store.tables[nodeType]; {
	case r.readsInPlace(t):
		r.queue.Copy(dst, t.inPlace(rows))
	case r.needsHost(t):
		r.hostPath.add(dst, t, rows)
		return r.hostPath.flush()
	default:
		r.queue.Capabilities().Fetcher.Fetch(dst, t.fetched(), rows)
	}
	return nil
}

// Close ends the reader's threads and frees its buffers.
func (r *Reader) Close() (err error) {
	if r.overPCIe != nil {
		err = r.overPCIe.Close()
	}
	if r.hostPath != nil {
		err = errors.Join(err, r.hostPath.close())
	}
	r.overPCIe, r.hostPath = nil, nil
	return err
}
