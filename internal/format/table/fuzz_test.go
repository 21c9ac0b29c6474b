package table

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
)

// fuzzSource reads the file that wrap makes of each input. spell checks the batches.
func fuzzSource(f *testing.F, name string, options Options, wrap func(string) string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	options.Threads, options.Memory = 1, 16<<20
	path := filepath.Join(f.TempDir(), name)
	f.Fuzz(func(t *testing.T, content string) {
		if wrap != nil {
			content = wrap(content)
		}
		testkit.Overwrite(t, path, []byte(content))
		defer testkit.BoundAllocation(t, len(content))()
		if _, err := readTable(t, path, options); err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}

func FuzzTableOfCSV(f *testing.F) {
	fuzzSource(f, "t.csv", Options{}, nil, "Films\n\nid;x\r\na;\"1,\"\"5\n\"\r\n", "sep=|\nid|x\ra|é\r", inUTF16("id,x\na,1\nid,x\n"))
}

func FuzzTableOfTSV(f *testing.F) {
	fuzzSource(f, "t.tsv", Options{}, nil, "id\tx\n5\" nail\t\"a\tb\"\n\"c\td\n")
}

func FuzzEdgeList(f *testing.F) {
	fuzzSource(f, "t.csv", Options{EdgeList: true}, nil, "# FromNodeId\tToNodeId\n1 2\n% a\n3  \"4\"\n", "a b {'weight': 1}\nb c {}\n")
}

func FuzzJSONLines(f *testing.F) {
	var seeds []string
	for text := range jsonCases {
		seeds = append(seeds, text)
	}
	fuzzSource(f, "t.jsonl", Options{Skip: func(name string) bool { return name == "a.c" }}, nil, seeds...)
}

func FuzzTableOfParquet(f *testing.F) {
	var seeds []string
	for _, path := range testkit.Must(filepath.Glob("testdata/*.parquet")) {
		seeds = append(seeds, string(testkit.Must(os.ReadFile(path))))
	}
	fuzzSource(f, "t.parquet", Options{}, nil, seeds...)
}

// The input is a sheet's XML, since hardly any changed archive would pass its checksums.
func FuzzWorksheet(f *testing.F) {
	archive := testkit.Must(zip.OpenReader(films))
	defer archive.Close()
	wrap := func(sheet string) string { return editFilms(filmsSheet, func(string) string { return sheet }) }
	fuzzSource(f, "t.xlsx", Options{}, wrap, string(testkit.Must(fs.ReadFile(archive, filmsSheet))))
}

func FuzzCells(f *testing.F) {
	for _, seed := range []string{"-12.50", "7.0", "1e-7", "9223372036854775807", ".", "NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		got, ok := ParseNumber([]byte(cell))
		want, err := strconv.ParseFloat(cell, 64)
		if isDecimal := strings.Trim(cell, "0123456789+-.eE") == "" && cell != ""; isDecimal && (ok != (err == nil) || ok && got != want) {
			t.Errorf("%q reads as %v, %v; strconv gives %v, %v", cell, got, ok, want, err)
		}
		if whole, ok := ParseInt([]byte(cell)); ok && float64(whole) != want {
			t.Errorf("%q reads as the integer %d", cell, whole)
		}
	})
}
