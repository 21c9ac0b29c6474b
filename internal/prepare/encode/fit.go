package encode

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/format/table"
)

// Choice is what a user has decided about a column. The rest follows from its cells.
type Choice struct {
	Kind Kind
	// Separator may point to "", for a column of keys that holds no lists.
	Separator *string
	Decimal   string
	DayFirst  *bool
	// Width is the most numbers, categories, items or words that get a feature each.
	Width int
	// Cyclic keeps only a date's phases.
	Cyclic bool
}

// Request asks for the encoder of the survey's column At.
type Request struct {
	At int
	// Name is the encoder's.
	Name string
	Choice
}

// Fitted is a column's encoder, with a few words on what it does.
type Fitted struct {
	*Column
	// Vocabulary, unless it is nil, must see the whole table before the Column is complete.
	Vocabulary *Vocabulary

	notes  []string
	blanks int
}

func (f *Fitted) note(format string, args ...any) {
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

// Note tells the user what was chosen.
func (f *Fitted) Note() string {
	if f.blanks > 0 && f.Blanks {
		return strings.Join(append(slices.Clone(f.notes), humanize.Comma(int64(f.blanks))+" blank"), "; ")
	}
	return strings.Join(f.notes, "; ")
}

// LeaveOut takes all features from the column.
func (f *Fitted) LeaveOut(reason string) {
	*f = Fitted{Column: &Column{Name: f.Name, Kind: LeftOut}, notes: []string{reason}}
}

// CellError is the fault of one cell. Column counts among those that were given.
type CellError struct {
	Column, Row int
	Err         error
}

func (e *CellError) Error() string { return e.Err.Error() }

func (e *CellError) Unwrap() error { return e.Err }

// Dialect settles what a table's cells leave open.
type Dialect struct {
	// DecimalComma is as in table.Source.
	DecimalComma bool
	// DayFirst is nil unless the user has given the order of day and month.
	DayFirst *bool
}

// style is how a table spells what a column alone leaves open.
type style struct {
	Dialect
	// isFinal says that decimal and DayFirst hold all that the other columns show.
	isFinal bool
	decimal string
}

// learn takes the decimal mark and the order of day and month on which the fitted columns agree.
func (s *style) learn(all []*Fitted) {
	var points, commas, dayFirst, monthFirst bool
	for _, f := range all {
		if f != nil {
			points, commas = points || f.Decimal == ".", commas || f.Decimal == ","
			dayFirst, monthFirst = dayFirst || f.DayFirst, monthFirst || f.MonthFirst
		}
	}
	s.isFinal = true
	if points && !commas {
		s.decimal = "."
	} else if commas && !points {
		s.decimal = ","
	}
	if dayFirst != monthFirst && s.DayFirst == nil {
		s.DayFirst = &dayFirst
	}
}

// Fit returns an encoder for each request. It refuses a column that is ambiguous, with a CellError.
func (s *Survey) Fit(requests []Request, dialect Dialect, threads int) ([]*Fitted, error) {
	all, problems := make([]*Fitted, len(requests)), make([]error, len(requests))
	spelling := style{Dialect: dialect}
	for range 2 { // the second time, the columns that were clear help with the others
		parallel.For(threads, len(requests), func(_, i int) {
			if all[i] == nil {
				all[i], problems[i] = s.fit(requests[i], spelling)
			}
		})
		spelling.learn(all)
	}
	return all, cmp.Or(problems...)
}

// fitting is one column while its encoder is found.
type fitting struct {
	*Fitted
	choice Choice
	style  style
	at     int
	// in has the sample's cells that are not blank, and rows their rows in the table.
	in      *table.Column
	rows    []int
	spelled []string
}

func (f *fitting) cells() []string {
	if f.spelled == nil {
		f.spelled = cellsOf(f.in)
	}
	return f.spelled
}

func (f *fitting) refuse(cell int, err error) error { return &CellError{f.at, f.rows[cell], err} }

func (s *Survey) newFitting(r Request, spelling style, cells int) *fitting {
	fitted := &Fitted{Column: &Column{Name: r.Name, Kind: r.Kind}, blanks: s.columns[r.At].blanks}
	f := &fitting{Fitted: fitted, choice: r.Choice, style: spelling, at: r.At}
	f.in, f.rows = s.Values(r.At, cells)
	return f
}

func (s *Survey) fit(r Request, spelling style) (*Fitted, error) {
	f, facts := s.newFitting(r, spelling, sampleRows), &s.columns[r.At]
	if f.Kind == "" || f.Kind == List {
		if err := f.checkNotElided(); err != nil {
			return nil, err
		}
	}
	if f.Kind == "" {
		f.Kind = f.guess(facts, s.rows, s.fields[r.At].Name)
	}
	var err error
	switch f.Kind {
	case Number:
		err = f.fitNumber()
	case AsIs:
		err = f.fitAsIs()
	case Date:
		err = f.fitDate()
	case Category:
		f.collectValues(mostCategories)
	case List:
		err = f.fitList()
	case Text:
		f.collectValues(mostWords)
	}
	if err != nil {
		return nil, err
	}
	f.Blanks = f.Blanks || f.Kind != LeftOut && f.Kind != AsIs && facts.blanks > 0
	return f.Fitted, nil
}

// codeName is the name of a column of whole numbers whose size means nothing.
var codeName = regexp.MustCompile(`(^|[^\pL])(?i:id|code|zip|zipcode|postcode)$|\p{Ll}(I[Dd]|Code)$`)

func (f *fitting) guess(facts *surveyedColumn, rows int, name string) Kind {
	const enoughRows = 20
	switch {
	case len(facts.exampleRows) == 0:
		f.note("it is blank in every row that encoders are fitted on")
		return LeftOut
	case len(facts.exampleRows) == 1 && facts.blanks == 0:
		f.note("every cell is the same")
		return LeftOut
	case facts.counted && rows >= enoughRows:
		f.note("it counts the rows")
		return LeftOut
	case f.in.Kind == table.List:
		return List
	case f.in.Kind == table.Time:
		return Date
	case f.holdsCodes(name):
		f.note("taken for codes, not numbers")
		return f.categoryOrNothing()
	case f.in.Kind != table.Text, holdsNumbers(f.cells()), f.mixedUnits() != nil:
		return Number
	case holdsDates(f.cells()):
		return Date
	case f.holdsVectors(), listSeparator(f.cells()) != "":
		return List
	case holdsText(f.cells()):
		return Text
	}
	return f.categoryOrNothing()
}

func (f *fitting) holdsCodes(name string) bool {
	isWhole := func(cell string) bool { _, ok := table.ParseInt(bytesOf(cell)); return ok }
	hasLeadingZero := func(cell string) bool { return len(cell) > 1 && cell[0] == '0' && cell[1] != '.' && isWhole(cell) }
	return (codeName.MatchString(name) || f.in.Kind == table.Text && slices.ContainsFunc(f.cells(), hasLeadingZero)) &&
		mostly(f.cells(), isWhole)
}

// holdsText knows prose by its length, and titles by having several words and hardly recurring.
func holdsText(cells []string) bool {
	const fewCategories = 64
	words, distinct := 0, countDistinct(cells)
	for _, cell := range cells {
		words += strings.Count(cell, " ") + 1 + countIdeographs(cell)/2
	}
	return words > 5*len(cells) && distinct > fewCategories || 2*words > 3*len(cells) && 10*distinct > 7*len(cells)
}

// categoryOrNothing leaves out a column whose common values cover few of its cells.
func (f *fitting) categoryOrNothing() Kind {
	found, covered := newTally(), 0
	for i, cell := range f.cells() {
		found.add(cell, i)
	}
	for _, value := range top(found.values, mostCategories) {
		if value.count >= leastCount {
			covered += value.count
		}
	}
	if 5*covered < f.in.Len() {
		f.note("few cells are alike; if they are keys, give it to --link_columns")
		return LeftOut
	}
	return Category
}
