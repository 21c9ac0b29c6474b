package sample

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/testkit"
)

func TestManyThreadsNumberNodesByFirstOccurrence(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct{ count, drawnBelow int }{{7, 7}, {90_000, 90_000}, {graph.MaxNodes, 50_000}, {graph.MaxNodes, graph.MaxNodes}} {
		var n numbering
		testkit.Check(t, n.reset(c.count))
		seeds := []int32{3, 0, 3}
		testkit.Check(t, n.addSeeds(seeds))
		ids, rowOf := slices.Clone(seeds), map[int32]int32{3: 0, 0: 1}
		const long = leastTogether * numberingChunk
		for _, length := range []int{long + 77, 100, 2 * long} { // one thread numbers the short list, in the same table
			drawn, want := make([]int32, length), make([]int32, length)
			for i := range drawn {
				drawn[i] = random.Int32N(int32(c.drawnBelow))
				if _, known := rowOf[drawn[i]]; !known {
					rowOf[drawn[i]], ids = int32(len(ids)), append(ids, drawn[i])
				}
				want[i] = rowOf[drawn[i]]
			}
			testkit.Check(t, n.relabel(leastTogether, drawn))
			if !slices.Equal(drawn, want) || !slices.Equal(n.ids, ids) {
				t.Fatalf("%+v: a list of %d has other rows than a map gives it", c, length)
			}
		}
		n.free()
	}
}
