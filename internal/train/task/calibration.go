package task

import (
	"math"
	"slices"
)

// Calibration replaces each logit x by Scale·x + Shift, where Shift is nil or has a value for each output.
// It is folded into the model's linear head, so saved weights give calibrated probabilities by themselves.
type Calibration struct {
	Scale float64
	Shift []float64
}

// Apply changes a head's weights and biases.
func (c Calibration) Apply(weights, biases []float32) {
	for i, weight := range weights {
		weights[i] = float32(c.Scale * float64(weight))
	}
	for i, bias := range biases {
		shift := 0.0
		if c.Shift != nil {
			shift = c.Shift[i]
		}
		biases[i] = float32(c.Scale*float64(bias) + shift)
	}
}

// CalibrationSeeds is how many seeds are worth calibrating on: more would change little.
func CalibrationSeeds(t Task) int { return min(20_000, max(1<<20/t.Outputs(), 1000)) }

// The range of a scale. It is positive, so the order of the answers stays.
const leastScale, mostScale = 1.0 / 64, 64

// Calibrate is Platt scaling for two classes, and temperature scaling for more.
func (c Classification) Calibrate(seeds []int32, logits []float32) Calibration {
	if c.Classes != 2 {
		return Calibration{Scale: c.fitScale(seeds, logits)}
	}
	guesses := make([]guess, len(seeds))
	for i, seed := range seeds {
		guesses[i] = guess{logits[2*i+1] - logits[2*i], c.Label(seed) == 1}
	}
	scale, shift := platt(guesses, c.By)
	return Calibration{scale, []float64{0, shift}}
}

// fitScale minimises the cross-entropy, as if one more seed had each class in equal shares.
// That keeps the scale finite where every answer is right.
func (c Classification) fitScale(seeds []int32, logits []float32) float64 {
	smoothing := 1 / float64(len(seeds)+1)
	return findRoot(leastScale, mostScale, 1, func(scale float64) (slope, curvature float64) {
		for i, seed := range seeds {
			row := logits[i*c.Classes:][:c.Classes]
			highest := slices.Max(row)
			var total, first, second, sum float64
			for _, logit := range row {
				x := float64(logit - highest)
				weight := math.Exp(scale * x)
				total, first, second, sum = total+weight, first+weight*x, second+weight*x*x, sum+x
			}
			mean := first / total
			slope += mean - (1-smoothing)*float64(row[c.Label(seed)]-highest) - smoothing*sum/float64(c.Classes)
			curvature += second/total - mean*mean
		}
		return slope, curvature
	})
}

// Calibrate is Platt scaling, the same for all labels.
func (l Labelling) Calibrate(seeds []int32, logits []float32) Calibration {
	scale, shift := platt(l.guesses(seeds, logits), l.By)
	return Calibration{scale, slices.Repeat([]float64{shift}, l.Labels)}
}

// platt fits a logistic regression on the logits, with Platt's smoothed targets. A shift changes which answers are
// given, so there is none if the metric depends on those.
func platt(guesses []guess, metric Metric) (scale, shift float64) {
	var positives float64
	for _, g := range guesses {
		positives += indicator(g.isTrue)
	}
	high, low := (positives+1)/(positives+2), 1/(float64(len(guesses))-positives+2)
	// derivatives are those of the loss: the first by the scale and the shift, and the second by both.
	derivatives := func(scale, shift float64) (byScale, byShift, scales, mixed, shifts float64) {
		for _, g := range guesses {
			x := float64(g.logit)
			p := sigmoid(scale*x + shift)
			excess, weight := p-low-(high-low)*indicator(g.isTrue), p*(1-p)
			byScale, byShift = byScale+excess*x, byShift+excess
			scales, mixed, shifts = scales+weight*x*x, mixed+weight*x, shifts+weight
		}
		return byScale, byShift, scales, mixed, shifts
	}
	mayShift := metric.Ranks() || metric == LogLoss
	scale = findRoot(leastScale, mostScale, 1, func(scale float64) (slope, curvature float64) {
		if mayShift {
			const mostShift = 1e4
			shift = findRoot(-mostShift, mostShift, shift, func(shift float64) (float64, float64) {
				_, byShift, _, _, shifts := derivatives(scale, shift)
				return byShift, shifts
			})
		}
		byScale, _, scales, mixed, shifts := derivatives(scale, shift)
		if mayShift {
			scales -= mixed * mixed / shifts
		}
		return byScale, scales
	})
	return scale, shift
}

// findRoot returns where an increasing function is 0, or the nearer end of the range. It takes Newton's steps, and
// halves the range when one would leave it. The last call of f is at the result.
func findRoot(low, high, x float64, f func(float64) (value, slope float64)) float64 {
	const mostSteps, tolerance = 60, 1e-6
	for step := 1; ; step++ {
		value, slope := f(x)
		if value > 0 {
			high = x
		} else {
			low = x
		}
		next := x - value/slope
		if !(next >= low && next <= high) {
			next = (low + high) / 2
		}
		if value == 0 || math.Abs(next-x) < tolerance || step == mostSteps {
			return x
		}
		x = next
	}
}
