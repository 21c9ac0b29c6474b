package train_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

// int8Options have features and a model wide enough to be quantised, after one step. The graph has as many papers as the golden one,
// and types so small that their relations project first.
func int8Options(t *testing.T, model string, heads int) (o train.Options, weights string) {
	o = miniOptions(t)
	o.Synthetic, o.Dim, o.DatasetSize = "120", 80, train.DefaultOptions().DatasetSize
	o.Model, o.HiddenChannels, o.NumHeads, o.MaxSteps = model, 64, heads, 1
	mustRun(t, o)
	o.FanOut, o.Precision = []int{-1, -1, -1}, "int8"
	return o, filepath.Join(o.OutDir, "model.safetensors")
}

func TestInt8LogitsAreCloseToFP32s(t *testing.T) {
	seeds := testkit.Golden("mini", "processed", "train_idx.npy")
	for _, model := range []string{"rgat", "rsage"} {
		o, weights := int8Options(t, model, 4)
		got := logitsOf(t, o, weights, seeds)
		o.Precision = "fp32"
		want := logitsOf(t, o, weights, seeds)
		if off := distance(got, want) / distance(want, nil); !(off > 1e-5 && off < 0.02) {
			t.Errorf("%s's logits are off by %.2g of their norm", model, off)
		}
	}
}

// MLPerf's TEST01 compares answers from different batches.
func TestAnInt8AnswerDoesNotDependOnTheOtherSeeds(t *testing.T) {
	seedFile := testkit.Golden("mini", "processed", "train_idx.npy")
	seeds, _ := readFloats(t, seedFile)
	for _, heads := range []int{4, 8} {
		o, weights := int8Options(t, "rgat", heads)
		together := logitsOf(t, o, weights, seedFile)
		for i, seed := range seeds[:3] {
			alone := logitsOf(t, o, weights, textFile(t, fmt.Sprintln(seed)))
			if off := distance(alone, together[i*miniClasses:][:miniClasses]) / distance(alone, nil); off > 1e-5 {
				t.Errorf("with %d heads, seed %v alone is off by %.2g", heads, seed, off)
			}
		}
	}
}

func TestTrainingInInt8IsRefused(t *testing.T) {
	o := miniOptions(t)
	o.Precision = "int8"
	_, err := train.Run(t.Context(), o)
	requireMentions(t, err, "int8 cannot train")
}
