package monitor

import (
	"fmt"
	"slices"
)

// Ranks move in step, so a slow one shows as waiting on all the others, and every rank's steps take equally long.
// A straggler is therefore found by the time that does not depend on the others: computing, loading and pauses.
const (
	// A rank is slow if such time is slowRatio times the other ranks' median, and the excess is slowShare of all its time.
	slowRatio = 1.5
	slowShare = 0.2
	// It is a straggler if it is slow in two windows in a row, in one long window, or over a whole run. These are seconds.
	shortestWindow = 2
	longWindow     = 20
	shortestRun    = 1
)

// Straggler is a rank that has held the others up for some time.
type Straggler struct {
	Rank  int    `json:"rank"`
	Node  int    `json:"node"`
	Host  string `json:"host"`
	Stage string `json:"stage"`
	// Seconds is its time in that stage during Elapsed seconds of training, and OthersSeconds the other ranks' median.
	Seconds       float64 `json:"seconds"`
	OthersSeconds float64 `json:"others_seconds"`
	Elapsed       float64 `json:"elapsed_seconds"`
}

func (s Straggler) String() string {
	doing, hint := "spent %.1f s in the stage "+s.Stage, "look for other work on its processors, and compare --threads"
	switch s.Stage {
	case Paused.String():
		doing, hint = "was paused for %.1f s", "look for a CPU limit, swapping or a suspended process"
	case Loading.String():
		hint = "look at its disk and free memory, which cause its waiting_for_batch"
	case GPU.String():
		doing, hint = "computed for %.1f s on its GPU", "rgat doctor shows whether that GPU is throttled"
	}
	return fmt.Sprintf("node %d (%s), rank %d, is a straggler: it %s out of %.1f s, against %.1f s on the other ranks; %s",
		s.Node, s.Host, s.Rank, fmt.Sprintf(doing, s.Seconds), s.Elapsed, s.OthersSeconds, hint)
}

// suspect is a rank, with the stage in which it falls furthest behind.
type suspect struct {
	Straggler
	// lost is the seconds that it costs the others.
	lost   float64
	isSlow bool
}

// slowest returns the rank that costs the others the most time.
func slowest(ranks []Seconds) (worst suspect) {
	if len(ranks) < 2 {
		return worst
	}
	computing := []Stage{Forward, Backward, Adam}
	if ranks[0][GPU] > 0 {
		computing = []Stage{GPU} // the host only launches work, and may wait for the others while it does
	}
	for _, group := range [][]Stage{{Paused}, computing, {Loading}} {
		own := timesIn(ranks, group...)
		others := MediansOfOthers(own)
		for rank, seconds := range ranks {
			lost := own[rank] - others[rank]
			if group[0] == Loading { // which runs ahead of the steps, and costs nothing unless they wait for it
				lost = min(lost, seconds[WaitingForBatch]+seconds[Evaluation])
			}
			isSlow := own[rank] >= slowRatio*others[rank] && lost >= slowShare*seconds.elapsed()
			if lost > 0 && (isSlow && !worst.isSlow || isSlow == worst.isSlow && lost > worst.lost) {
				worst = suspect{furthestBehind(ranks, rank, group), lost, isSlow}
			}
		}
	}
	return worst
}

// furthestBehind describes a rank in the stage in which it exceeds the others by the most.
func furthestBehind(ranks []Seconds, rank int, among []Stage) (found Straggler) {
	for i, stage := range among {
		own, others := ranks[rank][stage], MediansOfOthers(timesIn(ranks, stage))[rank]
		if i == 0 || own-others > found.Seconds-found.OthersSeconds {
			found = Straggler{Rank: rank, Stage: stage.String(), Seconds: own, OthersSeconds: others, Elapsed: ranks[rank].elapsed()}
		}
	}
	return found
}

func timesIn(ranks []Seconds, group ...Stage) []float64 {
	times := make([]float64, len(ranks))
	for rank := range ranks {
		for _, stage := range group {
			times[rank] += ranks[rank][stage]
		}
	}
	return times
}

// MediansOfOthers returns for each value the median of the rest.
func MediansOfOthers(values []float64) []float64 {
	sorted, medians := slices.Sorted(slices.Values(values)), make([]float64, len(values))
	for i, value := range values {
		own, _ := slices.BinarySearch(sorted, value)
		other := func(at int) float64 {
			if at >= own {
				at++
			}
			return sorted[at]
		}
		medians[i] = (other((len(values)-2)/2) + other((len(values)-1)/2)) / 2
	}
	return medians
}

// detector tells a lasting straggler from a rank that was slow once.
type detector struct {
	window, run []Seconds
	// previous is the slowest rank of the window before.
	previous suspect
	named    []Straggler
}

// observe takes the next interval. It names each node once for each stage.
func (d *detector) observe(interval []Seconds, ranksPerNode int, isLast bool) (found Straggler, isNew bool) {
	d.window, d.run = addUp(d.window, interval), addUp(d.run, interval)
	var lasting suspect
	if elapsed := d.window[0].elapsed(); elapsed >= shortestWindow {
		s := slowest(d.window)
		if s.isSlow && (elapsed >= longWindow || d.previous.isSlow && d.previous.Rank/ranksPerNode == s.Rank/ranksPerNode) {
			lasting = s
		}
		d.previous, d.window = s, nil
	}
	if isLast && !lasting.isSlow && d.run[0].elapsed() >= shortestRun {
		lasting = slowest(d.run)
	}
	lasting.Node = lasting.Rank / ranksPerNode
	if !lasting.isSlow || slices.ContainsFunc(d.named, func(s Straggler) bool { return s.Node == lasting.Node && s.Stage == lasting.Stage }) {
		return Straggler{}, false
	}
	d.named = append(d.named, lasting.Straggler)
	return lasting.Straggler, true
}

func addUp(sum, more []Seconds) []Seconds {
	if sum == nil {
		return slices.Clone(more)
	}
	for rank := range sum {
		for stage, seconds := range more[rank] {
			sum[rank][stage] += seconds
		}
	}
	return sum
}
