package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rgat/rgat/internal/base/interrupt"
)

// echoTime is how long a signal may take to arrive twice: timeout and batch systems send it both to
// the process and to its group.
const echoTime = 500 * time.Millisecond

// cancelOnSignal lets the first SIGINT, SIGTERM or SIGHUP end the job in good order; a second of the first two kills it.
func cancelOnSignal() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	// A write to a closed pipe then only fails, so a log's reader may leave. A terminal that closes may hang up twice.
	unheeded := make(chan os.Signal, 1)
	signal.Notify(unheeded, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
		signal.Notify(unheeded, syscall.SIGHUP)
	}
	go func() {
		defer signal.Stop(signals)
		select {
		case s := <-signals:
			cancel(interrupt.Signal(s.(syscall.Signal)))
			time.Sleep(echoTime)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
