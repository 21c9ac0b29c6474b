// Package predict puts saved weights to work on a data set: it evaluates, predicts and explains.
package predict

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/prepare/overlay"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
)

// Model is saved weights, with the data that they run on.
type Model struct {
	Job   *job.Job
	Data  *load.Data
	State *replica.State
	// TrainedOn is nil for weights that neither have notes nor lie in a run that has a description.
	TrainedOn *rundir.DataInfo

	// scored are the nodes of any new rows.
	scored []int32
}

// Source names the weights to use: a run's folder, a file, or a file in place of that run's own.
type Source struct{ Run, Weights string }

// Path is that of the weights.
func (s Source) Path() string { return cmp.Or(s.Weights, filepath.Join(s.Run, rundir.WeightsFile)) }

// Base has the settings that belong to the weights. A run gives all of its own. A file that lies in a run
// gives that run's Spec, but for the name of the data set, and its own notes go before either.
// The weights of --auto take every neighbour.
func (s Source) Base() (base settings.Base, err error) {
	if s == (Source{}) {
		return base, usage.Errorf("give a run's folder, or --weights: a model.safetensors, a checkpoint, or a .ckpt of the reference's")
	}
	if info, err := os.Stat(s.Run); err == nil && info.Mode().IsRegular() {
		return base, usage.Errorf("%s is a file, not a run's folder; give weights as --weights %[1]s", s.Run)
	}
	var config *rundir.Config
	if dir := cmp.Or(s.Run, rundir.OfWeights(s.Weights)); dir != "" {
		config, err = rundir.ReadConfig(dir)
	}
	switch {
	case s.Run != "" && err != nil:
		return base, err
	case s.Run != "" && config == nil:
		return base, fmt.Errorf("%s holds no run (%s: %w); give the --out_dir of one, or --weights", s.Run, rundir.ConfigFile, fs.ErrNotExist)
	case s.Run != "":
		base = config.Base()
	case config != nil && config.IsOfRun:
		base = config.Base()
		base.Stored = base.Stored.Without(settings.Exec{})
		delete(base.Stored, "dataset_size")
	}
	notes, _ := rundir.FitToWeights(&base, s.Path())
	if notes != nil && s.Weights != "" {
		base.Stored = settings.Overlay(base.Stored, notes.Settings)
	}
	if notes != nil && notes.Data.Dated { // the most recent neighbours are taken, and nothing is drawn
		return base, nil
	}
	var stored settings.Spec
	if base.Stored.Only("auto", "fan_out").Apply(&stored) == nil && stored.Auto { // Resolve reports a wrong value
		base.Stored["fan_out"] = settings.ValuesOf(stored.Exact())["fan_out"]
	}
	return base, nil
}

// Open reads the weights on the first machine, and loads the data on all, with or without the data set's own seeds.
// A data set of new rows is laid over the one that it was imported for.
func Open(ctx context.Context, j *job.Job, weightsPath string, withOwnSeeds bool) (*Model, error) {
	return open(ctx, j, weightsPath, purpose{withOwnSeeds: withOwnSeeds})
}

// OpenForFew is Open for a few seeds. The rows and lists that they need are read from the files, unless the given settings place them.
func OpenForFew(ctx context.Context, j *job.Job, weightsPath string, given settings.Values) (*Model, error) {
	s := j.Settings()
	s.FeatureMemory, s.GraphMemory = cmp.Or(given["feature_memory"], "disk"), cmp.Or(given["graph_memory"], "disk")
	return open(ctx, j.With(s), weightsPath, purpose{readsLittle: true})
}

type purpose struct{ withOwnSeeds, readsLittle bool }

