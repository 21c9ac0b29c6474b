package encode

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/unicode/norm"

	"github.com/rgat/rgat/internal/format/table"
)

// view shares the bytes of a batch, which are used again for the next. Clone a view to keep it.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// bytesOf is for functions that only read.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// cellOf returns a view of a text cell, and spells any other.
func cellOf(in *table.Column, row int) string {
	if in.Kind == table.Text {
		return view(in.Text(row))
	}
	return view(in.AppendText(nil, row))
}

// Fold makes one value of its spellings: in any case, in any Unicode form, with a full stop. A short code keeps its case.
func Fold(value string) string {
	const longestCode = 2
	value = norm.NFKC.String(strings.ToValidUTF8(value, "\uFFFD")) // which JSON can hold
	if len(value) <= longestCode {
		return value
	}
	return strings.ToLower(strings.TrimRight(value, "."))
}

// canonical is the spelling in which a category, an item or a word is stored.
func canonical(value string) string { return Fold(view(table.Key(bytesOf(value)))) }

var (
	blanksInAnyCase = []string{"", "nan", "na", "n/a", "#n/a", "<na>", "null", `\n`, "none", "nat"}
	placeholders    = slices.Concat(blanksInAnyCase, []string{"?", "-", "--", ".", "–", "—", "unknown", "missing"})
)

func isAmong(words []string, cell string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return len(word) == len(cell) && strings.EqualFold(word, cell) })
}

// isPlaceholder knows what people type where they have no number or date. Among categories it is one of them.
func isPlaceholder(cell string) bool { return isAmong(placeholders, cell) }

// One cell in strayCells may be of another kind than its column.
const strayCells = 20

// mostly reports whether all cells pass a test, but for placeholders and a few strays.
func mostly(cells []string, test func(cell string) bool) bool {
	passed, failures := false, 0
	for _, cell := range cells {
		if test(cell) {
			passed = true
		} else if !isPlaceholder(cell) {
			failures++
		}
		if failures > len(cells)/strayCells {
			return false
		}
	}
	return passed
}

func isIdeograph(r rune) bool {
	return r >= 0x2E80 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

func countIdeographs(text string) (count int) {
	for _, r := range text {
		if isIdeograph(r) {
			count++
		}
	}
	return count
}

func isWordGap(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) }

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// asciiWords is the fast path of words, for text in lower case.
func asciiWords(text string, yield func(string) bool) {
	start := 0
	for i := range len(text) + 1 {
		if i < len(text) && (text[i]-'a' < 26 || text[i]-'0' < 10) {
			continue
		}
		if i > start && !yield(text[start:i]) {
			return
		}
		start = i + 1
	}
}

// words are the runs of letters and digits, in lower case. Scripts without spaces have a word for each character.
func words(cell string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if isASCII(cell) {
			asciiWords(strings.ToLower(cell), yield)
			return
		}
		for run := range strings.FieldsFuncSeq(strings.ToLower(cell), isWordGap) {
			if !strings.ContainsFunc(run, isIdeograph) {
				if !yield(run) {
					return
				}
				continue
			}
			for character := range strings.SplitSeq(run, "") {
				if !yield(character) {
					return
				}
			}
		}
	}
}
