package doctor

import (
	"context"
	"fmt"
	"time"
)

// awaitAtMost waits for work that may be stuck in a library, where nothing can wake it. When the time is up
// or the context ends, the work is left behind for the end of the process.
func awaitAtMost(ctx context.Context, patience time.Duration, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(patience):
		return fmt.Errorf("it has not answered within %v", patience)
	}
}
