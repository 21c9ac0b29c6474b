// Package mapfault explains what goes wrong when another program writes to a file that this one has mapped.
// Reading past the file's new end is a bus error, and reading what is left mixes old and new values.
package mapfault

import (
	"io/fs"
	"os"
	"runtime/debug"
	"sync"
	"unsafe"
)

type mapping struct {
	path   string
	opened fs.FileInfo
	length uintptr
}

func (m mapping) wasWrittenTo() bool {
	now, err := os.Stat(m.path)
	return err == nil && os.SameFile(now, m.opened) && !now.ModTime().Equal(m.opened.ModTime())
}

var (
	mutex       sync.Mutex
	mappings    = map[uintptr]mapping{}
	onRewritten = func(error) {}
)

// OnRewritten has a program told of each file that was written to in place while it was mapped.
func OnRewritten(report func(error)) {
	mutex.Lock()
	defer mutex.Unlock()
	onRewritten = report
}

func start(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

// Watch notes that data is the map of a file.
func Watch(data []byte, path string, opened fs.FileInfo) {
	mutex.Lock()
	defer mutex.Unlock()
	mappings[start(data)] = mapping{path, opened, uintptr(len(data))}
}

// Forget comes before the data is unmapped, and reports if its file was written to meanwhile.
// A file that was replaced by a rename does no harm.
func Forget(data []byte) {
	mutex.Lock()
	m, watched := mappings[start(data)]
	delete(mappings, start(data))
	report := onRewritten
	mutex.Unlock()
	if watched && m.wasWrittenTo() {
		report(&Error{m.path})
	}
}

// Guard is the state of a goroutine that may read mapped files.
type Guard struct{ wasPanicking bool }

// Begin starts a function that may read mapped files, as in
//
//	defer mapfault.Begin().Catch(&err)
func Begin() Guard { return Guard{debug.SetPanicOnFault(true)} }

// Catch turns a fault in a mapped file into an *Error, and so any panic once such a file has been written to: ids that were
// checked at the start may then lead anywhere. A goroutine that cannot return the error hands it on by panicking with it.
// Other panics pass on.
func (g Guard) Catch(err *error) {
	debug.SetPanicOnFault(g.wasPanicking)
	cause := recover()
	if cause == nil {
		return
	}
	explained, isHandedOn := cause.(*Error)
	if !isHandedOn {
		explained = explain(cause)
	}
	if explained == nil {
		panic(cause)
	}
	*err = explained
}

// Try calls work under a Guard.
func Try(work func() error) (err error) {
	defer Begin().Catch(&err)
	return work()
}

func explain(cause any) (explained *Error) {
	fault, isFault := cause.(interface{ Addr() uintptr })
	mutex.Lock()
	defer mutex.Unlock()
	for start, m := range mappings {
		if isFault && fault.Addr()-start < m.length {
			return &Error{m.path}
		}
		if m.wasWrittenTo() {
			explained = &Error{m.path}
		}
	}
	return explained
}
