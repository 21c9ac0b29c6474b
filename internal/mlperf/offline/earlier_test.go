package offline

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/testkit"
)

func TestEachEarlierTestKeepsItsLogs(t *testing.T) {
	folder := t.TempDir()
	for _, names := range [][]string{{"mlperf_log_accuracy.json", "accuracy.txt", "notes.txt"}, {"mlperf_log_summary.txt"}, nil} {
		for _, name := range names {
			testkit.Check(t, os.WriteFile(filepath.Join(folder, name), nil, 0o666))
		}
		testkit.Check(t, SetAsideLogs(folder, logging.To(nil)))
	}
	got := fmt.Sprint(testkit.Must(fs.Glob(os.DirFS(folder), "*")), testkit.Must(fs.Glob(os.DirFS(folder), "*/*")))
	if want := "[earlier-1 earlier-2 notes.txt] [earlier-1/accuracy.txt earlier-1/mlperf_log_accuracy.json earlier-2/mlperf_log_summary.txt]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
