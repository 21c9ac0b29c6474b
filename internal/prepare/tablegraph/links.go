package tablegraph

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/ids"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// ParseLinks reads the entries of --link_columns. A column alone also names the type.
func ParseLinks(entries []string) (map[string]string, error) {
	links := map[string]string{}
	for _, entry := range entries {
		column, to := entry, entry
		if at := strings.LastIndexByte(entry, '='); at >= 0 {
			column, to = entry[:at], entry[at+1:]
		}
		column, to = schema.Key(strings.TrimSpace(column)), strings.TrimSpace(to)
		if err := graph.CheckName(to); err != nil {
			return nil, usage.Errorf("--link_columns takes column=type, as in director_name=director, but %v", err)
		}
		if other := links[column]; other != "" && other != to {
			return nil, usage.Errorf("--link_columns leads %q to both %s and %s; choose one", column, other, to)
		}
		links[column] = to
	}
	return links, nil
}

// referencedTables returns the tables that a column may be a foreign key of, by its name, the likeliest first.
func (b *builder) referencedTables(t *nodeTable, at int) (found []*nodeTable) {
	name := t.keys[at]
	isGeneric := name == "" || name == "id" || name == "node_id" || databaseID.MatchString(name)
	if kind := b.Choices.of(t.of.name, name).Kind; len(b.tables) < 2 || isGeneric || kind != "" && kind != idKind ||
		at == t.id && namesType(name, t.of.name) || at != t.id && b.Links[name] != "" || b.isSupervision(name) {
		return nil
	}
	for _, other := range b.tables {
		switch {
		case other == t || other.id < 0:
		case namesType(name, other.of.name):
			found = slices.Insert(found, 0, other)
		case other.keys[other.id] == name && (at != t.id || !b.isInEdges(t.of.name) || !b.isInEdges(other.of.name)):
			found = append(found, other)
		}
	}
	return found
}

// candidate is a sample of a column that may be a foreign key.
type candidate struct {
	values    *table.Column
	separator string
}

const candidateCells = 2000

// inspectKeys finds out how the user's links are spelled, and keeps samples of the columns that may be foreign keys.
func (b *builder) inspectKeys(t *nodeTable, s *sample) {
	labels := b.labelsToGuess(&t.labels)
	for i := range t.stored.Links {
		l := &t.stored.Links[i]
		at := t.find(is(l.Column))
		if chosen := b.Choices.of(t.of.name, l.Column).Separator; chosen != nil {
			l.Separator = *chosen
		} else {
			l.Separator = s.ListSeparator(s.places[at])
		}
		values, _ := s.Values(s.places[at], candidateCells)
		l.KeepsNA = areCodes(values, l.Separator)
		b.warnOfLeak(t, s, at, nil, labels)
	}
	t.candidates = map[int]candidate{}
	for _, at := range t.others {
		if b.referencedTables(t, at) != nil && !t.copies[at] {
			values, _ := s.Values(s.places[at], candidateCells)
			t.candidates[at] = candidate{values, s.ListSeparator(s.places[at])}
		}
	}
	if t.id >= 0 && b.referencedTables(t, t.id) != nil { // the table may add columns to another
		values := new(table.Column)
		for node := 0; node < t.rows; node += 1 + t.rows/candidateCells {
			values.AddText(t.of.ids.ID(node))
		}
		t.candidates[t.id] = candidate{values: values}
	}
}

// areCodes reports whether keys are such as EU and AS, among which NA is one too.
func areCodes(values *table.Column, separator string) bool {
	for row := range values.Len() {
		for key := range encode.Items(values, row, separator) {
			if !shortCode.MatchString(key) {
				return false
			}
		}
	}
	return values.Len() > 0
}

// isMostlyIn reports whether a table has more than half of the keys.
func (c candidate) isMostlyIn(other *nodeTable) bool {
	balance := 0
	for row := range c.values.Len() {
		for key := range encode.Items(c.values, row, c.separator) {
			if balance--; other.of.ids.Find([]byte(key)) != ids.Absent {
				balance += 2
			}
		}
	}
	return balance > 0
}

