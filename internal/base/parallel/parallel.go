// Package parallel spreads numbered tasks over threads. Tasks are taken in no fixed order, so a
// result must not depend on which worker ran what.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/rgat/rgat/internal/base/mapfault"
)

// MaxThreads is the most that --threads takes.
const MaxThreads = 1 << 12

// Threads resolves a --threads value: 0 means every core that the process may use. Far more threads
// than cores would only take memory for their scratch space, as no result depends on their number.
func Threads(requested int) int {
	if requested > 0 {
		return min(requested, max(64, 4*runtime.NumCPU()))
	}
	return runtime.GOMAXPROCS(0)
}

// For runs tasks 0 to tasks-1 on at most threads workers, of which the caller is the first.
func For(threads, tasks int, run func(worker, task int)) {
	var shared struct {
		next    atomic.Int64
		helpers sync.WaitGroup
		fault
	}
	work := func(worker int) (err error) {
		defer mapfault.Begin().Catch(&err)
		for task := int(shared.next.Add(1)) - 1; task < tasks; task = int(shared.next.Add(1)) - 1 {
			run(worker, task)
		}
		return nil
	}
	for worker := 1; worker < min(threads, tasks); worker++ {
		shared.helpers.Go(func() { shared.note(work(worker)) })
	}
	shared.note(work(0))
	shared.helpers.Wait()
	shared.handOn()
}

// fault carries a worker's fault in a mapped file to the caller, who catches it once all workers have ended.
type fault struct{ caught atomic.Value }

func (f *fault) note(err error) {
	if err != nil {
		f.caught.Store(err)
	}
}

func (f *fault) handOn() {
	if err := f.caught.Load(); err != nil {
		panic(err)
	}
}

// Ranges is For over [0, n) in pieces of the given size.
func Ranges(threads, n, size int, run func(worker, from, to int)) {
	For(threads, (n+size-1)/size, func(worker, task int) {
		run(worker, task*size, min(n, (task+1)*size))
	})
}

// Try is For with tasks that can fail or be cancelled. It returns the error of the lowest task
// that failed, so that the same input always gives the same message.
func Try(ctx context.Context, threads, tasks int, run func(worker, task int) error) error {
	var (
		mutex   sync.Mutex
		failure error
		lowest  atomic.Int64
	)
	lowest.Store(int64(tasks))
	For(threads, tasks, func(worker, task int) {
		if int64(task) > lowest.Load() {
			return
		}
		err := context.Cause(ctx)
		if err == nil {
			err = run(worker, task)
		}
		if err != nil {
			mutex.Lock()
			defer mutex.Unlock()
			if int64(task) < lowest.Load() {
				lowest.Store(int64(task))
				failure = err
			}
		}
	})
	return failure
}
