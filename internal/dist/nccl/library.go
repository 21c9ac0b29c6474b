//go:build gpu

package nccl

// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include "library.h"
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Before 2.19, aborting from another thread could hang.
	leastVersion    = 21900
	orderingVersion = 22600
	implicitOrder   = "NCCL_LAUNCH_ORDER_IMPLICIT"
	channelsPerPeer = "NCCL_NCHANNELS_PER_NET_PEER"
	leastChannels   = "NCCL_MIN_P2P_NCHANNELS"
	remedy          = "'apt-get install libnccl2' from NVIDIA's repository, " +
		"or 'micromamba install -c conda-forge nccl' with its lib folder in LD_LIBRARY_PATH, supplies it"
)

// SharedVariables decide how a message is split over channels, so all nodes need the same values.
var SharedVariables = []string{"NCCL_MAX_CTAS", channelsPerPeer, leastChannels}

// Load returns the library's version, or says why it cannot be used.
var Load = sync.OnceValues(func() (string, error) {
	runtime.LockOSThread() // the linker's message belongs to the thread
	defer runtime.UnlockOSThread()
	name := C.CString("libnccl.so.2")
	defer C.free(unsafe.Pointer(name))
	if message := C.rgat_nccl_open(name); message != nil {
		return "", fmt.Errorf("several GPUs need NCCL: %s.\n%s", C.GoString(message), remedy)
	}
	var code C.int
	if err := failure(C.rgat_nccl_version(&code)); err != nil {
		return "", err
	}
	version := fmt.Sprintf("%d.%d.%d", code/10000, code/100%100, code%100)
	if code < leastVersion {
		return "", fmt.Errorf("several GPUs need NCCL 2.19 or later, and this is %s.\n%s", version, remedy)
	}
	return version, nil
})

// Prepare loads the library, and gives it our defaults for the variables that the user has not set.
func Prepare(onLocalhost bool) error {
	defaults := map[string]string{
		// From 2.26 on, this lets two communicators share a GPU safely if all ranks launch in one order.
		implicitOrder: "1",
		// From 2.22 on, NCCL would connect and allocate within a step, whenever it first chose an algorithm.
		"NCCL_RUNTIME_CONNECT": "0",
		// Sums that an NVSwitch makes may differ from run to run.
		"NCCL_NVLS_ENABLE": "0",
		// NCCL would give a peer on another node about two channels, which do not fill a link of 400 Gb/s.
		channelsPerPeer: "4",
		leastChannels:   "8",
	}
	if onLocalhost {
		defaults["NCCL_SOCKET_IFNAME"] = "lo"
	}
	for name, value := range defaults {
		if err := os.Setenv(name, cmp.Or(os.Getenv(name), value)); err != nil {
			return err
		}
	}
	allowLocking()
	_, err := Load()
	return err
}

// OrdersLaunches tells whether the library, once prepared, starts the kernels of a GPU's communicators in the order of their calls.
func OrdersLaunches() bool {
	var code C.int
	_, err := Load()
	return err == nil && C.rgat_nccl_version(&code) == C.ncclSuccess && code >= orderingVersion && os.Getenv(implicitOrder) == "1"
}

// allowLocking lifts the soft limit of locked memory, which InfiniBand needs and Slurm copies from the login node.
func allowLocking() {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil {
		_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: limit.Max, Max: limit.Max})
	}
}

// NewID returns what the ranks of a new communicator need to find each other. Its maker must be one of them.
func NewID() ([]byte, error) {
	var id C.ncclUniqueId
	err := failure(C.rgat_nccl_id(&id))
	return C.GoBytes(unsafe.Pointer(&id), C.sizeof_ncclUniqueId), err
}

func failure(result C.ncclResult_t) error {
	if result == C.ncclSuccess {
		return nil
	}
	return fmt.Errorf("NCCL: %s: %s", C.GoString(C.rgat_nccl_result(result)),
		cmp.Or(C.GoString(C.rgat_nccl_detail()), "NCCL_DEBUG=WARN shows more"))
}
