package devicetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
)

// Capabilities has a check for each capability that the device states.
func Capabilities(d device.Device) ([]Check, error) {
	queue, err := d.NewQueue()
	if err != nil {
		return nil, err
	}
	var checks []Check
	add := func(stated bool, check Check) {
		if stated {
			checks = append(checks, check)
		}
	}
	info, can := d.Info(), queue.Capabilities()
	add(can.Fuser != nil, Check{"AttendAndProject", 60, checkFused})
	add(can.Quantizer != nil, Check{"MatMul in int8", 60, checkQuantized})
	add(can.Grouper != nil, Check{"Merge", 24, checkMerge})
	add(can.Grouper != nil, Check{"groups", 1, checkGroups})
	add(can.Transposer != nil, Check{"Transpose", 16, checkTranspose})
	add(info.Attached != nil, Check{"Pin", 4, checkPin})
	add(can.Fetcher != nil, Check{"Fetch", 32, checkFetch})
	add(can.SamplerMaker != nil, Check{"Sample", 24, checkSampler})
	add(can.Router != nil, Check{"Route", 12, checkRoute})
	add(can.Router != nil, Check{"FindRows", 12, checkFindRows})
	add(can.ListCopier != nil, Check{"CopyLists", 4, checkCopyLists})
	if !info.SharesHostMemory && (info.Attached == nil || can.Fetcher == nil || can.SamplerMaker == nil || can.Router == nil) {
		err = fmt.Errorf("%s has memory of its own, so it must be Attached, fetch, sample and route", info.Name)
	}
	return checks, errors.Join(err, queue.Close())
}

func checkTranspose(t *trial) error {
	return t.placeBlocks(new(device.Subgraph), t.randomBlock(), t.randomBlock())
}

// checkPin reads pages that were filled before they were pinned, and then pins them again.
func checkPin(t *trial) error {
	pages, err := hostmem.AllocPages(1 + t.IntN(200_000))
	if err != nil {
		return err
	}
	defer hostmem.Free(pages)
	attached := t.Device.Info().Attached
	for range 2 {
		copy(pages, t.randomBytes(len(pages)))
		if err := attached.Pin(pages); err != nil {
			return err
		}
		got, err := t.download(device.HostBuffer(pages))
		attached.Unpin(pages)
		if err != nil {
			return err
		}
		if !bytes.Equal(got[0], pages) {
			return errors.New("pinned memory reads differently")
		}
	}
	return nil
}

// shards lays content out in pieces of so many bytes, every other one on the peer if that is within reach.
func (t *trial) shards(content []byte, each int) device.Shards {
	reachesPeer := t.Peer != nil && t.Device.Info().Attached.Reach(t.Peer) == nil
	var shards device.Shards
	for piece := range slices.Chunk(content, max(each, 1)) {
		holder := t.Device
		if reachesPeer && len(shards)%2 == 1 {
			holder = t.Peer
		}
		shard := t.allocOn(holder, device.Local, len(piece))
		t.upload(shard, piece)
		shards = append(shards, shard)
	}
	return shards
}

// checkFetch reads a table that is in shards, in pinned memory, or in both.
func checkFetch(t *trial) error {
	as, cols := oneOf(t, dtype.Float32, dtype.Float16, dtype.Float8), t.width()
	rowBytes := cols * as.Size()
	stride := (rowBytes + 15) / 16 * 16
	view := func(b device.Buffer) device.Matrix {
		m := b.Matrix(as, b.Size/stride, cols)
		m.Stride = stride / as.Size()
		return m
	}
	rows := oneOf(t, 1, 40, 700)
	inShards := []int{t.IntN(rows + 1), 0, rows}[t.number%3]
	content := t.randomBytes(rows * stride)
	pinned := t.alloc(device.Pinned, (rows-inShards)*stride)
	t.upload(pinned, content[inShards*stride:])
	table := device.Table{Pinned: view(pinned)}
	for _, shard := range t.shards(content[:inShards*stride], (inShards/oneOf(t, 1, 3, device.MaxShards)+1)*stride) {
		table.Shards = append(table.Shards, view(shard))
	}
	ids := make([]int32, oneOf(t, t.count(), 300, 1100))
	var want []byte
	for i := range ids {
		ids[i] = int32(t.IntN(rows))
		want = append(want, content[int(ids[i])*stride:][:rowBytes]...)
	}
	t.note("%d rows of %d %v, from %d of which %d are in %d shards", len(ids), cols, as, rows, inShards, len(table.Shards))
	dst := t.alloc(device.Local, len(want))
	t.queue.Capabilities().Fetcher.Fetch(dst.Matrix(as, len(ids), cols), table, t.ints(ids))
	got, err := t.download(dst)
	if err == nil && !bytes.Equal(got[0], want) {
		return errors.New("the fetched rows are not the table's")
	}
	return err
}
