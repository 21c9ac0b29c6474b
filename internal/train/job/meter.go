package job

import (
	"slices"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
)

// GPUs lists those that the machine uses.
func (j *Job) GPUs() (gpus []cuda.Identity) {
	for _, r := range j.Ranks {
		for _, d := range slices.Compact([]device.Device{r.Device, r.Loading}) {
			if gpu, ok := d.(cuda.GPU); ok {
				gpus = append(gpus, gpu.Identity())
			}
		}
	}
	return gpus
}

// MeterGPUs watches the machine's GPUs until the result is first called.
func (j *Job) MeterGPUs() func() []machine.Use {
	var uuids []string
	for _, gpu := range j.GPUs() {
		uuids = append(uuids, gpu.UUID)
	}
	return machine.Meter(uuids...)
}
