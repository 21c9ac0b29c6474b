//go:build gpu

package cuda

import "github.com/rgat/rgat/internal/device"

// Capabilities implements device.Queue.
func (q *Queue) Capabilities() device.Capabilities {
	return device.Capabilities{Grouper: q, Launcher: q, Transposer: q, Fetcher: q, SamplerMaker: q, Router: q, ListCopier: q, Timer: q}
}
