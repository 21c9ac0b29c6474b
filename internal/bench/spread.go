package bench

import (
	"maps"
	"slices"

	"github.com/rgat/rgat/internal/base/logging"
)

// Range holds the slowest and the fastest of a rate's repeats.
type Range struct {
	Least float64 `json:"least"`
	Most  float64 `json:"most"`
}

// measurement has one rate for each repeat.
type measurement []float64

func (m measurement) median() float64 {
	sorted := slices.Sorted(slices.Values(m))
	return (sorted[(len(m)-1)/2] + sorted[len(m)/2]) / 2
}

// record returns the median, and keeps the range under the rate's key.
func (rates *Rates) record(key string, m measurement) float64 {
	rates.Spread[key] = Range{slices.Min(m), slices.Max(m)}
	return m.median()
}

// unsteady is the ratio of the fastest repeat to the slowest above which a rate says little.
const unsteady = 1.25

func (rates *Rates) warnIfUnsteady(log *logging.Logger) {
	for _, key := range slices.Sorted(maps.Keys(rates.Spread)) {
		if r := rates.Spread[key]; r.Most > unsteady*r.Least {
			log.Warnf("%s moved from %.1f to %.1f between repeats; the machine may be busy, or --steps too few", key, r.Least, r.Most)
		}
	}
}
