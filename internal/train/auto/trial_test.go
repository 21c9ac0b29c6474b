package auto

import (
	"slices"
	"testing"

	"github.com/rgat/rgat/internal/train/task"
)

func TestALeadCountsFromOneStandardErrorInTheMetricsDirection(t *testing.T) {
	low, high := result{0.25, 0.01}, result{0.27, 0.01}
	if !high.leads(low, task.AUROC, 1) || high.leads(low, task.AUROC, 3) || high.leads(low, task.MAE, 1) || !low.leads(high, task.MAE, 1) {
		t.Fail()
	}
}

func TestASteadyTrialBeatsALuckyOne(t *testing.T) {
	flat := func(value float64) *history {
		return &history{values: slices.Repeat([]float64{value}, trialPatience+1)}
	}
	lucky := flat(0.5)
	lucky.values[4] = 0.875
	if lucky.bestStretch() != 0.625 || flat(-0.75).bestStretch() != -0.75 {
		t.Errorf("they score %v and %v", lucky.bestStretch(), flat(-0.75).bestStretch())
	}
	if rising := (&history{values: []float64{0.25, 0.5, 0.75}}); rising.bestStretch() != 0.75 {
		t.Errorf("a short trial scores %v", rising.bestStretch())
	}
}

func TestATrialIsGivenUpOnlyWhenItHasLevelledOffBelowTheBest(t *testing.T) {
	isGivenUp := func(values ...float64) bool { return isHopeless(values, 0.8) }
	if !isGivenUp(0.6, 0.61, 0.6, 0.62) || isGivenUp(0.4, 0.5, 0.55, 0.6) || isGivenUp(0.81, 0.7, 0.7, 0.7) || isGivenUp(0.1, 0.1) {
		t.Fail()
	}
}

func TestATrialThatRanAheadScoresAsIfItHadGivenUpInTime(t *testing.T) {
	late := history{metric: task.AUROC, values: []float64{0.5, 0.5, 0.5, 0.5, 0.51, 0.9}, early: 4, standardError: 0.01}
	late.toReach.Store(new(0.8))
	if got := late.result(); got != (result{score: 0.51}) {
		t.Errorf("got %+v", got)
	}
}
