package table

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
)

// films.xlsx was written by openpyxl. Its table lies below a title, from the second column on, beside a hidden sheet.
const films, filmsSheet = "testdata/films.xlsx", "xl/worksheets/sheet1.xml"

// editFilms returns the workbook with one member changed.
func editFilms(name string, edit func(content string) string) string {
	archive := testkit.Must(zip.OpenReader(films))
	defer archive.Close()
	var out bytes.Buffer
	edited := zip.NewWriter(&out)
	for _, member := range archive.File {
		content := string(testkit.Must(fs.ReadFile(archive, member.Name)))
		if member.Name == name {
			content = edit(content)
		}
		testkit.Must(io.WriteString(testkit.Must(edited.CreateHeader(&zip.FileHeader{Name: member.Name})), content))
	}
	testkit.Must(0, edited.Close())
	return out.String()
}

func TestASheetGivesItsValuesAndNotTheirFormats(t *testing.T) {
	source, err := Open(t.Context(), films, Options{})
	want := "id:text,price:text,share:text,day:text,at:text,seen:text,note:text; " +
		"7,1234.5678,0.125,2024-02-01,2024-02-01 13:05:09,TRUE,two\nlines; 007,-2,,1969-12-31,,FALSE,"
	if got := describe(t, source, err); got != want || source.Title != "Films, as of May" {
		t.Fatalf("got %q under the title %q", got, source.Title)
	}
	testkit.Check(t, Scan(t.Context(), testkit.Must(source.Headerless()), []int{0}, nil, func(b *Batch, _ *struct{}) error {
		if got := b.Where(2); got != films+", line 6" {
			t.Errorf("the last row is at %s", got)
		}
		return nil
	}))
}

func TestAWorkbookThatWouldLoseCellsIsRefused(t *testing.T) {
	for _, c := range []struct{ member, old, new, want string }{
		{"xl/workbook.xml", `state="hidden"`, "", `the sheets "Films" and "Choices"`},
		{filmsSheet, `<row r="6"`, "\x01" + `<row r="6"`, "damaged"},
		{filmsSheet, `r="G6"`, `r="Z6"`, "name every column"},
		{filmsSheet, "<sheetData>", "<sheetData>" + strings.Repeat(" ", 5<<20), "--memory_limit"},
	} {
		content := editFilms(c.member, func(content string) string { return strings.Replace(content, c.old, c.new, 1) })
		if got := describeFile(t, "t.xlsx", content, Options{Memory: 1 << 20}); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
