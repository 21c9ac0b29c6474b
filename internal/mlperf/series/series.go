// Package series trains the runs of an MLPerf submission, and goes on after an interruption.
package series

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/base/version"
	"github.com/rgat/rgat/internal/mlperf/rules"
	"github.com/rgat/rgat/internal/mlperf/submission"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/run"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
)

// series keeps one job open for all its runs, so the machines meet once.
type series struct {
	job    *job.Job
	opened undo.Stack
	runs   int
	files  Files

	// Only the first machine has these.
	records *submission.Series
	system  submission.System
	config  []byte
	source  string
	folder  string
	// hasResults says that a run has finished, and so has settled the data.
	hasResults bool
}

// plannedRun is what every machine must know of a run that is still to do.
type plannedRun struct {
	Number int
	Seed   int64
}

// maxRuns is the most that --runs accepts.
const maxRuns = 1000

// Files are what the submitter names for the package: the system description's fields, and the source. Each may be empty.
type Files struct{ System, Source string }

// Finished is a series whose package is written.
type Finished struct {
	Package string
	Score   submission.Score
}

// Run does the runs that are left, and writes the package. Only the first machine gets a result.
func Run(ctx context.Context, j *job.Job, runs int, files Files) (*Finished, error) {
	s := &series{job: j, runs: runs, files: files}
	defer s.opened.Run()
	plan, err := job.FromFirstMachine(ctx, j, s.plan)
	if err != nil {
		return nil, err
	}
	for _, planned := range plan {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		s.job.Log.Infof("\nRun %d (%d of %d), with seed %d.", planned.Number, planned.Number+1, s.runs, planned.Seed)
		if err := s.runOne(ctx, planned); err != nil {
			return nil, fmt.Errorf("run %d: %w", planned.Number, err)
		}
	}
	if !j.IsFirst() {
		return nil, nil
	}
	if err := s.describe(); err != nil {
		return nil, err
	}
	score, err := s.records.Score(s.runs)
	if err != nil {
		return nil, err
	}
	return &Finished{s.records.Package(), score}, nil
}

// plan checks all that it can before the first run, and lists the runs that are left.
func (s *series) plan() (plan []plannedRun, err error) {
	layout := submission.Layout{
		Org: s.job.Settings().SubmissionOrg, System: run.Platform(s.job), Benchmark: rules.BenchmarkName(s.job.Settings().Ruleset),
	}
	if err := layout.Check(); err != nil {
		return nil, err
	}
	if s.system, err = DescribeSystem(s.job, layout, s.files.System); err != nil {
		return nil, err
	}
	if s.source, err = submission.FindSource(s.files.Source); err != nil {
		return nil, err
	}
	folder, err := rundir.Claim(s.job.Settings().OutDir, true)
	if err != nil {
		return nil, err
	}
	s.opened.Add(folder.Close)
	if folder.HeldRun {
		return nil, fmt.Errorf("--out_dir: %s holds a single run; name another folder for the series", folder.Dir)
	}
	shared, err := s.sharedSettings()
	if err != nil {
		return nil, err
	}
	// The runtime seeds this generator from the system's entropy.
	if s.records, err = submission.Open(folder.Dir, layout, shared, rand.Int64N(1<<31-maxRuns)); err != nil {
		return nil, err
	}
	left, err := s.records.Unfinished(s.runs)
	s.folder, s.hasResults = folder.Dir, len(left) < s.runs
	for _, number := range left {
		if err := s.records.Begin(number); err != nil {
			return nil, err
		}
		plan = append(plan, plannedRun{number, s.records.Seed(number)})
	}
	if err == nil {
		s.job.Log.Infof("The series is in %s, with %d of %d runs finished. "+
			"The same command with that --out_dir continues after an interruption.",
			folder.Dir, s.runs-len(left), s.runs)
	}
	return plan, err
}

// sharedSettings sets the config that repeats the series, and returns what all its runs must have in common:
// their Spec but for the seed, and whatever else decides their speed.
func (s *series) sharedSettings() (shared map[string]string, err error) {
	o := s.job.Settings().Storable()
	o.SampleBufferDir = "" // it may change when the job is scheduled again
	values := settings.ValuesOf(o.Spec, o.Devices, o.Memory, o.Submission)
	delete(values, "random_seed")
	shared = map[string]string{
		"rgat's version": version.String(), "the device": s.job.DeviceInfo().Name, "the world size": fmt.Sprint(s.job.WorldSize()),
	}
	for name, value := range values {
		shared["--"+name] = value
	}
	values["num_training_procs"], values["split_training_sampling"] = fmt.Sprint(o.NumTrainingProcs), fmt.Sprint(o.SplitTrainingSampling)
	if o.UsePartitions != nil {
		values["use_partitions"] = fmt.Sprint(*o.UsePartitions)
	}
	s.config, err = values.YAML()
	return shared, err
}

// acceptData ends a series whose data is not that of its finished runs.
func (s *series) acceptData(now *rundir.DataInfo) error {
	earlier, err := rundir.ReadData(s.folder)
	switch {
	case err != nil:
		return err
	case earlier == nil || !s.hasResults:
		return now.Write(s.folder)
	case earlier.IsSame(now):
		return nil
	}
	changes := cmp.Or(strings.Join(earlier.Changes(now), "; "), "its node types, columns, relations or classes are others")
	return fmt.Errorf("the data differs from that of the finished runs in %s: %s.\nRestore it, or give another --out_dir",
		s.folder, changes)
}

// runOne loads the data anew, as that is on the run's clock.
func (s *series) runOne(ctx context.Context, planned plannedRun) error {
	own := s.job.Settings()
	own.RandomSeed, own.SeedWasDrawn = planned.Seed, true
	asked := &run.Series{Accept: s.acceptData}
	if s.job.IsFirst() {
		own.OutDir = s.records.RunFolder(planned.Number)
		asked.Availability = s.system.Status()
	}
	result, err := run.Train(ctx, s.job.With(own), asked)
	if err != nil {
		return err
	}
	_, err = job.FromFirstMachine(ctx, s.job, func() (bool, error) {
		s.job.Log.Infof("Run %d: %s after %.2f epochs and %.1f s.", planned.Number, result.Status, result.Epochs, result.TimeToTrain)
		s.hasResults = true
		return true, s.records.Finish(planned.Number, filepath.Join(own.OutDir, rundir.LogFile))
	})
	return err
}
