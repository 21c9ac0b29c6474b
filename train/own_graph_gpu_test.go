//go:build gpu

package train_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

func TestAGPUsExactScoreIsTheCPUs(t *testing.T) {
	o := herdOptions(t)
	newHerd(rand.New(rand.NewPCG(7, 1)), 60).importInto(t, o)
	o.CPUMode, o.Precision, o.Metric, o.MaxSteps = false, "fp32", "log_loss", 4
	for _, ranks := range []int{1, 2} {
		o.NumTrainingProcs, o.OutDir = ranks, t.TempDir()
		result, saved := mustRun(t, o), savedRun(o)
		saved.CPUMode = true
		if got := testkit.Must(train.Evaluate(t.Context(), saved)); !(math.Abs(*got.LogLoss-*result.ValScore) < 1e-4) {
			t.Errorf("%d of %s gave %v, and the CPU %v", ranks, result.Device, *result.ValScore, *got.LogLoss)
		}
	}
}
