package tablegraph

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/ids"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// readIDs makes the first scan of each table of nodes, and infers what its sample shows.
func (b *builder) readIDs(ctx context.Context) error {
	for _, t := range b.tables {
		s, err := b.scanIDs(ctx, t)
		if err != nil {
			return err
		}
		if t.rows == 0 && b.base == nil {
			return fmt.Errorf("%s has no row below its column names; add its nodes, or remove it", t.Path)
		}
		if err := b.settleLabels(ctx, t, s); err != nil {
			return err
		}
		if b.Like == nil {
			if err := b.inferFromSample(ctx, t, s); err != nil {
				return err
			}
		}
		b.held -= s.Size()
	}
	return nil
}

// sample is a survey of some columns of a table.
type sample struct {
	*encode.Survey
	// columns are their positions among the table's fields, and places the reverse.
	columns []int
	places  map[int]int
}

func newSample(in *input, columns []int) *sample {
	s := &sample{Survey: encode.NewSurvey(in.fields(columns)), columns: columns, places: map[int]int{}}
	for place, at := range columns {
		s.places[at] = place
	}
	return s
}

// errNoIDs says that a first column, which may or may not be the id, is none.
var errNoIDs = errors.New("the first column holds no ids")

// scanIDs starts again if a column turns out not to have the role that its position or its name suggested.
func (b *builder) scanIDs(ctx context.Context, t *nodeTable) (*sample, error) {
	for held := b.held; ; b.held = held {
		scan := b.newIDScan(t)
		err := table.Scan(ctx, t.Source, scan.columns, scan.work, scan.finish)
		switch {
		case errors.Is(err, errNoIDs):
			if t.keys[t.id] != "" {
				t.others = slices.Insert(t.others, 0, t.id)
			}
			t.id, t.idByPosition, t.stored.ID = -1, false, nil
		case errors.Is(err, errNoSplitWord) && b.Like == nil && !scan.hasSplitWord:
			t.others, t.split.named = append(t.others, t.split.named), -1
			slices.Sort(t.others)
		case err != nil:
			return nil, err
		case scan.notData != nil:
			return nil, scan.notData
		default:
			scan.sample.Close()
			return scan.sample, nil
		}
	}
}

type idScan struct {
	*builder
	t      *nodeTable
	sample *sample
	// columns begin with the sample's and end with the split's. id and label are positions in them, or -1.
	columns   []int
	id, label int
	// inDoubt allows errNoIDs. indexes is for numbered rows, and holdsOutByLot for a test set that is yet to be drawn.
	inDoubt, indexes, holdsOutByLot bool

	size         int
	hasSplitWord bool
	// notData refuses the latest row, if it is the last.
	notData error
}

type idBatch struct {
	ids                       *table.Column
	spelledIDs, spelledLabels table.Column
	numbers, blanks           []int32
	sets                      []set
	heldOut                   []bool
	// problem is of the split. It waits for finish, which knows whether the column is one.
	problem error
}

func (b *builder) newIDScan(t *nodeTable) *idScan {
	t.of.ids, t.rows, t.labels, t.sets, t.heldOut = ids.Index{}, 0, labelColumn{}, nil, nil
	s := &idScan{builder: b, t: t, indexes: b.isNamed(t.of.name)}
	if b.base != nil {
		s.indexes, t.firstNumber = true, b.base.Count(t.of.name)
	}
	s.inDoubt = t.idByPosition && !s.indexes
	s.holdsOutByLot = b.Like == nil && t.label >= 0 && t.split.leavesTestOpen()
	add := func(at int) int {
		if at >= 0 && !slices.Contains(s.columns, at) {
			s.columns = append(s.columns, at)
		}
		return slices.Index(s.columns, at)
	}
	if b.Like == nil {
		s.columns = slices.Clone(t.others)
		for _, l := range t.stored.Links {
			add(t.find(is(l.Column)))
		}
		add(t.time)
		add(t.label)
	}
	s.sample = newSample(t.input, slices.Clone(s.columns))
	s.id, s.label = add(t.id), add(t.label)
	if s.columns = append(s.columns, t.split.columns()...); len(s.columns) == 0 {
		s.columns = t.columns[:1] // to count the rows
	}
	return s
}

func (s *idScan) work(batch *table.Batch, w *idBatch) (err error) {
	t := s.t
	if s.id < 0 {
		w.ids = numbered(t.firstNumber+batch.First, batch.Rows, &w.spelledIDs)
	} else if w.ids, err = schema.IDs(&batch.Columns[s.id], &w.spelledIDs); s.inDoubt && (err != nil || !couldBeIDs(&batch.Columns[s.id])) {
		return errNoIDs
	} else if err != nil {
		return schema.Locate(batch, t.name(t.id), err)
	}
	w.sets, w.heldOut = w.sets[:0], w.heldOut[:0]
	if split := len(t.split.columns()); split > 0 {
		w.sets = reuse.Resized(w.sets, batch.Rows)
		w.problem = t.split.read(batch.Columns[len(s.columns)-split:], t.DecimalComma, w.sets)
	}
	for row := 0; row < batch.Rows && (s.holdsOutByLot || len(w.sets) > 0); row++ {
		if s.holdsOutByLot {
			w.heldOut = append(w.heldOut, naming.Lot(string(w.ids.Text(row)), naming.SplitSeed) < naming.TestShare)
		} else {
			w.heldOut = append(w.heldOut, w.sets[row] == testSet)
		}
	}
	w.blanks = encode.CountBlanks(batch.Columns[:len(s.sample.columns)], w.heldOut, w.blanks)
	return nil
}

