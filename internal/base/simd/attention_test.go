package simd

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// Small whole numbers make every order of a sum exact; others show that all the assembly keeps one order.
func TestEveryAttentionKernelGivesTheSameSums(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for trial := range 200 {
		exact := trial%2 == 0
		n, count := []int{1, 4, 7, 8, 12, 24, 64, 124, 131, 264}[random.IntN(10)], 1+random.IntN(DotRows)
		column, stride := random.IntN(3), n+random.IntN(3)
		rows := make([]*float32, count)
		for r := range rows {
			rows[r] = &randomValues(random, column+4*n, exact)[0]
		}
		vectors, before := randomValues(random, 4*stride, exact), randomValues(random, 4*max(stride, count), exact)
		c := &Combination{Rows: rows, Column: column, Weights: randomValues(random, 4*count, exact), Stride: 4, Add: random.IntN(2) == 0}

		dots := func(out []float32, first, step int) {
			for i := range 4 * count {
				out[i] = 0
				for j := range n {
					out[i] += element(rows[i/4], first+i%4*step+j) * vectors[i%4*stride+j]
				}
			}
		}
		combinations := func(out []float32, heads, stride, step int) {
			for i := range heads * n {
				sum := &out[i/n*stride+i%n]
				if !c.Add {
					*sum = 0
				}
				for r, row := range rows {
					*sum += c.Weights[4*r+i/n] * element(row, column+i/n*step+i%n)
				}
			}
		}
		for name, sums := range map[string]struct {
			plainly func(out []float32)
			kernel  func(k *Kernels, out []float32)
		}{
			"Dot4": {
				func(out []float32) { dots(out, 0, 0) },
				func(k *Kernels, out []float32) { k.Dot4(out, 4, rows, vectors, stride, n, make([]uintptr, DotRows)) },
			},
			"DotParts": {
				func(out []float32) { dots(out, column, n) },
				func(k *Kernels, out []float32) { k.DotParts(out, 4, rows, column, vectors, stride, n) },
			},
			"Combine": {
				func(out []float32) { combinations(out, 1, 0, 0) },
				func(k *Kernels, out []float32) { k.Combine(out[:n], c) },
			},
			"CombineParts": {
				func(out []float32) { combinations(out, 4, n, n) },
				func(k *Kernels, out []float32) { k.CombineParts(out, n, c) },
			},
			"Combine4": {
				func(out []float32) { combinations(out, 4, stride, 0) },
				func(k *Kernels, out []float32) { k.Combine4(out, stride, n, c) },
			},
		} {
			want, sets := slices.Clone(before), Sets
			if exact {
				sums.plainly(want)
			} else {
				sums.kernel(Sets[min(1, len(Sets)-1)], want)
				sets = Sets[1:]
			}
			for _, kernels := range sets {
				got := slices.Clone(before)
				sums.kernel(kernels, got)
				if !slices.Equal(got, want) {
					t.Fatalf("%s in %v, %d rows of %d:\n%v, not\n%v", name, kernels, count, n, got, want)
				}
			}
		}
	}
}
