package device

import "time"

// Capabilities are what a queue can do beyond Operations. Each is nil where it cannot, and all queues of
// a device have the same. The suite checks every one that is stated.
type Capabilities struct {
	Fuser      Fuser
	Grouper    Grouper
	Launcher   Launcher
	Transposer Transposer
	// An Attached device has these, and the host has no use for them.
	Fetcher      Fetcher
	SamplerMaker SamplerMaker
	Router       Router
	ListCopier   ListCopier
	Timer        Timer
}

// Timer times stretches of a queue's work on the device's own clock, without waiting for them.
type Timer interface {
	StartTimer()
	StopTimer()
	// Timed returns the length of the stretches that have ended since the last call. It must be called after every few.
	Timed() time.Duration
}
