//go:build gpu

package train_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rgat/rgat/internal/device/cuda"
)

func TestSelfConnectionsDecayAndKeptWeightsOnGPUsAreTheCPUs(t *testing.T) {
	gpus, err := cuda.UUIDs()
	if err != nil {
		t.Skip(err)
	}
	onCPU := miniOptions(t)
	onCPU.Model, onCPU.HiddenChannels, onCPU.NumLayers, onCPU.FanOut = "rsage", 4, 2, []int{2, 0}
	onCPU.SelfConnection, onCPU.LearningRate, onCPU.WeightDecay, onCPU.KeepBest = true, 0.01, 10, true
	onCPU.L2Penalty = 0.05
	onCPU.NumTrainingProcs, onCPU.TrainBatchSize, onCPU.Epochs, onCPU.Precision = len(gpus), miniTrainSeeds, 2, "fp32"
	onGPUs := onCPU
	onGPUs.CPUMode, onGPUs.OutDir = false, t.TempDir()
	want, got := mustRun(t, onCPU), mustRun(t, onGPUs)
	if !strings.HasPrefix(got.Device, "cuda") || got.BestStep != want.BestStep || !strings.HasPrefix(want.Device, "cpu") {
		t.Errorf("%s keeps step %d, and %s step %d", got.Device, got.BestStep, want.Device, want.BestStep)
	}
	if difference := cmp.Diff(want.Validation, got.Validation, cmpopts.EquateApprox(1e-5, 0)); difference != "" {
		t.Errorf("the scores differ (-CPU +GPU):\n%s", difference)
	}
	weights := readTensors(t, onCPU.OutDir, "model.safetensors")
	if off := distanceOverAll(weights, readTensors(t, onGPUs.OutDir, "model.safetensors")) / distanceOverAll(weights, nil); !(off < 1e-3) {
		t.Errorf("the weights are off by %.2g of their norm", off)
	}
}
