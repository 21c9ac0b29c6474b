package trainer

import (
	"errors"
	"fmt"
	"time"

	"github.com/rgat/rgat/internal/train/rundir"
)

// Store keeps a run's checkpoints.
type Store interface {
	// IsDue tells whether it is time for one, whatever the step.
	IsDue() bool
	Save(*rundir.Checkpoint) (path string, err error)
}

// checkpointer says when a checkpoint is due, on every rank, and writes it on the one that has a store.
type checkpointer struct {
	learner    *Learner
	best       *bestTracker
	store      Store
	outputs    listeners
	everySteps int
	everyEpoch bool
	savedStep  int
	// failingSince is the time of the first write that has failed since the last good one, which failures counts.
	failingSince time.Time
	failures     int
}

func (c *checkpointer) isDue(at *position) bool {
	return c.everySteps > 0 && at.Step%c.everySteps == 0 || c.everyEpoch && at.endsEpoch()
}

func (c *checkpointer) save(at *position) error {
	if c.store == nil || c.savedStep == at.Step {
		return nil
	}
	m, adam := c.learner.replica.Model, c.learner.adam
	weights, err1 := c.learner.weights(at.Step)
	mean, err2 := m.Download(adam.Mean)
	variance, err3 := m.Download(adam.Variance)
	if err := errors.Join(c.learner.replica.Data.CheckUnchanged(), err1, err2, err3); err != nil {
		return err
	}
	progress := at.Progress
	progress.AdamSteps, progress.Epochs = adam.Steps, epochsBefore(at.schedule, at.next)
	saved := &rundir.Checkpoint{Progress: progress, Weights: m.Named(weights), Mean: m.Named(mean), Variance: m.Named(variance)}
	if c.best.weights != nil {
		saved.Best = m.Named(c.best.weights)
	}
	path, err := c.store.Save(saved)
	if err != nil {
		return writeError{err}
	}
	c.savedStep, c.failures = at.Step, 0
	return c.outputs.tell(Saved{at.Step, path})
}

// writeError is the store's.
type writeError struct{ error }

func (e writeError) Unwrap() error { return e.error }

// A run outlasts trouble with its storage, but ends once that has lasted for so many writes and so long.
const (
	mostFailedWrites = 3
	longestOutage    = 30 * time.Minute
)

// tolerate takes the result of a checkpoint after which the run could go on.
func (c *checkpointer) tolerate(err error, step int, now time.Time) error {
	if !errors.As(err, new(writeError)) {
		return err
	}
	if c.failures++; c.failures == 1 {
		c.failingSince = now
	}
	if outage := now.Sub(c.failingSince); c.failures >= mostFailedWrites && outage >= longestOutage {
		return fmt.Errorf("%d checkpoints in a row have failed, over %v: %w", c.failures, outage.Round(time.Minute), err)
	}
	return c.outputs.tell(SaveFailed{step, err})
}
