package tablegraph_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/prepare/tablegraph"
	"github.com/rgat/rgat/internal/testkit"
)

const rawFilms = `colour,minutes,director,actor_1,actor_2,crew,genre
yes,90,Ann,7,8.0,p|q,drama
no,110,,8,,q,action
yes,,Ann,NULL,7.0,,unknown
no,100,Bo,9,,p,drama
`

func rawOptions() data.ImportOptions {
	return data.ImportOptions{
		Encode: "auto", LabelName: "genre", NoLabel: []string{"unknown"},
		LinkColumns: []string{"Director=person", "actor_1=actor", "actor_2=actor", "crew=person"},
	}
}

func TestOneRawTableIsAGraph(t *testing.T) {
	root, said := mustImport(t, files{"film.csv": rawFilms}, rawOptions())
	const deviations = 1.2247449 // 10 minutes, among 90, 100 and 110
	requireContent(t, root, map[string]any{
		"film/node_ids.txt": "0\n1\n2\n3\n", "actor/node_ids.txt": "7\n8\n9\n", "person/node_ids.txt": "p\nq\nAnn\nBo\n",
		"film/node_feat.npy":                    []float32{0, 1, -deviations, 0, 1, 0, deviations, 0, 0, 1, 0, 1, 1, 0, 0, 0},
		"actor/node_feat.npy":                   []float32{1, 0, 0, 0, 1, 0, 0, 0, 1}, // 7 and 8 recur
		"film/node_label.npy":                   []float32{1, 0, -1, 1},
		"film__actor_1__actor/edge_index.npy":   []float32{0, 0, 1, 1, 3, 2},
		"film__actor_2__actor/edge_index.npy":   []float32{0, 1, 2, 0},
		"film__director__person/edge_index.npy": []float32{0, 2, 2, 2, 3, 3},
		"film__crew__person/edge_index.npy":     []float32{0, 0, 0, 1, 1, 1, 3, 0},
	})
	for _, want := range []string{"numbered from 0", `"colour"   category`, `"minutes"  number`, "from lists of keys"} {
		if !strings.Contains(said, want) {
			t.Errorf("it did not say %s:\n%s", want, said)
		}
	}
}

func TestALoneTableMayHaveAnyNameAndNeedsNoLink(t *testing.T) {
	o := rawOptions()
	o.SrcPath, o.Path, o.DatasetSize = filepath.Join(t.TempDir(), "films.v2 (1).CSV"), t.TempDir(), "mine"
	testkit.Overwrite(t, o.SrcPath, []byte(rawFilms))
	testkit.Check(t, data.Import(t.Context(), o))
	requireContent(t, filepath.Join(o.Path, "mine", "processed"), map[string]any{"films_v2_1/node_label.npy": []float32{1, 0, -1, 1}})
	o.LinkColumns = nil
	testkit.Check(t, data.Import(t.Context(), o))
	requireContent(t, filepath.Join(o.Path, "mine", "processed"), map[string]any{
		"films_v2_1__self__films_v2_1/edge_index.npy": []float32{0, 0, 1, 1, 2, 2, 3, 3},
	})
}

func TestKeysMayLeadToATableAndToTheirOwn(t *testing.T) {
	source := files{"staff.csv": "name,boss,site,age,label\na,b,s2,1,x\nb,,s1,2,y\n", "site.csv": "site,size\ns1,1\ns2,2\n"}
	o := data.ImportOptions{Encode: "none", LinkColumns: []string{"boss=staff", "site"}}
	root, _ := mustImport(t, source, o)
	requireContent(t, root, map[string]any{
		"staff__boss__staff/edge_index.npy": []float32{0, 1}, "staff__site__site/edge_index.npy": []float32{0, 1, 1, 0},
		"staff/node_feat.npy": []float32{1, 2},
	})
	source["site.csv"] = "site,size\ns1,1\n"
	if _, err := importTables(t, source, o); !strings.Contains(fmt.Sprint(err), `staff.csv, line 2: column "site": `) {
		t.Errorf("a key that its table lacks: %v", err)
	}
}

