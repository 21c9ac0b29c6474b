package tablegraph_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

type files = map[string]string

const (
	movies, actors, roles = "movie.csv", "actor.csv", "actor__plays_in__movie.csv"

	cleanMovies = "id,hours,label,colour,train_mask\nm7,1.5,drama,1,1\nm3,2.25,action,0,0\nAmélie,-0.5,,1,0\n"
	cleanActors = "name,age\n007,0.5\n7,0.75\n"
	cleanRoles  = "actor,movie\n7,m7\n007,Amélie\n7,m3\n"
)

var cleanGraph = map[string]any{
	"movie/node_feat.npy": []float32{1.5, 1, 2.25, 0, -0.5, 1}, "actor/node_feat.npy": []float32{0.5, 0.75},
	"actor__plays_in__movie/edge_index.npy": []float32{1, 0, 0, 2, 1, 1},
	"movie/node_label.npy":                  []float32{1, 0, -1}, "train_idx.npy": []float32{0},
	"movie/node_ids.txt": "m7\nm3\nAmélie\n", "movie/class_names.txt": "action\ndrama\n",
}

var asIs = data.ImportOptions{Encode: "none"}

// with returns the clean tables after some changes. An empty text removes a file.
func with(changes files) files {
	all := files{movies: cleanMovies, actors: cleanActors, roles: cleanRoles}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_, text string) bool { return text == "" })
	return all
}

func each(change func(string) string) files {
	return files{movies: change(cleanMovies), actors: change(cleanActors), roles: change(cleanRoles)}
}

func replacing(oldAndNew ...string) files { return each(strings.NewReplacer(oldAndNew...).Replace) }

// importTables returns the data set's folder.
func importTables(t testing.TB, source files, o data.ImportOptions) (string, error) {
	o.SrcPath, o.Path, o.DatasetSize = t.TempDir(), t.TempDir(), "mine"
	writeFiles(t, o.SrcPath, source)
	return filepath.Join(o.Path, "mine", "processed"), data.Import(t.Context(), o)
}

func writeFiles(t testing.TB, folder string, source files) {
	for name, text := range source {
		testkit.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o777))
		testkit.Check(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666))
	}
}

// mustImport also returns what was printed.
func mustImport(t testing.TB, source files, o data.ImportOptions) (root, said string) {
	t.Helper()
	var messages strings.Builder
	o.Progress = &messages
	root, err := importTables(t, source, o)
	testkit.Check(t, err)
	return root, messages.String()
}

func requireContent(t testing.TB, root string, files map[string]any) {
	t.Helper()
	for name, want := range files {
		if got := contentOf(t, root, name); !reflect.DeepEqual(got, want) {
			t.Errorf("%s has %v, not %v", name, got, want)
		}
	}
}

