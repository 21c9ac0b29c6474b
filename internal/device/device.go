// Package device is the contract between the model and the hardware: memory, queues, a dozen fused
// operations, and the layout of a sampled batch. The model is written once against it; package
// devicetest holds the suite that every implementation must pass.
package device

import "github.com/rgat/rgat/internal/base/dtype"

// Memory is a place to allocate in. On the CPU the two are the same.
type Memory uint8

const (
	// Local memory is the device's own; the host reaches it only through Queue.Transfer.
	Local Memory = iota
	// Pinned memory is the host's, and the operations of every device in the process can use it too.
	Pinned
)

// Info describes a device.
type Info struct {
	// Name begins with "cpu" or "cuda".
	Name string
	// Compute is the type of activations and of the operands of products: Float32 or BFloat16.
	// Parameters, gradients and accumulated sums are always Float32.
	Compute dtype.Type
	Traits
	// Attached is nil for the host, and only for the host.
	Attached Attached
	// Usage counts the memory of an attached device.
	Usage *Usage
}

// Traits are what a device makes easier than the contract promises. Code that ignores one is still correct on every device.
type Traits struct {
	// SharesHostMemory says that Local memory is the host's: the host can read it, operations can read any
	// host memory, and all such devices of a machine draw on the same Available bytes.
	SharesHostMemory bool
	// Synchronous says that a queue has done its work when the call returns, and loads nothing on first use.
	Synchronous bool
	// ReadsSparse says that operations take matrices with SparseRows.
	ReadsSparse bool
	// ReadsPackedRows says that a table's rows need no padding to 16 bytes.
	ReadsPackedRows bool
	// SavedIsOptional says that Attend needs no Attention.Saved unless AttendBackward follows.
	SavedIsOptional bool
}

// Device is one CPU or GPU. Its methods may be called from any goroutine.
type Device interface {
	Info() Info
	// Alloc returns memory of undefined content, aligned to 256 bytes.
	Alloc(where Memory, bytes int) (Buffer, error)
	// Free takes a whole buffer from Alloc, which no unfinished work may use.
	Free(Buffer)
	// Available is the Local memory that is free now, in bytes.
	Available() (int, error)
	// Plan chooses how to compute one convolution, from its shape alone.
	Plan(Convolution) Plan
	NewQueue() (Queue, error)
	Close() error
}

// Queue runs work in the order given, perhaps after the call has returned. One goroutine uses it at a time.
// Its first error is sticky: later work is dropped, and Sync and Event.Wait return that error.
type Queue interface {
	Operations
	Capabilities() Capabilities
	// Transfer copies bytes between buffers of equal size, Local or Pinned.
	Transfer(dst, src Buffer)
	// Zero clears a buffer.
	Zero(Buffer)
	// Mark returns an event that happens when the work given so far is done.
	// It stays valid for the next EventLifetime marks of this queue, and then may stand for a later one of them.
	Mark() Event
	// After holds later work until an event of another queue has happened.
	After(Event)
	// Sync waits for all the work given so far.
	Sync() error
	// Fail makes err the queue's error, unless it has one.
	Fail(err error)
	Close() error
}

// EventLifetime lets a queue reuse its events instead of making one each step.
const EventLifetime = 64

// Event is a point in a queue's work. Any goroutine may wait for it.
type Event interface {
	Wait() error
}

// Convolution is the shape of one relation in one layer of one batch.
type Convolution struct {
	Extent
	// In and Out are the widths of a source's row before and after the projection.
	In, Out int
	// Heads is 0 for a plain mean.
	Heads int
	// Backward says that a backward pass follows, and InputGradient that it goes on to the layer below.
	Backward, InputGradient bool
	// FewSources says that large batches tend to have fewer sources than destinations. It follows from the graph alone.
	FewSources bool
}

// Plan is one of two orders that give the same numbers, since Σ α W x = W Σ α x for each head.
type Plan struct {
	// AggregateFirst sums the sources' rows and projects the sums. Otherwise every source is projected.
	AggregateFirst bool
	// Tile is the most destinations whose sums are held at once, with AggregateFirst.
	// Sums that do not fit one tile are built again in the backward pass.
	Tile int
}
