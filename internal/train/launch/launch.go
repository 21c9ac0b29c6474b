// Package launch starts a job that may span machines: it finds this process's place and meets the others.
package launch

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/tuning"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/base/version"
	"github.com/rgat/rgat/internal/dist/gloo"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/dist/rendezvous"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/settings"
)

// Options describe a command's job.
type Options struct {
	Request settings.Request
	// Base, if set, runs on the first machine. It sees the given settings alone.
	Base func(given settings.Settings) (settings.Base, error)
	// TakesRun says that Base may bring the data set of a stored run.
	TakesRun bool
	// Met, if set, runs on every machine once all have joined, before any device is opened.
	Met      func(job.Meeting) error
	Progress io.Writer
}

// Do joins the job, and is then job.Do. A process that a launcher started for a GPU that another drives
// only waits for that one's outcome.
func Do[T any](ctx context.Context, o Options, work job.Work[T]) (nothing T, err error) {
	given, err := o.Request.Check()
	if err != nil {
		return nothing, err
	}
	log := logging.To(o.Progress)
	joined, err := join(ctx, given, o.hasPublicData(given), log)
	if err != nil {
		return nothing, err
	}
	if joined.Spare {
		return nothing, joined.Leave(nil)
	}
	if joined.SharesHost {
		log.Warn("each task on this host sees only its own GPU, so each counts as a node, and they cannot share features; " +
			"start one task with all the GPUs, as with --ntasks-per-node=1")
	}
	meeting := job.Meeting{Group: joined.Group(), Processes: joined.Processes}
	if o.Met != nil {
		if err := o.Met(meeting); err != nil {
			return nothing, joined.Leave(err)
		}
	}
	var base settings.Base
	if o.Base != nil {
		if base, err = job.Broadcast(ctx, meeting, func() (settings.Base, error) { return o.Base(given) }); err != nil {
			return nothing, joined.Leave(err)
		}
	}
	return job.Do(ctx, meeting, o.Request, base, log, work)
}

// Locate finds this process's place, from the flags or a launcher's environment.
func Locate(c settings.Cluster) (rendezvous.Launch, error) {
	flags := rendezvous.Flags{NumNodes: c.NumNodes, NodeRank: c.NodeRank, MasterAddr: c.MasterAddr, Port: c.TrainingPGMasterPort}
	place, err := rendezvous.Locate(flags, os.Getenv)
	if err != nil {
		return place, usage.Errorf("%w", err)
	}
	return place, nil
}

// RendezvousOptions are those with which every command joins. The caller adds its own facts.
func RendezvousOptions(c settings.Cluster, log io.Writer) (rendezvous.Options, error) {
	place, err := Locate(c)
	return rendezvous.Options{
		Launch: place, Token: cmp.Or(c.JobToken, os.Getenv("RGAT_JOB_TOKEN")), Timeout: time.Duration(c.RPCTimeout * float64(time.Second)),
		Log: log, Facts: []peers.Fact{{Name: "rgat's version", Value: version.String()}},
	}, err
}

// hasPublicData tells whether the job is known to read the benchmark's data. The machines decide before they meet, and
// only the first can read a stored run, so a data set that is left to the run counts as private.
func (o Options) hasPublicData(given settings.Settings) bool {
	isKnown := !o.TakesRun || given.IsGiven("dataset_size") || given.Synthetic != ""
	return isKnown && partition.IsBenchmark(given.Path, given.DatasetSize)
}

func join(ctx context.Context, given settings.Settings, hasPublicData bool, log *logging.Logger) (*rendezvous.Job, error) {
	options, err := RendezvousOptions(given.Cluster, log)
	if err != nil {
		return nil, err
	}
	tuned, err := tuning.Read()
	if err != nil {
		return nil, err
	}
	options.Facts = append(options.Facts,
		peers.NewFact("batches_ahead of "+tuning.Variable, tuned.BatchesAhead),
		peers.NewFact("exchange_pieces of "+tuning.Variable, tuned.ExchangePieces))
	options.PublicData = hasPublicData
	if options.Processes > 1 {
		options.GPUs = job.FindGPUs(given.CPUMode).UUIDs
	}
	// The job fails on it later, on every machine; but a user should not first wait for the others to learn it.
	if given.NumNodes > 1 && len(options.GPUs) == 0 {
		if err := gloo.Load(); err != nil {
			log.Warn(err)
		}
	}
	return rendezvous.Join(ctx, options)
}
