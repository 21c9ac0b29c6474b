package dataset

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/torch"
)

// TrainFraction is the share of the nodes that the reference trains on.
const TrainFraction = 0.6

// SplitFile lists the seed files that rgat drew. Any others are the user's.
const SplitFile = "split.json"

const (
	splitFormat, splitVersion = "rgat split", 1
	// replacedValidation has the earlier validation seeds until all new sets are in place.
	replacedValidation = ".replaced_val_idx.npy"
	// originalTrain keeps a user's training seeds once validation seeds have been drawn from them.
	originalTrain = "original_train_idx"
)

// Shares say which seeds to draw.
type Shares struct {
	RandomSeed         int64   `json:"random_seed"`
	ValidationFraction float64 `json:"validation_frac"`
	// TestFraction is the share of the labelled nodes to set apart, where none are yet.
	TestFraction float64 `json:"test_frac"`
	// MostHeldOut bounds the validation and the test set wherever there is a test set; 0 sets no limit.
	MostHeldOut int `json:"most_held_out,omitempty"`
}

// ReferenceShares give the benchmark's seeds, and OwnShares those of any other graph.
var (
	ReferenceShares = Shares{RandomSeed: 42, ValidationFraction: 0.005}
	OwnShares       = Shares{RandomSeed: naming.SplitSeed, ValidationFraction: 0.2, TestFraction: naming.TestShare, MostHeldOut: 100_000}
)

// Split says how to draw seeds.
type Split struct {
	RandomSeed                       int64
	ValidationFraction, TestFraction float64
	MostHeldOut                      int
	// Replace allows training and validation seeds that rgat did not draw to be overwritten.
	Replace bool
	// MemoryLimit is in bytes; 0 sets none.
	MemoryLimit int64
	// Torch writes the seeds as .pt files too.
	Torch bool
}

// Split returns the request for these shares.
func (s Shares) Split() Split {
	return Split{RandomSeed: s.RandomSeed, ValidationFraction: s.ValidationFraction, TestFraction: s.TestFraction, MostHeldOut: s.MostHeldOut}
}

func (s Split) shares() Shares {
	return Shares{s.RandomSeed, s.ValidationFraction, s.TestFraction, s.MostHeldOut}
}

// SplitSeeds writes the reference's seeds, or draws by lot where there is a test set or one of the user's sets to
// complete. It returns how many training and validation seeds there are. IGBH's sizes need no file for it.
func SplitSeeds(ctx context.Context, options Options, split Split) (train, validation int, err error) {
	inv := newInventory(options)
	defer inv.Close()
	var from candidates
	if from.target, from.labels, err = inv.seedCandidates(); err != nil {
		return 0, 0, err
	}
	if need := int64(from.target.Count) * 4; split.MemoryLimit > 0 && need > split.MemoryLimit {
		return 0, 0, fmt.Errorf("shuffling %d nodes takes %s; raise --memory_limit", from.target.Count, humanize.Bytes(uint64(need)))
	}
	if from.names, err = naming.ReadNames(inv.Root, from.target); err != nil {
		return 0, 0, err
	}
	memory, err := hostmem.Alloc(from.target.Count * 4)
	if err != nil {
		return 0, 0, err
	}
	defer hostmem.Free(memory)
	s := splitter{Inventory: inv, Split: split, candidates: from, room: hostmem.As[int32](memory), drawn: readDrawn(inv.Root)}
	sets, kept, err := s.draw(ctx)
	if err != nil {
		return 0, 0, err
	}
	if len(sets[trainSet]) == 0 || len(sets[validationSet]) == 0 {
		const message = "%d nodes give %d training and %d validation seeds, and a run needs both; check the labels and --validation_frac"
		return 0, 0, fmt.Errorf(message, from.target.Count, len(sets[trainSet]), len(sets[validationSet]))
	}
	return len(sets[trainSet]), len(sets[validationSet]), s.write(ctx, sets, kept)
}

// drawnSplit is the content of SplitFile, without the files that have changed since.
type drawnSplit manifest.Manifest[Shares]

func readDrawn(root string) drawnSplit {
	m, _ := manifest.Read[Shares](filepath.Join(root, SplitFile), splitFormat, splitVersion) // without it, all seeds are the user's
	m.Files = slices.DeleteFunc(m.Files, func(file manifest.File) bool { return manifest.Check(root, []manifest.File{file}) != nil })
	return drawnSplit(m)
}

func (d drawnSplit) has(name string) bool {
	return slices.ContainsFunc(d.Files, func(file manifest.File) bool { return file.Name == name })
}

