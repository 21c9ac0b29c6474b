package simd

import (
	"math/rand/v2"
	"testing"
)

func randomValues(random *rand.Rand, n int, whole bool) []float32 {
	list := make([]float32, n)
	for i := range list {
		list[i] = 16*random.Float32() - 8
		if whole {
			list[i] = float32(int(list[i]))
		}
	}
	return list
}

// Small whole numbers make every order of a sum exact; others show that all the assembly keeps one order.
func TestEveryProductKernelGivesTheSameSums(t *testing.T) {
	t.Logf("the best kernels are %v", Best)
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 240 {
		exact := trial%2 == 0
		values := func(n int) []float32 { return randomValues(random, n, exact) }
		rows, cols := 1+random.IntN(TileRows), TileCols*(1+random.IntN(13))
		tile := Tile{
			Depth: []int{1, 3, 15, 16, 17, 47, 128, 256}[random.IntN(8)], StepA: []int{1, TileRows, TileCols}[random.IntN(3)],
			Cols: cols, Add: random.IntN(2) == 0,
		}
		depth, stride := tile.Depth, cols+1
		a, b, before := values(TileRows*depth*tile.StepA), values(cols/TileCols*Floats.PanelSize(depth)), values(1+TileRows*stride)
		far := make([]uintptr, random.IntN(20))

		multiply := func(kernels *Kernels) []float32 {
			c := append([]float32(nil), before...)
			for i := range TileRows {
				tile.A[i], tile.C[i] = &a[i*depth*tile.StepA], &c[1+i*stride]
			}
			tile.B = &b[0]
			kernels.Multiply(Floats, &tile, rows, far)
			return c
		}
		want, sets := multiply(Sets[min(1, len(Sets)-1)]), Sets[1:]
		if exact {
			want, sets = append([]float32(nil), before...), Sets
			for element := range rows * cols {
				i, j := element/cols, element%cols
				if !tile.Add {
					want[1+i*stride+j] = 0
				}
				for k := range depth {
					want[1+i*stride+j] += a[(i*depth+k)*tile.StepA] * b[j/TileCols*Floats.PanelSize(depth)+k*TileCols+j%TileCols]
				}
			}
		}
		for _, kernels := range sets {
			for i, got := range multiply(kernels) {
				if got != want[i] {
					t.Fatalf("%v, %d × %d × %d: element %d is %v, not %v", kernels, rows, cols, depth, i, got, want[i])
				}
			}
		}
	}
}
