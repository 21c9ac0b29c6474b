package simd

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// bfloat16Near draws a number within 2^spread of 2^exponent; now and then it is subnormal, or a zero.
func bfloat16Near(random *rand.Rand, exponent, spread int) uint32 {
	biased := min(254, max(0, 127+exponent+random.IntN(2*spread+1)-spread))
	if random.IntN(50) == 0 {
		biased = 0
	}
	return random.Uint32()&0x807F | uint32(biased)<<7
}

// sameNumber takes all NaNs for one.
func sameNumber(x, y float32) bool {
	return math.Float32bits(x) == math.Float32bits(y) || math.IsNaN(float64(x)) && math.IsNaN(float64(y))
}

func TestEveryKernelMultipliesPairsAsThePortableModelDoes(t *testing.T) {
	t.Logf("the processor has VDPBF16PS: %t", Best.HasBFloat16())
	random := rand.New(rand.NewPCG(3, 4))
	for trial := range 600 {
		// Products near 2^-126 and 2^127 underflow and overflow.
		exponent, spread := []int{0, 0, -63, -64, 62}[trial%5], []int{0, 2, 12}[trial%3]
		pairs := func(n int) []float32 {
			list := make([]float32, n)
			for i := range list {
				list[i] = math.Float32frombits(bfloat16Near(random, exponent, spread)<<16 | bfloat16Near(random, exponent, spread))
			}
			return list
		}
		rows, cols, depth := 1+random.IntN(TileRows), TileCols*(1+random.IntN(9)), []int{1, 2, 3, 16, 17, 47}[random.IntN(6)]
		tile := Tile{Depth: depth, StepA: []int{1, TileCols}[random.IntN(2)], Cols: cols, Add: random.IntN(2) == 0}
		a, b, before := pairs(TileRows*depth*tile.StepA), pairs(cols/TileCols*Pairs.PanelSize(depth)), pairs(TileRows*(cols+1))
		var want []float32
		for _, kernels := range Sets {
			c := slices.Clone(before)
			for i := range TileRows {
				tile.A[i], tile.C[i] = &a[i*depth*tile.StepA], &c[i*(cols+1)]
			}
			tile.B = &b[0]
			kernels.Multiply(Pairs, &tile, rows, make([]uintptr, trial%7))
			if want == nil {
				want = c
			}
			for i := range c {
				if !sameNumber(c[i], want[i]) {
					t.Fatalf("%v, trial %d, %d × %d × %d: element %d is %x, not %x", kernels, trial, rows, cols, depth, i, c[i], want[i])
				}
			}
		}
	}
}

func TestTheModelRoundsEachSumOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	exactly := func(bits uint32) *big.Float { return big.NewFloat(float64(math.Float32frombits(flushed(bits)))) }
	for range 20000 {
		sum := flushed(bfloat16Near(random, 0, 30)<<16 | random.Uint32N(1<<16))
		a, b := bfloat16Near(random, 0, 15)<<16, bfloat16Near(random, 0, 15)<<16
		want, _ := new(big.Float).SetPrec(24).Add(exactly(sum), new(big.Float).Mul(exactly(a), exactly(b))).Float32()
		if got := addProduct(math.Float32frombits(sum), a, b); !sameNumber(got, want) {
			t.Fatalf("%#x + %#x · %#x is %x, not %x", sum, a, b, got, want)
		}
	}
}

func TestEveryKernelRoundsToTheNearestEven(t *testing.T) {
	known := map[uint32]uint16{
		0x3F808000: 0x3F80, 0x3F818000: 0x3F82, 0x3F808001: 0x3F81, 0xBF807FFF: 0xBF80, // ties, and either side of one
		0x7F7FFFFF: 0x7F80, 0xFF800000: 0xFF80, 0x7F800001: 0x7FC0, 0x807FFFFF: 0x8000, // overflow, -Inf, NaN, a subnormal
	}
	for bits, want := range known {
		if got := rounded(math.Float32frombits(bits)); got != want {
			t.Errorf("%#x becomes %#x, not %#x", bits, got, want)
		}
	}
	var values []float32
	for high := range uint32(1 << 16) {
		for _, low := range []uint32{0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF} {
			values = append(values, math.Float32frombits(high<<16|low))
		}
	}
	values = values[1:] // leaves a part of a vector
	halves := make([]uint16, len(values))
	Best.Round(halves, values)
	for i, x := range values {
		if halves[i] != rounded(x) {
			t.Fatalf("%#x becomes %#x, not %#x", math.Float32bits(x), halves[i], rounded(x))
		}
	}
}

func TestSpreadingHalvesIsSpreadingTheirValues(t *testing.T) {
	if !Best.SpreadsHalves(2, TileCols) {
		t.Skip("the processor lacks AVX-512")
	}
	random := rand.New(rand.NewPCG(7, 8))
	for range 50 {
		count, pieces := 2+2*random.IntN(4), 1+random.IntN(5)
		var halves []*uint16
		var values []*float32
		for range count {
			narrow, wide := make([]uint16, pieces*TileCols), make([]float32, pieces*TileCols)
			for i := range narrow {
				narrow[i] = rounded(float32(random.NormFloat64()))
				wide[i] = math.Float32frombits(uint32(narrow[i]) << 16)
			}
			halves, values = append(halves, &narrow[0]), append(values, &wide[0])
		}
		stride := Pairs.PanelSize(count / 2)
		got, want := make([]float32, pieces*stride), make([]float32, pieces*stride)
		Best.SpreadHalves(got, stride, halves, pieces*TileCols)
		Portable.SpreadPairs(want, stride, values, pieces*TileCols)
		if !slices.Equal(got, want) {
			t.Fatalf("%d rows of %d pieces differ", count, pieces)
		}
	}
}
