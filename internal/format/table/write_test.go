package table

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/testkit"
)

func writeTable(t testkit.Failer, extension string, fields []Field, batches ...[]Column) string {
	var out bytes.Buffer
	w := testkit.Must(NewWriter(&out, extension, fields))
	for _, columns := range batches {
		testkit.Check(t, w.Write(columns))
	}
	testkit.Check(t, w.Close())
	return out.String()
}

func drawValue(r *rapid.T, c *Column) {
	switch {
	case rapid.IntRange(0, 4).Draw(r, "null") == 0:
		c.AddNull()
	case c.Kind == Text:
		c.AddText([]byte(rapid.StringMatching(`[é"#,;\\]([a "\n,\t]{0,4}b)?`).Draw(r, "text")))
	case c.Kind == Float && c.Bits == 32:
		c.Floats = append(c.Floats, float64(rapid.Float32Range(-1e6, 1e6).Draw(r, "float")))
	case c.Kind == Float:
		c.Floats = append(c.Floats, rapid.Float64().Draw(r, "float"))
	case c.Kind == List:
		start := c.Items.Len()
		for range rapid.IntRange(0, 3).Draw(r, "items") {
			drawValue(r, c.Items)
		}
		c.Spans = append(c.Spans, Span{uint32(start), uint32(c.Items.Len())})
	default:
		limit := map[Kind]int64{Int: math.MaxInt64, Bool: 1, Time: 4e15}[c.Kind]
		c.Ints = append(c.Ints, rapid.Int64Range(min(0, 1-limit), limit).Draw(r, "integer"))
	}
	c.markPresent()
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	kinds := []Field{
		{Kind: Text}, {Kind: Int}, {Kind: Bool}, {Kind: Time}, {Kind: Float, Bits: 32}, {Kind: Float, Bits: 64},
		{Kind: List, Item: Text}, {Kind: List, Item: Int}, {Kind: List, Item: Float, Bits: 32},
	}
	folder := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		fields := append([]Field{{Kind: Int}}, rapid.SliceOfN(rapid.SampledFrom(kinds), 1, 4).Draw(r, "fields")...)
		for i := range fields {
			fields[i].Name = string(rune('z' - i))
		}
		want := [][]string{(&Source{Fields: fields}).Names()}
		batches := make([][]Column, rapid.IntRange(1, 3).Draw(r, "batches"))
		for b := range batches {
			columns := make([]Column, len(fields))
			for i, f := range fields {
				columns[i].Reset(f)
			}
			for row := range rapid.IntRange(1, 3).Draw(r, "rows") {
				columns[0].Ints = append(columns[0].Ints, int64(len(want)))
				cells := []string{fmt.Sprint(len(want))}
				for i := range columns[1:] {
					drawValue(r, &columns[1+i])
					cells = append(cells, string(columns[1+i].AppendText(nil, row)))
				}
				want = append(want, cells)
			}
			batches[b] = columns
		}
		for _, extension := range []string{".csv", ".jsonl", ".parquet"} {
			path := folder + "/t" + extension
			testkit.Overwrite(t, path, []byte(writeTable(r, extension, fields, batches...)))
			source, err := Open(t.Context(), path, Options{Threads: 1})
			testkit.Check(r, err)
			if extension == ".parquet" && !slices.Equal(source.Fields, fields) {
				r.Fatalf("the fields are %v", source.Fields)
			}
			if got, err := spell(t, source); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
				r.Fatalf("%s: got %q, %v; want %q", extension, got, err, want)
			}
		}
	})
}

func TestFormulasAreWrittenAsTextInCSVOnly(t *testing.T) {
	var c Column
	for _, cell := range []string{"=1+1", " @x", "＋1", "-1.5e3", "-", "a=b"} {
		c.AddText([]byte(cell))
	}
	fields := []Field{{Name: "=name"}}
	if got := writeTable(t, ".csv", fields, []Column{c}); got != "'=name\n'=1+1\n' @x\n'＋1\n-1.5e3\n-\na=b\n" {
		t.Errorf("got %q", got)
	}
	if got := writeTable(t, ".jsonl", fields, []Column{c}); !strings.HasPrefix(got, `{"=name":"=1+1"}`+"\n") {
		t.Errorf("got %q", got)
	}
}

func TestATableWithoutRowsKeepsItsColumns(t *testing.T) {
	for _, extension := range []string{".csv", ".tsv", ".parquet"} {
		content := writeTable(t, extension, []Field{{Name: "node"}, {Name: "class"}})
		if got := describeFile(t, "t"+extension, content, Options{}); got != "node:text,class:text" {
			t.Errorf("%s: %s", extension, got)
		}
	}
}
