// Package trainer is the training loop. It writes nothing itself: its outputs listen to its events.
package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/monitor"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/rundir"
)

// Trainer is one rank's loop. Every decision in it rests on values that all ranks share.
type Trainer struct {
	replica      *replica.Replica
	batches      *loader.Stream
	learner      *Learner
	validator    validator
	best         *bestTracker
	checkpointer checkpointer
	outputs      listeners

	at position
	// askedToStop becomes true on all ranks at the same step.
	askedToStop bool
	// heardEarly is a wish to stop that this rank read ahead of the others, for a checkpoint of its own.
	heardEarly bool
}

// New returns a trainer that goes on from a state. Only rank 0 has a store and outputs.
func New(r *replica.Replica, from *replica.State, store Store, outputs ...Listener) (*Trainer, error) {
	learner, err := NewLearner(r, from)
	if err != nil {
		return nil, err
	}
	batches, err := r.Feed.Training()
	if err != nil {
		return nil, err
	}
	evaluator, err := replica.NewEvaluator(r, r.Data.Validation)
	if err != nil {
		return nil, err
	}
	s, progress := r.Settings, from.Progress
	best := newBestTracker(r, from, &progress)
	t := &Trainer{
		replica: r, batches: batches, learner: learner, best: best, outputs: outputs,
		validator: validator{evaluator: evaluator, learner: learner, best: best, settings: s, outputs: outputs},
		checkpointer: checkpointer{
			learner: learner, best: best, store: store, outputs: outputs,
			everySteps: s.CkptSteps, everyEpoch: s.CheckpointOnEpochEnd, savedStep: from.Step,
		},
		at: position{Progress: progress, next: batchAt(batches.Schedule, from.Epochs), end: s.Epochs * batches.PerEpoch(), schedule: batches.Schedule},
	}
	if validatesExactly(r, batches.Schedule) {
		t.validator.exact, t.validator.seeds = replica.NewPredictor(r), r.Data.Validation
	}
	if s.MaxSteps > 0 {
		t.at.end = min(t.at.end, t.at.next+s.MaxSteps-from.Step)
	}
	return t, nil
}

// ReportTo is that of the Learner.
func (t *Trainer) ReportTo(m *monitor.Monitor) { t.learner.ReportTo(m) }

// Run trains until the target, the end of its patience, the last step or a signal, which gives job.ErrStopped.
func (t *Trainer) Run(ctx context.Context) error {
	at := &t.at
	err := t.outputs.tell(Started{
		From: at.Progress, Epoch: at.epoch(), Parameters: t.replica.Model.Parameters(), StepsPerEpoch: t.batches.PerEpoch(),
		SeedsDone: at.seedsBefore(at.next), SeedsAtEnd: at.seedsBefore(max(t.at.end, at.next)),
	})
	if err == nil {
		t.learner.Watch.Begin()
		err = t.loop(ctx)
	}
	var times monitor.Interval
	if err == nil || errors.Is(err, job.ErrStopped) { // which all ranks agree on
		var failure error
		times, failure = t.learner.Report(true)
		err = cmp.Or(failure, err)
	}
	closing := t.outputs.tell(Ended{
		Step: at.Step, Epoch: at.epoch(), ReachedTarget: err == nil && t.validator.reachedTarget(at),
		Stopped: errors.Is(err, job.ErrStopped), LostPatience: err == nil && t.validator.lostPatience(at),
		BestStep: at.BestStep, BestScore: at.BestScore, BestAccuracy: at.BestAccuracy, KeptBest: t.best.weights != nil,
		StepSeconds: t.learner.Watch.StepStages(time.Second), Times: times,
	})
	if errors.Is(err, job.ErrStopped) {
		return cmp.Or(closing, err)
	}
	return cmp.Or(err, closing)
}

