// Package numa keeps memory and threads near the devices that use them, and spreads the memory that all cores use.
// Everything here is a hint: where the system does not tell or does not allow, nothing happens.
package numa

// Node is one NUMA node of the host.
type Node struct {
	ID int
	// CPUs is Linux's list, such as 0-15,32-47.
	CPUs string
}
