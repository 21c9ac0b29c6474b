package dataset

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

const (
	paperFeatures  = "paper/node_feat.npy"
	authorFeatures = "author/node_feat.npy"
	paperLabels    = "paper/node_label.npy"
	cites          = "paper__cites__paper/edge_index.npy"
	writtenBy      = "paper__written_by__author/edge_index.npy"
	topic          = "paper__topic__fos/edge_index.npy"
)

// folder is a data set that a test may change.
type folder struct {
	*testing.T
	Options
	warnings []string
	// keepsDirection has compress add the directed relations.
	keepsDirection bool
}

func folderAt(t *testing.T, path string) *folder {
	f := &folder{T: t, Options: Options{Path: path, Name: "mini", AddReverse: true, Threads: 3}}
	f.Warn = func(message string) { f.warnings = append(f.warnings, message) }
	return f
}

func copyOfMini(t *testing.T) *folder { return folderAt(t, testkit.CopyGolden(t)) }

func (f *folder) path(name string) string { return filepath.Join(Folder(f.Path, f.Name), name) }

func (f *folder) glob(pattern string) []string {
	return testkit.Must(fs.Glob(os.DirFS(f.path("")), pattern))
}

func (f *folder) remove(patterns ...string) {
	for _, pattern := range patterns {
		for _, name := range f.glob(pattern) {
			testkit.Must(0, os.RemoveAll(f.path(name)))
		}
	}
}

func (f *folder) renameTo(name string) {
	testkit.Must(0, os.Rename(filepath.Join(f.Path, f.Name), filepath.Join(f.Path, name)))
	f.Name = name
}

func (f *folder) bytes(name string) []byte { return testkit.Must(os.ReadFile(f.path(name))) }

func (f *folder) write(name string, data []byte) {
	testkit.Must(0, os.MkdirAll(filepath.Dir(f.path(name)), 0o777))
	testkit.Must(0, os.WriteFile(f.path(name), data, 0o666))
}

func values(a array.Array) []float32 {
	all := make([]float32, a.Len())
	a.ReadFloat32(all, 0)
	return all
}

// load returns a file's values in C order, and its shape.
func (f *folder) load(name string) ([]float32, []int) {
	a := testkit.Must(npy.Open(f.path(name)))
	defer a.Close()
	return values(a), a.Shape
}

func encode(t dtype.Type, all []float32, scale float32) []byte {
	data := make([]byte, len(all)*t.Size())
	if t.IsFloat() {
		dtype.Encode(data, all, t, scale)
		return data
	}
	for i, value := range all {
		copy(data[i*t.Size():][:t.Size()], hostmem.As[byte]([]int64{int64(value)}))
	}
	return data
}

func (f *folder) save(name string, t dtype.Type, all []float32, shape ...int) {
	if len(shape) == 0 {
		shape = []int{len(all)}
	}
	f.write(name, append(npy.Header(t, shape...), encode(t, all, 1)...))
}

func (f *folder) retype(name string, t dtype.Type) {
	all, shape := f.load(name)
	f.save(name, t, all, shape...)
}

func (f *folder) set(name string, t dtype.Type, index int, value float32) {
	all, shape := f.load(name)
	all[index] = value
	f.save(name, t, all, shape...)
}

// transpose saves a matrix's transpose. With fortran, it does so as numpy.save(a.T) does: in place.
func (f *folder) transpose(name string, fortran bool) {
	a := testkit.Must(npy.Open(f.path(name)))
	header, data := string(npy.Header(a.Type, a.Shape[1], a.Shape[0])), encode(a.Type, values(a.Transposed()), 1)
	if fortran {
		header, data = strings.Replace(header, "False", "True ", 1), slices.Clone(a.Data)
	}
	a.Close()
	f.write(name, append([]byte(header), data...))
}

func (f *folder) stripHeader(name string) {
	all, _ := f.load(name)
	f.write(name, hostmem.As[byte](all))
}

func (f *folder) open() *Dataset {
	f.Helper()
	d, err := Open(f.Context(), f.Options)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(d.Close)
	return d
}

func (f *folder) requireRefused(want ...string) {
	f.Helper()
	d, err := Open(f.Context(), f.Options)
	if err == nil {
		d.Close()
		f.Fatalf("it opened; want an error with %q", want)
	}
	for _, part := range want {
		if !strings.Contains(err.Error(), part) {
			f.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func (f *folder) requireWarning(want string) {
	f.Helper()
	if !strings.Contains(strings.Join(f.warnings, "\n"), want) {
		f.Errorf("no warning has %q: %q", want, f.warnings)
	}
}

// edge is destination and source.
type edge [2]int32

func edgesOf(csc graph.CSC, destinations int) (edges []edge) {
	for dst := range int32(destinations) {
		for from, to := csc.Edges(dst); from < to; from++ {
			edges = append(edges, edge{dst, csc.Source(from)})
		}
	}
	return edges
}

func (d *Dataset) allEdges() map[string][]edge {
	edges := map[string][]edge{}
	for r, relation := range d.Schema.Relations {
		edges[d.Schema.RelationName(r, "__")] = edgesOf(d.Edges[r], d.Schema.Types[relation.Dst].Count)
	}
	return edges
}

// content is all that a run sees.
func (d *Dataset) content() map[string]any {
	content := map[string]any{"schema": d.Schema, "edges": d.allEdges(), "classes": d.Classes, "train": d.Train, "validation": d.Validation}
	for t, table := range d.Features {
		content["features of "+d.Schema.Types[t].Name] = values(table)
	}
	var labels []int32
	for _, seed := range slices.Concat(d.Train, d.Validation) {
		labels = append(labels, d.Labels.Of(seed))
	}
	content["labels"] = labels
	return content
}

// requireMini requires that the folder opens as the golden graph does, but for features if those were rounded.
func (f *folder) requireMini() *Dataset {
	f.Helper()
	d := f.open()
	got := d.content()
	for key, want := range folderAt(f.T, testkit.Golden()).open().content() {
		rounded := strings.HasPrefix(key, "features") && d.Features[0].Type.Size() < 4
		if !rounded && !reflect.DeepEqual(got[key], want) {
			f.Errorf("%s differ from the golden graph's", key)
		}
	}
	return d
}

func (f *folder) compress(layout Layout) (written int, err error) {
	inv, err := Inspect(f.Options)
	if err != nil {
		return 0, err
	}
	defer inv.Close()
	if f.keepsDirection {
		_, _, err := inv.AddDirected(f.Context())
		testkit.Check(f.T, err)
	}
	err = inv.WriteGraph(layout, func(relation int, indptr, indices string) (func() error, error) {
		written++
		list := testkit.Must(inv.EdgeList(f.Context(), relation))
		if layout == CSR {
			list = list.Reversed()
		}
		csc, release, err := BuildCSC(f.Context(), list, 2)
		testkit.Must(0, err)
		return func() error {
			defer release()
			return errors.Join(npy.Save(indptr, dtype.Int64, csc.Offsets), npy.Save(indices, dtype.Int32, csc.Sources))
		}, nil
	})
	return written, err
}

func (f *folder) convert(t dtype.Type) error {
	const scale = 0.25
	inv := testkit.Must(Inspect(f.Options))
	defer inv.Close()
	for nodeType := range inv.Schema.Types {
		err := inv.WriteFeatures(nodeType, t, func(source array.Array, path string) (float32, error) {
			return scale, npy.Save(path, t, encode(t, values(source), scale), source.Shape...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
