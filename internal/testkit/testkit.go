// Package testkit gives tests their input files.
package testkit

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// root is set by the linker for tests that run away from their source.
var root string

// Path joins names to the root of the repository.
func Path(names ...string) string {
	return filepath.Join(cmp.Or(root, moduleRoot), filepath.Join(names...))
}

// moduleRoot is found before any test changes its folder. Source paths would not do, as -trimpath removes them.
var moduleRoot = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Golden joins names to the folder that holds the graph "mini" and PyG's values on it. It is read-only.
func Golden(names ...string) string {
	return Path("testdata", "golden", filepath.Join(names...))
}

// CopyGolden returns a writable --path that holds the graph "mini".
func CopyGolden(t testing.TB) string {
	t.Helper()
	path := t.TempDir()
	if err := os.CopyFS(filepath.Join(path, "mini"), os.DirFS(Golden("mini"))); err != nil {
		t.Fatal(err)
	}
	return path
}

// Fixture unpacks "reference" or "chunked", the golden graph as the real tools write it, and returns its folder.
func Fixture(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(unpack(t, Path("testdata", "fixtures", name+".tar.gz")), name)
}

// RealGraph returns a --path that holds "cora" or "acm". They belong to others and are not in the
// repository, so the test is skipped unless they are in ../shared/data.
func RealGraph(t testing.TB, name string) string {
	t.Helper()
	archive := Path("..", "shared", "data", name+".tar.gz")
	if _, err := os.Stat(archive); err != nil {
		t.Skipf("the graph %s is not at hand: %v", name, err)
	}
	return unpack(t, archive)
}

func unpack(t testing.TB, archive string) string {
	t.Helper()
	folder := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), "tar", "-xzf", archive, "-C", folder).CombinedOutput(); err != nil {
		t.Fatalf("unpacking %s: %v\n%s", archive, err, output)
	}
	return folder
}
