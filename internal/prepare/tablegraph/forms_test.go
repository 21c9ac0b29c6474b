package tablegraph_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/testkit"
)

// inForm writes rows, the first of which is the heading, as a file of an extension.
func inForm(r *rapid.T, extension string, rows [][]string) string {
	var file bytes.Buffer
	switch plain, isPacked := strings.CutSuffix(extension, ".gz"); {
	case isPacked:
		w := gzip.NewWriter(&file)
		testkit.Must(w.Write([]byte(inForm(r, plain, rows))))
		testkit.Check(r, w.Close())
	case extension == ".parquet":
		columns := parquet.Group{} // which sorts them
		for _, name := range rows[0] {
			columns[name] = parquet.String()
			if name == "x" {
				columns[name] = parquet.Leaf(parquet.DoubleType)
			}
		}
		w := parquet.NewGenericWriter[map[string]any](&file, parquet.NewSchema("", columns), parquet.MaxRowsPerRowGroup(2))
		for _, cells := range rows[1:] {
			row := map[string]any{}
			for i, name := range rows[0] {
				row[name] = cells[i]
				if name == "x" {
					row[name] = testkit.Must(strconv.ParseFloat(cells[i], 64))
				}
			}
			testkit.Must(w.Write([]map[string]any{row}))
		}
		testkit.Check(r, w.Close())
	default:
		w := csv.NewWriter(&file)
		w.Comma = '\t'
		if extension == ".csv" {
			w.Comma = rapid.SampledFrom([]rune(",;|")).Draw(r, "delimiter")
		}
		testkit.Check(r, w.WriteAll(rows))
	}
	return file.String()
}

func addInAnyForm(r *rapid.T, source files, name string, rows [][]string) {
	extension := rapid.SampledFrom([]string{".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet"}).Draw(r, "form")
	spelled := rapid.SampledFrom([]string{extension, strings.ToUpper(extension)}).Draw(r, "case")
	if rapid.Bool().Draw(r, "whole") {
		source[name+spelled] = inForm(r, extension, rows)
		return
	}
	cut := rapid.IntRange(1, len(rows)).Draw(r, "cut")
	source[name+"/_SUCCESS"], source[name+"/.part-00000.crc"] = "", "crc"
	source[name+"/part-00000"+spelled] = inForm(r, extension, rows[:cut])
	source[name+"/part-00001"+spelled] = inForm(r, extension, append(rows[:1:1], rows[cut:]...))
}