// findForeignKeys makes a link of each column that has the name of another table's id, and its values.
func (b *builder) findForeignKeys(context.Context) error {
	for _, t := range b.tables {
		for _, at := range slices.Sorted(maps.Keys(t.candidates)) {
			c, name, tables := t.candidates[at], t.keys[at], b.referencedTables(t, at)
			i := slices.IndexFunc(tables, func(other *nodeTable) bool {
				linksBack := slices.ContainsFunc(other.stored.Links, func(l schema.Link) bool { return l.Column == name && l.To == t.of.name })
				return !linksBack && c.isMostlyIn(other)
			})
			if i < 0 {
				if at != t.id && tables != nil && c.values.Len() > 0 {
					b.warn("%s: the column %.40q is no link, as %s lacks most of its values", t.Path, t.name(at), tables[0].file.base())
				}
				continue
			}
			l := schema.Link{Column: name, To: tables[i].of.name, Relation: relationName(name), Separator: c.separator}
			if slices.ContainsFunc(b.folder.Edges, func(f File) bool { return slices.Equal(f.Names, []string{t.of.name, l.Relation, l.To}) }) {
				continue
			}
			t.stored.Links, t.isLenient[name] = append(t.stored.Links, l), true
			t.others = slices.DeleteFunc(t.others, func(other int) bool { return other == at })
			t.features = slices.DeleteFunc(t.features, func(f feature) bool { return f.at == at })
		}
		t.candidates = nil
	}
	return nil
}

