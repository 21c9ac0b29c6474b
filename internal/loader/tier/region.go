package tier

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/numa"
	"github.com/rgat/rgat/internal/device"
)

// Region is host memory near some devices, which can be pinned.
type Region struct {
	Bytes []byte

	device device.Device
	pinned [][]byte
	// borrowed pages are freed by their owner, and stocked ones unpinned by it too.
	borrowed, stocked bool
	step              int
}

// pinStep bounds how long one call holds the driver, and how late a cancellation is seen.
const pinStep = 1 << 30

// NewRegion returns at least so many zeroed bytes.
func NewRegion(devices []device.Device, bytes int) (*Region, error) {
	memory, err := hostmem.AllocPages(bytes)
	if err != nil {
		return nil, err
	}
	numa.Place(memory, Near(devices...))
	return &Region{Bytes: memory, device: devices[0], step: pinStep}, nil
}

// BorrowRegion is for pages that are filled already, and that their owner frees after Close.
func BorrowRegion(devices []device.Device, pages []byte) *Region {
	return &Region{Bytes: pages, device: devices[0], step: pinStep, borrowed: true}
}

// Pin lets every device of the process read a region that is filled, or leaves it wholly unpinned.
func (r *Region) Pin(ctx context.Context) error { return r.pin(ctx, slices.Chunk(r.Bytes, r.step)) }

func (r *Region) pin(ctx context.Context, parts iter.Seq[[]byte]) error {
	if r.stocked {
		return nil
	}
	for part := range parts {
		err := context.Cause(ctx)
		if err == nil {
			err = r.device.Info().Attached.Pin(part)
		}
		if err != nil {
			r.unpin()
			return fmt.Errorf("pinning %s of host memory: %w", Size(len(r.Bytes)), err)
		}
		r.pinned = append(r.pinned, part)
	}
	return nil
}

// FillAndPin pins each step of the region once it is filled, while later ones are filling. Pinning first would
// have one thread fault in all the pages. If pinning fails, refused says whether to stop filling, by returning an error.
func (r *Region) FillAndPin(ctx context.Context, c Content, refused func(error) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	steps := slices.Collect(slices.Chunk(r.Bytes, r.step))
	made, filled := make([]atomic.Int64, len(steps)), make(chan []byte, len(steps))
	var pinning sync.WaitGroup
	pinning.Go(func() {
		err := r.pin(ctx, func(yield func([]byte) bool) {
			for step := range filled {
				if !yield(step) {
					return
				}
			}
		})
		if err != nil && ctx.Err() == nil {
			if err := refused(err); err != nil {
				cancel(err)
			}
		}
	})
	err := c.Each(ctx, func(worker, from, to int) error {
		if err := c.Make(worker, r.Bytes[from:to], from); err != nil {
			return err
		}
		for step := from / r.step; step*r.step < to; step++ {
			start, end := step*r.step, min((step+1)*r.step, c.Bytes)
			if made[step].Add(int64(min(to, end)-max(from, start))) == int64(end-start) {
				filled <- steps[step]
			}
		}
		return nil
	})
	close(filled)
	pinning.Wait()
	return cmp.Or(err, context.Cause(ctx))
}

func (r *Region) unpin() {
	for _, part := range r.pinned {
		r.device.Info().Attached.Unpin(part)
	}
	r.pinned = nil
}

// Close frees the region, which no unfinished work may use.
func (r *Region) Close() {
	r.unpin()
	if !r.borrowed {
		hostmem.Free(r.Bytes)
	}
	r.Bytes = nil
}
