package encode

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rgat/rgat/internal/format/table"
)

// The most values of a column that get a feature, unless the user says otherwise. They do not depend on the table's length.
const (
	mostCategories = 1024
	mostKeys       = 4096
	mostItems      = 4096
	mostWords      = 4096
)

// leastCount is how many rows must have a value. A model could only overfit to a rarer one.
const leastCount = 2

type counted struct {
	value string
	// count is the number of cells that have it, and last the latest of them.
	count, last int
}

// tally counts values by their canonical spelling. It takes no new ones past a number that its memory allows; the
// sample is in a random order, so the common ones are in by then.
type tally struct {
	values []counted
	places map[string]int32
}

func newTally() *tally { return &tally{places: map[string]int32{}} }

func (t *tally) add(value string, cell int) { t.addUpTo(MaxWidth, value, cell) }

func (t *tally) addUpTo(most int, value string, cell int) {
	const longest = 1 << 10
	if len(value) > longest {
		return
	}
	value = canonical(value)
	switch at, known := t.places[value]; {
	case known && t.values[at].last != cell:
		t.values[at].count++
		t.values[at].last = cell
	case !known && len(t.values) < most:
		value = strings.Clone(value)
		t.places[value] = int32(len(t.values))
		t.values = append(t.values, counted{value, 1, cell})
	}
}

func countDistinct(cells []string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(cells))))
}

// top keeps the commonest values, in alphabetical order.
func top(all []counted, width int) []counted {
	slices.SortFunc(all, func(a, b counted) int { return cmp.Or(b.count-a.count, cmp.Compare(a.value, b.value)) })
	all = all[:min(len(all), width)]
	slices.SortFunc(all, func(a, b counted) int { return cmp.Compare(a.value, b.value) })
	return all
}

func (c *Column) keep(values []counted) (cells int) {
	for _, one := range values {
		c.Values = append(c.Values, one.value)
		cells += one.count
	}
	return cells
}

// tokens lists what is counted in a cell: its category, its items or its words.
func (c *Column) tokens(in *table.Column, row int) iter.Seq[string] {
	return func(yield func(string) bool) {
		switch c.Kind {
		case List:
			Items(in, row, c.Separator)(yield)
		case Text:
			words(cellOf(in, row))(yield)
		default:
			yield(cellOf(in, row))
		}
	}
}

// appendPlaces appends the places of a cell's tokens, in ascending order. It gives any others to unknown, unless that is nil.
func (c *Column) appendPlaces(found []int32, places map[string]int32, in *table.Column, row int, unknown func(string)) []int32 {
	start := len(found)
	for token := range c.tokens(in, row) {
		at, known := places[token]
		if !known && !c.Exact && (c.Kind != Text || !isASCII(token)) { // such a word has one spelling
			if other := c.respell(token); other != token {
				at, known = places[other]
			}
		}
		if known {
			found = append(found, at)
		} else if unknown != nil {
			unknown(token)
		}
	}
	slices.Sort(found[start:])
	return found
}

func (c *Column) respell(token string) string {
	if c.Version1 {
		return Fold(token)
	}
	return canonical(token)
}

// Vocabulary counts, over a whole table, the values that its sample showed, and the first few that it missed. It then
// keeps the commonest, so that a longer table has as many features as a shorter one, or more.
type Vocabulary struct {
	*tally
	// missed is nil where the sample alone has values enough.
	missed *tally
	fitted *Fitted
	choice Choice
	width  int
	// cells is the number of those that were not blank.
	cells int
}

func (f *fitting) collectValues(usualWidth int) {
	v := &Vocabulary{tally: newTally(), fitted: f.Fitted, choice: f.choice, width: cmp.Or(f.choice.Width, usualWidth)}
	for row := range f.in.Len() {
		for token := range f.tokens(f.in, row) {
			v.add(token, row)
		}
	}
	for i := range v.values {
		v.values[i].count = 0
	}
	if len(v.values) < v.spare() {
		v.missed = newTally()
	}
	f.Vocabulary = v
}

