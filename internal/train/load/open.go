package load

import (
	"context"
	"errors"
	"fmt"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dist"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/loader/replicate"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/train/job"
)

// Whole takes all the edges of a data set, and the blocks of its rows that are dealt to this machine. It places nothing.
func Whole(ctx context.Context, j *job.Job, options dataset.Options) (*Data, error) {
	if j.Settings().Synthetic != "" {
		return generated(ctx, j, options)
	}
	data, err := dataset.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	d := &Data{Schema: data.Schema, Supervision: data.Supervision, Edges: data.Edges, job: j, opened: undo.Stack{data.Close}}
	d.Description, d.files, d.stored = data.Description, &data.Files, data
	d.IsDated, d.Timeline = data.IsDated(d.Target), data.Timeline
	var owners []dist.Ownership
	for t, nodeType := range d.Schema.Types {
		own := dist.Deal(nodeType.Count, j.Machine(), j.Machines())
		table := feature.Table{Name: nodeType.Name, ID: own.ID}
		for from, to := range own.Blocks() {
			table.Chunks = append(table.Chunks, data.Features[t].Slice(from, to))
		}
		if table.Chunks == nil {
			table.Chunks = []array.Array{data.Features[t].Slice(0, 0)}
		}
		if nodeType.Sparse { // every machine reads these rows itself
			table = feature.Table{Name: nodeType.Name, Chunks: data.Features[t : t+1]}
		}
		owners, d.tables = append(owners, own), append(d.tables, table)
	}
	for r := range d.Edges {
		edges := &d.Edges[r]
		d.identity = append(d.identity, peers.NewFact("the relation "+d.Schema.RelationName(r, "__"), fmt.Sprintf("%d edges, sum %s",
			edges.EdgeCount(), spotSum(edges.EdgeCount(), func(i int) int32 { return edges.Source(int64(i)) }))))
	}
	return d.ownedBy(owners)
}

// ownedBy tells the devices where each row is. It closes the data if it fails.
func (d *Data) ownedBy(owners []dist.Ownership) (_ *Data, err error) {
	if d.job.Machines() == 1 {
		return d, nil
	}
	d.Owners, err = dist.NewOwners(owners, d.job.Machines(), d.job.LoadingDevices(), &d.opened)
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func part(ctx context.Context, j *job.Job, options dataset.Options) (*Data, error) {
	if options.Inference {
		return nil, errors.New("partitions hold the graph of MLPerf Training, not that of --graph_rules inference; give --use_partitions=0")
	}
	parts, err := partition.Count(options.Path, options.Name)
	if err != nil {
		return nil, err
	}
	if parts != j.Machines() {
		return nil, fmt.Errorf("%s has %d partitions, but --num_nodes is %d, and each node takes one.\n"+
			"Start as many nodes, partition again with --num_partitions %[3]d, or train from the whole data set with --use_partitions=0",
			partition.Folder(options.Path, options.Name), parts, j.Machines())
	}
	part, err := partition.Open(ctx, options, j.Machine())
	if err != nil {
		return nil, err
	}
	d := &Data{
		Schema: part.Schema, Supervision: part.Supervision, Edges: part.Edges, Partitioned: part.Method,
		Description: part.Description, files: &part.Files,
		job: j, identity: []peers.Fact{peers.NewFact("the partitioning", part.Identity)}, opened: undo.Stack{part.Close},
	}
	var owners []dist.Ownership
	for t, book := range part.Books {
		owners = append(owners, dist.Book(book))
		d.tables = append(d.tables, feature.Table{Name: d.Schema.Types[t].Name, Chunks: part.Features[t], ID: book.ID})
	}
	return d.ownedBy(owners)
}

// OfGraph makes data of a graph that the caller holds, with training seeds and no labels. It has the
// features of another, which may be nil. It places nothing.
func OfGraph(j *job.Job, g replicate.Graph, features *Data) *Data {
	d := &Data{Schema: g.Schema, Supervision: dataset.Supervision{Target: g.Target, Train: g.Seeds}, Edges: g.Edges, job: j}
	if features != nil {
		d.Features, d.Owners = features.Features, features.Owners
	}
	return d
}
