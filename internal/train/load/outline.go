package load

import (
	"context"
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/train/job"
)

// TargetHasNeighbours says that a relation leads to the classified type.
func (d *Data) TargetHasNeighbours() bool {
	return slices.ContainsFunc(d.Schema.Relations, func(r graph.Relation) bool { return r.Dst == d.Target })
}

// Outline opens the schema, the labels and the seeds, and finds the edges' direction, on this machine and without a warning.
func Outline(ctx context.Context, j *job.Job) (*Data, error) {
	options := j.DatasetOptions()
	options.SkipEdges, options.Warn = true, nil
	if j.Settings().Synthetic != "" {
		return outlineOfGenerated(ctx, j, options)
	}
	if TakesPartitions(j) {
		part, err := partition.Open(ctx, options, j.Machine())
		if err != nil {
			return nil, err
		}
		return &Data{Schema: part.Schema, Supervision: part.Supervision, Direction: part.Direction, job: j, opened: undo.Stack{part.Close}}, nil
	}
	whole, err := dataset.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	direction, err := whole.Direction(ctx)
	if err != nil {
		whole.Close()
		return nil, err
	}
	return &Data{
		Schema: whole.Schema, Supervision: whole.Supervision, Direction: direction, IsDated: whole.IsDated(whole.Target),
		job: j, opened: undo.Stack{whole.Close},
	}, nil
}
