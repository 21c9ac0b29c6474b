package replica

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/model/layerwise"
	"github.com/rgat/rgat/internal/train/task"
)

// NewExactPredictor computes the seeds' embeddings from every neighbour, for a replica that has these weights and can read
// the whole graph. The predictor answers for those seeds alone, until opened is run.
func NewExactPredictor(ctx context.Context, r *Replica, weights []float32, seeds []int32, opened *undo.Stack) (*Predictor, error) {
	p := NewPredictor(r)
	return p, p.precompute(ctx, weights, seeds, r.Log, opened)
}

func (p *Predictor) precompute(ctx context.Context, weights []float32, seeds []int32, progress io.Writer, opened *undo.Stack) error {
	r := p.replica
	stored, err := r.Data.Features.Gatherer(r.Rank.Device, r.Queue)
	if err != nil {
		return err
	}
	defer stored.Close()
	var gatherers undo.Stack
	defer gatherers.Run()
	features, err := r.Data.WithDerived(stored, r.Settings, r.Rank.Device, r.Queue, &gatherers)
	if err != nil {
		return err
	}
	p.exact, err = layerwise.Embed(ctx, layerwise.Options{
		Model: r.Model, Weights: weights, Device: r.Rank.Device, Queue: r.Queue, Gather: features.Gather,
		Types: r.Data.Schema.Types, Edges: r.Data.Graph.Edges,
		ScratchDir: cmp.Or(r.Settings.SampleBufferDir, os.TempDir()), Progress: progress,
	}, seeds)
	if err == nil {
		opened.Add(p.exact.Close)
	}
	return err
}

// MeasureExactly is Evaluator.Measure from every neighbour, for a replica as NewExactPredictor takes it.
func (p *Predictor) MeasureExactly(ctx context.Context, seeds []int32) (score, accuracy float64, err error) {
	r := p.replica
	if r.Rank.Device.Info().SharesHostMemory {
		p.weights, err = hostmem.As[float32](r.Model.Weights.Bytes()), r.Queue.Sync()
	} else {
		p.weights = slices.Grow(p.weights[:0], r.Model.Len)[:r.Model.Len]
		err = device.Download(r.Rank.Device, r.Queue, p.weights, r.Model.Weights)
	}
	if err != nil {
		return 0, 0, err
	}
	var opened undo.Stack
	defer opened.Run()
	if err := p.precompute(ctx, p.weights, seeds, nil, &opened); err != nil {
		return 0, 0, err
	}
	return measure(p.Fill(ctx, seeds, r.Task.NewTally()))
}

// Fill adds the answers for labelled seeds to a tally.
func (p *Predictor) Fill(ctx context.Context, seeds []int32, tally *task.Tally) (*task.Tally, error) {
	outputs := p.replica.Task.Outputs()
	return tally, p.Predict(ctx, seeds, false, func(some Prediction) error {
		for i, seed := range some.Seeds {
			tally.Add(seed, some.Logits[i*outputs:][:outputs])
		}
		return nil
	})
}

func (p *Predictor) precomputed(seeds []int32, take func(output) error) error {
	size := p.replica.Settings.ValBatchSize
	for first := 0; first < len(seeds); first += size {
		some := seeds[first:min(len(seeds), first+size)]
		embeddings, err := p.exact.Of(some)
		if err != nil {
			return err
		}
		if err := take(output{first / size, first, some, p.replica.Model.Classify(embeddings), embeddings}); err != nil {
			return err
		}
	}
	return nil
}

// checkAllRows names a node whose features are not finite.
func (r *Replica) checkAllRows() error {
	ids := make([]int32, 0, 1<<12)
	for t, nodeType := range r.Data.Schema.Types {
		for id := 0; id < nodeType.Count; {
			for ids = ids[:0]; len(ids) < cap(ids) && id < nodeType.Count; id++ {
				ids = append(ids, int32(id))
			}
			if err := r.Data.Features.CheckFinite(t, ids); err != nil {
				return err
			}
		}
	}
	return nil
}
