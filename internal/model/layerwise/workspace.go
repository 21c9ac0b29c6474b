package layerwise

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/base/radix"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/device"
)

// limits bound the work that is done in one go.
type limits struct {
	// tileRows is the most input rows of a tile: one for each node, and one for each edge.
	tileRows int
	// hubEdges is the most edges of one relation that a node may have in a tile.
	hubEdges int
	// reserve is the memory that tables leave to the tiles.
	reserve int
}

func defaultLimits(o Options) limits {
	rowBytes := 4 * o.Model.Hidden
	for _, t := range o.Model.Schema.Types {
		if !t.Sparse || !o.Device.Info().ReadsSparse {
			rowBytes = max(rowBytes, 4*t.Width)
		}
	}
	rows := min(1<<16, 256<<20/rowBytes)
	if !o.Device.Info().Synchronous {
		rows *= 4 // each tile waits for the device
	}
	return limits{tileRows: max(rows, 64), hubEdges: min(1<<12, max(rows/16, 4)), reserve: 3*rows*rowBytes + 64<<20}
}

// workspace holds the layers' tables, and the memory of the step at hand: a tile, or a piece of a hub.
type workspace struct {
	Options
	limits
	arena, staging *device.Arena
	tables         []*table
	bar            *progress.Bar
	firstFile      sync.Once
	// relationsInto is by node type.
	relationsInto [][]int
	// batch is the tile at hand.
	batch device.Batch

	// counting is 0, 1, 2 and so on, as long as any list of a tile.
	counting device.Ints
	lasting  *device.Arena
	// For distinct.
	sorter          radix.Sorter
	keys, spareKeys []uint64
	unique, places  []int32
}

func newWorkspace(o Options, limits limits) *workspace {
	w := &workspace{
		Options: o, limits: limits, arena: device.NewArena(o.Device, o.Queue, device.Local),
		staging: device.NewArena(o.Device, o.Queue, device.Pinned), lasting: device.NewArena(o.Device, o.Queue, device.Local),
	}
	types := len(o.Model.Schema.Types)
	w.batch.Nodes, w.batch.Features, w.batch.Blocks = make([]device.Nodes, types), make([]device.Matrix, types), make([]device.Block, len(o.Edges))
	w.relationsInto = make([][]int, types)
	mostEdges := 0 // of one node in a tile
	for r, relation := range o.Model.Schema.Relations {
		w.relationsInto[relation.Dst] = append(w.relationsInto[relation.Dst], r)
		edges := o.Edges[r].EdgeCount()
		if patch := o.Edges[r].Patch; patch != nil {
			edges += len(patch.Sources)
		}
		mostEdges += min(limits.hubEdges, edges)
	}
	numbers := make([]int32, max(limits.tileRows, 1+mostEdges))
	for i := range numbers {
		numbers[i] = int32(i)
	}
	w.counting = w.lasting.Ints(len(numbers))
	o.Queue.Transfer(w.counting.Buffer(), w.upload(numbers).Buffer())
	return w
}

func (w *workspace) close() {
	_ = w.Queue.Sync() // whoever gave the work reports its error
	w.freeTables(len(w.tables))
	w.arena.Close()
	w.staging.Close()
	w.lasting.Close()
}

// freeTables frees the oldest so many, which no unfinished work may use.
func (w *workspace) freeTables(count int) {
	for _, t := range w.tables[:count] {
		t.opened.Run()
	}
	w.tables = slices.Delete(w.tables, 0, count)
}

// begin waits for the last step, and takes its memory back.
func (w *workspace) begin() error {
	err := w.Queue.Sync()
	w.arena.Reset()
	w.staging.Reset()
	return err
}

// stage returns pinned memory for the host to fill, or nothing if there is none: the queue has then failed.
func (w *workspace) stage(bytes int) []byte {
	staged := w.staging.Alloc(bytes)
	if staged.Ptr == nil {
		return nil
	}
	return staged.Bytes()
}

// deliver brings what stage gave to the device.
func (w *workspace) deliver(staged []byte) device.Buffer {
	return w.arena.Mirror(device.HostBuffer(staged))
}

func (w *workspace) upload(list []int32) device.Ints {
	staged := w.stage(4 * len(list))
	copy(staged, hostmem.As[byte](list))
	return device.Ints{Ptr: w.deliver(staged).Ptr, Len: len(list)}
}

func (w *workspace) uploadRows(values []float32, rows, cols int) device.Matrix {
	staged, local := w.stage(4*len(values)), w.arena.Matrix(dtype.Float32, rows, cols)
	copy(staged, hostmem.As[byte](values))
	w.Queue.Copy(local, device.HostBuffer(staged).Matrix(dtype.Float32, rows, cols))
	return local
}

// download waits for a matrix, and returns its values in C order.
func (w *workspace) download(m device.Matrix) ([]float32, error) {
	staged := w.stage(4 * m.Rows * m.Cols)
	w.Queue.Copy(device.HostBuffer(staged).Matrix(dtype.Float32, m.Rows, m.Cols), m)
	return hostmem.As[float32](staged), w.Queue.Sync()
}

// distinct returns each of the rows once, in ascending order, and every row's place among them.
// Rows that must be copied are so read once, and in the order in which a disk has them.
func (w *workspace) distinct(rows []int32) (unique []int32, places device.Ints) {
	placeBits, allRows := bits.Len(uint(len(rows))), int32(0)
	w.keys, w.spareKeys = reuse.Resized(w.keys, len(rows)), reuse.Resized(w.spareKeys, len(rows))
	for i, row := range rows {
		w.keys[i] = uint64(row)<<placeBits | uint64(i)
		allRows |= row
	}
	sorted, _ := w.sorter.Sort(w.keys, w.spareKeys, 0, placeBits+bits.Len32(uint32(allRows)))
	w.unique, w.places = w.unique[:0], reuse.Resized(w.places, len(rows))
	for i, key := range sorted {
		if i == 0 || key>>placeBits != sorted[i-1]>>placeBits {
			w.unique = append(w.unique, int32(key>>placeBits))
		}
		w.places[key&(1<<placeBits-1)] = int32(len(w.unique) - 1)
	}
	return w.unique, w.upload(w.places)
}
