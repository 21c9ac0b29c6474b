package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// quadProduct is rows·weightsᵀ, added to before, by one set of kernels.
func quadProduct(k *Kernels, rows, weights [][]float32, before []float32) []float32 {
	n, cols, c := len(rows[0]), len(weights), slices.Clone(before)
	quads := make([][]float32, len(rows))
	for i, row := range rows {
		quads[i] = make([]float32, (n/QuadBlock+1)*QuadStride)
		k.Quantize(quads[i], row)
	}
	for from := 0; from < n; from += QuadBlock {
		to := min(n, from+QuadBlock)
		tile := Tile{Depth: QuadDepth(to - from), StepA: 1, Cols: cols, Add: true}
		size := Quads.PanelSize(tile.Depth)
		panels := make([]float32, cols/TileCols*size)
		for j, column := range weights {
			k.QuantizeColumn(panels[j/TileCols*size:], j%TileCols, column[from:to])
		}
		tile.B = &panels[0]
		for i := range rows {
			tile.A[i], tile.C[i] = &quads[i][from/QuadBlock*QuadStride], &c[i*cols]
		}
		k.Multiply(Quads, &tile, len(rows), make([]uintptr, n%5))
	}
	return c
}

func TestEveryKernelMultipliesQuadsAsThePortableModelDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	draws := []func() float32{
		func() float32 { return float32(random.NormFloat64()) },
		func() float32 { return float32(random.ExpFloat64()) * 1e6 },
		func() float32 { return -random.Float32() * 1e-6 },
		func() float32 { return float32(random.IntN(511)-255) / 2 }, // ties
		func() float32 { return 1 },                                 // the largest sums
		func() float32 { return -1 },
		func() float32 { return 0 },
	}
	for trial := range 3 * len(draws) * len(draws) {
		n, cols := []int{1, 16, 47, 256, 300, 768}[random.IntN(6)], TileCols*(1+random.IntN(9))
		matrix := func(count int, draw func() float32) (rows [][]float32) {
			for range count {
				row := make([]float32, n)
				for i := range row {
					row[i] = draw()
				}
				rows = append(rows, row)
			}
			return rows
		}
		rows, weights := matrix(1+random.IntN(TileRows), draws[trial%len(draws)]), matrix(cols, draws[trial/len(draws)%len(draws)])
		before := randomValues(random, TileRows*cols, true)
		for _, set := range Sets[1:] {
			// The model's codes are unsigned, which shifts the zero and changes no sum.
			model := &Kernels{codes: codes{largestWeight: set.codes.largestWeight}}
			if !slices.Equal(quadProduct(set, rows, weights, before), quadProduct(model, rows, weights, before)) {
				t.Fatalf("%v differs in trial %d, %d × %d × %d", set, trial, len(rows), cols, n)
			}
		}
	}
}

func TestQuantizingHidesNoInfinityOrNaN(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	for _, set := range Sets {
		for _, bits := range []uint32{0x7F800000, 0xFF800000, 0x7FC00000, 0xFFC00000} {
			for operand := range 2 {
				both := [2][]float32{randomValues(random, 64, false), randomValues(random, 64, false)}
				both[operand][random.IntN(64)] = math.Float32frombits(bits)
				sum := float64(quadProduct(set, both[:1], slices.Repeat(both[1:], TileCols), make([]float32, TileCols))[0])
				if !math.IsNaN(sum) && !math.IsInf(sum, 0) {
					t.Errorf("%v: %#x in operand %d gives %v", set, bits, operand, sum)
				}
			}
		}
	}
}
