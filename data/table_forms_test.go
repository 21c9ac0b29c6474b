package data_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/testkit"
)

// typedTable has cells of the types nil, string, int64, float64, bool, time.Time and []any.
type typedTable struct {
	fields []table.Field
	rows   [][]any
}

func addCell(c *table.Column, cell any) {
	one := table.Column{Kind: c.Kind}
	switch cell := cell.(type) {
	case nil:
		one.AddNull()
	case string:
		one.AddText([]byte(cell))
	case int64:
		one.Ints = []int64{cell}
	case float64:
		one.Floats = []float64{cell}
	case bool:
		one.Ints = []int64{map[bool]int64{true: 1}[cell]}
	case time.Time:
		one.Ints = []int64{cell.UnixMicro()}
	case []any:
		one.Items, one.Spans = &table.Column{Kind: c.Items.Kind}, []table.Span{{End: uint32(len(cell))}}
		for _, item := range cell {
			addCell(one.Items, item)
		}
	}
	c.Add(&one, 0)
}

func (t typedTable) columns() []table.Column {
	columns := make([]table.Column, len(t.fields))
	for i, f := range t.fields {
		columns[i].Reset(f)
		for _, row := range t.rows {
			if row[i] == nil {
				columns[i].AddNull()
			} else {
				addCell(&columns[i], row[i])
			}
		}
	}
	return columns
}

func (t typedTable) encode(r *rapid.T, form string) []byte {
	var out bytes.Buffer
	columns := t.columns()
	if form != ".xlsx" {
		w := testkit.Must(table.NewWriter(&out, form, t.fields))
		testkit.Check(r, w.Write(columns))
		testkit.Check(r, w.Close())
		return out.Bytes()
	}
	book := excelize.NewFile()
	defer book.Close()
	names := (&table.Source{Fields: t.fields}).Names()
	testkit.Check(r, book.SetSheetRow("Sheet1", "A1", &names))
	for at, row := range t.rows {
		row = slices.Clone(row)
		for i, f := range t.fields {
			if f.Kind == table.List {
				row[i] = string(columns[i].AppendText(nil, at))
			}
		}
		testkit.Check(r, book.SetSheetRow("Sheet1", fmt.Sprint("A", at+2), &row))
	}
	testkit.Check(r, book.Write(&out))
	return out.Bytes()
}

func compressed(r *rapid.T, content []byte, name, extension string) []byte {
	var out bytes.Buffer
	var w io.Writer
	var closer io.Closer
	switch extension {
	case "":
		return content
	case ".bz2":
		program := exec.CommandContext(r.Context(), "bzip2")
		program.Stdin = bytes.NewReader(content)
		return testkit.Must(program.Output())
	case ".gz":
		packer := gzip.NewWriter(&out)
		w, closer = packer, packer
	case ".zst":
		packer := testkit.Must(zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16)))
		w, closer = packer, packer
	default:
		packer := zip.NewWriter(&out)
		w, closer = testkit.Must(packer.Create(name)), packer
	}
	testkit.Must(w.Write(content))
	testkit.Check(r, closer.Close())
	return out.Bytes()
}

// saveFile writes one file, in any of the forms, at a path without an extension.
func (t typedTable) saveFile(r *rapid.T, path string, forms []string, encoding string) {
	extension := rapid.SampledFrom(forms).Draw(r, "form")
	form, _, _ := strings.Cut(extension[1:], ".")
	form = "." + form
	content := t.encode(r, strings.Replace(form, ".ndjson", ".jsonl", 1))
	switch {
	case form == ".parquet" || form == ".xlsx":
	case rapid.Bool().Draw(r, "UTF-16"):
		content = testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(content))
	case encoding != "" && rapid.Bool().Draw(r, "code page"):
		content = testkit.Must(charmap.Windows1252.NewEncoder().Bytes(content))
	}
	testkit.Check(r, os.MkdirAll(filepath.Dir(path), 0o777))
	testkit.Check(r, os.WriteFile(path+extension, compressed(r, content, "table"+form, extension[len(form):]), 0o666))
}

// save writes the table as one file, as parts, or as Hive's folders for the runs of its last column.
func (t typedTable) save(r *rapid.T, path string, forms []string, encoding string) {
	forms = []string{rapid.SampledFrom(forms).Draw(r, "form")}
	switch last := len(t.fields) - 1; rapid.SampledFrom([]string{"file", "parts", "Hive"}).Draw(r, "layout") {
	case "file":
		t.saveFile(r, path, forms, encoding)
	case "parts":
		cut := rapid.IntRange(0, len(t.rows)).Draw(r, "cut")
		typedTable{t.fields, t.rows[:cut]}.saveFile(r, filepath.Join(path, "part-9"), forms, encoding)
		typedTable{t.fields, t.rows[cut:]}.saveFile(r, filepath.Join(path, "part-10"), forms, encoding)
	default:
		partitions := map[string][][]any{}
		for _, row := range t.rows {
			folder := fmt.Sprint(t.fields[last].Name, "=", row[last])
			partitions[folder] = append(partitions[folder], row[:last])
		}
		for _, folder := range slices.Sorted(maps.Keys(partitions)) {
			typedTable{t.fields[:last], partitions[folder]}.saveFile(r, filepath.Join(path, folder, "part-0"), forms, encoding)
		}
	}
}

type columnKind struct {
	field table.Field
	cell  *rapid.Generator[any]
}

