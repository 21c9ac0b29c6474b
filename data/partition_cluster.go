package data

import (
	"cmp"
	"context"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/dist/rendezvous"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/train/launch"
	"github.com/rgat/rgat/internal/train/settings"
)

// Launch says where this process stands among those that partition together. Under mpirun, srun and torchrun
// it may be left zero; otherwise the zero value is a job of one process. A dist.Launch converts to it.
type Launch struct {
	// NumNodes counts the machines, and NodeRank is this one's number, from 0.
	NumNodes int
	NodeRank *int
	// MasterAddr and MasterPort are where node 0 listens: by default localhost and 12111.
	MasterAddr string
	MasterPort int
	// RPCTimeout is the seconds to wait for the others to join, and within which a lost one stops all; 0 means 180.
	RPCTimeout float64
	// JobToken is a secret that every node must show; by default that in RGAT_JOB_TOKEN.
	JobToken string
}

// partitionTogether joins the job of o.Launch, and does this process's share.
func (o PartitionOptions) partitionTogether(ctx context.Context) error {
	l := o.Launch
	joining, err := launch.RendezvousOptions(settings.Cluster{
		NumNodes: l.NumNodes, NodeRank: l.NodeRank, MasterAddr: l.MasterAddr, TrainingPGMasterPort: l.MasterPort,
		RPCTimeout: cmp.Or(l.RPCTimeout, settings.Defaults().RPCTimeout), JobToken: l.JobToken,
	}, o.Progress)
	if err != nil {
		return err
	}
	_, badPlan := o.plan()
	source := dataset.Options{Path: o.SrcPath, Name: o.DatasetSize, Target: o.TargetType, Classes: o.NumClasses, AddReverse: !o.AsStored, Threads: o.Threads}
	if err := cmp.Or(badPlan, partition.CheckFits(ctx, source)); err != nil {
		return err
	}
	joining.Host = joining.Process // every process works, also where several share a host
	joining.PublicData = partition.IsBenchmark(o.SrcPath, o.DatasetSize)
	joining.Facts = append(joining.Facts, peers.NewFact("the command", "partition"),
		peers.NewFact("--num_partitions", o.NumPartitions), peers.NewFact("--method", o.Method),
		peers.NewFact("--random_seed", o.RandomSeed), peers.NewFact("--add_reverse", !o.AsStored),
		peers.NewFact("--with_feature", !o.WithoutFeatures), peers.NewFact("--feature_dtype", o.FeatureDType))
	meeting, err := rendezvous.Join(ctx, joining)
	if err != nil {
		return err
	}
	working, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(meeting.Life(), func() { cancel(context.Cause(meeting.Life())) })()

	if meeting.Node != 0 {
		o.Output = nil
	}
	return meeting.Leave(o.partition(working, &partition.Team{Line: meeting, Process: meeting.Node, Processes: meeting.Nodes}))
}
