// Package loader owns a batch's way from its seeds to the model: the order of the seeds, sampling
// ahead into buffers, and preparing the next batches while this one trains.
package loader

import (
	"cmp"
	"errors"
	"time"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/loader/sample"
)

// Options are the parts of one rank's loader. The caller closes them, after the loader.
type Options struct {
	Device device.Device
	// Sampler works on SamplerQueue, so that a GPU samples one batch while it gathers the one before.
	Sampler      device.Sampler
	SamplerQueue device.Queue
	// Gatherer works on Queue. It may be nil, for batches without features.
	Gatherer feature.Gatherer
	Queue    device.Queue
	// Label gives a seed's class. It may be nil, for batches without labels.
	Label func(id int32) int32
	// Target, if set, fills a seed's row of Batch.Targets, which has Outputs columns.
	Target  func(id int32, row []float32)
	Outputs int
	// Consumer is the queue whose work reads the batches.
	Consumer device.Queue
	// ConsumerDevice is set where it is not Device. Each batch is then copied there.
	ConsumerDevice device.Device
	// Ahead is how many batches a loop holds beside the one in use; 0 means 1.
	Ahead int
	// Prepared, if set, is called on the loader's goroutine after each batch, with the time at which its work began.
	Prepared func(began time.Time)
}

// Batch is valid until the loop that got it goes on or another begins, and for the work given to the consumer by then.
type Batch struct {
	device.Batch
	// Index is the batch's number in its schedule, and Global its size over all ranks.
	Index, Global int
	Seeds         []int32

	// lists and its staging memory are for the sampler's queue; rows and staging for the gatherer's.
	lists, listStaging, rows, staging *device.Arena
	// handed is on the consumer's device: rows, unless that is another.
	handed *device.Arena
	// launched tells that the device has been given all the batch's work, and loaded that it has done it.
	launched chan error
	loaded   device.Event
	// freed, if set, follows the consumer's work on the batch that was here before.
	freed device.Event
}

func (b *Batch) wait() error {
	if err := <-b.launched; err != nil {
		return err
	}
	return b.loaded.Wait()
}

func (b *Batch) arenas() [5]*device.Arena {
	return [...]*device.Arena{b.lists, b.listStaging, b.rows, b.staging, b.handed}
}

// Loader prepares batches on one goroutine, in the order in which they were asked for. That order,
// and so the order of any exchange with other ranks, never depends on timing.
type Loader struct {
	Options
	jobs    chan func()
	stopped chan struct{}
	// ring is the memory of the batch in use and of those ahead. It belongs to the running loop, the innermost.
	ring    []*Batch
	running *loop
	buffers []*buffer
	// mover is on the sampler's queue, and sender on the gatherer's.
	mover, sender *sample.Mover
	// blocks are those of all the batches that are sampled together.
	blocks []device.Block
	// failure ends all preparing, as this rank's exchanges would no longer match the others'.
	failure error
}

// New starts a loader, which one goroutine may use.
func New(o Options) *Loader {
	o.Ahead = max(1, o.Ahead)
	l := &Loader{
		Options: o, jobs: make(chan func(), 2*(o.Ahead+1)), stopped: make(chan struct{}),
		mover: sample.NewMover(o.Device, o.SamplerQueue), sender: sample.NewMover(o.Device, o.Queue),
	}
	for range o.Ahead + 1 {
		l.ring = append(l.ring, l.newBatch())
	}
	go func() {
		defer close(l.stopped)
		for job := range l.jobs {
			job()
		}
	}()
	return l
}

// AwaitLaunches returns once the device has been given the work of every batch that has been asked for.
// It does not wait for that work. Any goroutine may call it.
func (l *Loader) AwaitLaunches() error {
	launched := make(chan error, 1)
	l.jobs <- func() { launched <- l.failure }
	return <-launched
}

// Close frees the loader's memory, once no loop is running.
func (l *Loader) Close() error {
	close(l.jobs)
	<-l.stopped
	err := cmp.Or(l.mover.Close(), l.sender.Close())
	for _, f := range l.buffers {
		err = errors.Join(err, f.close())
	}
	for _, b := range l.ring {
		for _, arena := range b.arenas() {
			arena.Close()
		}
	}
	return err
}

