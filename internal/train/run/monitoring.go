package run

import (
	"context"

	"github.com/rgat/rgat/internal/monitor"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/trainer"
)

// Monitored runs work with a monitor of the job's ranks, and then writes its timeline. Every machine calls it.
func Monitored[T any](ctx context.Context, j *job.Job, work func(*monitor.Monitor) (T, error)) (result T, err error) {
	s := j.Settings()
	m, err := monitor.Open(ctx, j.Meeting.Group, len(j.Ranks), monitor.Options{Timeline: s.Timeline, MetricsAddr: s.MetricsAddr})
	if err != nil {
		return result, err
	}
	if address := m.Metrics.Address(); address != "" {
		j.Log.Infof("Serving metrics at http://%s/metrics", address)
	}
	result, err = work(m)
	if closing := m.Close(); err == nil {
		return result, closing
	} else if closing != nil {
		j.Log.Warn(closing)
	}
	return result, err
}

// exporter passes a run's progress to Prometheus.
type exporter struct{ *monitor.Metrics }

func (x exporter) On(event trainer.Event) error {
	switch e := event.(type) {
	case trainer.Stepped:
		x.Stepped(e.Seeds, e.Epoch, e.Loss)
	case trainer.Evaluated:
		x.Evaluated(e.Score)
	case trainer.Saved:
		x.Saved(true)
	case trainer.SaveFailed:
		x.Saved(false)
	}
	return nil
}

// rankTimes is an interval as metrics.jsonl has it.
func rankTimes(interval monitor.Interval) rundir.RankTimes {
	times := rundir.RankTimes{SlowestRank: &interval.Slowest}
	for _, seconds := range interval.Ranks {
		times.RankSeconds = append(times.RankSeconds, seconds.ByName())
	}
	if interval.Straggler != nil {
		times.Straggler = new(rundir.Straggler(*interval.Straggler))
	}
	return times
}
