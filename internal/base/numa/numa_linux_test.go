package numa

import (
	"os"
	"reflect"
	"testing"
	"testing/fstest"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestADevicesNodeAndItsCPUs(t *testing.T) {
	sys := t.TempDir()
	if err := os.CopyFS(sys, fstest.MapFS{
		"devices/system/node/node0/cpulist":      {Data: []byte("0-3\n")},
		"devices/system/node/node2/cpulist":      {Data: []byte("4-6,9\n")},
		"devices/system/node/node10/cpulist":     {Data: []byte("\n")},
		"bus/pci/devices/0000:3b:00.0/numa_node": {Data: []byte("2\n")},
		"bus/pci/devices/0000:00:04.0/numa_node": {Data: []byte("-1\n")},
	}); err != nil {
		t.Fatal(err)
	}
	nodes := nodesIn(sys)
	if want := []Node{{0, "0-3"}, {2, "4-6,9"}, {10, ""}}; !reflect.DeepEqual(nodes, want) {
		t.Fatalf("got %v, want %v", nodes, want)
	}
	if node, known := ofDevice(sys, "0000:3B:00.0"); !known || node.ID != 2 {
		t.Errorf("got %v, %v", node, known)
	}
	if node, known := ofDevice(sys, "0000:00:04.0"); known {
		t.Errorf("a device without a node is on %v", node)
	}
	allowed, want := unix.CPUSet{0b11_1101_1111}, unix.CPUSet{0b10_0101_0000}
	if got := within(allowed, nodes[1:]); got != want {
		t.Errorf("got %b, want %b", got[0], want[0])
	}
}

func TestMemoryIsSpreadOverTheNodesWhoseCPUsMayBeUsed(t *testing.T) {
	nodes := []Node{{0, "0-3"}, {1, "4-7"}, {2, "8-11"}, {3, ""}}
	for allowed, want := range map[unix.CPUSet][]Node{{0xfff}: nodes[:3], {0x180}: nodes[1:3], {0x0f0}: nil} {
		if got := severalWith(allowed, nodes); !reflect.DeepEqual(got, want) {
			t.Errorf("the CPUs %b give %v, want %v", allowed[0], got, want)
		}
	}
}

func TestPlaceSetsThePolicyOfAMapping(t *testing.T) {
	memory, err := unix.Mmap(-1, 0, 1<<16, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }()
	nodes := Nodes()
	if len(nodes) == 0 {
		t.Skip("this kernel tells no nodes")
	}
	Place(memory, nodes)
	const ofAddress = 2
	var policy int32
	if _, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&policy)), 0, 0,
		uintptr(unsafe.Pointer(&memory[0])), ofAddress, 0); errno != 0 {
		t.Skipf("memory policies are not allowed here: %v", errno)
	}
	if policy != unix.MPOL_PREFERRED && policy != unix.MPOL_INTERLEAVE {
		t.Errorf("the policy is %d", policy)
	}
}
