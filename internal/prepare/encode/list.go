package encode

import (
	"iter"
	"strings"

	"github.com/rgat/rgat/internal/format/table"
)

// Bracketed is the separator of lists as JSON, Python, NumPy and PostgreSQL print them, and of typed lists.
const Bracketed = "[]"

// Collections is Bracketed for labels and keys, which may also be Python's tuples, set() and frozenset().
const Collections = "()"

// inBrackets rewrites those as lists. A remark such as (none) is no tuple, as it has no comma.
func inBrackets(cell string) string {
	inner, isOpen := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(cell, "frozen"), "set"), "(")
	switch inner, isClosed := strings.CutSuffix(inner, ")"); {
	case !isOpen || !isClosed:
		return cell
	case cell[0] != '(' && isBracketed(inner):
		return inner
	case inner == "" || strings.Contains(inner, ","):
		return "[" + inner + "]"
	}
	return cell
}

// Items lists the items of a cell that is not blank. A typed list has its own. In text the separator stands between
// them, and without one the cell is the only item. An item is valid until the next.
func Items(in *table.Column, row int, separator string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if in.Kind != table.List {
			splitItems(cellOf(in, row), separator, yield)
			return
		}
		for item, end := in.Range(row); item < end; item++ {
			if cell := cellOf(in.Items, item); cell != "" && !yield(cell) {
				return
			}
		}
	}
}

func splitItems(cell, separator string, yield func(string) bool) {
	if separator == Collections {
		cell, separator = inBrackets(cell), Bracketed
	}
	bracketed := isBracketed(cell)
	switch {
	case separator == "":
		yield(cell)
		return
	case separator == Bracketed && bracketed:
		splitLiteral(cell[1:len(cell)-1], yield)
		return
	case separator == Bracketed:
		separator = "|"
	case bracketed:
		cell = cell[1 : len(cell)-1]
	}
	for item := range strings.SplitSeq(cell, separator) {
		item = strings.TrimSpace(item)
		if bracketed {
			item = strings.Trim(item, `"'`)
		}
		if item != "" && !yield(item) {
			return
		}
	}
}

// splitLiteral reads what stands between brackets. An item is quoted or ends at a comma; NumPy's numbers end at a space.
func splitLiteral(rest string, yield func(string) bool) {
	const space = " \t\r\n"
	ends := ","
	if !strings.Contains(rest, ",") && strings.Trim(rest, space+"0123456789.+-eEnaif") == "" {
		ends = space
	}
	for {
		if rest = strings.TrimLeft(rest, space+","); rest == "" {
			return
		}
		var item string
		if end := closingQuote(rest); end > 0 {
			item, rest = rest[1:end], rest[end+1:]
			if strings.Contains(item, `\`) {
				item = unescaper.Replace(item)
			}
		} else if end := strings.IndexAny(rest, ends); end >= 0 {
			item, rest = rest[:end], rest[end:]
		} else {
			item, rest = rest, ""
		}
		if item = strings.TrimSpace(item); item != "" && !yield(item) {
			return
		}
	}
}

var unescaper = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`, `\/`, `/`)

// closingQuote is -1 unless the text begins with a quoted string.
func closingQuote(text string) int {
	if text[0] != '"' && text[0] != '\'' {
		return -1
	}
	for at := 1; at < len(text); at++ {
		switch text[at] {
		case '\\':
			at++
		case text[0]:
			return at
		}
	}
	return -1
}

func isBracketed(cell string) bool {
	return strings.HasPrefix(cell, "[") && strings.HasSuffix(cell, "]") || strings.HasPrefix(cell, "{") && strings.HasSuffix(cell, "}")
}

// listSeparator returns what separates the cells into short items that recur, or "".
func listSeparator(cells []string) string {
	isLiteral := func(cell string) bool { return isBracketed(cell) && !strings.Contains(cell, `":`) } // and no JSON object
	if mostly(cells, isLiteral) {
		return Bracketed
	}
	for _, separator := range []string{"|", ";", ","} {
		if separates(cells, separator) {
			return separator
		}
	}
	return ""
}

func separates(cells []string, separator string) bool {
	var split, long, items, words int
	firsts, others := newTally(), newTally()
	for i, cell := range cells {
		length := 0
		splitItems(cell, separator, func(item string) bool {
			if length++; length == 1 {
				firsts.add(item, i)
			} else {
				others.add(item, i)
			}
			words += strings.Count(item, " ") + 1
			return true
		})
		items, split, long = items+length, split+min(1, length/2), long+min(1, length/3)
	}
	if split == 0 || words > 4*items {
		return false
	}
	// An item of a real list also comes first in some cell, which the "Inc." of "Acme, Inc." never does.
	later, alsoFirst, recurring := 0, 0, 0
	for _, item := range others.values {
		later += item.count
		if _, isFirst := firsts.places[item.value]; isFirst {
			alsoFirst += item.count
		} else if item.count > 1 {
			recurring += item.count
		}
	}
	switch isRare := 50*split <= len(cells); {
	case isRare:
		return 2*alsoFirst > later
	case separator == "|":
		return true
	case separator == ",":
		return 5*alsoFirst > later || 10*long > len(cells) && 10*alsoFirst > later
	default:
		return 5*(alsoFirst+recurring) > later
	}
}
