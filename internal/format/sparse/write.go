package sparse

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/format/npy"
)

// Writer makes one table from blocks of rows, which come in order. The files do not depend on how
// the rows are cut into blocks.
type Writer struct {
	folder  string
	written details
	files   []*npy.Writer
	offsets []int64
}

// Create starts a table of so many rows in a folder. Defer Discard, and end with Commit.
func Create(folder string, rows, denseCols, sparseCols int) (*Writer, error) {
	w := &Writer{folder: folder, written: details{DenseCols: denseCols, SparseCols: sparseCols}}
	if err := w.written.checkWidth(); err != nil {
		return nil, fmt.Errorf("writing %s: %w", folder, err)
	}
	for _, p := range (details{Rows: rows, DenseCols: denseCols, Entries: npy.AnyRows}).parts() {
		file, err := npy.Create(filepath.Join(folder, p.name), p.t, p.shape...)
		if err != nil {
			w.Discard()
			return nil, err
		}
		w.files = append(w.files, file)
	}
	if _, err := w.files[1].Write(make([]byte, 8)); err != nil { // the first offset
		w.Discard()
		return nil, err
	}
	return w, nil
}

// Append writes the next rows, without a buffer. It refuses those that Check would.
func (w *Writer) Append(block *array.Sparse) error {
	rows := block.Rows()
	if rows == 0 {
		return nil
	}
	if block.DenseCols != w.written.DenseCols || block.SparseCols != w.written.SparseCols ||
		len(block.Dense) != rows*block.DenseCols || len(block.Values) != len(block.Columns) {
		return fmt.Errorf("writing %s: the rows from %d on do not have the table's shape", w.folder, w.written.Rows)
	}
	if row, err := firstBadRow(block); err != nil {
		return fmt.Errorf("writing %s, row %d: %w", w.folder, w.written.Rows+row, err)
	}
	from, to := block.Offsets[0], block.Offsets[rows]
	w.offsets = w.offsets[:0]
	for _, offset := range block.Offsets[1:] {
		w.offsets = append(w.offsets, offset-from+int64(w.written.Entries))
	}
	for i, bytes := range [][]byte{
		hostmem.As[byte](block.Dense), hostmem.As[byte](w.offsets),
		hostmem.As[byte](block.Columns[from:to]), hostmem.As[byte](block.Values[from:to]),
	} {
		if _, err := w.files[i].Write(bytes); err != nil {
			return err
		}
	}
	w.written.Rows, w.written.Entries = w.written.Rows+rows, w.written.Entries+int(to-from)
	return nil
}

// Commit checks that all rows were written, and makes the table durable. The manifest comes last.
func (w *Writer) Commit() error {
	defer w.Discard()
	path := filepath.Join(w.folder, manifest.Name)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, file := range w.files {
		if err := file.Commit(); err != nil {
			return err
		}
	}
	return manifest.Write(path, manifest.Manifest[details]{Format: format, Version: version, Details: w.written})
}

// Discard removes the unfinished files. After Commit it does nothing.
func (w *Writer) Discard() {
	for _, file := range w.files {
		file.Discard()
	}
}

// Save writes a table that is held in memory.
func Save(folder string, rows *array.Sparse) error {
	w, err := Create(folder, rows.Rows(), rows.DenseCols, rows.SparseCols)
	if err != nil {
		return err
	}
	defer w.Discard()
	if err := w.Append(rows); err != nil {
		return err
	}
	return w.Commit()
}