// The sample is what rawFilms gave when the format was new.
func TestLikeEncodesNewTablesAsVersion1Did(t *testing.T) {
	fresh, _ := mustImport(t, files{"film.csv": rawFilms}, rawOptions())
	const reordered = "crew;extra;MINUTES;actor_2;actor_1;director;colour\nq;1;112,2474487;;9;Cy;sepia\n;2;;;;;yes\n"
	for _, run := range []string{fresh, testkit.Path("testdata", "formats", "encoders_v1")} {
		root, said := mustImport(t, files{"film.csv": reordered}, data.ImportOptions{Like: run, Alone: true})
		requireContent(t, root, map[string]any{
			"film/node_feat.npy": []float32{0, 0, 1.5, 0, 0, 1, 0, 1}, "film/class_names.txt": "action\ndrama\n",
			"film__director__person/edge_index.npy": []float32{0, 1}, "person/node_feat.npy": []float32{0, 0, 1, 0, 0, 0, 0, 1},
		})
		got, want := testkit.Must(naming.ReadHeadings(root, "film")), testkit.Must(naming.ReadHeadings(run, "film"))
		if !slices.Equal(got.Features["film"], want.Features["film"]) || !strings.Contains(said, `did not have them: "extra"`) {
			t.Errorf("the features are %q, not %q:\n%s", got.Features, want.Features, said)
		}
	}

	like := data.ImportOptions{Like: fresh, Alone: true}
	unlinked, _ := mustImport(t, files{"film.csv": "colour,minutes,director,actor_1,actor_2,crew\nno,1,,,,\n"}, like)
	if shape := testkit.Must(npy.Open(filepath.Join(unlinked, "person", "node_feat.npy"))).Shape; !slices.Equal(shape, []int{0, 4}) {
		t.Errorf("without a key, the people's features have the shape %v", shape)
	}
	root, _ := mustImport(t, files{"_SUCCESS": "", "part-0.csv": strings.Replace(rawFilms, "action", "abstract", 1)}, like)
	requireContent(t, root, map[string]any{"film/node_label.npy": []float32{1, 2, -1, 1}})
	for want, source := range map[string]files{
		`lacks columns that the run's table had: "minutes"`: {"film.csv": strings.Replace(rawFilms, "minutes", "hours", 1)},
		`had a table of "film"`:                             {"films.csv": rawFilms, "notes.csv": "id\n1\n"},
	} {
		if _, err := importTables(t, source, like); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, and want %s", err, want)
		}
	}
}

// Each sample is a table with every kind of column, and the encoders and features that its release made of it.
func TestStoredEncodersGiveTheFeaturesThatTheyGave(t *testing.T) {
	source := files{"item.csv": string(testkit.Must(os.ReadFile(testkit.Path("testdata", "formats", "encoders_kinds.csv"))))}
	for _, version := range []string{"encoders_kinds_v1", "encoders_kinds_v2"} {
		run := testkit.Path("testdata", "formats", version)
		root, _ := mustImport(t, source, data.ImportOptions{Like: run, Alone: true})
		got, want := contentOf(t, root, "item/node_feat.npy").([]float32), contentOf(t, run, "node_feat.npy").([]float32)
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
			t.Errorf("%s gives other features than it did", version)
		}
		if got, want := testkit.Must(naming.ReadHeadings(root, "item")), testkit.Must(naming.ReadHeadings(run, "item")); !reflect.DeepEqual(got.Features, want.Features) {
			t.Errorf("%s names them %q, not %q", version, got.Features, want.Features)
		}
	}
}

func TestOtherFitsGiveFeaturesOtherNames(t *testing.T) {
	names := func(table string) []string {
		root, _ := mustImport(t, files{"film.csv": table}, rawOptions())
		return testkit.Must(naming.ReadHeadings(root, "film")).Features["film"]
	}
	if before := names(rawFilms); slices.Equal(before, names(strings.Replace(rawFilms, "110", "300", 1))) {
		t.Errorf("both are %q", before)
	}
}

