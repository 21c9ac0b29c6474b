package convert

import (
	"errors"
	"fmt"
	"math"
	"sort"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/array"
)

// Access says how a table will be read.
type Access int

const (
	// Streaming is for a few threads that read on and on, while the system reads ahead of them.
	Streaming Access = iota
	// Scattered is for many threads at once, with single rows or whole pieces anywhere.
	Scattered
)

const (
	// streamBytes stay in a core's cache.
	streamBytes = 128 << 10
	// sector satisfies the alignment of direct reads, which may take one more at each end.
	sector = 4096
	// PieceBytes is the most to read at a time with Scattered access. With its two sectors it is one huge page.
	PieceBytes = 2<<20 - 2*sector
)

// Reader reads a table's rows in any format, for any number of threads. It reads a file rather than its
// map where it can, so that the table's pages do not count as this process's memory, and a failing disk is an error.
type Reader struct {
	Table
	Rows, Cols int

	access Access
	// ends[c] is the row after the last of chunk c.
	ends []int
	// files are by path, and lack those that are read through their maps.
	files map[string]*file
}

// Open checks a table's chunks, and opens their files.
func Open(table Table, access Access) (*Reader, error) {
	if len(table.Chunks) == 0 {
		return nil, fmt.Errorf("%s has no features; rgat import --missing_features mean|zeros makes some", table.Name)
	}
	r := &Reader{Table: table, access: access, files: map[string]*file{}}
	for c := range table.Chunks {
		if err := r.add(&table.Chunks[c]); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

func (r *Reader) add(chunk *array.Array) error {
	if len(chunk.Shape) != 2 || !chunk.Type.IsFloat() || chunk.Shape[1] == 0 {
		return fmt.Errorf("%s: the features of %s must be rows of floating numbers, not %v of shape %v",
			chunk.Path, r.Name, chunk.Type, chunk.Shape)
	}
	if len(r.ends) > 0 && chunk.Shape[1] != r.Cols {
		return fmt.Errorf("%s: the features of %s are %d wide here, but %d wide in %s",
			chunk.Path, r.Name, chunk.Shape[1], r.Cols, r.Chunks[0].Path)
	}
	r.Rows, r.Cols = r.Rows+chunk.Shape[0], chunk.Shape[1]
	r.ends = append(r.ends, r.Rows)
	if !isRunOfFile(chunk) || r.files[chunk.Path] != nil {
		return nil
	}
	opened, err := openFile(chunk.Path, r.access)
	if err == nil {
		r.files[chunk.Path] = opened
	}
	return err
}

// isRunOfFile tells whether a chunk's rows lie one after another in a file.
func isRunOfFile(chunk *array.Array) bool {
	dense := (chunk.Strides[1] == 1 || chunk.Shape[1] == 1) && (chunk.Strides[0] == chunk.Shape[1] || chunk.Shape[0] <= 1)
	return dense && chunk.Path != "" && chunk.Offset >= 0
}

// Close closes the files.
func (r *Reader) Close() (err error) {
	for _, f := range r.files {
		err = errors.Join(err, f.Close())
	}
	r.files = nil
	return err
}

// StoredRowBytes is the size of a row on disk, and StoredBytes that of the table.
func (r *Reader) StoredRowBytes() int { return r.Cols * r.Chunks[0].Type.Size() }
func (r *Reader) StoredBytes() int    { return r.Rows * r.StoredRowBytes() }

// blockRows is how many rows a pass over the table reads at a time.
func (r *Reader) blockRows() int {
	if r.access == Streaming {
		return max(1, streamBytes/r.StoredRowBytes())
	}
	return max(1, PieceBytes/r.StoredRowBytes())
}

// Scratch is one thread's memory for rows on their way. Its zero value is ready for use.
type Scratch struct {
	// sectors is outside the heap.
	sectors, stored []byte
	values          []float32
}

// Release frees the memory that the collector would not.
func (s *Scratch) Release() {
	hostmem.Free(s.sectors)
	s.sectors = nil
}

func grow[T any](buffer *[]T, n int) []T {
	if cap(*buffer) < n {
		*buffer = make([]T, n)
	}
	return (*buffer)[:n]
}

// Delivery is how Read lays rows out.
type Delivery struct {
	Format
	// Stride is the bytes from one row to the next.
	Stride int
	// Scan refuses values that are not finite. Without it, only rows that are converted or spread out are checked.
	Scan bool
}

// Read puts rows from to to-1 into dst.
func (r *Reader) Read(dst []byte, from, to int, as Delivery, memory *Scratch) error {
	encode := func(row storedRow) error { return r.encode(dst[(row.number-from)*as.Stride:], row, as.Format, memory) }
	for first := from; first < to; {
		c, end := r.chunkAt(first, to)
		var err error
		if size := as.RowBytes(); holds(&r.Chunks[c], as.Format) && (as.Stride == size || end-first == 1) {
			err = r.readAsStored(dst[(first-from)*as.Stride:][:(end-first)*size], c, first, as.Scan, memory)
		} else {
			err = r.each(first, end, memory, encode)
		}
		if err != nil {
			return err
		}
		first = end
	}
	return nil
}

// chunkAt returns the chunk that has row from, and where the rows before to end in it.
func (r *Reader) chunkAt(from, to int) (c, end int) {
	c = sort.SearchInts(r.ends, from+1)
	return c, min(to, r.ends[c])
}

// storedRow is one row of a table, in the type of its chunk.
type storedRow struct {
	chunk  *array.Array
	number int
	bytes  []byte
}

func (s storedRow) floats(memory *Scratch) []float32 {
	if s.chunk.Type == dtype.Float32 {
		return hostmem.As[float32](s.bytes)
	}
	values := grow(&memory.values, s.chunk.Shape[1])
	dtype.Decode(values, s.bytes, s.chunk.Type, s.chunk.Scale)
	return values
}

// each reads rows from to to-1 into the scratch memory, and visits them.
func (r *Reader) each(from, to int, memory *Scratch, visit func(storedRow) error) error {
	for from < to {
		c, end := r.chunkAt(from, to)
		size := r.Cols * r.Chunks[c].Type.Size()
		stored := grow(&memory.stored, (end-from)*size)
		if err := r.readAsStored(stored, c, from, false, memory); err != nil {
			return err
		}
		for ; from < end; from, stored = from+1, stored[size:] {
			if err := visit(storedRow{&r.Chunks[c], from, stored[:size]}); err != nil {
				return err
			}
		}
	}
	return nil
}

// readAsStored fills dst with the table's rows from row on, which are all in chunk c, without gaps.
func (r *Reader) readAsStored(dst []byte, c, row int, scan bool, memory *Scratch) error {
	chunk := &r.Chunks[c]
	first, size := row-(r.ends[c]-chunk.Shape[0]), chunk.Type.Size()
	rowBytes := r.Cols * size
	switch {
	case r.Draw != nil:
		r.draw(dst, chunk.Type, row, memory)
		return nil
	case chunk.Sparse != nil:
		chunk.ReadFloat32(hostmem.As[float32](dst), first)
	case isRunOfFile(chunk):
		if err := r.files[chunk.Path].read(dst, chunk.Offset+int64(first*rowBytes), memory); err != nil {
			return fmt.Errorf("%s: reading the features of %s: %w; rgat verify checks the data set", chunk.Path, r.Name, err)
		}
	case chunk.Strides[1] == 1:
		for i := range len(dst) / rowBytes {
			copy(dst[i*rowBytes:][:rowBytes], chunk.Data[(first+i)*chunk.Strides[0]*size:])
		}
	default: // a saved transpose, whose columns are the runs on disk
		for column := range r.Cols {
			for i := range len(dst) / rowBytes {
				copy(dst[i*rowBytes+column*size:][:size], chunk.Data[((first+i)*chunk.Strides[0]+column*chunk.Strides[1])*size:])
			}
		}
	}
	if !scan {
		return nil
	}
	if at := dtype.FirstNonFinite(dst, chunk.Type); at >= 0 {
		return r.unfit(storedRow{chunk, row + at/r.Cols, dst[at/r.Cols*rowBytes:]}, at%r.Cols, chunk.Type)
	}
	return nil
}

// draw fills dst with the rows from first on, of a table that is computed.
func (r *Reader) draw(dst []byte, t dtype.Type, first int, memory *Scratch) {
	rowBytes := r.Cols * t.Size()
	for i := range len(dst) / rowBytes {
		if row := dst[i*rowBytes:][:rowBytes]; t == dtype.Float32 {
			r.Draw(hostmem.As[float32](row), r.node(first+i))
		} else {
			r.Draw(grow(&memory.values, r.Cols), r.node(first+i))
			dtype.Encode(row, memory.values[:r.Cols], t, 1)
		}
	}
}

// encode puts one row at the start of dst, and refuses a value that is not finite there.
func (r *Reader) encode(dst []byte, row storedRow, as Format, memory *Scratch) error {
	dst = dst[:as.RowBytes()]
	if holds(row.chunk, as) {
		copy(dst, row.bytes)
	} else {
		dtype.Encode(dst, row.floats(memory), as.Type, as.Scale)
	}
	if column := dtype.FirstNonFinite(dst, as.Type); column >= 0 {
		return r.unfit(row, column, as.Type)
	}
	return nil
}

// unfit explains a value that is not finite in a type.
func (r *Reader) unfit(row storedRow, column int, as dtype.Type) error {
	stored := row.chunk.Type
	element, value := row.bytes[column*stored.Size():][:stored.Size()], make([]float32, 1)
	dtype.Decode(value, element, stored, row.chunk.Scale)
	switch where := r.describe(row); {
	case dtype.FirstNonFinite(element, stored) >= 0:
		return fmt.Errorf("%s holds %v in column %d; features must be finite, so repair or replace the file", where, value[0], column)
	case math.IsInf(float64(value[0]), 0):
		return fmt.Errorf("%s holds a value in column %d that overflows fp32; scale the features down", where, column)
	default:
		return fmt.Errorf("%s holds %g in column %d, which overflows %v; scale the features down, or use --feature_dtype fp32",
			where, value[0], column, as)
	}
}

func (r *Reader) describe(row storedRow) string {
	return fmt.Sprintf("%s: %s row %d", row.chunk.Path, r.Name, r.node(row.number))
}
