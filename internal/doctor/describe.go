package doctor

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/version"
	"github.com/rgat/rgat/internal/device/cpu"
)

func size(bytes int) string { return humanize.IBytes(uint64(bytes)) }

// describe prints the inventory.
func (n *Node) describe(out io.Writer) {
	m, table := n.Inventory, tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, format string, args ...any) {
		fmt.Fprintf(table, "%s\t%s\n", name, fmt.Sprintf(format, args...))
	}
	row("rgat", "%s, built with %s for %s/%s", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	row("system", "%s", strings.Trim(m.System+", "+m.Kernel, ", "))
	row("processor", "%s; sockets: %d, cores: %d, threads: %d, usable here: %d", m.CPU, m.Sockets, m.Cores, m.Threads, m.UsableThreads)
	_, kernels := cpu.Kernels()
	row("CPU kernels", "%s (RGAT_KERNELS takes %s)", n.Kernels, strings.Join(kernels, ", "))
	row("memory", "%s, of which %s is available", size(m.Memory), size(m.AvailableMemory))
	for _, node := range m.Nodes {
		row(fmt.Sprint("NUMA node ", node.ID), "threads %s", node.CPUs)
	}

	if n.NoGPU != "" {
		row("GPUs", "none usable: %s", n.NoGPU)
	} else if row("GPUs", "%d visible to CUDA", len(n.VisibleGPUs)); m.GPUError != nil {
		row("NVML", "%v", m.GPUError)
	}
	if m.Driver != "" {
		row("driver", "%s, for CUDA up to %s", m.Driver, m.CUDA)
	}
	for i, gpu := range m.GPUs {
		row(fmt.Sprint("GPU ", i), "%s (%s), compute capability %s, %s free of %s, %d W",
			gpu.Name, gpu.UUID, gpu.Capability, size(gpu.FreeMemory), size(gpu.Memory), gpu.PowerLimitWatts)
		place := fmt.Sprintf("%s at %s", gpu.PCIe, gpu.BusID)
		if gpu.Node >= 0 {
			place += fmt.Sprint(", NUMA node ", gpu.Node)
		}
		if row("", "%s", place); len(gpu.Links) > 1 {
			row("", "links: %s", strings.Join(gpu.Links, ", "))
		}
		row("", "%s", gpu.Health)
	}

	row("NCCL", "%s", n.NCCL)
	row("Gloo", "%s", n.Gloo)
	if len(m.InfiniBand) == 0 {
		row("InfiniBand", "no device")
	}
	for _, port := range m.InfiniBand {
		state := "down"
		if port.Active {
			state = "active"
		}
		row("InfiniBand", "%s port %d: %s, %s, %s", port.Device, port.Number, port.Layer, port.Rate, state)
	}
	row("GPUDirect", "%s", cmp.Or(m.GPUDirect, "no kernel module; NCCL may still use DMA-BUF"))
	switch {
	case m.Memlock < 0:
		row("memlock", "unlimited")
	case len(m.InfiniBand) > 0:
		row("memlock", "%s; InfiniBand needs it lifted: ulimit -l unlimited, or docker run --ulimit memlock=-1", size(m.Memlock))
	default:
		row("memlock", "%s", size(m.Memlock))
	}
	_ = table.Flush() // writing the report fails in the same way
}

func (l Library) String() string {
	if l.Error != "" {
		return "none: " + l.Error
	}
	return cmp.Or(l.Version, "ready")
}
