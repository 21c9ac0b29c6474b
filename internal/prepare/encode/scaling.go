package encode

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Scaling brings numbers to about 1.
type Scaling struct {
	// Knee, unless it is 0, first turns x into asinh(x / Knee): linear below it, and a logarithm above.
	Knee   float64 `json:"knee,omitempty"`
	Centre float64 `json:"centre,omitempty"`
	Scale  float64 `json:"scale,omitempty"`
}

func (s Scaling) apply(value float64) float32 {
	if s.Knee > 0 {
		value = math.Asinh(value / s.Knee)
	}
	return clip((value - s.Centre) / s.Scale)
}

// clip keeps one wild cell from drowning its row.
func clip(value float64) float32 {
	const farthest = 8
	if math.Abs(value) > farthest {
		return float32(math.Copysign(farthest, value))
	}
	return float32(value)
}

// typical is the size of the number that becomes 0.
func (s Scaling) typical() float64 {
	if s.Knee > 0 {
		return math.Abs(s.Knee * math.Sinh(s.Centre))
	}
	return math.Abs(s.Centre)
}

// standardise gives sorted values a mean of 0 and a standard deviation of 1, without letting the extremes decide either.
func standardise(sorted []float64) Scaling {
	if len(sorted) == 0 {
		return Scaling{Scale: 1}
	}
	tail := len(sorted) / 200
	if inner := sorted[tail : len(sorted)-tail]; inner[0] != inner[len(inner)-1] {
		sorted = inner
	}
	if sorted[0] == sorted[len(sorted)-1] {
		return Scaling{Centre: sorted[0], Scale: 1}
	}
	mean, deviation := stat.PopMeanStdDev(sorted, nil)
	return Scaling{Centre: mean, Scale: cmp.Or(deviation, 1)}
}

// fitScaling takes the logarithm of a long tail, where that makes the values less skewed.
func fitScaling(sorted []float64) Scaling {
	const longTail = 2
	skew := math.Abs(stat.Skew(sorted, nil))
	if !(skew > longTail) {
		return standardise(sorted)
	}
	var sizes []float64
	for _, value := range sorted {
		if value != 0 {
			sizes = append(sizes, math.Abs(value))
		}
	}
	if sizes == nil {
		return standardise(sorted)
	}
	slices.Sort(sizes)
	knee := max(sizes[len(sizes)/10], 1e-30)
	logs := make([]float64, len(sorted))
	for i, value := range sorted {
		logs[i] = math.Asinh(value / knee)
	}
	if !(math.Abs(stat.Skew(logs, nil)) < 0.75*skew) {
		return standardise(sorted)
	}
	scaling := standardise(logs)
	scaling.Knee = knee
	return scaling
}
