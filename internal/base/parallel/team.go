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

// Team is For for a quick succession of short regions that never block. Its helpers stay awake from one
// region to the next, and end by themselves. One goroutine uses it at a time, as its first worker.
type Team struct {
	Worker
	workers []Worker
	// open has, for each worker, its region while that has tasks left.
	open    []atomic.Pointer[region]
	forking atomic.Pointer[fork]
	// calls is odd while the first worker is in a call that wants help.
	calls   atomic.Int64
	helpers atomic.Int64
	awake   []atomic.Bool
	// record is set in a team that only rehearses.
	record *Record
}

// Worker is one thread of a team. Each may have a region of its own, with which the others help.
type Worker struct {
	team   *Team
	number int
	// fork is set while the worker runs a branch, and own while it has a region.
	fork *fork
	own  *region
}

// NewTeam returns a team of at least one thread.
func NewTeam(threads int) *Team {
	t := &Team{workers: make([]Worker, threads), open: make([]atomic.Pointer[region], threads), awake: make([]atomic.Bool, threads)}
	t.team = t
	for i := range t.workers {
		t.workers[i] = Worker{team: t, number: i}
	}
	return t
}

// Threads is more than the number of any worker.
func (w *Worker) Threads() int { return len(w.team.workers) }

// region is tasks that may run in any order.
type region struct {
	n, size, tasks int
	run            func(worker, from, to int)
	taken, settled atomic.Int64
	fault
}

// Ranges runs [0, n) in pieces of the given size, which start in order.
func (w *Worker) Ranges(n, size int, run func(worker, from, to int)) {
	t, tasks := w.team, (n+size-1)/size
	if t.record != nil {
		t.record.region(n, size, run)
		return
	}
	if tasks <= 1 || w.Threads() == 1 {
		for from := 0; from < n; from += size {
			run(w.number, from, min(n, from+size))
		}
		return
	}
	r := &region{n: n, size: size, tasks: tasks, run: run}
	w.own = r
	t.open[w.number].Store(r)
	if w.fork == nil {
		t.call(tasks - 1)
		defer t.calls.Add(1)
	}
	r.work(w.number, tasks)
	t.open[w.number].Store(nil)
	w.helpUntil(func() bool { return int(r.settled.Load()) == tasks })
	w.own = nil
	r.handOn()
}

// work runs at most so many tasks.
func (r *region) work(worker, most int) {
	if err := r.workUntilFault(worker, most); err != nil {
		r.note(err)
		dropped := max(0, int64(r.tasks)-r.taken.Swap(int64(r.tasks)))
		r.settled.Add(1 + dropped)
	}
}

func (r *region) workUntilFault(worker, most int) (err error) {
	defer mapfault.Begin().Catch(&err)
	for range most {
		task := int(r.taken.Add(1)) - 1
		if task >= r.tasks {
			break
		}
		r.run(worker, task*r.size, min(r.n, (task+1)*r.size))
		r.settled.Add(1)
	}
	return nil
}

// fullest returns the region that has most tasks left, or nil.
func (t *Team) fullest() (found *region) {
	most := 0
	for i := range t.open {
		if r := t.open[i].Load(); r != nil {
			if left := r.tasks - int(r.taken.Load()); left > most {
				found, most = r, left
			}
		}
	}
	return found
}

// helpUntil runs tasks of other branches meanwhile.
func (w *Worker) helpUntil(done func() bool) {
	if w.fork == nil {
		spinUntil(done)
		return
	}
	for spins := 1; !done(); spins++ {
		if r := w.team.fullest(); r != nil {
			r.work(w.number, 1)
		} else {
			w.pause(spins)
		}
	}
}

// pause follows a search for work that has found none.
func (w *Worker) pause(spins int) {
	if spins%max(4, 256/w.Threads()) == 0 {
		runtime.Gosched()
	}
}

// call wakes helpers until there are so many. One may be leaving just then, and the call has one fewer.
func (t *Team) call(wanted int) {
	t.calls.Add(1)
	for i := 1; i < len(t.workers) && int(t.helpers.Load()) < min(wanted, len(t.workers)-1); i++ {
		if !t.awake[i].Load() {
			t.awake[i].Store(true)
			t.helpers.Add(1)
			go t.workers[i].help()
		}
	}
}

func (w *Worker) help() {
	t := w.team
	var seen int64
	var deadline time.Time
	for spins := 1; ; spins++ {
		if f := t.forking.Load(); f != nil {
			f.work(w)
		}
		if r := t.fullest(); r != nil {
			r.work(w.number, r.tasks)
			continue
		}
		if calls := t.calls.Load(); calls != seen {
			seen, deadline = calls, time.Now().Add(linger)
		} else if calls%2 == 0 && time.Now().After(deadline) {
			break
		}
		w.pause(spins)
	}
	t.helpers.Add(-1)
	t.awake[w.number].Store(false)
}

// spinUntil lets other goroutines, such as the loader's, have the thread meanwhile.
func spinUntil(done func() bool) {
	for spins := 1; !done(); spins++ {
		if spins%256 == 0 {
			runtime.Gosched()
		}
	}
}
