package predict

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/train/rundir"
)

// RefuseOverwriting fails if an output would replace the weights, a file of their run, or one of the other inputs.
// An input that is a folder stands for all the files in it. Empty paths are ignored.
func (s Source) RefuseOverwriting(outputs []string, inputs ...string) error {
	inputs = append(slices.Clip(inputs), s.Path())
	for _, dir := range []string{s.Run, rundir.OfWeights(s.Path())} {
		if dir != "" {
			inputs = append(inputs, rundir.Paths(dir)...)
		}
	}
	for _, output := range outputs {
		if slices.ContainsFunc(inputs, func(input string) bool { return isWithin(output, input) }) {
			return usage.Errorf("%s is an input of this command or belongs to one, and would be overwritten; name another file", output)
		}
	}
	return nil
}

// isWithin tells whether a regular file exists, and is the input or lies below it, by whatever links.
func isWithin(file, input string) bool {
	own, errOwn := os.Stat(file)
	other, errOther := os.Stat(input)
	if errOwn != nil || errOther != nil || !own.Mode().IsRegular() {
		return false
	}
	path, errPath := filepath.Abs(file)
	for ; errPath == nil && !os.SameFile(own, other); own, errPath = os.Stat(path) {
		if !strings.Contains(path[1:], "/") {
			return false
		}
		path = filepath.Dir(path)
	}
	return errPath == nil
}
