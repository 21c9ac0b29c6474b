package doctor

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/device/devicetest"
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
	if err := Run(t.Context(), Options{Quick: true, Precisions: []string{"bf16"}}, &out); err != nil {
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
	err := checkAll(t.Context(), Options{Quick: true}, []candidate{
		{precisions: []string{"bf16"}, open: func(string) (device.Device, error) { return nil, errors.New("GPU 0 is busy") }},
		{precisions: []string{"fp32"}, open: func(string) (device.Device, error) { return withoutAdam{cpu.New(1)}, nil }},
	}, devicetest.Operations(), &out)
	if err == nil || usage.Is(err) || strings.Contains(out.String(), "passed") {
		t.Fatalf("the error is %v, after:\n%s", err, &out)
	}
	wantParts(t, err.Error(), "GPU 0 is busy", "in fp32 failed Adam;")
	wantParts(t, out.String(), "FAILED, case", "Parameters")
}

func TestWrongCallAndInterruption(t *testing.T) {
	if err := Run(t.Context(), Options{Precisions: []string{"fp16"}}, io.Discard); !usage.Is(err) {
		t.Errorf("fp16 gives %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Run(ctx, Options{}, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("an interruption gives %v", err)
	}
}

func TestClusterNodeIsDescribed(t *testing.T) {
	gpu := machine.GPU{Name: "H100", Memory: 80 << 30, FreeMemory: 70 << 30, Node: 1, Links: []string{"self", "NVLink"}}
	var out strings.Builder
	err := describe(&out, machine.Inventory{
		Host: machine.Host{
			Memlock: 64 << 10, GPUDirect: "nvidia_peermem",
			InfiniBand: []machine.Port{{Device: "mlx5_0", Number: 1, Layer: "InfiniBand", Rate: "400 Gb/sec"}},
		},
		NVIDIA: machine.NVIDIA{Driver: "575.57", CUDA: "12.9", GPUs: []machine.GPU{gpu, gpu}},
	}, 1, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantParts(t, out.String(), "1 visible to CUDA", "575.57", "70 GiB free of 80 GiB", "NUMA node 1", "self, NVLink",
		"mlx5_0 port 1: InfiniBand, 400 Gb/sec, down", "nvidia_peermem", "64 KiB; InfiniBand needs it lifted")
}
