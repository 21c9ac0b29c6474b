//go:build !linux && !darwin

package parallel

import "time"

var started = time.Now()

// threadTime is the time on the wall, as this system has no fine clock for a thread.
func threadTime() time.Duration { return time.Since(started) }
