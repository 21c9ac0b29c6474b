package parallel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/parallel"
)

func TestRangesCoverEachElementOnceAndShareNoWorker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		threads, n, size := rapid.IntRange(1, 9).Draw(t, "threads"), rapid.IntRange(0, 500).Draw(t, "n"), rapid.IntRange(1, 70).Draw(t, "size")
		visits, busy := make([]int, n), make([]atomic.Bool, threads)
		var shared atomic.Bool
		parallel.Ranges(threads, n, size, func(worker, from, to int) {
			if busy[worker].Swap(true) {
				shared.Store(true)
			}
			for i := from; i < to; i++ {
				visits[i]++
			}
			busy[worker].Store(false)
		})
		if shared.Load() || !slices.Equal(visits, slices.Repeat([]int{1}, n)) {
			t.Fatalf("the visits are %v; a worker ran two tasks at once: %v", visits, shared.Load())
		}
	})
}

func TestTryReportsTheLowestFailureThoughItComesLast(t *testing.T) {
	laterFailed := make(chan struct{})
	err := parallel.Try(t.Context(), 2, 100, func(_, task int) error {
		switch task {
		case 3:
			<-laterFailed
		case 50:
			defer close(laterFailed)
		default:
			return nil
		}
		return fmt.Errorf("task %d", task)
	})
	if err == nil || err.Error() != "task 3" {
		t.Errorf("got %v", err)
	}
}

func TestTryStopsWithTheContextsCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause, ran := errors.New("asked to stop"), 0
	err := parallel.Try(ctx, 1, 100, func(_, _ int) error {
		ran++
		cancel(cause)
		return nil
	})
	if !errors.Is(err, cause) || ran != 1 {
		t.Errorf("got %v after %d tasks", err, ran)
	}
}
