// Package stage owns how a data set comes into being. Its files are made in a hidden folder beside
// "processed", which takes that name only when all of them are whole; a rerun finds there the files
// that were finished.
package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/folderlock"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/manifest"
)

// Stage is the right to make one data set.
type Stage struct {
	// Final is the data set's folder, and Work the one that its files are made in.
	Final, Work string

	command string
	lock    io.Closer
}

// Open waits until no other process is making the data set <path>/<size>. Each command has its own
// work folder, so none takes or removes another's files. Defer Close.
func Open(ctx context.Context, command, path, size string, log io.Writer) (*Stage, error) {
	if !filepath.IsLocal(size) || size != filepath.Base(size) || size == "." {
		return nil, usage.Errorf("--dataset %q must be the name of one folder, such as tiny", size)
	}
	parent := filepath.Join(path, size)
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return nil, fmt.Errorf("%w; choose a --path that you may write to", err)
	}
	lock, err := folderlock.Wait(ctx, parent, log)
	if err != nil {
		return nil, err
	}
	s := &Stage{Final: dataset.Folder(path, size), Work: WorkFolder(parent, command), command: command, lock: lock}
	return s, nil
}

// WorkFolder is where a command makes its files, within the folder <path>/<size>.
func WorkFolder(parent, command string) string { return filepath.Join(parent, ".unfinished-"+command) }

// Close lets other processes at the data set. Unfinished work stays for a rerun.
func (s *Stage) Close() { _ = s.lock.Close() }

// Path is where to make the data set's file of this name.
func (s *Stage) Path(name string) string { return filepath.Join(s.Work, name) }

// Has reports whether the file of this name is finished.
func (s *Stage) Has(name string) bool {
	_, err := os.Stat(s.Path(name))
	return err == nil
}

// Occupied reports whether the final folder holds anything.
func (s *Stage) Occupied() bool {
	entries, err := os.ReadDir(s.Final)
	return len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist)
}

// RequireSpace refuses a job that the disk cannot hold.
func (s *Stage) RequireSpace(bytes int64) error {
	parent := filepath.Dir(s.Final)
	var disk unix.Statfs_t
	if unix.Statfs(parent, &disk) != nil || disk.Blocks == 0 {
		return nil // this file system does not say; a write will
	}
	if free := disk.Bavail * uint64(disk.Bsize); bytes > 0 && uint64(bytes) > free {
		return fmt.Errorf("%s needs %s more, but its disk has %s free; free some space, or choose another --path",
			parent, humanize.Bytes(uint64(bytes)), humanize.Bytes(free))
	}
	return nil
}

// replace makes folder, which is Work or lies in it, the data set, and removes the one before it.
func (s *Stage) replace(folder string) error {
	if err := os.RemoveAll(s.replaced()); err != nil {
		return err
	}
	if err := atomicfile.Move(atomicfile.Step{From: s.Final, To: s.replaced()}, atomicfile.Step{From: folder, To: s.Final}); err != nil {
		return err
	}
	return s.clearUp()
}

func (s *Stage) replaced() string { return filepath.Join(filepath.Dir(s.Final), ".replaced") }

func (s *Stage) clearUp() error { return errors.Join(os.RemoveAll(s.replaced()), os.RemoveAll(s.Work)) }

// Merge moves the finished files of folder, which is Work or lies in it, into the data set, and keeps
// the others that it holds. Like Make, it then stores the large files' checksums.
func (s *Stage) Merge(ctx context.Context, folder string, log io.Writer) error {
	if err := s.merge(folder); err != nil {
		return err
	}
	return manifest.Refresh(ctx, s.Final, log, manifest.Every)
}

func (s *Stage) merge(folder string) error {
	if !s.Occupied() {
		return s.replace(folder)
	}
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name()[0] == '.' {
			return err
		}
		target := filepath.Join(s.Final, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		return atomicfile.Move(atomicfile.Step{From: filepath.Join(folder, name), To: target})
	})
	if err != nil {
		return err
	}
	return os.RemoveAll(s.Work)
}
