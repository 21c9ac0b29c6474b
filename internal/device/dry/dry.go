// Package dry is a device that computes nothing and has no memory. The real loader and model run on it,
// in microseconds and at any size, to learn what they would allocate on a GPU or the CPU.
package dry

import (
	"unsafe"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
)

// Device stands for another device, whose choices it makes.
type Device struct {
	info device.Info
	plan func(device.Convolution) device.Plan
	// cpu is the real one, or nil for a GPU.
	cpu device.Device
}

// GPU stands for one of the given precision. It needs no CUDA.
func GPU(precision cuda.Precision) *Device {
	return &Device{device.Info{Name: "cuda (dry)", Compute: precision.Compute(), Usage: new(device.Usage)}, precision.Plan, nil}
}

// CPU stands for a device of package cpu.
func CPU(cpu device.Device) *Device {
	info := cpu.Info()
	info.Usage = new(device.Usage)
	return &Device{info, cpu.Plan, cpu}
}

// Info implements device.Device.
func (d *Device) Info() device.Info { return d.info }

// nowhere is no address on any 64-bit system, so the garbage collector ignores it, and a read faults.
const nowhere = 1 << 62

// Alloc implements device.Device. Only Pinned memory is real.
func (d *Device) Alloc(where device.Memory, bytes int) (device.Buffer, error) {
	if where == device.Pinned {
		return device.HostBuffer(make([]byte, bytes)), nil
	}
	d.info.Usage.Add(bytes)
	return device.Buffer{Ptr: unsafe.Add(nil, nowhere), Size: bytes}, nil
}

// Free implements device.Device.
func (d *Device) Free(b device.Buffer) {
	if uintptr(b.Ptr) == nowhere {
		d.info.Usage.Add(-b.Size)
	}
}

// Available implements device.Device.
func (*Device) Available() (int, error) { return nowhere, nil }

// Plan implements device.Device.
func (d *Device) Plan(c device.Convolution) device.Plan { return d.plan(c) }

// NewQueue returns a *Queue.
func (d *Device) NewQueue() (device.Queue, error) {
	if d.cpu == nil {
		return new(Queue), nil
	}
	q, err := d.cpu.NewQueue()
	if err != nil {
		return nil, err
	}
	return &Queue{threads: q.Capabilities().Forker.Threads()}, q.Close()
}

// Close implements device.Device.
func (*Device) Close() error { return nil }

// Queue drops all work. It only adds up the scratch memory that a real one would take.
type Queue struct {
	// threads is 0 for a GPU.
	threads int
	inGroup bool
	// scratch is that of the operation or group at hand.
	scratch, mostScratch int
}

// Scratch is the most that any operation or group has worked in so far.
func (q *Queue) Scratch() int { return q.mostScratch }

func (q *Queue) work(bytes int) {
	if !q.inGroup {
		q.scratch = 0
	}
	q.scratch += bytes
	q.mostScratch = max(q.mostScratch, q.scratch)
}

// Capabilities are those of the real device, as far as they change what is allocated.
func (q *Queue) Capabilities() device.Capabilities {
	if q.threads > 0 {
		return device.Capabilities{Fuser: q, Forker: q}
	}
	return device.Capabilities{Grouper: q, Transposer: q}
}

func (q *Queue) Threads() int                     { return q.threads }
func (*Queue) TakeTurn(_, _ int, _ device.Buffer) {}
func (*Queue) EndTurn(int)                        {}

// Fork runs the branches one after another. Each has scratch of its own, as the operations of a group have.
func (q *Queue) Fork(branches, _ int, work func(int, device.Branch)) {
	q.BeginGroup()
	defer q.EndGroup()
	for branch := range branches {
		work(branch, q)
	}
}

func (q *Queue) BeginGroup()           { q.scratch, q.inGroup = 0, true }
func (q *Queue) EndGroup()             { q.inGroup = false }
func (*Queue) PaddedRows(rows int) int { return cuda.PaddedRows(rows) }

func (q *Queue) Merge(m device.Merging)       { q.work(cuda.MergeScratch(m)) }
func (q *Queue) SumRows(_, src device.Matrix) { q.work(cuda.SumRowsScratch(src)) }

// AttendBackward takes the GPU's figure for the CPU too, which also keeps a gradient for each edge and partial sums.
func (q *Queue) AttendBackward(a device.Attention, d device.AttentionGradient) {
	q.work(cuda.AttendBackwardScratch(a, d))
}

func (*Queue) Transpose(s *device.Subgraph, arena *device.Arena) {
	for r := range s.Blocks {
		s.Blocks[r].AllocBySource(arena)
	}
}

func (*Queue) Copy(_, _ device.Matrix)                                  {}
func (*Queue) MatMul(device.Product)                                    {}
func (*Queue) Fold(device.Folding)                                      {}
func (*Queue) FoldBackward(_, _ device.Folding)                         {}
func (*Queue) Attend(device.Attention)                                  {}
func (*Queue) Activate(device.Activation)                               {}
func (*Queue) ActivateBackward(_ device.Activation, _, _ device.Matrix) {}
func (*Queue) CrossEntropy(device.Loss)                                 {}
func (*Queue) PointwiseLoss(device.PointwiseLoss)                       {}
func (*Queue) Adam(device.AdamStep)                                     {}
func (*Queue) AttendAndProject(device.Attention, device.Matrix) float64 { return 0 }

func (*Queue) AttendAndProjectBackward(device.Attention, device.Matrix, device.AttentionGradient, device.Matrix) float64 {
	return 0
}

func (*Queue) Transfer(_, _ device.Buffer) {}
func (*Queue) Zero(device.Buffer)          {}
func (*Queue) Mark() device.Event          { return happened{} }
func (*Queue) After(device.Event)          {}
func (*Queue) Sync() error                 { return nil }
func (*Queue) Fail(error)                  {}
func (*Queue) Close() error                { return nil }

type happened struct{}

func (happened) Wait() error { return nil }
