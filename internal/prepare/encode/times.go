package encode

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/format/table"
)

// TimeColumn says when each row of a table happened.
type TimeColumn struct {
	// Name is the column's name in lower case.
	Name string `json:"column"`
	// DayFirst and MonthFirst are as in Column.
	DayFirst   bool `json:"day_first,omitempty"`
	MonthFirst bool `json:"month_first,omitempty"`
	// Unit is what a number in the column counts, and is empty if the column had dates.
	Unit string `json:"unit,omitempty"`
	// EndOf, if set, moves a time that begins such a span to its last moment, as the row may have come at any time within it.
	EndOf Span `json:"end_of,omitempty"`

	// Span is the longest that the sampled times all begin, and IsCount says that they are numbers on no calendar.
	Span    Span `json:"-"`
	IsCount bool `json:"-"`
}

// Span is how exactly a column tells its times. It is empty for a time of day.
type Span string

// spans are ordered by length.
var spans = []Span{"", "day", "month", "year"}

// Compare orders by length.
func (s Span) Compare(other Span) int { return slices.Index(spans, s) - slices.Index(spans, other) }

// end returns the last microsecond of the span that a time begins, or else the time itself.
func (s Span) end(microseconds int64) int64 {
	if s == "" || microseconds%(secondsPerDay*1e6) != 0 {
		return microseconds
	}
	switch t := time.UnixMicro(microseconds).UTC(); {
	case s == "year" && t.YearDay() == 1:
		return t.AddDate(1, 0, 0).UnixMicro() - 1
	case s != "day" && t.Day() == 1:
		return t.AddDate(0, 1, 0).UnixMicro() - 1
	default:
		return t.AddDate(0, 0, 1).UnixMicro() - 1
	}
}

// The units that are no multiples of a microsecond.
const years, compactDates = "years", "dates such as 20240201"

const steps = "days"

// timeUnits are told apart by the size of the largest number. Small ones are steps, each of which is taken for a day.
var timeUnits = []struct {
	name         string
	below        float64
	microseconds float64
}{
	{steps, 1e6, secondsPerDay * 1e6}, {"seconds", 1e11, 1e6}, {"milliseconds", 1e14, 1e3},
	{"microseconds", 1e17, 1}, {"nanoseconds", math.Inf(1), 1e-3},
}

// FitTime finds out how a column spells its times. It refuses an ambiguous order of day and month, with a CellError.
func (s *Survey) FitTime(r Request, dialect Dialect) (*TimeColumn, error) {
	f := s.newFitting(r, style{Dialect: dialect}, sampleRows)
	c := &TimeColumn{Name: r.Name, Unit: timeUnit(f.in)}
	if c.Unit == "" {
		if err := f.chooseDateOrder(); err != nil {
			return c, err
		}
		c.DayFirst, c.MonthFirst = f.DayFirst, f.MonthFirst
	}
	if times, err := c.Times(f.in, nil); err == nil && len(times) > 0 { // else reading the table meets the error again
		c.Span = spanOf(times)
		c.IsCount = c.Unit == steps || c.Unit != "" && time.UnixMicro(slices.Max(times)).Year() > 2200
	}
	return c, nil
}

func spanOf(times []int64) Span {
	all := func(test func(time.Time) bool) bool {
		return !slices.ContainsFunc(times, func(microseconds int64) bool { return !test(time.UnixMicro(microseconds).UTC()) })
	}
	switch {
	case !all(func(t time.Time) bool { return t.UnixMicro()%(secondsPerDay*1e6) == 0 }):
		return ""
	case slices.Min(times) == slices.Max(times) || !all(func(t time.Time) bool { return t.Day() == 1 }):
		return "day"
	case !all(func(t time.Time) bool { return t.YearDay() == 1 }):
		return "month"
	}
	return "year"
}

