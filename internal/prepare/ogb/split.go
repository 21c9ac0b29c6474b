package ogb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/torch"
	"github.com/rgat/rgat/internal/prepare/importer"
)

// findSplit gives the job the split's three sets, under the names of DGL's masks.
func (r *reader) findSplit(name string) error {
	folder, err := r.splitFolder(name)
	if err != nil || folder == "" {
		return err
	}
	names := importer.DefaultNames
	sets := map[string]string{names.TrainMask: "train", names.ValidationMask: "valid", names.TestMask: "test"}
	r.job.Split = func(mask string, of graph.NodeType) ([]int32, error) {
		if sets[mask] == "" {
			return nil, nil
		}
		return readSet(folder, sets[mask], of)
	}
	return nil
}

// splitFolder is empty if there is no split.
func (r *reader) splitFolder(name string) (string, error) {
	splits := filepath.Join(r.folder, "split")
	entries, err := os.ReadDir(splits)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	var found []string
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(splits, entry.Name())); err == nil && info.IsDir() && entry.Name()[0] != '.' {
			found = append(found, entry.Name())
		}
	}
	switch {
	case name == "" && len(found) == 0:
		return "", nil
	case name == "" && len(found) == 1:
		return filepath.Join(splits, found[0]), nil
	case slices.Contains(found, name):
		return filepath.Join(splits, name), nil
	default:
		return "", fmt.Errorf("%s holds the splits %q; set --split_name to one of them", splits, found)
	}
}

// readSet returns nil if the split has no such set. Like OGB's own package, it prefers split_dict.pt.
func readSet(folder, set string, of graph.NodeType) ([]int32, error) {
	if path := filepath.Join(folder, "split_dict.pt"); atomicfile.Exists(path) {
		return readPickledSet(path, set, of)
	}
	for _, path := range []string{filepath.Join(folder, of.Name, set+".csv.gz"), filepath.Join(folder, set+".csv.gz")} {
		if atomicfile.Exists(path) {
			return dataset.ReadSeeds(path, of)
		}
	}
	return nil, nil
}

func readPickledSet(path, set string, of graph.NodeType) ([]int32, error) {
	file, err := array.Map(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	split, err := torch.LoadWithNumPy(file)
	if err != nil {
		return nil, err
	}
	value := split.Get(set)
	if byType := value.Get(of.Name); byType.Exists() {
		value = byType
	}
	if !value.Exists() {
		return nil, nil
	}
	stored, err := value.Tensor()
	if err != nil {
		return nil, err
	}
	return dataset.SeedsIn(stored, of)
}
