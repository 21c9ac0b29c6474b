package device

import (
	"errors"
	"sync"
)

// ErrOutOfMemory is wrapped by a failed allocation of an attached device's own memory.
var ErrOutOfMemory = errors.New("out of memory")

// Usage counts the Local memory that this process holds on a device with memory of its own.
// Its methods may be called from any goroutine, and on nil, which counts nothing.
type Usage struct {
	mutex              sync.Mutex
	held, peak, needed int
	mayOverflow        bool
	// growing is held while an arena changes its memory, so that no other takes what it has freed for a larger block.
	growing sync.Mutex
}

func (u *Usage) locked(do func()) {
	if u != nil {
		u.mutex.Lock()
		defer u.mutex.Unlock()
		do()
	}
}

// Add is called by the device for each allocation, and with a negative size for each that is freed.
func (u *Usage) Add(bytes int) {
	u.locked(func() {
		u.held += bytes
		u.peak = max(u.peak, u.held)
	})
}

// Held is what is allocated now.
func (u *Usage) Held() (bytes int) {
	u.locked(func() { bytes = u.held })
	return bytes
}

// Peak is the most that was held at once.
func (u *Usage) Peak() (bytes int) {
	u.locked(func() { bytes = u.peak })
	return bytes
}

// ResetPeak forgets what has been freed.
func (u *Usage) ResetPeak() { u.locked(func() { u.peak = u.held }) }

// AllowOverflow decides whether an arena that finds the device full takes Pinned memory instead of failing its queue.
// The work is then slow but correct, so all ranks can finish their step. Whoever allows it must watch Needed.
func (u *Usage) AllowOverflow(allowed bool) {
	u.locked(func() { u.mayOverflow, u.needed = allowed, 0 })
}

// Needed is 0 until the device proves too small, and then all that it would have to hold.
func (u *Usage) Needed() (bytes int) {
	u.locked(func() { bytes = u.needed })
	return bytes
}

// refused notes that an arena could not have its block.
func (u *Usage) refused(block int) {
	u.locked(func() {
		if u.mayOverflow {
			u.needed = max(u.needed, u.held+block)
		}
	})
}

func (u *Usage) overflows() (allowed bool) {
	u.locked(func() { allowed = u.mayOverflow })
	return allowed
}

func (u *Usage) grow(do func()) {
	if u != nil {
		u.growing.Lock()
		defer u.growing.Unlock()
	}
	do()
}
