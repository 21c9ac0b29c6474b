package cpu

import "github.com/rgat/rgat/internal/device"

// Capabilities implements device.Queue.
func (q *queue) Capabilities() device.Capabilities {
	if q.quantizes {
		return device.Capabilities{Fuser: q, Forker: q, Packer: q, Quantizer: q}
	}
	return device.Capabilities{Fuser: q, Forker: q, Packer: q}
}
