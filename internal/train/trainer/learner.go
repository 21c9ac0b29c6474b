package trainer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/monitor"
	"github.com/rgat/rgat/internal/train/replica"
)

// Learner updates one replica's weights, a batch at a time.
type Learner struct {
	Watch *monitor.Stopwatch

	replica *replica.Replica
	adam    *model.Adam
	// timer is nil unless the rank has a GPU, and other ranks to be compared with.
	timer device.Timer
}

// NewLearner takes the optimiser's state from where the run starts.
func NewLearner(r *replica.Replica, from *replica.State) (*Learner, error) {
	adam, err := model.NewAdam(r.Model, r.Settings.LearningRate)
	if err == nil && r.Settings.WeightDecay > 0 {
		err = adam.SetDecay(r.Settings.WeightDecay)
	}
	if err == nil && r.Settings.L2Penalty > 0 {
		err = adam.SetPenalty(r.Settings.L2Penalty)
	}
	if err != nil {
		return nil, err
	}
	r.Reserve()
	adam.Steps = from.AdamSteps
	if from.Mean != nil {
		err = errors.Join(
			device.Upload(r.Rank.Device, r.Queue, adam.Mean, from.Mean),
			device.Upload(r.Rank.Device, r.Queue, adam.Variance, from.Variance))
	}
	return &Learner{Watch: new(monitor.Stopwatch), replica: r, adam: adam}, err
}

// ReportTo has a monitor receive this rank's times. It comes before the first batch is loaded.
func (l *Learner) ReportTo(m *monitor.Monitor) {
	r := l.replica
	watch := m.Stopwatch(r.Rank.World.Rank())
	l.Watch, r.Feed.Loaded = watch, func(began time.Time, spent time.Duration) { watch.Add(monitor.Loading, began, spent) }
	if r.Rank.World.Size() > 1 {
		l.timer = r.Queue.Capabilities().Timer
	}
}

// Report is that of the Stopwatch, with the GPU's time up to now.
func (l *Learner) Report(isLast bool) (monitor.Interval, error) {
	if l.timer != nil {
		l.readTimer()
	}
	return l.Watch.Report(isLast)
}

func (l *Learner) readTimer() { l.Watch.Add(monitor.GPU, time.Time{}, l.timer.Timed()) }

// Step gives the device the work of one update. The replica's totals are then to be read.
func (l *Learner) Step(ctx context.Context, batch *loader.Batch) error {
	r := l.replica
	l.Watch.Lap(monitor.WaitingForBatch)
	if l.timer != nil {
		l.readTimer()
		l.timer.StartTimer()
	}
	dropout := philox.New(r.Settings.RandomSeed, philox.Dropout, batch.Index, r.Rank.World.Rank())
	r.Forward(batch, model.Pass{Training: true, Dropout: dropout})
	l.Watch.Lap(monitor.Forward)
	r.Backward()
	if l.timer != nil {
		l.timer.StopTimer()
	}
	l.Watch.Lap(monitor.Backward)
	if err := r.Sum(ctx, batch); err != nil {
		return err
	}
	l.Watch.Lap(monitor.AllReduce)
	epochs := float64(batch.Index) * float64(r.Settings.TrainBatchSize*r.Rank.World.Size()) / float64(len(r.Data.Train))
	l.adam.SetRate(r.Settings.LearningRate / (1 + r.Settings.LearningRateDecay*epochs))
	l.adam.Step()
	l.Watch.Lap(monitor.Adam)
	return nil
}

// weights returns those for a file, which is never given ones that have overflowed.
func (l *Learner) weights(step int) ([]float32, error) {
	m := l.replica.Model
	flat, err := m.Download(m.Weights)
	if err != nil {
		return nil, err
	}
	if err := replica.CheckFinite(m.Layout, flat); err != nil {
		return nil, fmt.Errorf("after step %d, %w; try a lower --learning_rate", step, err)
	}
	return flat, nil
}
