package devicetest

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/model/oracle"
)

// planned is a device whose Plan can be overruled.
type planned struct {
	device.Device
	plan func(device.Convolution) device.Plan
}

func (p *planned) Plan(c device.Convolution) device.Plan { return p.plan(c) }

func always(plan device.Plan) func(device.Convolution) device.Plan {
	return func(device.Convolution) device.Plan { return plan }
}

// outcome holds what a step computes, by name: "logits", "loss", "evaluated logits" and each parameter's gradient.
type outcome map[string][]float64

// variant is how a check's model differs from the benchmark's.
type variant int

const (
	usualModel variant = iota
	sparseFeatures
	pointwiseLoss
)

func checkModel(t *trial, kind *model.Kind, heads int, v variant) error {
	p, tables := t.randomGraph()
	if v == sparseFeatures {
		t.thinOut(&p, tables)
	}
	p.Heads, p.Layers, p.Classes = heads, oneOf(t, 1, 2, 3, 3), oneOf(t, 2, 7, 19)
	p.Hidden = max(heads, 1) * oneOf(t, 3, 8, 16)
	if t.large {
		p.Hidden = max(heads, 1) * 32
	}
	for range p.Seeds {
		p.Labels = append(p.Labels, t.IntN(p.Classes))
	}
	var targets device.Matrix
	if v == pointwiseLoss {
		p.Classes = oneOf(t, 1, p.Classes)
		targets = t.randomTargets(&p)
	}
	p.SelfConnection = oneOf(t, false, true)
	config := model.Config{
		Schema: p.Schema, Target: p.Target, Classes: p.Classes, Hidden: p.Hidden, Layers: p.Layers, Heads: heads,
		Dropout: oneOf[float32](t, 0, 0.2, 0.5), Kind: kind, SelfConnection: p.SelfConnection,
	}
	t.note("%d layers, %d hidden, %d heads, dropout %g, self-connection %t, seeds %v of type%d",
		p.Layers, p.Hidden, heads, config.Dropout, p.SelfConnection, p.Seeds, p.Target)
	key := philox.Key(t.Uint64())
	p.Dropout = func(layer, nodeType, id, column int) float64 {
		return indicator(kept(key.Sub(layer, nodeType), config.Dropout, int32(id), column)) / (1 - float64(config.Dropout))
	}

	batch, err := t.placeBatch(p, tables)
	if err != nil {
		return err
	}
	batch.Targets = targets
	d := &planned{Device: t.Device}
	m, err := model.New(d, t.queue, config)
	if err != nil {
		return err
	}
	defer m.Close()
	p.Parameters, err = t.randomWeights(m)
	if err != nil {
		return err
	}
	want, err := t.solve(p)
	if err != nil {
		return err
	}

	for _, order := range []struct {
		name string
		plan func(device.Convolution) device.Plan
	}{
		{"projecting first", always(device.Plan{})},
		{"aggregating first", always(device.Plan{AggregateFirst: true, Tile: 1000})},
		{"aggregating first in tiles", always(device.Plan{AggregateFirst: true, Tile: oneOf(t, 3, 7)})},
		{"in the device's own order", t.Device.Plan},
	} {
		d.plan = order.plan
		got, err := t.step(m, batch, p.Loss, key)
		err = cmp.Or(err, want.compare(got))
		if err != nil {
			return fmt.Errorf("%s: %w", order.name, err)
		}
	}
	return nil
}

// randomWeights leaves no bias 0, which would hide one that reaches the wrong nodes.
func (t *trial) randomWeights(m *model.Model) (map[string][]float64, error) {
	named, parameters := m.Named(make([]float32, m.Len)), map[string][]float64{}
	for name, tensor := range sorted(named) {
		spread := 1 / math.Sqrt(float64(tensor.Shape[len(tensor.Shape)-1]))
		for i := range tensor.Values {
			tensor.Values[i] = float32(spread * t.normal())
		}
		parameters[name] = widened(tensor.Values)
	}
	flat, err := m.Flat(named)
	if err != nil {
		return nil, err
	}
	return parameters, m.SetWeights(flat)
}

func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, name := range slices.Sorted(maps.Keys(m)) {
			if !yield(name, m[name]) {
				return
			}
		}
	}
}

