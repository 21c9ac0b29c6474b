package trainer

import (
	"errors"

	"github.com/rgat/rgat/internal/monitor"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/task"
)

// Listener is one of a run's outputs. Its error ends the run.
type Listener interface {
	On(Event) error
}

// Event is one of the types below. Started comes first and Ended last, also after a failure.
type Event interface{ isEvent() }

// Started says that the model is ready, and where its training stands.
type Started struct {
	From                      rundir.Progress
	Epoch                     float64
	Parameters, StepsPerEpoch int
	// SeedsDone and SeedsAtEnd count from the first epoch. They are equal if nothing is left to train.
	SeedsDone, SeedsAtEnd int64
}

// EpochStarted comes before the first step that this run takes in an epoch, counted from 0.
type EpochStarted struct{ Epoch int }

// Stepped has a step's loss over all ranks. On a GPU it comes a step late.
type Stepped struct {
	Step, Seeds int
	Epoch       float64
	Loss        float32
}

// EvaluationStarted is followed by Evaluated, unless the run ends first.
type EvaluationStarted struct{ Epoch float64 }

// Evaluated has the validation score after a step, and the accuracy if the metric GoesWithAccuracy.
type Evaluated struct {
	Step                   int
	Epoch, Score, Accuracy float64
	Metric                 task.Metric
	// Times are the ranks' since the last evaluation. They are empty without a monitor.
	Times monitor.Interval
}

// Saved says that a checkpoint is on disk.
type Saved struct {
	Step int
	Path string
}

// SaveFailed says that a checkpoint could not be written, and that the run goes on.
type SaveFailed struct {
	Step int
	Err  error
}

// Ended says where the run stands, however it ended.
type Ended struct {
	Step          int
	Epoch         float64
	ReachedTarget bool
	// Stopped says that a signal ended the run.
	Stopped bool
	// LostPatience says that --patience evaluations in a row were no better than the best.
	LostPatience bool
	// BestStep is 0 without an evaluation. KeptBest says that the run leaves that step's weights.
	BestStep                int
	BestScore, BestAccuracy float64
	KeptBest                bool
	// StepSeconds is the host's time in each stage, over all steps.
	StepSeconds map[string]float64
	// Times are as in Evaluated, and empty after a failure.
	Times monitor.Interval
}

func (Started) isEvent()           {}
func (EpochStarted) isEvent()      {}
func (Stepped) isEvent()           {}
func (EvaluationStarted) isEvent() {}
func (Evaluated) isEvent()         {}
func (Saved) isEvent()             {}
func (SaveFailed) isEvent()        {}
func (Ended) isEvent()             {}

type listeners []Listener

// tell reaches every listener, even if one fails.
func (all listeners) tell(event Event) (err error) {
	for _, listener := range all {
		err = errors.Join(err, listener.On(event))
	}
	return err
}
