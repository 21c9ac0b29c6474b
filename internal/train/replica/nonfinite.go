package replica

import (
	"cmp"
	"fmt"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/loader/sample"
	"github.com/rgat/rgat/internal/model"
)

// ExplainNonFinite is the error for a loss that is not finite. The loss may arrive after its batch has
// gone, so that is sampled again; every rank gets here at the same batch.
func (r *Replica) ExplainNonFinite(stream *loader.Stream, t Totals, where string) error {
	var cause error
	for batch, err := range stream.Batches(t.Batch, t.Batch+1) {
		cause = err
		if err == nil {
			cause = r.nonFiniteCause(batch)
		}
	}
	return fmt.Errorf("the loss of %s is %v: %w", where, t.Loss, cause)
}

func (r *Replica) nonFiniteCause(batch *loader.Batch) error {
	if err := r.checkRows(batch); err != nil {
		return err
	}
	// If another rank has found a row it stays away, and this sum fails with its message.
	r.reducer.add(r.totals.vote(false))
	return cmp.Or(r.reducer.wait(), r.Queue.Sync(), r.overflow())
}

// checkRows checks a batch's rows, as a table that is mapped has not been checked as a whole.
func (r *Replica) checkRows(batch *loader.Batch) error {
	mover := sample.NewMover(r.Rank.Device, r.Queue)
	defer mover.Close()
	var onHost device.Subgraph
	if err := mover.Download(&onHost, &batch.Subgraph); err != nil {
		return err
	}
	return r.Feed.CheckFinite(onHost.Nodes)
}

func (r *Replica) overflow() error {
	return fmt.Errorf("the batch's features are finite, so the weights have overflowed; try a --learning_rate below %v",
		r.Settings.LearningRate)
}

// CheckFinite names a tensor of a flat buffer that has overflowed.
func CheckFinite(layout *model.Layout, weights []float32) error {
	for _, t := range layout.Tensors {
		if dtype.FirstNonFinite(hostmem.As[byte](weights[t.Offset:][:t.Len()]), dtype.Float32) >= 0 {
			return fmt.Errorf("the tensor %s is not finite", t.Name)
		}
	}
	return nil
}
