//go:build gpu

package machine

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"
)

const ok = nvml.SUCCESS

func returns[T any](value T) func() (T, nvml.Return) {
	return func() (T, nvml.Return) { return value, ok }
}

// readings gives the next value at each call.
func readings[T any](values ...T) func() (T, nvml.Return) {
	return func() (value T, _ nvml.Return) {
		value, values = values[0], values[1:]
		return value, ok
	}
}

func nvlinksUp(up int) func(int) (nvml.EnableState, nvml.Return) {
	return func(link int) (nvml.EnableState, nvml.Return) {
		switch {
		case link >= 12:
			return 0, nvml.ERROR_INVALID_ARGUMENT
		case link >= up:
			return nvml.FEATURE_DISABLED, ok
		default:
			return nvml.FEATURE_ENABLED, ok
		}
	}
}

func eccErrors(corrected, uncorrected uint64) func(nvml.MemoryErrorType, nvml.EccCounterType) (uint64, nvml.Return) {
	return func(kind nvml.MemoryErrorType, _ nvml.EccCounterType) (uint64, nvml.Return) {
		if kind == nvml.MEMORY_ERROR_TYPE_CORRECTED {
			return corrected, ok
		}
		return uncorrected, ok
	}
}

func remappedRows(pending, failed bool) func() (int, int, bool, bool, nvml.Return) {
	return func() (int, int, bool, bool, nvml.Return) { return 0, 1, pending, failed, ok }
}

// healthyDGX is go-nvml's mock of a DGX A100, with the calls that it leaves out.
func healthyDGX() (*server.Server, []*server.Device) {
	library := dgxa100.New()
	var gpus []*server.Device
	for _, handle := range library.Devices {
		gpu := handle.(*server.Device)
		gpu.GetPowerManagementLimitFunc = returns[uint32](400_000)
		gpu.GetMaxPcieLinkGenerationFunc, gpu.GetMaxPcieLinkWidthFunc, gpu.GetCurrPcieLinkWidthFunc = returns(4), returns(16), returns(16)
		gpu.GetCurrentClocksThrottleReasonsFunc = returns[uint64](nvml.ClocksThrottleReasonGpuIdle)
		gpu.GetTotalEccErrorsFunc, gpu.GetRemappedRowsFunc, gpu.GetNvLinkStateFunc = eccErrors(0, 0), remappedRows(false, false), nvlinksUp(12)
		gpu.GetTemperatureFunc = func(nvml.TemperatureSensors) (uint32, nvml.Return) { return 41, ok }
		gpu.GetP2PStatusFunc = func(nvml.Device, nvml.GpuP2PCapsIndex) (nvml.GpuP2PStatus, nvml.Return) {
			return nvml.P2P_STATUS_OK, ok
		}
		gpu.GetTopologyCommonAncestorFunc = func(nvml.Device) (nvml.GpuTopologyLevel, nvml.Return) { return nvml.TOPOLOGY_SYSTEM, ok }
		gpus = append(gpus, gpu)
	}
	return library, gpus
}

