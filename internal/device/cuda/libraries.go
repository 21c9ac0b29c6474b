//go:build gpu

package cuda

// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include "libraries.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/rgat/rgat/internal/base/machine"
)

// The driver's versions are CUDA's: 1000 times the major number and 10 times the minor.
const (
	cuda12 = 12000
	cuda13 = 13000
)

// hardwareQueues is read when the driver starts.
const hardwareQueues = "CUDA_DEVICE_MAX_CONNECTIONS"

// Count returns the number of visible GPUs, or an error that says why there is none.
func Count() (int, error) { return start() }

var start = sync.OnceValues(func() (int, error) {
	// The dynamic linker keeps its message for each thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	if err := open("libcuda.so.1", func(name *C.char) *C.char { return C.open_driver(name) }); err != nil {
		// The linker's message begins with the name alone if it found no file, and otherwise with a path or another library.
		if !strings.HasPrefix(err.Error(), "libcuda.so.1: ") {
			return 0, fmt.Errorf("the NVIDIA driver does not load (%w); install it again", err)
		}
		return 0, absence{fmt.Errorf("no NVIDIA driver was found (%w); install it, or give the container --gpus all", err)}
	}
	version := cu.Version()
	if version >= 0 && version < cuda12 {
		return 0, fmt.Errorf("the NVIDIA driver supports only CUDA %d.%d; install driver 525 or later", version/1000, version%1000/10)
	}
	// A GPU has up to ten streams. With the default of 8 hardware queues, some would wait for unrelated work.
	if err := os.Setenv(hardwareQueues, cmp.Or(os.Getenv(hardwareQueues), "32")); err != nil {
		return 0, err
	}
	count, err := countVisible()
	if err != nil {
		return 0, err
	}
	if err := openCuBLAS(version); err != nil {
		return 0, err
	}
	return count, nil
})

func countVisible() (count int, err error) {
	status := C.start_driver()
	if status == C.CUDA_SUCCESS {
		count, err = cu.NumDevices()
	} else if status != C.CUDA_ERROR_NO_DEVICE {
		err = driverError(status)
	}
	if err != nil {
		return 0, fmt.Errorf("the NVIDIA driver did not start (%w); %s", err, remedyFor(status))
	}
	if count > 0 {
		return count, nil
	}
	if listed, ok := os.LookupEnv("CUDA_VISIBLE_DEVICES"); ok {
		return 0, absence{fmt.Errorf("no GPU is visible with CUDA_VISIBLE_DEVICES=%q", listed)}
	}
	if machine.HasNVIDIAGPU() {
		return 0, errors.New("the NVIDIA driver sees none of this machine's GPUs; see whether nvidia-smi works")
	}
	return 0, absence{errors.New("the NVIDIA driver sees no GPU")}
}

// remedyFor knows the failures that nvidia-smi does not show.
func remedyFor(status C.CUresult) string {
	switch status {
	case C.CUDA_ERROR_SYSTEM_NOT_READY:
		return "a machine with NVSwitches needs the service nvidia-fabricmanager running, in the driver's version"
	case C.CUDA_ERROR_STUB_LIBRARY:
		return "libcuda.so.1 is the toolkit's stub, so take its stubs folder out of LD_LIBRARY_PATH"
	case C.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, C.CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
		return "libcuda.so.1 does not fit the kernel's module, so take any compat folder out of LD_LIBRARY_PATH, or reboot after an upgrade"
	}
	return "see whether nvidia-smi works"
}

// openCuBLAS takes the newest version that the driver supports, which knows the newest GPUs best.
func openCuBLAS(driverVersion int) error {
	names := []string{"libcublas.so.12"}
	if driverVersion >= cuda13 {
		names = []string{"libcublas.so.13", "libcublas.so.12"}
	}
	var reasons []string
	for _, name := range names {
		err := open(name, func(name *C.char) *C.char { return C.open_cublas(name) })
		if err == nil {
			return nil
		}
		reasons = append(reasons, err.Error())
	}
	return fmt.Errorf("cuBLAS was not found (%s); install libcublas from CUDA 12, or add its folder to LD_LIBRARY_PATH",
		strings.Join(reasons, "; "))
}

func open(library string, with func(name *C.char) *C.char) error {
	name := C.CString(library)
	defer C.free(unsafe.Pointer(name))
	if message := with(name); message != nil {
		return errors.New(C.GoString(message))
	}
	return nil
}

// driverError gives the calls that package cu lacks the same errors as its own, whose type it does not export.
func driverError(status C.CUresult) error {
	if status == C.CUDA_SUCCESS {
		return nil
	}
	return convertLike(cu.Unknown, int(status))
}

func convertLike[T ~int](_ T, value int) T { return T(value) }
