package table

import (
	"encoding/binary"
	"encoding/csv"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/testkit"
)

// spell returns the column names and the rows as text. It checks what every batch promises.
func spell(t testing.TB, source *Source) ([][]string, error) {
	rows := [][]string{source.Names()}
	var all []int
	for at := range source.Fields {
		all = append(all, at)
	}
	err := Scan(t.Context(), source, all, nil, func(b *Batch, _ *struct{}) error {
		if b.First != len(rows)-1 {
			t.Errorf("a batch starts at row %d, after %d rows", b.First, len(rows)-1)
		}
		for at := range b.Columns {
			if c := &b.Columns[at]; !c.fits(source.Fields[at]) || c.Len() != b.Rows || len(c.Null) != 0 && len(c.Null) != b.Rows {
				t.Fatalf("%+v has %d values of %v and %d marks of nulls, in %d rows", source.Fields[at], c.Len(), c.Kind, len(c.Null), b.Rows)
			}
		}
		for row := range b.Rows {
			cells := make([]string, len(all))
			for at := range cells {
				if cells[at] = string(b.Columns[at].AppendText(nil, row)); !utf8.ValidString(cells[at]) {
					t.Errorf("%q is not UTF-8", cells[at])
				}
			}
			rows = append(rows, cells)
		}
		return nil
	})
	if err == nil && source.Rows >= 0 && source.Rows != len(rows)-1 {
		t.Errorf("%d rows were announced, and %d read", source.Rows, len(rows)-1)
	}
	return rows, err
}

func readTable(t testing.TB, path string, options Options) ([][]string, error) {
	source, err := Open(t.Context(), path, options)
	if err != nil {
		return nil, err
	}
	return spell(t, source)
}

func readTexts(t testing.TB, folder string, texts ...string) ([][]string, error) {
	for i, text := range texts {
		testkit.Overwrite(t, filepath.Join(folder, fmt.Sprint("part-", i, ".csv")), []byte(text))
	}
	return readTable(t, folder, Options{})
}

