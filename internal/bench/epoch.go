package bench

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/replica"
)

// epochWork is what some ranks sampled, and the time that the slowest took. It travels between machines.
type epochWork struct {
	Time         time.Duration
	Edges, Nodes int
}

func (w *epochWork) add(other epochWork) {
	w.Time, w.Edges, w.Nodes = max(w.Time, other.Time), w.Edges+other.Edges, w.Nodes+other.Nodes
}

// timeEpoch fills in a row's measurements.
func (row *LoaderRow) timeEpoch(ctx context.Context, o replica.Options) error {
	s := o.Job.Settings()
	row.Batches = loader.Schedule{Seeds: o.Data.Train, BatchSize: s.TrainBatchSize, World: o.Job.WorldSize()}.PerEpoch()
	row.TimedBatches = row.Batches
	if s.MaxSteps > 0 {
		row.TimedBatches = min(row.Batches, s.MaxSteps)
	}
	title := fmt.Sprintf("%d × the graph, fan-out %s, batch %d", row.ReplicationFactor, row.Fanout, row.BatchSize)
	bar := progress.New(o.Job.Log, title, int64(row.TimedBatches*len(o.Job.Ranks)), "batches")
	defer bar.Done()

	var mutex sync.Mutex
	var own, all epochWork
	err := eachFeed(o, func(rank job.Rank, queue device.Queue, stream *loader.Stream) error {
		// The warm-up takes the next epoch's batches, so that it leaves none of the timed ones in a cache.
		if _, err := countBatches(ctx, stream, stream.PerEpoch(), warmUpSteps, nil); err != nil {
			return err
		}
		if err := waitForAllRanks(rank, queue); err != nil {
			return err
		}
		began := time.Now()
		work, err := countBatches(ctx, stream, 0, row.TimedBatches, bar)
		work.Time = time.Since(began)
		mutex.Lock()
		defer mutex.Unlock()
		own.add(work)
		return err
	})
	if err != nil {
		return err
	}
	ofMachines, err := job.FromEveryMachine(ctx, o.Job, "to end its epoch", own)
	for _, work := range ofMachines {
		all.add(work)
	}
	row.TimePerBatch = all.Time.Seconds() / float64(row.TimedBatches)
	row.TimePerEpoch = row.TimePerBatch * float64(row.Batches)
	row.SampledEdges, row.SampledNodes = all.Edges, all.Nodes
	row.NanosPerEdge = float64(all.Time) / float64(max(all.Edges, 1))
	return err
}

func countBatches(ctx context.Context, stream *loader.Stream, from, batches int, bar *progress.Bar) (work epochWork, err error) {
	for batch, err := range stream.Batches(from, from+batches) {
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return work, err
		}
		for _, nodes := range batch.Nodes {
			work.Nodes += nodes.IDs.Len
		}
		for _, block := range batch.Blocks {
			work.Edges += block.Src.Len
		}
		bar.Add(1)
	}
	return work, nil
}

func waitForAllRanks(rank job.Rank, queue device.Queue) error {
	token, err := rank.Device.Alloc(device.Local, 4)
	if err != nil {
		return err
	}
	defer rank.Device.Free(token)
	queue.Zero(token)
	return cmp.Or(rank.World.AllReduce(queue, token), queue.Sync())
}
