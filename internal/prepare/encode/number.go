package encode

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/rgat/rgat/internal/format/table"
)

var (
	pointed   = regexp.MustCompile(`^[+-]?([1-9]\d{0,2}([,'’\p{Zs}]\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|\d*)(\.\d*)?([eE][+-]?\d+)?$`)
	commaed   = regexp.MustCompile(`^[+-]?([1-9]\d{0,2}([.'’\p{Zs}]\d{3})+|\d*)(,\d*)?([eE][+-]?\d+)?$`)
	unitAtEnd = regexp.MustCompile(`\d\s?([\pL°/²³]{1,12}|\+)$`)
	clockTime = regexp.MustCompile(`^\d{1,3}(:[0-5]\d){1,2}(\.\d+)?$`)
	// duration is as pandas and DuckDB write it.
	duration = regexp.MustCompile(`^(-?\d+) days? \+?(\d\d:\d\d:\d\d(\.\d+)?)$`)
)

func isFinite(value float64) bool { return math.Abs(value) <= math.MaxFloat32 }

// readings returns a cell's value with a decimal point and with a decimal comma; each is NaN if it has none. It also
// reads thousands separators, currency and percent signs, the unit, an accountant's (5) for -5, and times such as 1:32:10
// or 2 days 01:32:10.
func readings(cell, unit string) (withPoint, withComma float64) {
	if value, ok := table.ParseNumber(bytesOf(cell)); ok {
		switch point := strings.IndexByte(cell, '.'); {
		case point < 0:
			return value, value
		case point != len(cell)-4:
			return value, math.NaN()
		}
	} else if comma := strings.IndexByte(cell, ','); comma >= 0 && comma != len(cell)-4 {
		if value, ok := table.ParseNumber(bytesOf(cell[:comma] + "." + cell[comma+1:])); ok {
			return math.NaN(), value
		}
	}
	if truth := slices.IndexFunc([]string{"false", "true"}, func(word string) bool { return strings.EqualFold(word, cell) }); truth >= 0 {
		return float64(truth), float64(truth)
	}
	if clockTime.MatchString(cell) {
		return inSixtieths(cell), inSixtieths(cell)
	}
	if parts := duration.FindStringSubmatch(cell); parts != nil {
		days, _ := strconv.ParseFloat(parts[1], 64)
		seconds := days*secondsPerDay + inSixtieths(parts[2])
		return seconds, seconds
	}
	text := strings.TrimSpace(strings.Map(withoutSigns, norm.NFKC.String(strings.TrimSuffix(cell, unit))))
	if inner, ok := strings.CutPrefix(text, "("); ok && strings.HasSuffix(inner, ")") {
		text = "-" + strings.TrimSpace(inner[:len(inner)-1])
	}
	return readWith(pointed, '.', text), readWith(commaed, ',', text)
}

func readWith(form *regexp.Regexp, decimalMark rune, text string) float64 {
	if !form.MatchString(text) {
		return math.NaN()
	}
	value, err := strconv.ParseFloat(strings.Map(func(r rune) rune { return plainDigit(r, decimalMark) }, text), 64)
	if err != nil {
		return math.NaN()
	}
	return value
}

// number reads a cell by itself, whatever the other rows hold. Only a cell such as 1,234 needs the column's decimal
// mark. Its one mark separates thousands if the fitted table had such cells, or if the file's dialect agrees.
func (c *Column) number(cell string, decimalComma bool) (value float64, ok bool) {
	if c.Decimal != "," {
		if value, ok := table.ParseNumber(bytesOf(cell)); ok {
			return value, isFinite(value)
		}
	}
	withPoint, withComma := readings(cell, c.Unit)
	switch trusted := c.Grouped || decimalComma == (c.Decimal == ","); {
	case math.IsNaN(withComma):
		value = withPoint
	case math.IsNaN(withPoint), trusted && c.Decimal == ",", !trusted && math.Abs(withComma) < math.Abs(withPoint):
		value = withComma
	default:
		value = withPoint
	}
	return value, isFinite(value)
}

