package parallel

import (
	"sync/atomic"

	"github.com/rgat/rgat/internal/base/mapfault"
)

// fork is branches that run side by side.
type fork struct {
	branches       int
	run            func(w *Worker, branch int)
	taken, settled atomic.Int64
	// turns counts those that have ended, for each thing that the branches share.
	turns []atomic.Int64
	fault
}

// Fork runs branches side by side. Each is ordinary code that may have regions of its own, and whichever worker is
// free helps with those. They start in order. They take turns at so many things that they share, which are numbered.
func (t *Team) Fork(branches, shared int, run func(w *Worker, branch int)) {
	if t.record != nil {
		t.record.fork(branches, shared, func(branch int) { run(&t.Worker, branch) })
		return
	}
	f := &fork{branches: branches, run: run, turns: make([]atomic.Int64, shared)}
	t.forking.Store(f)
	t.call(t.Threads())
	defer func() {
		t.fork = nil
		t.forking.Store(nil)
		t.calls.Add(1)
	}()
	f.work(&t.Worker)
	t.fork = f
	t.helpUntil(func() bool { return int(f.settled.Load()) == branches })
	f.handOn()
}

func (f *fork) work(w *Worker) {
	for int(f.taken.Load()) < f.branches {
		if branch := int(f.taken.Add(1)) - 1; branch < f.branches {
			w.fork = f
			f.note(mapfault.Try(func() error { f.run(w, branch); return nil }))
			w.fork = nil
			f.settled.Add(1)
		}
	}
}

// AwaitTurn returns once so many turns at a shared thing have ended. Those must all belong to earlier branches.
func (w *Worker) AwaitTurn(thing, turn int) {
	if record := w.team.record; record != nil {
		record.add(action{kind: awaits, thing: thing, turn: turn})
		return
	}
	f := w.fork
	w.helpUntil(func() bool { return int(f.turns[thing].Load()) >= turn || f.caught.Load() != nil })
}

// EndTurn follows AwaitTurn.
func (w *Worker) EndTurn(thing int) {
	if record := w.team.record; record != nil {
		record.add(action{kind: endsTurn, thing: thing})
		return
	}
	w.fork.turns[thing].Add(1)
}
