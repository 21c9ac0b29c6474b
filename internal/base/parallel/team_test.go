package parallel_test

import (
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/parallel"
)

// dawdle lets later tasks overtake.
func dawdle(task int) {
	for range 7 - task%8 {
		runtime.Gosched()
	}
}

func TestAMergerMergesEachSumsResultsOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		team, sums := parallel.NewTeam(rapid.IntRange(1, 9).Draw(t, "threads")), rapid.IntRange(1, 30).Draw(t, "sums")
		tasks := sums * rapid.IntRange(0, 40).Draw(t, "tasks of each")
		var merger parallel.Merger[int]
		merged, want := make([][]int, sums), make([][]int, sums)
		merger.Reset(&team.Worker, new(parallel.Pool[int]), sums)
		team.Ranges(tasks, 1, func(_, task, _ int) {
			*merger.Begin(task) = -task
			dawdle(task)
			merger.End(task, func(task int, result *int) { merged[task%sums] = append(merged[task%sums], task, *result) })
		})
		for task := range tasks {
			want[task%sums] = append(want[task%sums], task, -task)
		}
		if !slices.EqualFunc(merged, want, slices.Equal) {
			t.Fatalf("the tasks and results were %v", merged)
		}
	})
}

func TestBranchesTakeTurnsInOrderAndShareNoWorker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const things, tasks = 3, 11
		threads := rapid.IntRange(1, 9).Draw(t, "threads")
		thingOf := rapid.SliceOfN(rapid.IntRange(0, things-1), 0, 40).Draw(t, "each branch's thing")
		var got, want [things][]int
		turnOf, visits := make([]int, len(thingOf)), make([]int, len(thingOf)*tasks)
		for branch, thing := range thingOf {
			turnOf[branch], want[thing] = len(want[thing]), append(want[thing], branch)
		}
		busy := make([]atomic.Bool, threads)
		var shared atomic.Bool
		parallel.NewTeam(threads).Fork(len(thingOf), things, func(w *parallel.Worker, branch int) {
			w.Ranges(tasks, 1, func(worker, task, _ int) {
				if busy[worker].Swap(true) {
					shared.Store(true)
				}
				dawdle(branch)
				visits[branch*tasks+task]++
				busy[worker].Store(false)
			})
			thing := thingOf[branch]
			w.AwaitTurn(thing, turnOf[branch])
			got[thing] = append(got[thing], branch)
			w.EndTurn(thing)
		})
		if shared.Load() || !slices.Equal(visits, slices.Repeat([]int{1}, len(visits))) {
			t.Fatalf("the visits are %v; a worker ran two tasks at once: %v", visits, shared.Load())
		}
		if !slices.EqualFunc(got[:], want[:], slices.Equal) {
			t.Fatalf("the turns were %v, not %v", got, want)
		}
	})
}

// Neither the tasks that wait to merge nor the branches that wait for their turn may hang.
func TestAFaultInABranchsTaskReachesTheCaller(t *testing.T) {
	fault, team := new(mapfault.Error), parallel.NewTeam(5)
	err := mapfault.Try(func() error {
		team.Fork(12, 1, func(w *parallel.Worker, branch int) {
			var merger parallel.Merger[int]
			merger.Reset(w, new(parallel.Pool[int]), 1)
			w.Ranges(100, 1, func(_, task, _ int) {
				merger.Begin(task)
				if dawdle(task); branch == 2 && task == 8 {
					panic(fault)
				}
				merger.End(task, func(int, *int) {})
			})
			w.AwaitTurn(0, branch)
			w.EndTurn(0)
		})
		return nil
	})
	if !errors.Is(err, fault) {
		t.Errorf("got %v", err)
	}
}

func TestARehearsalCountsTheRegionsAndTasksOfAllBranches(t *testing.T) {
	ran := 0
	totals := parallel.Rehearse(8, func(team *parallel.Team) {
		team.Ranges(10, 3, func(_, from, to int) { ran += to - from })
		team.Ranges(10, 10, func(_, from, to int) { ran += to - from }) // one task is serial work
		team.Fork(2, 0, func(w *parallel.Worker, _ int) { w.Ranges(5, 1, func(_, _, _ int) { ran++ }) })
	}).Totals()
	if ran != 30 || totals.Regions != 4 || totals.Tasks != 14 {
		t.Errorf("%d items ran, with the totals %+v", ran, totals)
	}
}
