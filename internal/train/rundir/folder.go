// Package rundir owns a run's folder: its config, data description, metrics, checkpoints, weights and result.
// Nothing else reads or writes those files, and upgrade.go brings those of earlier releases up to date.
package rundir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/folderlock"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/weights"
	"github.com/rgat/rgat/internal/train/settings"
)

// What a run leaves in its folder.
const (
	LogFile          = "mlperf_gnn.log"
	MetricsFile      = "metrics.jsonl"
	ConfigFile       = "config.yaml"
	DataFile         = "data.json"
	ResultFile       = "result.json"
	WeightsFile      = "model.safetensors"
	ImportancesFile  = "importances.json"
	checkpointFolder = "checkpoints"
	// earlierWeightsFile has the weights of the run before --resume, until this one has its own.
	earlierWeightsFile = WeightsFile + ".old"
)

// Folder is a run's --out_dir, which no other run may use meanwhile.
type Folder struct {
	Dir string
	// HeldRun says that there was a run in the folder already.
	HeldRun bool

	notes *Notes
	// replaced has the permissions of the files that Begin has moved away, by name.
	replaced     map[string]fs.FileMode
	made         bool
	lock         io.Closer
	log, metrics appendFile
}

// appendFile is a file that grows as the run goes.
type appendFile struct{ atomicfile.InPlace }

func (a appendFile) Write(line []byte) (int, error) {
	n, err := a.InPlace.Write(line)
	if err != nil {
		err = fmt.Errorf("%w; free some disk space, and continue with --resume", err)
	}
	return n, err
}

// HoldsRun tells whether a run has written into a folder.
func HoldsRun(dir string) bool {
	return slices.ContainsFunc([]string{LogFile, MetricsFile, ResultFile, WeightsFile, checkpointFolder}, func(name string) bool {
		return atomicfile.Exists(filepath.Join(dir, name))
	})
}

