package tablegraph

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/ids"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// labelColumn is the target's labels as text, from which the task and the classes follow.
type labelColumn struct {
	texts ids.Index
	// of has each row's number in texts, or ids.Absent, or unlisted.
	of []int32
	// overflowed says that the labels are too many numbers to list.
	overflowed bool
	// distinct are the texts that are labels, and labelled counts their rows.
	distinct []label
	labelled int
}

// unlisted stands for a label that came after the overflow.
const unlisted = math.MaxInt32

type label struct {
	text   string
	number int32
	rows   int
	// value is NaN unless the text is a number.
	value float64
}

func (l label) isNumber() bool { return !math.IsNaN(l.value) }

func (c *labelColumn) has(row int) bool { return c.of != nil && c.of[row] >= 0 }

func (c *labelColumn) size() int { return c.texts.Size() + 4*cap(c.of) }

func (b *builder) addLabels(c *labelColumn, text *table.Column, numbers *[]int32) error {
	const mostNumbers = 1 << 16
	if c.overflowed {
		for row := range text.Len() {
			if c.of = append(c.of, unlisted); text.Blank(row) || b.schema.IsNoLabel(text.Text(row)) {
				c.of[len(c.of)-1] = ids.Absent
			}
		}
		return nil
	}
	next := int32(c.texts.Len())
	*numbers = c.texts.AddColumn(text, false, *numbers)
	for row, number := range *numbers {
		if number == next {
			if next++; schema.CheckText("label", text.Text(row)) != nil && text.Text(row)[0] != '[' { // NumPy breaks a long list's lines
				return &encode.CellError{Row: row, Err: schema.CheckText("label", text.Text(row))}
			}
		}
	}
	c.of = append(c.of, *numbers...)
	if task := b.givenTask(); c.texts.Len() > mostNumbers && (task == "" || task == schema.Regression) {
		_, isNumber := table.ParseNumber(c.texts.ID(mostNumbers))
		c.overflowed = isNumber || task == schema.Regression
	}
	return nil
}

// givenTask is empty if the task is to be inferred.
func (b *builder) givenTask() schema.Task {
	if b.Like != nil {
		return b.Like.Task
	}
	return b.Task
}

// settleLabels finds the task and the classes.
func (b *builder) settleLabels(ctx context.Context, t *nodeTable, s *sample) error {
	if t.of != b.target {
		return nil
	}
	c, notation := &t.labels, b.schema.LabelNotation
	var doubt error
	if b.Like == nil && t.label >= 0 {
		request := encode.Request{At: s.places[t.label], Choice: b.Choices.of(t.of.name, t.keys[t.label]).Choice}
		notation, doubt = s.FitNotation(request, b.dialect(t.input))
	}
	b.listLabels(t, notation)
	if c.labelled == 0 {
		if b.Like == nil {
			b.schema.Task = schema.Classes
			const message = "no table of nodes has labels in a column %q, so the graph serves only to predict; to train, set --label_name"
			b.warn(message, b.schema.Label)
		}
		t.label, c.of = -1, nil
		return nil
	}
	if b.Like != nil {
		return b.addNewClasses(t)
	}
	separator := s.ListSeparator(s.places[t.label])
	if b.Task == "" {
		b.schema.Task = c.inferTask(separator)
	}
	if odd, problem := b.checkLabels(c); problem != "" {
		return fmt.Errorf("%s: %s", t.where(ctx, slices.Index(c.of, odd.number)), problem)
	}
	switch b.schema.Task {
	case schema.Regression:
		b.schema.LabelNotation = notation
		return t.locate(ctx, s.columns, doubt)
	case schema.MultiLabel:
		if b.schema.LabelSeparator = cmp.Or(separator, c.anySeparator()); separator == encode.Bracketed {
			b.schema.LabelSeparator = encode.Collections // new rows may have the first set()
		}
		if c.areVectors(b.schema.LabelSeparator) {
			return fmt.Errorf("%s: labels such as %.40q look like vectors, which rgat does not predict; "+
				"list the names of each row's labels, as in a|b, or give one class or number", t.Path, c.distinct[0].text)
		}
		b.schema.Classes = c.items(b.schema.LabelSeparator)
	case schema.Classes:
		b.schema.Classes = sortedTexts(c.distinct)
	}
	if n := len(b.schema.Classes); n > dataset.MaxClasses || n == 0 && b.schema.Task == schema.MultiLabel {
		return fmt.Errorf("%s has %d different labels, where 1 to %d are allowed; check --label_name and --task", t.Path, n, dataset.MaxClasses)
	}
	for _, class := range b.schema.Classes {
		if err := schema.CheckText("label", []byte(class)); err != nil {
			return fmt.Errorf("%s: %w", t.Path, err)
		}
	}
	return nil
}

