package tier_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/format/weights"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/train"
)

// These tests run on the GPUs if there are any, real or emulated, and otherwise on the CPU.

var models = []string{"rgat", "rsage"}

var goldenLosses = map[string][]float64{"rgat": {2.2475727, 2.1895094, 2.1395304}, "rsage": {1.9638151, 1.9565890, 1.9499111}}

func onGPU(t *testing.T) bool {
	_, err := cuda.Count()
	if os.Getenv("EMULATED_GPU_COUNT") != "" {
		testkit.Check(t, err)
	}
	return err == nil
}

func goldenOptions(t *testing.T, model string, steps int) train.Options {
	o := train.DefaultOptions()
	testkit.Check(t, o.Set("auto", "false"))
	o.Path, o.DatasetSize, o.NumClasses, o.OutDir = testkit.Golden(), "mini", 7, t.TempDir()
	o.Model, o.HiddenChannels, o.FanOut, o.Dropout, o.Precision = model, 16, []int{-1, -1, -1}, 0, "fp32"
	if model == "rgat" { // the other, which is cheaper to emulate, takes every GPU
		o.NumTrainingProcs = 1
	}
	o.Epochs, o.MaxSteps, o.CkptSteps, o.InitWeights = 3, steps, 1, testkit.Golden(model, "initial.safetensors")
	return o
}

// run returns the losses and the messages of a run.
func run(t *testing.T, o train.Options) (losses []float64, messages string) {
	t.Helper()
	var said strings.Builder
	o.Progress = &said
	result, err := train.Run(t.Context(), o)
	testkit.Check(t, err)
	if wantGPU := onGPU(t) && !o.CPUMode; strings.HasPrefix(result.Device, "cuda") != wantGPU {
		t.Fatalf("the run was on %s", result.Device)
	}
	metrics, err := os.ReadFile(filepath.Join(o.OutDir, "metrics.jsonl"))
	testkit.Check(t, err)
	for line := range bytes.Lines(metrics) {
		var step struct{ Loss *float64 }
		if testkit.Check(t, json.Unmarshal(line, &step)); step.Loss != nil {
			losses = append(losses, *step.Loss)
		}
	}
	return losses, said.String()
}

func compareLosses(t *testing.T, got, want []float64, tolerance float64) {
	t.Helper()
	for step := range max(len(got), len(want)) {
		if len(got) != len(want) || !(math.Abs(got[step]-want[step]) <= tolerance) {
			t.Fatalf("the losses are %v, want %v", got, want)
		}
	}
}

func tensorsOf(t *testing.T, path string) map[string]weights.Tensor {
	file, err := weights.Read(path)
	testkit.Check(t, err)
	return file.Tensors
}

// distance is the norm of scale·a - b, over b's tensors. A tensor that a lacks is zero.
func distance(scale float64, a, b map[string]weights.Tensor) float64 {
	var squares float64
	for name, tensor := range b {
		for i, value := range tensor.Values {
			difference := -float64(value)
			if other, ok := a[name]; ok {
				difference += scale * float64(other.Values[i])
			}
			squares += difference * difference
		}
	}
	return math.Sqrt(squares)
}

// compareGradients takes the first step's from Adam's mean.
func compareGradients(t *testing.T, o train.Options, tolerance float64) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(o.OutDir, "checkpoints", "*"))
	testkit.Check(t, err)
	first, err := rundir.ReadCheckpoint(paths[0])
	testkit.Check(t, err)
	want := tensorsOf(t, testkit.Golden(o.Model, "gradients.safetensors"))
	if off := distance(1/(1-device.Beta1), first.Mean, want) / distance(0, nil, want); first.Step != 1 || !(off <= tolerance) {
		t.Errorf("the gradients of step %d are off by %g of their norm", first.Step, off)
	}
}

func tiers(t *testing.T) []tier.Memory {
	if onGPU(t) {
		return []tier.Memory{tier.GPU, tier.Pinned, tier.Host, tier.Disk}
	}
	return []tier.Memory{tier.Host, tier.Disk}
}

// runIn puts both the features and the graph in a tier, and returns the losses.
func runIn(t *testing.T, memory tier.Memory, features string, o train.Options) []float64 {
	o.FeatureDType, o.FeatureMemory, o.GraphMemory = features, memory.String(), memory.String()
	losses, messages := run(t, o)
	sampler := map[bool]string{true: "GPU", false: "CPU"}[memory <= tier.Pinned]
	if !strings.Contains(messages, " of "+features+" "+memory.Place()) || !strings.Contains(messages, "sampled by the "+sampler) {
		t.Errorf("the run said:\n%s", messages)
	}
	return losses
}

func TestEveryTierGivesTheGoldenValues(t *testing.T) {
	for _, model := range models {
		for _, memory := range tiers(t) {
			t.Run(fmt.Sprint(model, "/", memory), func(t *testing.T) {
				o := goldenOptions(t, model, 3)
				compareLosses(t, runIn(t, memory, "fp32", o), goldenLosses[model], 1e-5)
				compareGradients(t, o, 1e-4)
				got := tensorsOf(t, filepath.Join(o.OutDir, "model.safetensors"))
				final := tensorsOf(t, testkit.Golden(model, "final.safetensors"))
				if off := distance(1, got, final) / distance(1, tensorsOf(t, o.InitWeights), final); !(off <= 0.01) {
					t.Errorf("the final weights are off by %g of the update's norm", off)
				}
			})
		}
	}
}

// The models take turns, to keep the emulator's time short.
func TestEveryTierGivesTheGoldenGradientsInLowerPrecision(t *testing.T) {
	for f, features := range []string{"fp16", "fp8"} {
		for m, memory := range tiers(t) {
			model := models[(f+m)%2]
			t.Run(fmt.Sprint(features, "/", memory, "/", model), func(t *testing.T) {
				onCPU, o := goldenOptions(t, model, 1), goldenOptions(t, model, 1)
				onCPU.CPUMode = true
				compareLosses(t, runIn(t, memory, features, o), runIn(t, tier.Host, features, onCPU), 1e-5)
				compareGradients(t, o, []float64{2e-3, 0.1}[f])
			})
		}
	}
}

func TestSampledTrainingIsTheSameWhoeverSamples(t *testing.T) {
	if !onGPU(t) {
		t.Skip("needs a GPU, or scripts/emulated-gpu")
	}
	var first []float64
	for _, c := range []struct{ graph, buffer string }{{"host", ""}, {"gpu", ""}, {"pinned", "memory"}, {"gpu", "disk"}} {
		o := goldenOptions(t, "rsage", 4)
		o.FanOut, o.Dropout, o.TrainBatchSize, o.ValidationFracWithinEpoch = []int{3, 2, 2}, 0.2, 4, 1
		o.GraphMemory, o.SampleBuffer, o.SampleBufferDir, o.CkptSteps, o.NumTrainingProcs = c.graph, c.buffer, t.TempDir(), -1, 1
		losses, _ := run(t, o)
		if first == nil {
			first = losses
		}
		compareLosses(t, losses, first, 0)
	}
}
