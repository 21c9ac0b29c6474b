package task

import (
	"cmp"
	"math"
	"slices"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/model"
)

// Classification gives each node one of several classes.
type Classification struct {
	Classes int
	Label   func(seed int32) int32
	Name    func(class int) string
}

// Outputs are a logit for each class.
func (c Classification) Outputs() int { return c.Classes }

// Target is the seed's class.
func (c Classification) Target(seed int32) int32 { return c.Label(seed) }

// Loss is the cross-entropy of the softmax.
func (Classification) Loss(m *model.Model, logits device.Matrix, weight float32, totals device.Buffer) {
	m.Loss(logits, weight, totals)
}

// Metric is the accuracy.
func (Classification) Metric() Metric { return Metric{Name: "accuracy"} }

// Choice is a class, with its share of the softmax.
type Choice struct {
	Class int
	Score float64
}

// Decode returns up to top classes, best first, and the lower of two equal ones first.
func (Classification) Decode(logits []float32, top int) []Choice {
	top = min(top, len(logits))
	// The candidates are cut back whenever they have doubled, so a few of many classes cost one pass.
	best, worst := make([]Choice, 0, 2*top), math.Inf(-1)
	cut := func() {
		slices.SortFunc(best, func(a, b Choice) int { return cmp.Or(cmp.Compare(b.Score, a.Score), a.Class-b.Class) })
		best = best[:top]
		worst = best[top-1].Score
	}
	for class, logit := range logits {
		if len(best) < top || float64(logit) > worst {
			best = append(best, Choice{class, float64(logit)})
		}
		if len(best) == cap(best) {
			cut()
		}
	}
	cut()
	highest, total := logits[best[0].Class], 0.0
	for _, logit := range logits {
		total += math.Exp(float64(logit - highest))
	}
	for i, choice := range best {
		best[i].Score = math.Exp(float64(logits[choice.Class]-highest)) / total
	}
	return best
}
