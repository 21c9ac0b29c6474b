package predict

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/train/task"
)

// The forms of a table of classes.
const (
	CSV   = "csv"
	JSONL = "jsonl"
)

// classTable writes each node's best classes.
type classTable struct {
	names  naming.Names
	task   task.Task
	top    int
	buffer *bufio.Writer
	// write adds a row. The buffer keeps its error.
	write      func(answer)
	writeValue func(estimate)
}

// answer is a row of the table.
type answer struct {
	Node  string      `json:"node"`
	Rank  int         `json:"rank"`
	Class string      `json:"class"`
	Score json.Number `json:"score"`
}

// estimate is the row of a regression.
type estimate struct {
	Node  string      `json:"node"`
	Value json.Number `json:"value"`
}

func newClassTable(to Outputs, names naming.Names, decoder task.Task, log *logging.Logger) classTable {
	table := classTable{names: names, task: decoder, top: to.Top, buffer: bufio.NewWriter(to.Table)}
	if to.Format == JSONL {
		lines := json.NewEncoder(table.buffer)
		lines.SetEscapeHTML(false)
		table.write = func(a answer) { _ = lines.Encode(a) }
		table.writeValue = func(e estimate) { _ = lines.Encode(e) }
		return table
	}
	var notice sync.Once
	inert := func(cell string) string {
		if to.IsTerminal && strings.ContainsFunc(cell, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			return strings.Trim(strconv.QuoteToGraphic(cell), `"`)
		}
		if !isFormula(cell) {
			return cell
		}
		notice.Do(func() {
			log.Infof("A spreadsheet would run %.40q as a formula, so a ' stands before it and its like; "+
				"--format jsonl gives them exactly.", cell)
		})
		return "'" + cell
	}
	rows := csv.NewWriter(table.buffer) // which adds no buffer of its own to a bufio.Writer
	header := []string{"node", "rank", "class", "score"}
	if decoder.Kind() == task.Regression {
		header = []string{"node", "value"}
	}
	if to.Top > 0 {
		_ = rows.Write(header)
	}
	table.writeValue = func(e estimate) { _ = rows.Write([]string{inert(e.Node), string(e.Value)}) }
	table.write = func(a answer) {
		_ = rows.Write([]string{inert(a.Node), strconv.Itoa(a.Rank), inert(a.Class), string(a.Score)})
	}
	return table
}

var signedNumber = regexp.MustCompile(`^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// isFormula also knows the wide signs, which East Asian spreadsheets take for the narrow ones.
func isFormula(cell string) bool {
	cell = strings.TrimSpace(cell)
	first, size := utf8.DecodeRuneInString(cell)
	return size < len(cell) && strings.ContainsRune("=+-@＝＋－＠", first) && !signedNumber.MatchString(cell)
}

func (t classTable) add(nodes []int32, all []float32) error {
	classes := len(all) / len(nodes)
	for i := 0; i < len(nodes) && t.top > 0; i++ {
		node := t.names.Node(int(nodes[i]))
		for rank, choice := range t.task.Decode(all[i*classes:][:classes], t.top) {
			if t.task.Kind() == task.Regression {
				t.writeValue(estimate{node, json.Number(strconv.FormatFloat(choice.Value, 'g', 12, 64))})
				break
			}
			t.write(answer{node, rank + 1, t.names.Class(choice.Class), json.Number(strconv.FormatFloat(choice.Score, 'g', 6, 64))})
		}
	}
	return t.buffer.Flush()
}
