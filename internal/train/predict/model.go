// Package predict puts saved weights to work on a data set: it evaluates and predicts.
package predict

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/dustin/go-humanize/english"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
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
	// trainedOn is nil for weights that lie in no run, or in one of the first release.
	trainedOn *rundir.DataInfo
}

// Source names the weights to use: a run's folder, a file, or a file in place of that run's own.
type Source struct{ Run, Weights string }

// Path is that of the weights.
func (s Source) Path() string { return cmp.Or(s.Weights, filepath.Join(s.Run, rundir.WeightsFile)) }

// Base has the settings that belong to the weights. A run gives all of its own. A file that lies in a run
// gives that run's Spec, but for the name of the data set.
func (s Source) Base() (base settings.Base, err error) {
	if s == (Source{}) {
		return base, usage.Errorf("give a run's folder, or --weights: a model.safetensors, a checkpoint, or a .ckpt of the reference's")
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
	rundir.FitToWeights(&base, s.Path())
	return base, nil
}

// Open reads the weights on the first machine, and loads the data on all, with or without the data set's own seeds.
func Open(ctx context.Context, j *job.Job, weightsPath string, withOwnSeeds bool) (*Model, error) {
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
		run.Data, err = rundir.DataOfWeights(weightsPath)
		return run, err
	})
	if err != nil {
		return nil, err
	}
	wanted := j.DatasetOptions()
	wanted.Classes, wanted.SkipSeeds = cmp.Or(wanted.Classes, run.Classes), !withOwnSeeds
	data, err := load.OpenLike(ctx, j, load.LikeOptions{Data: wanted}, run.Data)
	if err != nil {
		return nil, err
	}
	m := &Model{Job: j, Data: data, trainedOn: run.Data}
	m.State, err = job.FromFirstMachine(ctx, j, func() (*replica.State, error) {
		if err := m.warnOfChanges(); err != nil {
			return nil, err
		}
		return replica.StateFrom(origin, j.Settings(), data)
	})
	if err == nil && len(data.UnknownClasses) > 0 {
		j.Log.Warnf("the run knows nothing of %s in this data, such as %.80q, and never predicts that",
			english.Plural(len(data.UnknownClasses), "class", "classes"), data.UnknownClasses[0])
	}
	if err != nil {
		data.Close()
		return nil, err
	}
	return m, nil
}

func (m *Model) warnOfChanges() error {
	if m.trainedOn == nil {
		return nil
	}
	now, err := m.Data.Describe(m.trainedOn)
	if err == nil {
		m.Data.WarnOfChanges(m.trainedOn, now)
	}
	return err
}

// Close frees the data.
func (m *Model) Close() { m.Data.Close() }

// Names are the ids that the classified nodes had in their table, and the run's names of the classes.
func (m *Model) Names() (naming.Names, error) {
	s := m.Job.Settings()
	names, err := naming.ReadNames(dataset.Folder(s.Path, s.DatasetSize), m.Data.TargetType())
	if m.trainedOn != nil && m.trainedOn.KnowsClasses() {
		names = names.WithClasses(m.trainedOn.ClassNames)
	}
	return names, err
}
