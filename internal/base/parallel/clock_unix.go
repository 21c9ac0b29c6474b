//go:build linux || darwin

package parallel

import (
	"time"

	"golang.org/x/sys/unix"
)

// threadTime is how long the calling thread has run, which other programs do not lengthen by taking its core.
func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // every supported kernel has that clock
	return time.Duration(t.Nano())
}
