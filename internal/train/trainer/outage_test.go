package trainer

import (
	"errors"
	"syscall"
	"testing"
	"time"
)

func TestOnlyALongOutageOfTheStorageEndsARun(t *testing.T) {
	full := writeError{syscall.ENOSPC}
	for name, c := range map[string]struct {
		failures int
		apart    time.Duration
		ends     bool
	}{"many in a minute": {60, time.Second, false}, "two in a day": {2, 24 * time.Hour, false}, "three in an hour": {3, 30 * time.Minute, true}} {
		var saver checkpointer
		var err error
		for i := range c.failures {
			err = saver.tolerate(full, i, time.Unix(0, 0).Add(time.Duration(i)*c.apart))
		}
		if errors.Is(err, syscall.ENOSPC) != c.ends {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
