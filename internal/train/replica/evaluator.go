package replica

import (
	"context"
	"slices"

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
	// pinned and local hold a tally on its way.
	pinned, local *device.Arena
}

// NewEvaluator takes the seeds of all ranks.
func NewEvaluator(r *Replica, seeds []int32) (*Evaluator, error) {
	stream, err := r.Feed.Validation(seeds)
	return &Evaluator{r, stream, r.arena(device.Pinned), r.arena(device.Local)}, err
}

// Measure returns the task's metric over all ranks after a step, and the accuracy, which is 0 for a regression.
func (e *Evaluator) Measure(ctx context.Context, step int) (score, accuracy float64, err error) {
	t := e.replica.Task
	if t.Kind() == task.Classes && t.Metric() == task.Accuracy { // the device counts that, and the host waits for no batch
		accuracy, err = e.pass(ctx, step, nil)
		return accuracy, accuracy, err
	}
	return measure(e.Fill(ctx, step, t.NewTally()))
}

func measure(tally *task.Tally, failure error) (score, accuracy float64, err error) {
	if failure != nil {
		return 0, 0, failure
	}
	scores := tally.Brief()
	if scores.Accuracy != nil {
		accuracy = *scores.Accuracy
	}
	return *scores.Score(), accuracy, nil
}

// Fill gives every rank the tally of all the seeds, and waits for each batch's outputs.
// Each rank writes its records at their places among zeros, so an all-reduce joins them exactly.
func (e *Evaluator) Fill(ctx context.Context, step int, tally *task.Tally) (*task.Tally, error) {
	r, outputs, seeds := e.replica, e.replica.Task.Outputs(), len(e.stream.Seeds)
	e.pinned.Reset()
	e.local.Reset()
	onHost, staged := e.pinned.Alloc(4*min(r.Settings.ValBatchSize, seeds)*outputs), e.pinned.Alloc(4*seeds*tally.Width)
	summed := e.local.Alloc(staged.Size)
	if err := r.Queue.Sync(); err != nil {
		return nil, err
	}
	clear(staged.Bytes())
	records, left := hostmem.As[float32](staged.Bytes()), e.stream.PerEpoch()
	_, err := e.pass(ctx, step, func(batch *loader.Batch, logits device.Matrix) error {
		r.Queue.Copy(onHost.Matrix(dtype.Float32, logits.Rows, outputs), logits)
		if err := r.Queue.Sync(); err != nil {
			return err
		}
		tally.Seeds, tally.Records = tally.Seeds[:0], tally.Records[:0]
		for i, seed := range batch.Seeds {
			tally.Add(seed, hostmem.As[float32](onHost.Bytes())[i*outputs:][:outputs])
		}
		copy(records[e.stream.First(batch.Index)*tally.Width:], tally.Records)
		if left--; left == 0 { // the records travel with the last batch's totals, as gradients do with a step's
			r.Queue.Transfer(summed, staged)
			r.reducer.add(summed)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	r.Queue.Transfer(staged, summed)
	if err := r.Queue.Sync(); err != nil {
		return nil, err
	}
	tally.Seeds, tally.Records = e.stream.Order(int(uint32(step))), slices.Clone(records)
	return tally, nil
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
