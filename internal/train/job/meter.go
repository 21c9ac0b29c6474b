package job

import (
	"slices"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
)

// GPUs lists those that the machine uses.
func (j *Job) GPUs() (gpus []cuda.Identity) {
	for _, d := range j.Devices() {
		if gpu, ok := d.(cuda.GPU); ok {
			gpus = append(gpus, gpu.Identity())
		}
	}
	return gpus
}

// Devices lists those that train and those that load, each once.
func (j *Job) Devices() (devices []device.Device) {
	for _, r := range j.Ranks {
		devices = append(devices, r.Device, r.Loading)
	}
	return slices.Compact(devices)
}

// MeterGPUs watches the machine's GPUs until the result is first called.
func (j *Job) MeterGPUs() func() []machine.Use {
	var uuids []string
	for _, gpu := range j.GPUs() {
		uuids = append(uuids, gpu.UUID)
	}
	return machine.Meter(uuids...)
}
