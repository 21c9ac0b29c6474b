package table

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
)

// describe gives each column's name and type, and then the rows.
func describe(t testing.TB, source *Source, err error) string {
	var rows [][]string
	if err == nil {
		rows, err = spell(t, source)
	}
	if err != nil {
		return err.Error()
	}
	for i, f := range source.Fields {
		if rows[0][i] += ":" + f.Kind.String(); f.Kind == List {
			rows[0][i] += ":" + f.Item.String()
		}
	}
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Join(row, ","))
	}
	return strings.Join(lines, "; ")
}

func describeFile(t testing.TB, name, content string, options Options) string {
	path := filepath.Join(t.TempDir(), name)
	testkit.Overwrite(t, path, []byte(content))
	source, err := Open(t.Context(), path, options)
	return describe(t, source, err)
}

var jsonCases = map[string]string{
	`{"id":1,"x":2}` + "\n" + `{"x":2.5,"ok":true,"id":2}`:            "id:integer,x:float,ok:boolean; 1,2,; 2,2.5,true",
	`{"id":1.10}` + "\n" + `{"id":" \u00e9 "}`:                        "id:text; 1.10; é",
	`{"id":18446744073709551615}`:                                     "id:text; 18446744073709551615",
	`{"a":null}` + "\n" + `{"a":{"b":1,"c":{"d":"x"}}}` + "\n{}":      "a.b:integer,a.c.d:text; ,; 1,x; ,",
	`{"v":[]}` + "\n" + `{"v":[[1,2],[null,0.5]]}` + "\n" + `{"v":3}`: "v:list:float; ; 1|2||0.5; 3",
	`{"cast":[{"name":"a"},{"name":"b"}]}` + "\n" + `{"cast":[]}`:     "cast.name:list:text; a|b; ",
}

func TestJSONLinesKeepTheirTypes(t *testing.T) {
	for text, want := range jsonCases {
		if got := describeFile(t, "t.jsonl", "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n\n"), Options{}); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestObjectsInMemoryReadAsJSONLines(t *testing.T) {
	for text, want := range jsonCases {
		var objects []json.RawMessage
		for line := range strings.Lines(text) {
			objects = append(objects, []byte(strings.ReplaceAll(line, "{", " {\n")))
		}
		source, err := FromJSON("rows", objects)
		if got := describe(t, source, err); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestBadJSONIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		`[{"id":1}]`:                        "is not a JSON object",
		"{\n\"id\": 1\n}":                   "does not end",
		`{"id":1}{"id":2}`:                  "more text follows",
		`{"x":NaN}`:                         "write null",
		`{"x":-Infinity}`:                   "write null",
		`{"x":1,"x":2}`:                     "duplicate",
		`{"a.b":1,"a":{"b":2}}`:             "two keys",
		`{'x':1}`:                           "invalid JSON",
		"{\"x\":\"\xe9\"}":                  "--encoding",
		`{"x":` + strings.Repeat("[", 1000): "nested more than",
	} {
		if got := describeFile(t, "t.jsonl", "{}\n\n"+text, Options{}); !strings.Contains(got, "t.jsonl, line 3: ") || !strings.Contains(got, want) {
			t.Errorf("%.40s: got %q, want %q", text, got, want)
		}
	}
}

func TestALateKeyAndALateTypeAreFound(t *testing.T) {
	text := strings.Repeat(`{"id":1234567890}`+"\n", 2*chunkBytes/18) + `{"id":"z","late":1}`
	for _, threads := range []int{1, 3} {
		got := describeFile(t, "t.jsonl", text, Options{Threads: threads})
		if !strings.HasPrefix(got, "id:text,late:integer; 1234567890,;") || !strings.HasSuffix(got, "; z,1") {
			t.Errorf("%d threads: %.60s", threads, got)
		}
	}
}

func TestAnObjectOfArbitraryKeysMustBeSkipped(t *testing.T) {
	var text strings.Builder
	for i := range maxJSONKeys {
		fmt.Fprintf(&text, `{"id":%d,"votes":{"user%d":1}}`+"\n", i, i)
	}
	if got := describeFile(t, "t.jsonl", text.String(), Options{}); !strings.Contains(got, "--skip_columns") {
		t.Errorf("got %.100s", got)
	}
	skip := Options{Skip: func(name string) bool { return name == "votes" }}
	if got := describeFile(t, "t.jsonl", text.String(), skip); !strings.HasPrefix(got, "id:integer,votes:text; 0,; 1,;") {
		t.Errorf("got %.100s", got)
	}
}