func writeDrawn(root string, shares Shares, names []string) error {
	files, err := manifest.Identify(root, names...)
	if err != nil {
		return err
	}
	return manifest.Write(filepath.Join(root, SplitFile), manifest.Manifest[Shares]{Format: splitFormat, Version: splitVersion, Details: shares, Files: files})
}

type splitter struct {
	*Inventory
	Split
	candidates
	// room has a place for each node.
	room  []int32
	drawn drawnSplit
}

// usersFiles names the files of a set that rgat did not draw.
func (s *splitter) usersFiles(set int) []string {
	return slices.DeleteFunc(SeedFiles(s.Root, setStems[set]), s.drawn.has)
}

// draw returns the new sets, and those of the stored ones that they keep or lie within.
func (s *splitter) draw(ctx context.Context) (sets, kept Sets, err error) {
	if sets, isDone := s.drawnAlready(); isDone {
		return sets, sets, nil
	}
	// A test set stays as it is, unless rgat drew it and another share is asked for.
	if len(s.usersFiles(testSet)) > 0 || s.TestFraction == 0 || s.TestFraction == s.drawn.Details.TestFraction {
		if kept[testSet], err = ReadSplit(s.Root, TestSeeds, s.target); err != nil {
			return sets, kept, fmt.Errorf("the test nodes cannot be kept out of the seeds: %w", err)
		}
	}
	if len(kept[testSet]) > 0 || s.TestFraction > 0 {
		sets = s.drawByLot(s.room, kept, s.shares())
	} else if sets, err = s.drawAsTheReference(ctx, s.room, s.shares()); err != nil {
		return sets, kept, err
	}
	var differing []string
	for _, set := range []int{trainSet, validationSet} {
		for _, name := range s.usersFiles(set) {
			if !holdsSeeds(s.path(name), sets[set], s.target) {
				differing = append(differing, name)
			}
		}
	}
	hasOriginal := len(SeedFiles(s.Root, originalTrain)) > 0
	if s.Replace || differing == nil && !hasOriginal {
		return sets, kept, nil
	}
	// While replacedValidation is there, the files are those of a call that was killed before it recorded them.
	wasKilled := hasOriginal && s.has(replacedValidation)
	hasTrain, hasValidation := len(s.usersFiles(trainSet)) > 0 && !wasKilled, len(s.usersFiles(validationSet)) > 0 && !wasKilled
	_, isIGBH := IGBH(s.options.Name)
	switch {
	case hasTrain && hasValidation, isIGBH:
		const message = "%s holds seeds that split-seeds did not draw: %s. Give --replace to overwrite them"
		return sets, kept, fmt.Errorf(message, s.Root, strings.Join(differing, ", "))
	case hasValidation:
		kept[validationSet], err = ReadSplit(s.Root, ValidationSeeds, s.target)
	case hasTrain:
		kept[trainSet], err = ReadSplit(s.Root, TrainSeeds, s.target)
	default:
		kept[trainSet], err = ReadSplit(s.Root, originalTrain, s.target)
	}
	if err != nil {
		return sets, kept, fmt.Errorf("%w.\n--replace draws new seeds in their place", err)
	}
	return s.drawByLot(s.room, kept, s.shares()), kept, nil
}

// drawnAlready returns the stored sets of a table's rows if they were drawn with the same shares. An import may have carried them
// over to other rows, where drawing again would move rows between the sets.
func (s *splitter) drawnAlready() (sets Sets, ok bool) {
	if s.Replace || s.Torch || !s.names.HasIDs() || s.drawn.Details != s.shares() || !s.drawn.has(TrainSeeds+".npy") || !s.drawn.has(ValidationSeeds+".npy") {
		return sets, false
	}
	for set, stem := range setStems {
		var err error
		if sets[set], err = ReadSplit(s.Root, stem, s.target); err != nil {
			return sets, false
		}
	}
	supervision := Supervision{Classes: MaxClasses, Train: sets[trainSet], Validation: sets[validationSet], Test: slices.Clone(sets[testSet])}
	if s.labels != nil {
		supervision.Labels = *s.labels
	}
	return sets, supervision.Check(context.Background(), s.target, 1) == nil
}

// holdsSeeds compares a file of ids with a list, without reading it into memory.
func holdsSeeds(path string, seeds []int32, of graph.NodeType) bool {
	stored, err := openArray(path)
	if err != nil {
		return false
	}
	defer stored.Close()
	ids, err := stored.Vector()
	same, block := err == nil && ids.Len() == len(seeds), make([]int32, chunkEdges)
	for from := 0; same && from < len(seeds); from += len(block) {
		want := seeds[from:min(len(seeds), from+len(block))]
		same = (IDs{ids, of}).Read(block[:len(want)], from) == nil && slices.Equal(block[:len(want)], want)
	}
	return same
}

