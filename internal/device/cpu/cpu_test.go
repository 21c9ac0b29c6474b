package cpu_test

import (
	"bytes"
	"crypto/sha256"
	"os"
	"slices"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/device/devicetest"
	"github.com/rgat/rgat/internal/testkit"
)

// results runs a check, and returns a digest of all that it computed.
func results(t *testing.T, check devicetest.Check, d device.Device, few bool) []byte {
	t.Helper()
	bits := sha256.New()
	testkit.Check(t, check.Run(devicetest.Subject{Device: d, Results: bits, Slow: few}))
	return bits.Sum(nil)
}

func TestSuitePassesWithTheSameBitsForAnyThreads(t *testing.T) {
	for name, kernels := range map[string]*simd.Kernels{"best": simd.Best, "portable": simd.Portable} {
		for _, precision := range cpu.Precisions {
			open := func(threads int) device.Device { return testkit.Must(cpu.OpenWith(kernels, precision, threads)) }
			checks := testkit.Must(devicetest.Capabilities(open(1)))
			if precision != "int8" { // which changes nothing else, and does not train
				checks = slices.Concat(devicetest.Operations(), checks, devicetest.Model())
			}
			for _, check := range checks {
				t.Run(name+"/"+precision+"/"+check.Name, func(t *testing.T) {
					isModel := slices.ContainsFunc(devicetest.Model(), func(c devicetest.Check) bool { return c.Name == check.Name })
					if testing.Short() && (name == "portable" || isModel) {
						t.Skip("the portable kernels and the oracle are too slow under the race detector")
					}
					few := name == "portable" && (isModel || precision != "fp32") || isModel && precision != "fp32"
					few = few || os.Getenv("RGAT_FEW_CASES") != "" // for an emulated processor
					if !bytes.Equal(results(t, check, open(1), few), results(t, check, open(7), few)) {
						t.Error("1 and 7 threads give different bits")
					}
				})
			}
		}
	}
}

// The suite's matrices are too small to be copied past the cache.
func TestALargeCopyHasEveryRowAndNoMore(t *testing.T) {
	host := cpu.New(3)
	queue, _ := host.NewQueue()
	arena := device.NewArena(host, queue, device.Local)
	defer arena.Close()
	for _, cols := range []int{16, 64, 80, 1000, 1024} {
		const stored, padding = 97, 16
		arena.Reset()
		rows := 5<<20/cols + 3
		table, picks := make([]float32, stored*cols), make([]int32, rows)
		for i := range table {
			table[i] = float32(i + 1)
		}
		for i := range picks {
			picks[i] = int32(i * i % stored)
		}
		memory := arena.Alloc(4 * (rows + 1) * (cols + padding))
		queue.Zero(memory)
		dst := memory.Matrix(dtype.Float32, rows, cols+padding).Columns(0, cols)
		queue.Copy(dst, device.HostBuffer(table).Matrix(dtype.Float32, stored, cols).Take(device.HostBuffer(picks).Ints()))

		got, want := hostmem.As[float32](memory.Bytes()), make([]float32, memory.Size/4)
		for i, pick := range picks {
			copy(want[i*dst.Stride:][:cols], table[int(pick)*cols:])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d rows of %d columns differ from a plain copy", rows, cols)
		}
	}
}
