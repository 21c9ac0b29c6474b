package table

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// syntax is what differs between files of delimited text.
type syntax struct {
	delimiter string
	// anyOf, if it is set, replaces the delimiter: any run of these characters and of white space separates two cells.
	anyOf string
	// returnEndsLine is for Excel for Mac, which ends a line with CR alone.
	returnEndsLine bool
	// onlyNumbers says that no cell has a #, which therefore begins a comment anywhere.
	onlyNumbers bool
	// commentLines says that lines which begin with "# " or "% " are comments.
	commentLines bool
	// columns is the number of cells in the header, once it is known.
	columns int
}

// oneLine reports whether a line break always ends a row.
func (s *syntax) oneLine() bool {
	return s.onlyNumbers || s.commentLines || s.anyOf != "" || s.delimiter == ""
}

// lenient reports whether a quote that is not closed properly is an ordinary character. Most TSV has no quoting at all.
func (s *syntax) lenient() bool { return s.delimiter == "\t" || s.onlyNumbers || s.anyOf != "" }

func (s *syntax) isPadding(character rune) bool {
	if character == '\n' {
		return false
	}
	if s.anyOf != "" {
		return unicode.IsSpace(character) || strings.ContainsRune(s.anyOf, character)
	}
	return unicode.IsSpace(character) && (character != '\t' || s.delimiter != "\t")
}

func (s *syntax) skipPadding(text []byte, at int) int {
	if at < len(text) && isPlain(text[at]) && s.anyOf == "" {
		return at
	}
	return len(text) - len(bytes.TrimLeftFunc(text[at:], s.isPadding))
}

// isPlain reports whether a byte is ASCII and no space.
func isPlain(c byte) bool { return c-'!' < utf8.RuneSelf-'!' }

// quoting is what a quote at the start of a cell turns out to be.
type quoting int

const (
	quoted   quoting = iota
	literal          // an ordinary character
	unclosed         // within the text at hand
	broken           // closed, but followed by more of the cell
)

// quote judges the quote at the start of a cell, and returns the position of the one that closes it.
func (s *syntax) quote(text []byte, at int) (closing int, is quoting) {
	closing = at + 1
	for is == quoted {
		next := bytes.IndexByte(text[closing:], '"')
		if closing += next; next < 0 {
			closing, is = len(text), unclosed
		} else if closing+1 == len(text) || text[closing+1] != '"' {
			break
		} else {
			closing += 2
		}
	}
	if s.delimiter == "\t" && s.swallowsCells(text, at, closing) {
		return 0, literal
	}
	if is == unclosed {
		return closing, is
	}
	after := s.skipPadding(text, closing+1)
	switch {
	case after == len(text) || text[after] == '\n':
	case s.anyOf != "" && after > closing+1:
	case s.anyOf == "" && bytes.HasPrefix(text[after:], []byte(s.delimiter)):
	case s.lenient():
		return 0, literal
	default:
		return closing, broken
	}
	return closing, quoted
}

// swallowsCells reports whether a quotation would join cells or lines of TSV that are complete without it.
func (s *syntax) swallowsCells(text []byte, opening, closing int) bool {
	if s.columns < 2 || !bytes.ContainsAny(text[opening:closing], "\t\n") {
		return false
	}
	start := bytes.LastIndexByte(text[:opening], '\n') + 1
	line, rest, _ := bytes.Cut(text[start:], newline)
	next, _, _ := bytes.Cut(rest, newline)
	isComplete := func(line []byte) bool { return bytes.Count(line, []byte{'\t'}) == s.columns-1 }
	return isComplete(line) && (closing < start+len(line) || isComplete(next))
}

var newline = []byte{'\n'}

// wholeRows returns the length of the rows that end within the text, which begins with a row.
func (s *syntax) wholeRows(text []byte) (length int) {
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	if s.oneLine() {
		return len(text)
	}
	for at := 0; ; {
		next := bytes.IndexByte(text[at:], '"')
		if next < 0 {
			return len(text)
		}
		if end := bytes.LastIndexByte(text[at:at+next], '\n'); end >= 0 {
			length = at + end + 1
		}
		at += next
		before := text[length:at]
		if len(before) > 0 && !isPlain(before[len(before)-1]) {
			before = bytes.TrimRightFunc(before, s.isPadding)
		}
		if len(before) == 0 || bytes.HasSuffix(before, []byte(s.delimiter)) {
			switch closing, is := s.quote(text, at); is {
			case unclosed:
				return length
			case quoted, broken:
				at = closing
			}
		}
		at++
	}
}

// tokenizer cuts whole rows of text into cells. It removes their quoting in place, and allocates nothing for a cell.
type tokenizer struct {
	syntax
	text []byte
	// at is where the next row begins, after so many lines.
	at, lines int

	// The last row began at start, after line lines. It had count cells, and width up to its last one that is not
	// empty. cells has as many of them as were wanted.
	start, line, count, width int
	cells                     []Span
	// hadQuotes says that the row may have been a quoted empty cell.
	hadQuotes bool
}

func (t *tokenizer) cell(i int) []byte { return t.text[t.cells[i].Start:t.cells[i].End] }

func (t *tokenizer) strings() []string {
	cells := make([]string, min(t.width, len(t.cells)))
	for i := range cells {
		cells[i] = string(t.cell(i))
	}
	return cells
}

var errQuote = fmt.Errorf(`extraneous or missing " in a quoted cell; put a cell that has a " in quotes, and double the " inside (%s)`,
	`in Spark: escape='"'`)

