package monitor

import (
	"sync"
	"time"
)

// Stage is a part of a rank's work.
type Stage uint8

// The stages up to Checkpoint follow each other in a rank's loop, and those from Loading on overlap them.
const (
	WaitingForBatch Stage = iota
	Forward
	Backward
	AllReduce
	Adam
	WaitingForDevice
	Evaluation
	Checkpoint
	// Loading is the loader's own sampling and gathering, without its waits for other nodes.
	Loading
	// GPU is the forward and backward pass as the GPU timed them.
	GPU
	// Paused is the time in which the rank's process did not run at all.
	Paused
	stages
)

var stageNames = [stages]string{
	"waiting_for_batch", "forward", "backward", "all_reduce", "adam", "waiting_for_device", "evaluation", "checkpoint",
	"loading", "gpu", "paused",
}

func (s Stage) String() string { return stageNames[s] }

// Seconds is a rank's time in each stage.
type Seconds [stages]float64

// ByName returns the times under the stages' names, to the microsecond.
func (s Seconds) ByName() map[string]float64 {
	named := make(map[string]float64, stages)
	for stage, seconds := range s {
		named[stageNames[stage]] = float64(int64(seconds*1e6)) / 1e6
	}
	return named
}

// elapsed adds up the stages that do not overlap.
func (s Seconds) elapsed() (sum float64) {
	for _, seconds := range s[:Loading] {
		sum += seconds
	}
	return sum
}

// Stopwatch adds up one rank's time by stage. A GPU works behind the host, so its time shows as
// waiting unless Settle is set. Only Add may be called from another goroutine than the rank's.
type Stopwatch struct {
	// Settle, if set, waits for the device before each reading.
	Settle func()

	monitor *Monitor
	rank    int
	last    time.Time

	mutex sync.Mutex
	// total counts from the last Reset, and recent from the last report.
	total, recent Seconds
	steps         int
	trace         *trace // nil without a timeline
}

// Start begins a lap, and leaves the time since the last one uncounted.
func (w *Stopwatch) Start() { w.last = time.Now() }

// Lap counts the time since the last lap for a stage. WaitingForBatch begins a step.
func (w *Stopwatch) Lap(stage Stage) {
	if w.Settle != nil {
		w.Settle()
	}
	began := w.last
	w.last = time.Now()
	w.Add(stage, began, w.last.Sub(began))
}

// Add counts time for a stage. Without a beginning, it stays out of the timeline.
func (w *Stopwatch) Add(stage Stage, began time.Time, spent time.Duration) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if stage == WaitingForBatch {
		w.steps++
	}
	w.total[stage] += spent.Seconds()
	w.recent[stage] += spent.Seconds()
	if w.trace != nil && !began.IsZero() {
		w.trace.add(span{Stage: stage, Step: max(w.steps, 1), Began: began.Sub(w.monitor.began), Length: spent})
	}
}

// Reset forgets what StepStages has counted so far, and begins a lap.
func (w *Stopwatch) Reset() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.total, w.last = Seconds{}, time.Now()
}

// StepStages returns the time of each stage of a step by name, in a unit.
func (w *Stopwatch) StepStages(unit time.Duration) map[string]float64 {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	named := make(map[string]float64, Evaluation)
	for stage, seconds := range w.total[:Evaluation] {
		named[stageNames[stage]] = seconds / unit.Seconds()
	}
	return named
}

// drain returns what has been counted since the last report.
func (w *Stopwatch) drain() report {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	r := report{Rank: w.rank, Host: w.monitor.host, Seconds: w.recent}
	w.recent = Seconds{}
	if w.trace != nil {
		r.Spans, w.trace.spans = w.trace.spans, w.trace.spans[len(w.trace.spans):]
	}
	return r
}
