package tablegraph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/prepare/encode"
)

// period is the span of a column of times.
type period struct {
	// name is as --time_columns takes it.
	name        string
	first, last int64
	// isFeature says that the user gave the column a kind, and mayBeTime that its table has keys but no time of its own.
	isFeature, mayBeTime bool
}

func (b *builder) findPeriods(in *input, s *sample, columns []int) (periods []period) {
	for _, at := range columns {
		kind := b.Choices.of(in.file.Name(), in.keys[at]).Kind
		if kind == encode.LeftOut {
			continue
		}
		if first, last, ok := s.Period(s.places[at]); ok {
			periods = append(periods, period{name: in.file.Name() + "." + in.name(at), first: first, last: last, isFeature: kind != ""})
		}
	}
	return periods
}

// laterPeriods returns, for each table but the target's, the column whose times reach furthest past a time, the latest first.
func (b *builder) laterPeriods(time int64) (later []period) {
	add := func(periods []period, mayBeTime bool) {
		if periods != nil && slices.MaxFunc(periods, byEnd).last > time {
			latest := slices.MaxFunc(periods, byEnd)
			latest.mayBeTime = mayBeTime
			later = append(later, latest)
		}
	}
	for _, t := range b.tables {
		if t.of != b.target {
			add(t.periods, t.stored.Time == nil && len(t.stored.Links) > 0)
		}
	}
	for _, r := range b.relations {
		add(r.periods, true)
	}
	slices.SortStableFunc(later, func(a, b period) int { return byEnd(b, a) })
	return later
}

func byEnd(a, b period) int { return cmp.Compare(a.last, b.last) }

// checkNoLaterDates refuses dated targets that could see rows from after their dates.
// The date of a row that their keys name may not be theirs, and gives only a warning.
func (b *builder) checkNoLaterDates() error {
	target, hasDates := b.target.table, func(t *nodeTable) bool { return t.periods != nil }
	sources := b.sourcesOfTime(target, hasDates)
	if sources == nil || target.label < 0 {
		return nil
	}
	source := slices.MaxFunc(sources, func(a, b *nodeTable) int {
		return byEnd(slices.MaxFunc(a.periods, byEnd), slices.MaxFunc(b.periods, byEnd))
	})
	own := slices.MaxFunc(source.periods, byEnd)
	entries := []string{own.name}
	for _, later := range b.laterPeriods(own.first) {
		if later.name != own.name {
			entries = append(entries, later.name)
		}
	}
	remedy := fmt.Sprintf("To show each %s only earlier rows, name each table's time, as in --time_columns %q.\n"+
		"If the dates are only features, give --time_columns none", b.target.name, strings.Join(entries, ","))
	sharesSource := func(t *nodeTable) bool {
		return t != target && t != source && slices.Contains(b.sourcesOfTime(t, hasDates), source)
	}
	switch {
	case source == target && len(entries) > 1:
		return fmt.Errorf("%.80q has later dates than %.80q, so the model could learn from the future, and its scores would be optimistic.\n%s",
			entries[1], own.name, remedy)
	case source != target && (len(entries) > 1 || slices.ContainsFunc(b.tables, sharesSource)):
		b.warn("if %.80q says when each %s happened, the model can learn from later rows, and its scores will be optimistic.\n%s", own.name, b.target.name, remedy)
	}
	return nil
}

// checkNoTimeIsMissing refuses rows that could reach a seed before their own date: edges, or rows with keys, whose table has
// dates in the test period but no time of its own. Any other row is reached only from one that the seed may see.
func (b *builder) checkNoTimeIsMissing(testPeriod int64) error {
	for _, later := range b.laterPeriods(testPeriod) {
		switch {
		case later.isFeature:
		case later.mayBeTime:
			return fmt.Errorf("%.80q has dates in the test period, but its table has no time of its own, so the model could learn from the future.\n"+
				"If it says when its rows happened, add it to --time_columns. If not, give it to --skip_columns, or give it a kind in the file of --columns", later.name)
		default:
			b.say("%.80q has dates in the test period, and is a feature; give it to --skip_columns if it is filled in after its row is made", later.name)
		}
	}
	return nil
}
