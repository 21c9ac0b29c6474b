package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/npy"
)

// Format is a kind of file, under DGL's name for it.
type Format string

// The formats.
const (
	CSV     Format = "csv"
	NumPy   Format = "numpy"
	Parquet Format = "parquet"
)

// Reader reads files that hold a matrix of numbers, without column names to go by.
type Reader struct {
	Format Format
	// Delimiter separates the fields of CSV. A space or a tab stands for any run of white space. Without one,
	// the numbers are ids, and any comma, semicolon or white space separates them.
	Delimiter string
	// Pairs says that a row is two ids. A NumPy array may then be shaped [2, N], and the fields of CSV are
	// separated as without a Delimiter, and by it too.
	Pairs bool
	// Columns picks Parquet's columns by name. The default is all but a pandas index.
	Columns []string
	// BlockValues is the most numbers in a block, unless one row has more.
	BlockValues int
	// Threads and Memory are as in Options.
	Threads, Memory int
}

// Block is a matrix of consecutive rows. It is valid until the function that receives it returns.
// A number that is absent reads as NaN, and true and false as 1 and 0.
type Block struct {
	array.Array
	// Half is set if the file holds 16-bit floats.
	Half bool

	// first and lines are as a Batch's firstLine and lines.
	first int
	lines []int32
}

// Rows is the number of rows, and is never 0.
func (b Block) Rows() int { return b.Shape[0] }

// Width is the numbers in a row.
func (b Block) Width() int { return b.Shape[1] }

// Where names the place of one of the block's rows, for a message.
func (b Block) Where(row int) string {
	return (&Batch{Path: b.Path, firstLine: b.first, lines: b.lines}).Where(row)
}

// Read hands visit the blocks of a file, in order, until it returns an error or Stop. All have the same width.
func (r Reader) Read(path string, visit func(Block) error) (err error) {
	f := file{path: path, options: Options{Threads: r.Threads, Memory: r.Memory}}
	switch r.Format {
	case NumPy:
		err = r.readNumPy(path, visit)
	case CSV:
		err = r.readCSV(f, visit)
	default:
		err = r.readParquet(f, visit)
	}
	if errors.Is(err, Stop) {
		return nil
	}
	return err
}

// visitBlocks cuts a batch's values, which are in row order, into blocks.
func (r Reader) visitBlocks(b *Batch, values []float64, half bool, visit func(Block) error) error {
	width := len(values) / b.Rows
	for from, step := 0, r.blockRows(width); from < b.Rows; from += step {
		to := min(from+step, b.Rows)
		block := Block{Array: array.Of(dtype.Float64, values[from*width:to*width], to-from, width), Half: half, first: b.firstLine + from}
		if block.Path = b.Path; len(b.lines) > 0 {
			block.first, block.lines = b.firstLine, b.lines[from:to]
		}
		if err := visit(block); err != nil {
			return err
		}
	}
	return nil
}

var swappedEnds = regexp.MustCompile(`(?i)^(dst|dest|destination|target|to)(_?id)?,(src|source|from)(_?id)?$`)

func (r Reader) checkEnds(where string, names []string) error {
	if r.Pairs && swappedEnds.MatchString(strings.Join(names, ",")) {
		return fmt.Errorf("%s: the heading puts the destination first, but an edge is read as source, then destination; swap the columns", where)
	}
	return nil
}

// readParquet takes a column for each number of a row, or one column of lists.
func (r Reader) readParquet(f file, visit func(Block) error) error {
	p, err := openParquetPart(context.Background(), f)
	if err != nil || p.rows == 0 {
		return err
	}
	source, err := join(f.path, []*part{p}, f.options)
	if err != nil {
		return err
	}
	columns, err := r.pickColumns(source)
	if err != nil {
		return err
	}
	half := !slices.ContainsFunc(columns, func(at int) bool { return source.Fields[at].Bits != 16 })
	width := 0
	return Scan(context.Background(), source, columns, inRowOrder, func(b *Batch, values *[]float64) error {
		if width = cmp.Or(width, len(*values)/b.Rows); len(*values) != width*b.Rows {
			return ragged(b, 0)
		}
		return r.visitBlocks(b, *values, half, visit)
	})
}

func (r Reader) pickColumns(source *Source) (columns []int, err error) {
	for _, name := range r.Columns {
		at := slices.Index(source.Names(), name)
		if at < 0 {
			return nil, fmt.Errorf("%s has no column %q", source.Path, name)
		}
		columns = append(columns, at)
	}
	for at, f := range source.Fields {
		if r.Columns == nil && !f.Index {
			columns = append(columns, at)
		}
	}
	if len(columns) == 0 {
		return nil, fmt.Errorf("%s has no columns", source.Path)
	}
	var names []string
	for _, at := range columns {
		f := source.Fields[at]
		if f.Kind == Time || f.Kind == List && (len(columns) > 1 || f.Item == Time) {
			return nil, notNumbers(source.Path, f)
		}
		names = append(names, f.Name)
	}
	return columns, r.checkEnds(source.Path, names)
}

func notNumbers(where string, f Field) error {
	return fmt.Errorf("%s: the column %q (%s) cannot be read; save columns of numbers, or a single column of lists of them", where, f.Name, f.Kind)
}

func ragged(b *Batch, row int) error {
	return fmt.Errorf("%s: the lists differ in length or are empty; give every row the same number of values", b.Where(row))
}

// inRowOrder makes a matrix of a batch.
func inRowOrder(b *Batch, values *[]float64) error {
	columns := b.Columns
	if lists := &columns[0]; lists.Kind == List {
		for row, span := range lists.Spans {
			if length := span.End - span.Start; length == 0 || length != lists.Spans[0].End {
				return ragged(b, row)
			}
		}
		if lists.Spans[0].End > MaxWidth {
			return tooWide(b.Path)
		}
		columns = []Column{*lists.Items}
	}
	*values = reuse.Resized(*values, len(columns)*columns[0].Len())
	var buffer []float64
	for i := range columns {
		numbers, bad := columns[i].Numbers(&buffer)
		if bad >= 0 {
			return fmt.Errorf("%s: %.40q is not a number; save columns of numbers, or a single column of lists of them",
				b.Where(bad*b.Rows/len(numbers)), columns[i].Text(bad))
		}
		matrix := (*values)[i:]
		for row, number := range numbers {
			matrix[row*len(columns)] = number
		}
	}
	return nil
}

func (r Reader) blockRows(width int) int { return max(1, r.BlockValues/width) }

func (r Reader) readNumPy(path string, visit func(Block) error) error {
	a, err := npy.Open(path)
	if err != nil {
		return err
	}
	defer a.Close()
	switch {
	case a.Len() == 0:
		return nil
	case len(a.Shape) == 1, len(a.Shape) > 2 && a.Contiguous():
		a.Shape = []int{a.Shape[0], a.Len() / a.Shape[0]}
		a.Strides = array.RowMajor(a.Shape)
	case len(a.Shape) != 2:
		return fmt.Errorf("%s has the shape %v; save it as a matrix, with a row for each node or edge", path, a.Shape)
	case r.Pairs && a.Shape[0] == 2 && a.Shape[1] != 2:
		a = a.Transposed()
	}
	if a.Shape[1] > MaxWidth {
		return tooWide(path)
	}
	step := r.blockRows(a.Shape[1])
	for first := 0; first < a.Shape[0]; first += step {
		rows := a.Slice(first, min(first+step, a.Shape[0]))
		if err := visit(Block{Array: rows, Half: a.Type == dtype.Float16, first: first}); err != nil {
			return err
		}
		rows.Release()
	}
	return nil
}
