package feature

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/numa"
	"github.com/rgat/rgat/internal/dataset/convert"
)

const (
	// diskReaders is the least reads in flight; a solid-state disk needs dozens to reach its rate.
	diskReaders = 64
	// rowsPerClaim is what a thread takes at a time.
	rowsPerClaim = 32
)

// copiers are threads that copy scattered rows from host memory or disk. They last until they are closed,
// so they stay near their device and a batch allocates nothing.
type copiers struct {
	threads, readers int
	wake             chan struct{}
	busy             sync.WaitGroup

	// The job at hand.
	table  *table
	dst    []byte
	stride int
	rows   []int32
	// order holds row<<32 | place, ascending, for a table on disk.
	order   []uint64
	claimed atomic.Int64
	mutex   sync.Mutex
	err     error
}

func newCopiers(threads int, readsDisk bool, near []numa.Node) *copiers {
	c := &copiers{threads: threads, readers: threads, wake: make(chan struct{})}
	if readsDisk {
		c.readers = max(threads, diskReaders)
	}
	for range c.readers {
		go func() {
			numa.Bind(near)
			var memory convert.Scratch
			defer memory.Release()
			for range c.wake {
				if err := c.work(&memory); err != nil {
					c.mutex.Lock()
					c.err = err
					c.mutex.Unlock()
				}
				c.busy.Done()
			}
		}()
	}
	return c
}

// gather puts the listed rows of t into dst, stride bytes apart.
func (c *copiers) gather(dst []byte, stride int, t *table, rows []int32) error {
	c.table, c.dst, c.stride, c.rows, c.err = t, dst, stride, rows, nil
	c.claimed.Store(0)
	workers := c.threads
	if t.readsDisk() {
		workers, c.order = c.readers, c.order[:0]
		for place, row := range rows {
			c.order = append(c.order, uint64(row)<<32|uint64(place))
		}
		slices.Sort(c.order)
	}
	for range min(workers, (len(rows)+rowsPerClaim-1)/rowsPerClaim) {
		c.busy.Add(1)
		c.wake <- struct{}{}
	}
	c.busy.Wait()
	return c.err
}

func (c *copiers) work(memory *convert.Scratch) (err error) {
	defer mapfault.Begin().Catch(&err)
	for {
		from := int(c.claimed.Add(rowsPerClaim)) - rowsPerClaim
		if from >= len(c.rows) {
			return nil
		}
		to := min(from+rowsPerClaim, len(c.rows))
		if !c.table.readsDisk() {
			c.copyRows(from, to)
		} else if err := c.readRows(from, to, memory); err != nil {
			return err
		}
	}
}

func (c *copiers) copyRows(from, to int) {
	t, size := c.table, c.table.RowBytes()
	for place := from; place < to; place++ {
		dst, row := c.dst[place*c.stride:][:size], int(c.rows[place])
		if t.cached {
			copy(dst, t.source.InMap(row))
		} else {
			copy(dst, t.region.Bytes[row*t.stride:])
		}
	}
}

func (c *copiers) readRows(from, to int, memory *convert.Scratch) error {
	delivery := convert.Delivery{Format: c.table.Format, Stride: c.stride}
	for _, entry := range c.order[from:to] {
		row, place := int(entry>>32), int(uint32(entry))
		if err := c.table.source.Read(c.dst[place*c.stride:], row, row+1, delivery, memory); err != nil {
			return err
		}
	}
	return nil
}

func (c *copiers) close() { close(c.wake) }
