package table

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
)

func readAll(r Reader, path string) (rows [][]float32, err error) {
	err = r.Read(path, func(b Block) error {
		if b.Rows() > 1 && b.Len() > r.BlockValues {
			return fmt.Errorf("a block of %d numbers, above the limit of %d", b.Len(), r.BlockValues)
		}
		values := make([]float32, b.Len())
		b.ReadFloat32(values, 0)
		rows = slices.AppendSeq(rows, slices.Chunk(values, b.Width()))
		return nil
	})
	return rows, err
}

func readText(t testing.TB, folder, text, delimiter string) ([][]float32, error) {
	path := filepath.Join(folder, "rows.csv")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return readAll(Reader{Format: CSV, Delimiter: delimiter, BlockValues: 4}, path)
}

func inUTF16(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	for name, file := range map[string]struct{ delimiter, text string }{
		"clean":             {",", "1,2\n3,4\n5,6\n"},
		"Windows":           {",", "\ufeff1,2\r\n3,4\r\n5,6\r\n\r\n"},
		"Excel for Mac":     {",", "1,2\r3,4\r5,6\r"},
		"PowerShell":        {" ", inUTF16("1 2\r\n3 4\r\n5 6\r\n")},
		"no last newline":   {",", "1,2\n3,4\n5,6"},
		"title and heading": {";", "sep=;\nEdges;\n\nsrc;dst\n1;2\n3;4\n5;6\n"},
		"comments":          {"\t", "# 3 edges\n1\t2 # first\n#\n3\t4\n5\t6\n"},
		"quotes and spaces": {",", "\"1\", \"2\"\n 3 ,4 \n5,\u00a06\n"},
		"empty cells":       {",", "1,2,\n,,\n3,4,\n5,6,,\n"},
		"aligned":           {" ", "  1   2\n3\t4\n5 6 \n"},
		"numpy.savetxt":     {" ", "1.000e+00 2.000e+00\n3.0 4.0\n+5 6E0\n"},
	} {
		rows, err := readText(t, t.TempDir(), file.text, file.delimiter)
		if got := fmt.Sprint(rows); err != nil || got != "[[1 2] [3 4] [5 6]]" {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
	if rows, err := readText(t, t.TempDir(), "mask\nTrue\nFALSE\nnan\n", ","); fmt.Sprint(rows) != "[[1] [0] [NaN]]" {
		t.Errorf("a mask: %v, %v", rows, err)
	}
}

func TestAmbiguousCSVIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"1;2\n3;4\n":           `line 1: "1;2" is not a number`,
		"1,2\n\n\"1,234\",5\n": `line 3: "1,234" is not a number`,
		"1,2\n#DIV/0!,4\n":     `line 2: "#DIV/0!" is not a number`,
		"１２\n3\n":              `line 1: "１２" is not a number`,
		"1x,2y\n3,4\n":         `line 1: "1x" is not a number`,
		"1,2\nsrc,dst\n":       `line 2: "src" is not a number`,
		"1,2\r\n3\r\n":         "line 2: the row has 1 fields, but those above it have 2",
	} {
		if _, err := readText(t, t.TempDir(), text, ","); err == nil || !strings.Contains(err.Error(), "rows.csv, "+want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestEdgesUnderAHeadingThatSwapsThemAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "edges.csv")
	for heading, refused := range map[string]bool{"dst,src": true, "Target;Source": true, `"to_id" "from_id"`: true, "src,dst": false} {
		testkit.Overwrite(t, path, []byte(heading+"\n1,2\n"))
		if _, err := readAll(Reader{Format: CSV, Pairs: true}, path); strings.Contains(fmt.Sprint(err), "line 1: the heading puts the destination first") != refused {
			t.Errorf("%s: %v", heading, err)
		}
	}
}

func TestCSVKeepsEveryFloat(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		width := rapid.IntRange(1, 6).Draw(r, "width")
		want := rapid.SliceOf(rapid.SliceOfN(rapid.Float32(), width, width)).Draw(r, "rows")
		delimiter := rapid.SampledFrom([]string{",", " ", "\t", ";", "|"}).Draw(r, "delimiter")
		var text strings.Builder
		for _, row := range want {
			fields := make([]string, width)
			for i, value := range row {
				fields[i] = strconv.FormatFloat(float64(value), 'g', -1, 64)
			}
			text.WriteString(strings.Join(fields, delimiter) + rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\n\n"}).Draw(r, "end"))
		}
		if got, err := readText(t, folder, text.String(), delimiter); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			r.Fatalf("%q reads as %v, %v", &text, got, err)
		}
	})
}

