package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	data, err := r.origin.Data(r.origin.Path)
	return startingPoint{HasWeights: true, Data: data, OnlyWeights: r.origin.Mean == nil}, err
}

// load opens the data, and finds the run's first state.
func (r *run) load(ctx context.Context, from startingPoint) (err error) {
	if err := r.openData(ctx, from); err != nil {
		return err
	}
	if err := r.data.HoldOut(ctx, from.Data); err != nil {
		return err
	}
	if len(r.data.Validation) == 0 {
		_, err := r.data.Split(ctx, "val")
		return err
	}
	if r.job.Settings().Auto && len(r.data.Test) > 0 {
		if err := r.data.CheckLabels(ctx, r.data.Test, r.job.Settings().Threads); err != nil {
			return err
		}
	}
	if r.job.IsFirst() {
		r.info = r.data.Describe(r.earlier)
		if r.info.Trained, err = r.data.TrainedAfterRun(); err != nil {
			return err
		}
	}
	if r.benchmark != nil {
		if err := r.benchmark.countData(ctx, r.data); err != nil {
			return err
		}
	}
	if from.HasWeights {
		r.state, err = job.FromFirstMachine(ctx, r.job, func() (*replica.State, error) { return r.stateFromWeights(from) })
	} else {
		r.state, err = replica.StateFrom(r.origin, r.job.Settings(), r.data) // drawing new weights is quicker than sending them
	}
	return err
}

// stateFromWeights drops the evaluations that a checkpoint made on other data, as they say nothing about this.
func (r *run) stateFromWeights(from startingPoint) (*replica.State, error) {
	s := r.job.Settings()
	state, err := replica.StateFrom(r.origin, s, r.data)
	if err != nil || from.Data == nil {
		return state, err
	}
	if r.earlier == nil { // the columns are taken by position
		return state, r.data.CheckRowNumbers(from.Data)
	}
	if err := r.data.CheckHeldOut(r.earlier, r.info); err != nil {
		return nil, fmt.Errorf("%w.\nRestore its data and split, or train anew", err)
	}
	changes := strings.Join(r.earlier.ContentChanges(r.info), "; ")
	if changes == "" || state.Step == 0 {
		return state, nil
	}
	if stored, config := storedSpec(r.recorder.folder.Dir, s); config != nil && r.origin.Path != s.CkptPath && !s.Exceeds(stored.Length) {
		return nil, fmt.Errorf("--resume cannot finish the run in %s, as its data has changed: %s.\n"+
			"Restore the data, train anew in another --out_dir, or raise --epochs to train these weights further on the new data", s.OutDir, changes)
	}
	r.job.Log.Infof("The data differs from that of the run in %s, so its evaluations no longer count: %s.", r.earlier.Source, changes)
	state.Progress = rundir.Progress{Step: state.Step, AdamSteps: state.AdamSteps, Epochs: state.Epochs, Seconds: state.Seconds}
	state.Best = nil
	return state, nil
}

func (r *run) openData(ctx context.Context, from startingPoint) (err error) {
	r.earlier = from.Data
	options := load.LikeOptions{Data: r.job.DatasetOptions(), ChecksSeeds: true, IsNewRun: from.OnlyWeights, Stock: r.stock}
	r.data, err = load.OpenLike(ctx, r.job, options, r.earlier)
	if from.OnlyWeights && errors.Is(err, load.ErrMismatch) {
		r.job.Log.Infof("This is another graph, so --init_weights takes its columns and classes by position: %v", err)
		r.earlier = nil
		r.data, err = load.OpenLike(ctx, r.job, options, nil)
	}
	if err == nil {
		r.opened.Add(r.data.Close)
	}
	return err
}

// begin makes the run's files on the first machine, unless its folder holds the finished run already.
func (r *run) begin() (hasFinished bool, err error) {
	s, info := r.job.Settings(), r.info
	if r.series != nil {
		if err := r.series.Accept(info); err != nil {
			return false, err
		}
	}
	s.NumClasses, s.TargetType, s.FeatureDType = info.Classes, info.Target, info.Precision()
	if r.result = r.finishedResult(s, info); r.result != nil {
		limit := "--epochs or --max_steps"
		if r.result.StoppedEarly {
			limit = "--patience"
		}
		r.job.Log.Infof("The run in %s has finished, so nothing is left to train, and it stays as it is; raise %s to continue.", s.OutDir, limit)
		return true, nil
	}
	r.announceStart(s)
	var at rundir.Progress
	if r.origin.Checkpoint != nil {
		at = r.origin.Progress
	}
	if r.outputs, err = r.recorder.begin(s, at, info); err == nil && r.benchmark != nil {
		r.outputs = slices.Insert(r.outputs, 1, trainer.Listener(r.benchmark.log))
		err = r.benchmark.begin(s, r.data, r.recorder)
	}
	if s.CkptSteps == 0 && r.series == nil && r.recorder.summary.Division != "closed" {
		r.recorder.timer.start(time.Now())
	}
	return false, err
}

// announceStart says where a run goes on from, and what has changed since.
func (r *run) announceStart(s settings.Settings) {
	log, folder := r.job.Log, r.recorder.folder
	if r.state.Step == 0 {
		if folder.HeldRun {
			log.Infof("%s holds a run but no checkpoint, so that run starts again.", folder.Dir)
		}
		return
	}
	log.Infof("Going on from step %d, in %s.", r.state.Step, r.origin.Path)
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
