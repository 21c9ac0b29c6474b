package encode

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/testkit"
)

func textColumn(cells ...string) (column table.Column) {
	for _, cell := range cells {
		column.AddText([]byte(cell))
	}
	return column
}

func surveyOf(name string, columns ...table.Column) *Survey {
	s := NewSurvey(slices.Repeat([]table.Field{{Name: name}}, len(columns)))
	s.Add(columns, 0, columns[0].Len(), nil, CountBlanks(columns, nil, nil))
	s.Close()
	return s
}

func fit(name string, cells []string, choice Choice) (*Fitted, error) {
	column := textColumn(cells...)
	all, err := surveyOf(name, column).Fit([]Request{{Name: "x", Choice: choice}}, Dialect{}, 1)
	if err != nil {
		return nil, err
	}
	if v := all[0].Vocabulary; v != nil {
		var found Found
		v.Find(&column, nil, &found)
		v.Add(&found)
		v.Finish()
	}
	return all[0], nil
}

func fitted(cells []string, kind Kind) *Column {
	return testkit.Must(fit("x", cells, Choice{Kind: kind})).Column
}

func encoded(c *Column, cell string) []float32 {
	var block Block
	if err := NewEncoder([]Input{{Column: c}}, false).Encode([]table.Column{textColumn(cell)}, 1, &block); err != nil {
		panic(err)
	}
	features := make([]float32, len(c.Features()))
	block.Array().ReadFloat32(features, 0)
	return features
}

// thrice repeats cells, which are written with ~ between them.
func thrice(cells string) []string { return slices.Repeat(strings.Split(cells, "~"), 3) }

func numbered(count int, cell func(i int) string) (cells []string) {
	for i := range count {
		cells = append(cells, cell(i))
	}
	return cells
}

func TestColumnsGetTheirKinds(t *testing.T) {
	pattern := func(format string) []string {
		return numbered(100, func(i int) string { return fmt.Sprintf(format, i*37%100) })
	}
	for _, c := range []struct {
		name  string
		cells []string
		want  string
	}{
		{"", thrice("1.5~NA~-2~?~"), "number: scaled; 6 blank"},
		{"", thrice("TRUE~false"), "number: 0 or 1"},
		{"", numbered(100, func(i int) string { return fmt.Sprint(math.Pow(1.2, float64(i))) }), "number: logarithm"},
		{"", thrice("1~2~3~1~2~3"), "number: scaled; one-hot too, as its 3 whole values may be categories"},
		{"", thrice("1,234~5,678"), `number: "`},
		{"", append(pattern("%d.5"), "twelve"), "number"},
		{"", thrice("02134~10001"), "category: taken for codes"},
		{"store_id", thrice("7~900"), "category: taken for codes"},
		{"StoreID", thrice("7~900"), "category: taken for codes"},
		{"paid", thrice("7~900"), "number"},
		{"", append(pattern("%d min"), thrice("1 Season~2 Seasons~9 Seasons")...), `number: scaled separately for each of the units ["min" "season"]`},
		{"", thrice("12A~15~18~7B"), "category"},
		{"", thrice("red~dark green~"), "category: 2 values; 3 blank"},
		{"", thrice("Smith, Ann~Smith, Bo~Lee, Ann"), "category"},
		{"", thrice("a|b~b~c|a"), `list: 3 items`},
		{"", thrice("France, Spain~Spain~Peru, Spain, France"), `list: 3 items`},
		{"", thrice("['a', 'b']~['b']~[]"), "list: 2 items"},
		{"", thrice("[0.5, 1]~[2, -1.5]"), "list: a vector of 2 numbers"},
		{"", thrice("0;1;0~1;0;0"), "list: a vector of 3 numbers"},
		{"", thrice("['a' 'b']~['b']"), "list: 2 items"},
		{"", thrice("Wed Oct 10 20:19:00 +0000 2018~Thu Oct 11 01:00:00 +0000 2018"), "date"},
		{"", pattern("it was room %d, and the door was shut again"), "text"},
		{"", thrice("2024-02-01~March 5, 2021~25-Sep-21"), "date: time, season and weekday"},
		{"", thrice("01/02/2024~03/04/2024"), "refused: "},
		{"", thrice("13/02/2024~02/13/2024"), "refused: "},
		{"", thrice("[0.1 0.2 ... 0.5]~[0.3 0.2 ... 0.1]"), "refused: the vector was printed"},
		{"", pattern("http://example.org/%d"), "left out: few cells are alike"},
		{"", numbered(50, func(i int) string { return fmt.Sprint(i + 1) }), "left out: it counts the rows"},
		{"", thrice("same"), "left out: every cell is the same"},
		{"", thrice("~NULL"), "left out: it is blank"},
	} {
		column, err := fit(c.name, c.cells, Choice{})
		got := fmt.Sprint("refused: ", err)
		if err == nil {
			got = fmt.Sprint(column.Kind, ": ", column.Note())
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%.60q: got %s, want %s", c.cells[:3], got, c.want)
		}
	}
}

