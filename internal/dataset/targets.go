package dataset

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/array"
)

// LabelKind is what a node's label is, and so which task a data set poses.
type LabelKind uint8

const (
	// OneClass labels are class numbers.
	OneClass LabelKind = iota
	// Values are numbers to predict, with NaN for none.
	Values
	// LabelSets are rows of 0 and 1 with a column for each label, and rows of -1 for none.
	LabelSets
)

// The files of the other kinds of label, within the folder of their node type. Each replaces LabelFile.
const (
	ValuesFile    = "node_label_values.npy"
	LabelSetsFile = "node_label_sets.npy"
)

// labelsIn takes the kind of an opened file from its name.
func labelsIn(stored array.Array) (l Labels, err error) {
	switch filepath.Base(stored.Path) {
	case LabelSetsFile:
		if len(stored.Shape) != 2 || stored.Shape[1] == 0 || stored.Shape[1] > MaxClasses {
			return l, fmt.Errorf("%s has shape %v, where sets of labels are [nodes labels], with at most %d labels", stored.Path, stored.Shape, MaxClasses)
		}
		return Labels{stored, LabelSets}, nil
	case ValuesFile:
		l.Kind = Values
	}
	l.Array, err = stored.Vector()
	return l, err
}

// Value returns a node's number, for the kind Values.
func (l Labels) Value(id int32) float64 {
	switch {
	case l.Type == dtype.Float64:
		return hostmem.As[float64](l.Data)[int(id)*l.Strides[0]]
	case !l.Type.IsFloat():
		return float64(l.Int64(int(id)))
	}
	var value [1]float32
	l.ReadFloat32(value[:], int(id))
	return float64(value[0])
}

// isLabelled is for the kinds other than OneClass.
func (l Labels) isLabelled(id int32) bool {
	if l.Kind == Values {
		return !math.IsNaN(l.Value(id))
	}
	first := l.Array
	first.Shape, first.Strides = l.Shape[:1], l.Strides[:1]
	return first.Int64(int(id)) >= 0
}

// checkTarget requires that a seed has a label that can be trained on, for the kinds other than OneClass.
func (l Labels) checkTarget(seed int32, row []float32) error {
	switch {
	case !l.isLabelled(seed):
		return fmt.Errorf("%s, row %d: this seed has no label; leave unlabelled nodes out of the seeds", l.Path, seed)
	case l.Kind == Values && math.IsInf(l.Value(seed), 0):
		return fmt.Errorf("%s, row %d: this seed's value is infinite; give NaN where a node has none", l.Path, seed)
	case l.Kind == LabelSets:
		l.ReadFloat32(row, int(seed))
		if column := slices.IndexFunc(row, func(x float32) bool { return x != 0 && x != 1 }); column >= 0 {
			return fmt.Errorf("%s, row %d: column %d holds %v, where a seed's labels are 0 or 1", l.Path, seed, column, row[column])
		}
	}
	return nil
}