// Memory is the bytes of one batch.
type Memory struct {
	// Lists and Rows are on the loading device, and Handed on the consumer's, if that is another.
	Lists, Rows, Handed int
}

// Need returns the memory that would have held each batch so far, and the number of batches that are held at once.
// No loop may be running.
func (l *Loader) Need() (each Memory, batches int) {
	for _, b := range l.ring {
		each.Lists, each.Rows = max(each.Lists, b.lists.Need()), max(each.Rows, b.rows.Need())
		if b.handed != b.rows {
			each.Handed = max(each.Handed, b.handed.Need())
		}
	}
	return each, len(l.ring)
}

// Reserve allocates the memory of all batches on a GPU. No loop may be running.
func (l *Loader) Reserve(each Memory) {
	for _, b := range l.ring {
		b.lists.Reserve(each.Lists)
		b.rows.Reserve(each.Rows)
		b.handed.Reserve(each.Handed)
	}
}

func (l *Loader) newBatch() *Batch {
	b := &Batch{
		lists:       device.NewArena(l.Device, l.SamplerQueue, device.Local),
		listStaging: device.NewArena(l.Device, l.SamplerQueue, device.Pinned),
		rows:        device.NewArena(l.Device, l.Queue, device.Local),
		staging:     device.NewArena(l.Device, l.Queue, device.Pinned),
		launched:    make(chan error, 1),
	}
	b.handed = b.rows
	if l.ConsumerDevice != nil {
		b.handed = device.NewArena(l.ConsumerDevice, l.Queue, device.Local)
	}
	return b
}

// sample gives the subgraphs of the first requests, with what a backward pass needs if they are to be trained on.
func (l *Loader) sample(requests []device.Request, into []device.Subgraph, arena *device.Arena, training bool) error {
	if err := l.Sampler.Sample(requests, into, arena); err != nil {
		return err
	}
	transposer := l.SamplerQueue.Capabilities().Transposer
	if transposer == nil || !training {
		return nil
	}
	l.blocks = l.blocks[:0]
	for _, s := range into {
		l.blocks = append(l.blocks, s.Blocks...)
	}
	transposer.Transpose(&device.Subgraph{Blocks: l.blocks}, arena)
	transposed := l.blocks
	for _, s := range into {
		transposed = transposed[copy(s.Blocks, transposed):]
	}
	return nil
}

// complete adds labels and features to a sampled batch, and brings it to the consumer's device.
func (l *Loader) complete(b *Batch) error {
	l.Queue.After(l.SamplerQueue.Mark())
	if l.Label != nil {
		b.Labels = b.handed.Ints(len(b.Seeds))
		staged := b.staging.Ints(len(b.Seeds))
		if staged.Ptr == nil {
			return l.Queue.Sync()
		}
		for i, id := range b.Seeds {
			staged.Values()[i] = l.Label(id)
		}
		l.Queue.Transfer(b.Labels.Buffer(), staged.Buffer())
	}
	if l.Target != nil {
		b.Targets = b.handed.Alloc(4*len(b.Seeds)*l.Outputs).Matrix(dtype.Float32, len(b.Seeds), l.Outputs)
		staged := b.staging.Alloc(b.Targets.Buffer().Size)
		if staged.Ptr == nil {
			return l.Queue.Sync()
		}
		for i, id := range b.Seeds {
			l.Target(id, hostmem.As[float32](staged.Bytes())[i*l.Outputs:][:l.Outputs])
		}
		l.Queue.Transfer(b.Targets.Buffer(), staged)
	}
	if l.Gatherer != nil {
		if b.Features == nil {
			b.Features = make([]device.Matrix, len(b.Nodes))
		}
		if err := l.Gatherer.Gather(b.Features, b.Nodes, b.rows); err != nil {
			return err
		}
	}
	if l.ConsumerDevice != nil {
		l.handOver(b)
	}
	b.loaded = l.Queue.Mark()
	return nil
}
