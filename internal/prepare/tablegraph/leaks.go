package tablegraph

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// leastCopied is the number of labelled rows from which a one-to-one mapping to the labels is no chance.
const leastCopied = 100

// mayBeCopied is false where labels hardly recur, as any column of distinct values would map to them.
func (c *labelColumn) mayBeCopied() bool {
	const leastRowsEach = 5
	return !c.overflowed && c.labelled >= max(leastCopied, leastRowsEach*len(c.distinct))
}

func (c *labelColumn) asClasses() encode.Labels {
	labels := encode.Labels{Of: c.of, Names: make([]string, c.texts.Len())}
	for _, l := range c.distinct {
		labels.Names[l.number] = l.text
	}
	return labels
}

// labelsToGuess puts numbers to predict into quartiles, which a column that follows the label tells as it would classes.
func (b *builder) labelsToGuess(c *labelColumn) encode.Labels {
	if b.schema.Task != schema.Regression || c.labelled == 0 {
		return c.asClasses()
	}
	labels, below, rows := encode.Labels{Of: c.of, Ranges: make([]int32, c.texts.Len())}, 0, 0
	for _, l := range c.distinct {
		rows += l.rows
	}
	for _, l := range slices.SortedFunc(slices.Values(c.distinct), func(a, b label) int { return cmp.Compare(a.value, b.value) }) {
		labels.Ranges[l.number], below = int32(4*below/rows), below+l.rows
	}
	return labels
}

// findCopies marks the columns that copy the label, unless the user has chosen their kinds, and drops such links.
func (b *builder) findCopies(t *nodeTable, s *sample) {
	if !t.labels.mayBeCopied() {
		return
	}
	t.copies = map[int]bool{}
	labels := t.labels.asClasses()
	for place, at := range s.columns {
		if at == t.label || at == t.time || b.Choices.of(t.of.name, t.keys[at]).Kind != "" {
			continue
		}
		if copies, share := s.CopiesLabel(place, labels); copies && share*float64(t.labels.labelled) >= leastCopied {
			t.copies[at] = true
			b.warn("%s: the column %.40q is left out, as it is a copy of the label; to keep it, give it a kind in the file of --columns", t.Path, t.name(at))
			if i := slices.IndexFunc(t.stored.Links, func(l schema.Link) bool { return l.Column == t.keys[at] }); i >= 0 {
				t.stored.Links, t.others = slices.Delete(t.stored.Links, i, i+1), append(t.others, at)
			}
		}
	}
}

// warnOfLeak is for a column that is no copy of the label, but tells it nearly as well. c is nil for keys.
func (b *builder) warnOfLeak(t *nodeTable, s *sample, at int, c *encode.Column, labels encode.Labels) {
	if t.labels.labelled > 0 && b.schema.Task != schema.MultiLabel && s.GivesAway(s.places[at], c, labels, t.DecimalComma) {
		const remedy = "unless it is known before the label is, give it to --skip_columns, or the scores will be optimistic"
		b.warn("%s: the column %.40q gives the label away; %s", t.Path, t.name(at), remedy)
	}
}

// copiesLabel reports whether a relation leads from each labelled node to a node that stands for its label.
func (b *builder) copiesLabel(r *relation) (bool, error) {
	end := slices.Index(r.ends[:], b.target)
	if end < 0 || r.ends[0] == r.ends[1] || b.target.table == nil || !b.target.table.labels.mayBeCopied() || b.Choices.keeps[r.name] != 0 {
		return false, nil
	}
	labels := &b.target.table.labels
	var pairing encode.Pairing[int64]
	seen := map[int64]bool{}
	err := r.visit(func(pairs []int64) {
		for i := 0; i < len(pairs) && !pairing.Broken; i += 2 {
			if node := pairs[i+end]; labels.has(int(node)) {
				if pairing.Add(pairs[i+1-end], labels.of[node]); len(seen) < leastCopied {
					seen[node] = true
				}
			}
		}
	})
	if err != nil || !pairing.Holds() || len(seen) < leastCopied {
		return false, err
	}
	b.warn("the relation %s is left out, as it is a copy of the label; to keep it, write %s in the file of --columns",
		r.name, fmt.Sprintf(`"%s: %s"`, r.name, keepWord))
	return true, nil
}
