package predict

import (
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/feature"
)

// shuffle is a gatherer on the host that gives each node of one type some features of another node, its donor.
// The donors are a permutation of the type's nodes that is computed for each row, so no table is copied.
type shuffle struct {
	feature.Gatherer
	queue           device.Queue
	nodeType, nodes int
	// moved tells, for each feature, whether it comes from the donor.
	moved []bool
	key   philox.Key
}

func (s *shuffle) Gather(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) error {
	ids := nodes[s.nodeType].IDs
	if err := s.Gatherer.Gather(rows, nodes, arena); err != nil || ids.Len == 0 {
		return err
	}
	donors, donated := make([]device.Nodes, len(nodes)), make([]device.Matrix, len(rows))
	donors[s.nodeType].IDs = arena.Ints(ids.Len)
	if err := s.queue.Sync(); err != nil {
		return err
	}
	for i, id := range ids.Values() {
		donors[s.nodeType].IDs.Values()[i] = int32(s.key.Permute(int(id), s.nodes))
	}
	if err := s.Gatherer.Gather(donated, donors, arena); err != nil {
		return err
	}
	if own := rows[s.nodeType]; own.Sparse == nil {
		rows[s.nodeType] = s.mixDense(own, donated[s.nodeType], arena)
	} else {
		rows[s.nodeType] = s.mixSparse(own, donated[s.nodeType], arena)
	}
	return s.queue.Sync()
}

// mixDense relies on a column's dense features standing together.
func (s *shuffle) mixDense(own, donated device.Matrix, arena *device.Arena) device.Matrix {
	from := slices.Index(s.moved[:own.Cols], true)
	to := from
	for to >= 0 && to < own.Cols && s.moved[to] {
		to++
	}
	mixed := arena.Matrix(dtype.Float32, own.Rows, own.Cols)
	s.queue.Copy(mixed, own)
	if from < to {
		s.queue.Copy(mixed.Columns(from, to), donated.Columns(from, to))
	}
	return mixed
}

func (s *shuffle) mixSparse(own, donated device.Matrix, arena *device.Arena) device.Matrix {
	mixed := &device.SparseRows{Dense: s.mixDense(own.DensePart(), donated.DensePart(), arena)}
	most := 0
	for i := range own.Rows {
		kept, _ := own.Entries(i)
		taken, _ := donated.Entries(i)
		most += len(kept) + len(taken)
	}
	order, offsets, allColumns, allValues := arena.Ints(own.Rows), arena.Alloc(8*(own.Rows+1)), arena.Ints(most), arena.Alloc(4*most)
	if s.queue.Sync() != nil {
		return own
	}
	mixed.Offsets = append(hostmem.As[int64](offsets.Bytes())[:0], 0)
	mixed.Columns, mixed.Values = allColumns.Values()[:0], hostmem.As[float32](allValues.Bytes())[:0]
	moved := s.moved[mixed.Dense.Cols:]
	add := func(from *device.Matrix, row int, wanted bool) {
		columns, values := from.Entries(row)
		for i, column := range columns {
			if moved[column] == wanted {
				mixed.Columns, mixed.Values = append(mixed.Columns, column), append(mixed.Values, values[i])
			}
		}
	}
	for i := range own.Rows {
		add(&own, i, false)
		add(&donated, i, true)
		mixed.Offsets, order.Values()[i] = append(mixed.Offsets, int64(len(mixed.Columns))), int32(i)
	}
	return mixed.Take(order, own.Cols)
}
