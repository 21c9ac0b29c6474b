package model

import (
	"errors"
	"math"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
)

// Adam is the optimiser of one model, which frees its buffers too.
type Adam struct {
	// Mean and Variance are in the model's layout.
	Mean, Variance device.Buffer
	// Steps counts the updates so far.
	Steps int

	model          *Model
	rate           float64
	decay, penalty float64
}

// NewAdam returns a fresh optimiser.
func NewAdam(m *Model, rate float64) (*Adam, error) {
	a := &Adam{model: m, rate: rate}
	return a, errors.Join(m.allocFlat(&a.Mean, dtype.Float32), m.allocFlat(&a.Variance, dtype.Float32))
}

// SetRate changes the learning rate of the steps from now on.
func (a *Adam) SetRate(rate float64) { a.rate = rate }

// SetDecay makes each step first shrink every parameter by the rate times decay, as PyTorch's AdamW does.
func (a *Adam) SetDecay(decay float64) error {
	a.decay = decay
	return nil
}

// SetPenalty makes each step first add that share of every parameter to its gradient, as PyTorch's Adam does with weight_decay.
func (a *Adam) SetPenalty(penalty float64) error {
	a.penalty = penalty
	return nil
}

// Step updates the weights from the gradients. Without decay or a penalty, a weight whose gradient has always been zero stays.
func (a *Adam) Step() {
	a.Steps++
	m, t := a.model, float64(a.Steps)
	m.q.Adam(device.AdamStep{
		Parameters: m.Weights, Gradients: m.Gradients, Mean: a.Mean, Variance: a.Variance,
		StepSize:   float32(a.rate / (1 - math.Pow(device.Beta1, t))),
		Correction: float32(1 / math.Sqrt(1-math.Pow(device.Beta2, t))),
		Penalty:    float32(a.penalty), Decay: a.rate * a.decay,
	})
	m.weightsChanged()
}