// listLabels takes the labels from the rows whose text stands for none.
func (b *builder) listLabels(t *nodeTable, notation encode.Notation) {
	c := &t.labels
	all := make([]label, c.texts.Len())
	var cell table.Column
	areNumbers, areCodes := true, true
	for number := range all {
		text := c.texts.ID(number)
		cell.Reset(table.Field{Kind: table.Text})
		cell.AddText(text)
		all[number] = label{text: schema.LabelKey(string(text)), number: int32(number), value: math.NaN()}
		if value, ok := notation.Read(&cell, 0, t.DecimalComma); ok {
			all[number].value = value
		}
		if !table.IsBlank(text) {
			areNumbers, areCodes = areNumbers && all[number].isNumber(), areCodes && shortCode.Match(text)
		}
	}
	isLabel := make([]bool, len(all))
	for number, l := range all {
		mayBeClass := l.text == "NA" && areCodes && !areNumbers || l.text == "None" && !areNumbers
		if b.Like != nil {
			mayBeClass = table.IsBlank([]byte(l.text)) && slices.Contains(b.Like.Classes, l.text)
		}
		isLabel[number] = (mayBeClass || !table.IsBlank([]byte(l.text))) && !b.schema.IsNoLabel([]byte(l.text))
	}
	same, first := make([]int32, len(all)), map[string]int32{}
	for number, l := range all {
		if _, isSecond := first[l.text]; !isSecond {
			first[l.text] = l.number
		}
		same[number] = first[l.text]
	}
	for row, number := range c.of {
		switch {
		case number == unlisted:
			c.labelled++
		case number >= 0 && isLabel[number]:
			c.of[row] = same[number]
			all[same[number]].rows++
			c.labelled++
		default:
			c.of[row] = ids.Absent
		}
	}
	c.distinct = slices.DeleteFunc(all, func(l label) bool { return l.rows == 0 })
}

// shortCode is a code of the kind that NA may be one of.
var shortCode = regexp.MustCompile(`^[A-Z]{2,4}$`)

// inferTask takes numbers that hardly recur for values to predict, and lists for sets of labels.
func (c *labelColumn) inferTask(separator string) schema.Task {
	var numbers, fractions, single int
	least, most := math.Inf(1), math.Inf(-1)
	for _, l := range c.distinct {
		if !l.isNumber() {
			continue
		}
		numbers, least, most = numbers+1, min(least, l.value), max(most, l.value)
		if l.value != math.Trunc(l.value) {
			fractions++
		}
		if l.rows == 1 {
			single++
		}
	}
	const fewFractions, fewWhole = 10, 20
	hardlyRecur, areNumbered := 3*numbers > c.labelled, most-least+1 == float64(numbers)
	isList := func(l label) bool { return !l.isNumber() && len(itemsOf(l.text, cmp.Or(separator, "|"))) > 1 }
	switch {
	case c.overflowed:
		return schema.Regression
	case slices.ContainsFunc(c.distinct, isList):
		return schema.MultiLabel
	case 2*numbers <= len(c.distinct) || numbers < 3:
	case fractions > 0 && (numbers > fewFractions || hardlyRecur), numbers > fewWhole && (hardlyRecur || !areNumbered && 5*single > numbers):
		return schema.Regression
	}
	return schema.Classes
}

func itemsOf(text, separator string) (items []string) {
	var cell table.Column
	cell.AddText([]byte(text))
	for item := range encode.Items(&cell, 0, separator) {
		items = append(items, schema.LabelKey(item))
	}
	return items
}

// areVectors is true of lists of equally many numbers that are only zeros and ones, or have fractions.
func (c *labelColumn) areVectors(separator string) bool {
	length, areBits, haveFractions := len(itemsOf(c.distinct[0].text, separator)), true, false
	for _, l := range c.distinct {
		items := itemsOf(l.text, separator)
		if len(items) != length {
			return false
		}
		for _, item := range items {
			value, isNumber := table.ParseNumber([]byte(item))
			if !isNumber && !schema.IsTruthValue(item) {
				return false
			}
			areBits, haveFractions = areBits && (!isNumber || value == 0 || value == 1), haveFractions || isNumber && value != math.Trunc(value)
		}
	}
	return length > 1 && (areBits || haveFractions)
}

// anySeparator is for labels that do not look like lists.
func (c *labelColumn) anySeparator() string {
	for _, separator := range []string{"|", ";", ","} {
		if slices.ContainsFunc(c.distinct, func(l label) bool { return strings.Contains(l.text, separator) }) {
			return separator
		}
	}
	return "|"
}

