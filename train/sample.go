package train

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/format/batches"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/loader/sample"
	"github.com/rgat/rgat/internal/train/run"
	"github.com/rgat/rgat/internal/train/settings"
)

// SampleOptions describe a run, and which of its batches to write into OutDir. Of Options, only those
// that decide a batch matter. Empty and zero values take the defaults in the help.
type SampleOptions struct {
	Options   `yaml:",inline"`
	Split     string `yaml:"split" oneof:"|train|val" help:"train (the default), shuffled for each of --epochs, or val, once and in order"`
	Format    string `yaml:"format" oneof:"|parquet|npz" help:"parquet (the default), or npz for one NumPy file per batch"`
	WorldSize int    `yaml:"world_size" range:"0..65536" help:"write the batches of a run with this many ranks, step by step (default --num_nodes times --num_training_procs, or 1)"`
}

// Sample writes batches without their features, and returns their number. Those of the training seeds are the
// very ones that Run would sample, and those of the validation seeds the ones that Predict would.
func Sample(ctx context.Context, o SampleOptions) (int, error) {
	s, err := o.settings()
	if err != nil {
		return 0, err
	}
	if err := batches.RequireUnused(s.OutDir); err != nil {
		return 0, err
	}
	log := logging.To(o.Progress)
	if err := run.FetchIfMissing(ctx, s, log); err != nil {
		return 0, err
	}
	data, err := dataset.Open(ctx, s.DatasetOptions(log.Warning))
	if err != nil {
		return 0, err
	}
	defer data.Close()
	if data.Timeline != nil {
		return 0, errors.New("sample cannot write the batches of a graph with times, where each seed has its own view of a node; import the tables with --time_columns none")
	}

	schedule := loader.Schedule{
		Seeds: data.Train, BatchSize: s.TrainBatchSize, World: o.WorldSize, EveryRank: true, RandomSeed: s.RandomSeed, Training: true,
	}
	steps := s.Epochs * schedule.PerEpoch()
	if o.Split == "val" {
		schedule.Seeds, schedule.BatchSize, schedule.Training = data.Validation, s.ValBatchSize, false
		steps = schedule.PerEpoch()
	}
	if s.MaxSteps > 0 {
		steps = min(steps, s.MaxSteps)
	}
	root, err := filepath.Abs(data.Root)
	if err != nil {
		return 0, err
	}
	w, err := batches.Create(s.OutDir, data.Schema, batches.Details{
		Encoding: o.Format, Dataset: root, Split: o.Split, TargetType: data.Schema.Types[data.Target].Name, Classes: data.Classes,
		FanOut: s.FanOut, RandomSeed: s.RandomSeed, BatchSize: schedule.BatchSize, WorldSize: o.WorldSize, StepsPerEpoch: schedule.PerEpoch(),
	})
	if err != nil {
		return 0, err
	}
	defer w.Discard()
	if err := writeBatches(ctx, s, log, w, data, schedule, steps*o.WorldSize); err != nil {
		return 0, err
	}
	return steps * o.WorldSize, w.Commit()
}

func (o *SampleOptions) settings() (s settings.Settings, err error) {
	const maxWorldSize = 1 << 16
	if len(o.FanOut) > 0 {
		o.NumLayers = len(o.FanOut) // there is no model to contradict
	}
	if err := checkOwn(o); err != nil {
		return s, err
	}
	if s, err = o.request("sample").Resolve(settings.Base{}, settings.Hardware{Machines: o.NumNodes}); err != nil {
		return s, err
	}
	o.Split, o.Format = cmp.Or(o.Split, "train"), cmp.Or(o.Format, batches.Parquet)
	o.WorldSize = cmp.Or(o.WorldSize, max(1, o.NumNodes)*max(1, o.NumTrainingProcs))
	switch {
	case o.OutDir == "":
		return s, usage.Errorf("--out_dir must name the folder for the batches")
	case o.WorldSize > maxWorldSize:
		return s, usage.Errorf("--num_nodes times --num_training_procs is %d ranks, and the most is %d", o.WorldSize, maxWorldSize)
	}
	return s.OnRanks(o.WorldSize)
}

// writeBatches samples on the host. A GPU would give the same batches, and writing takes longer than either.
func writeBatches(ctx context.Context, s settings.Settings, log io.Writer, w *batches.Writer, data *dataset.Dataset, schedule loader.Schedule, count int) (err error) {
	var opened undo.Stack
	defer opened.Run()
	host := cpu.New(1)
	opened.AddCloser(host)
	parts := loader.Options{Device: host, Label: data.Labels.Of}
	for _, queue := range []*device.Queue{&parts.SamplerQueue, &parts.Queue, &parts.Consumer} {
		if *queue, err = host.NewQueue(); err != nil {
			return err
		}
		opened.AddCloser(*queue)
	}
	sampling := device.Sampling{Schema: data.Schema, Target: data.Target, FanOut: s.FanOut}
	parts.Sampler = sample.NewAhead(host, parts.SamplerQueue, sampling, data.Edges, s.Threads)
	opened.AddCloser(parts.Sampler)
	l := loader.New(parts)
	opened.AddCloser(l)
	stream, err := l.Stream(schedule, loader.Buffering{})
	if err != nil {
		return err
	}

	bar := progress.New(log, "sample", int64(count), "batches")
	defer bar.Done()
	for batch, err := range stream.Batches(0, count) {
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		if err := w.Write(&batch.Subgraph, batch.Labels.Values()); err != nil {
			return err
		}
		bar.Add(1)
	}
	return nil
}
