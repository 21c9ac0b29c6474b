package auto

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/train/settings"
)

func TestEveryCandidateIsValidKeepsWhatIsGivenAndEvaluatesInTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		heads, hops := rapid.IntRange(1, 12).Draw(t, "heads"), rapid.IntRange(1, 5).Draw(t, "hops")
		given := settings.Values{"num_heads": strconv.Itoa(heads), "num_layers": strconv.Itoa(hops)}
		if rapid.Bool().Draw(t, "by fan-out") {
			delete(given, "num_layers")
			given["fan_out"] = strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"0", "1", "9"}), hops, hops).Draw(t, "fan-out"), ",")
		}
		if rapid.Bool().Draw(t, "high learning rate") {
			given["learning_rate"] = "0.5"
		}
		s, err := settings.Request{Given: given}.Resolve(settings.Base{Auto: true}, settings.Hardware{})
		if err != nil {
			t.Fatal(err)
		}
		seeds := 1 << rapid.IntRange(0, 26).Draw(t, "log2 of the seeds")
		ranks := rapid.IntRange(1, 512).Draw(t, "ranks")
		z := size{trainSeeds: seeds, validationSeeds: 1 + seeds/100, outputs: 7, ranks: ranks, hasNeighbours: true}
		for _, c := range candidates(z) {
			got, err := s.WithChoices(c.Spec)
			if err != nil || got.NumHeads != heads || got.NumLayers != hops {
				t.Fatalf("%+v gives %+v (%v)", c, got, err)
			}
			steps := divideUp(seeds, z.ranks*got.TrainBatchSize)
			if between := float64(steps) * got.ValidationFracWithinEpoch; between > max(200, float64(steps)/20) {
				t.Fatalf("%v of %d steps lie between evaluations", between, steps)
			}
		}
	})
}