// Notation is how a column writes its numbers, as in Column. The zero value goes by the file's dialect.
type Notation struct {
	Decimal string `json:"decimal,omitempty"`
	Grouped bool   `json:"grouped,omitempty"`
}

// FitNotation refuses a column whose decimal mark is in doubt, with a CellError.
func (s *Survey) FitNotation(r Request, dialect Dialect) (Notation, error) {
	f := s.newFitting(r, style{Dialect: dialect, isFinal: true}, sampleRows)
	if f.in.Kind != table.Text {
		return Notation{}, nil
	}
	err := f.chooseDecimalMark(f.cells())
	return Notation{f.Decimal, f.Grouped}, err
}

// Read reads a cell of any type that is not blank as a number, such as 1234.5 or $1,234.50.
func (n Notation) Read(in *table.Column, row int, decimalComma bool) (value float64, ok bool) {
	c := Column{Decimal: n.Decimal, Grouped: n.Grouped}
	if c.Decimal == "" && decimalComma {
		c.Decimal = ","
	}
	return c.numberAt(in, row, decimalComma)
}

// ReadNumber is Read for a column whose notation is unknown.
func ReadNumber(in *table.Column, row int, decimalComma bool) (value float64, ok bool) {
	return Notation{}.Read(in, row, decimalComma)
}

// numberAt is number for a cell of any type.
func (c *Column) numberAt(in *table.Column, row int, decimalComma bool) (value float64, ok bool) {
	if in.Kind == table.Text {
		return c.number(view(in.Text(row)), decimalComma)
	}
	value, _ = in.Number(row)
	return value, isFinite(value)
}

// inSixtieths counts in a time's last unit.
func inSixtieths(cell string) (value float64) {
	for part := range strings.SplitSeq(cell, ":") {
		number, _ := strconv.ParseFloat(part, 64)
		value = 60*value + number
	}
	return value
}

func spell(value float64) string { return strconv.FormatFloat(value, 'g', -1, 64) }

func withoutSigns(r rune) rune {
	switch {
	case r == '%' || unicode.Is(unicode.Sc, r):
		return -1
	case r == '−':
		return '-'
	}
	return r
}

func plainDigit(r, decimalMark rune) rune {
	switch {
	case r == decimalMark:
		return '.'
	case strings.ContainsRune("0123456789+-eE", r):
		return r
	}
	return -1
}

func holdsNumbers(cells []string) bool {
	trial := Column{Unit: commonUnit(cells)}
	return mostly(cells, func(cell string) bool { _, ok := trial.number(cell, false); return ok })
}

// commonUnit is the "kg" of a column of "12 kg" and "3.5 kg".
func commonUnit(cells []string) string {
	for _, cell := range cells[:min(len(cells), 3)] {
		found := unitAtEnd.FindStringSubmatch(cell)
		if found != nil && mostly(cells, func(cell string) bool { return strings.HasSuffix(cell, found[1]) }) {
			return strings.Clone(found[1])
		}
	}
	return ""
}

