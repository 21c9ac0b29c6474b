package task

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/model"
)

// Estimation gives each node a number.
type Estimation struct {
	Value func(seed int32) float64
	Units Units
	By    Metric
}

// Units say what a model's output means: the value is Centre + Scale × output. So one learning rate suits values of any size.
type Units struct {
	Centre float64 `json:"centre"`
	Scale  float64 `json:"scale"`
}

// UnitsOf returns the median of the seeds' values, and their mean distance from it.
func UnitsOf(seeds []int32, value func(int32) float64) Units {
	median, distance := spread(valuesOf(EvenlySpread(seeds, 1<<20), value))
	return Units{median, cmp.Or(distance, 1)}
}

func valuesOf(seeds []int32, value func(int32) float64) []float64 {
	values := make([]float64, len(seeds))
	for i, seed := range seeds {
		values[i] = value(seed)
	}
	return values
}

// spread sorts the values, and returns their median and their mean distance from it.
func spread(values []float64) (median, distance float64) {
	slices.Sort(values)
	median = values[len(values)/2]
	for _, value := range values {
		distance += math.Abs(value-median) / float64(len(values))
	}
	return median, distance
}

// Kind implements Task.
func (Estimation) Kind() Kind { return Regression }

// Outputs is one number.
func (Estimation) Outputs() int { return 1 }

// SetTargets gives each seed its value in the model's Units.
func (e Estimation) SetTargets(o *loader.Options) {
	o.Outputs = 1
	o.Target = func(seed int32, row []float32) { row[0] = float32((e.Value(seed) - e.Units.Centre) / e.Units.Scale) }
}

// Loss follows the metric: the squared error for RMSE, and otherwise the absolute one.
func (e Estimation) Loss(m *model.Model, outputs device.Matrix, weight float32, totals device.Buffer) {
	kind := device.AbsoluteError
	if e.By == RMSE {
		kind = device.SquaredError
	}
	m.PointwiseLoss(kind, outputs, weight, totals)
}

// Metric implements Task.
func (e Estimation) Metric() Metric { return e.By }

// Decode returns the value.
func (e Estimation) Decode(outputs []float32, _ int) []Choice {
	return []Choice{{Value: e.decode(outputs[0])}}
}

func (e Estimation) decode(output float32) float64 {
	return e.Units.Centre + e.Units.Scale*float64(output)
}

// Calibrate changes nothing, as there are no probabilities.
func (Estimation) Calibrate([]int32, []float32) Calibration { return Calibration{Scale: 1} }

// NewTally keeps every output.
func (e Estimation) NewTally() *Tally { return &Tally{Width: 1, scorer: e} }

func (Estimation) record(records []float32, _ int32, outputs []float32) []float32 {
	return append(records, outputs[0])
}

func (e Estimation) score(t *Tally, all bool) *Scores {
	const mostResiduals = 300
	s := &Scores{Task: Regression, Metric: e.By, Seeds: len(t.Seeds)}
	values, errors := valuesOf(t.Seeds, e.Value), make([]float64, s.Seeds)
	var squares float64
	for i, value := range values {
		predicted := e.decode(t.Records[i])
		errors[i] = math.Abs(value - predicted)
		squares += errors[i] * errors[i]
		if all && i%((s.Seeds+mostResiduals-1)/mostResiduals) == 0 {
			s.Curves.Residuals.add(predicted, value-predicted)
		}
	}
	s.MAE, s.RMSE = new(stat.Mean(errors, nil)), new(math.Sqrt(squares/float64(s.Seeds)))
	if !all {
		return s
	}
	_, distance := spread(values)
	s.Baseline = Metrics{MAE: &distance, RMSE: new(0.0)}
	if s.Seeds > 1 {
		*s.Baseline.RMSE = stat.PopStdDev(values, nil)
	}
	slices.Sort(errors)
	for step := 1; step < curveSteps; step++ {
		s.Curves.Errors.add(stat.Quantile(float64(step)/curveSteps, stat.Empirical, errors, nil), float64(step)/curveSteps)
	}
	return s
}
