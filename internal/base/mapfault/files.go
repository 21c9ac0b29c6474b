package mapfault

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Error says that a file changed while it was mapped.
type Error struct{ Path string }

func (e *Error) Error() string {
	return e.Path + " was cut short or written anew while it was in use, or its disk failed.\n" +
		"Run the command again once the file is whole. To replace a file that is in use, write another and rename it"
}

// Files remembers the state of files when they were opened. The zero value is empty.
type Files struct{ opened []openedFile }

type openedFile struct {
	path string
	info fs.FileInfo
}

// state tells a file that was written to in place from one whose name now leads elsewhere, or nowhere.
func (f openedFile) state() (rewritten, replaced bool) {
	now, err := os.Stat(f.path)
	if err != nil || !os.SameFile(now, f.info) {
		return false, true
	}
	return !now.IsDir() && (now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime())), false
}

// Add comes just before a file or a folder is opened. It ignores one that is missing. A file must stay mapped
// from then on, or a later file could get its inode.
func (f *Files) Add(path string) {
	if info, err := os.Stat(path); err == nil {
		f.opened = append(f.opened, openedFile{path, info})
	}
}

// AddAll is Add for a file, or for all the files in a folder.
func (f *Files) AddAll(path string) {
	f.Add(path)
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		f.Add(filepath.Join(path, entry.Name()))
	}
}

// CheckContent fails if a file was written to in place, as what was read of it may then mix old and new values.
func (f *Files) CheckContent() error {
	for _, file := range f.opened {
		if rewritten, _ := file.state(); rewritten {
			return &Error{file.path}
		}
	}
	return nil
}

// CheckNames is CheckContent, and also fails if a name leads to another file now. Call it after the last
// file has been opened by name: a replacement does no harm from then on.
func (f *Files) CheckNames() error {
	at := slices.IndexFunc(f.opened, func(file openedFile) bool {
		_, replaced := file.state()
		return replaced
	})
	if at >= 0 {
		return fmt.Errorf("%s was replaced while the data set was being opened; run the command again", f.opened[at].path)
	}
	return f.CheckContent()
}
