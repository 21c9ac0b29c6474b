package tablegraph

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// Times is --time_columns.
type Times struct {
	// Columns has entries such as races.date, in lower case.
	Columns []string
	// None says that dates are only features.
	None bool
}

// ParseTimes reads the flag's entries.
func ParseTimes(entries []string) (t Times, err error) {
	for _, entry := range entries {
		switch entry = schema.Key(strings.TrimSpace(entry)); {
		case entry == "none" && len(entries) == 1:
			t.None = true
		case !strings.Contains(entry, "."):
			return t, usage.Errorf("--time_columns takes table.column entries, as in task.date,races.date, or only the word none; not %.80q", entry)
		default:
			t.Columns = append(t.Columns, entry)
		}
	}
	return t, nil
}

func (t Times) areGiven() bool { return t.Columns != nil }

// names reports whether an entry names a table's column.
func (t Times) names(file File, column string) bool {
	return t.areGiven() && slices.Contains(t.Columns, schema.Key(file.Name())+"."+column)
}

func twoTimes(in *input, first, second int) error {
	return usage.Errorf("--time_columns names both %.40q and %.40q in %s; a table has one time", in.name(first), in.name(second), in.Path)
}

func spellTime(microseconds int64) string {
	return strings.TrimSuffix(time.UnixMicro(microseconds).UTC().Format(time.DateTime), " 00:00:00")
}

func (b *builder) fitTime(ctx context.Context, in *input, s *sample, at int) (*encode.TimeColumn, error) {
	request := encode.Request{At: s.places[at], Name: in.keys[at], Choice: b.Choices.of(in.file.Name(), in.keys[at]).Choice}
	c, err := s.FitTime(request, b.dialect(in))
	if err == nil && c.Unit != "" {
		b.say("%s: the numbers in %.40q are taken for %s", in.file.base(), in.name(at), c.Unit)
	}
	return c, in.locate(ctx, s.columns, err)
}

// sourcesOfTime returns the table if it is dated, and else the dated tables that its keys lead to.
func (b *builder) sourcesOfTime(t *nodeTable, isDated func(*nodeTable) bool) (sources []*nodeTable) {
	for reached, i := []*nodeTable{t}, 0; t != nil && i < len(reached); i++ {
		if isDated(reached[i]) {
			sources = append(sources, reached[i])
			continue
		}
		for _, other := range b.tables {
			leadsThere := func(l schema.Link) bool { return l.To == other.of.name }
			if slices.ContainsFunc(reached[i].stored.Links, leadsThere) && !slices.Contains(reached, other) {
				reached = append(reached, other)
			}
		}
	}
	return sources
}

func (t *nodeTable) hasTime() bool { return t.stored.Time != nil }

func (b *builder) alignTimes(context.Context) error {
	for _, t := range b.tables {
		if b.Like == nil && t.hasTime() {
			if err := b.alignTime(t.input, t.stored.Time); err != nil {
				return err
			}
		}
	}
	return nil
}

// alignTime makes a table's times comparable with the seeds'. A row that has only a day must not reach a seed at noon of that day.
func (b *builder) alignTime(in *input, c *encode.TimeColumn) error {
	var isCoarser, datesSeeds bool
	for _, source := range b.sourcesOfTime(b.target.table, (*nodeTable).hasTime) {
		seeds := source.stored.Time
		if (c.IsCount || seeds.IsCount) && c.Unit != seeds.Unit {
			return fmt.Errorf("the times in %.40q of %s, which are taken for %s, cannot be compared with those in %.40q of %s, which are taken for %s; "+
				"write both as 2024-02-01 13:05:00", c.Name, in.Path, cmp.Or(c.Unit, "dates"), seeds.Name, source.file.base(), cmp.Or(seeds.Unit, "dates"))
		}
		isCoarser, datesSeeds = isCoarser || c.Span.Compare(seeds.Span) > 0, datesSeeds || c == seeds
	}
	if isCoarser && !datesSeeds {
		c.EndOf = c.Span
		b.say("%s: %.40q tells only the %s, so a row is seen once its %[3]s is over", in.file.base(), c.Name, c.Span)
	}
	return nil
}

func (b *builder) allocateTimes(t *nodeType) error {
	if err := b.hold(9 * t.count()); err != nil { // with the marks of the rows that are held out
		return err
	}
	t.times = slices.Repeat([]int64{graph.NoTime}, t.count())
	return nil
}

