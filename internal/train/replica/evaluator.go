package replica

import (
	"context"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/train/task"
)

// Evaluator measures a replica on one set of seeds.
type Evaluator struct {
	replica *Replica
	stream  *loader.Stream
}

// NewEvaluator takes the seeds of all ranks.
func NewEvaluator(r *Replica, seeds []int32) (*Evaluator, error) {
	stream, err := r.Feed.Validation(seeds)
	return &Evaluator{r, stream}, err
}

// Accuracy returns the share of the seeds, over all ranks, that the model gets right after a step.
func (e *Evaluator) Accuracy(ctx context.Context, step int) (float64, error) {
	return e.pass(ctx, step, nil)
}

// Tally counts the answers that Accuracy is made of, by class and over all ranks. It waits for each batch's logits.
func (e *Evaluator) Tally(ctx context.Context, step int) (*task.Tally, error) {
	r, classes := e.replica, e.replica.Task.Outputs()
	local, pinned := r.arena(device.Local), r.arena(device.Pinned)
	tally, left := r.Task.NewTally(), e.stream.PerEpoch()
	counts := spreadCounts{staged: pinned.Alloc(8 * len(tally.Counts)), summed: local.Alloc(8 * len(tally.Counts))}
	onHost := pinned.Alloc(4 * min(r.Settings.ValBatchSize, len(e.stream.Seeds)) * classes)
	_, err := e.pass(ctx, step, func(batch *loader.Batch, logits device.Matrix) error {
		r.Queue.Copy(onHost.Matrix(dtype.Float32, logits.Rows, classes), logits)
		if err := r.Queue.Sync(); err != nil {
			return err
		}
		for i, seed := range batch.Seeds {
			tally.Add(seed, hostmem.As[float32](onHost.Bytes())[i*classes:][:classes])
		}
		left--
		if left == 0 { // the counts travel with the last batch's totals, as gradients do with a step's
			counts.send(r, tally.Counts)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return tally, counts.receive(r, tally.Counts)
}

// inspector sees a batch's logits before its totals are summed. It may be nil.
type inspector func(*loader.Batch, device.Matrix) error

// pass has its own epoch of the stream for each step, as the reference shuffles and samples anew for each evaluation.
func (e *Evaluator) pass(ctx context.Context, step int, inspect inspector) (accuracy float64, err error) {
	r, batches := e.replica, e.stream.PerEpoch()
	right := 0
	count := func(t Totals) error {
		if !t.Finite() {
			return r.ExplainNonFinite(e.stream, t, "a validation batch")
		}
		right += t.Right
		return StopIfAsked(t)
	}
	first := int(uint32(step)) * batches // the step may come from any file
	for batch, err := range e.stream.Batches(first, first+batches) {
		if err == nil {
			err = r.score(ctx, batch, inspect, count)
		}
		if err != nil {
			return 0, err
		}
	}
	err = r.ReadAll(count)
	return float64(right) / float64(len(e.stream.Seeds)), err
}

// Score runs a batch without dropout, and visits the totals that are due.
func (r *Replica) Score(ctx context.Context, batch *loader.Batch, visit func(Totals) error) error {
	return r.score(ctx, batch, nil, visit)
}

func (r *Replica) score(ctx context.Context, batch *loader.Batch, inspect inspector, visit func(Totals) error) error {
	logits := r.Forward(batch, model.Pass{})
	if inspect != nil {
		if err := inspect(batch, logits); err != nil {
			return err
		}
	}
	if err := r.Sum(ctx, batch); err != nil {
		return err
	}
	return r.ReadDue(visit)
}

// spreadCounts sums integers over the ranks. An all-reduce adds float32s, which are exact only up to 2²⁴, so each count takes two.
type spreadCounts struct{ staged, summed device.Buffer }

const lowBits = 12

func (c spreadCounts) send(r *Replica, counts []int64) {
	parts := hostmem.As[float32](c.staged.Bytes())
	for i, count := range counts {
		parts[2*i], parts[2*i+1] = float32(count>>lowBits), float32(count%(1<<lowBits))
	}
	r.Queue.Transfer(c.summed, c.staged)
	r.reducer.add(c.summed)
}

func (c spreadCounts) receive(r *Replica, counts []int64) error {
	r.Queue.Transfer(c.staged, c.summed)
	if err := r.Queue.Sync(); err != nil {
		return err
	}
	parts := hostmem.As[float32](c.staged.Bytes())
	for i := range counts {
		counts[i] = int64(parts[2*i])<<lowBits + int64(parts[2*i+1])
	}
	return nil
}
