package monitor

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"
)

// healthy is a rank in ten seconds of a run that nobody holds up, and waiting one that waits for a straggler's sums.
var (
	healthy = Seconds{WaitingForBatch: 1, Forward: 3, Backward: 5, AllReduce: 1, Loading: 4}
	waiting = Seconds{WaitingForBatch: 1, Forward: 1, Backward: 1, AllReduce: 7, Loading: 1}
)

func TestTheSlowRankAndItsStageAreFound(t *testing.T) {
	starved := Seconds{WaitingForBatch: 8, Forward: 1, Backward: 1, Loading: 1}
	onGPU := Seconds{Forward: 1, Backward: 1, WaitingForDevice: 8, GPU: 4}
	for stage, ranks := range map[string][]Seconds{
		"paused":   {waiting, waiting, {WaitingForBatch: 1, Forward: 1, Backward: 1, AllReduce: 7, Loading: 1, Paused: 8}},
		"backward": {waiting, waiting, {WaitingForBatch: 1, Forward: 3, Backward: 6, Loading: 1}},
		"loading":  {starved, starved, {WaitingForBatch: 8, Forward: 1, Backward: 1, Loading: 9}},
		"gpu":      {{Forward: 6, Backward: 1, WaitingForDevice: 3, GPU: 4}, onGPU, {Forward: 1, Backward: 1, WaitingForDevice: 8, GPU: 9}},
	} {
		if got := slowest(ranks); !got.isSlow || got.Rank != 2 || got.Stage != stage {
			t.Errorf("%s: got %+v", stage, got)
		}
	}
}

func TestLoadingThatNoStepWaitsForIsNotSlow(t *testing.T) {
	busy := healthy
	busy[Loading] = 9
	if got := slowest([]Seconds{healthy, busy}); got.isSlow {
		t.Errorf("got %+v", got)
	}
}

// named returns the intervals at which a straggler is named. Rank 1 is slow in those that are true.
func named(slow ...bool) (at []int) {
	var d detector
	for i, isSlow := range slow {
		ranks := []Seconds{healthy, healthy}
		if isSlow {
			ranks = []Seconds{waiting, healthy}
		}
		if _, isNew := d.observe(ranks, 1, i == len(slow)-1); isNew {
			at = append(at, i)
		}
	}
	return at
}

func TestOnlyALastingStragglerIsNamedAndOnlyOnce(t *testing.T) {
	for name, c := range map[string]struct{ got, want []int }{
		"one slow interval":   {named(false, true, false, false, false), nil},
		"slow from the third": {named(false, false, true, true, true, true), []int{3}},
		"a short, slow run":   {named(true), []int{0}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s: named at %v, not %v", name, c.got, c.want)
		}
	}
}

func TestMediansOfOthersAreThoseOfTheRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.SampledFrom([]float64{0, 1, 2, 4, 8}), 2, 9).Draw(t, "values")
		for i, got := range MediansOfOthers(values) {
			rest := slices.Sorted(slices.Values(slices.Delete(slices.Clone(values), i, i+1)))
			if want := (stat.Quantile(0.5, stat.Empirical, rest, nil) + stat.Quantile(0.501, stat.Empirical, rest, nil)) / 2; got != want {
				t.Fatalf("without value %d the median is %v, not %v", i, want, got)
			}
		}
	})
}
