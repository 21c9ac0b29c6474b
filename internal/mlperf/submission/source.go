package submission

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/usage"
)

const (
	sourceFolder = "source"
	moduleLine   = "module github.com/rgat/rgat\n"
)

// buildFolders and buildExtensions tell rgat's code from a user's files, in a copy of the source that git does not track.
var (
	buildFolders    = []string{"data", "dist", "internal", "model", "train"}
	buildExtensions = []string{".go", ".s", ".c", ".cc", ".cpp", ".h", ".cu", ".cuh", ".fatbin", ".tmpl", ".html"}
	buildFiles      = []string{"README.md", "go.mod", "go.sum", "main.go", "scripts/build", "scripts/run_and_time.sh"}
)

// FindSource returns the given checkout of rgat, if it is one. Otherwise it looks around the program, where that
// was built, and in the working folder, and may return nothing.
func FindSource(given string) (string, error) {
	if given != "" && !isCheckout(given) {
		return "", usage.Errorf("--source: %s is no checkout of rgat; give the folder that holds its go.mod", given)
	}
	program, _ := os.Executable() // without it, the other places remain
	_, thisFile, _, _ := runtime.Caller(0)
	places := []string{given, filepath.Join(program, "../.."), filepath.Dir(program), filepath.Join(thisFile, "../../../.."), "."}
	for _, folder := range places {
		if folder != "" && isCheckout(folder) {
			return folder, nil
		}
	}
	return "", nil
}

func isCheckout(folder string) bool {
	module, _ := atomicfile.ReadSmall(filepath.Join(folder, "go.mod"), maxDescriptionBytes)
	return strings.Contains(string(module), moduleLine)
}

// copySource replaces a folder with the sources.
func copySource(checkout, to string) error {
	work := filepath.Join(filepath.Dir(to), ".unfinished-source")
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	copied := filepath.Join(work, "new")
	names, err := sourceFiles(checkout)
	for i := 0; i < len(names) && err == nil; i++ {
		err = copyFile(checkout, names[i], copied)
	}
	if err != nil {
		return fmt.Errorf("copying the source from %s: %w", checkout, err)
	}
	return atomicfile.Move(atomicfile.Step{From: to, To: filepath.Join(work, "old")}, atomicfile.Step{From: copied, To: to})
}

// sourceFiles lists the files that git tracks. Without git's word, it lists only the code that builds the program.
func sourceFiles(checkout string) (names []string, err error) {
	listed, _ := exec.Command("git", "-C", checkout, "ls-files", "-z").Output() // a failure lists nothing
	if names = strings.Split(strings.TrimSuffix(string(listed), "\x00"), "\x00"); slices.Contains(names, "go.mod") {
		return slices.Compact(names), nil
	}
	names = slices.Clone(buildFiles)
	for _, folder := range buildFolders {
		err = errors.Join(err, fs.WalkDir(os.DirFS(checkout), folder, func(name string, _ fs.DirEntry, err error) error {
			if slices.Contains(buildExtensions, path.Ext(name)) {
				names = append(names, name)
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		}))
	}
	return names, err
}

var tokenSetting = regexp.MustCompile(`(?m)^\s*job_token\s*:.*\n?`)

// copyFile leaves out what MLCommons' repository refuses, and the secret that a user may have added to a tracked config.
func copyFile(checkout, name, to string) error {
	info, err := os.Lstat(filepath.Join(checkout, name))
	if err != nil || !info.Mode().IsRegular() || strings.Contains("/"+name, "/.") || strings.Contains(name, " ") {
		return nil
	}
	content, err := os.ReadFile(filepath.Join(checkout, name))
	if err != nil {
		return err
	}
	if strings.HasPrefix(name, "configs/") {
		content = tokenSetting.ReplaceAll(content, nil)
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Join(to, name)), 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(to, name), content, 0o666|info.Mode()&0o111)
}
