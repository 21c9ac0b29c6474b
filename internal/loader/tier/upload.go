package tier

import (
	"context"
	"errors"
	"sync"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/device"
)

// Content is a table's bytes, which several threads make piece by piece.
type Content struct {
	Bytes, Piece, Threads int
	// Make writes the piece that starts at offset. What it leaves out is zero, or as it left it before.
	Make func(worker int, piece []byte, offset int) error
}

func (c Content) pieces() int { return (c.Bytes + c.Piece - 1) / c.Piece }

// Each calls visit for the range of every piece.
func (c Content) Each(ctx context.Context, visit func(worker, from, to int) error) error {
	return parallel.Try(ctx, c.Threads, c.pieces(), func(worker, piece int) error {
		return visit(worker, piece*c.Piece, min(c.Bytes, (piece+1)*c.Piece))
	})
}

// Fill makes the content in host memory.
func (c Content) Fill(ctx context.Context, dst []byte) error {
	return c.Each(ctx, func(worker, from, to int) error { return c.Make(worker, dst[from:to], from) })
}

// Replicate makes the content once, and copies it to a buffer on each device.
func (c Content) Replicate(ctx context.Context, devices []device.Device, copies []device.Buffer) error {
	return c.upload(ctx, devices, c.pieces(), func(u *uploader, worker, piece int) error {
		from := piece * c.Piece
		staged, err := u.stage(worker, from, min(c.Bytes, from+c.Piece))
		for d := 0; d < len(devices) && err == nil; d++ {
			err = u.send(d, copies[d].Slice(from, from+staged.Size), staged)
		}
		return err
	})
}

// Shard cuts the content into parts of the first shard's size, and copies one to each device.
// The devices take pieces in turn, so that all their links work at once.
func (c Content) Shard(ctx context.Context, devices []device.Device, shards []device.Buffer) error {
	each := shards[0].Size
	return c.upload(ctx, devices, len(devices)*((each+c.Piece-1)/c.Piece), func(u *uploader, worker, piece int) error {
		d, at := piece%len(devices), piece/len(devices)*c.Piece
		from, to := d*each+at, min(c.Bytes, d*each+min(each, at+c.Piece))
		if from >= to {
			return nil
		}
		staged, err := u.stage(worker, from, to)
		if err != nil {
			return err
		}
		return u.send(d, shards[d].Slice(at, at+staged.Size), staged)
	})
}

// uploader lets a thread send its own piece while the others make theirs.
type uploader struct {
	Content
	staging device.Buffer
	queues  []device.Queue
	turns   []sync.Mutex
}

func (c Content) upload(ctx context.Context, devices []device.Device, pieces int, move func(u *uploader, worker, piece int) error) (err error) {
	if c.Bytes == 0 {
		return nil
	}
	c.Piece = min(c.Piece, c.Bytes)
	u := &uploader{Content: c, turns: make([]sync.Mutex, len(devices))}
	u.staging, err = devices[0].Alloc(device.Pinned, min(c.Threads, pieces)*c.Piece)
	if err != nil {
		return err
	}
	defer devices[0].Free(u.staging)
	clear(u.staging.Bytes())
	defer func() {
		for _, queue := range u.queues {
			err = errors.Join(err, queue.Close())
		}
	}()
	for _, d := range devices {
		queue, err := d.NewQueue()
		if err != nil {
			return err
		}
		u.queues = append(u.queues, queue)
	}
	return parallel.Try(ctx, c.Threads, pieces, func(worker, piece int) error { return move(u, worker, piece) })
}

func (u *uploader) stage(worker, from, to int) (device.Buffer, error) {
	staged := u.staging.Slice(worker*u.Piece, worker*u.Piece+to-from)
	return staged, u.Make(worker, staged.Bytes(), from)
}

func (u *uploader) send(d int, dst, staged device.Buffer) error {
	u.turns[d].Lock()
	defer u.turns[d].Unlock()
	u.queues[d].Transfer(dst, staged)
	return u.queues[d].Sync()
}
