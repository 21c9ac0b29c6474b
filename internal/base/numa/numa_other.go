//go:build !linux

package numa

// Nodes knows none on this system.
func Nodes() []Node { return nil }

// OfDevice knows no node on this system.
func OfDevice(string) (Node, bool) { return Node{}, false }

// Place does nothing on this system.
func Place([]byte, []Node) {}

// Spread does nothing on this system.
func Spread([]byte) {}

// Bind does nothing on this system.
func Bind([]Node) {}