func open(ctx context.Context, j *job.Job, weightsPath string, p purpose) (*Model, error) {
	s := j.Settings()
	name := s.DatasetSize
	rows, joins, err := overlay.Read(s.Path, name)
	if err != nil {
		return nil, err
	}
	if rows == nil {
		return openStored(ctx, j, weightsPath, p)
	}
	s.Path, s.DatasetSize, s.UsePartitions = joins.Path, joins.Name, new(false)
	m, err := openStored(ctx, j.With(s), weightsPath, purpose{readsLittle: p.readsLittle})
	if err != nil {
		return nil, fmt.Errorf("%s holds new rows for the data set %s: %w", name, joins.Name, err)
	}
	if err = m.joinStored(ctx, rows, name); err == nil && p.withOwnSeeds {
		err = m.Data.HoldOut(ctx, m.TrainedOn)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func openStored(ctx context.Context, j *job.Job, weightsPath string, p purpose) (*Model, error) {
	var origin replica.Origin
	type summary struct {
		Classes int
		Data    *rundir.DataInfo
	}
	run, err := job.FromFirstMachine(ctx, j, func() (run summary, err error) {
		origin, err = replica.ReadWeights("--weights", weightsPath)
		if err != nil {
			return run, err
		}
		run.Classes = len(origin.Weights["lin.bias"].Values)
		run.Data, err = origin.Data(weightsPath)
		return run, err
	})
	if err != nil {
		return nil, err
	}
	if err := load.RefreshDigests(ctx, j); err != nil {
		return nil, err
	}
	wanted := j.DatasetOptions()
	wanted.Classes, wanted.SkipSeeds, wanted.ReadsLittle = cmp.Or(wanted.Classes, run.Classes), !p.withOwnSeeds, p.readsLittle
	data, err := load.OpenLike(ctx, j, load.LikeOptions{Data: wanted}, run.Data)
	if err != nil {
		return nil, err
	}
	m := &Model{Job: j, Data: data, TrainedOn: run.Data}
	if !p.withOwnSeeds { // partitions have them all the same
		data.Train, data.Validation, data.Test = nil, nil, nil
	}
	if err = data.HoldOut(ctx, run.Data); err == nil {
		m.State, err = job.FromFirstMachine(ctx, j, func() (*replica.State, error) {
			if err := cmp.Or(m.checkClasses(), m.checkChanges(p.withOwnSeeds)); err != nil {
				return nil, err
			}
			return replica.StateFrom(origin, j.Settings(), data)
		})
	}
	if err != nil {
		data.Close()
		return nil, err
	}
	return m, nil
}

// checkClasses refuses classes that the weights lack, unless a whole run or the weights' own notes say which those are.
func (m *Model) checkClasses() error {
	named, unknown := len(m.Data.Headings.Classes), m.Data.UnknownClasses
	switch {
	case (m.TrainedOn == nil || m.TrainedOn.RunIsIncomplete) && (len(unknown) > 0 || named > m.Data.Classes):
		return fmt.Errorf("the data has classes beyond the %d of the weights, whose run has no %s; "+
			"import the tables that it was trained on, or train anew", m.Data.Classes, rundir.DataFile)
	case len(unknown) > 0:
		m.Job.Log.Warnf("the run knows nothing of %s in this data, such as %.80q, and never predicts that",
			english.Plural(len(unknown), "class", "classes"), unknown[0])
	}
	return nil
}

func (m *Model) checkChanges(withOwnSeeds bool) error {
	if m.TrainedOn == nil {
		return nil
	}
	now := m.Data.Describe(m.TrainedOn)
	if changes := m.TrainedOn.Changes(now); len(changes) > 0 {
		m.Job.Log.Infof("The data differs from that of the run in %s: %s.", m.TrainedOn.Source, strings.Join(changes, "; "))
	}
	if !withOwnSeeds {
		return nil
	}
	if err := m.Data.CheckHeldOut(m.TrainedOn, now); err != nil {
		return fmt.Errorf("%w.\nRestore its data and split, or name the nodes to score with --seeds", err)
	}
	return nil
}

// Close frees the data.
func (m *Model) Close() { m.Data.Close() }