// readLinks scans the keys and the times, once all the nodes that have tables are known.
func (b *builder) readLinks(ctx context.Context) error {
	for _, t := range b.tables {
		if t.stored.Links == nil && t.stored.Time == nil {
			continue
		}
		// In this order, the nodes' numbers do not depend on that of the columns.
		slices.SortFunc(t.stored.Links, func(a, b schema.Link) int { return cmp.Compare(a.Column, b.Column) })
		if err := b.scanLinks(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// linkScan reads a table's keys and times.
type linkScan struct {
	*builder
	t      *nodeTable
	reader *schema.Reader
	// relations has each one once, and links says which each link adds to.
	relations []*relation
	links     []linkState
}

type linkState struct {
	relation int
	to       *nodeType
	edges    int
	// unknown counts the keys that the other table lacks, and firstUnknown describes one.
	unknown      int
	firstUnknown string
}

type linkBatch struct {
	schema.Rows
	nodes [][]int32
	next  []int
	pairs [][]int64
}

func (b *builder) scanLinks(ctx context.Context, t *nodeTable) (err error) {
	s := &linkScan{builder: b, t: t}
	if s.reader, err = b.schema.Bind(t.of.name, t.Source, schema.ReadKeys|schema.ReadTimes); err != nil {
		return err
	}
	withTables := map[string]*ids.Index{}
	for _, l := range t.stored.Links {
		isSame := func(r *relation) bool { return r.name == t.of.name+"__"+l.Relation+"__"+l.To }
		at := slices.IndexFunc(s.relations, isSame)
		if other := slices.IndexFunc(b.relations, isSame); at < 0 && other >= 0 {
			return fmt.Errorf("the column %.40q of %s gives the relation %s, which a table of edges gives too; leave one out",
				l.Column, t.Path, b.relations[other].name)
		}
		if at < 0 {
			r, err := b.newRelation(t.of.name, l.Relation, l.To)
			if err != nil {
				return err
			}
			defer r.file.Discard()
			r.isLink, at, s.relations = true, len(s.relations), append(s.relations, r)
		}
		to := b.typeNamed(l.To)
		if s.links = append(s.links, linkState{relation: at, to: to}); to.table != nil {
			withTables[l.To] = &to.ids
		}
	}
	s.reader.HasNode = func(typeName string, id []byte) bool {
		return withTables[typeName] != nil && withTables[typeName].Find(id) != ids.Absent || b.base != nil && b.base.HasNode(typeName, id)
	}
	if t.stored.Time != nil {
		if err := b.allocateTimes(t.of); err != nil {
			return err
		}
	}
	if err := table.Scan(ctx, t.Source, s.reader.Columns, s.work, s.finish); err != nil {
		return err
	}
	for _, r := range s.relations {
		if err := r.file.Commit(); err != nil {
			return err
		}
	}
	s.report()
	return nil
}

func (s *linkScan) work(batch *table.Batch, w *linkBatch) error {
	if batch.First+batch.Rows > s.t.rows {
		return changed(batch.Path)
	}
	if err := s.reader.Read(batch, &w.Rows); err != nil {
		return err
	}
	if len(w.Times) > 0 {
		copy(s.t.of.times[batch.First:], w.Times)
	}
	w.nodes = reuse.Resized(w.nodes, len(s.links))
	for i := range s.links {
		if to := s.links[i].to; to.table != nil {
			w.nodes[i] = to.ids.FindColumn(&w.Keys[i].IDs, w.nodes[i])
		}
	}
	return nil
}

// finish goes row by row, so that new nodes and edges come in an order that does not depend on the batches.
func (s *linkScan) finish(batch *table.Batch, w *linkBatch) error {
	w.next, w.pairs = reuse.Resized(w.next, len(s.links)), reuse.Resized(w.pairs, len(s.relations))
	clear(w.next)
	for i := range w.pairs {
		w.pairs[i] = w.pairs[i][:0]
	}
	for row := range batch.Rows {
		for i := range s.links {
			for keys := &w.Keys[i]; w.next[i] < len(keys.Rows) && int(keys.Rows[w.next[i]]) == row; w.next[i]++ {
				if err := s.addEdge(batch, w, i, row); err != nil {
					return fmt.Errorf("%s: column %.40q: %w", batch.Where(row), s.t.stored.Links[i].Column, err)
				}
			}
		}
	}
	for i, r := range s.relations {
		if err := r.add(w.pairs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *linkScan) addEdge(batch *table.Batch, w *linkBatch, link, row int) (err error) {
	l, key := &s.links[link], w.Keys[link].IDs.Text(w.next[link])
	node := int32(ids.Absent)
	if l.to.table != nil {
		node = w.nodes[link][w.next[link]]
	}
	if l.to.table == nil || node == ids.Absent && s.base != nil {
		before, count := l.to.ids.Size(), l.to.ids.Len()
		node = l.to.add(key)
		err = s.holdIDs(l.to, before)
		if keys := s.schema.Keys[l.to.name]; keys != nil && s.base == nil && int(node) == count {
			err = cmp.Or(err, keys.CheckKey(string(l.to.ids.ID(count))))
		}
	}
	switch {
	case node != ids.Absent:
		w.pairs[l.relation] = append(w.pairs[l.relation], int64(batch.First+row), int64(node))
		l.edges++
	case s.Like == nil && !s.t.isLenient[s.t.stored.Links[link].Column]:
		return unknownID(l.to, nil, key)
	default:
		err = encode.CheckCode(string(key), l.to.ids.Has)
		if l.unknown++; l.unknown == 1 {
			l.firstUnknown = fmt.Sprintf("%s: %s has no id %.40q", batch.Where(row), l.to.table.file.base(), key)
		}
	}
	return err
}

func (s *linkScan) report() {
	for i, l := range s.links {
		stored, lists := s.t.stored.Links[i], ""
		if stored.Separator != "" {
			lists = ", from lists of keys"
		}
		name := s.t.name(s.t.find(is(stored.Column)))
		s.say("%s: %.40q gives %s of %s%s", s.t.file.base(), name, count(l.edges, "edge", ""), s.relations[l.relation].name, lists)
		if l.unknown > 0 {
			s.warn("%s, so the column %.40q gives no edge there; it has %s in all", l.firstUnknown, name, count(l.unknown, "such key", ""))
		}
	}
}
