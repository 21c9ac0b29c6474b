package device_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/testkit"
)

// limitedHost promises any amount of memory, as a container does, and counts what is taken.
type limitedHost struct {
	device.Device
	limit, taken, allocations int
}

func (h *limitedHost) Available() (int, error) { return max(h.limit-h.taken, 0), nil }

func (h *limitedHost) Alloc(where device.Memory, size int) (device.Buffer, error) {
	h.taken, h.allocations = h.taken+size, h.allocations+1
	return h.Device.Alloc(where, size)
}

func (h *limitedHost) Free(b device.Buffer) {
	h.taken -= b.Size
	h.Device.Free(b)
}

func newArena(limit int) (*device.Arena, *limitedHost, device.Queue) {
	host := &limitedHost{Device: cpu.New(1), limit: limit}
	queue, _ := host.NewQueue()
	return device.NewArena(host, queue, device.Local), host, queue
}

func TestAnArenasBuffersNeverOverlapAndASteadyStepAllocatesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 255, 257, 70_000, 400_000, 1<<20 + 1}), 1, 10).Draw(t, "sizes")
		arena, host, _ := newArena(1 << 30)
		step := func() {
			arena.Reset()
			var buffers []device.Buffer
			for i, size := range sizes {
				buffers = append(buffers, arena.Alloc(size))
				copy(buffers[i].Bytes(), bytes.Repeat([]byte{byte(i)}, size))
				mark := arena.Mark()
				clear(arena.Alloc(size / 2).Bytes())
				arena.Release(mark)
			}
			for i, b := range buffers {
				if bytes.Count(b.Bytes(), []byte{byte(i)}) != sizes[i] || uintptr(b.Ptr)%256 != 0 {
					t.Fatalf("buffer %d was overwritten, or is not aligned", i)
				}
			}
		}
		step()
		allocations := host.allocations
		step()
		if arena.Close(); host.allocations != allocations || host.taken != 0 {
			t.Fatalf("the second step made %d allocations, and %d bytes were not freed", host.allocations-allocations, host.taken)
		}
	})
}

func TestAnArenaGrowsUpToTheHostsLimitAndThenFailsItsQueue(t *testing.T) {
	const limit, piece = 1 << 30, 3 << 20
	arena, host, queue := newArena(limit)
	defer arena.Close()
	given := 0
	for given <= limit && arena.Alloc(piece).Ptr != nil {
		given += piece
	}
	if err := queue.Sync(); !errors.Is(err, hostmem.ErrOutOfMemory) || host.taken > limit || given < limit*9/10 {
		t.Errorf("the arena took %d bytes of %d, and gave %d: %v", host.taken, limit, given, err)
	}
}

// limitedGPU refuses the Local memory that it does not have. Its Pinned memory is not counted.
type limitedGPU struct {
	*limitedHost
	usage  *device.Usage
	pinned map[unsafe.Pointer]bool
}

func newGPUArena(limit int) (*device.Arena, limitedGPU, device.Queue) {
	_, host, queue := newArena(limit)
	gpu := limitedGPU{host, new(device.Usage), map[unsafe.Pointer]bool{}}
	return device.NewArena(gpu, queue, device.Local), gpu, queue
}

func (g limitedGPU) Info() device.Info { return device.Info{Usage: g.usage} }

func (g limitedGPU) Alloc(where device.Memory, size int) (device.Buffer, error) {
	if where == device.Pinned {
		b, err := g.Device.Alloc(where, size)
		g.pinned[b.Ptr] = true
		return b, err
	}
	if g.taken+size > g.limit {
		return device.Buffer{}, hostmem.ErrOutOfMemory
	}
	g.usage.Add(size)
	return g.limitedHost.Alloc(where, size)
}

func (g limitedGPU) Free(b device.Buffer) {
	if g.pinned[b.Ptr] {
		delete(g.pinned, b.Ptr)
		g.Device.Free(b)
		return
	}
	g.usage.Add(-b.Size)
	g.limitedHost.Free(b)
}

// step takes pieces of so many MiB, and tells whether it got them all.
func step(arena *device.Arena, pieces ...int) bool {
	arena.Reset()
	return !slices.ContainsFunc(pieces, func(size int) bool { return arena.Alloc(size<<20).Ptr == nil })
}

func TestAnArenaCanUseNearlyAllOfAGPU(t *testing.T) {
	const piece = 3 << 20
	for limit := 500 << 20; limit < 800<<20; limit += 50 << 20 {
		arena, _, _ := newGPUArena(limit)
		given := 0
		for arena.Alloc(piece).Ptr != nil {
			given += piece
		}
		if arena.Close(); given < limit*9/10 {
			t.Errorf("the arena gave only %d bytes of %d", given, limit)
		}
	}
}

func TestAnArenaOnAGPUSettlesOnOneBlockForItsLargestStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(1, 40), 1, 6), 1, 6).Draw(t, "steps")
		arena, gpu, _ := newGPUArena(1 << 30)
		defer arena.Close()
		for _, pieces := range append(steps, steps[0]) {
			step(arena, pieces...)
		}
		allocations := gpu.allocations
		for _, pieces := range steps {
			step(arena, pieces...)
		}
		if gpu.allocations != allocations || gpu.taken > device.GrownSize(arena.Need()) {
			t.Fatalf("it holds %d bytes for a need of %d, and allocated %d more times", gpu.taken, arena.Need(), gpu.allocations-allocations)
		}
	})
}

func TestAReservedArenaAllocatesNothingMore(t *testing.T) {
	arena, gpu, _ := newGPUArena(100 << 20)
	defer arena.Close()
	arena.Reserve(90 << 20)
	if !step(arena, 10, 50) || !step(arena, 45, 45) || gpu.allocations != 1 {
		t.Errorf("there were %d allocations", gpu.allocations)
	}
}

func TestAStepThatOutgrowsItsBlockOverflowsOnlyUntilTheNext(t *testing.T) {
	arena, gpu, queue := newGPUArena(100 << 20)
	defer arena.Close()
	arena.Reserve(90 << 20)
	gpu.usage.AllowOverflow(true)
	if !step(arena, 46, 46) || len(gpu.pinned) != 1 {
		t.Fatalf("the step has %d pinned chunks: %v", len(gpu.pinned), queue.Sync())
	}
	if !step(arena, 46, 46) || len(gpu.pinned) != 0 || gpu.usage.Needed() != 0 {
		t.Errorf("the next has %d, and a need of %d is noted", len(gpu.pinned), gpu.usage.Needed())
	}
}

func TestAStepThatIsTooLargeFinishesAndTellsTheWholeNeed(t *testing.T) {
	arena, gpu, queue := newGPUArena(100 << 20)
	defer arena.Close()
	gpu.usage.AllowOverflow(true)
	defer gpu.Free(testkit.Must(gpu.Alloc(device.Local, 20<<20)))
	first := step(arena, 50, 50)
	if again := step(arena, 50, 50); !first || !again || gpu.usage.Needed() != 120<<20 {
		t.Errorf("a need of %d is noted: %v", gpu.usage.Needed(), queue.Sync())
	}
}

func TestABlockThatTheFirstPieceOutgrowsIsReplaced(t *testing.T) {
	arena, gpu, queue := newGPUArena(100 << 20)
	defer arena.Close()
	if !step(arena, 60) || !step(arena, 61) {
		t.Errorf("it holds %d bytes: %v", gpu.taken, queue.Sync())
	}
}
