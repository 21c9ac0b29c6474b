package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/trainer"
)

// startingPoint is what every machine must know of the weights that a run starts from.
type startingPoint struct {
	HasWeights bool
	// Data is that of their run, or nil.
	Data *rundir.DataInfo
	// OnlyWeights says that the run is a new one, which may also be on a graph that has nothing but their shape.
	OnlyWeights bool
}

// prepare claims the folder and reads the first weights, on the first machine.
func (r *run) prepare() (from startingPoint, err error) {
	if r.recorder, err = newRecorder(r.job); err != nil {
		return from, err
	}
	r.opened.Add(r.recorder.close)
	if r.origin, err = replica.ReadOrigin(r.job); err != nil || r.origin.Checkpoint == nil {
		return from, err
	}
	data, err := rundir.DataOfWeights(r.origin.Path)
	return startingPoint{HasWeights: true, Data: data, OnlyWeights: r.origin.Mean == nil}, err
}

// load opens the data, and finds the run's first state.
func (r *run) load(ctx context.Context, from startingPoint) (err error) {
	if err := r.openData(ctx, from); err != nil {
		return err
	}
	if r.job.Settings().Auto {
		if r.testSeeds, err = r.data.TestSeeds(ctx); err != nil {
			return err
		}
	}
	if r.benchmark != nil {
		if err := r.benchmark.countData(ctx, r.data); err != nil {
			return err
		}
	}
	firstState := func() (*replica.State, error) { return replica.StateFrom(r.origin, r.job.Settings(), r.data) }
	if from.HasWeights {
		r.state, err = job.FromFirstMachine(ctx, r.job, firstState)
	} else {
		r.state, err = firstState() // drawing new weights is quicker than sending them
	}
	return err
}

func (r *run) openData(ctx context.Context, from startingPoint) (err error) {
	r.earlier = from.Data
	options := load.LikeOptions{Data: r.job.DatasetOptions(), ChecksSeeds: true, IsNewRun: from.OnlyWeights}
	r.data, err = load.OpenLike(ctx, r.job, options, r.earlier)
	if from.OnlyWeights && errors.Is(err, load.ErrMismatch) {
		r.job.Log.Warnf("%v\n--init_weights takes its columns and classes by position.", err)
		r.earlier = nil
		r.data, err = load.Open(ctx, r.job, options.Data)
	}
	if err == nil {
		r.opened.Add(r.data.Close)
	}
	return err
}

// begin makes the run's files on the first machine, unless its folder holds the finished run already.
func (r *run) begin() (hasFinished bool, err error) {
	info, err := r.data.Describe(r.earlier)
	if err == nil && r.series != nil {
		err = r.series.Accept(info)
	}
	if err != nil {
		return false, err
	}
	s := r.job.Settings()
	s.NumClasses, s.TargetType, s.FeatureDType = info.Classes, info.Target, info.Precision()
	if r.result = r.finishedResult(s, info); r.result != nil {
		limit := "--epochs or --max_steps"
		if r.result.StoppedEarly {
			limit = "--patience"
		}
		r.job.Log.Infof("The run in %s has finished, so nothing is left to train, and it stays as it is; raise %s to go on.", s.OutDir, limit)
		return true, nil
	}
	r.announceStart(s, info)
	encoderFolders := []string{dataset.Folder(s.Path, s.DatasetSize)}
	if r.earlier != nil { // the model keeps the order of columns that it began with
		encoderFolders = slices.Insert(encoderFolders, 0, r.earlier.Folder)
	}
	if r.outputs, err = r.recorder.begin(s, r.state.Progress, info, encoderFolders); err != nil || r.benchmark == nil {
		return false, err
	}
	r.outputs = slices.Insert(r.outputs, 1, trainer.Listener(r.benchmark.log))
	return false, r.benchmark.begin(s, r.data, r.recorder)
}

// announceStart says where a run goes on from, and what has changed since.
func (r *run) announceStart(s settings.Settings, info *rundir.DataInfo) {
	log, folder := r.job.Log, r.recorder.folder
	if r.state.Step == 0 {
		if folder.HeldRun {
			log.Warnf("%s holds a run but no checkpoint, so that run starts again; --ckpt_steps writes them", folder.Dir)
		}
		return
	}
	log.Infof("Going on from step %d, in %s.", r.state.Step, r.origin.Path)
	if r.earlier != nil {
		r.data.WarnOfChanges(r.earlier, info)
	}
	stored, config := storedSpec(folder.Dir, s)
	var changes []string
	for _, d := range settings.Compare(stored, s.Storable().Spec) {
		changes = append(changes, fmt.Sprintf("--%s was %s and is %s", d.Flag, d.Want, d.Got))
	}
	if config != nil && config.TrainedRanks != 0 && config.TrainedRanks != r.job.WorldSize() {
		changes = append(changes, fmt.Sprintf("the number of ranks was %d and is %d", config.TrainedRanks, r.job.WorldSize()))
	}
	if len(changes) > 0 {
		log.Infof("The settings differ from those of the run so far: %s.", strings.Join(changes, "; "))
	}
}