// Final returns the weights that the run leaves, which are the best with --keep_best, and the step that gave them.
func (t *Trainer) Final() (*replica.State, error) {
	if t.best.weights != nil {
		return &replica.State{Progress: rundir.Progress{Step: t.at.BestStep}, Weights: t.best.weights}, nil
	}
	flat, err := t.learner.weights(t.at.Step)
	return &replica.State{Progress: rundir.Progress{Step: t.at.Step}, Weights: flat}, err
}

// Save writes a checkpoint of where Run has ended, unless there is one. The run can do without it, so the write may fail.
func (t *Trainer) Save() error {
	t.checkpointer.outputs = nil // they have heard their last event
	return t.checkpointer.tolerate(t.checkpointer.save(&t.at), t.at.Step, time.Now())
}

func (t *Trainer) loop(ctx context.Context) error {
	// A checkpoint may have been written between a step and its evaluation.
	if err := t.validator.validateIfDue(ctx, &t.at); err != nil || t.validator.endsRun(&t.at) {
		return err
	}
	first := t.at.next
	t.learner.Watch.Start()
	for batch, err := range t.batches.Batches(first, t.at.end) {
		if err == nil && (batch.Index == first || t.at.endsEpoch()) {
			err = t.outputs.tell(EpochStarted{batch.Index / t.batches.PerEpoch()})
		}
		if err != nil {
			return err
		}
		if err := t.learner.Step(ctx, batch); err != nil {
			return fmt.Errorf("step %d: %w", t.at.Step+1, err)
		}
		t.at.Step, t.at.next = t.at.Step+1, batch.Index+1
		if err := t.readLosses(); err != nil {
			return err
		}
		t.learner.Watch.Lap(monitor.WaitingForDevice)
		if err := t.validateAndSave(ctx); err != nil || t.validator.endsRun(&t.at) {
			return err
		}
		t.learner.Watch.Start()
	}
	return nil
}

// readLosses takes those that have arrived, and waits for the rest where the steps pause anyway.
func (t *Trainer) readLosses() error {
	t.askedToStop = t.askedToStop || t.heardEarly
	if err := t.replica.ReadDue(t.noteLoss); err != nil {
		return err
	}
	at := &t.at
	if t.askedToStop || at.next == t.at.end || at.endsEpoch() || t.validator.isDue(at) || t.checkpointer.isDue(at) {
		return t.replica.ReadAll(t.noteLoss)
	}
	return nil
}

func (t *Trainer) noteLoss(totals replica.Totals) error {
	step := t.at.Step - (t.at.next - 1 - totals.Batch)
	if !totals.Finite() {
		return t.replica.ExplainNonFinite(t.batches, totals, fmt.Sprint("step ", step))
	}
	t.askedToStop = t.askedToStop || totals.Stop
	return t.outputs.tell(Stepped{Step: step, Seeds: totals.Seeds, Epoch: t.at.epochAfter(totals.Batch + 1), Loss: totals.Loss})
}

// validateAndSave does what is due after a step. A run that is stopped leaves a checkpoint, even amid an evaluation.
func (t *Trainer) validateAndSave(ctx context.Context) error {
	err := job.ErrStopped
	if !t.askedToStop {
		err = t.validator.validateIfDue(ctx, &t.at)
	}
	switch {
	case errors.Is(err, job.ErrStopped):
		return cmp.Or(t.checkpointer.save(&t.at), err)
	case err != nil:
		return err
	case t.checkpointer.store != nil && t.checkpointer.store.IsDue():
		if err := t.replica.ReadAll(t.noteLoss); err != nil {
			return err
		}
		// Only this rank knows the time, so it must not stop a step before the others do.
		t.heardEarly, t.askedToStop = t.askedToStop, false
	case !t.checkpointer.isDue(&t.at):
		return nil
	}
	defer t.learner.Watch.Lap(monitor.Checkpoint)
	return t.checkpointer.tolerate(t.checkpointer.save(&t.at), t.at.Step, time.Now())
}
