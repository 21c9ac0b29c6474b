package numa

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Nodes lists the host's nodes in order.
func Nodes() []Node { return nodesIn("/sys") }

func nodesIn(sys string) []Node {
	folders, _ := filepath.Glob(filepath.Join(sys, "devices/system/node/node[0-9]*")) // the pattern is valid
	var nodes []Node
	for _, folder := range folders {
		if id, err := strconv.Atoi(strings.TrimPrefix(filepath.Base(folder), "node")); err == nil {
			nodes = append(nodes, Node{ID: id, CPUs: attribute(folder, "cpulist")})
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return a.ID - b.ID })
	return nodes
}

// OfDevice returns the node that a PCI device is attached to.
func OfDevice(busID string) (Node, bool) { return ofDevice("/sys", busID) }

func ofDevice(sys, busID string) (Node, bool) {
	id := attribute(sys, "bus/pci/devices", strings.ToLower(busID), "numa_node")
	for _, node := range nodesIn(sys) {
		if strconv.Itoa(node.ID) == id {
			return node, true
		}
	}
	return Node{}, false
}

// MemoryWithoutCPUs returns the total and the free or reclaimable bytes of the nodes that have no CPUs, from the
// sysfs that is mounted at sys. On GH200 and GB200 those are the GPUs, whose memory /proc/meminfo counts as the host's.
func MemoryWithoutCPUs(sys string) (total, available int) {
	nodes := nodesIn(sys)
	if !slices.ContainsFunc(nodes, func(node Node) bool { return node.CPUs != "" }) {
		return 0, 0 // a sandbox hides the lists
	}
	for _, node := range nodes {
		if node.CPUs != "" {
			continue
		}
		for line := range strings.Lines(attribute(sys, "devices/system/node", fmt.Sprint("node", node.ID), "meminfo")) {
			var key string
			var id, kibibytes int
			_, _ = fmt.Sscanf(line, "Node %d %s %d", &id, &key, &kibibytes) // a line of another form adds nothing
			switch key {
			case "MemTotal:":
				total += kibibytes << 10
			case "MemFree:", "Active(file):", "Inactive(file):":
				available += kibibytes << 10
			}
		}
	}
	return total, available
}

func attribute(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(text))
}

// Place puts the untouched pages of a mapping on one node, or spreads them over several.
// They go elsewhere when those are full.
func Place(memory []byte, nodes []Node) {
	if len(memory) == 0 || len(nodes) == 0 {
		return
	}
	policy := unix.MPOL_PREFERRED
	if len(nodes) > 1 {
		policy = unix.MPOL_INTERLEAVE
	}
	var mask unix.CPUSet // node masks have the same form
	for _, node := range nodes {
		mask.Set(node.ID)
	}
	_, _, _ = unix.Syscall6(unix.SYS_MBIND, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)),
		uintptr(policy), uintptr(unsafe.Pointer(&mask)), 8*unsafe.Sizeof(mask), 0)
}

// Spread interleaves the untouched pages of a mapping over the nodes whose CPUs the process may use. Any thread may take any
// task, so no node is better than another, and one alone would limit the bandwidth. A policy such as numactl's is left to rule.
func Spread(memory []byte) { Place(memory, spreadOver()) }

var spreadOver = sync.OnceValue(func() []Node {
	var allowed unix.CPUSet
	var policy int32
	_, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&policy)), 0, 0, 0, 0, 0)
	if errno != 0 || policy != unix.MPOL_DEFAULT || unix.SchedGetaffinity(os.Getpid(), &allowed) != nil {
		return nil
	}
	return severalWith(allowed, Nodes())
})

// severalWith returns the nodes that have one of the CPUs, unless that is only one.
func severalWith(allowed unix.CPUSet, nodes []Node) (used []Node) {
	for _, node := range nodes {
		if near := within(allowed, []Node{node}); near.Count() > 0 {
			used = append(used, node)
		}
	}
	if len(used) < 2 {
		return nil
	}
	return used
}

// Bind keeps the calling goroutine, for the rest of its life, on those of its CPUs that belong to the nodes.
func Bind(nodes []Node) {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	if near := within(allowed, nodes); near.Count() > 0 && near != allowed {
		runtime.LockOSThread() // never undone, so the thread ends with the goroutine
		_ = unix.SchedSetaffinity(0, &near)
	}
}

func within(allowed unix.CPUSet, nodes []Node) unix.CPUSet {
	var near unix.CPUSet
	for _, node := range nodes {
		for span := range strings.SplitSeq(node.CPUs, ",") {
			var first, last int
			switch found, _ := fmt.Sscanf(span, "%d-%d", &first, &last); found {
			case 0: // a node of memory alone
				continue
			case 1:
				last = first
			}
			for cpu := first; cpu <= last; cpu++ {
				if allowed.IsSet(cpu) {
					near.Set(cpu)
				}
			}
		}
	}
	return near
}
