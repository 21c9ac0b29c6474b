package feature

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
)

// bus is the memory that a set of fake devices share. It knows who may read what, and its queues do no
// work until they are waited for, so a missing wait shows as wrong rows.
type bus struct {
	mutex                sync.Mutex
	ranges               map[uintptr]owned
	allocations          int
	noPinning, noPeering bool
}

type owned struct {
	memory []byte
	owner  *fakeDevice // nil if pinned
}

type fakeDevice struct {
	device.Device
	bus   *bus
	host  bool
	peers []*fakeDevice
}

func newBus() *bus { return &bus{ranges: map[uintptr]owned{}} }

// devices returns so many attached devices, or for 0 the host.
func (b *bus) devices(count int) []device.Device {
	devices := make([]device.Device, max(count, 1))
	for i := range devices {
		devices[i] = &fakeDevice{bus: b, host: count == 0}
	}
	return devices
}

func (b *bus) add(memory []byte, owner *fakeDevice) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.ranges[uintptr(unsafe.Pointer(&memory[0]))] = owned{memory, owner}
	b.allocations++
}

func (b *bus) remove(memory []byte) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	delete(b.ranges, uintptr(unsafe.Pointer(&memory[0])))
}

// touch returns the bytes of a buffer that d may use.
func (d *fakeDevice) touch(buffer device.Buffer) []byte {
	if d.host || buffer.Size == 0 {
		return buffer.Bytes()
	}
	d.bus.mutex.Lock()
	defer d.bus.mutex.Unlock()
	for start, r := range d.bus.ranges {
		if at := uintptr(buffer.Ptr); at < start || at+uintptr(buffer.Size) > start+uintptr(len(r.memory)) {
			continue
		}
		for _, reached := range append(d.peers, d, nil) {
			if r.owner == reached {
				return buffer.Bytes()
			}
		}
	}
	panic(fmt.Sprintf("%d bytes at %p are out of the device's reach", buffer.Size, buffer.Ptr))
}

func (d *fakeDevice) Info() device.Info {
	if d.host {
		return device.Info{Traits: cpu.Traits}
	}
	return device.Info{Attached: d}
}

func (d *fakeDevice) BusID() string  { return "none" }
func (d *fakeDevice) Unpin(m []byte) { d.bus.remove(m) }

func (d *fakeDevice) Available() (int, error) { return 1 << 30, nil }

func (d *fakeDevice) Alloc(where device.Memory, bytes int) (device.Buffer, error) {
	memory, err := hostmem.Alloc(bytes)
	if where == device.Pinned {
		d.bus.add(memory, nil)
	} else {
		d.bus.add(memory, d)
	}
	return device.HostBuffer(memory), err
}

func (d *fakeDevice) Free(buffer device.Buffer) {
	d.bus.remove(buffer.Bytes())
	hostmem.Free(buffer.Bytes())
}

func (d *fakeDevice) Pin(memory []byte) error {
	if d.bus.noPinning {
		return errors.New("pinning is refused")
	}
	d.bus.add(memory, nil)
	return nil
}

func (d *fakeDevice) Reach(peer device.Device) error {
	if d.bus.noPeering {
		return errors.New("no link")
	}
	d.peers = append(d.peers, peer.(*fakeDevice))
	return nil
}

func (d *fakeDevice) NewQueue() (device.Queue, error) { return &fakeQueue{device: d}, nil }

type fakeQueue struct {
	device.Queue
	device  *fakeDevice
	pending []func()
	done    int
}

type fakeEvent struct {
	queue *fakeQueue
	after int
}

func (e fakeEvent) Wait() error {
	for q := e.queue; q.done < e.after; q.done++ {
		q.pending[q.done]()
	}
	return nil
}

func (q *fakeQueue) Capabilities() device.Capabilities { return device.Capabilities{Fetcher: q} }

func (q *fakeQueue) Mark() device.Event { return fakeEvent{q, len(q.pending)} }
func (q *fakeQueue) Sync() error        { return fakeEvent{q, len(q.pending)}.Wait() }
func (q *fakeQueue) Close() error       { return q.Sync() }

func (q *fakeQueue) After(e device.Event) { q.pending = append(q.pending, func() { _ = e.Wait() }) }

func (q *fakeQueue) Transfer(dst, src device.Buffer) {
	q.pending = append(q.pending, func() { copy(q.device.touch(dst), q.device.touch(src)) })
}

func (q *fakeQueue) row(m device.Matrix, i int) []byte {
	return q.device.touch(device.Buffer{Ptr: m.Row(i), Size: m.Cols * m.Type.Size()})
}

func (q *fakeQueue) Copy(dst, src device.Matrix) {
	q.pending = append(q.pending, func() {
		for i := range dst.Rows {
			copy(q.row(dst, i), q.row(src, i))
		}
	})
}

func (q *fakeQueue) Fetch(dst device.Matrix, table device.Table, rows device.Ints) {
	q.pending = append(q.pending, func() {
		for i, row := range rows.Values() {
			for _, part := range slices.Concat(table.Shards, []device.Matrix{table.Pinned}) {
				if row >= 0 && int(row) < part.Rows {
					copy(q.row(dst, i), q.row(part, int(row)))
				}
				row -= int32(part.Rows)
			}
		}
	})
}