func TestTheDelimiterAndTheHeadingAreFound(t *testing.T) {
	for text, want := range map[string]string{
		"id|name\n1|Smith, John\n2|Lee, Ann\n":              `[["id" "name"] ["1" "Smith, John"] ["2" "Lee, Ann"]]`,
		"id,tags\na,x|y\nb,y|z\n":                           `[["id" "tags"] ["a" "x|y"] ["b" "y|z"]]`,
		"id\na|b\nc|d\n":                                    `[["id"] ["a|b"] ["c|d"]]`,
		"Films, as of May\n\nid;x;y\na;1,5;2\nb;2,5;3\n":    `[["id" "x" "y"] ["a" "1,5" "2"] ["b" "2,5" "3"]]`,
		"Films,,\nExported,May,\n,,\nid,x,y\na,1,2\n":       `[["id" "x" "y"] ["a" "1" "2"]]`,
		"sep=|\nFilms\nid|x\na|1\n":                         `[["id" "x"] ["a" "1"]]`,
		"id,x\r\r\na,\"1\r\n2\"\r\r\nb\r\r\n":               `[["id" "x"] ["a" "1\n2"] ["b" ""]]`,
		"id\tx\ty\n5\" nail\t\t \"q\" \n":                   `[["id" "x" "y"] ["5\" nail" "" "q"]]`,
		"x,y\na,1,2\nb,3,4\n":                               `line 2: the row has 3 cells, not 2`,
		"from,to\na,b\nc,d,e\nf,g\nh,i\n":                   `line 3: the row has 3 cells, not 2`,
		"id,x\n\"say \\\"hi\\\", Bo\",1\n":                  `line 2: extraneous or missing "`,
		"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xcbL\xd1": `is cut short or damaged`,
	} {
		rows, err := readTexts(t, t.TempDir(), text)
		if got := fmt.Sprintf("%q", rows); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestWhatEncodingCSVWritesIsReadBack(t *testing.T) {
	folder, cell := t.TempDir(), rapid.StringMatching(`([é"#,;|]([a "\n,;|\t]{0,4}[b",])?)?`)
	rapid.Check(t, func(r *rapid.T) {
		want := [][]string{{"id", "x", "y"}}
		for i := range rapid.IntRange(0, 5).Draw(r, "rows") {
			want = append(want, []string{fmt.Sprint(i), cell.Draw(r, "x"), cell.Draw(r, "y")})
		}
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t|")).Draw(r, "delimiter"), rapid.Bool().Draw(r, "CRLF")
		if all := fmt.Sprint(want); w.Comma == '\t' && strings.Contains(all, "\t") && strings.Contains(all, "\n") {
			r.Skip("quoted cells could pass for whole rows of TSV without quoting")
		}
		testkit.Check(r, w.WriteAll(want))
		if got, err := readTexts(t, folder, text.String()); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			r.Fatalf("%q reads as %q, %v", &text, got, err)
		}
	})
}

func TestPartsAreMatchedByTheirHeadings(t *testing.T) {
	rows, err := readTexts(t, t.TempDir(), "", "id,x\na,1\n", "id,x\n", "x,id\n2,b\n")
	if got := fmt.Sprint(rows); err != nil || got != "[[id x] [a 1] [b 2]]" {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := readTexts(t, t.TempDir(), "a,1\nb,2\n", "c,3\n"); !strings.Contains(fmt.Sprint(err), "begin every part with the same one") {
		t.Errorf("parts without headings: %v", err)
	}
}

func TestARowOfMillionsOfCellsIsRefused(t *testing.T) {
	folder, row := t.TempDir(), strings.Repeat(",", 2_000_000)+"1\n"
	for text, want := range map[string]string{"id,x\n" + row: "the row has 2000001 cells", row: "more than 1048576 cells"} {
		if _, err := readTexts(t, folder, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v", err)
		}
	}
}

// These files were written by pandas and PyArrow.
func TestParquetReadsAsItsCSVWould(t *testing.T) {
	for file, want := range map[string]string{
		"typed": `name,key,kind,seen,day,at,price,big,tags,vector
a b,7,x,true,1969-12-31,2024-02-01 13:05:09,-1.5,18446744073709551615,p|q,
Amélie,,y,false,,2024-02-02,20.25,1,,0.5|1e-07
`,
		"packed": `gzip,zstd,brotli,lz4,snappy,spark
1,id1,a,0.5,true,2024-02-01 01:02:03
2,id2,,1.5,false,2024-02-01 01:02:03
300,id22,,2.5,true,2024-02-01 01:02:03
`,
	} {
		rows, err := readTable(t, "testdata/"+file+".parquet", Options{})
		var got strings.Builder
		testkit.Check(t, csv.NewWriter(&got).WriteAll(rows))
		if err != nil || got.String() != want {
			t.Errorf("%s: %v\n%s", file, err, &got)
		}
	}
}

func TestAParquetPageIsHeldToTheMemory(t *testing.T) {
	type row struct{ Text string }
	path := filepath.Join(t.TempDir(), "long.parquet")
	testkit.Check(t, parquet.WriteFile(path, []row{{strings.Repeat("x", 5<<20)}}, parquet.Compression(&parquet.Zstd)))
	if _, err := readTable(t, path, Options{Memory: 1 << 20}); !strings.Contains(fmt.Sprint(err), "raise --memory_limit") {
		t.Errorf("got %v", err)
	}
}

func TestNoCodecUnpacksMoreOrLessThanItsPageClaims(t *testing.T) {
	content := make([]byte, 1<<20)
	for _, codec := range []format.CompressionCodec{format.Snappy, format.Gzip, format.Brotli, format.Zstd, format.Lz4Raw} {
		packed := testkit.Must(parquet.LookupCompressionCodec(codec).Encode(nil, content))
		for _, claim := range []int{100, len(content), 1 << 30} {
			var u unpacker
			got, err := u.unpack(codec, packed, claim)
			if held := cap(u.block) + u.stream.Cap(); (err == nil) != (claim == len(content)) || held > 4*min(claim, len(content))+4096 {
				t.Errorf("%v, claiming %d: %d bytes in %d, and %v", codec, claim, len(got), held, err)
			}
		}
	}
}

func TestNoEncodingCountsMoreThanItsPageClaims(t *testing.T) {
	deltas := func(values ...int32) []byte { return testkit.Must(parquet.DeltaBinaryPacked.EncodeInt32(nil, values)) }
	few, many := deltas(0, 1, 7), deltas(make([]int32, 1000)...)
	for name, page := range map[string]struct {
		encoding format.Encoding
		data     []byte
	}{
		"integers": {format.DeltaBinaryPacked, many},
		"lengths":  {format.DeltaLengthByteArray, many},
		"prefixes": {format.DeltaByteArray, slices.Concat(many, few)},
		"suffixes": {format.DeltaByteArray, slices.Concat(few, many)},
		"booleans": {format.RLE, append(binary.AppendUvarint([]byte{6, 0, 0, 0}, 1<<31), 1)},
		"repeats":  {format.DeltaByteArray, slices.Concat(deltas(0, 600, 600), deltas(600, 0, 0), make([]byte, 600))},
	} {
		if err := (&pageDecoder{limit: 1000}).checkValues(page.data, page.encoding, 3); err == nil {
			t.Errorf("a page with too many %s passed", name)
		}
	}
}
