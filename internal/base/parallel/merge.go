package parallel

import "sync"

// Merger merges the results of a region's tasks in the order of their numbers, so that a sum does not depend on
// the threads. A task that ends early leaves its result to a later caller, and does not wait.
type Merger[Result any] struct {
	spare *Pool[Result]
	mutex sync.Mutex
	owner *Worker
	// Task t has slots[t % len(slots)] and belongs to chains[t % len(chains)].
	slots  []slot[Result]
	chains []chain
}

type slot[Result any] struct {
	result *Result
	ready  bool
}

// chain is tasks whose results go to one sum.
type chain struct {
	next    int
	merging bool
}

// Reset comes before a region of the worker's, whose task t belongs to sum t % sums. Different sums are merged side by side.
func (m *Merger[Result]) Reset(w *Worker, spare *Pool[Result], sums int) {
	held := (2*w.Threads()/sums + 1) * sums
	m.slots, m.chains = append(m.slots[:0], make([]slot[Result], held)...), m.chains[:0]
	for sum := range sums {
		m.chains = append(m.chains, chain{next: sum})
	}
	m.owner, m.spare = w, spare
	if record := w.team.record; record != nil {
		record.sums, record.held = sums, held
	}
}

// Begin returns room for a task's result, as an earlier task left it. It waits if too many results are held.
func (m *Merger[Result]) Begin(task int) *Result {
	spinUntil(func() bool {
		if r := m.owner.own; r != nil {
			r.handOn() // a task that has faulted never ends
		}
		m.mutex.Lock()
		defer m.mutex.Unlock()
		return task < m.chains[task%len(m.chains)].next+len(m.slots)
	})
	s := &m.slots[task%len(m.slots)]
	s.result = m.spare.Get()
	return s.result
}

// End merges the task's result and any that wait for it, unless an earlier one is still to come.
func (m *Merger[Result]) End(task int, merge func(task int, result *Result)) {
	if record := m.owner.team.record; record != nil {
		record.mergeBegan = threadTime()
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.slots[task%len(m.slots)].ready = true
	c := &m.chains[task%len(m.chains)]
	if c.merging {
		return
	}
	for c.merging = true; m.slots[c.next%len(m.slots)].ready; c.next += len(m.chains) {
		s := &m.slots[c.next%len(m.slots)]
		m.mutex.Unlock()
		merge(c.next, s.result)
		m.spare.Put(s.result)
		m.mutex.Lock()
		s.ready = false
	}
	c.merging = false
}

// Pool keeps values for reuse. Unlike a sync.Pool it never drops one, and gives first the likeliest to be in a cache.
type Pool[T any] struct {
	mutex sync.Mutex
	free  []*T
}

// Get returns a value as it was put, or a zero one.
func (p *Pool[T]) Get() (value *T) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.free) == 0 {
		return new(T)
	}
	value, p.free = p.free[len(p.free)-1], p.free[:len(p.free)-1]
	return value
}

// Put takes back what Get gave.
func (p *Pool[T]) Put(value *T) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.free = append(p.free, value)
}
