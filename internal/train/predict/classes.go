package predict

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/train/task"
)

var (
	classFields = []table.Field{{Name: "node"}, {Name: "rank", Kind: table.Int}, {Name: "class"}, {Name: "score", Kind: table.Float, Bits: 64}}
	valueFields = []table.Field{{Name: "node"}, {Name: "value", Kind: table.Float, Bits: 64}}
)

// classTable writes each node's best classes, or its value.
type classTable struct {
	names naming.Names
	task  task.Task
	top   int
	// escapes has control characters written as Go writes them.
	escapes bool
	// writer is nil if no table is wanted.
	writer  *table.Writer
	fields  []table.Field
	columns []table.Column
}

func newClassTable(to Outputs, names naming.Names, decoder task.Task, log *logging.Logger) (t *classTable, err error) {
	extension := cmp.Or(to.Extension, ".csv")
	t = &classTable{names: names, task: decoder, top: to.Top, escapes: to.IsTerminal && extension == ".csv", fields: classFields}
	if decoder.Kind() == task.Regression {
		t.fields = valueFields
	}
	if to.Top == 0 {
		return t, nil
	}
	if t.writer, err = table.NewWriter(to.Table, extension, t.fields); err != nil {
		return nil, err
	}
	t.columns = make([]table.Column, len(t.fields))
	t.writer.OnFormula = func(cell string) {
		log.Infof("A spreadsheet would run %.40q as a formula, so a ' stands before it and its like; "+
			"--format jsonl gives them exactly.", cell)
	}
	return t, nil
}

func (t *classTable) add(nodes []int32, all []float32) error {
	if t.writer == nil {
		return nil
	}
	for i, field := range t.fields {
		t.columns[i].Reset(field)
	}
	outputs, last := len(all)/len(nodes), &t.columns[len(t.columns)-1]
	for i, node := range nodes {
		id := t.text(t.names.Node(int(node)))
		for rank, choice := range t.task.Decode(all[i*outputs:][:outputs], t.top) {
			t.columns[0].AddText(id)
			if t.task.Kind() == task.Regression {
				last.Floats = append(last.Floats, rounded(choice.Value, 12))
				break
			}
			t.columns[1].Ints, last.Floats = append(t.columns[1].Ints, int64(rank+1)), append(last.Floats, rounded(choice.Score, 6))
			t.columns[2].AddText(t.text(t.names.Class(choice.Class)))
		}
	}
	return t.writer.Write(t.columns)
}

func (t *classTable) text(cell string) []byte {
	if t.escapes && strings.ContainsFunc(cell, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		cell = strings.Trim(strconv.QuoteToGraphic(cell), `"`)
	}
	return []byte(cell)
}

func rounded(value float64, digits int) float64 {
	var text [32]byte
	value, _ = strconv.ParseFloat(string(strconv.AppendFloat(text[:0], value, 'g', digits, 64)), 64) // which reads all that it writes
	return value
}

func (t *classTable) close() error {
	if t.writer == nil {
		return nil
	}
	return t.writer.Close()
}
