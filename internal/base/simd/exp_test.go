package simd

import (
	"math"
	"testing"
)

func TestExpIsWithinTwoUnitsInTheLastPlace(t *testing.T) {
	for _, kernels := range Sets {
		inputs := make([]float32, 1<<16)
		for i := range inputs {
			inputs[i] = leastExponent * float32(i) / float32(len(inputs))
		}
		results := append([]float32(nil), inputs...)
		kernels.Exp(results)
		for i, x := range inputs {
			if want := math.Exp(float64(x)); math.Abs(float64(results[i])-want) > 0x1p-22*want {
				t.Fatalf("%v: e^%v is %v, not %v", kernels, x, results[i], want)
			}
		}

		edges := [ExpBlock]float32{0, leastExponent - 1, -math.MaxFloat32, float32(math.Inf(-1)), float32(math.NaN())}
		kernels.Exp(edges[:])
		if [4]float32(edges[:4]) != [4]float32{1, 0, 0, 0} || !math.IsNaN(float64(edges[4])) {
			t.Errorf("%v: the edge cases give %v", kernels, edges[:5])
		}
	}
}
