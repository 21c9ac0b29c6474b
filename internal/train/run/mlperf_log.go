package run

import (
	"bytes"
	"cmp"
	"io"
	"strconv"
	"time"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/mlperf/mllog"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/trainer"
)

// submitter is what the MLPerf log says beside the run's own events.
type submitter struct {
	Benchmark, Org, Platform string
	// Availability is the log's submission_status.
	Availability  string
	CachesCleared bool
}

// submissionLog is the MLPerf log. It stays in memory until the data has loaded.
type submissionLog struct {
	submitter submitter
	log       *mllog.Log
	early     bytes.Buffer
	sink      struct{ io.Writer }
	opened    time.Time
	epoch     int // -1 between epochs
}

func newSubmissionLog(submitter submitter) *submissionLog {
	l := &submissionLog{submitter: submitter, opened: time.Now(), epoch: -1}
	l.sink.Writer = &l.early
	l.log = mllog.New(&l.sink)
	l.log.Point("cache_clear", submitter.CachesCleared, nil)
	l.log.Start("init_start", nil)
	return l
}

func (l *submissionLog) clockStarts(j *job.Job) {
	s := j.Settings()
	l.log.Point("seed", s.RandomSeed, nil)
	l.log.Point("global_batch_size", j.GlobalBatch(), nil)
	l.log.Point("gradient_accumulation_steps", 1, nil)
	l.log.Point("opt_name", "adam", nil)
	l.log.Point("opt_base_learning_rate", s.LearningRate, nil)
	l.log.End("init_stop", nil)
	l.log.Start("run_start", nil)
}

// moveTo puts what describes the submission before the events so far. The division depends on the
// data, but MLCommons' checker must have read it by init_stop, whose time limit it sets.
func (l *submissionLog) moveTo(file io.Writer, division string, seeds dataset.Supervision) error {
	l.log.Point("train_samples", len(seeds.Train), nil)
	l.log.Point("eval_samples", len(seeds.Validation), nil)
	head := mllog.New(file)
	head.Now = func() time.Time { return l.opened }
	head.Point("submission_benchmark", l.submitter.Benchmark, nil)
	head.Point("submission_org", l.submitter.Org, nil)
	head.Point("submission_division", division, nil)
	head.Point("submission_status", l.submitter.Availability, nil)
	head.Point("submission_platform", l.submitter.Platform, nil)
	l.sink.Writer = file
	_, err := l.early.WriteTo(file)
	return cmp.Or(head.Err(), err)
}

func (l *submissionLog) On(event trainer.Event) error {
	switch e := event.(type) {
	case trainer.EpochStarted:
		l.endEpoch()
		l.epoch = e.Epoch
		l.log.Start("epoch_start", mllog.Metadata{"epoch_num": e.Epoch})
	case trainer.EvaluationStarted:
		l.log.Start("eval_start", atEpoch(e.Epoch))
	case trainer.Evaluated:
		l.log.Point("eval_accuracy", e.Accuracy, atEpoch(e.Epoch))
		l.log.End("eval_stop", atEpoch(e.Epoch))
	case trainer.Ended:
		l.endEpoch()
		stop := atEpoch(e.Epoch)
		stop["status"] = "aborted"
		if e.ReachedTarget {
			stop["status"] = "success"
		}
		l.log.End("run_stop", stop)
	}
	return l.log.Err()
}

func (l *submissionLog) endEpoch() {
	if l.epoch >= 0 {
		l.log.End("epoch_stop", mllog.Metadata{"epoch_num": l.epoch})
	}
	l.epoch = -1
}

// atEpoch rounds as Python's round(epoch, 2) does.
func atEpoch(epoch float64) mllog.Metadata {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(epoch, 'f', 2, 64), 64)
	return mllog.Metadata{"epoch_num": rounded}
}
