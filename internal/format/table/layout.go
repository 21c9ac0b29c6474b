package table

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// layout is how a file of text with a heading is laid out.
type layout struct {
	syntax
	// titles is the number of rows above the heading, and title is the first.
	titles int
	title  string
	// rows are the first few, from the heading on.
	rows []sampledRow
	// err is what ended the sample, in errLine.
	err     error
	errLine int
}

// sampledRows is the most rows that decide a layout.
const sampledRows = 32

type sampledRow struct {
	cells []string
	// count includes the empty cells at the end, and width does not.
	count, width int
	start, end   position
	// isComment marks column names that were found in a comment.
	isComment bool
}

var (
	quotedText    = regexp.MustCompile(`"[^"]*"`)
	delimiterHint = regexp.MustCompile(`^"?sep=([,;\t|])`)
	idHeading     = regexp.MustCompile(`(?i)(^|[^\pL])id$|^name$`)
)

// findLayout judges by the start of a file, which is cut unless it is all of it.
func findLayout(start []byte, cut, tabbed, edgeList bool) layout {
	if !edgeList {
		return findDelimiter(start, cut, tabbed, false)
	}
	var comment, first []byte
	for line := range bytes.Lines(start) {
		if first = bytes.TrimSpace(line); isComment(first) {
			comment, first = first, nil
		} else if len(first) > 0 {
			break
		}
	}
	l := findDelimiter(start, cut, tabbed, comment != nil)
	ends, _, _ := bytes.Cut(first, []byte(" {"))
	if !bytes.ContainsAny(ends, ",;\t|") && (!l.hasColumns() || len(ends) < len(first)) {
		spaced := syntax{delimiter: " ", anyOf: " ", returnEndsLine: l.returnEndsLine, commentLines: comment != nil}
		if other := layoutWith(spaced, start, cut); other.hasColumns() {
			l = other
		}
	}
	// SNAP and numpy.savetxt put the column names into the last comment.
	names := strings.FieldsFunc(string(comment), func(r rune) bool { return strings.ContainsRune("#%,;| \t", r) })
	if l.hasColumns() && l.titles == 0 && len(names) == l.rows[0].width && namesEnds(names) && !namesEnds(l.rows[0].cells) {
		at := l.rows[0].start
		l.rows = slices.Insert(l.rows, 0, sampledRow{cells: names, width: len(names), start: at, end: at, isComment: true})
		for i, name := range names[:2] {
			names[i] = endName.FindStringSubmatch(name)[1]
		}
	}
	return l
}

var endName = regexp.MustCompile(`(?i)^(src|source|from|dst|dest|destination|target|to)(_?node)?(_?id)?$`)

func namesEnds(names []string) bool {
	return endName.MatchString(names[0]) && endName.MatchString(names[1])
}

func findDelimiter(start []byte, cut, tabbed, commentLines bool) layout {
	unquoted := start[:min(len(start), 64<<10)]
	for commentLines && isComment(unquoted) {
		_, unquoted, _ = bytes.Cut(unquoted, newline)
	}
	unquoted = quotedText.ReplaceAll(unquoted, nil)
	end := bytes.IndexAny(unquoted, "\r\n")
	usual := syntax{delimiter: ",", commentLines: commentLines}
	usual.returnEndsLine = end < 0 || unquoted[end] == '\r' && !bytes.HasPrefix(unquoted[end:], []byte("\r\n"))
	if at := bytes.IndexAny(unquoted, ",;\t"); at >= 0 {
		usual.delimiter = string(unquoted[at])
	}
	if tabbed {
		usual.delimiter = "\t"
	}
	if hint := delimiterHint.FindSubmatch(start); hint != nil { // Excel's
		usual.delimiter = string(hint[1])
		l := layoutWith(usual, start, cut)
		if l.titles == 0 && len(l.rows) > 0 {
			l.titles, l.rows = 1, l.rows[1:]
		}
		return l
	}

	first := layoutWith(usual, start, cut)
	if first.titles == 0 && first.hasColumns() && (len(first.rows) == 1 || first.rows[1].width > 1) && !anyWider(first.rows) {
		return first
	}
	best := first
	for _, usual.delimiter = range []string{",", ";", "\t", "|"} {
		other := layoutWith(usual, start, cut)
		if !other.hasColumns() || other.titles > 0 && other.misfits() > 0 {
			continue
		}
		if !best.hasColumns() || cmp.Or(other.misfits()-best.misfits(), other.titles-best.titles) < 0 {
			best = other
		}
	}
	return best
}

func layoutWith(s syntax, start []byte, cut bool) layout {
	const enoughCells = 1 << 16
	text := tokenizer{syntax: s, text: slices.Clone(start)}
	if s.returnEndsLine {
		returnsToNewlines(text.text)
	}
	if cut {
		text.text = text.text[:s.wholeRows(text.text)]
	}
	l := layout{syntax: s}
	for cells := 0; text.at < len(text.text) && len(l.rows) < sampledRows && (cells < enoughCells || len(l.rows) < 3); {
		if l.err = text.next(MaxWidth); l.err != nil {
			l.errLine = text.line + 1
			break
		}
		if text.width == 0 {
			continue
		}
		row := sampledRow{count: text.count, width: text.width, start: position{text.start, text.line}, end: position{text.at, text.lines}}
		if text.width <= MaxWidth {
			row.cells = text.strings()
		}
		l.rows, cells = append(l.rows, row), cells+text.width
	}
	l.titles = countTitles(l.rows)
	for _, row := range l.rows[:l.titles] {
		if title := strings.Join(row.cells, s.delimiter); l.title == "" && !strings.HasPrefix(title, "sep=") {
			l.title = title
		}
	}
	l.rows = l.rows[l.titles:]
	return l
}

func (l layout) hasColumns() bool { return len(l.rows) > 0 && l.rows[0].width > 1 }

// misfits counts the rows that have more or fewer cells than the heading.
func (l layout) misfits() (count int) {
	for _, row := range l.rows {
		if row.count != l.rows[0].count {
			count++
		}
	}
	return count
}

func anyWider(rows []sampledRow) bool {
	return slices.ContainsFunc(rows, func(row sampledRow) bool { return row.width > rows[0].width })
}

// countTitles finds rows that are too narrow to head the table, above one that plainly does.
func countTitles(rows []sampledRow) int {
	widest := 0
	for i := 1; i < len(rows)-1; i++ {
		title, heading, body := rows[i-1].cells, rows[i].cells, rows[i+1:]
		if slices.ContainsFunc(title, isIDHeading) {
			return 0
		}
		widest = max(widest, len(title))
		wider := 0
		for _, row := range body {
			if len(row.cells) > widest {
				wider++
			}
		}
		if len(heading) > widest && 2*wider >= len(body) && !anyWider(rows[i:]) {
			if isPlainHeading(heading, body) {
				return i
			}
			return 0
		}
	}
	return 0
}

func isIDHeading(cell string) bool {
	return idHeading.MatchString(cell) && !strings.Contains(cell, " ")
}

// isPlainHeading wants a name for each column but the first, none of which is a number or recurs below.
func isPlainHeading(heading []string, body []sampledRow) bool {
	for at, name := range heading {
		_, isNumber := ParseNumber([]byte(name))
		recurs := slices.ContainsFunc(body, func(row sampledRow) bool { return at < len(row.cells) && row.cells[at] == name })
		if (at > 0 || name != "") && (isNumber || recurs) {
			return false
		}
	}
	return true
}