// The files in testdata were written by PyArrow.
func TestParquetInBlocksOfAnySize(t *testing.T) {
	var want [][]float32
	for row := range 10 {
		want = append(want, []float32{float32(3*row) / 2, float32(3*row+1) / 2, float32(3*row+2) / 2})
	}
	for _, name := range []string{"lists", "half", "indexed"} {
		for _, blockValues := range []int{1, 7, 12, 1000} {
			r := Reader{Format: Parquet, BlockValues: blockValues}
			if got, err := readAll(r, "testdata/"+name+".parquet"); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("%s in blocks of %d: %v, %v", name, blockValues, got, err)
			}
		}
	}
	r := Reader{Format: Parquet, BlockValues: 100, Columns: []string{"mask", "label"}}
	if got, err := readAll(r, "testdata/nulls.parquet"); fmt.Sprint(got) != "[[1 3] [0 NaN] [NaN -1]]" {
		t.Errorf("nulls: %v, %v", got, err)
	}
}

func TestParquetThatIsNoMatrixIsRefused(t *testing.T) {
	for file, want := range map[string]string{
		"testdata/ragged.parquet": "row 1: the lists differ in length",
		"numbers.go":              "is cut short, damaged or not Parquet",
	} {
		if _, err := readAll(Reader{Format: Parquet, BlockValues: 100}, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestParquetWhosePagesClaimTooMuchIsRefusedAtOnce(t *testing.T) {
	var file bytes.Buffer
	type row struct{ ID int64 }
	if err := parquet.Write(&file, make([]row, 20), parquet.Compression(&parquet.Snappy)); err != nil {
		t.Fatal(err)
	}
	const firstPage = len("PAR1")
	for name, claim := range map[string]func(*format.PageHeader){
		"stored bytes":   func(h *format.PageHeader) { h.CompressedPageSize = 1 << 30 },
		"unpacked bytes": func(h *format.PageHeader) { h.UncompressedPageSize = 1 << 30 },
		"values":         func(h *format.PageHeader) { h.DataPageHeaderV2.V.NumValues = 1 << 28 },
	} {
		var header format.PageHeader
		content := slices.Clone(file.Bytes())
		err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(content[firstPage:])).Decode(&header)
		header.CRC = 0 // makes room for the claim
		claim(&header)
		damaged, encodeErr := thrift.Marshal(new(thrift.CompactProtocol), &header)
		if err != nil || encodeErr != nil {
			t.Fatal(err, encodeErr)
		}
		copy(content[firstPage:], damaged)
		path := filepath.Join(t.TempDir(), "input")
		testkit.Overwrite(t, path, content)
		done := testkit.BoundAllocation(t, len(content))
		_, err = readAll(Reader{Format: Parquet, BlockValues: 100}, path)
		if done(); !strings.Contains(fmt.Sprint(err), "claims more than its column holds") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNumPyShapes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	for _, c := range []struct {
		shape []int
		pairs bool
		want  string
	}{
		{[]int{6}, false, "[[1] [2] [3] [4] [5] [6]]"},
		{[]int{3, 2}, true, "[[1 2] [3 4] [5 6]]"},
		{[]int{2, 3}, true, "[[1 4] [2 5] [3 6]]"},
		{[]int{2, 3}, false, "[[1 2 3] [4 5 6]]"},
		{[]int{2, 1, 3}, false, "[[1 2 3] [4 5 6]]"},
	} {
		if err := npy.Save(path, dtype.Int32, []int32{1, 2, 3, 4, 5, 6}, c.shape...); err != nil {
			t.Fatal(err)
		}
		if got, err := readAll(Reader{Format: NumPy, Pairs: c.pairs, BlockValues: 4}, path); fmt.Sprint(got) != c.want {
			t.Errorf("%v: %v, %v", c.shape, got, err)
		}
	}
}

func fuzzReader(f *testing.F, r Reader) {
	r.BlockValues, r.Threads, r.Memory = 64, 1, 16<<20
	path := filepath.Join(f.TempDir(), "input")
	f.Fuzz(func(t *testing.T, content []byte) {
		testkit.Overwrite(t, path, content)
		defer testkit.BoundAllocation(t, len(content))()
		width := 0
		err := r.Read(path, func(b Block) error {
			if width = cmp.Or(width, b.Width()); b.Width() != width {
				t.Errorf("blocks that are %d and %d wide", width, b.Width())
			}
			b.ReadFloat32(make([]float32, b.Len()), 0)
			return nil
		})
		if err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}

func FuzzCSV(f *testing.F) {
	for _, seed := range []string{"a,b\r\n1,\"2\"\r3,4,\n", inUTF16("1,2\n"), "\"\n,\n#", fmt.Sprint(math.MaxFloat64, "0,,true")} {
		f.Add([]byte(seed))
	}
	fuzzReader(f, Reader{Format: CSV, Delimiter: ","})
}

func FuzzEdges(f *testing.F) {
	for _, seed := range []string{"sep=;\r\nsrc;dst\r\n1;2\r\n", "1 2 # a\n3|4\n#N/A,1", "dst,src\n1,2"} {
		f.Add([]byte(seed))
	}
	fuzzReader(f, Reader{Format: CSV, Delimiter: "|", Pairs: true})
}

func FuzzParquet(f *testing.F) {
	seeds, _ := filepath.Glob("testdata/*.parquet")
	for _, seed := range seeds {
		content, err := os.ReadFile(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(content)
	}
	fuzzReader(f, Reader{Format: Parquet})
}
