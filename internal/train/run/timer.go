package run

import "time"

// FirstCheckpointAfter is also the least time between two. It is a variable so that no test waits for it.
var FirstCheckpointAfter = 30 * time.Second

// workPerCheckpoint is the time between two checkpoints over the time that one takes. It leaves half of 1% for the first and the last.
const workPerCheckpoint = 200

// checkpointTimer spaces checkpoints by what they cost.
type checkpointTimer struct {
	// due is zero if none is written by time.
	due time.Time
	// began is when the one under way was found due, or zero.
	began time.Time
}

func (t *checkpointTimer) start(now time.Time) { t.due = now.Add(FirstCheckpointAfter) }

func (t *checkpointTimer) isDue(now time.Time) bool {
	if t.due.IsZero() || now.Before(t.due) {
		return false
	}
	t.began = now
	return true
}

func (t *checkpointTimer) saved(now time.Time) {
	if !t.began.IsZero() {
		t.due, t.began = now.Add(max(FirstCheckpointAfter, workPerCheckpoint*now.Sub(t.began))), time.Time{}
	}
}
