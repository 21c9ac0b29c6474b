package run

import (
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/monitor"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/task"
	"github.com/rgat/rgat/internal/train/trainer"
)

// display shows a run's progress.
type display struct {
	job    *job.Job
	clock  *clock
	bar    *progress.Bar
	metric task.Metric
	// loss and score are the latest, and nil before the first.
	loss  *float32
	score *float64
}

func (d *display) On(event trainer.Event) error {
	switch e := event.(type) {
	case trainer.Started:
		d.start(e)
	case trainer.Stepped:
		d.loss = &e.Loss
		d.bar.Add(int64(e.Seeds))
		d.showStatus()
	case trainer.Evaluated:
		d.score = &e.Score
		d.showStatus()
		d.bar.Printf("step %d, epoch %.2f: validation %s %s", e.Step, e.Epoch, d.metric.Title(), d.metric.Format(e.Score))
		d.nameStraggler(e.Times)
	case trainer.SaveFailed:
		d.bar.Warnf("step %d: the checkpoint was not written, and training goes on: %v", e.Step, e.Err)
	case trainer.Saved:
		d.bar.Printf("step %d: wrote %s", e.Step, e.Path)
	case trainer.Ended:
		d.nameStraggler(e.Times)
		d.bar.Done()
		if e.LostPatience {
			d.job.Log.Infof("Stopping early: no better %s in %s.", d.metric.Title(), english.Plural(d.job.Settings().Patience, "evaluation", ""))
		}
		if e.KeptBest {
			d.job.Log.Infof("Keeping the weights of step %d, with the best validation %s, %s.", e.BestStep, d.metric.Title(), d.metric.Format(e.BestScore))
		}
	}
	return nil
}

func (d *display) nameStraggler(times monitor.Interval) {
	if times.Straggler != nil {
		d.bar.Warnf("%v", times.Straggler)
	}
}

func (d *display) start(e trainer.Started) {
	d.job.Log.Infof("Loaded in %.1f s. The model has %s parameters; an epoch has %s.",
		d.clock.seconds(), humanize.Comma(int64(e.Parameters)), english.Plural(e.StepsPerEpoch, "step", ""))
	if e.SeedsDone == e.SeedsAtEnd {
		d.job.Log.Infof("The checkpoint is at step %d and epoch %.2f, so nothing is left to train; raise --epochs or --max_steps to go on.",
			e.From.Step, e.Epoch)
	}
	d.bar = progress.New(d.job.Log, "training", e.SeedsAtEnd, "seeds")
	d.bar.Skip(e.SeedsDone)
	if d.job.Settings().Patience > 0 {
		d.bar.MayEndEarly()
	}
	d.metric = e.From.Metric
	if e.From.EvaluatedStep > 0 {
		d.score = &e.From.Score
	}
}

func (d *display) showStatus() {
	switch {
	case d.loss == nil:
	case d.score == nil:
		d.bar.Status("loss %.4f", *d.loss)
	default:
		d.bar.Status("loss %.4f, %s %s", *d.loss, d.metric.Title(), d.metric.Format(*d.score))
	}
}
