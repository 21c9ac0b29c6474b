package layerwise

import (
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/edsrzf/mmap-go"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
)

// table is one layer's output for a set of nodes, in their order. It lies in the first place that has
// room: the device's memory, the host's, or a file.
type table struct {
	*workspace
	nodes  *nodeSet
	rows   device.Matrix
	filled int
	// file is written with plain calls, and rows is then a map of it that is only read.
	file *os.File
	// inPlace says that the device reads rows where they are.
	inPlace bool
	numbers []int32
	opened  undo.Stack
}

func (w *workspace) newTable(nodes *nodeSet, elements dtype.Type) (*table, error) {
	const rowAlignment = 16
	stride := (w.Model.Hidden*elements.Size() + rowAlignment - 1) / rowAlignment * rowAlignment / elements.Size()
	t := &table{workspace: w, nodes: nodes, inPlace: true}
	t.rows = device.Matrix{Type: elements, Rows: nodes.count, Cols: w.Model.Hidden, Stride: stride}
	w.tables = append(w.tables, t)
	if t.bytes() == 0 {
		return t, nil
	}
	onDevice, err := w.Device.Available()
	switch {
	case err != nil:
	case t.bytes() <= onDevice-w.reserve:
		err = t.allocate(device.Local)
	case t.bytes() <= hostmem.Available()-w.reserve:
		err = t.allocate(device.Pinned)
	default:
		err = t.explain(t.createFile())
	}
	return t, err
}

func (t *table) rowBytes() int { return t.rows.Stride * t.rows.Type.Size() }

func (t *table) bytes() int { return t.rows.Rows * t.rowBytes() }

func (t *table) allocate(where device.Memory) error {
	buffer, err := t.Device.Alloc(where, t.bytes())
	if err != nil {
		return err
	}
	t.rows.Ptr = buffer.Ptr
	t.opened.Add(func() { t.Device.Free(buffer) })
	if t.Device.Info().SharesHostMemory {
		// The kernel clears new pages on all threads at once. A tile fills about one huge page, for which they would all wait.
		t.Queue.Zero(buffer)
	}
	return nil
}

// createFile leaves the file no name, so that it goes with the process however that ends.
func (t *table) createFile() (err error) {
	t.file, err = os.CreateTemp(t.ScratchDir, "rgat-layer-")
	if err != nil {
		return err
	}
	t.opened.AddCloser(t.file)
	if err := os.Remove(t.file.Name()); err != nil {
		return err
	}
	if err := t.file.Truncate(int64(t.bytes())); err != nil {
		return err
	}
	mapped, err := mmap.Map(t.file, mmap.RDONLY, 0)
	if err != nil {
		return err
	}
	t.opened.Add(func() { _ = mapped.Unmap() }) // fails only for memory that is not ours
	t.rows.Ptr = device.HostBuffer(mapped).Ptr

	inFiles := 0
	for _, other := range t.tables {
		if other.file != nil {
			inFiles += other.bytes()
		}
	}
	t.inPlace = t.Device.Info().SharesHostMemory && inFiles <= hostmem.Probe().Resident-t.reserve
	t.firstFile.Do(func() { t.bar.Printf("Memory is short, so a layer's rows go to files in %s.", t.ScratchDir) })
	return nil
}

func (t *table) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keeping %s of a layer's rows on disk: %w; allow more memory, or set TMPDIR to a folder with room",
		humanize.IBytes(uint64(t.bytes())), err)
}

// add has the queue fill the next so many rows.
func (t *table) add(count int, fill func(rows device.Matrix)) error {
	from := t.filled
	t.filled += count
	if t.file == nil {
		fill(t.rows.Slice(from, t.filled))
		return nil
	}
	staged := t.stage(count * t.rowBytes())
	fill(t.view(device.HostBuffer(staged), count))
	if err := t.Queue.Sync(); err != nil {
		return err
	}
	_, err := t.file.WriteAt(staged, int64(from*t.rowBytes()))
	return t.explain(err)
}

func (t *table) view(memory device.Buffer, count int) device.Matrix {
	rows := t.rows
	rows.Ptr, rows.Rows = memory.Ptr, count
	return rows
}

func (t *table) take(ids []int32) (device.Matrix, error) {
	t.numbers = t.numbers[:0]
	for _, id := range ids {
		t.numbers = append(t.numbers, t.nodes.number(id))
	}
	if t.inPlace {
		return t.rows.Take(t.upload(t.numbers)), nil
	}
	unique, places := t.distinct(t.numbers)
	size, stored := t.rowBytes(), device.Buffer{Ptr: t.rows.Ptr, Size: t.bytes()}.Bytes()
	staged := t.stage(len(unique) * size)
	if err := t.Queue.Sync(); err != nil {
		return device.Matrix{}, err
	}
	readers := parallel.Threads(0) // each takes one long stretch, in which the kernel reads ahead
	parallel.Ranges(readers, len(unique), max(256, len(unique)/readers+1), func(_, from, to int) {
		for i := from; i < to; i++ {
			copy(staged[i*size:][:size], stored[int(unique[i])*size:])
		}
	})
	return t.view(t.deliver(staged), len(unique)).Take(places), nil
}
