// Package replica is one rank's copy of the model, with its feed and its sums over the ranks.
// Training, evaluation, prediction and benchmarks all run on it.
package replica

import (
	"context"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
)

// Replica is used by one goroutine. Its passes only add work to its queue.
type Replica struct {
	Rank     job.Rank
	Settings settings.Settings
	Log      *logging.Logger
	Data     *load.Data
	Task     task.Task
	Queue    device.Queue
	Model    *model.Model
	Feed     *Feed

	firstOfMachine int
	reducer        *reducer
	totals         *totalsReader
	arenas         []*device.Arena
}

// Each runs work on a replica for each of the machine's ranks, with the given weights.
func Each(o Options, weights []float32, work func(*Replica) error) error {
	return o.Job.EachRank(func(rank job.Rank, opened *undo.Stack) error {
		r, err := Open(o, rank, weights, opened)
		if err == nil {
			err = work(r)
		}
		return o.Data.ExplainOutOfMemory(o.Job.Settings(), err)
	})
}

// Open returns a replica that lasts until opened is run.
func Open(o Options, rank job.Rank, weights []float32, opened *undo.Stack) (r *Replica, err error) {
	r = &Replica{Rank: rank, Settings: o.Job.Settings(), Log: o.Job.Log, Data: o.Data, Task: o.Data.Task()}
	r.firstOfMachine = o.Job.Ranks[0].World.Rank()
	if r.Queue, err = NewQueue(rank, o.Job.Settings(), opened); err != nil {
		return nil, err
	}
	if r.Model, err = model.New(rank.Device, r.Queue, o.Data.ModelConfig(o.Job.Settings())); err != nil {
		return nil, err
	}
	opened.Add(r.Model.Close)
	opened.Add(r.closeArenas)
	if r.totals, err = newTotalsReader(r); err != nil {
		return nil, err
	}
	if r.Feed, err = OpenFeed(o, rank, r.Queue, opened); err != nil {
		return nil, err
	}
	if r.reducer, err = newReducer(rank.Device, r.Feed.Sums(), r.Queue, opened); err != nil {
		return nil, err
	}
	return r, r.Model.SetWeights(weights)
}

// NewQueue returns one for a rank's model, which lasts until opened is run.
func NewQueue(rank job.Rank, s settings.Settings, opened *undo.Stack) (device.Queue, error) {
	queue, err := rank.Device.NewQueue()
	if err != nil {
		return nil, err
	}
	opened.AddCloser(queue)
	if launcher := queue.Capabilities().Launcher; launcher != nil {
		launcher.SetLaunching(device.Launching{Graphs: s.CUDAGraphs, BesideCollectives: rank.World.Size() > 1})
	}
	return queue, nil
}

// Reserve allocates the memory that the placement has kept for training on a GPU. Evaluation reuses it.
func (r *Replica) Reserve() {
	steps := r.Data.Reserved(r.Settings)
	r.Model.Reserve(steps.TrainingPass)
	r.Feed.loader.Reserve(steps.Batch)
}

// isOutOfMemory says that a step has had to spill from one of the rank's GPUs, and that the next ones would too.
func (r *Replica) isOutOfMemory() bool {
	return r.Rank.Device.Info().Usage.Needed() > 0 || r.Rank.Loading.Info().Usage.Needed() > 0
}

// IsFirst tells whether this is rank 0.
func (r *Replica) IsFirst() bool { return r.Rank.World.Rank() == 0 }

// IsFirstOfMachine tells whether this is the lowest rank of its machine.
func (r *Replica) IsFirstOfMachine() bool { return r.Rank.World.Rank() == r.firstOfMachine }

// arena returns one that lasts as long as the replica.
func (r *Replica) arena(where device.Memory) *device.Arena {
	arena := device.NewArena(r.Rank.Device, r.Queue, where)
	r.arenas = append(r.arenas, arena)
	return arena
}

func (r *Replica) closeArenas() {
	_ = r.Queue.Sync() // the run has seen its error
	for _, arena := range r.arenas {
		arena.Close()
	}
}

// Forward finds this rank's share of a batch's loss, and returns the logits, which last until the next call.
func (r *Replica) Forward(batch *loader.Batch, pass model.Pass) device.Matrix {
	logits := r.Model.Forward(&batch.Batch, pass)
	r.Task.Loss(r.Model, logits, 1/float32(batch.Global), r.totals.lossTotals())
	return logits
}

// Backward finds the gradients, and starts to sum them over the ranks as they become final.
func (r *Replica) Backward() {
	r.Model.Backward(func(final int) { r.reducer.addGradients(r.Model.Gradients, final) })
}

// Sum adds the batch's totals over the ranks, with this rank's wish to stop, and holds the
// queue's later work until that and any gradients are summed. ReadDue or ReadAll must follow.
func (r *Replica) Sum(ctx context.Context, batch *loader.Batch) error {
	r.reducer.add(r.totals.vote(ctx.Err() != nil || r.isOutOfMemory()))
	if err := r.reducer.wait(); err != nil {
		return err
	}
	r.totals.post(batch)
	return nil
}

// ReadDue visits the totals that can be had without stalling the device.
func (r *Replica) ReadDue(visit func(Totals) error) error { return r.totals.read(r.totals.lag, visit) }

// ReadAll waits for the totals of every batch so far.
func (r *Replica) ReadAll(visit func(Totals) error) error { return r.totals.read(0, visit) }

// StopIfAsked returns job.ErrStopped once any rank has been asked to stop.
func StopIfAsked(t Totals) error {
	if t.Stop {
		return job.ErrStopped
	}
	return nil
}