// seedCandidates counts the nodes to draw from. The labels are nil where every one of them has a label.
func (inv *Inventory) seedCandidates() (graph.NodeType, *Labels, error) {
	target := graph.NodeType{Name: cmp.Or(inv.options.Target, "paper")}
	size, isIGBH := IGBH(inv.options.Name)
	published := size.Nodes[target.Name]
	labelFile, classes := inv.labelFile(target.Name)

	tables, err := inv.openTables([]string{target.Name})
	switch {
	case err == nil:
		target.Count = tables[0].Shape[0]
	case published > 0:
		target.Count = published
	case inv.countLabels(target.Name) > 0:
		target.Count = inv.countLabels(target.Name)
	case !atomicfile.Exists(inv.Root):
		return target, nil, inv.missing()
	case !inv.has(target.Name):
		return target, nil, fmt.Errorf("%s is missing; set --target_type to the node type that has labels", inv.path(target.Name))
	default:
		return target, nil, err
	}
	if target.Count == published {
		target.Count = cmp.Or(size.Labelled[classes], published)
	}
	if isIGBH || !inv.has(labelFile) {
		return target, nil, nil
	}
	labels, err := inv.mapLabels(labelFile)
	return target, &labels, err
}

// write stores the sets that differ from the kept ones.
func (s *splitter) write(ctx context.Context, sets, kept Sets) error {
	var files [len(sets)]*npy.Writer
	var names []string
	for set, stem := range setStems {
		if slices.Equal(sets[set], kept[set]) {
			names = append(names, slices.DeleteFunc(SeedFiles(s.Root, stem), func(name string) bool { return !s.drawn.has(name) })...)
			continue
		}
		var err error
		if files[set], err = npy.Create(s.path(stem+".npy"), dtype.Int64, len(sets[set])); err != nil {
			return err
		}
		defer files[set].Discard()
		if err := writeWide(ctx, files[set], sets[set]); err != nil {
			return err
		}
	}
	if files[trainSet] != nil {
		if err := s.setAside(kept, files[validationSet] != nil); err != nil {
			return err
		}
	}
	for _, set := range []int{testSet, trainSet, validationSet} {
		stem := setStems[set]
		if files[set] != nil {
			if err := files[set].Commit(); err != nil {
				return err
			}
			names = append(names, stem+".npy")
		}
		// A .pt file that stayed behind would contradict the new seeds.
		if forTorch := s.path(stem + ".pt"); files[set] != nil && s.has(stem+".pt") || s.Torch && set != testSet && !s.has(stem+".pt") {
			if !holdsSeeds(forTorch, sets[set], s.target) {
				if err := saveForTorch(ctx, forTorch, sets[set]); err != nil {
					return err
				}
			}
			names = append(names, stem+".pt")
		}
	}
	if err := writeDrawn(s.Root, s.shares(), names); err != nil {
		return err
	}
	return os.RemoveAll(s.path(replacedValidation))
}

// setAside keeps a copy of the user's training seeds, and hides the validation seeds: if only one rename happens,
// the new training seeds must not pair up with them.
func (s *splitter) setAside(kept Sets, replacesValidation bool) error {
	for _, name := range SeedFiles(s.Root, originalTrain) {
		if !s.Replace {
			break
		}
		if err := os.Remove(s.path(name)); err != nil {
			return err
		}
	}
	for _, name := range s.usersFiles(trainSet) {
		if copied := originalTrain + filepath.Ext(name); len(kept[trainSet]) > 0 && (!s.has(copied) || !s.has(replacedValidation)) {
			if err := atomicfile.Copy(s.path(copied), s.path(name)); err != nil {
				return err
			}
		}
	}
	if !replacesValidation {
		return nil
	}
	if !s.has(ValidationSeeds + ".npy") {
		return atomicfile.WriteFile(s.path(replacedValidation), nil)
	}
	return atomicfile.Move(atomicfile.Step{From: s.path(ValidationSeeds + ".npy"), To: s.path(replacedValidation)})
}

func saveForTorch(ctx context.Context, path string, ids []int32) error {
	tensor := &torch.Stored{Type: dtype.Int64, Shape: []int{len(ids)}, Fill: func(w io.Writer) error { return writeWide(ctx, w, ids) }}
	return atomicfile.Write(path, func(w io.Writer) error { return torch.Save(w, tensor) })
}

func writeWide(ctx context.Context, file io.Writer, ids []int32) error {
	wide := make([]int64, 1<<17)
	for chunk := range slices.Chunk(ids, len(wide)) {
		for i, id := range chunk {
			wide[i] = int64(id)
		}
		if _, err := file.Write(hostmem.As[byte](wide[:len(chunk)])); err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
	}
	return nil
}
