package parallel

import (
	"slices"
	"testing"
	"time"
)

// The times are in seconds, beside which the costs of working together vanish.
func TestTheEstimateIsThatOfSchedulesWorkedOutByHand(t *testing.T) {
	const s = time.Second
	region := func(tasks int, each taskTime) action {
		return action{kind: runsRegion, tasks: slices.Repeat([]taskTime{each}, tasks)}
	}
	merging := func(a action, sums, held int) action {
		a.sums, a.held = sums, held
		return a
	}
	fork := func(branches ...[]action) action { return action{kind: forks, branches: branches, shared: 1} }
	inTurn := func(turn int, before, during time.Duration) []action {
		return []action{{kind: awaits, serial: before, turn: turn}, {kind: endsTurn, serial: during}, {kind: ends}}
	}
	for name, c := range map[string]struct {
		action
		want time.Duration
	}{
		"serial work":                 {action{kind: ends, serial: 3 * s}, 3 * s},
		"nine tasks take three waves": {region(9, taskTime{work: s}), 3 * s},
		"a long task comes last":      {action{kind: runsRegion, tasks: []taskTime{{s, 0}, {s, 0}, {s, 0}, {s, 0}, {5 * s, 0}}}, 6 * s},
		"one sum merges in a row":     {merging(region(4, taskTime{s, s}), 1, 8), 5 * s},
		"two sums merge side by side": {merging(region(4, taskTime{s, s}), 2, 8), 3 * s},
		"few results may be held":     {merging(region(4, taskTime{work: s}), 1, 2), 2 * s},
		"idle workers help a branch":  {fork([]action{region(6, taskTime{work: s}), {}}, []action{{serial: 2 * s}}), 2 * s},
		"turns follow each other":     {fork(inTurn(0, 2*s, s), inTurn(1, s, s), inTurn(2, s, s)), 5 * s},
		"five branches on four cores": {fork(slices.Repeat([][]action{{{serial: s}}}, 5)...), 2 * s},
	} {
		r := Record{threads: 4, actions: []action{c.action, {kind: ends}}}
		if got := r.Estimate().Round(time.Millisecond); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestTheEstimateGainsNothingFromEmptyTasks(t *testing.T) {
	const tasks = 1000
	r := Record{threads: 64, actions: []action{{kind: runsRegion, tasks: make([]taskTime, tasks)}}}
	if got, want := r.Estimate(), RegionCost+tasks*TaskCost; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
