//go:build gpu

package train_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/train"
)

// onGPUs takes up to two.
func onGPUs(t *testing.T) func(*train.Options) {
	count, err := cuda.Count()
	if err != nil {
		t.Skip(err)
	}
	return func(o *train.Options) { o.CPUMode, o.NumTrainingProcs, o.Precision = false, min(count, 2), "fp32" }
}

func TestLossesAndGradientsOfEachTaskOnGPUsArePyTorchs(t *testing.T) {
	for _, metric := range []string{"micro_f1", "mae"} {
		checkTaskBesidePyTorch(t, metric, onGPUs(t))
	}
}

func TestAGraphWithTimesTrainsOnGPUsAsOnCPUs(t *testing.T) {
	o := datedOptions(t, randomDatabase(rand.New(rand.NewPCG(1, 1))), 2, 2)
	o.Model, o.HiddenChannels = "rsage", 4
	onGPUs(t)(&o)
	got := *mustRun(t, o).ValScore
	o.CPUMode, o.OutDir = true, t.TempDir()
	if want := *mustRun(t, o).ValScore; math.Abs(got-want) > 1e-4 {
		t.Errorf("the MAE is %v on GPUs, and %v on CPUs", got, want)
	}
}
