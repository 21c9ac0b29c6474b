package device

import (
	"sync"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
)

// Arena hands out memory for one step or one batch, and takes it all back at once. A steady step asks nothing of the device.
//
// A step that outgrows the arena adds chunks, whose ends go unused. In a GPU's memory, the next step therefore begins by
// replacing them with one block. The host keeps its chunks, since pages that nobody touches cost it nothing.
type Arena struct {
	device Device
	queue  Queue
	where  Memory
	// allocating lets the branches of a Fork allocate.
	allocating sync.Mutex
	chunks     []Buffer
	top        ArenaMark
	// size is that of the chunks, and need the highest level so far.
	size, need int
	// overflowed says that a chunk is Pinned for lack of Local memory.
	overflowed bool
}

// ArenaMark is a level that an arena can be released to.
type ArenaMark struct{ chunk, used, level int }

const (
	arenaAlignment = 256
	leastChunk     = 1 << 20
	// forWorkspace is left on a GPU by a step that may overflow, for what cannot: cuBLAS's workspace and kernels that load on first use.
	forWorkspace = 48 << 20
	// forHeap is left to Go's heap, which can only crash when it runs out.
	forHeap = 32 << 20
)

// NewArena returns an empty arena. Running out of memory fails the queue, which then drops the work
// that would have used it. Usage.AllowOverflow prevents that.
func NewArena(d Device, q Queue, where Memory) *Arena {
	return &Arena{device: d, queue: q, where: where}
}

// GrownSize is the block that a GPU's arena takes once a step has needed so much. It lets the next be somewhat larger.
func GrownSize(need int) int { return roundUp(need+need/8, leastChunk) }

// Reserve gives an empty arena on a GPU one block of at least so many bytes. If the GPU lacks them, it grows on demand instead.
func (a *Arena) Reserve(bytes int) {
	if !a.isOnGPU() || bytes <= a.size {
		return
	}
	if free, _ := a.device.Available(); !a.device.Info().Usage.overflows() || free+a.size-bytes >= forWorkspace {
		a.replaceChunks(func() (Buffer, error) { return a.device.Alloc(Local, bytes) })
	}
}

// Alloc returns memory of undefined content, whose Ptr is nil if there was none to be had.
func (a *Arena) Alloc(bytes int) Buffer {
	a.allocating.Lock()
	defer a.allocating.Unlock()
	need := roundUp(max(bytes, 1), arenaAlignment)
	if outgrown := len(a.chunks) == 1 && need > a.size; a.top.level == 0 && (len(a.chunks) > 1 || a.overflowed || outgrown) && a.isOnGPU() {
		a.need = max(a.need, need)
		a.mergeChunks()
	}
	for a.top.chunk < len(a.chunks) && a.top.used+need > a.chunks[a.top.chunk].Size {
		a.top.chunk, a.top.used = a.top.chunk+1, 0
	}
	if a.top.chunk == len(a.chunks) {
		chunk, err := a.newChunk(need)
		if err != nil {
			a.queue.Fail(err)
			return Buffer{Size: bytes}
		}
		a.chunks, a.size = append(a.chunks, chunk), a.size+chunk.Size
	}
	from := a.top.used
	a.top.used, a.top.level = from+need, a.top.level+need
	a.need = max(a.need, a.top.level)
	return a.chunks[a.top.chunk].Slice(from, from+bytes)
}

func (a *Arena) isOnGPU() bool { return a.where == Local && !a.device.Info().SharesHostMemory }

// mergeChunks leaves a GPU that has proved too small as it is, for the steps until the run stops.
func (a *Arena) mergeChunks() {
	usage := a.device.Info().Usage
	if usage.Needed() > 0 {
		return
	}
	a.replaceChunks(func() (Buffer, error) {
		block, err := a.allocOnGPU(a.need, GrownSize(a.need))
		if err != nil {
			usage.refused(a.need)
		}
		return block, err
	})
}

// replaceChunks frees them before it asks for their replacement. Without one, the arena is left empty.
func (a *Arena) replaceChunks(replacement func() (Buffer, error)) {
	if len(a.chunks) > 0 && a.queue.Sync() != nil {
		return
	}
	a.device.Info().Usage.grow(func() {
		a.Close()
		if block, err := replacement(); err == nil {
			a.chunks, a.size = []Buffer{block}, block.Size
		}
	})
}

func (a *Arena) newChunk(need int) (chunk Buffer, err error) {
	if !a.isOnGPU() {
		return a.newChunkOnHost(need)
	}
	usage := a.device.Info().Usage
	usage.grow(func() {
		if free, _ := a.device.Available(); usage.overflows() && free-need < forWorkspace && need < hostmem.Available()/2 {
			if chunk, err = a.device.Alloc(Pinned, roundUp(need, leastChunk)); err == nil {
				a.overflowed = true
				return
			}
		}
		chunk, err = a.allocOnGPU(need, roundUp(max(need, a.size/8), leastChunk))
	})
	return chunk, err
}

// allocOnGPU takes more than is needed only from plenty, as the GPU's other arenas may have to grow too.
func (a *Arena) allocOnGPU(need, wanted int) (Buffer, error) {
	free, err := a.device.Available()
	if err != nil {
		return Buffer{}, err
	}
	return a.device.Alloc(Local, min(wanted, need+max(0, free-need)/4))
}

func (a *Arena) newChunkOnHost(need int) (Buffer, error) {
	// The slack lets the next batch be somewhat larger than this one.
	size := roundUp(max(need+need/4, a.size/2), leastChunk)
	// The host promises any amount, and kills the process that then touches too much of it.
	if a.device.Info().SharesHostMemory && a.size+size > leastChunk {
		free, err := a.device.Available()
		if err != nil {
			return Buffer{}, err
		}
		size = min(size, free-forHeap)
		if size < need {
			return Buffer{}, hostmem.Shortage(need)
		}
	}
	return a.device.Alloc(a.where, size)
}

// Ints returns a list of n integers.
func (a *Arena) Ints(n int) Ints { return a.Alloc(4 * n).Ints() }

// Matrix returns rows that start on 16-byte boundaries. Long rows of a power of two are padded,
// or a column's elements would all compete for one cache set.
func (a *Arena) Matrix(t dtype.Type, rows, cols int) Matrix {
	rowBytes := roundUp(cols*t.Size(), 16)
	if rowBytes%1024 == 0 && a.device.Info().SharesHostMemory {
		rowBytes += 64
	}
	m := a.Alloc(rows*rowBytes).Matrix(t, rows, cols)
	m.Stride = rowBytes / t.Size()
	return m
}

// Mark returns the present level.
func (a *Arena) Mark() ArenaMark { return a.top }

// Release takes back what was handed out since the mark. Work already on the arena's queue may still use it.
func (a *Arena) Release(mark ArenaMark) { a.top = mark }

// Reset takes everything back.
func (a *Arena) Reset() { a.top = ArenaMark{} }

// Used is the memory that is handed out now.
func (a *Arena) Used() int { return a.top.level }

// Need is the most that was handed out at once: the size of a block that would have served every step so far.
func (a *Arena) Need() int { return a.need }

// Size is the memory that the arena holds.
func (a *Arena) Size() int { return a.size }

// Close frees the arena's memory, which no unfinished work may use.
func (a *Arena) Close() {
	for _, chunk := range a.chunks {
		a.device.Free(chunk)
	}
	a.chunks, a.size, a.top, a.overflowed = nil, 0, ArenaMark{}, false
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
