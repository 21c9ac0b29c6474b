//go:build !gpu

package cuda

import (
	"errors"

	"github.com/rgat/rgat/internal/device"
)

var errNotBuilt error = absence{errors.New("this build of rgat has no CUDA support; scripts/build makes a bin/rgat that does")}

// Count returns the number of visible GPUs, or an error that says why there is none.
func Count() (int, error) { return 0, errNotBuilt }

// Open returns a visible GPU, whose products have the precision fp32, tf32 or bf16.
func Open(int, string) (device.Device, error) { return nil, errNotBuilt }

// UUIDs is Count with the GPUs' identities. It makes no context.
func UUIDs() ([]string, error) { return nil, errNotBuilt }
