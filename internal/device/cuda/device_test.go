//go:build gpu

package cuda

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/testkit"
)

// withBroken returns a search path on which a library cannot be loaded, whatever the machine has.
func withBroken(t *testing.T, library string) string {
	folder := t.TempDir()
	testkit.Check(t, os.WriteFile(filepath.Join(folder, library), nil, 0o644))
	return "LD_LIBRARY_PATH=" + folder + ":" + os.Getenv("LD_LIBRARY_PATH")
}

func TestOpenSaysWhyThereIsNoGPU(t *testing.T) {
	needEmulator(t)
	for _, c := range []struct {
		name, setting string
		phrases       []string
	}{
		{"broken driver", withBroken(t, "libcuda.so.1"), []string{"driver does not load", "libcuda.so.1"}},
		{"old driver", "EMULATED_GPU_DRIVER=11040", []string{"only CUDA 11.4", "driver 525"}},
		{"no fabric manager", "EMULATED_GPU_START_ERROR=802", []string{"SystemNotReady", "nvidia-fabricmanager"}},
		{"stub", "EMULATED_GPU_START_ERROR=34", []string{"stubs folder"}},
		{"mismatched driver", "EMULATED_GPU_START_ERROR=803", []string{"compat folder"}},
		{"no GPU", "EMULATED_GPU_COUNT=0", []string{"sees no GPU"}},
		{"hidden", "CUDA_VISIBLE_DEVICES=", []string{`CUDA_VISIBLE_DEVICES=""`}},
		{"no cuBLAS", withBroken(t, "libcublas.so.12"), []string{"cuBLAS was not found", "LD_LIBRARY_PATH"}},
		{"old GPU", "EMULATED_GPU_CAPABILITY=75", []string{"capability 7.5", "--cpu_mode"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			failsWith(t, func() { openForTest(t, 0, "bf16") }, []string{c.setting}, c.phrases...)
		})
	}
}

func TestTheDriverStartsWithAHardwareQueueForEachStream(t *testing.T) {
	needEmulator(t)
	for name, c := range map[string]struct{ given, want string }{"by default": {"", "32"}, "unless told": {"4", "4"}} {
		t.Run(name, func(t *testing.T) {
			trace := filepath.Join(t.TempDir(), "calls")
			output, _ := inChild(t, func() { openForTest(t, 0, "fp32") }, "EMULATED_GPU_TRACE="+trace, hardwareQueues+"="+c.given)
			if calls, _ := os.ReadFile(trace); !strings.Contains(string(calls), "hardware queues "+c.want+"\n") {
				t.Errorf("wanted %s queues in:\n%s%s", c.want, calls, output)
			}
		})
	}
}

func TestTheNewestCuBLASThatTheDriverSupportsIsLoaded(t *testing.T) {
	needEmulator(t)
	for driver, want := range map[string]string{"12090": "libcublas.so.12", "13000": "libcublas.so.13"} {
		t.Run(driver, func(t *testing.T) {
			emulator, folder := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))[0], t.TempDir()
			library := testkit.Must(os.ReadFile(filepath.Join(emulator, "libcublas.so.12")))
			testkit.Check(t, os.WriteFile(filepath.Join(folder, "libcublas.so.13"), library, 0o755))
			output, passed := inChild(t, func() {
				openForTest(t, 0, "fp32")
				if mapped := string(testkit.Must(os.ReadFile("/proc/self/maps"))); !strings.Contains(mapped, want) {
					t.Errorf("%s was not loaded", want)
				}
			}, "EMULATED_GPU_DRIVER="+driver, "LD_LIBRARY_PATH="+emulator+":"+folder)
			if !passed {
				t.Error(output)
			}
		})
	}
}

func TestOpenRefusesWrongCalls(t *testing.T) {
	openForTest(t, 0, "fp32")
	if _, err := Open(0, "fp16"); !usage.Is(err) {
		t.Errorf("an unknown precision gave %v", err)
	}
	if _, err := Open(99, "fp32"); err == nil || !strings.Contains(err.Error(), "no GPU 99") {
		t.Errorf("a missing GPU gave %v", err)
	}
}