func TestCellsGetTheirFeatures(t *testing.T) {
	inTwoUnits := strings.Join(numbered(41, func(i int) string { return fmt.Sprint(i, " min") }), "~") +
		strings.Repeat("~1 season~3 Seasons", 5)
	for _, c := range []struct {
		fitted, cell string
		want         []float32
	}{
		{"1~3~", "4", []float32{2, 0}},
		{"1~3~", "", []float32{0, 1}},
		{"1~3", "1e9", []float32{8}},
		{"$1,000.00~$3,000.00", "-$1,000", []float32{-3}},
		{"1.000,5~3.000,5", "4.000,5", []float32{2}},
		{"10 kg~30 kg", "40 kg", []float32{2}},
		{"10%~30%", "0%", []float32{-2}},
		{"1,000+~3,000+", "4,000+", []float32{2}},
		{"59:00~1:01:00", "1:02:00", []float32{2}},
		{"1~2~3~1~2~3", "3.0", []float32{1.225, 0, 0, 1}},
		{"1~2~3~1~2~3", "4", []float32{2.449, 0, 0, 0}},
		{inTwoUnits, "1 Season", []float32{0, 0, 1, -1}},
		{inTwoUnits, "20 min", []float32{1, 0, 0, 0}},
		{"b~a~", "b", []float32{0, 1, 0}},
		{"Caf\u00e9~tea", "CAFE\u0301.", []float32{1, 0}},
		{"a~A", "a", []float32{0, 1}},
		{"b~a~", "new", []float32{0, 0, 0}},
		{"a|b~c", "c | a|new", []float32{1, 0, 1}},
		{"0.5;0.5~-0.5;0.5", "1;0", []float32{2, 0}},
		// 1970 began on a Thursday, and a quarter of its year had gone on 2 April.
		{"1970-01-01~1970-01-03", "1970-01-01", []float32{-1, 0, 1, 0, 1}},
		{"31/01/1970~31/03/1970", "02/04/1970", []float32{1.068, 1, 0.005, 0, 1}},
		{"1970-01-01 06:00~1970-01-01 18:00", "1970-01-01T15:00:00+09:00", []float32{-1, 0.004, 1, 0.223, 0.975, 1, 0}},
	} {
		column := fitted(thrice(c.fitted), "")
		isNear := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-3 }
		if got := encoded(column, c.cell); !slices.EqualFunc(got, c.want, isNear) {
			t.Errorf("%q among %q: got %v, want %v", c.cell, c.fitted, got, c.want)
		}
	}
}

// The values are twice those of scikit-learn's TfidfVectorizer(smooth_idf=False, min_df=2), with binary=True for version 1.
func TestWordsAreWeighedByTheirCountAndRarity(t *testing.T) {
	column := fitted([]string{"The red fox", "the red, red hen", "the fox", "THE end"}, Text)
	for _, want := range []string{"[fox red the] [1.9181 0.0000 0.5664]", "[fox red the] [1.7221 0.0000 1.0171]"} {
		for _, cell := range []string{"Fox, the new fox", "Fox, the n\u00e9w fox"} {
			if got := fmt.Sprintf("%v %.4f", column.Values, encoded(column, cell)); got != want {
				t.Errorf("%q gives %s, not %s", cell, got, want)
			}
		}
		column.UpgradeFromVersion1()
	}
}

func TestANumberIsReadByItself(t *testing.T) {
	for _, c := range [][3]string{{"1,5~2,5", "2,5", "2.5"}, {"1,5~2,5", "2,125", "2.125"}, {"1,000.5~3,906", "3,906", "3906"}, {"1,000.5~3,906", "7,50", "7.5"}} {
		if column := fitted(thrice(c[0]), ""); !slices.Equal(encoded(column, c[1]), encoded(column, c[2])) {
			t.Errorf("after %s, %s is not %s", c[0], c[1], c[2])
		}
	}
}

func TestTheSampleIsBoundedAndUniformAndMissesNoRareValue(t *testing.T) {
	const rows = 40_000
	padding := strings.Repeat("x", 1000)
	s := surveyOf("x",
		textColumn(numbered(rows, func(i int) string { return fmt.Sprint(i / (rows / 2)) })...),
		textColumn(numbered(rows, func(i int) string { return fmt.Sprint(i / (rows - 1)) })...),
		textColumn(slices.Repeat([]string{padding}, rows)...))
	halves, _ := s.Values(0, rows)
	if late := float64(strings.Count(string(halves.Bytes), "1")) / float64(halves.Len()); s.weight > sampleWeight || math.Abs(late-0.5) > 0.03 {
		t.Errorf("the sample has %d bytes, and %v of it is from the second half", s.weight, late)
	}
	if rare := testkit.Must(s.Fit([]Request{{At: 1}}, Dialect{}, 1))[0]; rare.Kind != Number {
		t.Errorf("a column with a single 1 is %s: %s", rare.Kind, rare.Note())
	}
}

