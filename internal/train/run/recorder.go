package run

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/rgat/rgat/internal/base/version"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
	"github.com/rgat/rgat/internal/train/trainer"
)

// recorder holds a run's folder and its outputs, each of which listens to the trainer. Only the first machine has one.
type recorder struct {
	job     *job.Job
	folder  *rundir.Folder
	clock   clock
	summary summary
	timer   checkpointTimer
}

// clock measures the timed region.
type clock struct {
	began time.Time
	// earlier is the seconds before the checkpoint that the run went on from.
	earlier float64
}

func (c *clock) seconds() float64 { return time.Since(c.began).Seconds() }

func (c *clock) overAllRuns() float64 { return c.earlier + c.seconds() }

// newRecorder claims --out_dir, and writes nothing yet.
func newRecorder(j *job.Job) (*recorder, error) {
	s := j.Settings()
	folder, err := rundir.Claim(s.OutDir, s.Resume)
	if err != nil {
		return nil, err
	}
	r := &recorder{job: j, folder: folder}
	r.summary = summary{clock: &r.clock, Result: rundir.Result{
		Device: j.DeviceInfo().Name, WorldSize: j.WorldSize(), GlobalBatchSize: j.GlobalBatch(), Version: version.String(), OutDir: folder.Dir,
	}}
	if target, exists := s.Target(); exists {
		r.summary.Target = &target
	}
	return r, nil
}

func (r *recorder) startClock() {
	r.summary.gpuUse = r.job.MeterGPUs()
	r.clock.began = time.Now()
}

// begin makes the run's files, and returns the outputs for its trainer. The settings have what the data has decided.
func (r *recorder) begin(s settings.Settings, at rundir.Progress, data *rundir.DataInfo) ([]trainer.Listener, error) {
	r.clock.earlier = at.Seconds
	config, err := rundir.EncodeConfig(s, len(r.job.GPUs()) > 0, r.job.WorldSize())
	if err != nil {
		return nil, err
	}
	backup, copied, err := r.folder.BackUp(config)
	if err != nil {
		return nil, err
	}
	if len(copied) > 0 {
		r.job.Log.Infof("This run replaces %s; %s has a copy.", english.WordSeries(copied, "and"), backup)
	}
	if err := r.folder.Begin(config, at); err != nil {
		return nil, err
	}
	if err := r.folder.WriteData(s, data); err != nil {
		return nil, err
	}
	if err := removeEvents(r.folder.Dir); err != nil {
		return nil, err
	}
	outputs := []trainer.Listener{&r.summary, &display{job: r.job, clock: &r.clock}, r}
	if s.Tensorboard {
		board, err := openTensorboard(r.folder.Dir, &r.clock)
		if err != nil {
			return nil, fmt.Errorf("--tensorboard: %w", err)
		}
		outputs = append(outputs, board)
	}
	return outputs, nil
}

// On writes a line of metrics.jsonl for each step and evaluation.
func (r *recorder) On(event trainer.Event) error {
	if metric, isMetric := metricOf(event, &r.clock); isMetric {
		return r.folder.AddMetric(metric)
	}
	return nil
}

func metricOf(event trainer.Event, c *clock) (metric rundir.Metric, isMetric bool) {
	switch e := event.(type) {
	case trainer.Stepped:
		return rundir.Metric{Step: e.Step, Loss: &e.Loss, Seeds: e.Seeds, Epoch: e.Epoch, Seconds: c.overAllRuns()}, true
	case trainer.Evaluated:
		metric = rundir.Metric{Step: e.Step, ValAccuracy: accuracyOf(e.Metric, e.Accuracy), Epoch: e.Epoch, Seconds: c.overAllRuns(), RankTimes: rankTimes(e.Times)}
		if e.Metric != task.Accuracy {
			metric.Metric, metric.ValScore = e.Metric, &e.Score
		}
		return metric, true
	default:
		return metric, false
	}
}

// IsDue is for trainer.Store.
func (r *recorder) IsDue() bool { return r.timer.isDue(time.Now()) }

// Save makes the recorder a trainer.Store.
func (r *recorder) Save(c *rundir.Checkpoint) (string, error) {
	defer func() { r.timer.saved(time.Now()) }()
	c.Seconds = r.clock.overAllRuns()
	return r.folder.SaveCheckpoint(c, r.job.Settings().KeepCheckpoints)
}

func (r *recorder) close() {
	if r.summary.gpuUse != nil {
		r.summary.gpuUse() // which stops the meter
	}
	r.folder.Close()
}
