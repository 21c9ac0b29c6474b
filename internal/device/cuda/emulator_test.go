//go:build gpu

package cuda

import (
	"cmp"
	"math"
	"os"
	"testing"

	"gorgonia.org/cu"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/testkit"
)

// The other tests mean something only if the emulator objects to what a GPU would.
func TestEmulatorCatchesMistakes(t *testing.T) {
	needEmulator(t)
	if cmp.Or(os.Getenv("EMULATED_GPU_SANITIZE"), "1") != "1" {
		t.Skip("needs AddressSanitizer")
	}
	for _, c := range []struct {
		name, phrase string
		mistake      func(t *testing.T, q *Queue, row device.Matrix)
	}{
		{"overrun", "use-after-poison", func(_ *testing.T, q *Queue, row device.Matrix) {
			row.Cols++
			q.Copy(row, device.Matrix{})
		}},
		{"use after free", "use-after-poison", func(_ *testing.T, q *Queue, row device.Matrix) {
			q.device.Free(row.Buffer())
			q.Copy(row, row)
		}},
		{"misaligned access", "misaligned address", func(_ *testing.T, q *Queue, row device.Matrix) {
			odd := row.Buffer().Slice(1, 5).Matrix(dtype.Float32, 1, 1)
			q.convert(odd, row.Columns(0, 1), false)
		}},
		{"pageable memory", "neither in device memory nor pinned", func(_ *testing.T, q *Queue, row device.Matrix) {
			q.Copy(row, oneRow(device.HostBuffer(make([]float32, row.Cols))))
		}},
		{"host reads local memory", "unexpected fault address", func(t *testing.T, _ *Queue, row device.Matrix) {
			t.Log(row.Buffer().Bytes()[0])
		}},
		{"peer without access", "SEGV", func(t *testing.T, q *Queue, row device.Matrix) {
			q.Copy(row, oneRow(allocate(t, openForTest(t, 1, "fp32"), device.Local, row.Buffer().Size)))
		}},
		{"another GPU's stream", "stream_device(stream) == device", func(t *testing.T, q *Queue, _ device.Matrix) {
			testkit.Check(t, openForTest(t, 1, "fp32").inContext(q.stream.Synchronize))
		}},
		{"no context", "no current context", func(t *testing.T, q *Queue, _ device.Matrix) {
			testkit.Check(t, q.device.inContext(func() error {
				testkit.Check(t, cu.SetCurrentContext(cu.CUContext{}))
				return q.stream.Synchronize()
			}))
		}},
		{"product past an allocation", "a.is_valid", func(_ *testing.T, q *Queue, row device.Matrix) {
			square := row
			square.Rows = row.Cols
			q.MatMul(device.Product{C: row, A: row, B: square})
		}},
		{"products that overlap", "c.is_disjoint", func(t *testing.T, q *Queue, _ device.Matrix) {
			square := func() device.Matrix { return allocate(t, q.device, device.Local, 256).Matrix(dtype.Float32, 4, 4) }
			q.MatMul(device.Product{C: square(), A: square(), B: square(), Heads: 2, StepC: 4, StepA: 16, StepB: 16})
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			failsWith(t, func() {
				q := queueForTest(t, openForTest(t, 0, "fp32"))
				c.mistake(t, q, oneRow(onDevice(t, q, make([]float32, 8)...)))
				testkit.Check(t, q.Sync())
			}, []string{"EMULATED_GPU_COUNT=2", "ASAN_OPTIONS=detect_leaks=0:symbolize=0"}, c.phrase)
		})
	}
}

func TestEmulatorShowsAMissingDependency(t *testing.T) {
	needEmulator(t)
	if checksRaces {
		t.Skip("the race checker would end the process")
	}
	d := openForTest(t, 0, "fp32")
	producer, consumer := queueForTest(t, d), queueForTest(t, d)
	buffer := allocate(t, d, device.Local, 4)
	producer.Zero(buffer)
	produced := producer.Mark()

	result := allocate(t, d, device.Pinned, 4)
	read := func() float64 {
		consumer.Transfer(result, buffer)
		testkit.Check(t, consumer.Sync())
		return float64(*(*float32)(result.Ptr))
	}
	if early := read(); !math.IsNaN(early) {
		t.Errorf("without After, the consumer read %v instead of fresh memory", early)
	}
	consumer.After(produced)
	if late := read(); late != 0 {
		t.Errorf("with After, the consumer read %v", late)
	}
}
