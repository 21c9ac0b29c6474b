//go:build gpu

package machine

import (
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/rgat/rgat/internal/base/numa"
)

// A call of a function that the library lacks ends the process, as does any call after a failed Init.
// So this package uses only functions that are no newer than the A100.

func inspectNVIDIA() NVIDIA { return inspectWith(nvml.New()) }

func inspectWith(library nvml.Interface) (found NVIDIA) {
	switch status := library.Init(); status {
	case nvml.SUCCESS:
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return NVIDIA{GPUError: errors.New("libnvidia-ml.so.1 is missing; it comes with the NVIDIA driver")}
	default:
		return NVIDIA{GPUError: fmt.Errorf("NVML does not start: %w", status)}
	}
	defer func() { _ = library.Shutdown() }()
	found.Driver, _ = library.SystemGetDriverVersion()
	if version, status := library.SystemGetCudaDriverVersion(); status == nvml.SUCCESS {
		found.CUDA = fmt.Sprintf("%d.%d", version/1000, version%1000/10)
	}
	var handles []nvml.Device
	count, _ := library.DeviceGetCount()
	for i := range count {
		// A job may lack the permission for some of a node's GPUs.
		switch handle, status := library.DeviceGetHandleByIndex(i); status {
		case nvml.SUCCESS:
			handles = append(handles, handle)
		case nvml.ERROR_NO_PERMISSION:
		default:
			found.Unreachable = append(found.Unreachable, fmt.Sprintf("GPU %d does not answer: %v", i, status))
		}
	}
	for i, handle := range handles {
		gpu := describe(handle)
		var status nvml.Return
		if gpu.Health, status = readHealth(handle); status == nvml.ERROR_GPU_IS_LOST || status == nvml.ERROR_RESET_REQUIRED {
			found.Unreachable = append(found.Unreachable, fmt.Sprintf("GPU %d does not answer: %v", i, status))
		}
		for j, other := range handles {
			if i == j {
				gpu.Links = append(gpu.Links, "self")
			} else {
				gpu.Links = append(gpu.Links, link(handle, other))
			}
		}
		found.GPUs = append(found.GPUs, gpu)
	}
	if len(handles) == 0 {
		found.GPUError = errors.New("the NVIDIA driver shows no GPU")
	}
	return found
}

func describe(handle nvml.Device) GPU {
	gpu := GPU{Node: -1}
	gpu.Name, _ = handle.GetName()
	gpu.UUID, _ = handle.GetUUID()
	if pci, status := handle.GetPciInfo(); status == nvml.SUCCESS {
		gpu.BusID = fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
		if node, known := numa.OfDevice(gpu.BusID); known {
			gpu.Node = node.ID
		}
	}
	if major, minor, status := handle.GetCudaComputeCapability(); status == nvml.SUCCESS {
		gpu.Capability = fmt.Sprintf("%d.%d", major, minor)
	}
	if memory, status := handle.GetMemoryInfo(); status == nvml.SUCCESS {
		gpu.Memory, gpu.FreeMemory = int(memory.Total), int(memory.Free)
	}
	if milliwatts, status := handle.GetPowerManagementLimit(); status == nvml.SUCCESS {
		gpu.PowerLimitWatts = int(milliwatts / 1000)
	}
	generation, _ := handle.GetMaxPcieLinkGeneration()
	if lanes, status := handle.GetMaxPcieLinkWidth(); status == nvml.SUCCESS && generation > 0 {
		gpu.PCIe = fmt.Sprintf("PCIe %d.0 x%d", generation, lanes)
	}
	return gpu
}

// readHealth also returns the status of its first question, which tells of a GPU that has fallen off the bus.
func readHealth(handle nvml.Device) (Health, nvml.Return) {
	h := Health{Throttling: []string{}}
	reasons, answered := handle.GetCurrentClocksThrottleReasons() // its successor needs driver 535
	for _, known := range []struct {
		bit  uint64
		name string
	}{
		{nvml.ClocksThrottleReasonSwPowerCap, powerCap},
		{nvml.ClocksThrottleReasonHwSlowdown, "a hardware slowdown"},
		{nvml.ClocksThrottleReasonSwThermalSlowdown | nvml.ClocksThrottleReasonHwThermalSlowdown, "its temperature"},
		{nvml.ClocksThrottleReasonHwPowerBrakeSlowdown, "the power brake"},
	} {
		if answered == nvml.SUCCESS && reasons&known.bit != 0 {
			h.Throttling = append(h.Throttling, known.name)
		}
	}
	h.CorrectedECC = orZero(handle.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.VOLATILE_ECC))
	h.UncorrectedECC = orZero(handle.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC))
	if _, _, pending, failed, status := handle.GetRemappedRows(); status == nvml.SUCCESS {
		h.RemapPending, h.RemapFailed = pending, failed
	}
	h.Celsius = int(orZero(handle.GetTemperature(nvml.TEMPERATURE_GPU)))
	h.PCIeWidth, h.MaxPCIeWidth = orZero(handle.GetCurrPcieLinkWidth()), orZero(handle.GetMaxPcieLinkWidth())
	for link := range nvml.NVLINK_MAX_LINKS {
		if state, status := handle.GetNvLinkState(link); status == nvml.SUCCESS {
			if h.MaxNVLinks++; state == nvml.FEATURE_ENABLED {
				h.NVLinks++
			}
		}
	}
	return h, answered
}

func orZero[T any](value T, status nvml.Return) (zero T) {
	if status != nvml.SUCCESS {
		return zero
	}
	return value
}

func link(from, to nvml.Device) string {
	if state, status := from.GetP2PStatus(to, nvml.P2P_CAPS_INDEX_NVLINK); status == nvml.SUCCESS && state == nvml.P2P_STATUS_OK {
		return "NVLink"
	}
	switch level, status := from.GetTopologyCommonAncestor(to); {
	case status != nvml.SUCCESS:
		return ""
	case level <= nvml.TOPOLOGY_MULTIPLE:
		return "PCIe switch"
	case level == nvml.TOPOLOGY_HOSTBRIDGE:
		return "host bridge"
	case level == nvml.TOPOLOGY_NODE:
		return "NUMA node"
	default:
		return "across sockets"
	}
}
