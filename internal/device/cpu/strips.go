package cpu

import (
	"unsafe"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

// strips multiplies one strip of A after another by a packed block of B.
type strips struct {
	format simd.Format
	c      device.Matrix
	panels []float32
	tile   simd.Tile
	edge   [simd.TileRows][simd.TileCols]float32
	// upcoming are addresses that later work will read. The arithmetic hides the time that they take to fetch.
	upcoming, upcomingRoom []uintptr
}

func (w *worker) startStrips(format simd.Format, c device.Matrix, panels []float32, depth int, add bool) {
	s := &w.strips
	s.c, s.panels, s.tile.Depth, s.tile.Add, s.format = c, panels, depth, add, format
	for i := range s.tile.Near {
		s.tile.Near[i] = uintptr(unsafe.Pointer(&panels[0])) // nothing that is not there already
	}
}

// mostUpcoming is more than one product can fetch, and than a cache would keep.
const mostUpcoming = 2048

// forget drops what is upcoming.
func (s *strips) forget() { s.upcoming = s.upcomingRoom[:0] }

// farBytes is what a product of that depth, in floats or pairs, fetches from each upcoming address.
func farBytes(depth int) int { return simd.Floats.FarBytes(min(max(depth, 64), depthBlock)) }

// expect adds a row of m to what is upcoming, in pieces of span bytes.
func (s *strips) expect(m *device.Matrix, row unsafe.Pointer, span int) {
	start := uintptr(row)
	for at := 0; at < m.Cols*m.Type.Size() && len(s.upcoming) < mostUpcoming; at += span {
		s.upcoming = append(s.upcoming, start+uintptr(at))
	}
	s.upcomingRoom = s.upcoming
}

// stripRows leaves no strip below 4 rows, which could not keep both multipliers busy.
func stripRows(left int) int {
	if left > simd.TileRows && left < simd.TileRows+4 {
		return 4
	}
	return min(left, simd.TileRows)
}

// passRows reads the rows of A where they lie, be that all over a feature table.
// Each strip fetches the one after it, and the last the first of next.
func (w *worker) passRows(a device.Matrix, next *device.Matrix) {
	t := &w.strips.tile
	t.StepA = 1
	for top := 0; top < a.Rows; top += stripRows(a.Rows - top) {
		rows := stripRows(a.Rows - top)
		copy(t.A[:], w.window.readRange(&a, top, top+rows))
		ahead, first := &a, top+rows
		if first == a.Rows {
			ahead, first = next, 0
		}
		for i := range simd.TileRows {
			t.Near[i] = uintptr(ahead.Row(min(first+i, a.Rows-1)))
		}
		w.strips.multiply(w.kernels, top, rows)
	}
}

// packedColumns is a transposed A, in groups of so many columns that lie size elements apart.
type packedColumns struct {
	values      []float32
	group, size int
}

// packColumns prepares a transposed A for passColumns.
func (w *worker) packColumns(a device.Matrix) packedColumns {
	c := packedColumns{group: simd.TileRows}
	if w.pairs {
		c.group = simd.TileCols
	}
	c.size = ceilDiv(a.Rows, w.perTerm())*c.group + 16
	c.values = aligned(&w.packedA, ceilDiv(a.Cols, c.group)*c.size)
	w.spread(c.values, c.size, &a, c.group)
	return c
}

// passColumns meanwhile fetches the next block of B.
func (w *worker) passColumns(a packedColumns, next device.Matrix) {
	s := &w.strips
	s.tile.StepA = a.group
	s.forget()
	for i := range next.Rows {
		s.expect(&next, next.Row(i), farBytes(s.tile.Depth))
	}
	group, within := 0, 0
	for top := 0; top < s.c.Rows; top += stripRows(s.c.Rows - top) {
		rows := stripRows(s.c.Rows - top)
		for i := range rows {
			s.tile.A[i] = &a.values[group*a.size+within]
			within++
			if within == a.group {
				group, within = group+1, 0
			}
		}
		for i := range simd.TileRows {
			s.tile.Near[i] = uintptr(unsafe.Pointer(s.tile.A[0])) + uintptr(4*(a.size+i*s.tile.Depth))
		}
		s.multiply(w.kernels, top, rows)
	}
}

// multiply computes the strip of C that starts at row top, from the rows in tile.A.
func (s *strips) multiply(kernels *simd.Kernels, top, rows int) {
	t, whole := &s.tile, s.c.Cols/simd.TileCols
	for i := range rows {
		t.C[i] = (*float32)(s.c.Row(top + i))
	}
	t.B, t.Cols = &s.panels[0], whole*simd.TileCols
	if whole > 0 {
		s.upcoming = kernels.Multiply(s.format, t, rows, s.upcoming)
	}
	if whole*simd.TileCols == s.c.Cols {
		return
	}
	for i := range rows {
		copy(s.edge[i][:], row(&s.c, top+i)[whole*simd.TileCols:])
		t.C[i] = &s.edge[i][0]
	}
	t.B, t.Cols = &s.panels[whole*s.format.PanelSize(t.Depth)], simd.TileCols
	kernels.Multiply(s.format, t, rows, nil)
	for i := range rows {
		copy(row(&s.c, top+i)[whole*simd.TileCols:], s.edge[i][:])
	}
}

// packPanels packs a block of B, which is at most depthBlock deep.
func (w *worker) packPanels(panels []float32, b device.Matrix, transposed bool) {
	if !transposed {
		w.spread(panels, w.format().PanelSize(ceilDiv(b.Rows, w.perTerm())), &b, simd.TileCols)
		return
	}
	for from := 0; from < b.Rows; from += simd.TileCols {
		rows := b.Slice(from, min(b.Rows, from+simd.TileCols))
		if w.pairs {
			rows, _ = w.asPairs(rows, 1, 0)
		}
		for j := len(w.window.readRange(&rows, 0, rows.Rows)); j < simd.TileCols; j++ {
			w.window.rows[j] = w.window.rows[0] // its sums are never stored
		}
		w.kernels.Transpose(panels[from/simd.TileCols*w.format().PanelSize(rows.Cols):], &w.window.rows, rows.Cols)
	}
}

// spread packs m's columns in groups of the given width, which for pairs is simd.TileCols.
func (w *worker) spread(packed []float32, groupSize int, m *device.Matrix, width int) {
	for k := 0; k < m.Rows; k += simd.StreamRows {
		end := min(m.Rows, k+simd.StreamRows)
		switch {
		case !w.pairs:
			w.kernels.Spread(packed[k*width:], groupSize, w.window.readRange(m, k, end), m.Cols, width)
		case m.Type == dtype.BFloat16 && w.kernels.SpreadsHalves(end-k, m.Cols):
			var rows [simd.StreamRows]*uint16
			for i := range end - k {
				rows[i] = (*uint16)(m.Row(k + i))
			}
			w.kernels.SpreadHalves(packed[k/2*width:], groupSize, rows[:end-k], m.Cols)
		default:
			w.kernels.SpreadPairs(packed[k/2*width:], groupSize, w.window.readRange(m, k, end), m.Cols)
		}
	}
}
