//go:build gpu

package plan_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/plan"
)

func TestEveryShippedConfigRunsOnAnIdleGPU(t *testing.T) {
	if os.Getenv("EMULATED_GPU_COUNT") == "" {
		t.Skip("this needs scripts/emulated-gpu 2")
	}
	t.Setenv("EMULATED_GPU_IDLE", "1")
	t.Setenv("EMULATED_GPU_MULTIPROCESSORS", "132")
	configs := testkit.Must(filepath.Glob(testkit.Path("configs", "full-*.yaml")))
	if len(configs) == 0 {
		t.Fatal("there are no configs")
	}
	for _, path := range configs {
		for _, split := range []bool{false, true} {
			for _, scale := range []float64{0.7, 1, 1.1} {
				t.Run(fmt.Sprintf("%s,split=%v,x%v", filepath.Base(path), split, scale), func(t *testing.T) {
					run, hardware := shipped(t, path, split)
					trainOnIdleGPUs(t, run, hardware, scale)
				})
			}
		}
	}
}

func trainOnIdleGPUs(t *testing.T, run plan.Run, hardware plan.Hardware, scale float64) {
	placed := testkit.Must(run.PlaceOn(hardware))
	// The emulator has no page tables, and its libraries take no memory.
	t.Setenv("EMULATED_GPU_MEMORY", fmt.Sprint(hardware.GPUMemory-tier.ForLibraries(hardware.GPUMemory)-placed.ToPin/512))
	open := func(index int) device.Device {
		gpu := testkit.Must(cuda.Open(index, run.Precision))
		t.Cleanup(func() { testkit.Check(t, gpu.Close()) })
		return gpu
	}
	training := open(0)
	loading := training
	if run.Split {
		loading = open(1)
	}
	tables := testkit.Must(loading.Alloc(device.Local, run.HeldOnEachGPU()+placed.OnEachGPU))
	defer loading.Free(tables)

	testkit.Check(t, run.Train(training, loading, placed.Steps, 300, scale))
	peak := max(training.Info().Usage.Peak(), loading.Info().Usage.Peak())
	if planned := placed.GPUPeak(run.HeldOnEachGPU()); float64(planned) < 0.95*float64(peak) || float64(planned) > 1.1*float64(peak) {
		t.Errorf("the plan's peak is %s, and the run's %s", tier.Size(planned), tier.Size(peak))
	}
}