// timeUnit is empty unless most cells are numbers.
func timeUnit(in *table.Column) string {
	var buffer []float64
	all, _ := in.Numbers(&buffer)
	numbers := slices.DeleteFunc(slices.Clone(all), func(value float64) bool { return !isFinite(value) })
	if in.Kind == table.Time || 2*len(numbers) <= len(all) {
		return ""
	}
	least, most := slices.Min(numbers), slices.Max(numbers)
	switch isWhole := !slices.ContainsFunc(numbers, hasFraction); {
	case isWhole && least >= 1500 && most <= 2200:
		return years
	case isWhole && !slices.ContainsFunc(numbers, func(value float64) bool { _, ok := compactDate(value); return !ok }):
		return compactDates
	}
	for _, unit := range timeUnits {
		if max(most, -least) < unit.below {
			return unit.name
		}
	}
	return ""
}

func compactDate(value float64) (time.Time, bool) {
	if value < 1500_01_01 || value > 2200_12_31 {
		return time.Time{}, false
	}
	t, err := time.Parse("20060102", fmt.Sprint(int(value)))
	return t, err == nil
}

// Times returns microseconds since 1970 in times, resized, with graph.NoTime for a blank. Its error is a CellError.
func (c *TimeColumn) Times(in *table.Column, times []int64) ([]int64, error) {
	times = reuse.Resized(times, in.Len())
	dates, parser := Column{Kind: Date, DayFirst: c.DayFirst, MonthFirst: c.MonthFirst}, dateParser{}
	for row := range times {
		if times[row] = graph.NoTime; in.Blank(row) {
			continue
		}
		var ok bool
		if c.Unit != "" && in.Kind != table.Time {
			times[row], ok = c.fromNumber(in, row)
		}
		if !ok {
			var t time.Time
			t, ok = dates.timeAt(&parser, in, row)
			times[row] = t.UnixMicro()
		}
		if !ok {
			cell := cellOf(in, row)
			if _, valid := parser.readings(cell); valid[0] || valid[1] {
				return nil, &CellError{Row: row, Err: fmt.Errorf("the order of day and month in %.40q is in doubt; %s", cell, rewriteOrOrder)}
			}
			return nil, &CellError{Row: row, Err: fmt.Errorf("%.40q is not a time; write it as 2024-02-01 or 2024-02-01 13:05:00", cell)}
		}
		times[row] = c.EndOf.end(times[row])
	}
	return times, nil
}

func (c *TimeColumn) fromNumber(in *table.Column, row int) (microseconds int64, ok bool) {
	const farthest = 1 << 62
	value, _ := in.Number(row)
	switch c.Unit {
	case years:
		return time.Date(int(value), 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro(), math.Abs(value) < 1e4 && !hasFraction(value)
	case compactDates:
		t, ok := compactDate(value)
		return t.UnixMicro(), ok
	}
	for _, unit := range timeUnits {
		if unit.name == c.Unit {
			return int64(math.Round(value * unit.microseconds)), math.Abs(value*unit.microseconds) < farthest
		}
	}
	return 0, false
}

// timeName is the name of a column whose large numbers are times.
var timeName = regexp.MustCompile(`(^|[^\pL])(?i:time|timestamp|date|datetime|ts|at)$|\p{Ll}(Time|Timestamp|Date|At)$`)

// Period returns the earliest and the latest time in the sample, if the column plainly holds times.
func (s *Survey) Period(at int) (first, last int64, ok bool) {
	const enough, leastSeconds = 200, 1e8
	few, _ := s.Values(at, enough)
	c := TimeColumn{MonthFirst: true, Unit: timeUnit(few)}
	switch {
	case few.Len() == 0, few.Kind == table.List:
		return 0, 0, false
	case c.Unit != "":
		if value, _ := few.Number(0); !timeName.MatchString(s.fields[at].Name) || value < leastSeconds && c.Unit != compactDates {
			return 0, 0, false
		}
	case few.Kind != table.Time && !holdsDates(cellsOf(few)):
		return 0, 0, false
	}
	if fitted, err := s.FitTime(Request{At: at}, Dialect{}); err == nil {
		c = *fitted
	}
	values, _ := s.Values(at, sampleRows)
	first, last = math.MaxInt64, math.MinInt64
	var cell table.Column
	for row := range values.Len() {
		cell.Reset(s.fields[at])
		cell.Add(values, row)
		if times, err := c.Times(&cell, nil); err == nil {
			first, last = min(first, times[0]), max(last, times[0])
		}
	}
	return first, last, first <= last
}
