package encode

import (
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/format/table"
)

// Measure is one of the units in a column such as "90 min" and "2 Seasons". Its features mark the unit, and hold the number.
type Measure struct {
	Unit    string `json:"unit"`
	Scaling `json:"scaling"`
}

const mostUnits = 6

// cutUnit returns the unit in lower case, and a word without the s of its plural.
func cutUnit(cell string) (number, unit string) {
	found := unitAtEnd.FindStringSubmatch(cell)
	if found == nil {
		return cell, ""
	}
	unit = strings.ToLower(found[1])
	if len(unit) > 2 {
		unit = strings.TrimSuffix(unit, "s")
	}
	return strings.TrimSpace(strings.TrimSuffix(cell, found[1])), unit
}

func withoutUnits(cells []string) []string {
	numbers := make([]string, len(cells))
	for i, cell := range cells {
		numbers[i], _ = cutUnit(cell)
	}
	return numbers
}

// mixedUnits is nil unless the cells are numbers in a few units. Cells with few values, such as 12A and 15, are categories.
func (f *fitting) mixedUnits() (units []string) {
	const fewValues, enough = 32, 2000
	if f.in.Kind != table.Text {
		return nil
	}
	cells := f.cells()[:min(f.in.Len(), enough)]
	if holdsNumbers(cells) || f.choice.Kind == "" && countDistinct(cells) <= fewValues || !holdsNumbers(withoutUnits(cells)) {
		return nil
	}
	all, found := make([]string, len(cells)), newTally()
	for i, cell := range cells {
		_, all[i] = cutUnit(cell)
		found.add(all[i], i)
	}
	for _, unit := range top(found.values, mostUnits) {
		units = append(units, unit.value)
	}
	if !mostly(all, func(unit string) bool { return slices.Contains(units, Fold(unit)) }) {
		return nil
	}
	return units
}

func (f *fitting) fitMeasures(units []string) error {
	if err := f.chooseDecimalMark(withoutUnits(f.cells())); err != nil {
		return err
	}
	values := map[string][]float64{}
	for _, cell := range f.cells() {
		value, unit, ok := f.measure(cell, f.style.DecimalComma)
		if ok && slices.Contains(units, unit) {
			values[unit] = append(values[unit], value)
		} else {
			f.Blanks = true
		}
	}
	units = slices.DeleteFunc(units, func(unit string) bool { return values[unit] == nil })
	for _, unit := range units {
		slices.Sort(values[unit])
		f.Measures = append(f.Measures, Measure{unit, fitScaling(values[unit])})
	}
	f.Scale = 1
	f.note("scaled separately for each of the units %q", units)
	return nil
}

func (c *Column) measure(cell string, decimalComma bool) (value float64, unit string, ok bool) {
	number, unit := cutUnit(cell)
	value, ok = c.number(number, decimalComma)
	return value, Fold(unit), ok
}

func (c *Column) measureFeatures() (names []string) {
	for _, m := range c.Measures {
		name := c.Name + " in " + m.Unit
		names = append(names, name, name+digest(m.Scaling, nil))
	}
	return names
}

func (c *Column) encodeMeasure(features []float32, cell string, decimalComma bool) (readable bool) {
	value, unit, ok := c.measure(cell, decimalComma)
	at := slices.IndexFunc(c.Measures, func(m Measure) bool { return m.Unit == unit })
	if !ok || at < 0 {
		return false
	}
	features[2*at], features[2*at+1] = 1, c.Measures[at].apply(value)
	return true
}
