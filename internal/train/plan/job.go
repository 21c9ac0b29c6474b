// Package plan works out a run's memory and time before it starts, from counts alone and without a GPU.
// A run places its tables by the same code that rgat plan reports from.
package plan

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset/convert"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/model"
)

// Graph is the counts of a whole data set.
type Graph struct {
	Schema graph.Schema
	// Edges has a count for each relation.
	Edges                       []int
	Target, Classes             int
	TrainSeeds, ValidationSeeds int
}

// Job is all that the memory of a run's steps depends on.
type Job struct {
	Graph
	// Rows is the format of each node type's features, or nil for batches without them.
	Rows []convert.Format
	// Model has no classes where batches are only loaded.
	Model  model.Config
	FanOut []int
	// TrainBatch and ValBatch are the seeds of one rank.
	TrainBatch, ValBatch int
	// Sampled, if set, returns the counts of some real batches of so many seeds, as a Sampler does. Without any, Graph.Expected is used.
	Sampled func(seeds int) []Batch

	// Ranks counts those of one node.
	Nodes, Ranks int
	// CPU is a rank's device, or nil if the ranks have GPUs, which then compute in Precision.
	CPU       device.Device
	Precision string
	// Split gives each rank a second GPU, which loads its batches.
	Split bool
	// Partitioned says that each node has only its share of the edges, and HostSamples that no GPU reads them.
	Partitioned, HostSamples bool
	// BufferedBatches is what a sample buffer in memory holds, in at most BufferBytes.
	BufferedBatches, BufferBytes int
}

func (j *Job) onGPUs() bool { return j.CPU == nil }

// trainSeeds is the most that a rank gets in one step.
func (j *Job) trainSeeds() int {
	return min(j.TrainBatch, tier.ShardLength(j.TrainSeeds, j.Nodes*j.Ranks))
}

// valSeeds leaves room for predictions, which may be of any nodes.
func (j *Job) valSeeds() int { return min(j.ValBatch, j.Schema.Types[j.Target].Count) }

// isSampled is false for a fan-out of -1. A sample could then be as large as the graph, which is what is expected anyway.
func (j *Job) isSampled(seeds int) bool {
	return j.Sampled != nil && seeds > 0 && !slices.Contains(j.FanOut, -1) && len(j.Sampled(seeds)) > 0
}

// batches returns at least one.
func (j *Job) batches(seeds int) []Batch {
	if j.isSampled(seeds) {
		return j.Sampled(seeds)
	}
	return []Batch{j.Expected(seeds, j.FanOut)}
}

// typical is a batch of the run's most frequent kind.
func (j *Job) typical() Batch {
	if j.trainSeeds() == 0 {
		return j.batches(j.valSeeds())[0]
	}
	return j.batches(j.trainSeeds())[0]
}

// Placement is where one node's tables go, and what its steps need beside them.
type Placement struct {
	*tier.Plan
	Room  tier.Room
	Steps Steps
}

// Place completes a request with the reads of each table and the room beside the steps, and plans it.
// With an error from the tiers, it still returns the steps and the room.
func (j *Job) Place(request tier.Request, free tier.Free) (p Placement, err error) {
	batch := j.typical().whole()
	request.Tables = slices.Clone(request.Tables)
	for t := range request.Tables {
		request.Tables[t].Reads = batch.nodes[t]
	}
	request.Graph.Reads = floats.Sum(batch.dsts) + floats.Sum(batch.edges)

	// A table that is read in place needs no memory in the batches. Once one is not, its rows take room from the others.
	copied := j.copiedTables(!j.mayReadInPlace() || len(request.Tables) == 0)
	for settled := false; !settled; {
		if p.Steps, err = j.steps(copied); err != nil {
			return p, err
		}
		p.Room = free.Room(request.GPUs > 0, j.Ranks, p.Steps.Loading.Total())
		request.Room = p.Room
		if p.Plan, err = request.Plan(); err != nil {
			return p, err
		}
		settled = true
		for t, place := range p.Tables {
			if !copied[t] && !j.Schema.Types[t].Sparse && (place.Memory == tier.Disk || j.onGPUs() && place.Memory != tier.GPU) {
				copied[t], settled = true, false
			}
		}
	}
	return p, nil
}

// copiedTables tells by node type whether a batch holds a copy of its rows. Sparse rows are expanded for a GPU, and only for that.
func (j *Job) copiedTables(dense bool) (copied []bool) {
	for t := range j.Rows {
		sparse := j.Schema.Types[t].Sparse
		copied = append(copied, sparse && j.onGPUs() || !sparse && dense)
	}
	return copied
}

func (j *Job) mayReadInPlace() bool { return j.Nodes == 1 && (!j.onGPUs() || j.Ranks == 1 && !j.Split) }

// GPUPeak is the most that the run holds on one GPU, where those that load batches hold so many bytes already.
func (p Placement) GPUPeak(held int) int {
	return max(held+p.OnEachGPU+p.Steps.Loading.Total(), p.Steps.Training.Total())
}
