package data

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/download"
	"github.com/rgat/rgat/internal/prepare/partition"
)

// PartitionOptions names a data set, and says how to split it.
type PartitionOptions struct {
	// The data set is <SrcPath>/<DatasetSize>, and its parts go to <DstPath>/<DatasetSize>-partitions.
	SrcPath, DstPath, DatasetSize string
	// TargetType and NumClasses choose the labels; their zero values are as for train.
	TargetType string
	NumClasses int
	// AsStored adds no reverse edges and no self-loops.
	AsStored bool

	// NumPartitions is 0 for the Assignment's number, or that of a job's several processes, or else 2.
	NumPartitions int
	// Method is "random", the default, "metis" or "scotch". All follow from RandomSeed. "scotch" needs PT-Scotch's
	// dgpart, which runs on every machine under mpirun or srun --mpi=pmix, and otherwise on the first.
	Method     string
	RandomSeed int64
	// Assignment replaces the method: a folder with one <type>.txt for each node type, from DGL or ParMETIS.
	Assignment string
	// Launch, if set, shares the work among the processes of a job.
	Launch *Launch

	// WithoutFeatures leaves the features to BuildPartitionFeature.
	WithoutFeatures bool
	// FeatureDType is "fp32", "fp16" or "fp8". The default is the stored one.
	FeatureDType string

	// MemoryLimit is in bytes; 0 means 512 MB. Neither it nor Threads changes a byte of the result.
	MemoryLimit int64
	Threads     int
	// Output receives each part's size, the balance and the edge cut.
	Output, Progress io.Writer
}

// Partition splits a data set into one part for each machine. Older parts stay until the new ones
// are whole, and a run that was stopped goes on with what it had finished. It downloads a missing tiny,
// small or medium, and draws the reference's seeds for one that has none.
//
// With a Launch, every process of the job calls it, each with the data set at hand. Process N writes part N and the
// common files under its own DstPath, which others may share; further parts are assigned in turn. Only the first writes
// to Output. If one fails or is lost, all return the cause, and none has replaced what its folder held.
func Partition(ctx context.Context, o PartitionOptions) error {
	if o.Launch != nil {
		return o.partitionTogether(ctx)
	}
	return o.partition(ctx, nil)
}

func (o PartitionOptions) partition(ctx context.Context, team *partition.Team) (err error) {
	defer mapfault.Begin().Catch(&err)
	plan, badPlan := o.plan()
	job, badJob := BuildPartitionFeatureOptions{
		SrcPath: o.SrcPath, DstPath: o.DstPath, DatasetSize: o.DatasetSize, FeatureDType: o.FeatureDType,
		MemoryLimit: o.MemoryLimit, Threads: o.Threads, Progress: o.Progress,
	}.job()
	if err := cmp.Or(badPlan, badJob); err != nil {
		return err
	}
	job.Source.Target, job.Source.Classes, job.Source.AddReverse = o.TargetType, o.NumClasses, !o.AsStored
	job.Team = team
	if err := download.WithSeedsIfMissing(ctx, job.Source, o.Progress); err != nil {
		return err
	}
	summary, err := partition.Write(ctx, job, plan)
	if err == nil && o.Output != nil {
		_, err = fmt.Fprint(o.Output, summary)
	}
	return err
}

func (o PartitionOptions) plan() (partition.Plan, error) {
	method := partition.Method(strings.ToLower(cmp.Or(o.Method, "random")))
	plan := partition.Plan{Parts: o.NumPartitions, Method: method, Seed: o.RandomSeed, Assignment: o.Assignment,
		WithFeatures: !o.WithoutFeatures}
	switch {
	case o.NumPartitions < 0 || o.NumPartitions > partition.MaxParts:
		return plan, usage.Errorf("--num_partitions must be from 1 to %d, not %d", partition.MaxParts, o.NumPartitions)
	case o.NumClasses < 0:
		return plan, usage.Errorf("--num_classes must not be negative")
	case o.Assignment != "" && o.Method != "":
		return plan, usage.Errorf("--assignment already says where each node goes; leave out --method")
	case o.Assignment != "":
		plan.Method = partition.Assignment
	case method != partition.Random && method != partition.METIS && method != partition.Scotch:
		return plan, usage.Errorf("--method must be random, metis or scotch, not %q; "+
			"give the result of DGL or ParMETIS as --assignment FOLDER", o.Method)
	}
	return plan, nil
}

// BuildPartitionFeatureOptions names one part, and the data set that it came from.
type BuildPartitionFeatureOptions struct {
	// The data set is <SrcPath>/<DatasetSize>, and its parts are in <DstPath>/<DatasetSize>-partitions.
	SrcPath, DstPath, DatasetSize string
	PartitionIdx                  int
	// FeatureDType is "fp32", "fp16" or "fp8". The default is the stored one.
	FeatureDType string

	// MemoryLimit is in bytes; 0 means 512 MB.
	MemoryLimit int64
	Threads     int
	Progress    io.Writer
}

// BuildPartitionFeature adds the features to one part. Calls for different parts may run at the same
// time, on one machine or on several. It keeps the tables that are up to date.
func BuildPartitionFeature(ctx context.Context, o BuildPartitionFeatureOptions) (err error) {
	defer mapfault.Begin().Catch(&err)
	if o.PartitionIdx < 0 {
		return usage.Errorf("--partition_idx must not be negative")
	}
	job, err := o.job()
	if err != nil {
		return err
	}
	return partition.WriteFeatures(ctx, job, o.PartitionIdx)
}

func (o BuildPartitionFeatureOptions) job() (partition.Job, error) {
	precision, badPrecision := parsePrecision(o.FeatureDType)
	memory, badLimit := workingMemory(o.MemoryLimit, o.Threads)
	source := dataset.Options{Path: o.SrcPath, Name: o.DatasetSize, FeatureType: precision, Threads: o.Threads, Warn: logging.To(o.Progress).Warning}
	return partition.Job{Source: source, Destination: o.DstPath, Memory: memory, Progress: o.Progress}, cmp.Or(badPrecision, badLimit)
}
