package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/loader/replicate"
	"github.com/rgat/rgat/internal/prepare/cugraph"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/replica"
)

// LoaderRow is one case. The public train.LoaderRow describes its fields.
type LoaderRow struct {
	ReplicationFactor int     `json:"replication_factor"`
	Fanout            string  `json:"fanout"`
	BatchSize         int     `json:"batch_size"`
	TimePerEpoch      float64 `json:"dataloading_time_per_epoch"`
	TimePerBatch      float64 `json:"dataloading_time_per_batch"`
	Edges             int     `json:"num_edges"`
	Batches           int     `json:"num_batches"`
	TimedBatches      int     `json:"timed_batches"`
	SampledEdges      int     `json:"sampled_edges"`
	SampledNodes      int     `json:"sampled_nodes"`
	NanosPerEdge      float64 `json:"ns_per_sampled_edge"`
}

// LoaderPlan lists what to time: each case on each number of copies of the graph.
type LoaderPlan struct {
	Factors      []int
	Cases        []LoaderCase
	WithFeatures bool
}

// LoaderCase has its fan-out first hop first, and its name as it was given.
type LoaderCase struct {
	Name      string
	FanOut    []int
	BatchSize int
}

// Loader times an epoch of training's loader, without a model. Memory is set aside for the case in the settings.
func Loader(ctx context.Context, j *job.Job, plan LoaderPlan) (rows []LoaderRow, err error) {
	s := j.Settings()
	var opened undo.Stack
	defer opened.Run()
	original, err := openOriginal(ctx, j, plan.WithFeatures, &opened)
	if err != nil {
		return nil, err
	}
	g := replicate.Graph{Schema: original.Schema, Edges: original.Edges, Target: original.Target, Seeds: original.Train}
	if err := g.Check(slices.Max(plan.Factors)); err != nil {
		return nil, fmt.Errorf("%w; lower --replication_factors", err)
	}
	size := fmt.Sprintf("%v, %d edges, %d seeds", g.Schema.Types, g.EdgeCount(), len(g.Seeds))
	if err := j.Agree(ctx, "to open the data", peers.NewFact("the graph", size)); err != nil {
		return nil, err
	}

	timeCopies := func(factor int) error {
		larger, release, err := g.Times(factor, parallel.Threads(s.Threads))
		if err != nil {
			return err
		}
		defer release()
		data := load.OfGraph(j, larger, original)
		defer data.Close()
		if err := data.PlaceGraph(ctx); err != nil {
			return err
		}
		for _, c := range plan.Cases {
			ofCase := s
			ofCase.FanOut, ofCase.TrainBatchSize = c.FanOut, c.BatchSize
			options := replica.Options{Job: j.With(ofCase), Data: data, Wrap: copying}
			if factor > 1 {
				options.Wrap = sharing(g.Schema)
			}
			row := LoaderRow{ReplicationFactor: factor, Fanout: c.Name, BatchSize: c.BatchSize, Edges: larger.EdgeCount()}
			if err := row.timeEpoch(ctx, options); err != nil {
				return err
			}
			rows = append(rows, row)
		}
		return nil
	}
	for _, factor := range plan.Factors {
		if err := timeCopies(factor); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// openOriginal opens a graph in either layout, and places its features if they are wanted.
func openOriginal(ctx context.Context, j *job.Job, withFeatures bool, opened *undo.Stack) (*load.Data, error) {
	s := j.Settings()
	if folder := filepath.Join(s.Path, s.DatasetSize); cugraph.Exists(folder) {
		if withFeatures {
			return nil, fmt.Errorf("%s is in cuGraph's layout, which has no features; leave --with_feature out", folder)
		}
		g, err := cugraph.Open(ctx, folder, s.TargetType, parallel.Threads(s.Threads))
		if err != nil {
			return nil, err
		}
		opened.Add(g.Close)
		return load.OfGraph(j, replicate.Graph{Schema: g.Schema, Edges: g.Edges, Target: g.Target, Seeds: g.Seeds}, nil), nil
	}
	data, err := load.Whole(ctx, j, j.DatasetOptions())
	if err != nil {
		return nil, err
	}
	opened.Add(data.Close)
	if withFeatures {
		err = data.PlaceFeatures(ctx)
	}
	return data, err
}
