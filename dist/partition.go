package dist

import (
	"context"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/dist/rendezvous"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/train/launch"
)

// Partition is [data.Partition] by all the processes of a job, each with the data set at hand. Process N
// writes part N and the common files under its own DstPath, which others may share. NumPartitions is by default
// the number of processes; further parts are dealt out in turn. Only the first process writes to Output.
// If one fails or is lost, all return the cause, and none has replaced what its folder held.
//
// The method "scotch" needs PT-Scotch's dgpart, which runs on every machine under mpirun or srun --mpi=pmix, and otherwise on the first.
func Partition(ctx context.Context, place Launch, options data.PartitionOptions) error {
	joining, err := launch.RendezvousOptions(place.cluster(), options.Progress)
	if err != nil {
		return err
	}
	joining.Host = joining.Process // every process works, also where several share a host
	joining.PublicData = partition.IsBenchmark(options.SrcPath, options.DatasetSize)
	for _, fact := range []peers.Fact{
		peers.NewFact("the command", "partition"),
		peers.NewFact("--num_partitions", options.NumPartitions), peers.NewFact("--method", options.Method),
		peers.NewFact("--random_seed", options.RandomSeed), peers.NewFact("--add_reverse", !options.AsStored),
		peers.NewFact("--with_feature", !options.WithoutFeatures), peers.NewFact("--feature_dtype", options.FeatureDType),
	} {
		joining.Facts = append(joining.Facts, fact)
	}
	meeting, err := rendezvous.Join(ctx, joining)
	if err != nil {
		return err
	}
	working, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(meeting.Life(), func() { cancel(context.Cause(meeting.Life())) })()

	working = partition.WithTeam(working, &partition.Team{Line: meeting, Process: meeting.Node, Processes: meeting.Nodes})
	if meeting.Node != 0 {
		options.Output = nil
	}
	return meeting.Leave(data.Partition(working, options))
}
