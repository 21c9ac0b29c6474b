package replica

import (
	"cmp"
	"context"
	"os"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/model/layerwise"
)

// NewExactPredictor computes the seeds' embeddings from every neighbour, for a replica that is the job's only one and has
// these weights. The predictor answers for those seeds alone, until opened is run.
func NewExactPredictor(ctx context.Context, r *Replica, weights []float32, seeds []int32, opened *undo.Stack) (*Predictor, error) {
	stored, err := r.Data.Features.Gatherer(r.Rank.Device, r.Queue)
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	var gatherers undo.Stack
	defer gatherers.Run()
	features, err := r.Data.WithDerived(stored, r.Settings, r.Rank.Device, r.Queue, &gatherers)
	if err != nil {
		return nil, err
	}
	p := NewPredictor(r)
	p.exact, err = layerwise.Embed(ctx, layerwise.Options{
		Model: r.Model, Weights: weights, Device: r.Rank.Device, Queue: r.Queue, Edges: r.Data.Graph.Edges, Gather: features.Gather,
		ScratchDir: cmp.Or(r.Settings.SampleBufferDir, os.TempDir()), Progress: r.Log,
	}, seeds)
	if err != nil {
		return nil, err
	}
	opened.Add(p.exact.Close)
	return p, nil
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
