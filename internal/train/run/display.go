package run

import (
	"math/bits"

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
	// evaluations counts those since the run started or resumed.
	evaluations int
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
		d.showEvaluation(e)
		d.nameStraggler(e.Times)
	case trainer.SaveFailed:
		d.bar.Warnf("step %d: the checkpoint was not written, and training continues: %v", e.Step, e.Err)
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

// showEvaluation prints every evaluation of the benchmark's recipe. A run of --auto may have hundreds, so it prints
// the first, second, fourth, eighth and so on. The progress bar always has the latest score, and metrics.jsonl has all.
func (d *display) showEvaluation(e trainer.Evaluated) {
	d.evaluations++
	if !d.job.Settings().Auto || bits.OnesCount(uint(d.evaluations)) == 1 {
		d.bar.Printf("step %d, epoch %.2f: validation %s %s", e.Step, e.Epoch, d.metric.Title(), d.metric.Format(e.Score))
	}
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
		d.job.Log.Infof("The checkpoint is at step %d and epoch %.2f, so nothing is left to train; raise --epochs or --max_steps to continue.",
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