func TestIdentityFollowsVisibleDevices(t *testing.T) {
	needEmulator(t)
	output, passed := inChild(t, func() {
		want := Identity{Name: "Emulated GPU", UUID: "GPU-e2000000-0000-0000-0000-000000000000"}
		if d := openForTest(t, 0, "fp32"); d.Identity() != want || d.BusID() != "0000:e2:00.0" {
			t.Errorf("got %+v at %s, want %+v", d.Identity(), d.BusID(), want)
		}
	}, "EMULATED_GPU_COUNT=4", "CUDA_VISIBLE_DEVICES=2,0")
	if !passed {
		t.Error(output)
	}
}

// Processes that see the same UUIDs are taken to share their GPUs, and all but one of them stand by.
func TestMIGInstancesOfOneGPUDiffer(t *testing.T) {
	needEmulator(t)
	output, passed := inChild(t, func() {
		want := []string{"MIG-e0000000-0000-0000-0000-000000000000", "MIG-e1000000-0000-0000-0000-000000000000"}
		if got, err := UUIDs(); !slices.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}, "EMULATED_GPU_COUNT=2", "EMULATED_GPU_MIG=1")
	if !passed {
		t.Error(output)
	}
}

func TestOutOfMemoryNamesTheNeedAndTheFlags(t *testing.T) {
	q := queueForTest(t, openForTest(t, 0, "bf16"))
	// Packing this operand takes 512 GiB.
	x := oneRow(onDevice(t, q, make([]float32, 1024)...))
	q.MatMul(device.Product{C: x, A: x.Repeat(1 << 28), B: x.Repeat(1 << 28), TransA: true})
	err := q.Sync()
	for _, phrase := range []string{"out of memory", "GiB more", "free", "--train_batch_size", "--feature_memory"} {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("the error %q does not say %q", err, phrase)
		}
	}
}

func TestAFailureCrossesQueuesAndStopsDo(t *testing.T) {
	d := openForTest(t, 0, "fp32")
	loader, trainer := queueForTest(t, d), queueForTest(t, d)
	cause := errors.New("a library's error")
	if err := loader.Do(func(unsafe.Pointer) error { return cause }); !errors.Is(err, cause) {
		t.Fatalf("Do returned %v", err)
	}
	trainer.After(loader.Mark())
	if err := trainer.Do(func(unsafe.Pointer) error { panic("a failed queue went on") }); !errors.Is(err, cause) {
		t.Fatalf("the queue that waited has the error %v", err)
	}
}

// Any product may load a kernel, which would wait for a collective that only some GPUs have launched.
func TestOnlyANewShapeOfProductWaitsWhileCollectivesAreLaunched(t *testing.T) {
	q := queueForTest(t, openForTest(t, 0, "fp32"))
	x := oneRow(onDevice[float32](t, q, 3))
	square := device.Product{C: oneRow(onDevice[float32](t, q, 0)), A: x, B: x}
	q.MatMul(square) // the first one allocates
	testkit.Check(t, q.Sync())

	Allocating.Lock()
	q.MatMul(square)
	square.Add = true
	given := make(chan struct{})
	go func() {
		defer close(given)
		q.MatMul(square)
	}()
	select {
	case <-given:
		t.Error("cuBLAS was called during the launch")
	case <-time.After(100 * time.Millisecond):
	}
	Allocating.Unlock()
	<-given
}