func widened(values []float32) []float64 {
	wide := make([]float64, len(values))
	for i, value := range values {
		wide[i] = float64(value)
	}
	return wide
}

// step evaluates, and then trains, in memory that the steps before it have used.
func (t *trial) step(m *model.Model, batch *device.Batch, loss oracle.Loss, dropout philox.Key) (outcome, error) {
	forward := func(pass model.Pass) (logits device.Matrix, copied device.Buffer) {
		logits = m.Forward(batch, pass)
		copied = t.scratch.Alloc(4 * logits.Rows * logits.Cols)
		t.queue.Copy(copied.Matrix(logits.Type, logits.Rows, logits.Cols), logits)
		return logits, copied
	}
	_, evaluated := forward(model.Pass{})
	logits, trained := forward(model.Pass{Training: true, Dropout: dropout})
	totals := t.scratch.Alloc(8)
	if weight := 1 / float32(max(logits.Rows, 1)); loss == oracle.CrossEntropy {
		m.Loss(logits, weight, totals)
	} else {
		m.PointwiseLoss(pointwiseLosses[loss], logits, weight, totals)
	}
	m.Backward(func(int) {})

	results, err := t.download(evaluated, trained, totals.Slice(0, 4), m.Gradients)
	if err != nil {
		return nil, err
	}
	if _, err := t.Results.Write(slices.Concat(results...)); err != nil {
		return nil, err
	}
	values := func(i int) []float32 { return hostmem.As[float32](results[i]) }
	got := outcome{"evaluated logits": widened(values(0)), "logits": widened(values(1)), "loss": widened(values(2))}
	for name, gradient := range m.Named(values(3)) {
		got[name] = widened(gradient.Values)
	}
	return got, nil
}

// solution is the oracle's outcome, with the distance from it that each part is allowed.
type solution struct {
	outcome
	slack map[string]float64
}

func (t *trial) solve(p oracle.Problem) (solution, error) {
	solving.Lock()
	defer solving.Unlock()
	tolerance := 2*epsilon + 16*t.operandRounding()
	evaluation, below, above := p, p, p
	evaluation.Dropout, below.Kink, above.Kink = nil, -tolerance/4, tolerance/4
	var solved []oracle.Solution
	for _, problem := range []oracle.Problem{p, evaluation, below, above} {
		s, err := oracle.Solve(problem)
		if err != nil {
			return solution{}, fmt.Errorf("the oracle: %w", err)
		}
		solved = append(solved, s)
	}

	exact := solved[0]
	want := solution{outcome{"logits": exact.Logits, "evaluated logits": solved[1].Logits, "loss": {exact.Loss}}, map[string]float64{}}
	for name, values := range want.outcome {
		want.slack[name] = tolerance * (floats.Norm(values, 2) + 0.1)
	}
	all := 0.0
	for _, gradient := range sorted(exact.Gradients) {
		all = math.Hypot(all, floats.Norm(gradient, 2))
	}
	for name, gradient := range exact.Gradients {
		// Some gradients, as those of att_dst, are the small remainder of a cancellation.
		want.outcome[name], want.slack[name] = gradient, tolerance*(floats.Norm(gradient, 2)+all/10)
		for _, shifted := range solved[2:] {
			want.slack[name] += 2 * floats.Distance(gradient, shifted.Gradients[name], 2)
		}
	}
	return want, nil
}

// compare holds a parameter that the oracle has no gradient for to exactly 0.
func (s solution) compare(got outcome) error {
	for name, values := range sorted(got) {
		want, reached := s.outcome[name]
		if !reached {
			want = make([]float64, len(values))
		}
		if len(values) != len(want) {
			return fmt.Errorf("%s has %d values, not %d", name, len(values), len(want))
		}
		if distance := floats.Distance(values, want, 2); !(distance <= s.slack[name]) {
			return fmt.Errorf("%s is %.3g away from the oracle's, whose norm is %.3g; %.3g is allowed",
				name, distance, floats.Norm(want, 2), s.slack[name])
		}
	}
	return nil
}

// solving lets devices be checked side by side: gorgonia makes no promise about its global pools.
var solving sync.Mutex
