package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// InheritPermissions gives path the group, mode and access list of old, if that exists and is of the same kind.
// The owner keeps full access to a folder, as it may still have to be filled or moved.
func InheritPermissions(path, old string) error { return inherit(path, old, 0) }

func inherit(path, old string, forOwner fs.FileMode) error {
	was, err := os.Stat(old)
	if err != nil {
		return nil
	}
	now, err := os.Lstat(path)
	if err != nil || now.Mode().Type() != was.Mode().Type() || os.SameFile(now, was) {
		return err
	}
	mode := was.Mode()&(fs.ModePerm|fs.ModeSetgid) | forOwner
	if was.IsDir() {
		mode |= 0o700
	}
	owner, mine := was.Sys().(*syscall.Stat_t), now.Sys().(*syscall.Stat_t)
	if owner.Uid != mine.Uid {
		_ = os.Chown(path, int(owner.Uid), -1) // only root may
	}
	if owner.Gid != mine.Gid && os.Chown(path, -1, int(owner.Gid)) != nil {
		mode = mode&^0o070 | mode&0o007<<3 // another group gets no more than everyone had
	}
	const accessList = "system.posix_acl_access"
	list := make([]byte, 4096)
	if size, err := unix.Getxattr(old, accessList, list); err == nil {
		_ = unix.Setxattr(path, accessList, list[:size], 0) // the mode below still bounds it
	}
	err = os.Chmod(path, mode)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) {
		return nil // a file system without modes
	}
	return err
}

// inheritTree is InheritPermissions for a file, or for a folder and all that it holds.
func inheritTree(path, old string) error {
	if !Exists(old) {
		return nil
	}
	return filepath.WalkDir(path, func(entry string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return InheritPermissions(entry, old+entry[len(path):])
	})
}