// numbered returns the ids of rows that have none.
func numbered(first, rows int, ids *table.Column) *table.Column {
	ids.Reset(table.Field{Kind: table.Text})
	var digits [20]byte
	for row := range rows {
		ids.AddText(strconv.AppendInt(digits[:0], int64(first+row), 10))
	}
	return ids
}

// couldBeIDs is false of measurements, lists and prose.
func couldBeIDs(in *table.Column) bool {
	const mostSpaces = 12
	for row := range in.Len() {
		number, isNumber := in.Number(row)
		if in.Kind == table.Text && !isNumber {
			number, isNumber = table.ParseNumber(bytes.Replace(in.Text(row), []byte(","), []byte("."), 1))
		}
		if in.Kind == table.List || isNumber && math.Abs(number-math.Trunc(number)) > 0 ||
			in.Kind == table.Text && bytes.Count(in.Text(row), []byte(" ")) > mostSpaces {
			return false
		}
	}
	return true
}

func (s *idScan) finish(batch *table.Batch, w *idBatch) error {
	t := s.t
	s.hasSplitWord = s.hasSplitWord || slices.ContainsFunc(w.sets, func(s set) bool { return s != noSet })
	s.notData = s.inspectLastRow(batch)
	if cell := new(encode.CellError); errors.As(w.problem, &cell) {
		if cell.Row == batch.Rows-1 && s.notData != nil {
			return s.notData
		}
		return schema.Locate(batch, t.name(cell.Column), w.problem)
	}
	if t.rows += batch.Rows; t.rows > graph.MaxNodes {
		return fmt.Errorf("%s has more than %d rows, which is the limit", t.Path, graph.MaxNodes)
	}
	if s.id >= 0 || s.indexes {
		if w.numbers = t.of.ids.AddColumn(w.ids, true, w.numbers); batch.First == 0 {
			t.of.ids.Expect(t.Rows, (s.job.Memory-s.held)/2)
		}
		for row, number := range w.numbers {
			if int(number) != batch.First+row {
				return s.repeatedID(batch, w.ids, row)
			}
		}
	}
	if s.label >= 0 {
		if err := s.addLabels(&t.labels, batch.Columns[s.label].AsText(&w.spelledLabels), &w.numbers); err != nil {
			return schema.Locate(batch, t.name(t.label), err)
		}
	}
	t.sets, t.heldOut = append(t.sets, w.sets...), append(t.heldOut, w.heldOut...)
	s.sample.Add(batch.Columns[:len(s.sample.columns)], batch.First, batch.Rows, w.heldOut, w.blanks)

	before := s.size
	s.size = t.of.ids.Size() + t.labels.size() + cap(t.sets) + cap(t.heldOut) + s.sample.Size()
	if err := s.hold(s.size - before); err != nil {
		return fmt.Errorf("%s: %w", batch.Where(0), err)
	}
	return nil
}

func (s *idScan) repeatedID(batch *table.Batch, ids *table.Column, row int) error {
	if s.inDoubt {
		return errNoIDs
	}
	remedy := `give each node one row, with its id in the first column or in one named "id"`
	if !s.indexes {
		remedy += fmt.Sprintf("; or, to keep every row, give %.40q to --skip_columns", s.t.name(s.t.id))
	}
	return fmt.Errorf("%s: the id %.40q is there twice; %s", batch.Where(row), ids.Text(row), remedy)
}

var totalsWord = regexp.MustCompile(
	`(?i)^((grand|sub) ?)?(totals?|totale|totaal|sum|summe|gesamt|gesamtergebnis|合計|合计|总计|итого):?$`)

// inspectLastRow knows a row of totals by its word among nothing but numbers and blanks. A note is alone in its row,
// and is several words, or the fence of Markdown.
func (s *idScan) inspectLastRow(batch *table.Batch) error {
	row, numbers, texts := batch.Rows-1, 0, 0
	var text []byte
	for i := range batch.Columns {
		in := &batch.Columns[i]
		if in.Blank(row) {
			continue
		}
		if _, isNumber := encode.ReadNumber(in, row, s.t.DecimalComma); isNumber {
			numbers++
		} else if texts++; i != s.label {
			text = in.AppendText(nil, row)
		}
	}
	const remedy = "remove it, or move it up if it is data"
	isNote := string(text) == "```" || len(batch.Columns) > 2 && bytes.Count(text, []byte(" ")) > 1
	switch {
	case texts != 1 || batch.First+row < 2:
	case totalsWord.Match(text):
		return fmt.Errorf("%s: the last row looks like one of totals; %s", batch.Where(row), remedy)
	case isNote && numbers == 0 && s.t.Delimited && s.Like == nil:
		return fmt.Errorf("%s: the last row has only %.40q, and looks like a note; %s", batch.Where(row), text, remedy)
	}
	return nil
}
