package tablegraph_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/schema"
	"github.com/rgat/rgat/internal/testkit"
)

// shopTables has a customer for each of 20 days, and orders that each have a line. late changes the rows from day 18 on.
func shopTables(late int) files {
	day := func(i int) string { return fmt.Sprintf("2024-01-%02d", 1+i%20) }
	amount := func(i int) int { return i*i%17 + late*(i%20/17) }
	return files{
		"customer.csv": csvOf("id,as_of,age,label", 20, func(i int) string { return fmt.Sprintf("c%d,%s,%d.5,%d", i, day(i), amount(i), i%2) }),
		"orders.csv": csvOf("id,customer_id,placed,amount", 60, func(i int) string {
			return fmt.Sprintf("o%d,c%d,%s,%d.5", i, i%7, day(i), amount(i))
		}),
		"line.csv": csvOf("id,orders_id,product,note", 60, func(i int) string {
			return fmt.Sprintf("l%d,o%[1]d,p%d,n%[2]d", i, amount(i))
		}),
		"customer__likes__product.csv": "customer,product,at\nc0,p1,1704153600\nc1,p4,1704153601\n",
	}
}

func datedOptions() data.ImportOptions {
	return data.ImportOptions{LinkColumns: []string{"product"}, TimeColumns: []string{"customer.as_of", "Orders.placed", "customer__likes__product.at"}}
}

func timesOf(t *testing.T, root, name string) []int64 {
	stored := testkit.Must(npy.Open(filepath.Join(root, name)))
	t.Cleanup(stored.Close)
	return hostmem.As[int64](stored.Data)
}

func TestRowsInheritTimesAndAreSplitByThem(t *testing.T) {
	root, _ := mustImport(t, shopTables(0), datedOptions())
	const second = 1704153600e6 // 2 January 2024
	orders, lines := timesOf(t, root, "orders/node_time.npy"), timesOf(t, root, "line/node_time.npy")
	if orders[21] != second || !slices.Equal(orders, lines) {
		t.Errorf("the orders' times are %v, and their lines' %v", orders, lines)
	}
	if got := timesOf(t, root, "customer__likes__product/edge_time.npy"); !slices.Equal(got, []int64{second, second + 1e6}) {
		t.Errorf("the edges' times are %v", got)
	}
	requireContent(t, root, map[string]any{"val_idx.npy": []float32{13, 14, 15, 16}, "test_idx.npy": []float32{17, 18, 19}})
}

func TestRowsOfTheTestPeriodLeaveNoTraceInTheEncoders(t *testing.T) {
	before, _ := mustImport(t, shopTables(0), datedOptions())
	after, _ := mustImport(t, shopTables(1000), datedOptions())
	if was, is := testkit.Must(schema.Read(before)), testkit.Must(schema.Read(after)); !reflect.DeepEqual(was, is) || len(is.Keys["product"].Values) == 0 {
		t.Errorf("the features were %q, and are %q", was.Features, is.Features)
	}
}

func TestWhatCouldShowTheFutureIsRefused(t *testing.T) {
	with := func(change func(*data.ImportOptions)) data.ImportOptions {
		o := datedOptions()
		change(&o)
		return o
	}
	for want, o := range map[string]data.ImportOptions{
		`"orders.placed" has later dates than "customer.as_of"`: with(func(o *data.ImportOptions) { o.TimeColumns = nil }),
		`"customer__likes__product.at" has later dates`:         with(func(o *data.ImportOptions) { o.TimeColumns, o.SkipColumns = nil, []string{"placed"} }),
		"gives the rows of customer no time":                    with(func(o *data.ImportOptions) { o.TimeColumns = o.TimeColumns[1:] }),
		`names "orders.shipped"`:                                with(func(o *data.ImportOptions) { o.TimeColumns[1] = "orders.shipped" }),
		`line 2: column "note": "n0" is not a time`:             with(func(o *data.ImportOptions) { o.TimeColumns[1] = "line.note" }),
		"--missing_features mean would show":                    with(func(o *data.ImportOptions) { o.MissingFeatures = "mean" }),
	} {
		requireRefusal(t, shopTables(0), o, want)
	}
	undated := shopTables(0)
	undated["customer.csv"] += "c99,,1,0\n"
	requireRefusal(t, undated, datedOptions(), "customer.csv, line 22: the row has no time")
	mustImport(t, undated, with(func(o *data.ImportOptions) { o.TimeColumns = []string{"none"} }))
	forgotten := with(func(o *data.ImportOptions) { o.TimeColumns = o.TimeColumns[:1] })
	requireRefusal(t, shopTables(0), forgotten, `"orders.placed" has dates in the test period`)
	forgotten.SkipColumns = []string{"placed"}
	mustImport(t, shopTables(0), forgotten)
}

