package parallel

import (
	"math"
	"time"
)

// What working together is assumed to cost.
const (
	// RegionCost is paid for each region and fork, half at its start and half at its end. Half is paid for each turn.
	RegionCost = 3 * time.Microsecond
	// TaskCost is paid to take a task or a branch, which only one worker can do at a time.
	TaskCost = 100 * time.Nanosecond
)

// Estimate plays the record on its threads by a Team's rules, and returns the time that they take. Each has a core of its own, on
// which a task takes as long as it did. So memory bandwidth, traffic between caches, NUMA and lower clocks are all left out.
func (r *Record) Estimate() time.Duration {
	p := playback{workers: make([]player, r.threads)}
	for i := range p.workers {
		p.workers[i].clock = asleep
	}
	first := &p.workers[0]
	first.clock, first.actions = 0, r.actions
	for len(first.actions) > 0 || first.outer != nil {
		next := first
		for i := range p.workers {
			if p.workers[i].clock < next.clock {
				next = &p.workers[i]
			}
		}
		p.now = next.clock
		p.move(next)
	}
	return first.clock
}

// asleep is the clock of a worker that has nothing to do until another has done something.
const asleep = time.Duration(math.MaxInt64)

type playback struct {
	now     time.Duration
	workers []player
	// These are the fork's, if there is one.
	branches   [][]action
	unfinished int
	turns      []int
	counter    counter
}

// counter hands out numbers to one worker at a time.
type counter struct {
	taken int
	free  time.Duration
}

func (c *counter) take(w *player) int {
	c.free = max(c.free, w.clock) + TaskCost
	w.clock = c.free
	c.taken++
	return c.taken - 1
}

// player is a worker, which is busy until its clock.
type player struct {
	clock time.Duration
	// actions is the rest of its branch, and outer what the first worker does after the fork.
	actions, outer []action
	// begun says that the serial work of the first action is done.
	begun bool
	own   *playedRegion
	// in is the region of the task at hand, and stage how far that is. A worker that stays takes that region's next task too.
	in    *playedRegion
	task  int
	stage stage
	stays bool
}

type stage uint8

const (
	taken stage = iota
	computed
	merged
)

type playedRegion struct {
	*action
	counter
	settled int
	// These are a Merger's, by task and by sum.
	ready  []bool
	chains []chain
}

func (r *playedRegion) left() int { return len(r.tasks) - r.taken }

// wake has the sleeping workers look for work.
func (p *playback) wake() {
	for i := range p.workers {
		if p.workers[i].clock == asleep {
			p.workers[i].clock = p.now
		}
	}
}

// move has the worker whose clock is earliest do the next thing.
func (p *playback) move(w *player) {
	switch {
	case w.in != nil:
		p.goOnWithTask(w)
	case len(w.actions) > 0:
		p.act(w)
	case p.counter.taken < len(p.branches):
		w.actions = p.branches[p.counter.take(w)]
	case w.outer != nil && p.unfinished == 0:
		w.actions, w.outer, p.branches = w.outer, nil, nil
		w.clock += RegionCost / 2
	default:
		p.help(w, w.outer == nil)
	}
}

func (p *playback) act(w *player) {
	a := &w.actions[0]
	if !w.begun {
		w.clock, w.begun = w.clock+a.serial, true
		if a.kind != ends && a.kind != awaits {
			w.clock += RegionCost / 2
		}
		return
	}
	switch {
	case a.kind == runsRegion && w.own == nil:
		w.own = &playedRegion{action: a, ready: make([]bool, len(a.tasks)+a.sums)}
		for sum := range a.sums {
			w.own.chains = append(w.own.chains, chain{next: sum})
		}
		w.join(w.own, true)
		p.wake()
		return
	case a.kind == runsRegion && w.own.settled < len(a.tasks), a.kind == awaits && p.turns[a.thing] < a.turn:
		p.help(w, false)
		return
	case a.kind == runsRegion:
		w.own, w.clock = nil, w.clock+RegionCost/2
	case a.kind == forks:
		p.branches, p.unfinished, p.turns, p.counter = a.branches, len(a.branches), make([]int, a.shared), counter{}
		w.actions, w.outer = w.actions[:1], w.actions[1:]
	case a.kind == endsTurn:
		p.turns[a.thing]++
	case a.kind == ends:
		p.unfinished--
	}
	w.actions, w.begun = w.actions[1:], false
	p.wake()
}

// help joins the region that has most tasks left.
func (p *playback) help(w *player, stays bool) {
	var fullest *playedRegion
	for i := range p.workers {
		if r := p.workers[i].own; r != nil && r.left() > 0 && (fullest == nil || r.left() > fullest.left()) {
			fullest = r
		}
	}
	if fullest == nil {
		w.clock = asleep
		return
	}
	w.join(fullest, stays)
}

func (w *player) join(r *playedRegion, stays bool) {
	w.in, w.stays, w.stage, w.task = r, stays, taken, r.take(w)
}

func (p *playback) goOnWithTask(w *player) {
	r := w.in
	var c *chain
	if r.sums > 0 {
		c = &r.chains[w.task%r.sums]
	}
	switch {
	case w.stage == taken && c != nil && w.task >= c.next+r.held:
		w.clock = asleep
		return
	case w.stage == taken:
		w.clock, w.stage = w.clock+r.tasks[w.task].work, computed
		return
	case w.stage == merged:
		c.next, c.merging = c.next+r.sums, false
		p.wake()
	}
	if r.ready[w.task] = true; c != nil && !c.merging && r.ready[c.next] {
		w.clock, w.stage, c.merging = w.clock+r.tasks[c.next].merge, merged, true
		return
	}
	if w.in, r.settled = nil, r.settled+1; r.settled == len(r.tasks) {
		p.wake()
	}
	if w.stays && r.left() > 0 {
		w.join(r, true)
	}
}