func TestKernelsReadAPeersMemory(t *testing.T) {
	reader, owner := queueForTest(t, openForTest(t, 0, "fp32")), queueForTest(t, openForTest(t, 1, "fp32"))
	want := []float32{1, 2, 3}
	theirs, ours := onDevice(t, owner, want...), onDevice[float32](t, reader, 0, 0, 0)
	for range 2 {
		if err := reader.device.Reach(owner.device); err != nil && !isEmulated {
			t.Skip(err)
		} else {
			testkit.Check(t, err)
		}
	}
	reader.Copy(oneRow(ours), oneRow(theirs))
	if got := floatsOf(t, reader, ours); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// A table's byte and element offsets both pass 32 bits here.
func TestRowsPastFourGigabytes(t *testing.T) {
	const rows, cols = 5 << 20, 1024
	for name, where := range map[string]device.Memory{"local": device.Local, "pinned": device.Pinned} {
		t.Run(name, func(t *testing.T) {
			q := queueForTest(t, openForTest(t, 0, "bf16"))
			table := allocate(t, q.device, where, rows*cols).Matrix(dtype.Float8, rows, cols)
			table.Scale = 1
			ids := []int32{rows - 1, 1 << 22, 0}
			for i, id := range ids {
				encoded := make([]byte, cols)
				dtype.Encode(encoded, slices.Repeat([]float32{float32(1 + 3*i)}, cols), dtype.Float8, 1)
				testkit.Check(t, device.Upload(q.device, q, table.Slice(int(id), int(id)+1).Buffer(), encoded))
			}
			picked := table.Take(onDevice(t, q, ids...).Ints())
			result := oneRow(allocate(t, q.device, device.Local, 4*cols))
			expect := func(operation string, want float32) {
				if got := floatsOf(t, q, result.Buffer()); slices.Min(got) != want || slices.Max(got) != want {
					t.Errorf("%s gave %v to %v, want %v", operation, slices.Min(got), slices.Max(got), want)
				}
			}

			q.SumRows(result, picked)
			expect("SumRows", 1+4+7)
			q.MatMul(device.Product{C: result, A: oneRow(onDevice[float32](t, q, 1, 2, 3)), B: picked})
			expect("MatMul", 1+2*4+3*7)
			block := device.Block{Offsets: onDevice[int32](t, q, 0, 2).Ints(), Src: onDevice[int32](t, q, 0, 1).Ints()}
			q.Attend(device.Attention{Block: block, To: 1, Values: picked, Out: result})
			expect("Attend", (1+4)/2.0)
			copied := allocate(t, q.device, device.Local, cols).Matrix(dtype.Float8, 1, cols)
			copied.Scale = 1
			q.Copy(copied, picked.Slice(1, 2))
			q.Copy(result, copied)
			expect("Copy", 4)
		})
	}
}

// The hub's edges start and end within a run, and each is the only edge of its destination.
func TestAHubGetsTheGradientOfEveryEdge(t *testing.T) {
	const before, hub = 5, 700
	q := queueForTest(t, openForTest(t, 0, "fp32"))
	offsets, src := []int32{0}, slices.Concat(make([]int32, before), slices.Repeat([]int32{1}, hub))
	for edge := range src {
		offsets = append(offsets, int32(edge+1))
	}
	list := func(values ...int32) device.Ints { return onDevice(t, q, values...).Ints() }
	subgraph := device.Subgraph{Blocks: []device.Block{
		{Dsts: list(offsets[:len(src)]...), Offsets: list(offsets...), Src: list(src...), Sources: list(0, 1)},
	}}
	arena := device.NewArena(q.device, q, device.Local)
	q.Transpose(&subgraph, arena)
	for _, cols := range []int{16, 11} {
		var dOut []float32
		for _, offset := range offsets[1:] {
			dOut = append(dOut, slices.Repeat([]float32{float32(offset)}, cols)...)
		}
		dValues := arena.Alloc(4*2*cols).Matrix(dtype.Float32, 2, cols)
		q.AttendBackward(device.Attention{Block: subgraph.Blocks[0], To: len(src), Values: dValues}, device.AttentionGradient{
			Out: onDevice(t, q, dOut...).Matrix(dtype.Float32, len(src), cols), Values: dValues, SetValues: true,
		})
		const first, all = before * (before + 1) / 2, (before + hub) * (before + hub + 1) / 2
		want := slices.Concat(slices.Repeat([]float32{first}, cols), slices.Repeat([]float32{all - first}, cols))
		if got := floatsOf(t, q, dValues.Buffer()); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestPlanProjectsFewSourcesAndAggregatesMany(t *testing.T) {
	d := openForTest(t, 0, "bf16")
	firstLayer := func(dsts, edges, sources int) device.Plan {
		extent := device.Extent{Dsts: dsts, Edges: edges, Sources: sources}
		return d.Plan(device.Convolution{Extent: extent, In: 1024, Out: 512, Heads: 4, Backward: true})
	}
	if plan := firstLayer(100_000, 100_000, 4000); plan.AggregateFirst {
		t.Errorf("a few conferences for many papers got %+v", plan)
	}
	if plan := firstLayer(100_000, 500_000, 490_000); !plan.AggregateFirst || plan.Tile < 100_000 {
		t.Errorf("five citations for each paper got %+v", plan)
	}
}
