package offline

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/mlperf/inference"
)

// SetAsideLogs moves those of an earlier test into a subfolder earlier-<n>, so that the next test neither replaces them nor mixes with them.
func SetAsideLogs(folder string, log *logging.Logger) error {
	names, _ := fs.Glob(os.DirFS(folder), "mlperf_log_*") // the pattern is valid
	if len(names) == 0 {
		return nil
	}
	if atomicfile.Exists(filepath.Join(folder, inference.AccuracyFile)) {
		names = append(names, inference.AccuracyFile)
	}
	earlier := atomicfile.UnusedPath(filepath.Join(folder, "earlier-"))
	var steps []atomicfile.Step
	for _, name := range names {
		steps = append(steps, atomicfile.Step{From: filepath.Join(folder, name), To: filepath.Join(earlier, name)})
	}
	err := os.Mkdir(earlier, 0o777)
	if err == nil {
		err = atomicfile.Move(steps...)
	}
	if err != nil {
		return fmt.Errorf("keeping the logs of the earlier test: %w", err)
	}
	log.Infof("The logs of the earlier test are now in %s.", earlier)
	return nil
}
