package encode

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/format/table"
)

// Pairing finds out whether values map one-to-one to classes. The zero value has seen none.
type Pairing[Value comparable] struct {
	classOf map[Value]int32
	valueOf map[int32]Value
	// Broken says that they do not, whatever else is added.
	Broken bool
}

// Add takes a labelled row.
func (p *Pairing[Value]) Add(value Value, class int32) {
	if p.classOf == nil {
		p.classOf, p.valueOf = map[Value]int32{}, map[int32]Value{}
	}
	before, isKnown := p.classOf[value]
	if _, isTaken := p.valueOf[class]; isKnown || isTaken || p.Broken {
		p.Broken = p.Broken || !isKnown || before != class
		return
	}
	p.classOf[value], p.valueOf[class] = class, value
}

// Holds needs two classes or more.
func (p *Pairing[Value]) Holds() bool { return !p.Broken && len(p.classOf) > 1 }

// Labels gives a row's class, or -1, and the name of a class.
type Labels struct {
	Of    []int32
	Names []string
	// Ranges, for numbers to predict, replaces Names. It has for each class the range of values that it is in.
	Ranges []int32
}

func (l Labels) of(row int) int32 {
	switch class := l.Of[row]; {
	case l.Ranges == nil || class < 0:
		return class
	case int(class) < len(l.Ranges):
		return l.Ranges[class]
	}
	return -1
}

// CopiesLabel reports whether a column maps one-to-one to the classes in the sample. A blank may be one of its
// values. If it is not, share is that of the labelled rows in which the column is filled; otherwise it is 1.
func (s *Survey) CopiesLabel(at int, labels Labels) (copies bool, share float64) {
	in := &s.columns[at].sample
	var withBlanks, withoutBlanks Pairing[string]
	labelled, filled := 0, 0
	for i := 0; i < len(s.sample) && !withoutBlanks.Broken; i++ {
		class, cell := labels.Of[s.sample[i].row], ""
		if class < 0 {
			continue
		}
		if labelled++; !in.Blank(i) {
			cell = view(table.Key(bytesOf(cellOf(in, i))))
			withoutBlanks.Add(cell, class)
			filled++
		}
		withBlanks.Add(cell, class)
	}
	const leastRows = 50 // fewer could agree by chance
	if withBlanks.Holds() && !withoutBlanks.Broken {
		return labelled >= leastRows, 1
	}
	return withoutBlanks.Holds() && filled >= leastRows, float64(filled) / float64(max(labelled, 1))
}

// GivesAway reports whether a column alone tells the labels of the sample nearly without error. c is nil for keys.
func (s *Survey) GivesAway(at int, c *Column, labels Labels, decimalComma bool) bool {
	const leastRows, leastPerClass, mostRows = 20, 5, 1000
	in := &s.columns[at].sample
	var rows []labelledCell
	var dates dateParser
	classes := map[int32]int{}
	for _, i := range s.shuffled {
		row := labelledCell{class: labels.of(s.sample[i].row)}
		switch {
		case row.class < 0 || len(rows) >= max(mostRows, 2*leastPerClass*len(classes)):
			continue
		case c != nil && c.Length > 0:
			return false
		case in.Blank(i):
			row.isBlank = true
		case c != nil && (c.Kind == Number || c.Kind == AsIs) && len(c.Measures) == 0:
			row.value, _ = c.numberAt(in, i, decimalComma)
		case c != nil && c.Kind == Date:
			t, _ := c.timeAt(&dates, in, i)
			row.value = c.seconds(t)
		default:
			row.cell = cellOf(in, i)
		}
		rows = append(rows, row)
		classes[row.class]++
	}
	if len(classes) < 2 || len(rows) < max(leastRows, leastPerClass*len(classes)) {
		return false
	}
	if c != nil && (c.Kind == List || c.Kind == Text) && labels.Ranges == nil && namesOwnLabel(rows, labels.Names) {
		return true
	}

	// Each row is guessed to have the label of the row before it in sorted order. Equal cells stay in their random order.
	slices.SortStableFunc(rows, labelledCell.compare)
	wrong := 1 - len(classes) // where one class ends and the next begins
	for i := 1; i < len(rows); i++ {
		if rows[i].class != rows[i-1].class {
			wrong++
		}
	}
	agreeing := 0
	for _, count := range classes {
		agreeing += count * count
	}
	byChance := float64(len(rows)) - float64(agreeing)/float64(len(rows))
	return byChance >= leastPerClass+float64(len(classes)) && float64(wrong) <= 0.1*byChance
}

type labelledCell struct {
	cell    string
	value   float64
	class   int32
	isBlank bool
}

func (a labelledCell) compare(b labelledCell) int {
	switch {
	case a.isBlank == b.isBlank:
		return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.cell, b.cell))
	case a.isBlank:
		return -1
	}
	return 1
}

// namesOwnLabel reports whether nearly every cell holds its own label, and most lack that of the row before.
func namesOwnLabel(rows []labelledCell, names []string) bool {
	own, others, pairs := 0, 0, 0
	for i, row := range rows {
		cell := strings.ToLower(row.cell)
		if strings.Contains(cell, strings.ToLower(names[row.class])) {
			own++
		}
		if i > 0 && rows[i-1].class != row.class {
			pairs++
			if strings.Contains(cell, strings.ToLower(names[rows[i-1].class])) {
				others++
			}
		}
	}
	return 20*own >= 19*len(rows) && 2*others < pairs
}
