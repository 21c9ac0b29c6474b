// Package encode turns the typed columns of a table into features. A Survey samples the rows, gives each column a
// kind and fits its encoder. A fitted Column is plain data: it is stored, and an Encoder applies it to any batch of
// rows without inferring anything again.
package encode

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Kind is how a column is read.
type Kind string

// The kinds, as users write them.
const (
	Number   Kind = "number"
	Category Kind = "category"
	List     Kind = "list"
	Text     Kind = "text"
	Date     Kind = "date"
	LeftOut  Kind = "left out"
	// AsIs is a number that is neither filled in nor scaled.
	AsIs Kind = "as is"
)

// Kinds lists them all.
var Kinds = []Kind{Number, Category, List, Text, Date, AsIs, LeftOut}

// MaxWidth is the most features that one column may give.
const MaxWidth = 1 << 16

// Column is a fitted encoder. The same stored Column must give the same features in every release.
type Column struct {
	// Name is the column's name in lower case.
	Name string `json:"heading"`
	Kind Kind   `json:"kind"`
	// Blanks adds a feature that marks a blank cell.
	Blanks bool `json:"blanks,omitempty"`
	// Unreadable is the share of the fitted table's cells that were not of the column's kind.
	Unreadable float64 `json:"unreadable,omitempty"`

	// Decimal is a number's decimal mark, and is empty if none had any. Grouped says that some had thousands separators.
	Decimal string `json:"decimal,omitempty"`
	Grouped bool   `json:"grouped,omitempty"`
	// Unit is what follows each number. Measures replace it and the Scaling where the cells have several units.
	Unit     string    `json:"unit,omitempty"`
	Measures []Measure `json:"measures,omitempty"`
	// DayFirst reads 01/02/2024 as a day in February, and MonthFirst as one in January. With neither it is unreadable.
	DayFirst   bool `json:"day_first,omitempty"`
	MonthFirst bool `json:"month_first,omitempty"`
	// Clock adds the time of day.
	Clock bool `json:"clock,omitempty"`
	// Cyclic leaves out a date's place in time, and keeps its phases.
	Cyclic  bool `json:"cyclic,omitempty"`
	Scaling `json:"scaling,omitzero"`

	// Separator stands between a list's items in text. A list with a Length is a vector of that many numbers.
	Separator string `json:"separator,omitempty"`
	Length    int    `json:"length,omitempty"`
	// Values are the numbers, categories, items or words that have a feature each, and Weights go with words.
	Values  []string  `json:"values,omitempty"`
	Weights []float32 `json:"weights,omitempty"`
	// Other adds a feature for any category that is not among the Values.
	Other bool `json:"other,omitempty"`
	// Exact marks categories that are node ids: none is blank, and their spellings are not merged.
	Exact bool `json:"exact,omitempty"`
	// Version1 keeps the rules of the first stored format, in which "none" is blank in any case and 7.0 is not 7.
	Version1 bool `json:"version_1,omitempty"`

	// index has the place of each of the Values, or is nil.
	index map[string]int32
}

// UpgradeFromVersion1 fills in what the first stored format did not record.
func (c *Column) UpgradeFromVersion1() {
	c.Version1, c.MonthFirst = true, c.Kind == Date && !c.DayFirst
	c.Grouped = c.Decimal != "" && c.typical() > 100 // smaller numbers have no thousands to separate
	if c.Blanks {
		c.Unreadable = 1.0 / strayCells
	}
}

// Check refuses a stored Column that an Encoder could not apply.
func (c *Column) Check() error {
	scaled := c.Kind == Number || c.Kind == Date || c.Length > 0
	switch {
	case !slices.Contains(Kinds, c.Kind):
		return fmt.Errorf("the kind %.40q is unknown", c.Kind)
	case len(c.Measures) > mostUnits, slices.ContainsFunc(c.Measures, func(m Measure) bool { return !(m.Scale > 0) || m.Knee < 0 }):
		return errors.New("its units are out of range")
	case scaled && !(c.Scale > 0), c.Knee < 0, c.Length < 0, max(c.Length, len(c.Values)) > MaxWidth:
		return errors.New("its scale or width is out of range")
	case c.Kind == Text && len(c.Weights) != len(c.Values), c.Kind == List && c.Separator == "", c.Kind != List && c.Length > 0,
		c.Kind != Category && c.Other, c.Kind != Number && len(c.Measures) > 0,
		len(c.Values) > 0 && (c.Length > 0 || len(c.Measures) > 0 || c.Kind == Date):
		return errors.New("its parts do not fit its kind")
	}
	return nil
}

// Widths counts the column's features. The dense ones come first; the sparse ones are zero in most rows.
func (c *Column) Widths() (dense, sparse int) {
	switch c.Kind {
	case LeftOut:
		return 0, 0
	case AsIs:
		return 1, 0
	case Number:
		dense = max(1, 2*len(c.Measures))
	case Date:
		if dense = 2 * len(c.cycles()); !c.Cyclic {
			dense++
		}
	default:
		dense = c.Length
	}
	sparse = len(c.Values)
	if c.Other {
		sparse++
	}
	if c.Blanks {
		sparse++
	}
	return dense, sparse
}

// Features names the column's features. A name that rests on fitted numbers holds their digest, so that a model is
// never given features that only look like its own.
func (c *Column) Features() (names []string) {
	fit := digest(c.Scaling, c.Weights)
	if c.Kind == Text && !c.Version1 {
		fit = " (tf-idf" + strings.TrimPrefix(fit, " (fit")
	}
	switch {
	case c.Kind == LeftOut:
		return nil
	case c.Kind == AsIs:
		return []string{c.Name}
	case len(c.Measures) > 0:
		names = c.measureFeatures()
	case c.Kind == Number:
		names = []string{c.Name + fit}
	case c.Kind == Date:
		if !c.Cyclic {
			names = []string{c.Name + fit}
		}
		for _, cycle := range c.cycles() {
			names = append(names, c.Name+" (sine of the "+cycle.name+")", c.Name+" (cosine of the "+cycle.name+")")
		}
	}
	for i := range c.Length {
		names = append(names, fmt.Sprintf("%s[%d]%s", c.Name, i, fit))
	}
	for _, value := range c.Values {
		if c.Kind == Text {
			names = append(names, c.Name+": "+value+fit)
		} else {
			names = append(names, c.Name+" = "+value)
		}
	}
	if c.Other {
		names = append(names, c.Name+" (other)")
	}
	if c.Blanks {
		names = append(names, c.Name+" (blank)")
	}
	return names
}

func digest(scaling Scaling, weights []float32) string {
	sum := sha256.Sum256(fmt.Append(nil, scaling, weights))
	return fmt.Sprintf(" (fit %x)", sum[:4])
}
