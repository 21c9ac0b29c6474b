package tablegraph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/ids"
	"github.com/rgat/rgat/internal/prepare/schema"
)

func (b *builder) readEdgeTables(ctx context.Context) error {
	for _, file := range b.folder.Edges {
		if stored := b.schema.Edges[file.Name()]; stored != nil && stored.LeftOut && stored.Types == nil {
			b.say("%s is left out, as it was for the run", file.base())
			continue
		}
		in, err := b.open(ctx, file)
		if err != nil {
			return err
		}
		types, err := b.edgeTypes(ctx, in)
		if err == nil && types == nil {
			err = b.readEdges(ctx, in, "")
		}
		for i := 0; i < len(types) && err == nil; i++ {
			err = b.readEdges(ctx, in, types[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// edgeScan reads a table of edges.
type edgeScan struct {
	*builder
	*input
	*relation
	stored *schema.Edges
	// scanned has the two ends, and then the time and the type, where there are such. time and kind are -1 for none.
	scanned    []int
	time, kind int

	// only, unless it is empty, is the type of the edges that are taken.
	only string
	// skipped counts the rows that lack an end, and undated those whose time is blank.
	skipped, undated           int
	firstSkipped, firstUndated string
}

type edgeBatch struct {
	text    [2]*table.Column
	spelled [2]table.Column
	nodes   [2][]int32
	times   []int64
	pairs   []int64
	// missing lists the rows that lack an end, and omitted also those of other types.
	missing, omitted []int
	spelledTypes     table.Column
}

func (b *builder) readEdges(ctx context.Context, in *input, only string) (err error) {
	file := in.file
	if only != "" {
		file.Names = []string{file.Names[0], folderName(only, ""), file.Names[2]}
	}
	s := &edgeScan{builder: b, input: in, only: only, stored: cmp.Or(b.schema.Edges[file.Name()], &schema.Edges{})}
	if b.Like != nil && s.stored.LeftOut {
		b.say("%s is left out, as it was for the run", file.Name())
		return nil
	}
	if b.base != nil && !b.base.TakesEdges(file.Name()) {
		return fmt.Errorf("%s: the run had no such table of edges; its tables are %s", in.Path, schema.Listed(tableNames(b.schema)))
	}
	if slices.ContainsFunc(b.relations, func(r *relation) bool { return strings.EqualFold(r.name, file.Name()) }) {
		return fmt.Errorf("%s: another table or another type of edges also gives the relation %s; rename one", in.Path, file.Name())
	}
	if s.relation, err = b.newRelation(file.Names[0], file.Names[1], file.Names[2]); err != nil {
		return err
	}
	defer s.relation.file.Discard()
	how, err := s.findColumns(ctx)
	if err != nil {
		return err
	}
	if s.isDated = s.time >= 0; s.isDated {
		if s.times, err = b.newSink(filepath.Join(filepath.Dir(s.path), dataset.EdgeTimeFile), npy.AnyRows); err != nil {
			return err
		}
		defer s.times.Discard()
	}
	if err := table.Scan(ctx, s.Source, s.scanned, s.work, s.finish); err != nil {
		return err
	}
	if how == byPosition && s.Delimited && s.namesNode(0) && s.namesNode(1) {
		return fmt.Errorf("%s: the row names two nodes, so it may be an edge; %s", s.Where, addHeader)
	}
	if s.isDated {
		if err := s.times.Commit(); err != nil {
			return err
		}
	}
	if err := s.relation.file.Commit(); err != nil {
		return err
	}
	s.report(how)
	if b.Like != nil {
		return nil
	}
	b.schema.Edges[file.Name()] = s.stored
	if s.stored.LeftOut, err = b.copiesLabel(s.relation); s.stored.LeftOut {
		b.relations = b.relations[:len(b.relations)-1]
	}
	return err
}

// How the ends of the edges were found.
const (
	byName = iota
	byPosition
	withoutHeader
)

const addHeader = `begin the file with a header row (a heading), such as "source,destination"`

// findColumns finds the ends, the time and the type of the edges.
func (s *edgeScan) findColumns(ctx context.Context) (how int, err error) {
	columns := s.input.columns
	if len(columns) > 2 && s.keys[columns[0]] == "" { // pandas' row numbers
		columns = columns[1:]
	}
	s.time, s.kind = -1, s.find(isEdgeType)
	for _, at := range columns {
		if s.Times.names(s.input.file, s.keys[at]) || s.stored.Time != nil && s.stored.Time.Name == s.keys[at] {
			if s.time >= 0 {
				return how, twoTimes(s.input, s.time, at)
			}
			s.time = at
		}
	}
	if s.stored.Time != nil && s.time < 0 {
		return how, fmt.Errorf("%s lacks the column %.40q, which gave the run's edges their times", s.Path, s.stored.Time.Name)
	}
	columns = slices.DeleteFunc(slices.Clone(columns), func(at int) bool { return at == s.time || at == s.kind })
	ends, named := schema.NamedEnds(s.keys, columns, [2]string{s.ends[0].name, s.ends[1].name})
	if !named {
		ends, named = s.storedEnds(columns)
	}
	if !named && s.input.file.source != nil { // the keys of an object have no order
		return how, fmt.Errorf("%s: an edge needs the keys %.40q and %.40q", s.Path, cmp.Or(s.stored.Ends[0], "source"), cmp.Or(s.stored.Ends[1], "target"))
	}
	if !named {
		if how, err = s.endsByPosition(columns); err != nil {
			return how, fmt.Errorf("%s: %w", s.Where, err)
		}
		if ends = [2]int(columns); how == byPosition && s.Like == nil {
			s.stored.Ends = [2]string{s.keys[ends[0]], s.keys[ends[1]]}
		}
	}
	s.scanned = slices.DeleteFunc([]int{ends[0], ends[1], s.time, s.kind}, func(at int) bool { return at < 0 })
	return how, s.inspectTimes(ctx, slices.DeleteFunc(columns, func(at int) bool { return at == ends[0] || at == ends[1] }))
}

// storedEnds finds the columns that were the ends in the run's table, in whatever order they stand now.
func (s *edgeScan) storedEnds(columns []int) (ends [2]int, found bool) {
	for end, name := range s.stored.Ends {
		place := slices.IndexFunc(columns, func(at int) bool { return s.keys[at] == name })
		if place < 0 {
			return ends, false
		}
		ends[end] = columns[place]
	}
	return ends, ends[0] != ends[1]
}

// inspectTimes fits the time column. Without one, it looks for times that a dated target must not see.
func (s *edgeScan) inspectTimes(ctx context.Context, further []int) error {
	switch {
	case s.Like != nil:
		return nil
	case s.time >= 0:
		further = []int{s.time}
	case !s.Times.areGiven() && (s.target.table == nil || s.target.table.periods == nil):
		return nil
	}
	sample, err := s.resample(ctx, s.input, further, nil)
	if s.held -= sample.Size(); err != nil {
		return err
	}
	if s.time >= 0 {
		if s.stored.Time, err = s.fitTime(ctx, s.input, sample, s.time); err != nil {
			return err
		}
		return s.alignTime(s.input, s.stored.Time)
	}
	s.periods = s.findPeriods(s.input, sample, further)
	return nil
}

func (s *edgeScan) namesNode(end int) bool {
	name := []byte(s.input.name(s.scanned[end]))
	return s.ends[end].ids.Find(name) != ids.Absent || s.base != nil && s.base.HasNode(s.ends[end].name, name)
}

// endsByPosition takes the first row for an edge if it names nodes of the tables, or else holds whole numbers.
func (s *edgeScan) endsByPosition(columns []int) (how int, err error) {
	if len(columns) != 2 {
		const remedy = `give any other to --skip_columns, or name the two "source" and "target"`
		return how, fmt.Errorf("an edge has two columns, its %s and its %s, but there are %d; %s", s.ends[0].name, s.ends[1].name, len(columns), remedy)
	}
	s.scanned = columns
	isEdge := s.Delimited
	for end, t := range s.ends {
		_, isNumber := table.ParseInt([]byte(s.input.name(columns[end])))
		isEdge = isEdge && (s.namesNode(end) || s.schema.Tables[t.name] == nil && (isNumber || s.schema.Tables[s.ends[1-end].name] != nil))
	}
	switch {
	case !isEdge:
		return byPosition, nil
	case slices.Equal(s.keys, []string{"0", "1"}):
		return how, errors.New(`"0,1" may be an edge, or the names that pandas gives two columns; ` + addHeader)
	}
	s.Source, err = s.Headerless()
	return withoutHeader, err
}

// work finds the nodes of the types that have tables.
func (s *edgeScan) work(batch *table.Batch, w *edgeBatch) (err error) {
	w.missing = w.missing[:0]
	for end, t := range s.ends {
		in := &batch.Columns[end]
		if err := schema.CheckNotRounded(in); err != nil {
			return schema.Locate(batch, s.input.name(s.scanned[end]), err)
		}
		if in.Kind == table.List {
			return fmt.Errorf("%s: the column %.40q holds lists, where an edge has one id at each end", s.Where, s.input.name(s.scanned[end]))
		}
		if t.table != nil {
			w.nodes[end] = t.ids.FindColumn(in, w.nodes[end])
		}
		if t.table != nil && !slices.Contains(w.nodes[end], ids.Absent) {
			continue
		}
		w.text[end] = in.AsText(&w.spelled[end])
		for row := range batch.Rows {
			switch id := w.text[end].Text(row); {
			case t.table != nil && w.nodes[end][row] != ids.Absent:
			case s.base != nil && s.base.HasNode(t.name, id):
			case table.IsBlank(id) && (t.table != nil || !table.MayBeValue(id)):
				w.missing = append(w.missing, row)
			case t.table != nil && s.base == nil:
				return fmt.Errorf("%s: %w", batch.Where(row), unknownID(t, s.ends[1-end], id))
			case schema.CheckText("id", id) != nil:
				return fmt.Errorf("%s: %w", batch.Where(row), schema.CheckText("id of the "+t.name, id))
			}
		}
	}
	slices.Sort(w.missing)
	w.missing = slices.Compact(w.missing)
	if w.omitted = append(w.omitted[:0], w.missing...); s.only != "" {
		s.omitOtherTypes(batch, w)
	}
	if s.time >= 0 {
		w.times, err = s.stored.Time.Times(&batch.Columns[2], w.times)
		return schema.Locate(batch, s.input.name(s.time), err)
	}
	return nil
}

// unknownID explains an id that a type's table lacks. otherEnd may be nil.
func unknownID(t, otherEnd *nodeType, id []byte) error {
	if otherEnd != nil && otherEnd.table != nil && otherEnd.ids.Find(id) != ids.Absent {
		return fmt.Errorf("%.40q is no %s but a %s; put the columns in the order of the file's name", id, t.name, otherEnd.name)
	}
	return fmt.Errorf("%s has no id %.40q; add the node there, or remove the edge", t.table.Path, id)
}

// finish adds the nodes of the types without tables, in the order of the rows.
func (s *edgeScan) finish(batch *table.Batch, w *edgeBatch) error {
	if s.skipped += len(w.missing); s.firstSkipped == "" && s.skipped > 0 {
		s.firstSkipped = batch.Where(w.missing[0])
	}
	sizes := [2]int{s.ends[0].ids.Size(), s.ends[1].ids.Size()}
	// Whole columns are faster, and number the nodes alike unless both ends share the index.
	inBulk := len(w.omitted) == 0 && s.ends[0] != s.ends[1] && s.base == nil
	for end, t := range s.ends {
		if t.table == nil && inBulk {
			w.nodes[end] = t.ids.AddColumn(w.text[end], false, w.nodes[end])
		}
	}
	w.pairs = w.pairs[:0]
	for row, omitted := 0, w.omitted; row < batch.Rows; row++ {
		if len(omitted) > 0 && omitted[0] == row {
			omitted = omitted[1:]
			continue
		}
		if s.time >= 0 {
			if w.times[row] == graph.NoTime {
				if s.undated++; s.undated == 1 {
					s.firstUndated = batch.Where(row)
				}
			}
			w.times[len(w.pairs)/2] = w.times[row]
		}
		for end, t := range s.ends {
			if !inBulk && (t.table == nil || w.nodes[end][row] == ids.Absent) {
				w.pairs = append(w.pairs, int64(t.add(w.text[end].Text(row))))
			} else {
				w.pairs = append(w.pairs, int64(w.nodes[end][row]))
			}
		}
	}
	for end, t := range slices.Compact(slices.Clone(s.ends[:])) {
		if err := s.holdIDs(t, sizes[end]); err != nil {
			return fmt.Errorf("%s: %w", batch.Where(0), err)
		}
	}
	if s.time >= 0 {
		if _, err := s.times.Write(hostmem.As[byte](w.times[:len(w.pairs)/2])); err != nil {
			return err
		}
	}
	return s.add(w.pairs)
}

func (s *edgeScan) report(how int) {
	order := fmt.Sprintf("the first is the %s, the second the %s", s.ends[0].name, s.ends[1].name)
	edges := count(s.edges, "edge", "")
	if s.only != "" {
		edges += fmt.Sprintf(" of the type %.40q", s.only)
	}
	switch from, to := s.input.name(s.scanned[0]), s.input.name(s.scanned[1]); how {
	case byName:
		s.say("%s: %s from %.40q to %.40q", s.input.file.base(), edges, from, to)
	case byPosition:
		s.say("%s: %s from %.40q to %.40q (by position: %s)", s.input.file.base(), edges, from, to, order)
	default:
		s.say("%s: %s, without a header row; of its columns, %s", s.input.file.base(), edges, order)
	}
	var further []string
	for _, at := range s.input.columns {
		if !slices.Contains(s.scanned, at) && s.keys[at] != "" {
			further = append(further, s.input.name(at))
		}
	}
	if further != nil {
		s.say("  left out, as edges have no features: %s", schema.Listed(further))
	}
	if s.skipped > 0 {
		s.warn("%s: the row lacks an id, and gives no edge; there are %s like it in all", s.firstSkipped, count(s.skipped, "row", ""))
	}
	if s.undated > 0 {
		s.warn("%s: the edge has no time in %.40q, so every seed sees it; there are %s like it in all",
			s.firstUndated, s.input.name(s.time), count(s.undated, "edge", ""))
	}
}
