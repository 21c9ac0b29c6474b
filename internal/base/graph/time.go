package graph

import (
	"math"
	"slices"
)

// NoTime is the time of a node or an edge that has none. It is NumPy's NaT. Other times are microseconds since 1970.
const NoTime = math.MinInt64

// Timeline is a graph whose edges are in the order of time.
type Timeline struct {
	// SeedTimes has the time of each node of the target type.
	SeedTimes []int64
	Relations []DatedEdges
	// NewSeedTimes has those of the nodes that were added or replaced since.
	NewSeedTimes map[int32]int64
}

// SeedTime returns the time of a node of the target type.
func (t *Timeline) SeedTime(seed int32) int64 {
	if time, isNew := t.NewSeedTimes[seed]; isNew {
		return time
	}
	return t.SeedTimes[seed]
}

// DatedEdges are a relation's edges by destination, each list by time and then by source.
type DatedEdges struct {
	CSC
	// Times has, for each edge, the later of its own time and its source's. It is nil if there are none.
	Times []int64
}

// Before returns the range of dst's incoming edges that have no time, or one strictly before the given one.
func (e *DatedEdges) Before(dst int32, time int64) (from, to int64) {
	from, to = e.Edges(dst)
	if e.Times == nil {
		return from, to
	}
	earlier, _ := slices.BinarySearch(e.TimesOf(from, to), max(time, NoTime+1))
	return from, from + int64(earlier)
}

// TimesOf returns the times of a part of one destination's list, in a relation that has Times.
func (e *DatedEdges) TimesOf(from, to int64) []int64 {
	if own := int64(len(e.Times)); e.Patch != nil && from >= own {
		return e.Patch.Times[from-own : to-own]
	}
	return e.Times[from:to]
}

// Time returns an edge's time, or NoTime.
func (e *DatedEdges) Time(edge int64) int64 {
	if e.Times == nil {
		return NoTime
	}
	return e.TimesOf(edge, edge+1)[0]
}
