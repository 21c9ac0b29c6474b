package load

import (
	"cmp"
	"context"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dist"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/train/job"
)

// generated draws this machine's share of the graph of --synthetic. Its feature rows are drawn as they are placed.
func generated(ctx context.Context, j *job.Job, options dataset.Options) (*Data, error) {
	s, parts := j.Settings(), 1
	if TakesPartitions(j) {
		parts = j.Machines()
	}
	g := s.SyntheticGraph()
	g.Classes = cmp.Or(options.Classes, g.Classes)
	if err := g.Check("--synthetic"); err != nil {
		return nil, err
	}
	j.Log.Infof("The graph is generated, not IGBH: %s papers with %d features and %d classes. Its accuracy says nothing about real data.",
		humanize.Comma(int64(g.Papers)), g.Width, g.Classes)
	share, err := g.Open(ctx, options, j.Machine()%parts, parts, j.Log)
	if err != nil {
		return nil, err
	}
	d := &Data{Schema: share.Schema, Supervision: share.Supervision, Edges: share.Edges, job: j, opened: undo.Stack{share.Close}}
	var owners []dist.Ownership
	for t, nodeType := range d.Schema.Types {
		if share.Books != nil {
			book := share.Books[t]
			d.Partitioned = partition.Random
			owners, d.tables = append(owners, dist.Book(book)), append(d.tables, share.Table(t, book.Rows(), book.ID))
			continue
		}
		own, rows := dist.Deal(nodeType.Count, j.Machine(), j.Machines()), 0
		for from, to := range own.Blocks() {
			rows += to - from
		}
		owners, d.tables = append(owners, own), append(d.tables, share.Table(t, rows, own.ID))
	}
	return d.ownedBy(owners)
}

func outlineOfGenerated(ctx context.Context, j *job.Job, options dataset.Options) (*Data, error) {
	share, err := j.Settings().SyntheticGraph().Open(ctx, options, 0, 1, nil)
	if err != nil {
		return nil, err
	}
	return &Data{Schema: share.Schema, Supervision: share.Supervision, job: j, opened: undo.Stack{share.Close}}, nil
}
