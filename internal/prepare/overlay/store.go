package overlay

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/sparse"
)

// Stored rows are a folder with dataset.NewRowsFile, and with files that are named as in a data set.
// Their numbers are lines of the folder's own lists of ids.
const (
	format, version      = "rgat new rows", 1
	edgeFile, labelsFile = "edge_index.npy", "labels.npy"
)

var splitFiles = [3]string{dataset.TrainSeeds + ".npy", dataset.ValidationSeeds + ".npy", dataset.TestSeeds + ".npy"}

// Origin names the data set that stored rows join. An empty Path is the one that the rows are in.
type Origin struct {
	Path string `json:"path,omitempty"`
	Name string `json:"dataset"`
}

type details struct {
	Joins Origin `json:"joins"`
	Encoding
	// Listed has, for each node type, the number of its table's rows.
	Listed    map[string]int `json:"rows"`
	Relations []string       `json:"relations"`
}

// Write saves the rows in an empty folder.
func (r *Rows) Write(folder string, joins Origin) (err error) {
	save := func(name string, values []int64, shape ...int) {
		if err == nil && len(values) > 0 {
			err = npy.Save(filepath.Join(folder, name), dtype.Int64, values, shape...)
		}
	}
	d := details{Joins: joins, Encoding: r.Encoding, Listed: map[string]int{}}
	for _, t := range r.Types {
		if len(t.IDs) == 0 {
			continue
		}
		d.Listed[t.Name] = t.Listed
		err = cmp.Or(err, os.MkdirAll(filepath.Join(folder, t.Name), 0o777),
			atomicfile.WriteFile(filepath.Join(folder, t.Name, naming.NodeIDsFile), []byte(strings.Join(t.IDs, "\n")+"\n")))
		if save(filepath.Join(t.Name, dataset.NodeTimeFile), t.Times); err == nil && t.Features.Rows() > 0 {
			err = sparse.Save(filepath.Join(folder, t.Name, sparse.Folder), &t.Features)
		}
	}
	for _, e := range r.Relations {
		if len(e.Pairs) > 0 {
			d.Relations = append(d.Relations, e.Name)
		}
		save(filepath.Join(e.Name, edgeFile), e.Pairs, len(e.Pairs)/2, 2)
		save(filepath.Join(e.Name, dataset.EdgeTimeFile), e.Times)
	}
	for set, rows := range r.Split {
		save(splitFiles[set], rows)
	}
	if err == nil && r.Labels.Data != nil {
		err = npy.Save(filepath.Join(folder, labelsFile), r.Labels.Type, r.Labels.Data, r.Labels.Shape...)
	}
	if err != nil {
		return err
	}
	return manifest.Write(filepath.Join(folder, dataset.NewRowsFile), manifest.Manifest[details]{Format: format, Version: version, Details: d})
}

// Read loads stored rows into memory, and says which data set they join. For any other data set it returns nil.
func Read(path, name string) (*Rows, Origin, error) {
	folder := dataset.Folder(path, name)
	if !atomicfile.Exists(filepath.Join(folder, dataset.NewRowsFile)) {
		return nil, Origin{}, nil
	}
	before, _ := os.Stat(folder) // SameFile takes nil
	m, err := manifest.Read[details](filepath.Join(folder, dataset.NewRowsFile), format, version)
	if err != nil {
		return nil, Origin{}, err
	}
	rows, err := m.Details.read(folder)
	if after, _ := os.Stat(folder); !os.SameFile(before, after) {
		return nil, Origin{}, fmt.Errorf("%s was replaced while it was read; try again", folder)
	}
	if err != nil {
		return nil, Origin{}, fmt.Errorf("the new rows in %s are damaged: %w; import them again", folder, err)
	}
	return rows, Origin{cmp.Or(m.Details.Joins.Path, path), m.Details.Joins.Name}, nil
}

func (d details) read(folder string) (_ *Rows, err error) {
	r, counts := &Rows{Encoding: d.Encoding}, map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(d.Listed)) {
		t, err := readNodes(folder, name, d.Listed[name])
		if err != nil {
			return nil, err
		}
		r.Types, counts[name] = append(r.Types, t), len(t.IDs)
	}
	for _, name := range d.Relations {
		e, ends := Edges{Name: name}, strings.Split(name, "__")
		if len(ends) != 3 || !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%.200q is no relation", name)
		}
		var badTimes error
		e.Pairs, err = readInts(filepath.Join(folder, name, edgeFile))
		if e.Times, badTimes = readInts(filepath.Join(folder, name, dataset.EdgeTimeFile)); err != nil || badTimes != nil {
			return nil, cmp.Or(err, badTimes)
		}
		if e.Pairs == nil {
			return nil, fmt.Errorf("the edges of %s are missing", name)
		}
		for i, node := range e.Pairs {
			if uint64(node) >= uint64(counts[ends[2*(i%2)]]) {
				return nil, fmt.Errorf("edge %d of %s names no node", i/2, name)
			}
		}
		r.Relations = append(r.Relations, e)
	}
	for set, name := range splitFiles {
		if r.Split[set], err = readInts(filepath.Join(folder, name)); err != nil {
			return nil, err
		}
	}
	r.Labels, err = readArray(filepath.Join(folder, labelsFile))
	return r, err
}

func readNodes(folder, name string, listed int) (t Nodes, err error) {
	if err := graph.CheckName(name); err != nil {
		return t, err
	}
	folder = filepath.Join(folder, name)
	text, err := os.ReadFile(filepath.Join(folder, naming.NodeIDsFile))
	if err != nil {
		return t, err
	}
	t = Nodes{Name: name, IDs: strings.Split(strings.TrimSuffix(string(text), "\n"), "\n"), Listed: listed}
	if listed < 0 || listed > len(t.IDs) || slices.Contains(t.IDs, "") {
		return t, fmt.Errorf("%s lacks some ids", name)
	}
	if t.Times, err = readInts(filepath.Join(folder, dataset.NodeTimeFile)); err != nil || !atomicfile.Exists(filepath.Join(folder, sparse.Folder)) {
		return t, err
	}
	features, err := sparse.Open(filepath.Join(folder, sparse.Folder))
	if err != nil {
		return t, err
	}
	defer features.Close()
	if err := sparse.Check(features); err != nil {
		return t, err
	}
	t.Features.AppendAll(features.Sparse)
	return t, nil
}

// readArray copies a file into memory. It is empty if there is none.
func readArray(path string) (array.Array, error) {
	stored, err := npy.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return array.Array{}, nil
	} else if err != nil {
		return array.Array{}, err
	}
	defer stored.Close()
	if !stored.Contiguous() {
		return array.Array{}, fmt.Errorf("%s is not in C order", path)
	}
	copied := array.Of(stored.Type, slices.Clone(stored.Data), stored.Shape...)
	copied.Path = path
	return copied, nil
}

func readInts(path string) ([]int64, error) {
	stored, err := readArray(path)
	if err != nil || stored.Data == nil {
		return nil, err
	}
	if stored.Type != dtype.Int64 {
		return nil, fmt.Errorf("%s holds %v, where int64 is expected", path, stored.Type)
	}
	return hostmem.As[int64](stored.Data), nil
}