func TestEqualTablesInEveryFormGiveEqualArrays(t *testing.T) {
	id := rapid.StringMatching(`[0x-zé=#"',;|]([ x-zé"',;|\t]{0,4}[0-9",;])?`)
	rapid.Check(t, func(r *rapid.T) {
		ids := rapid.SliceOfNDistinct(id, 1, 6, rapid.ID).Draw(r, "ids")
		nodes, edges := [][]string{{"x", "id", "label"}}, [][]string{{"target", "note", "source"}}
		var features, pairs []float32
		for i, id := range ids {
			x, to := rapid.Float32Range(-1e6, 1e6).Draw(r, "x"), rapid.IntRange(0, len(ids)-1).Draw(r, "to")
			nodes = append(nodes, []string{strconv.FormatFloat(float64(x), 'g', -1, 64), id, id})
			edges = append(edges, []string{ids[to], "", id})
			features, pairs = append(features, x), append(pairs, float32(i), float32(to))
		}
		source := files{}
		addInAnyForm(r, source, "page", nodes)
		addInAnyForm(r, source, "page__links__page", edges)
		root, err := importTables(t, source, data.ImportOptions{Encode: "none", Task: "classes"})
		testkit.Check(r, err)
		classes := strings.Split(contentOf(t, root, "page/class_names.txt").(string), "\n")
		var labels string
		for _, class := range contentOf(t, root, "page/node_label.npy").([]float32) {
			labels += classes[int(class)] + "\n"
		}
		lines := strings.Join(ids, "\n") + "\n"
		got := fmt.Sprint(contentOf(t, root, "page/node_feat.npy"), contentOf(t, root, "page__links__page/edge_index.npy"),
			contentOf(t, root, "page/node_ids.txt"), labels)
		if want := fmt.Sprint(features, pairs, lines, lines); got != want {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestOnlyADatabasesIDWinsOverAPlainOne(t *testing.T) {
	for heading, want := range map[string]string{":ID": "1\n2\n", "~id": "1\n2\n", "_id": "1\n2\n", "n:ID": "2\n1\n", "node_id": "2\n1\n"} {
		source := files{"a.csv": "id," + heading + ",label\n2,1,p\n1,2,q\n", "a__near__a.csv": "from,to\n1,2\n"}
		root, _ := mustImport(t, source, asIs)
		requireContent(t, root, map[string]any{"a/node_ids.txt": want})
	}
}

func TestWhatIsLeftOutOrInDoubtIsNamed(t *testing.T) {
	const stars = "movie__stars__actor.csv"
	for _, c := range []struct {
		source files
		want   []string
	}{
		{with(nil), []string{`ids under "name" (the first column)`, "nodes of actor: 2,", `classes of movie: "action" 1, "drama" 1; 1 without`}},
		{tablesAsPeopleSaveThem()["stray tables"], []string{"notes.parquet is left out", "prices.csv is left out", "(1).csv", `not tables: "old"`}},
		{with(files{roles: "a,b\n7,m7\n"}), []string{`from "a" to "b" (by position: the first is the actor`}},
		{with(files{roles: "actor,weight,movie\n7,1,m7\n"}), []string{`edges have no features: "weight"`}},
		{with(files{roles: "actor,movie\n7,m7\n,m3\n"}), []string{"line 3: the row lacks an id"}},
		{with(files{actors: "Our actors\n" + cleanActors}), []string{`the title "Our actors"`}},
		{with(files{actors: ""}), []string{"actor: no features, so random ones"}},
	} {
		_, said := mustImport(t, c.source, asIs)
		for _, want := range c.want {
			if !strings.Contains(said, want) {
				t.Errorf("it did not say %s:\n%s", want, said)
			}
		}
	}
	sound := with(files{"movie__near__movie.csv": "from,to\nm3,m7\nm7,m3\n", stars: "movie,actor\nm3,007\nm7,7\nAmélie,007\n"})
	sound[movies] = strings.Replace(cleanMovies, "drama", "Unknown", 1)
	root, said := mustImport(t, sound, data.ImportOptions{NoLabel: []string{"unknown"}})
	if requireContent(t, root, map[string]any{"movie/node_label.npy": []float32{-1, 0, -1}}); strings.Contains(said, "warning") {
		t.Errorf("sound tables got:\n%s", said)
	}
}

func TestARerunComparesContentAndLosesNothingUnnamed(t *testing.T) {
	var said strings.Builder
	o := data.ImportOptions{Encode: "none", SrcPath: t.TempDir(), Path: t.TempDir(), DatasetSize: "mine", Progress: &said}
	root := filepath.Join(o.Path, "mine", "processed")
	rerun := func(source files, modified time.Time) (left []string) {
		writeFiles(t, o.SrcPath, source)
		testkit.Check(t, os.Chtimes(filepath.Join(o.SrcPath, actors), modified, modified))
		testkit.Check(t, data.Import(t.Context(), o))
		for _, name := range []string{"my/notes.txt", "val_idx.npy", "CSC/manifest.json", "../outdated-1/val_idx.npy"} {
			if _, err := os.Stat(filepath.Join(root, name)); err == nil {
				left = append(left, name)
			}
		}
		return left
	}
	rerun(with(nil), time.Unix(1, 0))
	writeFiles(t, root, files{"my/notes.txt": "mine", "val_idx.npy": "seeds", "CSC/manifest.json": "{}"})
	const all = "[my/notes.txt val_idx.npy CSC/manifest.json]"
	if left := rerun(nil, time.Unix(2, 0)); fmt.Sprint(left) != all {
		t.Errorf("after a touch, %v are left", left)
	}
	if !strings.Contains(said.String(), "up to date") {
		t.Errorf("unchanged tables were read again:\n%s", &said)
	}
	if left := rerun(replacing("hours", "HOURZ"), time.Unix(2, 0)); fmt.Sprint(left) != all {
		t.Errorf("after a change to no array, %v are left", left)
	}

	// A kill between the two moves of a replacement leaves this.
	testkit.Check(t, os.CopyFS(filepath.Join(root, "../.unfinished-import"), os.DirFS(root)))
	testkit.Check(t, os.Rename(root, filepath.Join(root, "../.replaced")))
	left := rerun(replacing("0.75", "0.25"), time.Unix(2, 0))
	requireContent(t, root, map[string]any{"actor/node_feat.npy": []float32{0.5, 0.25}})
	if fmt.Sprint(left) != "[my/notes.txt ../outdated-1/val_idx.npy]" || !strings.Contains(said.String(), `["CSC/"] are removed`) {
		t.Errorf("after a change of the same size and time, %v are left:\n%s", left, &said)
	}
}
