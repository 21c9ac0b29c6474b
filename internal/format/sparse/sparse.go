// Package sparse owns the stored form of a feature table with sparse columns: a folder of four .npy
// files and a manifest. In SciPy the table is hstack([dense, csr_matrix((data, indices, indptr))]).
package sparse

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/format/npy"
)

// Folder holds a node type's sparse features, in place of its node_feat.npy.
const Folder = "node_feat_sparse"

// MaxColumns bounds a table's width, since the first layer has weights for every column.
const MaxColumns = 1 << 26

const (
	format  = "rgat sparse features"
	version = 1
)

type details struct {
	Rows       int `json:"rows"`
	DenseCols  int `json:"dense_columns"`
	SparseCols int `json:"sparse_columns"`
	Entries    int `json:"entries"`
}

// part is one of the .npy files.
type part struct {
	name  string
	t     dtype.Type
	shape []int
}

func (d details) parts() []part {
	return []part{
		{"dense.npy", dtype.Float32, []int{d.Rows, d.DenseCols}},
		{"indptr.npy", dtype.Int64, []int{d.Rows + 1}},
		{"indices.npy", dtype.Int32, []int{d.Entries}},
		{"data.npy", dtype.Float32, []int{d.Entries}},
	}
}

func (d details) checkWidth() error {
	if min(d.DenseCols, d.SparseCols) < 0 || d.SparseCols > MaxColumns-d.DenseCols || d.DenseCols+d.SparseCols == 0 {
		return fmt.Errorf("it has %d dense and %d sparse columns, where 1 to %d in all are allowed", d.DenseCols, d.SparseCols, MaxColumns)
	}
	return nil
}

// Names lists the files in a table's folder.
func Names() []string {
	var names []string
	for _, p := range (details{}).parts() {
		names = append(names, p.name)
	}
	return append(names, manifest.Name)
}

// Open maps the table in a folder, and checks its headers. Check it before reading its rows.
func Open(folder string) (array.Array, error) {
	m, err := manifest.Read[details](filepath.Join(folder, manifest.Name), format, version)
	if err != nil {
		return array.Array{}, err
	}
	if err := m.Details.checkWidth(); err != nil {
		return array.Array{}, fmt.Errorf("%s is damaged: %w", folder, err)
	}
	s := &array.Sparse{DenseCols: m.Details.DenseCols, SparseCols: m.Details.SparseCols}
	for _, p := range m.Details.parts() {
		file, err := npy.Open(filepath.Join(folder, p.name))
		if err == nil {
			s.Files = append(s.Files, file)
			if file.Type != p.t || !slices.Equal(file.Shape, p.shape) || !file.Contiguous() {
				err = fmt.Errorf("%s holds %v of shape %v, but %s describes %v of shape %v in C order; import the data again",
					file.Path, file.Type, file.Shape, manifest.Name, p.t, p.shape)
			}
		}
		if err != nil {
			s.Array().Close()
			return array.Array{}, err
		}
	}
	s.Dense, s.Offsets = hostmem.As[float32](s.Files[0].Data), hostmem.As[int64](s.Files[1].Data)
	s.Columns, s.Values = hostmem.As[int32](s.Files[2].Data), hostmem.As[float32](s.Files[3].Data)
	table := s.Array()
	table.Path = folder
	return table, nil
}

// Check reads a whole table, and names the first row that points outside it or holds a NaN or an infinity.
func Check(table array.Array) error {
	if row, err := firstBadRow(table.Sparse); err != nil {
		return fmt.Errorf("%s, row %d: %w; import the data again", table.Path, row, err)
	}
	return nil
}

func firstBadRow(s *array.Sparse) (int, error) {
	notFinite := func(x float32) bool { return math.Float32bits(x)&0x7f800000 == 0x7f800000 }
	for row := range s.Rows() {
		if from, to := s.Offsets[row], s.Offsets[row+1]; from < 0 || to < from || to > int64(len(s.Columns)) {
			return row, fmt.Errorf("its entries are %d to %d, of %d", from, to, len(s.Columns))
		}
		dense, columns, values := s.Row(row)
		if column := slices.IndexFunc(dense, notFinite); column >= 0 {
			return row, fmt.Errorf("column %d is %v", column, dense[column])
		}
		for i, column := range columns {
			if uint(column) >= uint(s.SparseCols) {
				return row, fmt.Errorf("it names the sparse column %d, of %d", column, s.SparseCols)
			}
			if notFinite(values[i]) {
				return row, fmt.Errorf("column %d is %v", s.DenseCols+int(column), values[i])
			}
		}
	}
	return 0, nil
}
