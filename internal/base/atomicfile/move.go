package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// A Step gives a file or a folder another name.
type Step struct{ From, To string }

// Move takes the steps in order, passing over any whose From does not exist. If one fails, it takes
// back those before it. A kill may leave them half done, so the name that marks a folder as whole
// must be the first to go and the last to come.
func Move(steps ...Step) error {
	for _, step := range steps {
		if err := inheritTree(filepath.Clean(step.From), step.To); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	var done []Step
	var folders []string
	for _, step := range steps {
		if _, err := os.Lstat(step.From); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := attempt("move", step.To, func() error { return os.Rename(step.From, step.To) }); err != nil {
			for _, taken := range slices.Backward(done) {
				if stuck := os.Rename(taken.To, taken.From); stuck != nil {
					return errors.Join(err, stuck)
				}
			}
			return err
		}
		done, folders = append(done, step), append(folders, filepath.Dir(step.To))
	}
	for _, folder := range slices.Compact(folders) {
		if err := syncFolder(folder); err != nil {
			return err
		}
	}
	return nil
}

// UnusedPath returns the first of prefix1, prefix2 and so on that does not exist.
func UnusedPath(prefix string) string {
	for n := 1; ; n++ {
		if path := prefix + strconv.Itoa(n); !Exists(path) {
			return path
		}
	}
}
