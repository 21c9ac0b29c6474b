package cpu

import "github.com/rgat/rgat/internal/device"

// How work is cut where that changes no sum. Few threads get long tasks, which are more efficient.

const (
	// tasksPerThread leaves a thread little to wait for at the end of a region.
	tasksPerThread = 4
	// A task reads or writes at least so many elements, or multiplies so many pairs. Either takes a few microseconds.
	leastElements, leastProducts = 1 << 13, 1 << 18
	// mostElements bounds a task that passes over memory once.
	mostElements = 1 << 16
)

// ranges runs pieces of [0, n) on the workers, or drops them if the queue has failed.
func (q *queue) ranges(n, size int, run func(w *worker, from, to int)) {
	if !q.failed() {
		q.owner.Ranges(n, size, func(worker, from, to int) { run(&q.workers[worker], from, to) })
	}
}

// rowRanges is ranges over the rows of m, in pieces that are worth a thread's while.
func (q *queue) rowRanges(m device.Matrix, run func(w *worker, from, to int)) {
	if m.Cols > 0 {
		q.ranges(m.Rows, q.itemsPerTask(m.Rows, m.Cols), run)
	}
}

// each runs n items that have so many elements each.
func (q *queue) each(n, elements int, run func(w *worker, item int)) {
	q.ranges(n, q.itemsPerTask(n, elements), func(w *worker, from, to int) {
		for item := from; item < to; item++ {
			run(w, item)
		}
	})
}

// itemsPerTask is for n items that have so many elements each. Calling a kernel for an item costs as much as a few dozen.
func (q *queue) itemsPerTask(n, elements int) int {
	elements = max(elements, 64)
	return q.taskSize(n, ceilDiv(leastElements, elements), ceilDiv(mostElements, elements))
}

// taskSize is a multiple of least that gives each thread a few tasks of n items, but is at most most.
func (q *queue) taskSize(n, least, most int) int {
	if q.hasFewThreads() {
		return most
	}
	return min(most, evenBlock(max(n, 1), q.wantedTasks(), least))
}

// hasFewThreads says that forks and short tasks would gain nothing, as the loader often has the only other core.
func (q *queue) hasFewThreads() bool { return q.threads <= 2 }

func (q *queue) wantedTasks() int {
	if q.threads == 1 {
		return 1
	}
	return tasksPerThread * q.threads
}

// runs cuts n items into multiples of unit, and returns the bounds. They get shorter, so that the threads end together.
func (q *queue) runs(n, unit, most int) []int {
	q.bounds = append(q.bounds[:0], 0)
	for at := 0; at < n; q.bounds = append(q.bounds, at) {
		at = min(n, at+min(most, evenBlock(n-at, 2*q.threads-1, unit)))
	}
	return q.bounds
}
