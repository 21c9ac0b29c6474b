package run

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTimedCheckpointsCostAtMostOnePercentOfTenMinutes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cost := time.Duration(rapid.IntRange(1, 2000).Draw(t, "milliseconds a checkpoint")) * time.Millisecond
		step := time.Duration(rapid.IntRange(50, 5000).Draw(t, "milliseconds a step")) * time.Millisecond
		start := time.Unix(1e9, 0)
		var timer checkpointTimer
		timer.start(start)
		var written []time.Duration
		for now := start; now.Sub(start) < 10*time.Minute; now = now.Add(step) {
			if timer.isDue(now) {
				written, now = append(written, now.Sub(start)), now.Add(cost)
				timer.saved(now)
			}
		}
		if spent := time.Duration(len(written)+1) * cost; spent > 6*time.Second || written[0] < 30*time.Second || written[0] >= 30*time.Second+step {
			t.Fatalf("checkpoints at %v, and one at the end, take %v", written, spent)
		}
	})
}