func TestALongerTableKeepsAsManyWords(t *testing.T) {
	words := func(rows int) int {
		return len(fitted(numbered(rows, func(i int) string { return fmt.Sprint("w", i%1500, " v", i%700) }), Text).Values)
	}
	if short, long := words(3000), words(100_000); short != 2200 || long != short {
		t.Errorf("of 2200 words, %d are kept, and %d in the longer table", short, long)
	}
}

func TestARareCategoryThatTheSampleMissesIsKept(t *testing.T) {
	cells := numbered(200_000, func(i int) string { return fmt.Sprint("common ", i%5) })
	for i := range 1000 {
		cells[200*i] = fmt.Sprint("Rare ", i/2)
	}
	if column := fitted(cells, ""); len(column.Values) != 505 || column.Other {
		t.Errorf("of 505 values, %d are kept", len(column.Values))
	}
}

// The times are those of Python's datetime.timestamp().
func TestTimesAreReadInEveryUnit(t *testing.T) {
	const midnight = 1706745600e6 // of 1 February 2024
	for cells, want := range map[string]int64{
		"2024-02-01": midnight, "01/02/2024~13/02/2024": midnight, "2024-02-01T09:00:00+09:00": midnight, "20240201": midnight,
		"1706745600": midnight, "1706745600000": midnight, "1706745600000000000": midnight, "1706745600.5": midnight + 5e5,
		"2024~1999": 1704067200e6, "3~49": 3 * 86400e6, "NULL~2024-02-01": graph.NoTime,
	} {
		column := textColumn(strings.Split(cells, "~")...)
		c := testkit.Must(surveyOf("x", column).FitTime(Request{}, Dialect{}))
		if got, err := c.Times(&column, nil); err != nil || got[0] != want {
			t.Errorf("%s gives %v (%v), not %d", cells, got, err, want)
		}
	}
}

func TestAColumnThatGivesTheLabelAwayIsFound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	names := []string{"low", "middle", "high"}
	for name, c := range map[string]struct {
		cell  func(class int) string
		leaks bool
	}{
		"another name": {func(class int) string { return fmt.Sprint("grade ", class) }, true},
		"the score":    {func(class int) string { return fmt.Sprint(float64(class) + random.Float64()) }, true},
		"a list":       {func(class int) string { return fmt.Sprint("t", random.IntN(99), "|", names[class]) }, true},
		"a good hint":  {func(class int) string { return fmt.Sprint(float64(class) + 0.4*random.NormFloat64()) }, false},
		"nothing":      {func(int) string { return fmt.Sprint(random.IntN(2)) }, false},
	} {
		cells, labels := numbered(300, func(i int) string { return c.cell(i / 100) }), Labels{Names: names} // sorted by class
		for i := range cells {
			labels.Of = append(labels.Of, int32(i/100))
		}
		if surveyOf("x", textColumn(cells...)).GivesAway(0, fitted(cells, ""), labels, false) != c.leaks {
			t.Errorf("%s: want %v", name, c.leaks)
		}
	}
}

// checkStored requires finite features that are the same after the encoder has been stored.
func checkStored(t testkit.Failer, cells []string, kind Kind) {
	own := textColumn(cells...)
	if c, err := surveyOf("time", own).FitTime(Request{}, Dialect{}); err == nil {
		_, _ = c.Times(&own, nil) // it may refuse, but not panic
	}
	found, err := fit("x", cells, Choice{Kind: kind})
	if err != nil {
		return
	}
	column := found.Column
	var stored Column
	testkit.Check(t, json.Unmarshal(testkit.Must(json.Marshal(column)), &stored))
	testkit.Check(t, stored.Check())
	for _, cell := range cells[:min(len(cells), 10)] {
		if column.Kind == LeftOut {
			return
		}
		got := encoded(&stored, cell)
		if !slices.Equal(got, encoded(column, cell)) || slices.ContainsFunc(got, func(v float32) bool { return !(v >= -8 && v <= 8) }) {
			t.Fatal(fmt.Sprintf("%q gives %v, and gave %v", cell, got, encoded(column, cell)))
		}
	}
}

var fittedKinds = []Kind{"", Number, Category, List, Text, Date}

func TestAStoredEncoderGivesTheSameFiniteFeatures(t *testing.T) {
	cell := rapid.SampledFrom(strings.Split("~0~1~-7.5~1e38~1e-320~inf~1,5~a~a b~a|b~[1.5,2]~[]~日本語~2024-02-01~1/2/2024 10:00", "~"))
	rapid.Check(t, func(r *rapid.T) {
		checkStored(r, rapid.SliceOfN(cell, 0, 12).Draw(r, "cells"), rapid.SampledFrom(fittedKinds).Draw(r, "kind"))
	})
}

func FuzzColumn(f *testing.F) {
	for i, seed := range []string{"1~2,5~$3", "a~a~b", "a|b~a~[1.5, 2]", "the fox~the hen", "2024-02-01~1/2/24", "3 kg~4 kg"} {
		f.Add(seed, uint8(i))
	}
	f.Fuzz(func(t *testing.T, cells string, kind uint8) {
		checkStored(t, strings.Split(strings.ToValidUTF8(cells, ""), "~"), fittedKinds[int(kind)%len(fittedKinds)])
	})
}
