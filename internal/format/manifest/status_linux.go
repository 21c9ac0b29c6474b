package manifest

import (
	"io/fs"
	"syscall"
)

// status returns a file's device and inode, and its ctime in nanoseconds.
func status(info fs.FileInfo) (inode any, changed int64) {
	stat := info.Sys().(*syscall.Stat_t)
	return [2]any{stat.Dev, stat.Ino}, stat.Ctim.Nano()
}
