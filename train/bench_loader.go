package train

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/bench"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/prepare/cugraph"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/launch"
	"github.com/rgat/rgat/internal/train/settings"
)

// BenchLoaderOptions list the cases to time; all three lists must be set. Of Options, those count that choose
// the data, the devices, the ranks, the memories and the sample buffer; MaxSteps times only so many batches
// of each epoch.
type BenchLoaderOptions struct {
	Options            `yaml:",inline"`
	DatasetPath        string `yaml:"dataset_path" help:"a data set's <path>/<size>, or a folder with cuGraph's meta.json (default from --path and --dataset_size)"`
	ReplicationFactors []int  `yaml:"replication_factors,flow" help:"numbers of disjoint copies of the graph and its seeds"`
	Fanouts            string `yaml:"fanouts" help:"fan-outs in DGL's order, LAST hop first, with _ between the hops; -1 takes all"`
	BatchSizes         []int  `yaml:"batch_sizes,flow" help:"the seeds in a batch, for each rank"`
	WithFeature        bool   `yaml:"with_feature" flag:"0|1" help:"1 also copies each batch's rows, from the one table that the copies share, into a buffer"`
}

// LoaderBenchmark has a row for each replication factor, fan-out and batch size, in that order.
type LoaderBenchmark struct {
	Device      string      `json:"device"`
	WorldSize   int         `json:"world_size"`
	WithFeature bool        `json:"with_feature"`
	Rows        []LoaderRow `json:"rows"`
}

// LoaderRow is one case, under cuGraph's names where it has one. A batch is all the ranks' share of a
// step, and times are the slowest rank's, in seconds.
type LoaderRow struct {
	ReplicationFactor int `json:"replication_factor"`
	// Fanout is as it was given, last hop first.
	Fanout    string `json:"fanout"`
	BatchSize int    `json:"batch_size"`
	// TimePerEpoch is projected from TimedBatches, if they are fewer than Batches.
	TimePerEpoch float64 `json:"dataloading_time_per_epoch"`
	TimePerBatch float64 `json:"dataloading_time_per_batch"`
	// Edges is the size of the replicated graph.
	Edges        int `json:"num_edges"`
	Batches      int `json:"num_batches"`
	TimedBatches int `json:"timed_batches"`
	// SampledEdges and SampledNodes are totals over the timed batches.
	SampledEdges int     `json:"sampled_edges"`
	SampledNodes int     `json:"sampled_nodes"`
	NanosPerEdge float64 `json:"ns_per_sampled_edge"`
}

// BenchLoader times an epoch of training's loader, without a model, for each case. Every node holds all
// the edges. Of several nodes, only the first gets a result.
func BenchLoader(ctx context.Context, o BenchLoaderOptions) (*LoaderBenchmark, error) {
	cases, err := o.cases()
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	return launch.Do(ctx, o.launching("loader"), func(ctx context.Context, j *job.Job) (*LoaderBenchmark, error) {
		j.Log.Infof("Device: %s. World size: %d.", j.DeviceInfo().Name, j.WorldSize())
		err := j.Agree(ctx, "to find its data", peers.NewFact("--replication_factors", o.ReplicationFactors),
			peers.NewFact("--fanouts", o.Fanouts), peers.NewFact("--batch_sizes", o.BatchSizes), peers.NewFact("--with_feature", o.WithFeature))
		if err != nil {
			return nil, err
		}
		rows, err := bench.Loader(ctx, j.With(forLargest(j.Settings(), cases)), bench.LoaderPlan{Factors: o.ReplicationFactors, Cases: cases, WithFeatures: o.WithFeature})
		if err != nil || !j.IsFirst() {
			return nil, err
		}
		result := &LoaderBenchmark{Device: j.DeviceInfo().Name, WorldSize: j.WorldSize(), WithFeature: o.WithFeature}
		for _, row := range rows {
			result.Rows = append(result.Rows, LoaderRow(row))
		}
		return result, nil
	})
}

// forLargest returns the settings of the largest case, which is what memory is set aside for.
func forLargest(s settings.Settings, cases []bench.LoaderCase) settings.Settings {
	largest := 0.0
	for _, c := range cases {
		rows := float64(c.BatchSize)
		for _, count := range c.FanOut {
			rows *= 1 + float64(uint32(count)) // -1 counts as billions
		}
		if rows > largest {
			largest, s.FanOut, s.NumLayers, s.TrainBatchSize = rows, c.FanOut, len(c.FanOut), c.BatchSize
		}
	}
	s.ValBatchSize, s.HiddenChannels, s.NumHeads = 1, 1, 1 // there is no model to set memory aside for
	return s
}

// cases also turns DatasetPath into Path and DatasetSize.
func (o *BenchLoaderOptions) cases() (cases []bench.LoaderCase, err error) {
	if len(o.ReplicationFactors) == 0 || len(o.BatchSizes) == 0 {
		return nil, errors.New("--replication_factors and --batch_sizes must not be empty")
	}
	err = errors.Join(
		settings.Within("replication_factors", slices.Min(o.ReplicationFactors), 1, math.MaxInt32),
		settings.Within("batch_sizes", slices.Min(o.BatchSizes), 1, settings.MaxBatchSize),
		settings.Within("batch_sizes", slices.Max(o.BatchSizes), 1, settings.MaxBatchSize))
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(o.Fanouts, ",") {
		name = strings.TrimSpace(name)
		fanOut, err := parseDGLFanOut(name)
		if err != nil {
			return nil, err
		}
		for _, size := range o.BatchSizes {
			cases = append(cases, bench.LoaderCase{Name: name, FanOut: fanOut, BatchSize: size})
		}
	}
	if o.DatasetPath != "" {
		folder, err := filepath.Abs(o.DatasetPath)
		if err != nil {
			return nil, err
		}
		if filepath.Base(folder) == "processed" && !cugraph.Exists(folder) {
			folder = filepath.Dir(folder)
		}
		o.Path, o.DatasetSize = filepath.Dir(folder), filepath.Base(folder)
	}
	return cases, nil
}

// parseDGLFanOut returns the hops in our order.
func parseDGLFanOut(text string) (fanOut []int, err error) {
	for _, hop := range slices.Backward(strings.Split(text, "_")) {
		count, err := strconv.ParseInt(hop, 10, 32)
		if err != nil || count < -1 || len(fanOut) == settings.MaxLayers {
			return nil, fmt.Errorf("--fanouts has %q; give up to %d counts of neighbours with _ between them, as in 25_25,10_10_10",
				text, settings.MaxLayers)
		}
		fanOut = append(fanOut, int(count))
	}
	return fanOut, nil
}