// next reads the next row, even an empty one, and keeps no more than the given number of its cells.
func (t *tokenizer) next(most int) error {
	t.start, t.line, t.count, t.width, t.cells = t.at, t.lines, 0, 0, t.cells[:0]
	line, _, _ := bytes.Cut(t.text[t.at:], newline)
	lineEnd := t.at + len(line)
	switch {
	case t.onlyNumbers:
		line = withoutComment(line)
	case t.commentLines && isComment(line):
		line = line[:0]
	case t.anyOf != "":
		if at := bytes.Index(line, []byte(" {")); at >= 0 { // NetworkX's dictionary of edge attributes
			line = line[:at]
		}
	}
	t.hadQuotes = bytes.IndexByte(line, '"') >= 0
	if len(t.delimiter) == 1 && t.anyOf == "" && !t.hadQuotes {
		t.splitPlain(t.at+len(line), most)
	} else {
		text := t.text
		if t.oneLine() {
			text = text[:t.at+len(line)]
		}
		end, err := t.splitAny(text, most)
		if err != nil {
			return err
		}
		lineEnd = max(lineEnd, end)
	}
	t.at, t.lines = min(lineEnd+1, len(t.text)), t.lines+1
	return nil
}

// splitPlain looks for the delimiter in eight bytes at once.
func (t *tokenizer) splitPlain(end, most int) {
	const ones, low7 = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	text, delimiter := t.text[:end], t.delimiter[0]
	start, at := t.at, t.at
	for ; at+8 <= end; at += 8 {
		word := binary.LittleEndian.Uint64(text[at:]) ^ uint64(delimiter)*ones
		for found := ^((word&low7 + low7) | word | low7); found != 0; found &= found - 1 {
			stop := at + bits.TrailingZeros64(found)/8
			if start < stop && t.count < most && isPlain(text[start]) && isPlain(text[stop-1]) {
				t.cells = append(t.cells, Span{uint32(start), uint32(stop)})
				t.count++
				t.width = t.count
			} else {
				t.add(start, stop, most)
			}
			start = stop + 1
		}
	}
	for ; at < end; at++ {
		if text[at] == delimiter {
			t.add(start, at, most)
			start = at + 1
		}
	}
	t.add(start, end, most)
}

// add trims a cell.
func (t *tokenizer) add(start, end, most int) {
	if start < end && (!isPlain(t.text[start]) || !isPlain(t.text[end-1])) {
		start, end = trimmed(t.text, start, end)
	}
	if t.count < most {
		t.cells = append(t.cells, Span{uint32(start), uint32(end)})
	}
	if t.count++; start < end {
		t.width = t.count
	}
}

func trimmed(text []byte, start, end int) (int, int) {
	cell := bytes.TrimSpace(text[start:end])
	if len(cell) == 0 {
		return start, start
	}
	start = cap(text) - cap(cell)
	return start, start + len(cell)
}

// splitAny returns where the row ends.
func (t *tokenizer) splitAny(text []byte, most int) (int, error) {
	for at, lineEnd := t.at, -1; ; {
		at = t.skipPadding(text, at)
		closing, is := 0, literal
		if at < len(text) && text[at] == '"' {
			closing, is = t.quote(text, at)
		}
		switch {
		case is == quoted:
			t.add(at+1, t.unquote(at+1, closing), most)
			at = t.skipPadding(text, closing+1)
		case is != literal && !t.lenient():
			return 0, errQuote
		default:
			if lineEnd < at {
				line, _, _ := bytes.Cut(text[at:], newline)
				lineEnd = at + len(line)
			}
			var length int
			if t.anyOf != "" {
				length = bytes.IndexFunc(text[at:lineEnd], t.isPadding)
			} else {
				length = bytes.Index(text[at:lineEnd], []byte(t.delimiter))
			}
			if length < 0 {
				length = lineEnd - at
			}
			t.add(at, at+length, most)
			at += length
		}
		if at == len(text) || text[at] == '\n' {
			return at, nil
		}
		if t.anyOf == "" {
			at += len(t.delimiter)
		}
	}
}

// unquote halves doubled quotes and turns CR LF into LF, and returns the cell's new end.
func (t *tokenizer) unquote(start, end int) int {
	cell := t.text[start:end]
	breaks := bytes.Count(cell, newline)
	if t.lines += breaks; breaks == 0 && bytes.IndexByte(cell, '"') < 0 {
		return end
	}
	kept := 0
	for at := 0; at < len(cell); at++ {
		if cell[at] == '"' || cell[at] == '\r' && at+1 < len(cell) && cell[at+1] == '\n' {
			at++
		}
		cell[kept] = cell[at]
		kept++
	}
	for at := kept; at < len(cell); at++ {
		cell[at] = ' '
	}
	return start + kept
}

// isComment leaves alone an id such as #golang.
func isComment(line []byte) bool {
	return len(line) > 0 && (line[0] == '#' || line[0] == '%') && (len(line) == 1 || line[1] <= ' ' || line[1] == line[0])
}

var spreadsheetError = regexp.MustCompile(`^#(N/A|[A-Z]+(/0)?[!?])`)

// withoutComment keeps a cell such as #N/A, which stands where a number should.
func withoutComment(line []byte) []byte {
	at := bytes.IndexByte(line, '#')
	if at < 0 || spreadsheetError.Match(line[at:]) {
		return line
	}
	return line[:at]
}
