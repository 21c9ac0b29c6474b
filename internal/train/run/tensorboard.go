package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rgat/rgat/internal/format/tfevents"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/trainer"
)

const tensorboardFolder, tensorboardSuffix = "tensorboard", ".rgat"

// tensorboard has the lines of metrics.jsonl as events.
type tensorboard struct {
	file  *os.File
	clock *clock
}

// removeEvents deletes those of the run so far, which metrics.jsonl can give again.
func removeEvents(runFolder string) (err error) {
	earlier, _ := fs.Glob(os.DirFS(runFolder), tensorboardFolder+"/"+tfevents.Prefix+"*"+tensorboardSuffix) // the pattern is valid
	for _, name := range earlier {
		err = errors.Join(err, os.Remove(filepath.Join(runFolder, name)))
	}
	return err
}

// openTensorboard begins a resumed run's events with the metrics that were kept, so that each step is there once.
func openTensorboard(runFolder string, c *clock) (*tensorboard, error) {
	dir := filepath.Join(runFolder, tensorboardFolder)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	kept, err := rundir.ReadMetrics(runFolder)
	if err != nil {
		return nil, err
	}
	t, events := &tensorboard{clock: c}, tfevents.Header(time.Now())
	for _, line := range kept {
		events = append(events, t.event(line)...)
	}
	t.file, err = os.Create(filepath.Join(dir, fmt.Sprint(tfevents.Prefix, time.Now().Unix(), tensorboardSuffix)))
	if err != nil {
		return nil, err
	}
	_, err = t.file.Write(events)
	return t, err
}

func (t *tensorboard) On(event trainer.Event) (err error) {
	if _, isLast := event.(trainer.Ended); isLast {
		return errors.Join(t.file.Sync(), t.file.Close())
	}
	if line, isMetric := metricOf(event, t.clock); isMetric {
		_, err = t.file.Write(t.event(line))
	}
	return err
}

func (t *tensorboard) event(line rundir.Metric) []byte {
	at := t.clock.began.Add(time.Duration((line.Seconds - t.clock.earlier) * float64(time.Second)))
	var scalars []tfevents.Scalar
	add := func(tag string, value float64) {
		scalars = append(scalars, tfevents.Scalar{Tag: tag, Value: float32(value)})
	}
	if line.ValAccuracy != nil {
		add("val_accuracy", *line.ValAccuracy)
	}
	if line.ValScore != nil {
		add("val_"+string(line.Metric), *line.ValScore)
	}
	if line.Loss != nil {
		add("loss", float64(*line.Loss))
		add("seeds", float64(line.Seeds))
		add("epoch", line.Epoch)
		add("time_s", line.Seconds)
	}
	return tfevents.Scalars(at, line.Step, scalars...)
}
