package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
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
	// Trained has the nodes that the weights have learnt from, in this run and those that it started from.
	// It is nil in the files of earlier releases, and for the largest of the benchmark's graphs.
	Trained []naming.NodeSet `json:"trained_nodes,omitempty"`
	Digests dataset.Digests  `json:"digests,omitempty"`

	// Encoders is the content of naming.EncodersFile, or nil.
	Encoders []byte `json:"-"`
	// Source is the run's folder or the file of weights that this was read from, and Dataset that run's --dataset_size, if known.
	Source, Dataset string `json:"-"`
	// RunIsIncomplete says that the weights lie in a run whose DataFile is gone.
	RunIsIncomplete bool `json:"-"`
}

// NodeType describes one type's features.
type NodeType struct {
	Name      string `json:"name"`
	Count     int    `json:"count,omitempty"`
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

// ContentChanges lists how data that fits the weights differs from what they were trained on.
func (s *DataInfo) ContentChanges(now *DataInfo) (changes []string) {
	if files := s.Digests.Changed(now.Digests); len(files) > 0 {
		const shown = 3
		changes = append(changes, "the content of "+strings.Join(files[:min(shown, len(files))], ", ")+" has changed")
	}
	if now.Train.Count > 0 && !s.Train.Equals(now.Train) {
		changes = append(changes, "the training seeds or their labels are others")
	}
	if now.Validation.Count > 0 && !s.Validation.Equals(now.Validation) {
		changes = append(changes, "the validation seeds or their labels are others")
	}
	return changes
}

// Changes adds to ContentChanges the settings by which the same data is read in another way.
func (s *DataInfo) Changes(now *DataInfo) []string {
	changes := s.ContentChanges(now)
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
		return nil, fmt.Errorf("%w; restore that file, or remove it", err)
	}
	stored.Details.Source = folder
	stored.Details.Encoders, err = atomicfile.ReadSmall(filepath.Join(folder, naming.EncodersFile), maxNotesBytes)
	return &stored.Details, unlessMissing(err)
}

// Fingerprint stands for a set of seeds with their labels, in any order.
type Fingerprint struct {
	Count    int    `json:"count"`
	ByNumber string `json:"by_number"`
	// ByID is there if the nodes have ids of their own, and stays the same when a table's rows are sorted.
	ByID string `json:"by_id,omitempty"`
}

// Equals goes by id if both have ids.
func (f Fingerprint) Equals(other Fingerprint) bool {
	if f.ByID != "" && other.ByID != "" {
		return f.ByID == other.ByID
	}
	return f.ByNumber == other.ByNumber
}