func TestATimeGivesTheSameFeaturesInAnyZone(t *testing.T) {
	features := func(zone *time.Location) any {
		root, _ := mustImport(t, files{"item.csv": csvOf("id,at,label", 30, func(i int) string {
			return fmt.Sprintf("n%d,%s,%d", i, time.Unix(int64(i*i)*50_000, 0).In(zone).Format(time.RFC3339), i%2)
		})}, data.ImportOptions{})
		return contentOf(t, root, "item/node_feat.npy")
	}
	if !reflect.DeepEqual(features(time.UTC), features(time.FixedZone("", -5*3600))) {
		t.Error("the features differ")
	}
}

// visitTables has questions on each of 20 days, and a visit for each of the given times.
func visitTables(clock string, times ...string) (files, data.ImportOptions) {
	return files{
		"ask.csv":                csvOf("id,at,label", 20, func(i int) string { return fmt.Sprintf("a%d,2024-01-%02d%s,%d", i, i+1, clock, i%2) }),
		"visit.csv":              csvOf("id,ask_id,at", len(times), func(i int) string { return fmt.Sprintf("v%d,a0,%s", i, times[i]) }),
		"ask__knows__person.csv": csvOf("ask,person,at", len(times), func(i int) string { return "a0,p," + times[i] }),
	}, data.ImportOptions{TimeColumns: []string{"ask.at", "visit.at", "ask__knows__person.at"}}
}

func TestARowWithACoarserTimeThanTheSeedsComesAtTheEndOfIt(t *testing.T) {
	for _, c := range []struct{ clock, first, second, want string }{
		{" 12:00", "2024-01-01", "2024-01-05", "2024-01-01 23:59:59"},
		{"", "2024-01-01", "2024-01-05", "2024-01-01 00:00:00"},
		{"", "2024-01", "2023-12", "2024-01-31 23:59:59"},
		{"", "2024", "2023", "2024-12-31 23:59:59"},
		{" 12:00", "2024-01-01 00:00", "2024-01-05 09:30", "2024-01-01 00:00:00"},
	} {
		source, o := visitTables(c.clock, c.first, c.second)
		root, _ := mustImport(t, source, o)
		for _, name := range []string{"visit/node_time.npy", "ask__knows__person/edge_time.npy"} {
			if got := time.UnixMicro(timesOf(t, root, name)[0]).UTC().Format(time.DateTime); got != c.want {
				t.Errorf("%v: %s begins with %s", c, name, got)
			}
		}
	}
}

func TestCountedTimesAreNotComparedWithDates(t *testing.T) {
	for _, first := range []string{"17", "45292.5", "202401", "20240101093000"} {
		source, o := visitTables("", first)
		requireRefusal(t, source, o, "cannot be compared")
	}
}

func TestWhatMayShowTheFutureIsNamed(t *testing.T) {
	require := func(source files, o data.ImportOptions, want string) {
		t.Helper()
		if _, said := mustImport(t, source, o); !strings.Contains(said, want) {
			t.Errorf("it did not say %s:\n%s", want, said)
		}
	}
	source, o := visitTables("", "2024-01-03", "")
	source["ask__knows__person.csv"] = "ask,person,at\na0,p,2024-01-03\n"
	require(source, o, `1 row has a blank "at"`)
	source["visit.csv"] = "id,ask_id,at,paid\nv0,a0,2024-01-03,2024-03-01\n"
	require(source, o, `"visit.paid" has dates in the test period`)
	require(files{
		"race.csv":     "id,date\nr0,2024-01-03\nr1,2024-02-03\n",
		"result.csv":   "id,race_id,label\na,r0,0\nb,r1,1\n",
		"standing.csv": "id,race_id,points\na,r0,3\nb,r1,8\n",
	}, data.ImportOptions{}, `if "race.date" says when each result happened`)
}

func TestDurationsAsPandasWritesThemAreSeconds(t *testing.T) {
	features := func(cells ...string) any {
		root, _ := mustImport(t, files{"item.csv": csvOf("id,wait", 3, func(i int) string { return fmt.Sprint("n", i, ",", cells[i]) })}, data.ImportOptions{})
		return contentOf(t, root, "item/node_feat.npy")
	}
	if got, want := features("2 days 00:01:00", "0 days 01:00:00.5", "-1 days +23:00:00"), features("172860", "3600.5", "-3600"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, and want %v", got, want)
	}
}

func TestAnEdgeWithABlankTimeHasNoneAndIsNamed(t *testing.T) {
	source := shopTables(0)
	source["customer__likes__product.csv"] += "c2,p1,\n"
	root, said := mustImport(t, source, datedOptions())
	if got := timesOf(t, root, "customer__likes__product/edge_time.npy"); got[2] != graph.NoTime {
		t.Errorf("the edges' times are %v", got)
	}
	if !strings.Contains(said, `line 4: the edge has no time in "at"`) {
		t.Errorf("it said:\n%s", said)
	}
}
