package cpu

import (
	"slices"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/device"
)

// Threads implements device.Forker.
func (q *queue) Threads() int {
	if q.hasFewThreads() {
		return 1
	}
	return q.threads
}

// Fork implements device.Forker. Each branch that is running has scratch of its own.
func (q *queue) Fork(branches, sums int, work func(branch int, q device.Branch)) {
	q.team.Fork(branches, sums, func(w *parallel.Worker, i int) {
		branch := q.branches.Get()
		defer q.branches.Put(branch)
		branch.shared, branch.owner, branch.turns = q.shared, w, branch.turns[:0]
		work(i, branch)
	})
}

type turn struct {
	sum, number int
	memory      device.Buffer
}

// TakeTurn implements device.Branch. The wait comes later, after the work that needs no turn.
func (q *queue) TakeTurn(sum, number int, memory device.Buffer) {
	q.turns = append(q.turns, turn{sum, number, memory})
}

// EndTurn implements device.Branch.
func (q *queue) EndTurn(sum int) {
	q.awaitTurn(func(t turn) bool { return t.sum == sum })
	q.owner.EndTurn(sum)
}

// beforeWriting comes before a region that writes to m.
func (q *queue) beforeWriting(m *device.Matrix) {
	q.awaitTurn(func(t turn) bool { return startsIn(m, t.memory) })
}

func (q *queue) awaitTurn(isNeeded func(turn) bool) {
	if i := slices.IndexFunc(q.turns, isNeeded); i >= 0 {
		q.owner.AwaitTurn(q.turns[i].sum, q.turns[i].number)
		q.turns = slices.Delete(q.turns, i, i+1)
	}
}

func startsIn(m *device.Matrix, b device.Buffer) bool {
	return uintptr(m.Ptr)-uintptr(b.Ptr) < uintptr(b.Size)
}

// Rehearse times the work that is given to a CPU's queue meanwhile. It is cut as for so many threads, and runs on one.
// It returns nil for another device's queue.
func Rehearse(of device.Queue, threads int, work func()) *parallel.Record {
	q, isCPU := of.(*queue)
	if !isCPU {
		return nil
	}
	use := func(team *parallel.Team) { q.team, q.owner, q.threads = team, &team.Worker, team.Threads() }
	defer use(q.team)
	return parallel.Rehearse(threads, func(team *parallel.Team) {
		use(team)
		work()
	})
}
