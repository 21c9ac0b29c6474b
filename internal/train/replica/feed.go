package replica

import (
	"cmp"
	"errors"
	"os"
	"time"

	"github.com/rgat/rgat/internal/base/tuning"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/dist"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/loader/sample"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/plan"
	"github.com/rgat/rgat/internal/train/settings"
)

// Options say whose batches are wanted, and what goes into them.
type Options struct {
	Job  *job.Job
	Data *load.Data
	// NoLabels and NoFeatures leave out what the data has but the batches do not need.
	NoLabels, NoFeatures bool
	// Independent gives a seed of InOrder the same neighbourhood in any batch, on any rank.
	Independent bool
	// Wrap, if set, may put another gatherer around the one in parts.
	Wrap func(parts loader.Options, opened *undo.Stack) feature.Gatherer
}

// Feed gives one rank its streams of batches, from a loader whose parts reach other machines for what this one lacks.
type Feed struct {
	// Loaded, if set, is told on the loader's goroutine how long it has worked on a batch, without its waits for other machines.
	Loaded func(began time.Time, spent time.Duration)

	rank     job.Rank
	settings settings.Settings
	data     *load.Data
	threads  int
	opened   *undo.Stack
	loader   *loader.Loader
	order    order
	// stored gathers the features as they are stored.
	stored feature.Gatherer
	// sampling is nil unless the graph is spread, and remote on a single machine.
	sampling  *dist.Exchange
	remote    *dist.Features
	exchanges []*dist.Exchange
	// spare is the loading device's memory that sample buffers may take.
	spare int
	// independent is that of Options.
	independent bool
}

// OpenFeed returns a feed for the work of the consumer's queue. It lasts until opened is run.
func OpenFeed(o Options, rank job.Rank, consumer device.Queue, opened *undo.Stack) (*Feed, error) {
	tuned, err := tuning.Read()
	if err != nil {
		return nil, err
	}
	f := &Feed{rank: rank, settings: o.Job.Settings(), data: o.Data, threads: o.Job.ThreadsPerRank(), opened: opened, order: order{rank: rank}}
	f.independent = o.Independent
	parts := loader.Options{Device: rank.Loading, Consumer: consumer, Prepared: f.prepared}
	for _, queue := range []*device.Queue{&parts.SamplerQueue, &parts.Queue} {
		*queue, err = rank.Loading.NewQueue()
		if err != nil {
			return nil, err
		}
		opened.AddCloser(*queue)
	}
	if rank.Loading != rank.Device {
		parts.ConsumerDevice = rank.Device
	}
	if f.order.isNeeded() {
		parts.Ahead = tuned.BatchesAhead
	}
	if o.Data.Labels.Data != nil && !o.NoLabels {
		o.Data.Task().SetTargets(&parts)
	}
	if o.Data.Features != nil && !o.NoFeatures {
		f.stored, err = f.openGatherer(parts.Queue, tuned.ExchangePieces)
		if err == nil {
			parts.Gatherer, err = o.Data.WithDerived(f.stored, f.settings, rank.Loading, parts.Queue, opened)
		}
		if err != nil {
			return nil, err
		}
		if o.Wrap != nil {
			parts.Gatherer = o.Wrap(parts, opened)
		}
	}
	parts.Sampler, err = f.newSampler(parts.SamplerQueue)
	if err != nil {
		return nil, err
	}
	opened.AddCloser(parts.Sampler)
	if o.Job.Settings().SampleBuffer != "" {
		f.spare, err = spareBytes(o, rank.Loading)
		if err != nil {
			return nil, err
		}
	}
	f.loader = loader.New(parts)
	opened.AddCloser(f.loader)
	return f, nil
}

// spareBytes is a rank's share of what the steps will leave of a device's memory.
func spareBytes(o Options, d device.Device) (int, error) {
	free, err := device.AvailableToEach(d, len(o.Job.Ranks))
	return max(0, free-o.Data.StepBytes(o.Job.Settings())), err
}

// CheckFinite names a node of the batch just loaded whose features are not finite, if this machine holds one.
func (f *Feed) CheckFinite(nodes []device.Nodes) error {
	if f.remote != nil {
		return f.remote.CheckServed()
	}
	var errs []error
	for t := range nodes {
		errs = append(errs, f.data.Features.CheckFinite(t, nodes[t].IDs.Values()))
	}
	return errors.Join(errs...)
}

func (f *Feed) prepared(began time.Time) {
	spent := time.Since(began)
	for _, exchange := range f.exchanges {
		spent -= exchange.Waited()
	}
	if f.Loaded != nil {
		f.Loaded(began, max(spent, 0))
	}
}