// Paths are those of the files and folders that a run may have written.
func Paths(dir string) (paths []string) {
	for _, name := range []string{LogFile, MetricsFile, ConfigFile, DataFile, naming.EncodersFile, ResultFile, WeightsFile, ImportancesFile, checkpointFolder} {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// OfWeights returns the folder of the run whose model.safetensors or checkpoint a file is, or else "".
func OfWeights(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir := settings.Absolute(filepath.Dir(path))
	if filepath.Base(dir) == checkpointFolder {
		dir = filepath.Dir(dir)
	} else if filepath.Base(path) != WeightsFile {
		return ""
	}
	if !atomicfile.Exists(filepath.Join(dir, ConfigFile)) {
		return ""
	}
	return dir
}

// Claim writes nothing into the folder, so a run that fails to load leaves no trace.
func Claim(dir string, resume bool) (f *Folder, err error) {
	f = &Folder{Dir: dir}
	if dir == "" {
		f.Dir, err = newDefaultFolder()
		f.made = true
	} else if !atomicfile.Exists(dir) {
		err, f.made = os.MkdirAll(dir, 0o777), true
	}
	if err != nil {
		return nil, fmt.Errorf("--out_dir: %w", err)
	}
	if f.lock, err = folderlock.Try(f.Dir); err != nil {
		return nil, fmt.Errorf("--out_dir: another run is using %s", f.Dir)
	}
	probe, err := atomicfile.Create(f.path(ConfigFile))
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("--out_dir: %w", err)
	}
	probe.Discard()
	f.HeldRun = HoldsRun(f.Dir)
	if f.HeldRun && !resume {
		f.Close()
		return nil, fmt.Errorf("--out_dir: %s already holds a run; continue it with --resume, or name another folder", f.Dir)
	}
	return f, nil
}

func newDefaultFolder() (string, error) {
	if err := os.MkdirAll("runs", 0o777); err != nil {
		return "", err
	}
	first := filepath.Join("runs", time.Now().Format("20060102-150405"))
	for dir, n := first, 2; ; dir, n = fmt.Sprint(first, "-", n), n+1 {
		if err := os.Mkdir(dir, 0o777); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
	}
}

func (f *Folder) path(name string) string { return filepath.Join(f.Dir, name) }

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// BackUp copies what the run is about to replace, and could not make again, into a folder earlier-<n>:
// a finished run, or a user's own files. It returns that folder and their names.
func (f *Folder) BackUp(config []byte) (backup string, copied []string, err error) {
	earlier, _ := ReadConfig(f.Dir) // one that cannot be read is the user's
	result, resultErr := ReadResult(f.Dir)
	// The work of a run that was stopped or has failed is in its checkpoints.
	isUnfinished := earlier != nil && earlier.IsOfRun && resultErr == nil && (result == nil || result.Status == Stopped)
	for _, name := range []string{ConfigFile, DataFile, naming.EncodersFile, MetricsFile, WeightsFile, earlierWeightsFile, ResultFile} {
		if info, err := os.Stat(f.path(name)); err == nil && info.Size() > 0 && (!isUnfinished || name == ConfigFile) {
			copied = append(copied, name)
		}
	}
	old, _ := atomicfile.ReadSmall(f.path(ConfigFile), maxConfigBytes) // an unreadable one differs
	if len(copied) == 0 || slices.Equal(copied, []string{ConfigFile}) && bytes.Equal(old, config) {
		return "", nil, nil
	}
	backup = atomicfile.UnusedPath(f.path("earlier-"))
	for _, name := range copied {
		if err := atomicfile.Copy(filepath.Join(backup, name), f.path(name)); err != nil {
			return "", nil, fmt.Errorf("keeping a copy of %s: %w", f.path(name), err)
		}
	}
	return backup, copied, nil
}

// Begin writes the config, and opens the metrics for a run that stands at the given point.
func (f *Folder) Begin(config []byte, at Progress) (err error) {
	f.replaced = map[string]fs.FileMode{}
	for name, now := range map[string][]string{WeightsFile: {earlierWeightsFile, WeightsFile}, ResultFile: {ResultFile}, LogFile: {LogFile}} {
		for _, place := range now {
			if info, err := os.Stat(f.path(place)); err == nil {
				f.replaced[name] = info.Mode().Perm()
			}
		}
	}
	// The result goes first: whenever this run fails, nothing must look like its result.
	steps := []func() error{
		func() error { return unlessMissing(os.Remove(f.path(ResultFile))) },
		CheckpointsOf(f.Dir).RemoveUnfinished,
		func() error { return unlessMissing(os.Rename(f.path(WeightsFile), f.path(earlierWeightsFile))) },
		func() error {
			return unlessMissing(os.Rename(f.path(LogFile), atomicfile.UnusedPath(f.path(LogFile+"."))))
		},
		func() error { return atomicfile.WriteFile(f.path(ConfigFile), config) },
		func() error {
			return atomicfile.Write(f.path(MetricsFile), func(w io.Writer) error { return f.copyMetricsUpTo(w, at) })
		},
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	f.metrics.File, err = os.OpenFile(f.path(MetricsFile), os.O_WRONLY|os.O_APPEND, 0)
	return err
}

// WriteData saves the description of the data with its encoders. From then on, each file of weights notes both.
func (f *Folder) WriteData(s settings.Settings, data *DataInfo) error {
	f.notes = newNotes(s, data)
	if err := data.Write(f.Dir); err != nil {
		return err
	}
	if data.Encoders != nil {
		return atomicfile.WriteFile(f.path(naming.EncodersFile), data.Encoders)
	}
	return unlessMissing(os.Remove(f.path(naming.EncodersFile)))
}

// CreateLog opens the MLPerf log, which lasts until Close.
func (f *Folder) CreateLog() (log io.Writer, err error) {
	f.log.File, err = os.Create(f.path(LogFile))
	f.restorePermissions(LogFile)
	return f.log, err
}

func (f *Folder) sync() error {
	if f.log.File == nil {
		return f.metrics.Sync()
	}
	return errors.Join(f.metrics.Sync(), f.log.Sync())
}

// SaveCheckpoint writes one, and leaves the newest of them.
func (f *Folder) SaveCheckpoint(c *Checkpoint, keep int) (path string, err error) {
	// The metrics of every step in a checkpoint must outlive a crash, as those steps are not done again.
	if err := f.sync(); err != nil {
		return "", err
	}
	c.Notes = f.notes
	if path, err = CheckpointsOf(f.Dir).Save(c, keep); err != nil {
		return "", fmt.Errorf("writing a checkpoint: %w", err)
	}
	return path, nil
}

// WriteWeights saves the run's final weights, as PyTorch loads them, with the step that gave them.
func (f *Folder) WriteWeights(named map[string]weights.Tensor, step int) error {
	metadata := map[string]string{"format": "pt", stepKey: strconv.Itoa(step)}
	if err := errors.Join(f.sync(), f.notes.forFinalWeights().addTo(metadata)); err != nil {
		return err
	}
	if err := weights.Write(f.path(WeightsFile), named, metadata); err != nil {
		return err
	}
	f.restorePermissions(WeightsFile)
	return unlessMissing(os.Remove(f.path(earlierWeightsFile)))
}

// Finish writes the result, which comes last of all.
func (f *Folder) Finish(result *Result) error {
	defer f.restorePermissions(ResultFile)
	return result.write(f.Dir)
}

func (f *Folder) restorePermissions(name string) {
	if mode, existed := f.replaced[name]; existed {
		_ = os.Chmod(f.path(name), mode) // some file systems have none
	}
}

// Close lets other runs use the folder.
func (f *Folder) Close() {
	// The files were synced wherever that mattered.
	_, _, _ = f.metrics.Close(), f.log.Close(), f.lock.Close()
	if f.made {
		_ = os.Remove(f.Dir) // only an empty folder goes
	}
}
