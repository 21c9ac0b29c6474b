package dataset

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/array"
)

// MaxClasses bounds the number of classes. A larger label counts as none.
const MaxClasses = 1 << 20

// Labels is a mapped array of any numeric type, with a row for each node. It is a vector unless it holds LabelSets.
type Labels struct {
	array.Array
	Kind LabelKind
}

// Of returns a node's class, or -1 if it has none. Every label of another kind than OneClass counts as class 0.
func (l Labels) Of(id int32) int32 {
	if len(l.Shape) == 0 || int(id) >= l.Shape[0] {
		return -1
	}
	if l.Kind != OneClass {
		if l.isLabelled(id) {
			return 0
		}
		return -1
	}
	if label := l.Int64(int(id)); uint64(label) < MaxClasses {
		return int32(label)
	}
	return -1
}

// Classes is the outputs that a model needs: one more than the highest class, 1 for Values, and the columns of LabelSets.
func (l Labels) Classes(threads int) int {
	switch l.Kind {
	case Values:
		return 1
	case LabelSets:
		return l.Shape[1]
	}
	highest := slices.Repeat([]int32{-1}, threads)
	parallel.Ranges(threads, l.Shape[0], 1<<16, func(worker, from, to int) {
		label := highest[worker]
		for id := from; id < to; id++ {
			label = max(label, l.Of(int32(id)))
		}
		highest[worker] = label
	})
	return int(slices.Max(highest)) + 1
}

// Supervision is what a model learns from.
type Supervision struct {
	// Target indexes the node type that is classified.
	Target int
	// Classes is 0 only with Options.SkipSeeds, where there are no labels to tell it.
	Classes int
	Labels  Labels
	// Train, Validation and Test have no node in common, and none twice. Test may be empty.
	Train, Validation, Test []int32
	// UnknownClasses names the labels from Classes on, which saved weights have no output for.
	UnknownClasses []string
}

// labelledType is empty unless just one node type has labels.
func labelledType(root string) string {
	files := labelFiles(root)
	if len(files) == 0 || filepath.Dir(files[0]) != filepath.Dir(files[len(files)-1]) {
		return ""
	}
	return filepath.Dir(files[0])
}

func labelFiles(root string) []string {
	found, _ := fs.Glob(os.DirFS(root), "*/node_label*.npy") // the pattern is valid
	return found
}

// FindTarget returns the index of the type that --target_type names; empty means paper.
func FindTarget(schema graph.Schema, name string) (int, error) {
	var names []string
	for _, nodeType := range schema.Types {
		names = append(names, nodeType.Name)
	}
	name = cmp.Or(name, "paper")
	if target := slices.Index(names, name); target >= 0 {
		return target, nil
	}
	return 0, fmt.Errorf("no relation has the node type %q; set --target_type to one of %q", name, names)
}

// Supervision opens the labels and the seeds, and checks them against each other.
func (inv *Inventory) Supervision(ctx context.Context) (s Supervision, err error) {
	if !inv.options.SkipSeeds && inv.has(naming.EncodersFile) && labelFiles(inv.Root) == nil {
		return s, fmt.Errorf("%s has no labels; import its tables again, and name the column to predict with --label_name", inv.Root)
	}
	if s.Target, err = FindTarget(inv.Schema, inv.options.Target); err != nil {
		return s, err
	}
	target := inv.Schema.Types[s.Target]
	name, classes := inv.labelFile(target.Name)
	s.Classes = classes
	if inv.has(name) || !inv.options.SkipSeeds {
		if s.Labels, err = inv.openLabels(name, s.Target, classes); err != nil {
			return s, err
		}
		if s.Classes == 0 || s.Labels.Kind != OneClass {
			s.Classes = s.Labels.Classes(inv.options.Threads)
		}
	}
	if inv.options.SkipSeeds {
		return s, nil
	}
	if s.Train, err = inv.seeds(TrainSeeds, target); err != nil {
		return s, err
	}
	if s.Validation, err = inv.seeds(ValidationSeeds, target); err != nil {
		return s, err
	}
	if s.Test, err = ReadSplit(inv.Root, TestSeeds, target); err != nil {
		return s, err
	}
	err = s.Check(ctx, target, inv.options.Threads)
	return s, err
}

// labelFile chooses the labels of a node type, and returns the number of classes if that is known.
func (inv *Inventory) labelFile(nodeType string) (name string, classes int) {
	classes = inv.options.Classes
	candidates := []int{classes, 0, ManyClasses, FewClasses}
	if _, ok := IGBH(inv.options.Name); ok {
		classes = cmp.Or(classes, ManyClasses)
		candidates = []int{classes, 0}
	} else if classes == ManyClasses || classes == FewClasses {
		candidates = candidates[:2] // never the other labelling
	}
	for _, candidate := range candidates {
		if name := filepath.Join(nodeType, LabelFile(candidate)); inv.has(name) {
			return name, cmp.Or(classes, candidate)
		}
	}
	for _, other := range []string{ValuesFile, LabelSetsFile} {
		if name := filepath.Join(nodeType, other); inv.has(name) {
			return name, 0
		}
	}
	return filepath.Join(nodeType, LabelFile(classes)), classes
}

