package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/train/task"
)

// taskKinds is indexed by the kind of the labels.
var taskKinds = []task.Kind{dataset.OneClass: task.Classes, dataset.Values: task.Regression, dataset.LabelSets: task.MultiLabel}

// Task is what the labels ask of a model.
func (d *Data) Task() task.Task {
	name := d.Names.Class
	switch d.Labels.Kind {
	case dataset.Values:
		return task.Estimation{Value: d.Labels.Value, Units: d.units, By: d.metric()}
	case dataset.LabelSets:
		return task.Labelling{Labels: d.Classes, Row: d.labelRow, Name: name, By: d.metric()}
	default:
		positive := sync.OnceValue(func() int { return d.positiveClass(name) })
		return task.Classification{Classes: d.Classes, Label: d.Labels.Of, Name: name, Positive: positive, By: d.metric()}
	}
}

// metric is --metric, or the task's default. The benchmark's recipe and a target accuracy keep classes to the accuracy.
func (d *Data) metric() task.Metric {
	s := d.job.Settings()
	_, hasTarget := s.Target()
	metric := task.Suited(taskKinds[d.Labels.Kind], d.Classes)[0]
	switch {
	case s.Metric != "":
		return task.Metric(s.Metric)
	case d.Labels.Kind == dataset.OneClass && (!s.Auto || hasTarget):
		return task.Accuracy
	case metric.Ranks() && !d.validationDiffers():
		return task.LogLoss
	default:
		return metric
	}
}

// validationDiffers is false if there are validation seeds and all have the same class, or the same labels.
func (d *Data) validationDiffers() bool {
	if len(d.Validation) == 0 {
		return true
	}
	if d.Labels.Kind == dataset.OneClass {
		return slices.ContainsFunc(d.Validation, func(seed int32) bool { return d.Labels.Of(seed) != d.Labels.Of(d.Validation[0]) })
	}
	first, row := make([]float32, d.Classes), make([]float32, d.Classes)
	d.labelRow(d.Validation[0], first)
	return slices.ContainsFunc(d.Validation, func(seed int32) bool {
		d.labelRow(seed, row)
		return !slices.Equal(row, first)
	})
}

// positiveClass is the one of two that is called 1, true or yes, or else the rarer.
func (d *Data) positiveClass(name func(int) string) int {
	for class := range 2 {
		if slices.Contains([]string{"1", "true", "yes"}, strings.ToLower(name(class))) {
			return class
		}
	}
	var counts [2]int
	for id := range int32(d.TargetType().Count) {
		if class := d.Labels.Of(id); class == 0 || class == 1 {
			counts[class]++
		}
	}
	if counts[0] < counts[1] {
		return 0
	}
	return 1
}

// labelRow has a column for each of the model's outputs.
func (d *Data) labelRow(seed int32, row []float32) {
	if d.labelColumns == nil {
		d.Labels.ReadFloat32(row, int(seed))
		return
	}
	stored := make([]float32, d.Labels.Shape[1])
	d.Labels.ReadFloat32(stored, int(seed))
	clear(row)
	for column, output := range d.labelColumns {
		if output < len(row) {
			row[output] = stored[column]
		}
	}
}

// completeTask finds the units of a regression, unless an earlier run has given them, and refuses settings that do not suit the task.
func (d *Data) completeTask() error {
	if d.Labels.Kind == dataset.Values && d.units == (task.Units{}) {
		if len(d.Train) == 0 {
			return errors.New("the weights of a regression need the data.json of their run, which has the unit of their output; give the run's folder")
		}
		d.units = task.UnitsOf(d.Train, d.Labels.Value)
	}
	t := d.Task()
	if _, hasTarget := d.job.Settings().Target(); hasTarget && t.Kind() == task.Regression {
		return errors.New("--validation_acc is an accuracy, which a regression does not have; --patience and --epochs end its run")
	}
	if err := task.CheckMetric(t); err != nil {
		return err
	}
	if t.Metric().Ranks() && !d.validationDiffers() {
		return fmt.Errorf("--metric %s is not defined, as all validation seeds have the same label; choose log_loss, or other seeds", t.Metric())
	}
	return nil
}

// takeTask gives the data the kind of task, and the units, that the earlier run had.
func (s earlierData) takeTask(data *Data) error {
	was, now := cmp.Or(s.Task, task.Classes), taskKinds[data.Labels.Kind]
	if data.Labels.Data != nil && was != now {
		return s.mismatch("its task is %s, and these labels are for %s; see --task of import", was, now)
	}
	if !slices.Contains(taskKinds, was) || was == task.Regression && !(s.Units.Scale > 0) {
		return s.mismatch("its task, %.40q, is unknown or has no units", was)
	}
	if s.Dated != data.IsDated {
		return s.mismatch("only one of the two has times for %s; import the tables with the same --time_columns", s.Target)
	}
	data.Labels.Kind, data.units = dataset.LabelKind(slices.Index(taskKinds, was)), s.Units
	return nil
}

// ThinValidation keeps at most so many validation seeds. For a metric that ranks two classes, each keeps up to half of them,
// as a plain sample might have too few of a rare one.
func (d *Data) ThinValidation(most int) {
	all, ranks := d.Validation, d.metric().Ranks()
	if d.Labels.Kind != dataset.OneClass || !ranks || len(all) <= most {
		if d.Validation = task.EvenlySpread(all, most); ranks && !d.validationDiffers() {
			d.Validation = all
		}
		return
	}
	var byClass [2][]int32
	for _, seed := range d.Validation {
		byClass[d.Labels.Of(seed)] = append(byClass[d.Labels.Of(seed)], seed)
	}
	d.Validation = slices.Concat(task.EvenlySpread(byClass[0], most/2), task.EvenlySpread(byClass[1], most/2))
}