func (c *labelColumn) items(separator string) []string {
	seen := map[string]bool{}
	var items []label
	for _, l := range c.distinct {
		for _, item := range itemsOf(l.text, separator) {
			if !seen[item] && (!table.IsBlank([]byte(item)) || table.MayBeValue([]byte(item))) {
				seen[item], items = true, append(items, label{text: item})
			}
		}
	}
	return sortedTexts(items)
}

// sortedTexts puts 9 before 10, so that labels from 0 up are their own classes. The order of the rows plays no part.
func sortedTexts(labels []label) (texts []string) {
	labels = slices.Clone(labels)
	for i, l := range labels {
		labels[i].value, _ = strconv.ParseFloat(l.text, 64)
	}
	slices.SortFunc(labels, func(a, b label) int { return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.text, b.text)) })
	for _, l := range labels {
		texts = append(texts, l.text)
	}
	return texts
}

var unknowns = []string{"unknown", "unk", "missing", "undefined", "nil", "(null)", "unlabeled", "unlabelled", "n.a.", "?", "-", "--"}

// checkLabels returns a label that is in doubt, and why. Giving --task settles all doubts about classes.
func (b *builder) checkLabels(c *labelColumn) (odd label, problem string) {
	if b.schema.Task == schema.Regression {
		if at := slices.IndexFunc(c.distinct, func(l label) bool { return !l.isNumber() }); at >= 0 {
			const message = "the label %.40q is not a number to predict; give it to --no_label if it stands for none, or give --task classes"
			return c.distinct[at], fmt.Sprintf(message, c.distinct[at].text)
		}
		return odd, ""
	}
	if b.Task != "" {
		return odd, ""
	}
	isOtherThanCount := func(l label) bool { return l.text != "-1" && !(l.value >= 0) }
	areCounts := len(c.distinct) > 2 && !slices.ContainsFunc(c.distinct, isOtherThanCount)
	spellings := map[string]string{}
	for _, l := range c.distinct {
		if slices.Contains(unknowns, strings.ToLower(l.text)) || table.MayBeValue([]byte(l.text)) || l.text == "-1" && areCounts {
			const message = `the label %.40q, which %s, may be a class or stand for none; give --no_label=%[1]q, or --task %[3]s to keep it`
			return l, fmt.Sprintf(message, l.text, count(l.rows, "row has", "rows have"), b.schema.Task)
		}
		if other, isSecond := spellings[encode.Fold(l.text)]; isSecond {
			const message = "the labels %+.40q and %+.40q may be one; spell them alike, or give --task %s to keep both"
			return l, fmt.Sprintf(message, other, l.text, b.schema.Task)
		}
		spellings[encode.Fold(l.text)] = l.text
	}
	return odd, ""
}

// addNewClasses is for --like, whose classes keep their numbers.
func (b *builder) addNewClasses(t *nodeTable) error {
	known := b.schema.ClassNumbers()
	var own []string
	switch b.schema.Task {
	case schema.Classes:
		own = sortedTexts(t.labels.distinct)
	case schema.MultiLabel:
		own = t.labels.items(b.schema.LabelSeparator)
	}
	isKnown := func(class string) bool { _, found := known[class]; return found }
	own = slices.DeleteFunc(own, isKnown)
	for _, class := range own {
		if err := encode.CheckCode(class, isKnown); err != nil {
			return fmt.Errorf("%s: the label %w", t.Path, err)
		}
	}
	if len(own) > 0 {
		b.warn("%s has classes that the run cannot predict: %s", t.Path, schema.Listed(own))
	}
	if b.schema.Task == schema.Classes {
		b.schema.Classes = append(b.schema.Classes, own...)
	}
	return nil
}

// sayTask tells what the labels were taken for.
func (b *builder) sayTask(t *nodeTable) {
	what := map[schema.Task]string{
		schema.Classes:    "one of " + count(len(b.schema.Classes), "class", "classes"),
		schema.MultiLabel: "any of " + count(len(b.schema.Classes), "label", ""),
		schema.Regression: "a number",
	}[b.schema.Task]
	how := ""
	if b.givenTask() == "" {
		how = "; --task chooses another"
	}
	b.say("task: %s, as %.40q gives %s %s%s", b.schema.Task, t.name(t.label), count(t.labels.labelled, "row", ""), what, how)
	if blanks := t.rows - t.labels.labelled; blanks > 0 && b.schema.Task == schema.MultiLabel {
		b.say("%s blank, and neither trained on nor scored; write [] where no label applies", count(blanks, "row's labels are", "rows' labels are"))
	}
}
