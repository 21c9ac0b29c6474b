// Package machine owns what is known about the hardware: an inventory of the host, its GPUs and its
// network, and a meter of the GPUs during a run. What the system does not tell is left at its zero value.
package machine

import (
	"runtime"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/numa"
)

// Inventory describes this machine. Sizes are in bytes.
type Inventory struct {
	Host
	NVIDIA
}

// Host is the machine apart from its GPUs.
type Host struct {
	System string `json:"system"`
	Kernel string `json:"kernel"`
	CPU    string `json:"cpu"`
	// Sockets, Cores and Threads count the whole machine; UsableThreads is this process's share.
	Sockets         int         `json:"sockets"`
	Cores           int         `json:"cores"`
	Threads         int         `json:"threads"`
	UsableThreads   int         `json:"usable_threads"`
	Memory          int         `json:"memory_bytes"`
	AvailableMemory int         `json:"available_memory_bytes"`
	Nodes           []numa.Node `json:"-"`
	// Memlock is the hard limit of locked memory, or -1 for none. InfiniBand needs it lifted; CUDA does not.
	Memlock    int    `json:"memlock_bytes"`
	InfiniBand []Port `json:"infiniband,omitempty"`
	// GPUDirect names the kernel module through which network cards reach GPU memory, if one is loaded.
	// NCCL can do without on systems that have DMA-BUF.
	GPUDirect string `json:"gpudirect,omitempty"`
}

// Port is one port of an RDMA device.
type Port struct {
	Device string `json:"device"`
	Number int    `json:"port"`
	// Layer is InfiniBand or Ethernet, and Rate is such as "400 Gb/sec (4X NDR)".
	Layer  string `json:"layer"`
	Rate   string `json:"rate"`
	Active bool   `json:"active"`
}

// NVIDIA is what the driver's management library tells.
type NVIDIA struct {
	// Driver is its version, and CUDA the newest that it runs.
	Driver string `json:"driver,omitempty"`
	CUDA   string `json:"cuda,omitempty"`
	// GPUs are all that the driver shows, whatever CUDA_VISIBLE_DEVICES says; Find matches them to CUDA's.
	GPUs []GPU `json:"gpus,omitempty"`
	// Unreachable describes each GPU that the driver counts but cannot talk to.
	Unreachable []string `json:"unreachable_gpus,omitempty"`
	// GPUError says why there are none.
	GPUError error `json:"-"`
}

// GPU is one of NVIDIA's.
type GPU struct {
	Name  string `json:"name"`
	UUID  string `json:"uuid"`
	BusID string `json:"bus_id"`
	// Capability is such as "9.0".
	Capability      string `json:"compute_capability"`
	Memory          int    `json:"memory_bytes"`
	FreeMemory      int    `json:"free_memory_bytes"`
	PowerLimitWatts int    `json:"power_limit_watts"`
	// PCIe is the best link to the host, such as "PCIe 5.0 x16".
	PCIe string `json:"pcie"`
	// Node is the NUMA node, or -1.
	Node int `json:"numa_node"`
	// Links says how it reaches each of NVIDIA.GPUs: "self", "NVLink", "PCIe switch", "host bridge",
	// "NUMA node" or "across sockets".
	Links  []string `json:"links"`
	Health Health   `json:"health"`
}

// Inspect takes the inventory.
func Inspect() Inventory {
	host := inspectHost()
	host.UsableThreads, host.AvailableMemory, host.Nodes = runtime.GOMAXPROCS(0), hostmem.Available(), numa.Nodes()
	return Inventory{host, inspectNVIDIA()}
}

// Find returns the GPU with a UUID, written as GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx.
func (n NVIDIA) Find(uuid string) (GPU, bool) {
	for _, gpu := range n.GPUs {
		if gpu.UUID == uuid {
			return gpu, true
		}
	}
	return GPU{}, false
}

// Use is what one GPU did while it was metered, for all of its processes together.
type Use struct {
	Name string `json:"name"`
	UUID string `json:"uuid"`
	// Utilisation is the share of the time in which some kernel ran, from 0 to 1.
	Utilisation float64 `json:"utilisation"`
	PeakMemory  int     `json:"peak_memory_bytes"`
	// Energy is in joules, and 0 if the GPU does not count it.
	Energy float64 `json:"energy_j,omitempty"`
}
