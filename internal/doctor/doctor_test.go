package doctor

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/device/devicetest"
	"github.com/rgat/rgat/internal/train/settings"
)

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestHealthyMachinePasses(t *testing.T) {
	var out strings.Builder
	if err := Run(t.Context(), settings.Cluster{}, Options{Quick: true, Precisions: []string{"fp32"}}, &out, nil); err != nil {
		t.Error(err)
	}
	wantParts(t, out.String(), "memlock", "Checking cpu", "RSAGE", "AttendAndProject", "Every check passed.")
}

type withoutAdam struct{ device.Device }

type skipsAdam struct{ device.Queue }

func (d withoutAdam) NewQueue() (device.Queue, error) {
	q, err := d.Device.NewQueue()
	return skipsAdam{q}, err
}

func (skipsAdam) Adam(device.AdamStep) {}

func TestEveryDeviceIsCheckedAndEveryFailureNamed(t *testing.T) {
	var out strings.Builder
	checks := checkDevices(t.Context(), Options{Quick: true}, []candidate{
		{precisions: []string{"bf16"}, open: func(string) (device.Device, error) { return nil, errors.New("GPU 0 is busy") }},
		{precisions: []string{"fp32"}, open: func(string) (device.Device, error) { return withoutAdam{cpu.New(1)}, nil }},
	}, devicetest.Operations(), &out)
	report := judge([]Node{{Checks: checks}}, Options{})
	if report.Passed || len(report.Failures) != 2 {
		t.Fatalf("the failures are %q, after:\n%s", report.Failures, &out)
	}
	wantParts(t, strings.Join(report.Failures, "\n"), "GPU 0 is busy", "in fp32 failed the check of Adam")
	wantParts(t, out.String(), "FAILED, case", "Parameters")
}

func TestWrongCallsAreRefused(t *testing.T) {
	for _, o := range []Options{{Precisions: []string{"fp16"}}, {GPUs: -1}, {GPUs: 1, CPUMode: true}, {Threads: -1}} {
		if err := Run(t.Context(), settings.Cluster{}, o, io.Discard, nil); !usage.Is(err) {
			t.Errorf("%+v gives %v", o, err)
		}
	}
}

func TestAnInterruptionIsNoVerdict(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Run(ctx, settings.Cluster{}, Options{}, io.Discard, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAFaultCountsOnceAndOnlyOnAVisibleGPU(t *testing.T) {
	healthy := machine.NVIDIA{GPUs: []machine.GPU{{UUID: "a"}, {UUID: "b"}, {UUID: "hidden", Health: machine.Health{UncorrectedECC: 1}}}}
	underLoad := machine.NVIDIA{GPUs: slices.Clone(healthy.GPUs)}
	underLoad.GPUs[1].Health.Throttling = []string{"heat"}
	n := Node{VisibleGPUs: []string{"a", "b"}}
	for _, reading := range []machine.NVIDIA{healthy, underLoad, underLoad, healthy} {
		n.checkHealth(reading)
	}
	if len(n.Checks) != 2 || !n.Checks[0].Passed || n.Checks[1].Passed || !strings.Contains(n.Checks[1].Error, "throttled by heat") {
		t.Errorf("the checks are %+v", n.Checks)
	}
}

func TestClusterNodeIsDescribed(t *testing.T) {
	gpu := machine.GPU{Name: "H100", Memory: 80 << 30, FreeMemory: 70 << 30, Node: 1, Links: []string{"self", "NVLink"}}
	var out strings.Builder
	n := Node{VisibleGPUs: []string{"a"}, Inventory: machine.Inventory{
		Host: machine.Host{
			Memlock: 64 << 10, GPUDirect: "nvidia_peermem",
			InfiniBand: []machine.Port{{Device: "mlx5_0", Number: 1, Layer: "InfiniBand", Rate: "400 Gb/sec"}},
		},
		NVIDIA: machine.NVIDIA{Driver: "575.57", CUDA: "12.9", GPUs: []machine.GPU{gpu, gpu}},
	}}
	n.describe(&out)
	wantParts(t, out.String(), "1 visible to CUDA", "575.57", "70 GiB free of 80 GiB", "NUMA node 1", "self, NVLink", "ECC errors: 0",
		"mlx5_0 port 1: InfiniBand, 400 Gb/sec, down", "nvidia_peermem", "64 KiB; InfiniBand needs it lifted")
}
