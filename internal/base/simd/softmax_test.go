package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// A single head takes the plain loops.
func TestSoftmaxGivesEachHeadAndDestinationTheBitsThatItHasAlone(t *testing.T) {
	bothWays := func(scores, own, d []float32, l Lists) (tablesOfEdges [3][]float32, dOwn []float32) {
		scores, d, dOwn = slices.Clone(scores), slices.Clone(d), make([]float32, len(own))
		weights := make([]float32, (len(scores)+ExpBlock-1)/ExpBlock*ExpBlock)
		Best.Softmax(weights, scores, own, l, 0.2)
		Best.SoftmaxBackward(d, dOwn, scores, l, 0.2)
		return [3][]float32{weights[:len(scores)], scores, d}, dOwn
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		l := Lists{Offsets: []int32{random.Int32N(9)}, Heads: 2 + random.IntN(8)}
		for i := range 1 + random.IntN(4) {
			l.Offsets = append(l.Offsets, l.Offsets[i]+1+random.Int32N(20))
		}
		dsts := len(l.Offsets) - 1
		size := int(l.Offsets[dsts]-l.Offsets[0]) * l.Heads
		scores, own := randomValues(random, size, random.IntN(2) == 0), randomValues(random, dsts*l.Heads, true)
		scores[random.IntN(size)] = float32([]float64{0, 500, math.NaN(), math.Inf(1), math.Inf(-1)}[random.IntN(5)])
		d := randomValues(random, size, false)
		together, dOwn := bothWays(scores, own, d, l)
		l.each(0, func(i, from, to int) {
			column := func(table []float32) (values []float32) {
				for at := from; at < to; at += l.Heads {
					values = append(values, table[at])
				}
				return values
			}
			alone, ownAlone := bothWays(column(scores), own[i:i+1], column(d), Lists{[]int32{0, int32(len(column(d)))}, 1})
			for table, want := range alone {
				if got := column(together[table]); !slices.EqualFunc(got, want, sameNumber) {
					t.Fatalf("with %d heads, the scores %v give %v in table %d, want %v", l.Heads, column(scores), got, table, want)
				}
			}
			// The sign of a NaN, which stands for its slope, differs between processors.
			if !sameNumber(dOwn[i], ownAlone[0]) && !math.IsNaN(float64(alone[0][0])) {
				t.Fatalf("with %d heads, the scores %v give dOwn %v, want %v", l.Heads, column(scores), dOwn[i], ownAlone[0])
			}
		})
	}
}
