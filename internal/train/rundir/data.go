package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/train/task"
)

const dataFormat, dataVersion = "rgat run data", 1

// DataInfo is data.json: the data as the model saw it. Whatever takes up the weights matches its own data against it.
type DataInfo struct {
	Types      []NodeType `json:"node_types"`
	Relations  []string   `json:"relations"`
	AddReverse bool       `json:"add_reverse"`
	Target     string     `json:"target_type"`
	Classes    int        `json:"classes"`
	// Task is empty for classes. Units are those of a regression.
	Task  task.Kind  `json:"task,omitempty"`
	Units task.Units `json:"units,omitzero"`
	// Dated says that the target's nodes have times.
	Dated bool `json:"dated,omitempty"`
	// ClassNames is nil where the labels are numbers.
	ClassNames []string    `json:"class_names,omitempty"`
	Train      Fingerprint `json:"train_seeds"`
	Validation Fingerprint `json:"val_seeds"`

	// Folder is that of the run that this was read from.
	Folder string `json:"-"`
}

// NodeType describes one type's features.
type NodeType struct {
	Name      string `json:"name"`
	Width     int    `json:"width"`
	Precision string `json:"feature_dtype"`
	// Columns is nil unless the features came from a table.
	Columns []string `json:"columns,omitempty"`
}

// KnowsClasses is true if the classes had names, or were the numbers in a table. Those of arrays mean nothing beyond their order.
func (s *DataInfo) KnowsClasses() bool {
	return s.ClassNames != nil || slices.ContainsFunc(s.Types, func(t NodeType) bool { return t.Columns != nil })
}

// Precision is the --feature_dtype that gives every type the values that it had.
func (s *DataInfo) Precision() string {
	widest := dtype.Float8
	for _, nodeType := range s.Types {
		if t, known := dtype.Parse(nodeType.Precision); known && t != 0 && t.Size() > widest.Size() {
			widest = t
		}
	}
	return widest.String()
}

// Changes lists how data that fits the weights still differs from what they were trained on.
func (s *DataInfo) Changes(now *DataInfo) (changes []string) {
	if now.Train.Count > 0 && !s.Train.equals(now.Train) {
		changes = append(changes, "the training seeds or their labels are others")
	}
	if now.Validation.Count > 0 && !s.Validation.equals(now.Validation) {
		changes = append(changes, "the validation seeds or their labels are others, and may be nodes that the run has learnt from")
	}
	if s.AddReverse != now.AddReverse {
		changes = append(changes, fmt.Sprintf("--add_reverse was %t and is %t", s.AddReverse, now.AddReverse))
	}
	if s.Precision() != now.Precision() {
		changes = append(changes, fmt.Sprintf("the features were %s and are %s", s.Precision(), now.Precision()))
	}
	return changes
}

// IsSame reports whether nothing that the file records has changed.
func (s *DataInfo) IsSame(now *DataInfo) bool {
	return len(s.Changes(now)) == 0 && s.Target == now.Target && s.Classes == now.Classes &&
		slices.Equal(s.ClassNames, now.ClassNames) && slices.Equal(s.Relations, now.Relations) &&
		slices.EqualFunc(s.Types, now.Types, func(a, b NodeType) bool {
			return a.Name == b.Name && a.Width == b.Width && slices.Equal(a.Columns, b.Columns)
		})
}

// Write saves it in the folder of a run or a series.
func (s *DataInfo) Write(folder string) error {
	return manifest.Write(filepath.Join(folder, DataFile), manifest.Manifest[*DataInfo]{Format: dataFormat, Version: dataVersion, Details: s})
}

// ReadData returns the description in a folder, or nil if there is none, as in a run of the first release.
func ReadData(folder string) (*DataInfo, error) {
	stored, err := manifest.Read[DataInfo](filepath.Join(folder, DataFile), dataFormat, dataVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w; without that file, the data is taken on trust", err)
	}
	stored.Details.Folder = folder
	return &stored.Details, nil
}

// DataOfWeights returns that of the run that a model.safetensors or a checkpoint lies in, or nil.
func DataOfWeights(path string) (*DataInfo, error) {
	if dir := OfWeights(path); dir != "" {
		return ReadData(dir)
	}
	return nil, nil
}

// Fingerprint stands for a set of seeds with their labels, in any order.
type Fingerprint struct {
	Count    int    `json:"count"`
	ByNumber string `json:"by_number"`
	// ByID is there if the nodes have ids of their own, and stays the same when a table's rows are sorted.
	ByID string `json:"by_id,omitempty"`
}

func (f Fingerprint) equals(other Fingerprint) bool {
	if f.ByID != "" && other.ByID != "" {
		return f.ByID == other.ByID
	}
	return f.ByNumber == other.ByNumber
}
