package encode

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/rgat/rgat/internal/format/table"
)

const secondsPerDay = 24 * 60 * 60

// cycle is a period whose phase is two features.
type cycle struct {
	name    string
	seconds float64
}

var cycles = []cycle{{"year", 365.2425 * secondsPerDay}, {"week", 7 * secondsPerDay}, {"day", secondsPerDay}}

func (c *Column) cycles() []cycle {
	if c.Clock {
		return cycles
	}
	return cycles[:2]
}

// dateForm has a layout with the month first and one with the day first. They are equal in most forms.
type dateForm [2]string

var dateForms = listDateForms()

func listDateForms() (forms []dateForm) {
	var dates []dateForm
	for _, date := range []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", "January 2, 2006", "Jan 2, 2006", "Jan 2 2006", "2 January 2006",
		"2 Jan 2006", "2-Jan-2006", "2-Jan-06", "Mon, 2 Jan 2006", "Monday, January 2, 2006", "2006-01", "January 2006", "Jan 2006",
	} {
		dates = append(dates, dateForm{date, date})
	}
	dates = append(dates, dateForm{"1/2/2006", "2/1/2006"}, dateForm{"1/2/06", "2/1/06"}, dateForm{"1-2-2006", "2-1-2006"})
	for _, clock := range []string{
		"", " 15:04:05", "T15:04:05", "T15:04:05Z07:00", " 15:04:05Z07:00", " 15:04:05Z07", "T15:04:05Z0700", " 15:04:05 -0700",
		" 15:04:05 MST", " 15:04", "T15:04", " 3:04:05 PM", " 3:04 PM",
	} {
		for _, date := range dates {
			forms = append(forms, dateForm{date[0] + clock, date[1] + clock})
		}
	}
	for _, zone := range []string{"", " -0700", " MST"} { // as date(1) writes them
		layout := "Mon Jan 2 15:04:05" + zone + " 2006"
		forms = append(forms, dateForm{layout, layout})
	}
	return forms
}

// dateParser tries the form of the last date first, as the next is likely to share it.
type dateParser struct{ last int }

// readings returns a cell's time with the month first and with the day first. Either may be invalid.
func (p *dateParser) readings(cell string) (times [2]time.Time, valid [2]bool) {
	const shortest, longest = 6, 48
	if len(cell) < shortest || len(cell) > longest || !strings.ContainsAny(cell, "0123456789") {
		return times, valid
	}
	for i := range dateForms {
		at := (p.last + i) % len(dateForms)
		for order, layout := range dateForms[at] {
			if order > 0 && layout == dateForms[at][0] {
				times[1], valid[1] = times[0], valid[0]
				break
			}
			t, err := time.ParseInLocation(layout, cell, time.UTC)
			times[order], valid[order] = t, err == nil
		}
		if valid[0] || valid[1] {
			p.last = at
			break
		}
	}
	return times, valid
}

// timeAt reads a cell of any type in the column's order of day and month.
func (c *Column) timeAt(p *dateParser, in *table.Column, row int) (time.Time, bool) {
	if in.Kind == table.Time {
		return time.UnixMicro(in.Ints[row]).UTC(), !in.IsNull(row)
	}
	switch times, valid := p.readings(cellOf(in, row)); {
	case c.DayFirst, !c.MonthFirst && !valid[0]:
		return times[1], valid[1]
	case c.MonthFirst, !valid[1]:
		return times[0], valid[0]
	default:
		return times[0], times[0].Equal(times[1])
	}
}

// seconds counts from 1970 in UTC, which is all that Parquet and pandas' JSON keep of a time. Version 1 went by the time's own clock.
func (c *Column) seconds(t time.Time) float64 {
	if _, offset := t.Zone(); c.Version1 {
		return float64(t.Unix() + int64(offset))
	}
	return float64(t.Unix())
}

func (c *Column) encodeDate(features []float32, t time.Time) {
	seconds := c.seconds(t)
	if !c.Cyclic {
		features[0], features = c.apply(seconds), features[1:]
	}
	for i, cycle := range c.cycles() {
		sine, cosine := math.Sincos(2 * math.Pi * math.Mod(seconds, cycle.seconds) / cycle.seconds)
		features[2*i], features[2*i+1] = float32(sine), float32(cosine)
	}
}

func holdsDates(cells []string) bool {
	const enough = 200 // a cell that is no date tries every layout
	var p dateParser
	return mostly(cells[:min(len(cells), enough)], func(cell string) bool { _, valid := p.readings(cell); return valid[0] || valid[1] })
}

// chooseDateOrder goes by the dates that only one order can read, or else by the table's other columns.
func (f *fitting) chooseDateOrder() error {
	if f.choice.DayFirst != nil {
		f.DayFirst, f.MonthFirst = *f.choice.DayFirst, !*f.choice.DayFirst
		return nil
	}
	if f.in.Kind == table.Time {
		return nil
	}
	var p dateParser
	var only [2][]int
	open := -1
	for i, cell := range f.cells() {
		switch times, valid := p.readings(cell); {
		case valid[0] && !valid[1]:
			only[0] = append(only[0], i)
		case valid[1] && !valid[0]:
			only[1] = append(only[1], i)
		case valid[0] && !times[0].Equal(times[1]):
			open = i
		}
	}
	dayFirst := len(only[1]) > len(only[0])
	switch fewer, more := min(len(only[0]), len(only[1])), max(len(only[0]), len(only[1])); {
	case strayCells*fewer > more:
		const message = "%.40q has the month first, but %.40q has the day first; write all dates as 2024-02-01"
		return f.refuse(only[0][0], fmt.Errorf(message, f.cells()[only[0][0]], f.cells()[only[1][0]]))
	case more > 0:
	case open < 0:
		return nil
	case f.style.DayFirst != nil:
		dayFirst = *f.style.DayFirst
	default:
		return f.refuse(open, fmt.Errorf("%.40q may have the day or the month first; %s", f.cells()[open], dateOrderRemedy))
	}
	f.DayFirst, f.MonthFirst = dayFirst, !dayFirst
	return nil
}

const (
	dateOrderRemedy = "give --date_order day_first or --date_order month_first"
	rewriteOrOrder  = "write it as 2024-02-01, or import with --date_order day_first or --date_order month_first"
)

func (f *fitting) fitDate() error {
	if err := f.chooseDateOrder(); err != nil {
		return err
	}
	var p dateParser
	var values []float64
	for row := range f.in.Len() {
		if t, ok := f.timeAt(&p, f.in, row); ok {
			values = append(values, f.seconds(t))
			f.Clock = f.Clock || math.Mod(f.seconds(t), secondsPerDay) != 0
		}
	}
	slices.Sort(values)
	f.Blanks, f.Scaling = len(values) < f.in.Len(), standardise(values)
	parts := []string{"season", "weekday"}
	if f.Cyclic = f.choice.Cyclic; !f.Cyclic {
		parts = slices.Insert(parts, 0, "time")
	}
	if f.Clock {
		parts = append(parts, "hour")
	}
	f.note("%s", english.WordSeries(parts, "and"))
	return nil
}
