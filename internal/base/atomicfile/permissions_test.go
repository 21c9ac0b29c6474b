package atomicfile_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/testkit"
)

func requireMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	if got := testkit.Must(os.Stat(path)).Mode().Perm(); got != want {
		t.Errorf("%s has the mode %o, want %o", path, got, want)
	}
}

func TestAReplacedFileKeepsItsMode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	testkit.Check(t, atomicfile.WriteFile(path, nil))
	for _, mode := range []fs.FileMode{0o600, 0o440, 0o775} {
		testkit.Check(t, os.Chmod(path, mode))
		testkit.Check(t, atomicfile.WriteFile(path, []byte("new")))
		requireMode(t, path, mode)
	}
}

func TestAReplacedFolderKeepsItsModes(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Check(t, atomicfile.WriteFile("final/type/ids", nil))
	testkit.Check(t, atomicfile.WriteFile("work/type/ids", nil))
	modes := map[string]fs.FileMode{"final": 0o700, "final/type": 0o750, "final/type/ids": 0o600}
	for path, mode := range modes {
		testkit.Check(t, os.Chmod(path, mode))
	}
	testkit.Check(t, atomicfile.Move(atomicfile.Step{From: "final", To: "old"}, atomicfile.Step{From: "work", To: "final"}))
	for path, mode := range modes {
		requireMode(t, path, mode)
	}
}
