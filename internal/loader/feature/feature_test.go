package feature

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/dataset/convert"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/testkit"
)

var plenty = tier.Room{GPU: 1 << 40, Host: 1 << 40, Cache: 1 << 40}

type fataler interface {
	Helper()
	Fatal(...any)
}

// value is exact in every floating type, Float8 with a scale of a power of two included.
func value(row, column int) float32 { return float32((row*7+column*3+row/29)%29-14) / 4 }

func values(rows, cols int) []float32 {
	all := make([]float32, rows*cols)
	for i := range all {
		all[i] = value(i/cols, i%cols)
	}
	return all
}

// stored writes rows to a file after a header, in Fortran's order if transposed, and maps it.
func stored(t fataler, path string, as dtype.Type, rows []float32, cols int, transposed bool) array.Array {
	const header, scale = 64, 0.125
	shape, strides := []int{len(rows) / cols, cols}, []int{cols, 1}
	if transposed {
		strides = []int{1, shape[0]}
	}
	bytes := make([]byte, header+len(rows)*as.Size())
	for i := range rows {
		dtype.Encode(bytes[header+(i/cols*strides[0]+i%cols*strides[1])*as.Size():], rows[i:i+1], as, scale)
	}
	testkit.Check(t, os.WriteFile(path, bytes, 0o600))
	return array.Array{Type: as, Shape: shape, Strides: strides, Data: bytes[header:], Scale: scale, Path: path, Offset: header}
}

func inMemory(name string, rows, cols int) Table {
	return Table{Name: name, Chunks: []array.Array{array.Of(dtype.Float32, values(rows, cols), rows, cols)}}
}

// rig is a reader of a store with all that a gather needs.
type rig struct {
	*Reader
	queue device.Queue
	arena *device.Arena
}

func newRig(t fataler, store *Store, d device.Device) rig {
	queue, _ := d.NewQueue()
	reader, err := store.Gatherer(d, queue)
	testkit.Check(t, err)
	return rig{reader, queue, device.NewArena(d, queue, device.Local)}
}

func (r rig) close(t fataler) {
	testkit.Check(t, r.Close())
	r.arena.Close()
}

// list returns ids that, as a sampler's, are there only once the queue has done its work.
func (r rig) list(ids []int32) device.Ints {
	list, source := r.arena.Ints(len(ids)), r.arena.Ints(len(ids))
	clear(list.Values())
	copy(source.Values(), ids)
	r.queue.Transfer(list.Buffer(), source.Buffer())
	return list
}

// check gathers the same ids from the first table in both ways.
func (r rig) check(t fataler, ids []int32, want func(row, column int) float32) {
	t.Helper()
	r.arena.Reset()
	nodes, rows := make([]device.Nodes, len(r.store.tables)), make([]device.Matrix, len(r.store.tables))
	nodes[0].IDs = r.list(ids)
	testkit.Check(t, r.Gather(rows, nodes, r.arena))
	format := r.store.Format(0)
	copied := r.arena.Alloc(len(ids)*format.RowBytes()).Matrix(format.Type, len(ids), format.Cols)
	copied.Scale = format.Scale
	testkit.Check(t, r.Copy(copied, 0, r.list(ids)))
	testkit.Check(t, r.queue.Sync())
	got := make([]float32, format.Cols)
	for _, m := range []device.Matrix{rows[0], copied} {
		if m.Rows != len(ids) || m.Cols != format.Cols || m.Type != format.Type {
			t.Fatal("got the matrix ", m, " for ", len(ids), " rows of ", format)
		}
		for i, id := range ids {
			dtype.Decode(got, device.Buffer{Ptr: m.Row(i), Size: format.RowBytes()}.Bytes(), m.Type, m.Scale)
			for column := range got {
				if got[column] != want(int(id), column) {
					t.Fatal("row ", id, ", column ", column, " is ", got[column], ", want ", want(int(id), column))
				}
			}
		}
	}
}

