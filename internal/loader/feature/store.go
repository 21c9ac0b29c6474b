package feature

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/dataset/convert"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
)

// Options say what to load, and for whom.
type Options struct {
	// Tables are by node type.
	Tables []Table
	// Devices are this process's, all of one kind. They share one copy of each table.
	Devices []device.Device
	Memory  tier.Memory
	// Type is Float32, Float16 or Float8. With 0, rows stay as they are stored if devices can read that,
	// and otherwise become Float32.
	Type    dtype.Type
	Threads int
	// Plan is of a request that the tables were added to. Without one, they are planned for alone.
	Plan *tier.Plan
	// Share, if set, returns every machine's magnitudes of each table for this one's, so that the parts of a
	// table get one scale. It is called once if Type is Float8, and otherwise not at all.
	Share func(own []convert.Magnitudes) ([][]convert.Magnitudes, error)
	// Messages takes the line that says where the tables are, warnings and progress. It may be nil.
	Messages io.Writer
}

// Store holds the feature tables of one process, each row in one place.
type Store struct {
	tables  []*table
	devices []device.Device
	threads int
}

// table is a stored table and the place that its rows are gathered from.
type table struct {
	source *convert.Reader
	convert.Format
	// tier holds all the rows, but for the first inGPU of a table that is pinned.
	tier  tier.Memory
	inGPU int
	// cached says that a table on disk is read through its maps.
	cached bool
	// stride is the bytes from one loaded row to the next.
	stride int
	// shards are the rows on each device, and onHost those in the region or a mapped file.
	// A table that is read from disk has neither.
	shards  []device.Matrix
	onHost  device.Matrix
	buffers []device.Buffer
	region  *tier.Region
	// sparse is nil for a dense table.
	sparse *device.SparseRows
}

// Load places each table and reads it there.
func Load(ctx context.Context, options Options) (*Store, error) {
	room, err := tier.Measure(options.Devices)
	if err != nil {
		return nil, err
	}
	return loadWithin(ctx, options, room)
}

func loadWithin(ctx context.Context, options Options, room tier.Room) (_ *Store, err error) {
	if options.Plan == nil {
		request := tier.NewRequest(options.Devices)
		request.Room = room
		options.AddTo(&request)
		options.Plan, err = request.Plan()
		if err != nil {
			return nil, err
		}
	}
	s := &Store{devices: options.Devices, threads: parallel.Threads(options.Threads)}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	messages := cmp.Or(options.Messages, io.Discard)
	for _, stored := range options.Tables {
		source, err := convert.Open(stored, convert.Scattered)
		if err != nil {
			return nil, err
		}
		format := source.FormatFor(options.Type)
		s.tables = append(s.tables, &table{source: source, Format: format, stride: strideOf(format, s.devices[0]), sparse: sparseRows(stored)})
	}
	fmt.Fprintln(messages, s.place(options.Plan))
	s.warnOfConversion(messages)
	if options.Type == dtype.Float8 {
		if err := s.chooseScales(ctx, options, messages); err != nil {
			return nil, err
		}
	}
	if err := s.load(ctx, options.Plan.Stock, options.Memory == tier.Auto, messages); err != nil {
		return nil, err
	}
	return s, nil
}

func strideOf(format convert.Format, d device.Device) int {
	return Stride(format, !d.Info().ReadsPackedRows)
}

// Stride is the bytes from one loaded row to the next. For a GPU, rows are padded to the units that it fetches.
func Stride(format convert.Format, forGPU bool) int {
	if !forGPU {
		return format.RowBytes()
	}
	return (format.RowBytes() + 15) / 16 * 16
}

func (t *table) bytes() int { return t.source.Rows * t.stride }

// inPlace views some rows of a table that lies in one piece.
func (t *table) inPlace(rows device.Ints) device.Matrix {
	switch {
	case t.isSparse():
		return t.sparse.Take(rows, t.Cols)
	case t.tier == tier.GPU:
		return t.shards[0].Take(rows)
	default:
		return t.onHost.Take(rows)
	}
}

func (t *table) fetched() device.Table { return device.Table{Shards: t.shards, Pinned: t.onHost} }

// readsDisk says that each row is a read of a file.
func (t *table) readsDisk() bool { return t.tier == tier.Disk && !t.cached || t.isSparse() }

// checked is how the table is loaded.
func (t *table) checked() convert.Delivery {
	return convert.Delivery{Format: t.Format, Stride: t.stride, Scan: true}
}

// view returns so many of the table's rows at the start of a buffer.
func (t *table) view(memory device.Buffer, rows int) device.Matrix {
	m := memory.Matrix(t.Type, rows, t.Cols)
	m.Stride, m.Scale = t.stride/t.Type.Size(), t.Scale
	return m
}

func (s *Store) onHost() bool { return s.devices[0].Info().SharesHostMemory }

func (s *Store) warnOfConversion(messages io.Writer) {
	for _, t := range s.tables {
		if !t.source.StoredAs(t.Format) && t.source.Draw == nil {
			stored, remedy := t.source.Chunks[0].Type, "rgat compress-graph converts them once, beforehand"
			if stored.Size() < t.Type.Size() {
				remedy = "they keep the precision in which they are stored"
			}
			logging.To(messages).Warnf("converting features from %v to %v is inside the timed region; %s", stored, t.Type, remedy)
			return
		}
	}
}

// Format returns what a node type's rows are.
func (s *Store) Format(nodeType int) convert.Format { return s.tables[nodeType].Format }

// Memory returns the slowest tier that a node type's table is in.
func (s *Store) Memory(nodeType int) tier.Memory { return s.tables[nodeType].tier }

// CheckFinite returns an error that names the first of the listed rows with a NaN or an infinity.
// Loading has checked every table but those on disk.
func (s *Store) CheckFinite(nodeType int, rows []int32) error {
	t := s.tables[nodeType]
	if t.tier != tier.Disk {
		return nil
	}
	var memory convert.Scratch
	defer memory.Release()
	dst := make([]byte, t.stride)
	for _, row := range rows {
		if int(row) >= t.source.Rows { // a new row
			continue
		}
		if err := t.source.Read(dst, int(row), int(row)+1, t.checked(), &memory); err != nil {
			return err
		}
	}
	return nil
}

// Close frees the tables, once every Reader is closed and before the devices are.
func (s *Store) Close() (err error) {
	for _, t := range s.tables {
		for d, buffer := range t.buffers {
			s.devices[d].Free(buffer)
		}
		if t.region != nil {
			t.region.Close()
		}
		err = errors.Join(err, t.source.Close())
	}
	s.tables = nil
	return err
}
