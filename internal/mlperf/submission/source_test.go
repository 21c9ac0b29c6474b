package submission

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/testkit"
)

// packagedSource lists the files that a package takes of a checkout, with their content.
func packagedSource(t *testing.T, tracked ...string) (listing string) {
	checkout, to := t.TempDir(), filepath.Join(t.TempDir(), "source")
	for name, text := range map[string]string{
		"go.mod": "m;", "data/doc.go": "d;", "configs/gpu.yaml": "epochs: 2\njob_token: secret\n",
		"configs/ours.yaml": "secret", "examples/mine/patients.csv": "secret", "data/patients.csv": "secret",
	} {
		testkit.Check(t, atomicfile.WriteFile(filepath.Join(checkout, name), []byte(text)))
	}
	if tracked != nil {
		testkit.Check(t, exec.Command("git", "init", checkout).Run())
		testkit.Check(t, exec.Command("git", append([]string{"-C", checkout, "add"}, tracked...)...).Run())
	}
	testkit.Check(t, copySource(checkout, to))
	testkit.Check(t, fs.WalkDir(os.DirFS(to), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			listing += name + "=" + string(testkit.Must(os.ReadFile(filepath.Join(to, name))))
		}
		return err
	}))
	return strings.ReplaceAll(listing, "\n", ";")
}

func TestAPackageHoldsOnlyTrackedFilesAndNoToken(t *testing.T) {
	if got := packagedSource(t, "go.mod", "configs/gpu.yaml"); got != "configs/gpu.yaml=epochs: 2;go.mod=m;" {
		t.Errorf("got %s", got)
	}
}

func TestWithoutGitAPackageHoldsOnlyCode(t *testing.T) {
	if got := packagedSource(t); got != "data/doc.go=d;go.mod=m;" {
		t.Errorf("got %s", got)
	}
}
