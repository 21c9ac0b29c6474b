package table

import (
	"archive/zip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
)

func zipOf(members ...string) string {
	var out strings.Builder
	archive := zip.NewWriter(&out)
	for _, name := range members {
		testkit.Must(testkit.Must(archive.Create(name)).Write([]byte("id,x\na,1\n")))
	}
	testkit.Must(0, archive.Close())
	return out.String()
}

func TestAFolderIsReadWholeOrRefused(t *testing.T) {
	const a, b = "id,x\na,1\n", "id,x\nb,2\n"
	type files = map[string]string
	for _, c := range []struct {
		files files
		want  string
	}{
		{files{"part-10.csv": b, "part-9.csv": a, "_SUCCESS": "", ".part-9.csv.crc": "x"}, "id:text,x:text; a,1; b,2"},
		{files{"day=1/city=a%2Fb/0.csv": a, "day=2/city=__HIVE_DEFAULT_PARTITION__/0.csv": b}, "day:text,city:text; a,1,1,a/b; b,2,2,"},
		{files{"nodes_header.csv": "id,x\n", "nodes.csv": "a,1\nb,2\n"}, "id:text,x:text; a,1; b,2"},
		{files{"0.jsonl": `{"id":"a","x":1}`, "1.jsonl": `{"x":2.5,"y":true}`}, "id:text,x:float,y:boolean; a,1,; ,2.5,true"},
		{files{"0.zip": zipOf("data/t.csv", "README.md", "__MACOSX/._t.csv")}, "id:text,x:text; a,1"},
		{files{"0.csv.bz2": packedByBzip2}, "id:text,x:text; a,1"},
		{files{"0.zip": zipOf("t.csv", "u.csv")}, "not just one table"},
		{files{"0.csv": `{"id":"a","x":1}`}, "is not CSV, but JSON"},
		{files{"0.csv": "ARROW1\x00\x00\xff"}, "is not CSV, but Arrow"},
		{files{"0.csv": a, "_delta_log/0.json": "{}"}, "is a Delta table"},
		{files{"0.csv": a, "more/1.csv": b}, "is not named key=value"},
		{files{"0.csv": a, "1.feather": b}, "1.feather lies among a table's parts"},
		{files{"0.jsonl": `{"id":"a","x":[1,2]}`, "1.csv": "id,x\nb,1|2\n"}, "save all parts in one form"},
	} {
		folder := t.TempDir()
		for name, content := range c.files {
			testkit.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o777))
			testkit.Overwrite(t, filepath.Join(folder, name), []byte(content))
		}
		source, err := Open(t.Context(), folder, Options{})
		if got := describe(t, source, err); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.files, got, c.want)
		}
	}
}

func TestACodePageMustBeNamed(t *testing.T) {
	const text = "id,city\n1,Paris\n2,\xcc\xee\xf1\xea\xe2\xe0\n"
	for encoding, want := range map[string]string{
		"":             "line 3: the text is not UTF-8",
		"utf-8":        "line 3: the text is not UTF-8",
		"windows-1251": "2,Москва",
		"cyrillic-ish": "is unknown",
	} {
		if got := describeFile(t, "t.csv", text, Options{Encoding: encoding}); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", encoding, got, want)
		}
	}
}

func TestACodePageLeavesUTF8Alone(t *testing.T) {
	for text, encoding := range map[string]string{"id\nAmélie\n": "latin1", "id\nAm\xe9lie\n": "latin1", inUTF16("id\nAmélie\n")[2:]: "utf-16le"} {
		if got := describeFile(t, "t.csv", text, Options{Encoding: encoding}); got != "id:text; Amélie" {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

const packedByBzip2 = "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\x4d\xd2\x8e\x54\x00\x00\x03\xd9\x80\x00\x10\x00\x04\x20" +
	"\x00\x24\x20\x00\x40\x20\x00\x31\x0c\x01\x06\x9b\x44\xf6\x04\xe5\x45\xdc\x91\x4e\x14\x24\x13\x74\xa3\x95\x00"