func TestEveryTierTypeAndLayoutGivesTheSameRows(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		rows, cols := rapid.IntRange(1, 90).Draw(t, "rows"), rapid.IntRange(1, 35).Draw(t, "cols")
		all, table := values(rows, cols), Table{Name: "paper"}
		as := rapid.SampledFrom([]dtype.Type{dtype.Float32, dtype.Float16, dtype.Float64, dtype.BFloat16, dtype.Float8})
		cuts := slices.Sorted(slices.Values(append(rapid.SliceOfN(rapid.IntRange(0, rows), 0, 2).Draw(t, "cuts"), 0, rows)))
		for c := range len(cuts) - 1 { // each chunk is a range of rows of a larger file
			file := stored(t, filepath.Join(folder, fmt.Sprint(c)), as.Draw(t, "stored"), all, cols, rapid.Bool().Draw(t, "transposed"))
			table.Chunks = append(table.Chunks, file.Slice(cuts[c], cuts[c+1]))
		}
		bus, gpus, room := newBus(), rapid.IntRange(0, 3).Draw(t, "GPUs"), plenty
		room.Cache *= rapid.IntRange(0, 1).Draw(t, "cached")
		room.GPU = rapid.SampledFrom([]int{room.GPU, 100, 1000}).Draw(t, "room on a GPU") // auto may then split the table
		options := Options{
			Tables: []Table{table, inMemory("empty", 0, 3)}, Devices: bus.devices(gpus), Threads: rapid.IntRange(1, 3).Draw(t, "threads"),
			Memory: rapid.SampledFrom([]tier.Memory{tier.Auto, tier.Pinned, tier.Host, tier.Disk}).Draw(t, "memory"),
			Type:   rapid.SampledFrom([]dtype.Type{0, dtype.Float32, dtype.Float16, dtype.Float8}).Draw(t, "type"),
			Share: func(own []convert.Magnitudes) ([][]convert.Magnitudes, error) { // another node makes the scale a power of two
				return [][]convert.Magnitudes{own, {{Largest: 3.5, ByExponent: [256]int{128: 1}}, {}}}, nil
			},
		}
		store, err := loadWithin(t.Context(), options, room)
		testkit.Check(t, err)
		if got := store.Format(0).Type; got == dtype.Float64 || got == dtype.BFloat16 || options.Type != 0 && got != options.Type {
			t.Fatalf("the rows are %v", got)
		}
		r := newRig(t, store, options.Devices[max(gpus-1, 0)])
		for range 2 {
			r.check(t, rapid.SliceOfN(rapid.Int32Range(0, int32(rows-1)), 0, 100).Draw(t, "ids"), value)
		}
		r.close(t)
		testkit.Check(t, store.Close())
		if len(bus.ranges) != 0 {
			t.Fatalf("%d buffers are left", len(bus.ranges))
		}
	})
}

func TestTablesAndBatchesOfManyPieces(t *testing.T) {
	const rows, cols = 9001, 1027 // more pieces than readers, and more than one slot
	table, ids := inMemory("paper", rows, cols), make([]int32, rows)
	for i := range ids {
		ids[i] = int32(i * 31 % rows)
	}
	for _, memory := range []tier.Memory{tier.GPU, tier.Host} {
		devices := newBus().devices(1)
		store, err := loadWithin(t.Context(), Options{Tables: []Table{table}, Devices: devices, Memory: memory}, plenty)
		testkit.Check(t, err)
		r := newRig(t, store, devices[0])
		r.check(t, ids, value)
		r.close(t)
		testkit.Check(t, store.Close())
	}
}

func TestRowsPastFourGigabytesAtFullsCount(t *testing.T) {
	const rows, cols = 277_220_883, 1024
	path, ids := filepath.Join(t.TempDir(), "sparse"), []int32{rows - 1, 1<<22 + 1, 3, 1 << 27}
	file, err := os.Create(path)
	testkit.Check(t, err)
	for _, id := range ids {
		row := make([]byte, 2*cols)
		for column := range cols {
			dtype.Encode(row[2*column:], []float32{value(int(id), column)}, dtype.Float16, 1)
		}
		_, err := file.WriteAt(row, int64(id)*2*cols)
		testkit.Check(t, err)
	}
	testkit.Check(t, file.Close())
	mapped, err := array.Map(path)
	testkit.Check(t, err)
	defer mapped.Close()
	chunk, err := mapped.View(0, dtype.Float16, []int{rows, cols}, []int{cols, 1})
	testkit.Check(t, err)
	for gpus, cache := range []int{math.MaxInt, 0} { // in place on the host, and staged
		devices := newBus().devices(gpus)
		store, err := loadWithin(t.Context(), Options{Tables: []Table{{Chunks: []array.Array{chunk}}}, Devices: devices},
			tier.Room{Cache: cache})
		testkit.Check(t, err)
		r := newRig(t, store, devices[0])
		r.check(t, ids, value)
		r.close(t)
		testkit.Check(t, store.Close())
	}
}

