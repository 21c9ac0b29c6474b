package run

import (
	"path/filepath"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
)

// storedSpec returns that of the run in a folder. What its release did not record is taken from the present settings.
// The config is nil if there is none that can be read.
func storedSpec(dir string, s settings.Settings) (settings.Spec, *rundir.Config) {
	present := s.Storable()
	config, _ := rundir.ReadConfig(dir)
	if config == nil || !config.IsOfRun {
		return present.Spec, nil
	}
	stored := settings.Defaults()
	stored.GraphRules, stored.FeatureDType = "training", present.FeatureDType
	if config.Values.Apply(&stored) != nil {
		return present.Spec, nil
	}
	return stored.Spec, config
}

// finishedResult returns that of the run in the folder, if it came to its end on the same data and
// the settings ask for no more. Otherwise it returns nil.
func (r *run) finishedResult(s settings.Settings, info *rundir.DataInfo) *rundir.Result {
	dir := r.recorder.folder.Dir
	result, _ := rundir.ReadResult(dir) // one that cannot be read is no run's
	if result == nil || result.Status == rundir.Stopped || result.WorldSize != r.job.WorldSize() ||
		!atomicfile.Exists(filepath.Join(dir, rundir.WeightsFile)) {
		return nil
	}
	if s.Auto && result.Validation == nil { // its scoring was cut short
		return nil
	}
	if earlier, err := rundir.ReadData(dir); err != nil || earlier != nil && !earlier.IsSame(info) {
		return nil
	}
	stored, config := storedSpec(dir, s)
	sameLength := settings.Compare(stored.Length, s.Length) == nil && !result.MayHaveStopped
	stored.Length = s.Length
	if config == nil || settings.Compare(stored, s.Storable().Spec) != nil {
		return nil
	}
	if !sameLength && r.asksForMore(s, result) {
		return nil
	}
	result.OutDir = dir
	return result
}

// asksForMore tells whether a run of another length would end in another way than the finished one did.
func (r *run) asksForMore(s settings.Settings, finished *rundir.Result) bool {
	target, hasTarget := s.Target()
	if hasTarget && finished.Status == rundir.Success && finished.ValAccuracy != nil && *finished.ValAccuracy >= target {
		return false
	}
	steps := s.Epochs * loader.Schedule{Seeds: r.data.Train, BatchSize: s.TrainBatchSize, World: r.job.WorldSize()}.PerEpoch()
	if s.MaxSteps > 0 {
		steps = min(steps, s.MaxSteps)
	}
	hasMoreSteps := steps > finished.Steps && !finished.StoppedEarly // the same patience would end it at the same step
	return hasMoreSteps || hasTarget != (finished.Target != nil) || hasTarget && target != *finished.Target
}