func contentOf(t testing.TB, root, name string) any {
	t.Helper()
	if filepath.Ext(name) == ".txt" {
		text, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	stored, err := npy.Open(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	defer stored.Close()
	values := make([]float32, stored.Len())
	stored.ReadFloat32(values, 0)
	return values
}

func tablesAsPeopleSaveThem() map[string]files {
	return map[string]files{
		"clean":        with(nil),
		"Excel":        each(func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", ",,\r\n") + ",,,\r\n\r\n" }),
		"Excel on Mac": replacing("\n", "\r"),
		"Excel in Germany": each(func(text string) string {
			return "sep=;\r\n" + strings.NewReplacer(",", ";", ".", ",", "\n", "\r\n").Replace(text)
		}),
		"Unicode text": each(func(text string) string {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, ",", "\t"))
			return text
		}),
		"all quoted": each(func(text string) string {
			return strings.TrimSuffix(`"`+strings.NewReplacer(",", `","`, "\n", "\"\n\"").Replace(text), `"`)
		}),
		"spaces and capitals": replacing(",", " , ", "id", "ID", "label", "Label"),
		"booleans and #N/A":   with(files{movies: "id,hours,label,colour,train_mask\nm7,1.5,drama,TRUE,TRUE\nm3,2.25,action,FALSE,\nAmélie,-5E-1,#N/A,TRUE"}),
		"pandas' row numbers": with(files{actors: ",age,actor_id\n0,0.5,007\n1,0.75,7\n", roles: ",actor,movie\n0,7,m7\n1,007,Amélie\n2,7,m3\n"}),
		"columns by type":     with(files{roles: "Movie ID,actor_id\nm7,7\nAmélie,007\nm3,7\n"}),
		"columns by role":     with(files{roles: "target,source\nm7,7\nAmélie,007\nm3,7\n"}),
		"titles":              each(func(text string) string { return "Exported on Monday\n\n" + text }),
		"Neo4j": with(files{
			actors: "age,name:ID(Actor),:LABEL\n0.5,007,Actor\n0.75,7,Actor\n",
			roles:  ":END_ID(Movie),:TYPE,:START_ID(Actor)\nm7,IN,7\nAmélie,IN,007\nm3,IN,7\n",
		}),
		"Neptune":              with(files{actors: "age,~id\n0.5,007\n0.75,7\n", roles: "~id,~to,~from\ne1,m7,7\ne2,Amélie,007\ne3,m3,7\n"}),
		"APOC":                 with(files{actors: "age,_id\n0.5,007\n0.75,7\n", roles: "_end,_start,_type\nm7,7,IN\nAmélie,007,IN\nm3,7,IN\n"}),
		"LDBC":                 with(files{actors: "age|node_id\n0.5|007\n0.75|7\n", roles: "since|Movie.id|Actor.id\n1|m7|7\n2|Amélie|007\n3|m3|7\n"}),
		"one end named":        with(files{roles: "movie,who\nm7,7\nAmélie,007\nm3,7\n"}),
		"a source beside from": with(files{roles: "source,to,from\nweb,m7,7\nweb,Amélie,007\nweb,m3,7\n"}),
		"stray tables":         with(files{"notes.parquet": "none", "movie (1).csv": "\"", "prices.csv": "day,price\n1,2\n", "old/notes.txt": "x"}),
		"no header row":        with(files{roles: "7,m7\n007,Amélie\n7,m3\n"}),
		"ids as floats":        with(files{roles: "actor,movie\n7.0,m7\n007,Amélie\nNULL,m3\n7,m3\n"}),
		"a split in words":     with(files{movies: "id,hours,label,colour,Split\nm7,1.5,drama,1,Train\nm3,2.25,action,0,test\nAmélie,-0.5,NULL,1,\n"}),
		"a mask in words":      replacing("train_mask", "Training Mask"),
		"other files":          with(files{"~$movie.csv": "lock", "._movie.csv": "fork", "notes.txt": "notes", actors: "", "actor.CSV": cleanActors}),
	}
}

func TestTablesAsPeopleSaveThemGiveOneGraph(t *testing.T) {
	for form, source := range tablesAsPeopleSaveThem() {
		root, err := importTables(t, source, asIs)
		if err != nil {
			t.Errorf("%s: %v", form, err)
			continue
		}
		for name, want := range cleanGraph {
			if got := contentOf(t, root, name); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: %s has %v, not %v", form, name, got, want)
			}
		}
	}
}

func TestFlagsChooseColumnsAndFillATypeWithoutATable(t *testing.T) {
	source := files{
		movies: "id,title,hours,genre\nm1,\"One, \"\"the\"\"\nfirst\",1,10\nm2,Two,3,9\n",
		roles:  "actor,movie,role\nb,m1,lead\na,m1,extra\na,m2,lead\n",
	}
	root, err := importTables(t, source, data.ImportOptions{Encode: "none", LabelName: "genre", SkipColumns: []string{"title", "Role"}, MissingFeatures: "mean"})
	if err != nil {
		t.Fatal(err)
	}
	requireContent(t, root, map[string]any{
		"movie/node_feat.npy": []float32{1, 3}, "actor/node_feat.npy": []float32{1, 2}, "movie/node_label.npy": []float32{1, 0}, "movie/class_names.txt": "9\n10\n",
	})
	if headings := testkit.Must(naming.ReadHeadings(root, "movie")); fmt.Sprint(headings) != "{map[actor:[hours] movie:[hours]] [9 10]}" {
		t.Errorf("the headings are %v", headings)
	}
}

