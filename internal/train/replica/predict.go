package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/model/layerwise"
)

// Prediction is the model's output for some seeds that follow each other. It lasts while it is visited.
type Prediction struct {
	// First is the place of Seeds[0] among all that were asked for.
	First int
	Seeds []int32
	// Logits is [seeds, classes], and Embeddings [seeds, hidden] if they were asked for.
	Logits, Embeddings []float32
}

// Predictor brings a replica's outputs to the host. One goroutine uses it at a time.
type Predictor struct {
	replica *Replica
	// exact, if it is set, replaces sampling.
	exact *layerwise.Embeddings
	// weights is where MeasureExactly puts the model's.
	weights []float32
	// The slots take turns, so that a GPU works on one batch while the host visits the one before.
	slots [2]slot
}

// slot is a prediction on its way to the host.
type slot struct {
	Prediction
	batch   int
	memory  *device.Arena
	arrived device.Event
}

// NewPredictor returns one that lasts as long as the replica.
func NewPredictor(r *Replica) *Predictor {
	return &Predictor{replica: r, slots: [2]slot{{memory: r.arena(device.Pinned)}, {memory: r.arena(device.Pinned)}}}
}

// Predict visits this rank's share of the seeds, in their order.
func (p *Predictor) Predict(ctx context.Context, seeds []int32, withEmbeddings bool, visit func(Prediction) error) error {
	return p.PredictGroups(ctx, seeds, nil, withEmbeddings, visit)
}

// Freeze is for a predictor that will get many small calls. See model.Model.Freeze.
func (p *Predictor) Freeze() { p.replica.Model.Freeze() }

// MostGrouped is the most seeds that PredictGroups takes in groups. It is 0 where a GPU samples.
func (p *Predictor) MostGrouped() int {
	if r := p.replica; p.exact != nil || r.Data.IsDated || r.Data.Graph.On(r.Rank.Loading) == nil {
		return r.Settings.ValBatchSize
	}
	return 0
}

// PredictGroups is Predict for the seeds of several calls, in one batch on one rank. Groups has the number of each
// seed's call. Every call gets the neighbours that it would get alone.
func (p *Predictor) PredictGroups(ctx context.Context, seeds, groups []int32, withEmbeddings bool, visit func(Prediction) error) error {
	batches := func(seeds []int32, take func(output) error) error { return p.sampled(seeds, groups, take) }
	if p.exact != nil {
		batches = p.precomputed
	}
	var waiting *slot
	posted := 0
	err := batches(seeds, func(out output) error {
		next := &p.slots[posted%len(p.slots)]
		posted++
		p.post(next, out, withEmbeddings)
		due := waiting
		waiting = next
		if p.replica.Rank.Device.Info().Synchronous {
			due, waiting = next, nil
		}
		return cmp.Or(context.Cause(ctx), p.deliver(due, visit))
	})
	if err == nil {
		err = p.deliver(waiting, visit)
	}
	if bad, ok := errors.AsType[nonFinite](err); ok {
		return fmt.Errorf("the logits of node %d are not finite: %w", bad.node, p.nonFiniteCause(seeds, bad.batch))
	}
	return cmp.Or(err, p.replica.Queue.Sync())
}

// output is a batch's result on the device.
type output struct {
	batch, first       int
	seeds              []int32
	logits, embeddings device.Matrix
}

func (p *Predictor) sampled(seeds, groups []int32, take func(output) error) error {
	r := p.replica
	stream, err := r.Feed.inGroups(seeds, groups)
	if err != nil {
		return err
	}
	for batch, err := range stream.Batches(0, stream.PerEpoch()) {
		if err == nil && len(batch.Seeds) > 0 {
			logits := r.Model.Forward(&batch.Batch, model.Pass{})
			err = take(output{batch.Index, stream.First(batch.Index), batch.Seeds, logits, r.Model.Embeddings()})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Predictor) post(s *slot, out output, withEmbeddings bool) {
	q := p.replica.Queue
	toHost := func(m device.Matrix) []float32 {
		onHost := s.memory.Alloc(4 * m.Rows * m.Cols)
		if onHost.Ptr == nil { // the queue has failed
			return nil
		}
		q.Copy(onHost.Matrix(dtype.Float32, m.Rows, m.Cols), m)
		return hostmem.As[float32](onHost.Bytes())
	}
	s.memory.Reset()
	s.batch, s.Prediction = out.batch, Prediction{First: out.first, Seeds: append(s.Seeds[:0], out.seeds...), Logits: toHost(out.logits)}
	if withEmbeddings {
		s.Embeddings = toHost(out.embeddings)
	}
	s.arrived = q.Mark()
}

func (p *Predictor) deliver(s *slot, visit func(Prediction) error) error {
	if s == nil {
		return nil
	}
	if err := s.arrived.Wait(); err != nil {
		return err
	}
	if at := dtype.FirstNonFinite(hostmem.As[byte](s.Logits), dtype.Float32); at >= 0 {
		return nonFinite{s.Seeds[at/p.replica.Task.Outputs()], s.batch}
	}
	return visit(s.Prediction)
}

// nonFinite ends the loop over the batches, so that its cause can be looked for.
type nonFinite struct {
	node  int32
	batch int
}

func (nonFinite) Error() string { return "the logits are not finite" }

func (p *Predictor) nonFiniteCause(seeds []int32, index int) error {
	r := p.replica
	if p.exact != nil {
		return cmp.Or(r.checkAllRows(), r.overflow())
	}
	stream, cause := r.Feed.InOrder(seeds)
	if cause != nil {
		return cause
	}
	for batch, err := range stream.Batches(index, index+1) {
		cause = err
		if err == nil {
			cause = r.checkRows(batch)
		}
	}
	return cmp.Or(cause, r.overflow())
}

// BestClasses appends each seed's first largest logit's place.
func (p Prediction) BestClasses(classes []int32) []int32 {
	for logits := range slices.Chunk(p.Logits, len(p.Logits)/len(p.Seeds)) {
		best, largest := 0, logits[0]
		for class, logit := range logits {
			if logit > largest {
				best, largest = class, logit
			}
		}
		classes = append(classes, int32(best))
	}
	return classes
}
