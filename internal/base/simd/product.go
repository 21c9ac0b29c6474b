package simd

import "unsafe"

// A product is computed in tiles of TileRows × TileCols, from B packed in panels TileCols wide.
const (
	TileRows = 6
	TileCols = 16
)

// Format is what each 32 bits of a product's operands hold. Their products make one term of a sum.
type Format int

const (
	// Floats are float32s.
	Floats Format = iota
	// Pairs are two bfloat16s: see bfloat16.go.
	Pairs
	// Quads are four 8-bit integers: see int8.go.
	Quads
	formats
)

// PanelSize is the elements from one panel to the next. A gap of one line staggers their cache sets.
// Quads have two lines of their own instead.
func (f Format) PanelSize(depth int) int {
	if f == Quads {
		depth++
	}
	return (depth + 1) * TileCols
}

// Tile describes a row of tiles: C[i][j] = Σ_k A[i][k·StepA] · B[k][j], for k below Depth and j below
// Cols, which is a positive multiple of TileCols.
type Tile = struct {
	A, C  [TileRows]*float32
	B     *float32
	Depth int
	StepA int
	Cols  int
	// Near has addresses from which 4·Depth bytes are fetched into the cache, one for each panel in turn.
	Near [8]uintptr
	// Add adds the sums to C.
	Add bool
}

// FarBytes is how much Multiply fetches from each far address.
func (f Format) FarBytes(depth int) int {
	if f == Quads {
		return 16 * depth
	}
	return 8 * depth
}

// tiling is the kernels for tiles of one width, which is a power of 2, by their number of rows.
type tiling struct {
	cols   int
	byRows [TileRows]tileKernel
}

// Multiply computes the first so many rows of a tile. A row's bits do not depend on how many there are,
// and are the same in all assembly.
// With each panel it fetches from one of the far addresses, and it returns those that are left.
func (k *Kernels) Multiply(f Format, t *Tile, rows int, far []uintptr) []uintptr {
	if k.tilings[f] == nil {
		for row := range rows {
			for from := 0; from < t.Cols; from += TileCols / 2 {
				k.multiplyHalfRow(f, t, row, from)
			}
		}
		return nil
	}
	from := 0
	for i := range k.tilings[f] {
		tiling := &k.tilings[f][i]
		if to := t.Cols &^ (tiling.cols - 1); to > from {
			tiling.byRows[rows-1](t, far, (*float32)(unsafe.Add(unsafe.Pointer(t.B), 4*from/TileCols*f.PanelSize(t.Depth))), from, to)
			from = to
		}
	}
	return far[min(len(far), t.Cols/TileCols):]
}

// tileKernel computes columns from to to, whose first panel is at b.
type tileKernel func(t *Tile, far []uintptr, b *float32, from, to int)

func (k *Kernels) multiplyHalfRow(f Format, t *Tile, row, from int) {
	panel := unsafe.Add(unsafe.Pointer(t.B), 4*(from/TileCols*f.PanelSize(t.Depth)+from%TileCols))
	var sums [8]float32
	switch f {
	case Pairs:
		sums = sumPairProducts(t, t.A[row], panel)
	case Quads:
		sums = k.codes.sumQuadProducts(t, t.A[row], panel)
	default:
		sums = sumProducts(t, t.A[row], panel)
	}
	c := (*[8]float32)(unsafe.Add(unsafe.Pointer(t.C[row]), 4*from))
	for j, sum := range sums {
		if t.Add {
			sum += c[j]
		}
		c[j] = sum
	}
}

// sumProducts names its sums so that the compiler keeps them in registers.
func sumProducts(t *Tile, rowOfA *float32, panel unsafe.Pointer) [8]float32 {
	var s0, s1, s2, s3, s4, s5, s6, s7 float32
	for k := range t.Depth {
		a := element(rowOfA, k*t.StepA)
		b := (*[8]float32)(unsafe.Add(panel, 4*k*TileCols))
		s0, s1, s2, s3 = s0+a*b[0], s1+a*b[1], s2+a*b[2], s3+a*b[3]
		s4, s5, s6, s7 = s4+a*b[4], s5+a*b[5], s6+a*b[6], s7+a*b[7]
	}
	return [8]float32{s0, s1, s2, s3, s4, s5, s6, s7}
}

// Spread cuts rows of n elements into pieces of TileRows or TileCols, and copies piece i of row r to
// dst[i·stride+r·width:]. A short last piece is filled up with zeros.
func (k *Kernels) Spread(dst []float32, stride int, rows []*float32, n, width int) {
	done, spread := 0, k.spread6
	if width == TileCols {
		spread = k.spread16
	}
	if spread != nil {
		done = n / width
		spread(first(dst), stride, first(rows), len(rows), done)
	}
	for ; done*width < n; done++ {
		pieces := dst[done*stride:][:len(rows)*width]
		clear(pieces)
		for r, row := range rows {
			for j := range min(width, n-done*width) {
				pieces[r*width+j] = element(row, done*width+j)
			}
		}
	}
}

// Transpose makes a panel of rows that are depth long: panel[k·TileCols+j] = rows[j][k].
func (k *Kernels) Transpose(panel []float32, rows *[TileCols]*float32, depth int) {
	done := vectored(k.transpose8 != nil, depth)
	if done > 0 {
		k.transpose8(first(panel), ref((*[8]*float32)(rows[:8])), done)
		k.transpose8(ref(&panel[8]), ref((*[8]*float32)(rows[8:])), done)
	}
	for i := done; i < depth; i++ {
		for j, row := range rows {
			panel[i*TileCols+j] = element(row, i)
		}
	}
}
