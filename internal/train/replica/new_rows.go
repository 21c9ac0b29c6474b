package replica

import (
	"context"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/loader/sample"
	"github.com/rgat/rgat/internal/train/load"
)

// mostEdgesInBatch is the largest exact neighbourhood that PredictOver takes as one batch. It goes through a larger one
// layer by layer, which bounds the memory but takes longer to start.
const mostEdgesInBatch = 1 << 15

// PredictOver is Predict on a view of the replica's data that has new rows. Nothing of them is kept.
// The weights are the replica's.
func (p *Predictor) PredictOver(ctx context.Context, view *load.Data, weights []float32, seeds []int32, withEmbeddings bool, visit func(Prediction) error) error {
	r := p.replica
	var opened undo.Stack
	defer opened.Run()
	stored, exact := r.Data, p.exact
	opened.Add(func() { r.Data, p.exact = stored, exact })
	r.Data, p.exact = view, nil
	if exact != nil && !reachesFew(view, seeds, r.Settings.NumLayers) {
		if err := p.precompute(ctx, weights, seeds, nil, &opened); err != nil {
			return err
		}
		return p.Predict(ctx, seeds, withEmbeddings, visit)
	}
	if err := r.Feed.turnTo(view, &opened); err != nil {
		return err
	}
	// Seeds in one group are sampled as they are without groups, but need no table of all nodes.
	return p.PredictGroups(ctx, seeds, make([]int32, len(seeds)), withEmbeddings, visit)
}

// reachesFew counts the paths from the seeds, until they are more than mostEdgesInBatch.
func reachesFew(data *load.Data, seeds []int32, hops int) bool {
	frontier, left := map[int][]int32{data.Target: seeds}, int64(mostEdgesInBatch)
	for range hops {
		next := map[int][]int32{}
		for r, relation := range data.Schema.Relations {
			for _, node := range frontier[relation.Dst] {
				from, to := data.Edges[r].Edges(node)
				if left -= to - from; left < 0 {
					return false
				}
				next[relation.Src] = data.Edges[r].AppendSources(next[relation.Src], from, to)
			}
		}
		frontier = next
	}
	return true
}

// turnTo has the feed load from a view of its data, until opened is run. No loop may be running at either time.
func (f *Feed) turnTo(view *load.Data, opened *undo.Stack) error {
	l := f.loader
	gatherer, err := view.WithDerived(f.stored, f.settings, l.Device, l.Queue, opened)
	if err != nil {
		return err
	}
	var edges sample.Graph = sample.Local{Edges: view.Edges, Threads: f.threads}
	if view.Timeline != nil {
		edges = &sample.Dated{Timeline: view.Timeline, Counts: f.settings.NeighbourCounts, Threads: f.threads}
	}
	sampler := sample.New(l.Device, l.SamplerQueue, f.samplingOf(view), edges, f.threads)
	opened.AddCloser(sampler)
	ownSampler, ownGatherer := l.Sampler, l.Gatherer
	opened.Add(func() { l.Sampler, l.Gatherer = ownSampler, ownGatherer })
	l.Sampler, l.Gatherer = sampler, gatherer
	return nil
}