// withStars adds a column of numbers that may be categories.
func withStars(table string) string {
	heading, rows, _ := strings.Cut(table, "\n")
	table = heading + ",stars\n"
	for row := range strings.Lines(rows) {
		table += fmt.Sprintf("%s,%d\n", strings.TrimSpace(row), len(row)%5)
	}
	return table
}

func TestTheColumnsFileOverridesAndIsChecked(t *testing.T) {
	books := files{"book.csv": string(testkit.Must(os.ReadFile(testkit.Path("examples", "books", "book.csv"))))}
	books["book.csv"] = withStars(books["book.csv"])
	first, _ := mustImport(t, books, data.ImportOptions{Encode: "auto", LabelName: "genre", LinkColumns: []string{"author"}})
	o := data.ImportOptions{LabelName: "genre", Columns: filepath.Join(first, tablegraph.ChoicesFile)}
	again, _ := mustImport(t, books, o)
	for _, name := range []string{"book/node_feat.npy", "book__author__author/edge_index.npy"} {
		requireContent(t, again, map[string]any{name: contentOf(t, first, name)})
	}

	o = rawOptions()
	o.Columns = filepath.Join(t.TempDir(), "mine.yaml")
	testkit.Overwrite(t, o.Columns, []byte("\uFEFFfilm:\r\n  Colour: left out\r\n  minutes: category\r\n"))
	root, _ := mustImport(t, files{"film.csv": rawFilms}, o)
	requireContent(t, root, map[string]any{"film/node_feat.npy": []float32{0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0}})
	for text, want := range map[string]string{
		"film:\n  colour: text\n  minuts: number\n":    `line 3: film has no column "minuts"; is it "minutes"?`,
		"film:\n\n  colour: hue\n":                     `line 3: "hue" is no kind`,
		"movie:\n  colour: text\n":                     `line 2: this is under "movie"`,
		"film:\n  colour: {kind: text, size: 3}\n":     `line 2: "size" is no setting`,
		"film:\n  colour: text\n  COLOUR: list\n":      `line 3: the column "colour" is also on line 2`,
		"film:\n  colour: link\n":                      "line 2: give a kind, and for a link alone its type",
		"genre: category\n":                            `line 1: the column "genre" holds the ids, the labels or a mask`,
		"color: {kind: list}\n":                        `line 1: the folder has no column "color"`,
		"colour:\n":                                    `line 1: "" is no kind`,
		"film:\n  colour: {kind: link, to: ../away}\n": `line 2: "../away" cannot name`,
		strings.Repeat("#", 17<<20):                    "too large",
	} {
		testkit.Overwrite(t, o.Columns, []byte(text))
		if _, err := importTables(t, files{"film.csv": rawFilms}, o); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60q: got %v, and want %s", text, err, want)
		}
	}
}

func TestDoubtfulRawColumnsGetAWarning(t *testing.T) {
	table := "id,shop,size,refunded,label\nx,s0,lots,no,0\n"
	for i := range 60 {
		table += fmt.Sprintf("n%d,s%d,%d,%s,%d\n", i, i%7, i*i%31, []string{"no", "yes"}[i%2], i%2)
	}
	_, said := mustImport(t, files{"sale.csv": table}, data.ImportOptions{Encode: "auto", LinkColumns: []string{"shop"}})
	warnings := []string{`"refunded" gives the label away`, `such as "lots"`}
	for _, want := range warnings {
		if !strings.Contains(said, want) || strings.Count(said, "warning") != len(warnings) {
			t.Errorf("for %s, it said:\n%s", want, said)
		}
	}
}

