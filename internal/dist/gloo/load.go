//go:build gloo && linux

package gloo

import (
	_ "embed"
	"fmt"
	"os"
	"runtime"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

//go:embed shim/shim.so
var compiled []byte

// loadShim opens the embedded library from memory, so that it needs no folder that is writable and executable.
func loadShim() error {
	descriptor, err := unix.MemfdCreate("rgat-gloo", unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("loading Gloo: memfd_create: %w", err)
	}
	file := os.NewFile(uintptr(descriptor), fmt.Sprint("/proc/self/fd/", descriptor))
	defer file.Close()
	if _, err := file.Write(compiled); err != nil {
		return fmt.Errorf("loading Gloo: %w", err)
	}
	runtime.LockOSThread() // the linker's message belongs to the thread
	defer runtime.UnlockOSThread()
	library, err := purego.Dlopen(file.Name(), purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return fmt.Errorf("several CPU nodes need Gloo: %w.\n'apt-get install libgloo0' supplies it; "+
			"on another release than the one that built this rgat, run scripts/build", err)
	}
	for name, function := range map[string]any{
		"group_new":        &shim.create,
		"group_delete":     &shim.destroy,
		"group_adopt":      &shim.adopt,
		"group_all_reduce": &shim.allReduce,
		"group_all_to_all": &shim.allToAll,
		"group_abort":      &shim.abort,
	} {
		purego.RegisterLibFunc(function, library, name)
	}
	return nil
}
