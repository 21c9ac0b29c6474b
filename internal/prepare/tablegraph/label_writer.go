package tablegraph

import (
	"bufio"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// labelWriter writes the labels in the form of their task. Flush returns any error.
type labelWriter struct {
	*bufio.Writer
	name    string
	element dtype.Type
	shape   []int
	task    schema.Task
	classes []int64
	set     []int8
}

// newLabelWriter leaves the Writer to the caller.
func newLabelWriter(s *schema.Schema, rows int) *labelWriter {
	w := &labelWriter{task: s.Task, name: dataset.LabelFile(0), element: dtype.Int64, shape: []int{rows}}
	switch w.task {
	case schema.Regression:
		w.name, w.element = dataset.ValuesFile, dtype.Float64
	case schema.MultiLabel:
		w.name, w.element, w.set = dataset.LabelSetsFile, dtype.Int8, make([]int8, len(s.Classes))
		w.shape = append(w.shape, len(w.set))
	}
	return w
}

func (w *labelWriter) write(labels *schema.Labels) {
	switch w.task {
	case schema.Regression:
		_, _ = w.Write(hostmem.As[byte](labels.Values))
	case schema.MultiLabel:
		for row, class := range labels.Classes {
			for i := range w.set {
				w.set[i] = int8(class) // 0, or -1 for a row without labels
			}
			for _, item := range labels.Set(row) {
				w.set[item] = 1
			}
			_, _ = w.Write(hostmem.As[byte](w.set))
		}
	default:
		w.classes = w.classes[:0]
		for _, class := range labels.Classes {
			w.classes = append(w.classes, int64(max(class, schema.NoClass)))
		}
		_, _ = w.Write(hostmem.As[byte](w.classes))
	}
}