// chooseDecimalMark takes the mark under which more cells are numbers. A column of only such as 1,234 follows the
// table's other columns, or else its dialect.
func (f *fitting) chooseDecimalMark(cells []string) error {
	const enough = 2000
	forPoint, open, marked := 0, -1, 0
	var hasGroups [2]bool // under the point, and under the comma
	for i := 0; i < len(cells) && marked < enough; i++ {
		hasMark := [2]bool{strings.Contains(cells[i], ","), strings.Contains(cells[i], ".")}
		if !hasMark[0] && !hasMark[1] {
			continue
		}
		marked++
		withPoint, withComma := readings(cells[i], f.Unit)
		isPoint, isComma := !math.IsNaN(withPoint), !math.IsNaN(withComma)
		hasGroups = [2]bool{hasGroups[0] || isPoint && hasMark[0], hasGroups[1] || isComma && hasMark[1]}
		switch {
		case isPoint && isComma && withPoint != withComma:
			open = i
		case isPoint && !isComma:
			forPoint++
		case isComma && !isPoint:
			forPoint--
		}
	}
	switch f.Decimal = f.choice.Decimal; {
	case f.Decimal != "":
	case forPoint > 0:
		f.Decimal = "."
	case forPoint < 0:
		f.Decimal = ","
	case open < 0:
	case f.style.decimal != "":
		f.Decimal = f.style.decimal
	case !f.style.isFinal || f.style.DecimalComma && !strings.Contains(cells[open], ","):
		const remedy = `say which in the file of --columns, as {kind: number, decimal: "."} or {kind: number, decimal: ","}`
		return f.refuse(open, fmt.Errorf("in %.40q, the mark may be a decimal mark or separate thousands; %s", cells[open], remedy))
	case f.style.DecimalComma:
		f.Decimal = ","
	default:
		f.Decimal = "."
	}
	f.Grouped = f.Decimal == "." && hasGroups[0] || f.Decimal == "," && hasGroups[1]
	if f.Grouped && open >= 0 {
		value, _ := f.number(cells[open], f.style.DecimalComma)
		f.note("%.40q is %v", cells[open], value)
	}
	return nil
}

// fitAsIs takes a decimal comma, but does not guess at thousands separators.
func (f *fitting) fitAsIs() error {
	if f.in.Kind != table.Text {
		return nil
	}
	if err := f.chooseDecimalMark(f.cells()); err != nil || !f.Grouped || f.choice.Decimal != "" {
		return err
	}
	other := map[string]string{".": ",", ",": "."}[f.Decimal]
	row := slices.IndexFunc(f.cells(), func(cell string) bool { return strings.Contains(cell, other) })
	return f.refuse(row, fmt.Errorf("%.40q may have a thousands separator; save the numbers without any, or give --encode auto", f.cells()[row]))
}

// readNumbers returns the sample's numbers, sorted.
func (f *fitting) readNumbers() (values []float64, err error) {
	if f.in.Kind == table.Text {
		f.Unit = commonUnit(f.cells())
		if err := f.chooseDecimalMark(f.cells()); err != nil {
			return nil, err
		}
	}
	values = make([]float64, 0, f.in.Len())
	for row := range f.in.Len() {
		if value, ok := f.numberAt(f.in, row, f.style.DecimalComma); ok {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values, nil
}

func (f *fitting) fitNumber() error {
	if units := f.mixedUnits(); units != nil {
		return f.fitMeasures(units)
	}
	values, err := f.readNumbers()
	if err != nil {
		return err
	}
	f.Blanks = len(values) < f.in.Len()
	levels := slices.Compact(slices.Clone(values))
	if slices.Equal(levels, []float64{0, 1}) { // centred, a column of mostly zeros would have none
		f.Scaling = Scaling{Scale: 1}
		f.note("0 or 1")
		return nil
	}
	f.Scaling = fitScaling(values)
	if f.Knee > 0 {
		f.note("logarithm, scaled")
	} else {
		f.note("scaled")
	}
	const fewLevels = 31 // as the days of a month are
	width := f.choice.Width
	if f.choice.Kind == "" && len(levels) > 2 && len(levels) <= min(fewLevels, len(values)/4) && !slices.ContainsFunc(levels, hasFraction) {
		f.note("one-hot too, as its %d whole values may be categories", len(levels))
		width = len(levels)
	}
	if width > 0 {
		all := make([]counted, len(levels))
		for i, level := range levels {
			first, _ := slices.BinarySearch(values, level)
			end, _ := slices.BinarySearchFunc(values, level, func(value, level float64) int { return cmp.Or(cmp.Compare(value, level), -1) })
			all[i] = counted{value: spell(level), count: end - first}
		}
		f.keep(top(all, width))
	}
	return nil
}

func hasFraction(value float64) bool { return value != math.Trunc(value) }
