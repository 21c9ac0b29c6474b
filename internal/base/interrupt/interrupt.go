// Package interrupt marks the errors of a command that a signal has stopped, on this node or on another.
package interrupt

import (
	"errors"
	"fmt"
	"syscall"
)

// Signal is the cause with which a command's context ends. The exit status is 128 plus its number.
type Signal syscall.Signal

func (s Signal) Error() string {
	return fmt.Sprintf("stopped by signal %d (%v)", int(s), syscall.Signal(s))
}

// Of returns the signal that err wraps, or 0.
func Of(err error) Signal {
	signal, _ := errors.AsType[Signal](err)
	return signal
}
