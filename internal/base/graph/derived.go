package graph

import (
	"math"
	"slices"
)

// Derived says which features follow from the graph. They come before a node's stored features: first its
// neighbour count in each relation that leads to it, in the schema's order, and then its age.
// Weights depend on these formulas, so they are part of the stored format.
type Derived struct{ Counts, Ages bool }

// AgeColumns is how many features describe an age.
const AgeColumns = 6

// Columns is the number of a type's derived features.
func (d Derived) Columns(s Schema, nodeType int) (columns int) {
	for _, r := range s.Relations {
		if d.Counts && r.Dst == nodeType {
			columns++
		}
	}
	if d.Ages {
		columns += AgeColumns
	}
	return columns
}

// Widen returns the schema that a model sees.
func (d Derived) Widen(s Schema) Schema {
	s.Types = slices.Clone(s.Types)
	for t := range s.Types {
		s.Types[t].Width += d.Columns(s, t)
	}
	return s
}

// CountFeature is the feature of so many neighbours.
func CountFeature(neighbours int64) float32 { return float32(math.Log1p(float64(neighbours)) / 2) }

// AgeFeatures describes how long before a seed's time something happened: by the logarithm of the days, and
// by five numbers that fall from 1 to 0, and are a half after 3 hours, 1 day, 8, 64 and 512 days.
// Without a time, all are 0.
func AgeFeatures(features []float32, time, seedTime int64) {
	if time == NoTime {
		clear(features[:AgeColumns])
		return
	}
	const day = 24 * 3600 * 1e6
	days := float64(uint64(seedTime-time)) / day
	features[0] = float32(math.Log1p(days) / 4)
	for i, half := 1, 0.125; i < AgeColumns; i, half = i+1, half*8 {
		features[i] = float32(half / (half + days))
	}
}
