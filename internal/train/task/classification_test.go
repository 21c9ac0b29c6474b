package task_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/train/task"
)

func TestBestClassesAreTheHeadOfAStableSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		logits := rapid.SliceOfN(rapid.SampledFrom([]float32{-80, -1, 0, 0.5, 2, 90}), 1, 40).Draw(t, "logits")
		top := rapid.IntRange(1, 50).Draw(t, "top")
		order, total := make([]int, len(logits)), 0.0
		for class, logit := range logits {
			order[class] = class
			total += math.Exp(float64(logit))
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
		same := func(got task.Choice, want int) bool {
			return got.Class == want && math.Abs(got.Score-math.Exp(float64(logits[want]))/total) < 1e-9
		}
		if got := (task.Classification{}).Decode(logits, top); !slices.EqualFunc(got, order[:min(top, len(order))], same) {
			t.Fatalf("got %v, want the classes %v", got, order)
		}
	})
}
