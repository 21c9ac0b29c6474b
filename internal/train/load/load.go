// Package load opens a machine's share of a data set, checks it against the other machines', and places it in memory.
package load

import (
	"context"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/dist"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/loader/adjacency"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/plan"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
)

// Data is what the ranks of one machine share.
type Data struct {
	Schema graph.Schema
	dataset.Supervision
	dataset.Description
	// Direction is set by Outline alone.
	Direction dataset.Direction
	// Edges are as they were opened, and Graph is where they are sampled.
	Edges []graph.CSC
	Graph *adjacency.Graph
	// IsDated says that the target's nodes have times. Timeline then has the edges, once they are open, and sampling goes by time.
	IsDated  bool
	Timeline *graph.Timeline
	// Features is nil until they are placed.
	Features *feature.Store
	// Owners says, by node type, which machine holds a row, if there are several.
	Owners dist.Owners
	// Partitioned is how a partition's owners were chosen, and empty for a whole data set.
	Partitioned partition.Method

	job    *job.Job
	tables []feature.Table
	counts feature.Counts
	units  task.Units
	// labelColumns has the model's output for each stored label, if an earlier run has numbered them otherwise.
	labelColumns []int
	// stored is nil unless a whole data set was opened. changes is set if new rows lie over it.
	stored  *dataset.Dataset
	changes *feature.Changes
	// filter is set in a view that Filtered has made.
	filter RowFilter
	// files is nil for data that was made in memory.
	files *mapfault.Files
	// trained has the nodes that the first weights have learnt from.
	trained []naming.NodeSet
	// identity tells these edges from others, without reading them all.
	identity []peers.Fact
	opened   undo.Stack
	// stock, if set, is host memory that was pinned for the tables in advance.
	stock *tier.Stock
	// reserved is what the placement has kept for the steps.
	reserved plan.Steps
	samplers map[string]*plan.Sampler
	// readsLittle is that of dataset.Options.
	readsLittle bool
}

// Open returns this machine's share of the data, checked and placed. Every machine of the job calls it.
func Open(ctx context.Context, j *job.Job, options dataset.Options) (*Data, error) {
	return OpenAdapted(ctx, j, options, func(*Data) error { return nil })
}

// OpenAdapted is Open with a step that may change the data, or refuse it, before it is placed.
func OpenAdapted(ctx context.Context, j *job.Job, options dataset.Options, adapt func(*Data) error) (*Data, error) {
	open, form := Whole, "the whole data set"
	if TakesPartitions(j) {
		open, form = part, "partitions"
	}
	if j.Settings().Synthetic != "" {
		open = generated
	}
	if err := j.Agree(ctx, "to find its data", peers.NewFact("the data's form (see --use_partitions)", form)); err != nil {
		return nil, err
	}
	d, err := open(ctx, j, options)
	if err != nil {
		return nil, err
	}
	d.readsLittle = options.ReadsLittle
	err = adapt(d)
	if err == nil {
		err = d.check(ctx, form)
	}
	if err == nil {
		err = d.countNeighbours(ctx)
	}
	if err == nil {
		err = d.place(ctx)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// TakesPartitions prefers them on several machines, and on one takes them only for want of the whole.
func TakesPartitions(j *job.Job) bool { return takesPartitions(j.Settings(), j.Machines()) }

func takesPartitions(s settings.Settings, machines int) bool {
	if s.UsePartitions != nil {
		return *s.UsePartitions
	}
	return partition.Exists(s.Path, s.DatasetSize) && (machines > 1 || !atomicfile.Exists(dataset.Folder(s.Path, s.DatasetSize)))
}

// RefreshDigests reads the large files that have changed since their checksums were stored. It comes before any timed region.
func RefreshDigests(ctx context.Context, j *job.Job) error {
	s := j.Settings()
	if TakesPartitions(j) {
		return partition.RefreshDigests(ctx, s.Path, s.DatasetSize, j.Machine(), j.Log)
	}
	return dataset.RefreshDigests(ctx, s.Path, s.DatasetSize, j.Log)
}

// CheckUnchanged fails if one of the files has been written to in place. It comes before a result is given out.
func (d *Data) CheckUnchanged() error {
	if d.files == nil {
		return nil
	}
	return d.files.CheckContent()
}

// Close frees the data, which no rank may still use.
func (d *Data) Close() { d.opened.Run() }

// TargetType is the one that is classified.
func (d *Data) TargetType() graph.NodeType { return d.Schema.Types[d.Target] }

// IsSpread says that the graph is spread over the machines, as the features always are.
func (d *Data) IsSpread() bool { return d.Partitioned != "" && d.job.Machines() > 1 }

// ModelConfig is the shape of the model that the settings ask for on this data.
func (d *Data) ModelConfig(s settings.Settings) model.Config {
	config := model.Config{
		Schema: d.Derived(s).Widen(d.Schema), Target: d.Target, Classes: d.Classes, Kind: model.Kinds[s.Model],
		Hidden: s.HiddenChannels, Layers: s.NumLayers, Dropout: float32(s.Dropout), SelfConnection: s.SelfConnection,
	}
	if config.Kind.Attends {
		config.Heads = s.NumHeads
	}
	return config
}

// AllowsLayerByLayer tells whether rank 0 can read all edges and features by itself, and the seeds share their neighbours' rows.
func (d *Data) AllowsLayerByLayer() bool {
	return d.job.Machines() == 1 && d.job.Ranks[0].Loading == d.job.Ranks[0].Device && !d.IsDated
}

// Size counts the nodes and edges of the whole graph.
func (d *Data) Size() (size int) {
	for r := range d.Edges {
		size += d.Edges[r].EdgeCount()
	}
	if d.IsSpread() {
		size *= d.job.Machines()
	}
	for _, t := range d.Schema.Types {
		size += t.Count
	}
	return size
}