var columnKinds = func() []columnKind {
	multiple := func(of float64) *rapid.Generator[any] {
		return rapid.Map(rapid.IntRange(-99999, 99999), func(n int) any { return float64(n) / of })
	}
	since2020 := func(unit time.Duration, most int) *rapid.Generator[any] {
		start := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
		return rapid.Map(rapid.IntRange(0, most), func(n int) any { return start.Add(time.Duration(n) * unit) })
	}
	word := rapid.SampledFrom([]any{"red", "café", "blue", "naïve", "green"})
	return []columnKind{
		{table.Field{Kind: table.Int}, rapid.Int64Range(-1000, 1000).AsAny()},
		{table.Field{Kind: table.Float, Bits: 32}, multiple(4)},
		{table.Field{Kind: table.Float, Bits: 64}, multiple(1000)},
		{table.Field{Kind: table.Bool}, rapid.Bool().AsAny()},
		{table.Field{Kind: table.Time}, since2020(24*time.Hour, 1000)},
		{table.Field{Kind: table.Time}, since2020(time.Second, 1e8)},
		{table.Field{Kind: table.Text}, word},
		{table.Field{Kind: table.Text}, rapid.StringMatching(`(the|a) ((old|new|"odd"|café,) ){3,6}(house|tree)`).AsAny()},
		{table.Field{Kind: table.List, Item: table.Text}, rapid.SliceOfN(word, 2, 3).AsAny()},
		{table.Field{Kind: table.List, Item: table.Float, Bits: 64}, rapid.SliceOfN(multiple(1000), 3, 3).AsAny()},
	}
}()

// drawGraph returns a table of nodes and one of edges. The last column of each rises, so that it can name folders.
func drawGraph(r *rapid.T) (nodes, edges typedTable) {
	key, id := table.Field{Kind: table.Int}, func(row int) any { return int64(1000 - 7*row) }
	if rapid.Bool().Draw(r, "text ids") {
		key, id = table.Field{Kind: table.Text}, func(row int) any { return fmt.Sprintf("é, \"%03d\"", row) }
	}
	named := func(f table.Field, name string) table.Field { f.Name = name; return f }
	kinds := rapid.SliceOfN(rapid.SampledFrom(columnKinds), 1, 4).Draw(r, "kinds")
	nodes.fields = []table.Field{named(key, "id"), {Name: "label"}}
	for i, kind := range kinds {
		nodes.fields = append(nodes.fields, named(kind.field, fmt.Sprint("column", i)))
	}
	nodes.fields = append(nodes.fields, table.Field{Name: "region"})
	edges.fields = []table.Field{named(key, "source"), named(key, "target"), {Name: "region"}}
	count := rapid.IntRange(12, 30).Draw(r, "nodes")
	for row := range count {
		cells, region := []any{id(row), []any{"yes", "no", "oui, déjà", "yes", "no", nil}[row%6]}, []string{"east", "west"}[2*row/count]
		for _, kind := range kinds {
			if cells = append(cells, kind.cell.Draw(r, "cell")); rapid.IntRange(0, 9).Draw(r, "null") == 9 && row > 0 {
				cells[len(cells)-1] = nil
			}
		}
		nodes.rows = append(nodes.rows, append(cells, region))
		edges.rows = append(edges.rows, []any{id(row), id(rapid.IntRange(0, count-1).Draw(r, "target")), region})
	}
	return nodes, edges
}

func TestTypedTablesGiveEqualDataSetsInEveryForm(t *testing.T) {
	_, noBzip2 := exec.LookPath("bzip2")
	forms := slices.DeleteFunc(slices.Clone(table.Extensions), func(extension string) bool {
		return extension == ".zip" || noBzip2 != nil && strings.HasSuffix(extension, ".bz2")
	})
	rapid.Check(t, func(r *rapid.T) {
		nodes, edges := drawGraph(r)
		imported := func(o data.ImportOptions, save func(tbl typedTable, path string)) map[string]string {
			o.SrcPath, o.Path, o.DatasetSize = t.TempDir(), t.TempDir(), "mine"
			save(nodes, filepath.Join(o.SrcPath, "page"))
			save(edges, filepath.Join(o.SrcPath, "page__links__page"))
			testkit.Check(r, data.Import(t.Context(), o))
			files, root := map[string]string{}, os.DirFS(dataset.Folder(o.Path, o.DatasetSize))
			testkit.Check(r, fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
				if extension := filepath.Ext(name); extension == ".npy" || extension == ".txt" {
					files[name] = string(testkit.Must(fs.ReadFile(root, name)))
				}
				return err
			}))
			return files
		}
		want := imported(data.ImportOptions{Threads: 1}, func(tbl typedTable, path string) { tbl.saveFile(r, path, []string{".parquet"}, "") })
		o := data.ImportOptions{Threads: 3, Encoding: rapid.SampledFrom([]string{"", "windows-1252"}).Draw(r, "encoding")}
		got := imported(o, func(tbl typedTable, path string) { tbl.save(r, path, forms, o.Encoding) })
		if len(got) != len(want) || want["page/node_feat.npy"] == "" {
			r.Fatalf("got the files %q, want %q", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		}
		for name := range want {
			if got[name] != want[name] {
				r.Errorf("%s differs from that made of Parquet:\n%.400q\n%.400q", name, got[name], want[name])
			}
		}
	})
}
