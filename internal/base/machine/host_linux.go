package machine

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/rgat/rgat/internal/base/numa"
)

func inspectHost() Host {
	host := hostIn("/")
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil {
		host.Memlock = -1
		if limit.Max < math.MaxInt64 {
			host.Memlock = int(limit.Max)
		}
	}
	return host
}

func hostIn(root string) Host {
	host := Host{System: "Linux", Kernel: attribute(root, "proc/sys/kernel/osrelease"), CPU: runtime.GOARCH}
	for line := range strings.Lines(attribute(root, "etc/os-release")) {
		if name, found := strings.CutPrefix(line, "PRETTY_NAME="); found {
			host.System = strings.Trim(name, "\"'\n")
		}
	}
	if proc, err := procfs.NewFS(filepath.Join(root, "proc")); err == nil {
		if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 {
			host.CPU = cmp.Or(cpus[0].ModelName, host.CPU)
		}
		if memory, err := proc.Meminfo(); err == nil && memory.MemTotalBytes != nil {
			inGPUs, _ := numa.MemoryWithoutCPUs(filepath.Join(root, "sys"))
			host.Memory = int(*memory.MemTotalBytes) - inGPUs
		}
	}
	sockets, cores := map[string]bool{}, map[string]bool{}
	for _, cpu := range matches(root, "sys/devices/system/cpu/cpu[0-9]*/topology") {
		sockets[attribute(cpu, "physical_package_id")], cores[attribute(cpu, "thread_siblings_list")] = true, true
		host.Threads++
	}
	host.Sockets, host.Cores = len(sockets), len(cores)
	for _, port := range matches(root, "sys/class/infiniband/*/ports/*") {
		number, _ := strconv.Atoi(filepath.Base(port))
		host.InfiniBand = append(host.InfiniBand, Port{
			Device: filepath.Base(filepath.Join(port, "../..")), Number: number,
			Layer: attribute(port, "link_layer"), Rate: attribute(port, "rate"), Active: attribute(port, "state") == "4: ACTIVE",
		})
	}
	for _, module := range []string{"nv_peer_mem", "nvidia_peermem"} {
		if len(matches(root, "sys/module/"+module)) > 0 {
			host.GPUDirect = module
		}
	}
	return host
}

// HasNVIDIAGPU reports whether the machine has one. It needs no driver, and no build with CUDA.
func HasNVIDIAGPU() bool { return hasNVIDIAGPU("/") }

func hasNVIDIAGPU(root string) bool {
	const nvidia, displayController = "0x10de", "0x03"
	for _, device := range matches(root, "sys/bus/pci/devices/*") {
		if attribute(device, "vendor") == nvidia && strings.HasPrefix(attribute(device, "class"), displayController) {
			return true
		}
	}
	return len(matches(root, "dev/nvidia[0-9]*")) > 0 // a sandbox may show the device and no bus
}

func attribute(folder, name string) string {
	text, _ := os.ReadFile(filepath.Join(folder, name))
	return strings.TrimSpace(string(text))
}

func matches(root, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are valid
	return paths
}
