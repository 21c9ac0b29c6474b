package task

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Tally keeps what a task's metrics need of each seed's outputs.
type Tally struct {
	Seeds []int32
	// Records has Width values for each seed. The tallies of several ranks are joined by joining both lists.
	Records []float32
	Width   int
	scorer  scorer
}

// scorer is the part of a task behind a Tally.
type scorer interface {
	Metric() Metric
	// record appends what is kept of a seed's outputs.
	record(records []float32, seed int32, outputs []float32) []float32
	// score may leave out the curves, and costly metrics other than the task's own, unless all is set.
	score(t *Tally, all bool) *Scores
}

// Add takes one seed's outputs.
func (t *Tally) Add(seed int32, outputs []float32) {
	t.Seeds, t.Records = append(t.Seeds, seed), t.scorer.record(t.Records, seed, outputs)
}

// Scores has every metric. It needs at least one seed.
func (t *Tally) Scores() *Scores { return t.scorer.score(t, true) }

// Brief has the task's own metric and the accuracy, and may lack the rest.
func (t *Tally) Brief() *Scores { return t.scorer.score(t, false) }

// StandardError estimates that of the task's metric, by the jackknife over ten groups of the seeds.
func (t *Tally) StandardError() float64 {
	const groups = 10
	var scores []float64
	for group := range min(groups, len(t.Seeds)-1) {
		rest := Tally{Width: t.Width, scorer: t.scorer}
		for i, seed := range t.Seeds {
			if i%groups != group {
				rest.Seeds, rest.Records = append(rest.Seeds, seed), append(rest.Records, t.row(i)...)
			}
		}
		if score := rest.Brief().Score(); score != nil {
			scores = append(scores, *score)
		}
	}
	if len(scores) < 2 {
		return 0
	}
	return stat.PopStdDev(scores, nil) * math.Sqrt(float64(len(scores)-1))
}

func (t *Tally) row(i int) []float32 { return t.Records[i*t.Width:][:t.Width] }

// NewRawTally returns one that keeps the outputs as they are, for Calibrate. It has no scores.
func NewRawTally(t Task) *Tally { return &Tally{Width: t.Outputs(), scorer: raw{}} }

type raw struct{ scorer }

func (raw) record(records []float32, _ int32, outputs []float32) []float32 {
	return append(records, outputs...)
}

// EvenlySpread returns at most so many of the seeds, from all over the list.
func EvenlySpread(seeds []int32, most int) []int32 {
	some := slices.Clone(seeds[:min(len(seeds), most)])
	for i := range some {
		some[i] = seeds[i*len(seeds)/len(some)]
	}
	return some
}
