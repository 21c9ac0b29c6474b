package run

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/rgat/rgat/internal/base/folderlock"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/download"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
)

// modelFlags are the choices of --auto that given weights have made already.
var modelFlags = []string{
	"model", "hidden_channels", "num_layers", "num_heads", "fan_out", "self_connection", "neighbour_counts", "directed",
	"dropout", "weight_decay", "l2_penalty",
}

// Base chooses a run's recipe, and with --resume takes the settings of the run in its folder.
func Base(given settings.Settings) (base settings.Base, err error) {
	if given.Resume && rundir.HoldsRun(given.OutDir) {
		config, err := rundir.ReadConfig(given.OutDir)
		if err != nil {
			return base, fmt.Errorf("--resume cannot read the run's settings; remove the file, and give them as flags: %w", err)
		}
		if config != nil && config.IsOfRun {
			base = config.Base()
			if config.Values["use_partitions"] == "false" { // partitions may hold narrower features
				base.Stored["use_partitions"] = "false"
			}
		}
	}
	notes, fromReference := rundir.FitToWeights(&base, cmp.Or(given.InitWeights, given.CkptPath))
	base.Auto = !fromReference && !partition.IsBenchmark(given.Path, given.DatasetSize)
	if notes != nil && (given.Auto || base.Auto && !given.IsGiven("auto")) {
		base.Stored = settings.Overlay(notes.Settings.Only(modelFlags...), base.Stored)
	}
	return base, nil
}

// FetchIfMissing downloads a small size of IGBH. That is preparation, so it comes before the benchmark's timed region.
func FetchIfMissing(ctx context.Context, s settings.Settings, log *logging.Logger) error {
	if s.Synthetic != "" || partition.Exists(s.Path, s.DatasetSize) {
		return nil
	}
	return download.WithSeedsIfMissing(ctx, s.DatasetOptions(log.Warning), log)
}

// SplitIfMissing draws the seeds that a run with --auto lacks. Whatever its --random_seed, they are the same.
func SplitIfMissing(ctx context.Context, j *job.Job) error {
	s, options := j.Settings(), j.DatasetOptions()
	_, isIGBH := dataset.IGBH(s.DatasetSize)
	if !s.Auto || isIGBH || s.Synthetic != "" || !dataset.LacksSeeds(options) || partition.Exists(s.Path, s.DatasetSize) {
		return nil
	}
	lock, err := folderlock.Wait(ctx, filepath.Join(s.Path, s.DatasetSize), j.Log)
	if err != nil {
		return err
	}
	defer lock.Close()
	if !dataset.LacksSeeds(options) { // another process was first
		return nil
	}
	train, validation, err := dataset.SplitSeeds(ctx, options, dataset.OwnShares.Split())
	if err == nil {
		j.Log.Infof("--auto: the data set lacked seeds; wrote %d for training and %d for validation, as split-seeds does", train, validation)
	}
	return err
}
