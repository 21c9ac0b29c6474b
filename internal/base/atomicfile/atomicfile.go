// Package atomicfile owns how files are written: under a temporary name, synced, then renamed, so
// that a reader sees the old file or the whole new one, whenever the writer fails or is killed.
// A file or folder that replaces another keeps its permissions.
package atomicfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
)

// File is a file in the making. WriteAt and ReadAt may be called from several goroutines.
type File struct {
	path      string
	temporary *os.File
	closed    bool
	// failure is the first error. Some writers, such as Go's profilers, do not pass it on.
	failure atomic.Pointer[error]
}

// Create starts the file at path, and makes its folder if need be. Defer Discard, and end with Commit.
func Create(path string) (*File, error) {
	f := &File{path: path}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("writing %s: it exists and is not a plain file; choose another name", path)
	}
	err := f.do("create", func() (err error) {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if f.temporary, err = claimTemporary(path); err != nil {
			return err
		}
		if err = inherit(f.temporary.Name(), path, 0o600); err != nil {
			f.Discard()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// claimTemporary takes the first temporary name that no live writer has locked. The names are fixed,
// so that a rerun reclaims the space that a killed run left.
func claimTemporary(path string) (*os.File, error) {
	folder, name := filepath.Split(path)
	for slot := 0; ; slot++ {
		temporary := filepath.Join(folder, fmt.Sprintf(".%s.%d.partial", name, slot))
		file, err := os.OpenFile(temporary, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o666)
		if err != nil {
			return nil, err
		}
		// Any other error means a file system without locks.
		taken := errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
		if taken || wasRenamed(file) {
			file.Close()
			continue
		}
		if err := file.Truncate(0); err != nil {
			file.Close()
			return nil, err
		}
		return file, nil
	}
}

func wasRenamed(file *os.File) bool {
	opened, _ := file.Stat()
	named, _ := os.Stat(file.Name())
	return !os.SameFile(opened, named)
}

// Write appends, without a buffer.
func (f *File) Write(p []byte) (n int, err error) {
	err = f.do("write", func() (err error) { n, err = f.temporary.Write(p); return err })
	return n, err
}

// WriteAt writes at an offset, and does not move the place where Write goes on.
func (f *File) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.do("write", func() (err error) { n, err = f.temporary.WriteAt(p, offset); return err })
	return n, err
}

// ReadAt reads back what was written. With Discard, it makes a File serve as scratch space.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	return f.temporary.ReadAt(p, offset)
}

// Commit makes the file durable under its name, unless a write has failed.
func (f *File) Commit() error {
	defer f.Discard()
	if err := f.failure.Load(); err != nil {
		return *err
	}
	if err := f.do("sync", f.temporary.Sync); err != nil {
		return err
	}
	if err := f.do("rename", f.rename); err != nil {
		return err
	}
	f.closed = true // only now: the lock must outlast the temporary name
	return f.do("close", func() error { return cmp.Or(f.temporary.Close(), syncFolder(filepath.Dir(f.path))) })
}

func (f *File) rename() error {
	if err := InheritPermissions(f.temporary.Name(), f.path); err != nil {
		return err
	}
	return os.Rename(f.temporary.Name(), f.path)
}

// Discard removes the unfinished file. After Commit it does nothing.
func (f *File) Discard() {
	if !f.closed {
		f.closed = true
		os.Remove(f.temporary.Name())
	}
	f.temporary.Close()
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := folder.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil // some network file systems cannot sync a folder
}

func (f *File) do(operation string, run func() error) error {
	err := attempt(operation, f.path, run)
	if err != nil {
		f.failure.CompareAndSwap(nil, new(err))
	}
	return err
}

// attempt runs one operation, and words its error with the name that the user knows.
func attempt(operation, path string, run func() error) error {
	err := injectedFault(operation, path)
	if err == nil {
		err = run()
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("writing %s: %w; free some space and run the command again", path, err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("writing %s: %w; choose a folder that you may write to", path, err)
	default:
		return fmt.Errorf("writing %s: %w", path, err)
	}
}

// Write makes the file at path from what fill writes, through a buffer.
func Write(path string, fill func(io.Writer) error) error {
	file, err := Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	buffer := bufio.NewWriterSize(file, 64<<10)
	if err := fill(buffer); err != nil {
		return err
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	return file.Commit()
}

// WriteFile makes the file at path from data.
func WriteFile(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
