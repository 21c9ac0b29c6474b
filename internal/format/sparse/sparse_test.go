package sparse

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/npy"
)

// stored is a table whose .npy files NumPy wrote from a SciPy matrix.
const stored = "../../../testdata/formats/sparse_v1"

func readAll(folder string) ([]float32, error) {
	table, err := Open(folder)
	if err != nil {
		return nil, err
	}
	defer table.Close()
	if err := Check(table); err != nil {
		return nil, err
	}
	values := make([]float32, table.Len())
	table.ReadFloat32(values, 0)
	return values, nil
}

func TestVersion1Opens(t *testing.T) {
	want := []float32{
		0.5, -1, 0, 1, 0, 0.25,
		2, 0, 0, 0, 0, 0,
		-3, 4, 7, 0, 0, 0,
	}
	if got, err := readAll(stored); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestRowsWrittenInAnyBlocksAreReadBack(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		block := &array.Sparse{DenseCols: rapid.IntRange(0, 3).Draw(t, "dense"), SparseCols: rapid.IntRange(1, 9).Draw(t, "sparse")}
		rows, width := rapid.IntRange(0, 12).Draw(t, "rows"), block.DenseCols+block.SparseCols
		w, err := Create(folder, rows, block.DenseCols, block.SparseCols)
		if err != nil {
			t.Fatal(err)
		}
		defer w.Discard()
		want, value := make([]float32, rows*width), rapid.Float32Range(-9, 9)
		for row := range rows {
			dense := rapid.SliceOfN(value, block.DenseCols, block.DenseCols).Draw(t, "numbers")
			columns := rapid.SliceOfN(rapid.Int32Range(0, int32(block.SparseCols-1)), 0, 4).Draw(t, "columns")
			values := rapid.SliceOfN(value, len(columns), len(columns)).Draw(t, "values")
			copy(want[row*width:], dense)
			for i, column := range columns {
				want[row*width+block.DenseCols+int(column)] += values[i]
			}
			block.Append(dense, columns, values)
			if row == rows-1 || rapid.Bool().Draw(t, "ends a block") {
				if err := w.Append(block); err != nil {
					t.Fatal(err)
				}
				block.Reset()
			}
		}
		if err := w.Commit(); err != nil {
			t.Fatal(err)
		}
		table, err := Open(folder)
		if err != nil {
			t.Fatal(err)
		}
		defer table.Close()
		from := rapid.IntRange(0, rows).Draw(t, "first row")
		got := make([]float32, (rows-from)*width)
		if table.Slice(from, rows).ReadFloat32(got, 0); !slices.Equal(got, want[from*width:]) {
			t.Fatalf("got %v, want %v", got, want[from*width:])
		}
	})
}

func TestDamageIsNamed(t *testing.T) {
	for want, damage := range map[string]func(folder string) error{
		"row 2: it names the sparse column 4": func(folder string) error {
			return npy.Save(filepath.Join(folder, "indices.npy"), dtype.Int32, []int32{1, 3, 4})
		},
		"row 1: its entries are 2 to 1": func(folder string) error {
			return npy.Save(filepath.Join(folder, "indptr.npy"), dtype.Int64, []int64{0, 2, 1, 3})
		},
		"row 0: column 5 is +Inf": func(folder string) error {
			return npy.Save(filepath.Join(folder, "data.npy"), dtype.Float32, []float32{1, float32(math.Inf(1)), 1})
		},
		"data.npy holds": func(folder string) error {
			return npy.Save(filepath.Join(folder, "data.npy"), dtype.Float32, []float32{1})
		},
	} {
		folder := t.TempDir()
		if err := os.CopyFS(folder, os.DirFS(stored)); err != nil {
			t.Fatal(err)
		}
		if err := damage(folder); err != nil {
			t.Fatal(err)
		}
		if _, err := readAll(folder); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestATableWithRowsMissingIsNotCommitted(t *testing.T) {
	w, err := Create(t.TempDir(), 2, 0, 3)
	if err != nil {
		t.Fatal(err)
	}
	if w.Commit() == nil {
		t.Error("no error")
	}
}
