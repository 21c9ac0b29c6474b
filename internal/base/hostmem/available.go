package hostmem

import (
	"math"
	"runtime"
)

// Room is what is left of the host's memory, in bytes.
type Room struct {
	// Resident can be held in memory at all, the page cache of mapped files included.
	Resident int
	// Private can be allocated. Resource limits may put it below Resident.
	Private int
}

// unlimited stands for a limit that is not set, or that the system does not tell.
const unlimited = math.MaxInt

// Available is the memory that the process can still allocate and touch without swapping or being
// killed: the least that the machine, its control groups and its resource limits allow.
func Available() int { return Probe().Private }

// AvailableWithHeap is Available for a need of which so many bytes lie on Go's heap. The heap reuses what it
// has freed, although that still counts against the process's resource limits.
func AvailableWithHeap(heapBytes int) int {
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	free := Probe()
	return free.Private + max(0, min(free.Resident-free.Private, int(heap.HeapIdle), heapBytes))
}