func TestRandomFeaturesDependOnlyOnTheTypeAndTheID(t *testing.T) {
	features := func(nodes string) []float32 {
		root, _ := mustImport(t, files{"a.csv": nodes, "a__to__b.csv": "a,b\nx,x\n"}, data.ImportOptions{MissingFeatures: "random"})
		return slices.Concat(contentOf(t, root, "a/node_feat.npy").([]float32), contentOf(t, root, "b/node_feat.npy").([]float32))
	}
	first := slices.Collect(slices.Chunk(features("id,label\nx,p\ny,q\n"), 128))
	second := slices.Collect(slices.Chunk(features("id,label\nz,p\nx,q\n"), 128))
	if !slices.Equal(first[0], second[1]) || slices.Equal(first[0], first[1]) || slices.Equal(first[0], first[2]) {
		t.Error("a node's features follow its place, or are another's")
	}
	// sha256sum gives e51ab9… for "a\nx".
	if got := fmt.Sprint(first[0][:8]); got != "[1 -1 1 -1 -1 1 1 1]" {
		t.Errorf("they begin %s", got)
	}
}

func FuzzColumnsAndEncoders(f *testing.F) {
	stored := testkit.Must(os.ReadFile(testkit.Path("testdata", "formats", "encoders_v1", naming.EncodersFile)))
	f.Add(rawFilms, string(stored), true)
	f.Add(rawFilms, "film:\n  minutes: {kind: list, separator: '0'}\n  crew: {kind: link, to: film}\n", false)
	f.Fuzz(func(t *testing.T, table, settings string, isRun bool) {
		folder := t.TempDir()
		testkit.Overwrite(t, filepath.Join(folder, naming.EncodersFile), []byte(settings))
		o := rawOptions()
		if isRun {
			o.Like, o.Alone = folder, true
		} else {
			o.Columns = filepath.Join(folder, naming.EncodersFile)
		}
		if _, err := importTables(t, files{"film.csv": table}, o); strings.Contains(fmt.Sprint(err), ".npy") {
			t.Fatalf("the message names no file of the user's: %v", err)
		}
	})
}

// pyarrow wrote the sample.
func TestTimesOfDayAndDurationsAreSecondsInParquetAsInCSV(t *testing.T) {
	const text = "id,pair.n,pair.wait,opens,closes,took,left,label\n" +
		"a,1,0 days 00:00:01.500000,01:02:03,13:00:00,1 days 01:01:01.500000,0 days 00:01:00,x\n" +
		"b,2,0 days 00:00:03,04:05:06.500000,23:59:59,-1 days +23:59:57,0 days 00:00:07,y\n" +
		"c,4,0 days 00:00:00.250000,,00:00:01,,0 days 01:00:00,x\n"
	typed := files{"item.parquet": string(testkit.Must(os.ReadFile(testkit.Path("internal", "format", "table", "testdata", "durations.parquet"))))}
	run, _ := mustImport(t, files{"item.csv": text}, data.ImportOptions{})
	root, _ := mustImport(t, typed, data.ImportOptions{Like: run, Alone: true})
	requireContent(t, root, map[string]any{"item/node_feat.npy": contentOf(t, run, "item/node_feat.npy")})
}

func TestCodesThatLostOrGainedZerosAreRefused(t *testing.T) {
	const header = "id,zip,tags,shop,owner_id,label"
	with := func(row string) files {
		return files{"item.csv": header + "\n" + row + "\n", "owner.csv": "id,age\n01,3\n02,5\n"}
	}
	source := with("")
	source["item.csv"] = csvOf(header, 60, func(i int) string {
		return fmt.Sprintf("n%d,0213%d,%s,00%d,0%d,0%d", i, i%4, []string{"00|01", "01", "02|00", "02", "01|02"}[i%5], i%7, 1+i%2, i/3%2)
	})
	run, _ := mustImport(t, source, data.ImportOptions{LinkColumns: []string{"shop"}})
	like := data.ImportOptions{Like: run, Alone: true}
	mustImport(t, with("n,02131.0,01|09,9,01.0,01"), like)
	for row, known := range map[string]string{
		"n,2131,01,001,01,01": "02131", "n,2131.0,01,001,01,01": "02131", "n,002131,01,001,01,01": "02131", "n,02131,01|0,001,01,01": "00",
		"n,02131,01,1,01,01": "001", "n,02131,01,001,2,01": "02", "n,02131,01,001,02,1": "01",
	} {
		requireRefusal(t, with(row), like, fmt.Sprintf("is not known, but %q is", known))
	}
}