// Size is about the memory that the vocabulary holds, in bytes.
func (v *Vocabulary) Size() int {
	const bytesPerValue = 100
	if v.missed == nil {
		return bytesPerValue * len(v.values)
	}
	return bytesPerValue * (len(v.values) + len(v.missed.values))
}

// spare is a number of values among which the commonest are sure to fill the width.
func (v *Vocabulary) spare() int { return min(4*v.width, MaxWidth) }

// Found is what a batch adds to a Vocabulary.
type Found struct {
	places []int32
	cells  int
	// missed has the tokens that the sample lacks, and missedIn their cells.
	missed   table.Column
	missedIn []int
}

// Find looks through the rows that are not held out. It may run for several batches at once.
func (v *Vocabulary) Find(in *table.Column, heldOut []bool, found *Found) {
	found.places, found.cells, found.missedIn = found.places[:0], 0, found.missedIn[:0]
	found.missed.Reset(table.Field{Kind: table.Text})
	var unknown func(string)
	if v.missed != nil {
		unknown = func(token string) {
			found.missed.AddText(bytesOf(token))
			found.missedIn = append(found.missedIn, found.cells)
		}
	}
	for row := range in.Len() {
		if !isHeld(heldOut, row) && !in.Blank(row) {
			start := len(found.places)
			found.places = v.fitted.appendPlaces(found.places, v.places, in, row, unknown)
			found.places = found.places[:start+len(slices.Compact(found.places[start:]))]
			found.cells++
		}
	}
}

// Add counts what Find found, for one batch at a time.
func (v *Vocabulary) Add(found *Found) {
	for i, cell := range found.missedIn {
		v.missed.addUpTo(v.spare(), view(found.missed.Text(i)), v.cells+cell)
	}
	v.cells += found.cells
	for _, at := range found.places {
		v.values[at].count++
	}
}

// Finish completes the column once every batch was added.
func (v *Vocabulary) Finish() {
	f := v.fitted
	if f.Vocabulary = nil; v.missed != nil {
		v.values = append(v.values, v.missed.values...)
	}
	least := leastCount
	if v.choice.Kind != "" && !slices.ContainsFunc(v.values, func(c counted) bool { return c.count >= least }) {
		least = 1 // the user wants the column
	}
	kept := top(slices.DeleteFunc(v.values, func(c counted) bool { return c.count < least }), v.width)
	if len(kept) == 0 {
		f.LeaveOut("nothing in it recurs")
		return
	}
	rare := v.cells - f.keep(kept)
	amount := func(noun string) string {
		return humanize.Comma(int64(len(kept))) + " " + english.PluralWord(len(kept), noun, "")
	}
	switch f.Kind {
	case List:
		f.note("%s", amount("item"))
	case Text:
		for _, word := range kept {
			f.Weights = append(f.Weights, float32(1+math.Log(float64(v.cells)/float64(word.count))))
		}
		f.note("%s", amount("word"))
	default:
		f.note("%s", amount("value"))
		if f.Other = rare > 0; f.Other {
			f.note("one feature for rarer ones")
		}
		if 4*rare > v.cells && v.choice.Kind == "" {
			f.note("if they are keys, give it to --link_columns")
		}
	}
}

// FitKeys makes categories of the ids of the nodes that are mentioned most.
func FitKeys(mentions []int32, id func(node int) []byte) *Column {
	var common []counted
	for node, count := range mentions {
		if count >= leastCount {
			common = append(common, counted{value: string(id(node)), count: int(count)})
		}
		if len(common) == 4*mostKeys {
			common = top(common, mostKeys)
		}
	}
	keys := &Column{Name: "id", Kind: Category, Other: true, Exact: true}
	keys.keep(top(common, mostKeys))
	return keys
}
