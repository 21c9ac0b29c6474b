//go:build gpu

package cuda

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/tuning"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/testkit"
)

// linkRowBytes is IGBH's width in fp8.
const linkRowBytes = 1024

// linkSizes are those of a step of 1,024 seeds on IGBH-Full, or a rehearsal's.
type linkSizes struct {
	pinnedTable, shard      int // rows
	pinnedRows, shardedRows int
	// So many products of square matrices stand for the step.
	products, side int
}

func rowsOf(b device.Buffer) device.Matrix {
	return b.Matrix(dtype.Float8, b.Size/linkRowBytes, linkRowBytes)
}

// BenchmarkLink gives the limit of the link to the host, which is one long copy, beside what Fetch makes of it with
// scattered rows of a pinned table of 64 GB: a small one would hide the cost of the GPU's page tables.
// Then it times each alternative for the settings of Fetch, beside products that want the same multiprocessors.
// For scripts/gpu-check it prints the table's size.
func BenchmarkLink(b *testing.B) {
	sizes := linkSizes{min(64e9, hostmem.Available()/4*3) / linkRowBytes, 1 << 21, 560_000, 1_700_000, 12, 8192}
	if isEmulated || testing.Short() {
		sizes = linkSizes{1024, 64, 300, 64, 1, 16}
	}
	d := openForTest(b, 0, "bf16")
	q, step := queueForTest(b, d), queueForTest(b, d)
	pinned, sharded := pinnedTable(b, d, sizes.pinnedTable), shardedTable(b, d, sizes.shard)
	fmt.Printf("pinned table: %d bytes\n", sizes.pinnedTable*linkRowBytes)

	dst := rowsOf(allocate(b, d, device.Local, max(sizes.pinnedRows, sizes.shardedRows)*linkRowBytes))
	fetching := func(table device.Table, rows, limit int) func() {
		ids := onDevice(b, q, randomIDs(rand.New(rand.NewPCG(7, 8)), rows, limit)...).Ints()
		return func() { q.Fetch(dst.Slice(0, rows), table, ids) }
	}
	overPCIe := fetching(pinned, sizes.pinnedRows, sizes.pinnedTable)
	overNVLink := fetching(sharded, sizes.shardedRows, sizes.shard*len(sharded.Shards))
	measure := func(name string, bytes int, work func()) {
		b.Run(name, func(b *testing.B) {
			once := func() {
				work()
				testkit.Check(b, q.Sync())
				testkit.Check(b, step.Sync())
			}
			once()
			b.SetBytes(int64(bytes))
			for b.Loop() {
				once()
			}
		})
	}
	bytes := sizes.pinnedRows * linkRowBytes
	measure("copy", bytes, func() { q.Transfer(dst.Buffer().Slice(0, bytes), pinned.Pinned.Buffer().Slice(0, bytes)) })
	measure("fetch", bytes, overPCIe)

	square := func() device.Matrix {
		m := allocate(b, d, device.Local, 2*sizes.side*sizes.side).Matrix(dtype.BFloat16, sizes.side, sizes.side)
		step.Zero(m.Buffer())
		return m
	}
	product := device.Product{C: square(), A: square(), B: square()}
	fetches := map[string]func(){"sort_bits": overPCIe, "pcie_blocks": overPCIe, "nvlink_blocks": overNVLink}
	for _, setting := range tuning.Table {
		fetch, before := fetches[setting.Name], d.tuning
		if fetch == nil {
			continue // only a whole run can time it
		}
		for _, value := range setting.Alternatives {
			name := fmt.Sprint(setting.Name, "=", value)
			*setting.In(&d.tuning) = value
			measure(name, 0, func() {
				fetch()
				for range sizes.products {
					step.MatMul(product)
				}
			})
		}
		d.tuning = before
	}
}

// pinnedTable is filled and pinned as a run's would be.
func pinnedTable(b *testing.B, d *Device, rows int) device.Table {
	region := testkit.Must(tier.NewRegion([]device.Device{d}, rows*linkRowBytes))
	b.Cleanup(region.Close)
	zeros := tier.Content{Bytes: rows * linkRowBytes, Piece: 2 << 20, Threads: runtime.GOMAXPROCS(0)}
	zeros.Make = func(_ int, piece []byte, _ int) error {
		clear(piece)
		return nil
	}
	testkit.Check(b, region.FillAndPin(b.Context(), zeros, func(refusal error) error { return refusal }))
	return device.Table{Pinned: rowsOf(device.HostBuffer(region.Bytes[:zeros.Bytes]))}
}

// shardedTable has so many rows on each GPU that d can read.
func shardedTable(b *testing.B, d *Device, rows int) (table device.Table) {
	for ordinal := range min(testkit.Must(Count()), device.MaxShards) {
		if holder := openForTest(b, ordinal, "bf16"); d.Reach(holder) == nil {
			table.Shards = append(table.Shards, rowsOf(allocate(b, holder, device.Local, rows*linkRowBytes)))
		}
	}
	return table
}
