package parallel

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/rgat/rgat/internal/base/mapfault"
)

// linger is how long a helper waits for more work. Waking a sleeping thread takes up to 100 µs, which
// a step of a thousand short operations cannot afford each time.
const linger = 200 * time.Microsecond

// Team is For for a quick succession of short jobs that never block. Its helpers stay awake from one
// job to the next, and end by themselves. One goroutine uses it at a time.
type Team struct {
	Threads int

	current atomic.Pointer[job]
	helpers atomic.Int32
}

type job struct {
	n, size, pieces         int
	run                     func(worker, from, to int)
	workers, taken, settled atomic.Int64
	fault
}

// Ranges runs [0, n) in pieces of the given size. Workers are numbered below Threads.
func (t *Team) Ranges(n, size int, run func(worker, from, to int)) {
	j := &job{n: n, size: size, pieces: (n + size - 1) / size, run: run}
	if wanted := min(t.Threads, j.pieces) - 1; wanted > 0 {
		t.current.Store(j)
		for int(t.helpers.Load()) < wanted {
			t.helpers.Add(1)
			go t.help()
		}
	}
	j.work(0)
	spinUntil(func() bool { return int(j.settled.Load()) == j.pieces })
	j.handOn()
}

func (j *job) work(worker int) {
	for err := j.workUntilFault(worker); err != nil; err = j.workUntilFault(worker) {
		j.note(err)
		j.settled.Add(1)
	}
}

func (j *job) workUntilFault(worker int) (err error) {
	defer mapfault.Begin().Catch(&err)
	for piece := int(j.taken.Add(1)) - 1; piece < j.pieces; piece = int(j.taken.Add(1)) - 1 {
		j.run(worker, piece*j.size, min(j.n, (piece+1)*j.size))
		j.settled.Add(1)
	}
	return nil
}

// help may leave just as a job arrives, which then has one worker fewer.
func (t *Team) help() {
	defer t.helpers.Add(-1)
	for j, last := t.current.Load(), (*job)(nil); j != last; j, last = t.current.Load(), j {
		if worker := int(j.workers.Add(1)); worker < t.Threads {
			j.work(worker)
		}
		spinUntil(func() bool { return int(j.settled.Load()) == j.pieces || t.current.Load() != j })
		deadline := time.Now().Add(linger)
		spinUntil(func() bool { return t.current.Load() != j || time.Now().After(deadline) })
	}
}

// spinUntil lets other goroutines, such as the loader's, have the thread meanwhile.
func spinUntil(done func() bool) {
	for spins := 1; !done(); spins++ {
		if spins%256 == 0 {
			runtime.Gosched()
		}
	}
}