func TestARefusalNamesThePlaceAndTheRemedy(t *testing.T) {
	for want, source := range map[string]files{
		`neither tables nor a metadata.json`:                           {},
		`2 tables of nodes and 0 of edges`:                             with(files{roles: ""}),
		`remove any title above the heading`:                           with(files{actors: "Exported\nname,2024\n007,1\n7,2\n"}),
		`actor.csv is empty`:                                           with(files{actors: "\r\n"}),
		`actor.csv has no row below`:                                   with(files{actors: "name,age\n"}),
		`actor.csv, line 1: "0.5" cannot name a column`:                replacing("name,age\n", ""),
		`"0,1" may be an edge`:                                         {"a.csv": "id,x\n0,1\n1,2\n", "a__to__a.csv": "0,1\n1,0\n"},
		`so it may be an edge`:                                         with(files{"b__to__c.csv": "x,y\nx,z\nw,y\n"}),
		`line 5: the last row has only "Exported on Monday"`:           with(files{movies: cleanMovies + "Exported on Monday\n"}),
		"line 5: the last row has only \"```\"":                        with(files{actors: "```csv\n" + cleanActors + "```\n"}),
		`movie.csv, line 5: the last row looks like one of totals`:     with(files{movies: cleanMovies + "Total,3.25,,2,2\n"}),
		`either may be out of date`:                                    with(files{"actor.tsv": "name\tage\nother\t9\n"}),
		`a__b.csv has a name of 2 parts`:                               with(files{"a__b.csv": "x"}),
		`is named as a table of edges, but is none of`:                 with(files{"a__b__c.feather": "x"}),
		`line 4: the last row looks like one of totals`:                with(files{actors: cleanActors + "Total,1.25\n"}),
		`line 3: column "name": 1.23457E+18 is an id that was rounded`: with(files{actors: "name,age\n7,1\n1.23457E+18,2\n"}),
		`line 3: column "split": "tset" names no set`:                  with(files{movies: "id,x,label,split\nm7,1,a,train\nm3,2,b,tset\n"}),
		`line 2: column "test_mask": the sets overlap`:                 replacing("colour", "test_mask"),
		`movie.csv, line 3: the id "m7" is there twice`:                replacing("m3", "m7"),
		`actor.csv, line 3: column "name": the id is missing`:          replacing("\n7,0.75", "\n,0.75"),
		`line 4: the text is not UTF-8`:                                replacing("é", "\xe9"),
		`line 2: column "genre": "drama" is not a number`:              replacing("label", "genre"),
		`line 2: column "hours": the value is missing`:                 replacing("1.5", ""),
		`line 2: column "hours": "1e99" is too large`:                  replacing("1.5", "1e99"),
		`line 2: column "hours": "1,500" may have a thousands`:         replacing("1.5", `"1,500"`),
		`line 3: column "age": "1.250" may have a thousands`:           with(files{actors: "name;age\n007;0,5\n7;1.250\n"}),
		`line 2: the row has 3 cells, not 2`:                           replacing("007,0.5", "007,0,5"),
		`line 2: column "train_mask": "2" cannot stand in a mask`:      replacing("drama,1,1", "drama,1,2"),
		`movie.csv, line 2: extraneous or missing "`:                   replacing("m7,1.5", `"m7,1.5`),
		`movie.csv has no id "m4"`:                                     replacing("7,m3", "7,m4"),
		`line 2: "m7" is no actor but a movie`:                         with(files{roles: "a,b\nm7,7\n"}),
		`but there are 3; give any other to --skip_columns`:            with(files{roles: "a,b,weight\n7,m7,1\n"}),
		`--target_type to one of the types that have labels: ["actor"`: with(files{actors: "name,age,label\n007,1,a\n7,1,b\n"}),
	} {
		root, err := importTables(t, source, asIs)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, and want %s", err, want)
		}
		if left, _ := filepath.Glob(filepath.Join(filepath.Dir(root), "*")); len(left) > 1 {
			t.Errorf("%s: besides the lock, it left %v", want, left)
		}
	}

	var many strings.Builder
	for id := range 9000 {
		fmt.Fprintf(&many, "a%d,1\n", id)
	}
	for want, o := range map[string]data.ImportOptions{`no table has a column "titel"`: {SkipColumns: []string{"titel"}}, "raise --memory_limit": {MemoryLimit: 1e6}} {
		if _, err := importTables(t, with(files{actors: cleanActors + many.String()}), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, and want %s", err, want)
		}
	}
}

func TestNamesOfVersion1AreRead(t *testing.T) {
	root := testkit.Path("testdata", "formats", "names_v1")
	names, err := naming.ReadNames(root, graph.NodeType{Name: "movie", Count: 3})
	if err != nil || names.Node(2) != "Amélie" || names.Class(1) != "drama" {
		t.Errorf("node 2 is %q, and class 1 %q: %v", names.Node(2), names.Class(1), err)
	}
	if _, err := naming.ReadNames(root, graph.NodeType{Name: "movie", Count: 4}); err == nil {
		t.Error("three ids passed for those of four nodes")
	}
}

func FuzzTables(f *testing.F) {
	for _, source := range tablesAsPeopleSaveThem() {
		f.Add(source[movies], source[roles])
	}
	f.Fuzz(func(t *testing.T, nodes, edges string) {
		defer testkit.BoundAllocation(t, len(nodes)+len(edges))()
		root, err := importTables(t, files{movies: nodes, roles: edges}, data.ImportOptions{MissingFeatures: "zeros"})
		if err != nil {
			if strings.Contains(err.Error(), ".npy") {
				t.Fatalf("the message names no file of the user's: %v", err)
			}
			return
		}
		inventory := testkit.Must(dataset.Inspect(dataset.Options{Path: filepath.Dir(filepath.Dir(root)), Name: "mine"}))
		defer inventory.Close()
		for _, nodeType := range inventory.Schema.Types {
			testkit.Must(naming.ReadNames(root, nodeType))
		}
	})
}

func TestImportOnAFailingDisk(t *testing.T) {
	o := data.ImportOptions{SrcPath: testkit.Path("examples", "films"), Path: t.TempDir(), DatasetSize: "films"}
	faulttest.Sweep(t, o.Path, func() error {
		return errors.Join(os.RemoveAll(filepath.Join(o.Path, o.DatasetSize)), data.Import(t.Context(), o))
	}, func() {
		if _, err := os.Stat(filepath.Join(o.Path, o.DatasetSize, "processed")); err == nil {
			t.Fatal("a failed import left a data set")
		}
	})
}