// countLabels is 0 for a type without readable labels.
func (inv *Inventory) countLabels(nodeType string) int {
	name, _ := inv.labelFile(nodeType)
	labels, err := inv.mapLabels(name)
	if err != nil {
		return 0
	}
	return labels.Shape[0]
}

func (inv *Inventory) mapLabels(name string) (Labels, error) {
	stored, err := inv.openWith(name, openArrayOrRaw)
	if err != nil {
		return Labels{}, err
	}
	return labelsIn(stored)
}

func (inv *Inventory) openLabels(name string, nodeType, classes int) (Labels, error) {
	if !inv.has(name) {
		if found := labelFiles(inv.Root); len(found) > 0 {
			return Labels{}, fmt.Errorf("%s is missing; --num_classes and --target_type choose the labels, among %q", inv.path(name), found)
		}
	}
	labels, err := inv.mapLabels(name)
	if err != nil {
		return Labels{}, err
	}
	count, found := inv.Schema.Types[nodeType].Count, labels.Shape[0]
	labelled, partly := sizes[inv.options.Name].Labelled[classes]
	switch {
	case found == count || partly && found >= labelled && found < count:
		return labels, nil
	case isRaw(labels.Array) && found > count && count == sizes[inv.options.Name].Nodes["paper"]:
		return Labels{Array: labels.Slice(0, count)}, nil // the reference also maps only the first rows
	case isRaw(labels.Array) && found < count:
		return Labels{}, array.CutShort(labels.Path, int64(count)*4, int64(found)*4)
	default:
		const message = "%s has %d labels, but %s has %d rows; give every node a label, and -1 where it has none"
		return Labels{}, fmt.Errorf(message, labels.Path, found, inv.tables[nodeType].Path, count)
	}
}

// Check requires training and validation seeds that all have a class, and sets that do not overlap.
// It drops the repeats of a seed, and the test nodes that have no label.
func (s *Supervision) Check(ctx context.Context, target graph.NodeType, threads int) error {
	if len(s.Train) == 0 || len(s.Validation) == 0 {
		return fmt.Errorf("there are %d training and %d validation seeds; a run needs both", len(s.Train), len(s.Validation))
	}
	for _, seeds := range [][]int32{s.Train, s.Validation} {
		if err := s.CheckLabels(ctx, seeds, threads); err != nil {
			return err
		}
	}
	s.Test = slices.DeleteFunc(s.Test, func(id int32) bool { return s.Labels.Of(id) < 0 })
	var members []idSet
	for i, seeds := range []*[]int32{&s.Train, &s.Validation, &s.Test} {
		own := newIDSet(target, nil)
		*seeds = own.addNew(*seeds)
		for j, other := range members {
			if shared := own.shared(other); shared > 0 {
				const message = "the %s and %s seeds overlap: %d nodes are in both %s and %s, such as row %d of %s.\n" +
					"A score on them would be too high. Put each node in one set, in these files or in the masks that they were imported from"
				example := (*seeds)[slices.IndexFunc(*seeds, other.has)]
				return fmt.Errorf(message, setNames[j], setNames[i], shared, setStems[j], setStems[i], example, target.Name)
			}
		}
		members = append(members, own)
	}
	return nil
}

// CheckLabels requires that every seed has one of the classes, or a sound label of another kind.
func (s Supervision) CheckLabels(ctx context.Context, seeds []int32, threads int) error {
	if len(s.Labels.Shape) == 0 {
		return fmt.Errorf("the seeds have no labels: there is no %s", LabelFile(s.Classes))
	}
	return parallel.Try(ctx, parallel.Threads(threads), chunksOf(len(seeds)), func(_, chunk int) error {
		var row []float32
		if s.Labels.Kind == LabelSets {
			row = make([]float32, s.Labels.Shape[1])
		}
		for _, seed := range seeds[chunk*chunkEdges : min(len(seeds), (chunk+1)*chunkEdges)] {
			if s.Labels.Kind != OneClass {
				if err := s.Labels.checkTarget(seed, row); err != nil {
					return err
				}
			} else if label := s.Labels.Of(seed); label < 0 || int(label) >= s.Classes {
				return s.badLabel(seed)
			}
		}
		return nil
	})
}

func (s Supervision) badLabel(seed int32) error {
	if int(seed) >= s.Labels.Shape[0] {
		return fmt.Errorf("%s ends before the seed %d; make the seeds with the same --num_classes", s.Labels.Path, seed)
	}
	if unknown := int(s.Labels.Of(seed)) - s.Classes; unknown >= 0 && unknown < len(s.UnknownClasses) {
		return fmt.Errorf("%s, row %d: this seed has the class %.80q, which the run was not trained on.\n"+
			"Leave its nodes out of the seeds, or train anew", s.Labels.Path, seed, s.UnknownClasses[unknown])
	}
	var label [1]float32
	s.Labels.ReadFloat32(label[:], int(seed))
	const message = "%s, row %d: this seed has the label %v, but --num_classes %d allows 0 to %d.\n" +
		"Set --num_classes to match the labels, or leave unlabelled nodes out of the seeds"
	return fmt.Errorf(message, s.Labels.Path, seed, label[0], s.Classes, s.Classes-1)
}