func TestAGPUIsFoundByUUIDWithItsTopologyAndHealth(t *testing.T) {
	library, gpus := healthyDGX()
	library.Devices = library.Devices[:3]
	gpus[1].GetPciInfoFunc, gpus[1].GetMemoryInfoFunc = returns(nvml.PciInfo{Bus: 0xfb}), returns(nvml.Memory{Total: 80, Free: 50})
	gpus[1].GetP2PStatusFunc = func(other nvml.Device, _ nvml.GpuP2PCapsIndex) (nvml.GpuP2PStatus, nvml.Return) {
		if other == library.Devices[0] {
			return nvml.P2P_STATUS_OK, ok
		}
		return nvml.P2P_STATUS_NOT_SUPPORTED, ok
	}
	got, _ := inspectWith(library).Find(gpus[1].UUID)
	want := GPU{
		Name: gpus[1].Config.Name, UUID: gpus[1].UUID, BusID: "0000:fb:00.0", Capability: "8.0", Memory: 80, FreeMemory: 50,
		PowerLimitWatts: 400, PCIe: "PCIe 4.0 x16", Node: got.Node, Links: []string{"NVLink", "self", "across sockets"},
		Health: Health{Throttling: []string{}, Celsius: 41, PCIeWidth: 16, MaxPCIeWidth: 16, NVLinks: 12, MaxNVLinks: 12},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// faultsOf lists those of all the GPUs, each after its GPU's number.
func faultsOf(library nvml.Interface) []string {
	found := inspectWith(library)
	faults := found.Unreachable
	for i, gpu := range found.GPUs {
		for _, fault := range found.Faults(gpu) {
			faults = append(faults, fmt.Sprintf("GPU %d %s", i, fault))
		}
	}
	return faults
}

func TestEachFaultIsNamedOnItsGPUAlone(t *testing.T) {
	throttled := func(reasons uint64) func(*server.Device) {
		return func(gpu *server.Device) { gpu.GetCurrentClocksThrottleReasonsFunc = returns(reasons) }
	}
	for want, damage := range map[string]func(*server.Device){
		"2 uncorrected ECC":     func(gpu *server.Device) { gpu.GetTotalEccErrorsFunc = eccErrors(0, 2) },
		"yet to be remapped":    func(gpu *server.Device) { gpu.GetRemappedRowsFunc = remappedRows(true, false) },
		"could not be remapped": func(gpu *server.Device) { gpu.GetRemappedRowsFunc = remappedRows(false, true) },
		"x8, not x16":           func(gpu *server.Device) { gpu.GetCurrPcieLinkWidthFunc = returns(8) },
		"10 of its NVLinks":     func(gpu *server.Device) { gpu.GetNvLinkStateFunc = nvlinksUp(10) },
		"0 of its NVLinks":      func(gpu *server.Device) { gpu.GetNvLinkStateFunc = nvlinksUp(0) },
		"temperature":           throttled(nvml.ClocksThrottleReasonSwThermalSlowdown),
		"hardware slowdown":     throttled(nvml.ClocksThrottleReasonHwSlowdown),
		"power brake":           throttled(nvml.ClocksThrottleReasonHwPowerBrakeSlowdown),
		"does not answer": func(gpu *server.Device) {
			gpu.GetCurrentClocksThrottleReasonsFunc = func() (uint64, nvml.Return) { return 0, nvml.ERROR_GPU_IS_LOST }
		},
	} {
		library, gpus := healthyDGX()
		damage(gpus[5])
		if got := faultsOf(library); len(got) != 1 || !strings.HasPrefix(got[0], "GPU 5 ") || !strings.Contains(got[0], want) {
			t.Errorf("%s: got %q", want, got)
		}
	}
}

func TestWhatHealthyGPUsShowIsNoFault(t *testing.T) {
	for name, change := range map[string]func(*server.Device){
		"corrected ECC errors": func(gpu *server.Device) { gpu.GetTotalEccErrorsFunc = eccErrors(7, 0) },
		"the power cap": func(gpu *server.Device) {
			gpu.GetCurrentClocksThrottleReasonsFunc = returns[uint64](nvml.ClocksThrottleReasonSwPowerCap)
		},
		"no bridges": func(gpu *server.Device) { gpu.GetNvLinkStateFunc = nvlinksUp(0) },
		"no ECC": func(gpu *server.Device) {
			gpu.GetTotalEccErrorsFunc = func(nvml.MemoryErrorType, nvml.EccCounterType) (uint64, nvml.Return) {
				return 9, nvml.ERROR_NOT_SUPPORTED
			}
		},
	} {
		library, gpus := healthyDGX()
		for _, gpu := range gpus {
			change(gpu)
		}
		if got := faultsOf(library); got != nil {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestALostGPUIsAFaultAndAForbiddenOneIsNot(t *testing.T) {
	for status, want := range map[nvml.Return]int{nvml.ERROR_GPU_IS_LOST: 1, nvml.ERROR_NO_PERMISSION: 0} {
		library, gpus := healthyDGX()
		library.DeviceGetHandleByIndexFunc = func(i int) (nvml.Device, nvml.Return) {
			if i == 3 {
				return nil, status
			}
			return gpus[i], ok
		}
		if got := faultsOf(library); len(got) != want {
			t.Errorf("%v: got %q", status, got)
		}
	}
}

func TestTheMeterGivesMeanPeakAndDifference(t *testing.T) {
	library, gpus := healthyDGX()
	gpu := gpus[1]
	gpu.GetUtilizationRatesFunc = readings(nvml.Utilization{Gpu: 100}, nvml.Utilization{Gpu: 50}, nvml.Utilization{})
	gpu.GetMemoryInfoFunc = readings(nvml.Memory{Used: 10}, nvml.Memory{Used: 70}, nvml.Memory{Used: 20})
	gpu.GetTotalEnergyConsumptionFunc = readings[uint64](5000, 12500)
	ticks := make(chan time.Time)
	stop := meterWith(library, []string{"MIG-x", gpu.UUID}, ticks)
	ticks <- time.Time{}
	ticks <- time.Time{}
	for range 2 {
		if got, want := stop(), []Use{{gpu.Config.Name, gpu.UUID, 0.5, 70, 7.5}}; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAMissingLibraryIsNamedAndSurvived(t *testing.T) {
	missing := nvml.New(nvml.WithLibraryPath("libnvidia-ml-absent.so"))
	if found := inspectWith(missing); found.GPUError == nil {
		t.Errorf("got %+v", found)
	}
	if uses := meterWith(missing, []string{"GPU-a"}, nil)(); uses != nil {
		t.Errorf("got %+v", uses)
	}
}
