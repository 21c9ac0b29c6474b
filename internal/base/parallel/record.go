package parallel

import (
	"runtime"
	"time"
)

// Record holds the times of all that a team's first worker did, with the order that it must keep.
type Record struct {
	threads int
	// actions are those of the branch at hand, or else of the first worker.
	actions []action
	last    time.Duration
	// A Merger leaves these for the region, and for the task at hand.
	sums, held int
	mergeBegan time.Duration
}

// action is what a worker does after some serial work.
type action struct {
	kind   kind
	serial time.Duration

	tasks      []taskTime
	sums, held int

	branches [][]action
	shared   int

	thing, turn int
}

type kind uint8

const (
	ends kind = iota
	runsRegion
	forks
	awaits
	endsTurn
)

// taskTime is a task's own work, and the merging of its result.
type taskTime struct{ work, merge time.Duration }

// Rehearse gives work a team that claims to have so many threads, but runs all on the caller's, and times each task.
func Rehearse(threads int, work func(*Team)) *Record {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	t := NewTeam(threads)
	t.record = &Record{threads: threads, last: threadTime()}
	work(t)
	t.record.add(action{kind: ends})
	return t.record
}

// add counts all the time since the last action as serial.
func (r *Record) add(a action) {
	a.serial += threadTime() - r.last
	r.actions = append(r.actions, a)
	r.last = threadTime()
}

func (r *Record) region(n, size int, run func(worker, from, to int)) {
	a := action{kind: runsRegion, sums: r.sums, held: r.held}
	r.sums, r.held = 0, 0
	if n <= size || r.threads == 1 { // as in Ranges, this is serial work
		for from := 0; from < n; from += size {
			run(0, from, min(n, from+size))
		}
		return
	}
	a.serial = threadTime() - r.last
	a.tasks = make([]taskTime, (n+size-1)/size)
	r.last = threadTime()
	for task := range a.tasks {
		run(0, task*size, min(n, (task+1)*size))
		ended := threadTime()
		if a.sums == 0 {
			r.mergeBegan = ended
		}
		a.tasks[task], r.last = taskTime{r.mergeBegan - r.last, ended - r.mergeBegan}, ended
	}
	r.add(a)
}

func (r *Record) fork(branches, shared int, run func(branch int)) {
	a, outer := action{kind: forks, serial: threadTime() - r.last, shared: shared}, r.actions
	for branch := range branches {
		r.actions, r.last = nil, threadTime()
		run(branch)
		r.add(action{kind: ends})
		a.branches = append(a.branches, r.actions)
	}
	r.actions = outer
	r.add(a)
}

// Totals are sums over a record.
type Totals struct {
	// Work is all the time, and Serial the part of it that lies outside regions and forks.
	Work, Serial   time.Duration
	Regions, Tasks int
}

// Totals adds up the record.
func (r *Record) Totals() (t Totals) {
	for _, a := range r.actions {
		t.Serial += a.serial
	}
	t.add(r.actions)
	return t
}

func (t *Totals) add(actions []action) {
	for _, a := range actions {
		t.Work, t.Tasks = t.Work+a.serial, t.Tasks+len(a.tasks)
		if a.kind == runsRegion || a.kind == forks {
			t.Regions++
		}
		for _, task := range a.tasks {
			t.Work += task.work + task.merge
		}
		for _, branch := range a.branches {
			t.add(branch)
		}
	}
}
