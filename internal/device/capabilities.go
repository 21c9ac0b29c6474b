package device

import "time"

// Capabilities are what a queue can do beyond Operations. Each is nil where it cannot, and all queues of
// a device have the same. The suite checks every one that is stated.
type Capabilities struct {
	Fuser      Fuser
	Quantizer  Quantizer
	Packer     Packer
	Grouper    Grouper
	Forker     Forker
	Launcher   Launcher
	Transposer Transposer
	// An Attached device has these, and the host has no use for them.
	Fetcher      Fetcher
	SamplerMaker SamplerMaker
	Router       Router
	ListCopier   ListCopier
	Timer        Timer
}

// Quantizer is a Queue that multiplies by a model's weights in int8, for inference.
type Quantizer interface {
	// Quantize lets products round both operands if they have TransB, and their B lies in this Float32 buffer. That includes a Fuser's.
	// The queue keeps the rounded weights, so Quantize must be called again whenever they change.
	Quantize(weights Buffer)
	// Forget undoes Quantize, before the buffer is freed.
	Forget(weights Buffer)
}

// Packer is a Queue that rearranges the B of each product, and can keep the result for weights that no longer change.
type Packer interface {
	// KeepPacked promises that a buffer stays as it is until DropPacked, which comes before it is freed. No result changes.
	KeepPacked(weights Buffer)
	DropPacked(weights Buffer)
}

// Timer times stretches of a queue's work on the device's own clock, without waiting for them.
type Timer interface {
	StartTimer()
	StopTimer()
	// Timed returns the length of the stretches that have ended since the last call. It must be called after every few.
	Timed() time.Duration
}
