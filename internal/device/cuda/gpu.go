package cuda

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rgat/rgat/internal/device"
)

// GPU is what the device that Open returns offers beyond the contract.
type GPU interface {
	device.Device
	Identity() Identity
}

// Identity names a GPU in ways that CUDA_VISIBLE_DEVICES does not change.
type Identity struct {
	// Name is the product's.
	Name string
	// UUID is as NVML writes it, starting with GPU-. A MIG instance has that of its whole GPU.
	UUID string
}

// CollectiveMultiprocessors is the most that one NCCL communicator takes, and what cuBLAS leaves to the all-reduce.
// It can change the order of sums, and all ranks must agree on it, so it is the same on every GPU.
const CollectiveMultiprocessors = 8

// absence is an error of Count that is no fault: the build, the machine or CUDA_VISIBLE_DEVICES simply offers no GPU.
type absence struct{ error }

// IsBroken tells whether an error of Count or UUIDs comes from a driver that is installed but does not work.
func IsBroken(err error) bool { return err != nil && !errors.As(err, new(absence)) }

// Require fails if the driver is broken, or if fewer GPUs are visible than --gpus asks for. WhyNone is the error of Count or UUIDs.
func Require(wanted, visible int, whyNone error) error {
	switch {
	case wanted == 0 && IsBroken(whyNone):
		return fmt.Errorf("the NVIDIA driver is installed but does not work: %w.\nRepair it, or give --cpu_mode to use the CPU", whyNone)
	case wanted <= visible:
		return nil
	case whyNone != nil:
		return fmt.Errorf("--gpus is %d, but no GPU can be used: %w", wanted, whyNone)
	default:
		return fmt.Errorf("--gpus is %d, but this node sees only %d; see nvidia-smi and CUDA_VISIBLE_DEVICES", wanted, visible)
	}
}

// Allocating is held for reading while memory is allocated or freed on any GPU of the process, and during
// calls of cuBLAS, which loads each kernel when it first needs it. The driver may then wait for all running
// kernels and hold up new ones, so whoever launches kernels that wait for each other locks it until all are launched.
var Allocating sync.RWMutex