// applyTimes gives rows the times of their keys, splits by time, and fits the encoders on the rows before the test period.
func (b *builder) applyTimes(ctx context.Context) error {
	if b.Like == nil && !b.Times.areGiven() {
		return b.checkNoLaterDates()
	}
	if err := b.checkTimeColumns(); err != nil {
		return err
	}
	if err := b.inheritTimes(ctx); err != nil {
		return err
	}
	if b.Like != nil && !b.schema.IsDated() {
		return nil
	}
	if err := b.checkTimes(ctx); err != nil || b.Like != nil {
		return err
	}
	target := b.target.table
	if target.sets == nil && target.labels.labelled > 0 {
		if b.splitByTime(target); target.sets != nil {
			target.heldOut = nil // it went by the lots of a drawn split
		}
	}
	start := target.testPeriod()
	if err := b.checkNoTimeIsMissing(start); err != nil {
		return err
	}
	for _, t := range b.tables {
		if t.heldOut == nil && t.of.times != nil {
			t.heldOut = make([]bool, t.rows)
		}
		for row, time := range t.of.times {
			t.heldOut[row] = t.heldOut[row] || time >= start
		}
		s, err := b.resample(ctx, t.input, t.others, t.heldOut)
		if err == nil {
			err = b.fit(ctx, t, s)
		}
		if b.held -= s.Size(); err != nil {
			return err
		}
	}
	return nil
}

// checkTimeColumns refuses an entry that names no column of the graph's tables.
func (b *builder) checkTimeColumns() error {
	var found []string
	for name, t := range b.schema.Tables {
		if t.Time != nil {
			found = append(found, schema.Key(name)+"."+t.Time.Name)
		}
	}
	for name, e := range b.schema.Edges {
		if e.Time != nil {
			found = append(found, schema.Key(name)+"."+e.Time.Name)
		}
	}
	for _, entry := range b.Times.Columns {
		if !slices.Contains(found, entry) {
			return usage.Errorf("--time_columns names %.80q, but the graph has no such table with such a column; "+
				"write a table's name without its extension, and leave the column out of --skip_columns", entry)
		}
	}
	return nil
}

// inheritTimes gives each row without a time the latest time of the rows that its keys name, through any number of links.
func (b *builder) inheritTimes(ctx context.Context) error {
	const longestChain = 1000
	hasOwn := map[*nodeType][]bool{}
	for _, t := range b.types {
		for _, time := range t.times {
			hasOwn[t] = append(hasOwn[t], time != graph.NoTime)
		}
	}
	for round, changes := 0, true; changes; round++ {
		if round > longestChain {
			return fmt.Errorf("rows inherit their times through more than %d links, which is the limit; give them times of their own", longestChain)
		}
		changes = false
		for _, r := range b.relations {
			src, dst, own := r.ends[0], r.ends[1], hasOwn[r.ends[0]]
			if !r.isLink || dst.times == nil || own != nil && !slices.Contains(own, false) {
				continue
			}
			if src.times == nil {
				if err := b.allocateTimes(src); err != nil {
					return err
				}
				changes = true
			}
			err := r.visit(func(pairs []int64) {
				for edge := range len(pairs) / 2 {
					if round%2 == 1 { // so that a chain within a table is followed quickly in either order
						edge = len(pairs)/2 - 1 - edge
					}
					if row, time := pairs[2*edge], dst.times[pairs[2*edge+1]]; time > src.times[row] && (own == nil || !own[row]) {
						src.times[row], changes = time, true
					}
				}
			})
			if err != nil {
				return err
			}
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	for _, t := range b.tables {
		b.warnOfBlankTimes(t, hasOwn[t.of])
	}
	return nil
}

// warnOfBlankTimes is for rows that have inherited a time although their table has its own.
func (b *builder) warnOfBlankTimes(t *nodeTable, hasOwn []bool) {
	blanks := 0
	for row, isOwn := range hasOwn {
		if !isOwn && t.of.times[row] != graph.NoTime {
			blanks++
		}
	}
	if blanks > 0 {
		b.warn("%s: %s a blank %.40q, and take the latest time of the rows that their keys name; if they came later, fill it in or remove them",
			t.Path, count(blanks, "row has", "rows have"), t.stored.Time.Name)
	}
}

// checkTimes requires a time of each row to predict for, and names the other rows that have none.
func (b *builder) checkTimes(ctx context.Context) error {
	if b.target.times == nil {
		return usage.Errorf("--time_columns gives the rows of %s no time, so there is none to predict as of; "+
			"name a column of its table too, or give --time_columns none", b.target.name)
	}
	for _, t := range b.tables {
		first, last, undated := int64(graph.NoTime), int64(graph.NoTime), 0
		for row, time := range t.of.times {
			switch {
			case time == graph.NoTime && t.of == b.target && (t.labels.has(row) || b.Like != nil):
				return fmt.Errorf("%s: the row has no time to predict as of; fill it in, or remove the row", t.where(ctx, row))
			case time == graph.NoTime:
				undated++
			case first == graph.NoTime:
				first, last = time, time
			default:
				first, last = min(first, time), max(last, time)
			}
		}
		if first != graph.NoTime {
			from := "its keys"
			if t.stored.Time != nil {
				from = fmt.Sprintf("%.40q", t.stored.Time.Name)
			}
			b.say("%s: times from %s, %s to %s", t.file.base(), from, spellTime(first), spellTime(last))
		}
		if undated > 0 {
			b.warn("%s: %s no time, so every seed can see them, however early it is", t.Path, count(undated, "row has", "rows have"))
		}
	}
	return nil
}
