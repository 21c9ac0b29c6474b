package cli

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
)

// manual returns the text of each page by its path.
func manual(t *testing.T) map[string]string {
	paths, _ := filepath.Glob(testkit.Path("docs", "*.md"))
	nested, _ := filepath.Glob(testkit.Path("docs", "*", "*.md"))
	pages := map[string]string{}
	for _, path := range append(slices.Concat(paths, nested), testkit.Path("README.md")) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestTheManualsCommandsAreAccepted(t *testing.T) {
	found := 0
	for path, text := range manual(t) {
		var code strings.Builder
		fenced := false
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, "```") {
				fenced = line == "```sh\n"
			} else if fenced || strings.HasPrefix(line, "    ") {
				code.WriteString(line)
			}
		}
		found += parseShownCommands(t, filepath.Base(path), code.String())
	}
	if found < 30 {
		t.Errorf("only %d commands were found", found)
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link, heading, punctuation := regexp.MustCompile(`\]\(([^)#:]*)#?([^):]*)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	pages := manual(t)
	for path, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			anchors := []string{""}
			for _, title := range heading.FindAllStringSubmatch(pages[target], -1) {
				anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
			}
			if _, err := os.Stat(target); err != nil || !slices.Contains(anchors, match[2]) {
				t.Errorf("%s links to %s#%s, which is not there", filepath.Base(path), match[1], match[2])
			}
		}
		name := filepath.ToSlash(testkit.Must(filepath.Rel(testkit.Path(), path)))
		if name != "README.md" && !strings.Contains(pages[testkit.Path("README.md")], "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}

func TestTheManualQuotesMessagesThatTheProgramHas(t *testing.T) {
	var source strings.Builder
	err := filepath.WalkDir(testkit.Path("internal"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			source.Write(testkit.Must(os.ReadFile(path)))
		}
		return err
	})
	page := manual(t)[testkit.Path("docs", "guide", "troubleshooting.md")]
	rows := regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(page, -1)
	if err != nil || len(rows) == 0 {
		t.Fatalf("%d messages were found: %v", len(rows), err)
	}
	for _, row := range rows {
		for message := range strings.SplitSeq(row[1], "`, `") {
			if !strings.Contains(source.String(), message) {
				t.Errorf("no message has the words %q", message)
			}
		}
	}
}
