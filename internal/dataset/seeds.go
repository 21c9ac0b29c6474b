package dataset

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/table"
)

// The seed files, without their extension: .npy or .pt.
const (
	TrainSeeds      = "train_idx"
	ValidationSeeds = "val_idx"
	TestSeeds       = "test_idx"
)

// SeedFiles names those files of a set of seeds that are in a data set's folder.
func SeedFiles(root, stem string) []string {
	return slices.DeleteFunc([]string{stem + ".npy", stem + ".pt"}, func(name string) bool { return !atomicfile.Exists(filepath.Join(root, name)) })
}

// ReadSplit reads one of a data set's sets of seeds, which is empty if it has no file.
func ReadSplit(root, stem string, target graph.NodeType) (seeds []int32, err error) {
	for i, name := range SeedFiles(root, stem) {
		found, err := ReadSeeds(filepath.Join(root, name), target)
		if err != nil {
			return nil, err
		}
		if i > 0 && !slices.Equal(seeds, found) {
			return nil, fmt.Errorf("%s.npy and %s.pt hold different seeds; remove the one that you do not mean",
				filepath.Join(root, stem), stem)
		}
		seeds = found
	}
	return seeds, nil
}

func (inv *Inventory) seeds(stem string, target graph.NodeType) ([]int32, error) {
	seeds, err := ReadSplit(inv.Root, stem, target)
	if err != nil || len(seeds) > 0 {
		return seeds, err
	}
	if files := SeedFiles(inv.Root, stem); len(files) > 0 {
		const message = "%s is empty, and a run needs training and validation seeds.\nMake them: %s"
		return nil, fmt.Errorf(message, inv.path(files[0]), inv.splitCommand(target))
	}
	return nil, fmt.Errorf("%w: found neither %s.npy nor %s.pt.\nMake them: %s", ErrNoSeeds, inv.path(stem), stem, inv.splitCommand(target))
}

func (inv *Inventory) splitCommand(target graph.NodeType) string {
	var flags []string
	if target.Name != cmp.Or(labelledType(inv.Root), "paper") {
		flags = append(flags, "--target_type", target.Name)
	}
	if inv.options.Classes == FewClasses {
		flags = append(flags, "--num_classes", strconv.Itoa(FewClasses))
	}
	if len(SeedFiles(inv.Root, TrainSeeds)) > 0 && len(SeedFiles(inv.Root, ValidationSeeds)) > 0 {
		flags = append(flags, "--replace")
	}
	return inv.command("split-seeds", flags...)
}

// ReadSeeds reads ids of one node type, in order. An .npy or .pt file holds ids or a mask over all
// nodes; any other is text, with one id on each line or all on one.
func ReadSeeds(path string, of graph.NodeType) ([]int32, error) {
	if extension := filepath.Ext(path); extension != ".npy" && extension != ".pt" {
		return readSeedList(path, of)
	}

	stored, err := openArray(path)
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	return SeedsIn(stored, of)
}

// SeedsIn reads a vector of ids, or a mask over all nodes.
func SeedsIn(stored array.Array, of graph.NodeType) ([]int32, error) {
	stored, err := stored.Vector()
	if err != nil {
		return nil, err
	}
	if seeds, ok := readMask(stored, of); ok {
		return seeds, nil
	}
	if stored.Type == dtype.Bool {
		return nil, fmt.Errorf("%s is a mask of %d nodes, but there are %d of type %s", stored.Path, stored.Len(), of.Count, of.Name)
	}
	seeds := make([]int32, stored.Len())
	if err := (IDs{stored, of}).Read(seeds, 0); err != nil {
		return nil, fmt.Errorf("%w.\nSeeds are ids of --target_type, counted from 0", err)
	}
	return seeds, nil
}

// readMask also takes numbers, if there is a 0 or a 1 for every node: DGL saves masks as uint8.
func readMask(mask array.Array, of graph.NodeType) (seeds []int32, ok bool) {
	if mask.Len() != of.Count || mask.Type != dtype.Bool && of.Count <= 2 {
		return nil, false
	}
	for id := range of.Count {
		switch mask.Int64(id) {
		case 0:
		case 1:
			seeds = append(seeds, int32(id))
		default:
			return nil, false
		}
	}
	return seeds, true
}

// readSeedList refuses a table, whose other columns would pass for ids: pandas adds one of row numbers.
func readSeedList(path string, of graph.NodeType) (seeds []int32, err error) {
	err = table.Reader{Format: table.CSV, BlockValues: 1 << 16}.Read(path, func(block table.Block) error {
		if block.Width() > 1 && (block.Rows() > 1 || seeds != nil) {
			return fmt.Errorf("%s has %d columns; give one id on each line, or all on one (in pandas: index=False, header=False)",
				path, block.Width())
		}
		for i, id := range hostmem.As[float64](block.Data) {
			switch {
			case id != math.Trunc(id):
				return fmt.Errorf("%s: %v is not a node id; give whole numbers only", block.Where(i/block.Width()), id)
			case id < 0 || id >= float64(of.Count):
				return fmt.Errorf("%s: %s %.0f does not exist (there are %d)", block.Where(i/block.Width()), of.Name, id, of.Count)
			}
			seeds = append(seeds, int32(id))
		}
		return nil
	})
	return seeds, err
}

// idSet has a bit for each id.
type idSet []uint64

func newIDSet(of graph.NodeType, ids []int32) idSet {
	s := make(idSet, of.Count/64+1)
	for _, id := range ids {
		s.add(id)
	}
	return s
}

func (s idSet) has(id int32) bool { return s[id/64]>>(id%64)&1 == 1 }

func (s idSet) add(id int32) { s[id/64] |= 1 << (id % 64) }

// addNew adds ids, and drops from their list those that were there already.
func (s idSet) addNew(ids []int32) []int32 {
	kept := ids[:0]
	for _, id := range ids {
		if !s.has(id) {
			s.add(id)
			kept = append(kept, id)
		}
	}
	return kept
}

// Distinct drops the repeats from a list of ids, in place.
func Distinct(ids []int32, of graph.NodeType) []int32 { return newIDSet(of, nil).addNew(ids) }

func (s idSet) shared(other idSet) (ids int) {
	for i, word := range s {
		ids += bits.OnesCount64(word & other[i])
	}
	return ids
}