func TestFeaturesTooLargeGoOneTierLowerWithOneLine(t *testing.T) {
	for _, c := range []struct {
		gpus                 int
		room                 tier.Room
		noPeering, noPinning bool
		want                 string
	}{
		{gpus: 1, room: plenty, want: "features: 5.0 KiB of fp32 in GPU memory\n"},
		{gpus: 2, room: tier.Room{GPU: 2560}, want: "features: 5.0 KiB of fp32 in GPU memory, sharded over 2 GPUs\n"},
		{gpus: 1, room: tier.Room{GPU: 1032, Host: 4096}, want: "features: 1.0 KiB of fp32 in GPU memory (fos); " +
			"4.0 KiB of fp32 in pinned host memory (paper); GPU memory has room for only 1.0 KiB\n"},
		{gpus: 2, room: tier.Room{GPU: 2050, Host: 1024}, want: "features: 4.0 KiB of fp32 in GPU memory, sharded over 2 GPUs " +
			"(75% of paper, fos); 1.0 KiB of fp32 in pinned host memory (25% of paper); GPU memory has room for only 4.0 KiB\n"},
		{gpus: 1, room: tier.Room{GPU: 2048, Host: 4096}, noPinning: true, want: "those of paper stay in host memory: pinning 64 KiB"},
		{gpus: 2, room: plenty, noPeering: true, want: "in pinned host memory; the GPUs cannot read each other's memory (no link)\n"},
		{gpus: 1, room: tier.Room{Host: 1 << 20}, noPinning: true, want: "those of paper stay in host memory: pinning 64 KiB"},
		{gpus: 1, want: "features: 5.0 KiB of fp32 on disk; GPU memory has room for only 0 B; host memory has room for only 0 B\n"},
		{room: plenty, want: "features: 5.0 KiB of fp32 in host memory\n"},
		{room: tier.Room{Host: 2048}, want: "4.0 KiB of fp32 on disk (paper); host memory has room for only 2.0 KiB\n"},
	} {
		bus := newBus()
		bus.noPeering, bus.noPinning = c.noPeering, c.noPinning
		var messages strings.Builder
		options := Options{
			Tables: []Table{inMemory("paper", 256, 4), inMemory("fos", 64, 4)}, Devices: bus.devices(c.gpus), Messages: &messages,
		}
		store, err := loadWithin(t.Context(), options, c.room)
		testkit.Check(t, err)
		if !strings.Contains(messages.String(), c.want) || strings.Contains(messages.String(), "warning") {
			t.Errorf("got %q, want %q", messages.String(), c.want)
		}
		r := newRig(t, store, options.Devices[0])
		r.check(t, []int32{255, 0, 128}, value)
		r.close(t)
		testkit.Check(t, store.Close())
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestATierThatWasAskedForIsRefusedWithTheNeed(t *testing.T) {
	for _, c := range []struct {
		gpus   int
		memory tier.Memory
		room   tier.Room
		want   string
	}{
		{2, tier.GPU, tier.Room{GPU: 1024}, "--feature_memory gpu needs 4.0 KiB in GPU memory, which has room for 2.0 KiB"},
		{1, tier.Pinned, tier.Room{Host: 1024}, "needs 4.0 KiB in pinned host memory, which has room for 1.0 KiB"},
		{0, tier.Host, tier.Room{}, "needs 4.0 KiB in host memory"},
		{0, tier.GPU, plenty, "this run is on the CPU"},
		{2, tier.GPU, plenty, "cannot read each other's memory (no link); use pinned"},
		{1, tier.Pinned, plenty, "pinning is refused; --feature_memory host needs no pinning"},
	} {
		bus := newBus()
		bus.noPeering, bus.noPinning = true, true
		_, err := loadWithin(t.Context(), Options{
			Tables: []Table{inMemory("paper", 256, 4)}, Devices: bus.devices(c.gpus), Memory: c.memory,
		}, c.room)
		wantError(t, err, c.want)
	}
}

func TestValuesThatAreNotFiniteAreNamedByTypeAndRow(t *testing.T) {
	for _, c := range []struct {
		value      float32
		stored, as dtype.Type
		want       string
	}{
		{float32(math.NaN()), dtype.Float32, 0, "holds NaN in column 21"},
		{float32(math.Inf(-1)), dtype.Float16, 0, "holds -Inf in column 21"},
		{float32(math.NaN()), dtype.Float8, 0, "holds NaN in column 21"},
		{float32(math.Inf(1)), dtype.Float64, dtype.Float8, "holds +Inf in column 21"},
		{70000, dtype.Float32, dtype.Float16, "holds 70000 in column 21, which overflows fp16"},
		{-1e6, dtype.Float32, dtype.Float8, "reaches 1e+06, which overflows fp8"},
	} {
		all := values(20, 43)
		all[17*43+21], all[19*43] = c.value, c.value
		chunk := stored(t, filepath.Join(t.TempDir(), "node_feat.npy"), c.stored, all, 43, false)
		table := Table{Name: "author", Chunks: []array.Array{chunk}, ID: func(row int) int { return 100 + row }}
		for memory := tier.GPU; memory <= tier.Disk; memory++ {
			bus := newBus()
			store, err := loadWithin(t.Context(), Options{Tables: []Table{table}, Devices: bus.devices(1), Memory: memory, Type: c.as},
				plenty)
			if memory == tier.Disk && err == nil {
				testkit.Check(t, store.CheckFinite(0, []int32{16, 18}))
				err = errors.Join(store.CheckFinite(0, []int32{3, 17}), store.Close())
			}
			wantError(t, err, "node_feat.npy: author row 117 "+c.want)
			if len(bus.ranges) != 0 {
				t.Errorf("a failed load leaves %d buffers", len(bus.ranges))
			}
		}
	}
}

func TestFloat8MapsTheLargestMagnitudeToTheLargestCode(t *testing.T) {
	var messages strings.Builder
	table := Table{Chunks: []array.Array{array.Of(dtype.Float32, []float32{1, -896, 3, 0}, 2, 2)}}
	zeros := Table{Chunks: []array.Array{array.Of(dtype.Float32, []float32{0, 0}, 1, 2)}}
	store, err := Load(t.Context(), Options{
		Tables: []Table{table, zeros}, Devices: newBus().devices(0), Type: dtype.Float8, Messages: &messages,
	})
	testkit.Check(t, err)
	if got := store.Format(0).Scale; got != 2 {
		t.Errorf("the scale is %v, want 2", got)
	}
	if strings.Count(messages.String(), "from fp32 to fp8 is inside") != 1 {
		t.Errorf("want one warning, got %q", messages.String())
	}
	testkit.Check(t, store.Close())
}

func TestAFileCutWhileInUseAndACancelledLoad(t *testing.T) {
	chunk := stored(t, filepath.Join(t.TempDir(), "cut.npy"), dtype.Float32, values(50, 4), 4, false)
	options := Options{Tables: []Table{{Name: "paper", Chunks: []array.Array{chunk}}}, Devices: newBus().devices(1), Memory: tier.Pinned}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := loadWithin(ctx, options, plenty); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	testkit.Check(t, os.Truncate(chunk.Path, 200))
	_, err := loadWithin(t.Context(), options, plenty)
	wantError(t, err, "cut.npy: reading the features of paper")

	store, err := loadWithin(t.Context(), Options{Tables: options.Tables, Devices: options.Devices, Memory: tier.Disk}, plenty)
	testkit.Check(t, err)
	r := newRig(t, store, options.Devices[0])
	wantError(t, r.Copy(r.arena.Matrix(dtype.Float32, 1, 4), 0, r.list([]int32{49})), "cut.npy: reading the features of paper")
	r.close(t)
	testkit.Check(t, store.Close())
}

func TestASteadyGatherAllocatesNothing(t *testing.T) {
	chunk := stored(t, filepath.Join(t.TempDir(), "rows"), dtype.Float32, values(500, 8), 8, false)
	for gpus := range 2 {
		bus := newBus()
		devices := bus.devices(gpus)
		store, err := loadWithin(t.Context(), Options{Tables: []Table{{Chunks: []array.Array{chunk}}}, Devices: devices}, tier.Room{})
		testkit.Check(t, err)
		r := newRig(t, store, devices[0])
		nodes, rows := []device.Nodes{{IDs: r.list(make([]int32, 300))}}, make([]device.Matrix, 1)
		mark := r.arena.Mark()
		gather := func() {
			r.arena.Release(mark)
			testkit.Check(t, r.Gather(rows, nodes, r.arena))
		}
		gather()
		before := bus.allocations
		// The fake queue of an attached device allocates for each call.
		if onHeap := testing.AllocsPerRun(20, gather); bus.allocations != before || gpus == 0 && onHeap > 0 {
			t.Errorf("with %d GPUs: %d buffers, and %v objects a gather", gpus, bus.allocations-before, onHeap)
		}
		r.close(t)
		testkit.Check(t, store.Close())
	}
}
