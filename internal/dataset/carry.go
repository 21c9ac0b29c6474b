package dataset

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/npy"
)

// CarrySeeds writes the seeds in the folder from into the folder to, which holds a new import of the same tables.
// Each row stays in its set, by its id. Newly labelled rows get a set by their lot, if rgat drew the training seeds.
// It leaves alone a set that the new folder has. It returns the files in from that it has replaced: none if either folder lacks ids or labels.
func CarrySeeds(from, to string) (replaced []string, err error) {
	before, releaseBefore := labelledRows(from)
	defer releaseBefore()
	after, releaseAfter := labelledRows(to)
	defer releaseAfter()
	if !before.names.HasIDs() || !after.names.HasIDs() || before.target.Name != after.target.Name {
		return nil, nil
	}
	numbers, placed, drawn := after.names.Numbers(), newIDSet(after.target, nil), readDrawn(from)
	stems, sets := append(setStems[:], originalTrain), map[string][]int32{}
	for _, stem := range setStems {
		imported, err := ReadSplit(to, stem, after.target)
		if err != nil {
			return nil, err
		}
		placed.addNew(imported)
	}
	for _, stem := range stems {
		old, err := ReadSplit(from, stem, before.target)
		if err != nil {
			return nil, nil // they do not fit even the old rows
		}
		if len(old) == 0 || len(SeedFiles(to, stem)) > 0 {
			continue
		}
		sets[stem] = []int32{}
		for _, id := range old {
			if number, stays := numbers[before.names.Node(int(id))]; stays && !after.lacksLabel(number) && !placed.has(number) {
				sets[stem] = append(sets[stem], number)
			}
		}
	}
	for _, stem := range setStems {
		sets[stem] = placed.addNew(sets[stem])
	}
	if shares := drawn.Details; drawn.has(TrainSeeds+".npy") && sets[TrainSeeds] != nil && sets[originalTrain] == nil {
		known := before.names.Numbers()
		for id := range int32(after.target.Count) {
			name := after.names.Node(int(id))
			if old, isOld := known[name]; placed.has(id) || after.lacksLabel(id) || isOld && !before.lacksLabel(old) {
				continue
			}
			stem, lot := TrainSeeds, naming.Lot(name, shares.RandomSeed)
			hasRoom := func(stem string) bool {
				return drawn.has(stem+".npy") && len(sets[stem]) < cmp.Or(shares.MostHeldOut, graph.MaxNodes)
			}
			if lot < shares.TestFraction && hasRoom(TestSeeds) {
				stem = TestSeeds
			} else if 1-lot < shares.ValidationFraction && hasRoom(ValidationSeeds) {
				stem = ValidationSeeds
			}
			sets[stem] = append(sets[stem], id)
		}
	}
	var names []string
	for _, stem := range stems {
		if len(sets[stem]) == 0 {
			continue
		}
		wide := make([]int64, len(sets[stem]))
		for i, id := range sets[stem] {
			wide[i] = int64(id)
		}
		if err := npy.Save(filepath.Join(to, stem+".npy"), dtype.Int64, wide); err != nil {
			return nil, err
		}
		if drawn.has(stem + ".npy") {
			names = append(names, stem+".npy")
		}
		replaced = append(replaced, SeedFiles(from, stem)...)
	}
	if names == nil {
		return replaced, nil
	}
	return append(replaced, SplitFile), writeDrawn(to, drawn.Details, names)
}

// IsDrawn reports whether a file in a data set's folder holds seeds that rgat drew, or is their record.
func IsDrawn(root, name string) bool {
	return name == SplitFile || slices.Contains(setStems[:], name[:len(name)-len(filepath.Ext(name))]) && readDrawn(root).has(name)
}

// labelledRows opens the labels and the ids in a folder. Where that fails, the result has no ids.
func labelledRows(root string) (rows candidates, release func()) {
	rows.target.Name = labelledType(root)
	name := LabelFile(0)
	for _, other := range []string{ValuesFile, LabelSetsFile} {
		if atomicfile.Exists(filepath.Join(root, rows.target.Name, other)) {
			name = other
		}
	}
	stored, err := npy.Open(filepath.Join(root, rows.target.Name, name))
	if err != nil {
		return rows, func() {}
	}
	if labels, err := labelsIn(stored); err == nil {
		rows.target.Count, rows.labels = labels.Shape[0], &labels
		rows.names, _ = naming.ReadNames(root, rows.target)
	}
	return rows, stored.Close
}