func (f *Feed) openExchange(queue device.Queue) *dist.Exchange {
	exchange := dist.NewExchange(f.order.rail(), f.data.Owners, f.rank.Loading, queue, f.threads)
	f.opened.Add(exchange.Close)
	f.exchanges = append(f.exchanges, exchange)
	return exchange
}

func (f *Feed) openGatherer(queue device.Queue, pieces int) (feature.Gatherer, error) {
	reader, err := f.data.Features.Gatherer(f.rank.Loading, queue)
	if err != nil {
		return nil, err
	}
	f.opened.AddCloser(reader)
	if f.rank.Rail == nil {
		return reader, nil
	}
	f.remote, err = f.openExchange(queue).Features(f.data.Features, reader, pieces)
	if err != nil {
		return nil, err
	}
	f.opened.AddCloser(f.remote)
	return reader.Beside(f.remote), nil
}

func (f *Feed) samplingOf(data *load.Data) device.Sampling {
	return device.Sampling{Schema: data.Schema, Target: data.Target, FanOut: f.settings.FanOut, EachHop: f.independent}
}

// newSampler has the GPU sample if it can read the edges, and otherwise the host; either with the other machines' help for a part.
func (f *Feed) newSampler(queue device.Queue) (device.Sampler, error) {
	sampling := f.samplingOf(f.data)
	d, onGPU, edges := f.rank.Loading, f.data.Graph.On(f.rank.Loading), f.data.Graph.Edges
	if f.data.Timeline != nil {
		return sample.NewAheadByTime(d, queue, sampling, f.data.Timeline, f.settings.NeighbourCounts, f.threads), nil
	}
	if !f.data.IsSpread() {
		if onGPU != nil {
			return queue.Capabilities().SamplerMaker.NewSampler(sampling, onGPU)
		}
		return sample.NewAhead(d, queue, sampling, edges, f.threads), nil
	}
	f.sampling = f.openExchange(queue)
	if onGPU != nil {
		return queue.Capabilities().SamplerMaker.NewPartSampler(sampling, onGPU, f.sampling)
	}
	return sample.New(d, queue, sampling, f.sampling.Graph(f.data.Schema, edges), f.threads), nil
}

// Training shuffles the training seeds for each epoch.
func (f *Feed) Training() (*loader.Stream, error) {
	schedule := f.schedule(f.data.Train, f.settings.TrainBatchSize)
	schedule.Training = true
	return f.stream(schedule)
}

// Validation shuffles the given seeds for each evaluation.
func (f *Feed) Validation(seeds []int32) (*loader.Stream, error) {
	schedule := f.schedule(seeds, f.settings.ValBatchSize)
	schedule.Evaluating, schedule.OneKey = true, f.data.IsDated // so predictions have the same neighbourhoods
	return f.stream(schedule)
}

// InOrder has the seeds in the order in which they are given.
func (f *Feed) InOrder(seeds []int32) (*loader.Stream, error) { return f.inGroups(seeds, nil) }

func (f *Feed) inGroups(seeds, groups []int32) (*loader.Stream, error) {
	schedule := f.schedule(seeds, f.settings.ValBatchSize)
	schedule.OneKey, schedule.Groups = f.independent || f.data.IsDated, groups
	return f.stream(schedule)
}

func (f *Feed) stream(schedule loader.Schedule) (*loader.Stream, error) {
	channelBytes, forValidation := f.settings.ChannelBytes()
	if !schedule.Training {
		channelBytes = forValidation
	}
	buffering := buffering(f.settings, schedule.BatchSize, channelBytes)
	buffering.Room = int(float64(f.spare) * plan.HeldShare)
	if !schedule.Training {
		buffering.Room /= 4
	}
	if f.sampling != nil {
		buffering.Least = f.leastOfRanks
	}
	return f.loader.Stream(schedule, buffering)
}

// leastOfRanks returns the least count of any rank of the job. A rail's ranks would not do: the
// GPUs of a machine launch each exchange together, so all rails must make equally many.
func (f *Feed) leastOfRanks(count int) (int, error) {
	onRail, err := f.sampling.Least(count)
	if err != nil {
		return 0, err
	}
	return f.rank.Neighbours.Least(onRail)
}

func (f *Feed) schedule(seeds []int32, batchSize int) loader.Schedule {
	world := f.rank.World
	return loader.Schedule{Seeds: seeds, BatchSize: batchSize, Rank: world.Rank(), World: world.Size(), RandomSeed: f.settings.RandomSeed}
}

func buffering(s settings.Settings, batchSize int, channelBytes int64) loader.Buffering {
	if s.SampleBuffer == "" {
		return loader.Buffering{}
	}
	b := loader.Buffering{Batches: load.BatchesPerCall(s, batchSize), Bytes: channelBytes}
	if s.SampleBuffer == "disk" {
		b.Folder = cmp.Or(s.SampleBufferDir, os.TempDir())
	}
	return b
}
