package manifest

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/testkit"
)

func TestFilesAreKnownByContentAndNotByTime(t *testing.T) {
	for _, size := range []int{100, 2 * pieces * pieceBytes} {
		root := t.TempDir()
		path, data := filepath.Join(root, "source"), make([]byte, size)
		rewrite := func(data []byte, hour int64) {
			testkit.Must(0, os.WriteFile(path, data, 0o666))
			testkit.Must(0, os.Chtimes(path, time.Time{}, time.Unix(hour*3600, 0)))
		}
		rewrite(data, 1)
		files := testkit.Must(Identify(root, "source"))
		expect := func(event, asOutput, asSource string) {
			for want, err := range map[*string]error{&asOutput: Check(root, files), &asSource: CheckSources(root, files)} {
				if (err == nil) != (*want == "") || err != nil && !strings.Contains(err.Error(), *want) {
					t.Errorf("%d bytes, %s: got %v, want %q", size, event, err, *want)
				}
			}
		}

		rewrite(data, 2)
		expect("copied", "", "")
		data[(pieceBytes+5)%size] = 1 // between two pieces of the larger file
		rewrite(data, 3)
		expect("one byte changed", "damaged", "has changed")
		rewrite(data[:60], 4)
		expect("cut", "found 60", "has changed")
		testkit.Must(0, os.Remove(path))
		expect("deleted", "is missing", "")
	}
}

func TestWriteAndRead(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, Name)
	want := Manifest[[]int]{Format: "test", Version: 1, Details: []int{3}, Files: []File{{Name: "a/b", Size: 1 << 40}}}
	faulttest.Sweep(t, folder, func() error { return Write(path, want) }, nil)
	if got := testkit.Must(Read[[]int](path, "test", 2)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

var refused = map[string]string{
	"has version 2":           `{"format": "test", "version": 2, "details": "of another shape"}`,
	`describes "other"`:       `{"format": "other", "version": 1}`,
	"lies outside its folder": `{"format": "test", "version": 1, "files": [{"name": "../a"}]}`,
	"is damaged":              `{"format": "test", "vers`,
}

func TestOtherManifestsAreRefused(t *testing.T) {
	for want, text := range refused {
		if _, err := Parse[[]int]([]byte(text), "test", 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range refused {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		defer testkit.BoundAllocation(t, len(text))()
		m, err := Parse[[]int](text, "test", 1)
		for _, file := range append(m.Sources, m.Files...) {
			if err == nil && !filepath.IsLocal(file.Name) {
				t.Fatalf("accepted %q", file.Name)
			}
		}
	})
}

// largeFile is a sparse one of several blocks.
func largeFile(t *testing.T) (root string, file *os.File) {
	root = filepath.Join(t.TempDir(), "root")
	testkit.Check(t, os.Mkdir(root, 0o777))
	file = testkit.Must(os.Create(filepath.Join(root, "large.npy")))
	t.Cleanup(func() { file.Close() })
	testkit.Check(t, file.Truncate(3*blockBytes+pieceBytes))
	return root, file
}

func TestAnEditOfALargeFileIsNoticedEvenIfItsTimeIsSetBack(t *testing.T) {
	root, file := largeFile(t)
	testkit.Check(t, Refresh(t.Context(), root, nil, Every))
	files, modified := testkit.Must(Identify(root, "large.npy")), testkit.Must(file.Stat()).ModTime()
	testkit.Must(file.WriteAt([]byte{1}, blockBytes+5*pieceBytes)) // between two pieces of the sample
	testkit.Check(t, os.Chtimes(file.Name(), time.Time{}, modified))
	if err := CheckSources(root, files); err == nil {
		t.Error("the edit went unnoticed")
	}
}

func TestAHoleHasTheChecksumOfZeros(t *testing.T) {
	root, file := largeFile(t)
	files := testkit.Must(Identify(root, "large.npy"))
	testkit.Must(file.WriteAt(make([]byte, 100), blockBytes+7))
	testkit.Check(t, Check(root, files))
}

func TestAnotherProcessFindsTheChecksumsThatRefreshHasStored(t *testing.T) {
	root, _ := largeFile(t)
	unread := testkit.Must(IdentifyCached(root, "large.npy"))
	testkit.Check(t, Refresh(t.Context(), root, nil, Every))
	want := testkit.Must(Identify(root, "large.npy"))
	summed.Clear()
	if got := testkit.Must(IdentifyCached(root, "large.npy")); unread[0].Whole != "" || want[0].Whole == "" || got[0] != want[0] {
		t.Errorf("got %v, then %v; want %v", unread, got, want)
	}
}
