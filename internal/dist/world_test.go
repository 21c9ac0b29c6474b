package dist

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/dist/gloo"
	"github.com/rgat/rgat/internal/dist/rendezvous"
	"github.com/rgat/rgat/internal/dist/rendezvous/rendezvoustest"
)

// testRank is one rank of a job whose nodes are goroutines, on the GPUs if there are any.
type testRank struct {
	Communicator
	job    *rendezvous.Job
	device device.Device
	queue  device.Queue
	arena  *device.Arena
}

func runRanks(t *testing.T, nodes, local int, timeout time.Duration, work func(testRank) error) []error {
	gpus, _ := cuda.Count() // without any, the test uses the CPU
	if gpus > 0 && (gpus < local || nodes > 1) {
		t.Skipf("this needs %d processes of %d GPUs", nodes, local)
	}
	if nodes > 1 && gloo.Load() != nil {
		t.Skip(gloo.Load())
	}
	options := rendezvoustest.Nodes(t, nodes)
	for node := range options {
		options[node].Timeout = timeout
	}
	return rendezvoustest.Run(t, options, func(job *rendezvous.Job) (err error) {
		devices := make([]device.Device, local)
		for i := range devices {
			if gpus == 0 {
				devices[i] = cpu.New(1)
			} else if devices[i], err = cuda.Open(i, "fp32"); err != nil {
				return err
			}
			defer devices[i].Close()
		}
		world := NewWorld(job.Group())
		defer world.Close()
		ranks, err := world.Connect(t.Context(), devices)
		if err != nil {
			return err
		}
		var running errgroup.Group
		for i, d := range devices {
			running.Go(func() error {
				q, err := d.NewQueue()
				if err != nil {
					return err
				}
				defer q.Close()
				arena := device.NewArena(d, q, device.Local)
				defer arena.Close()
				if err = errors.Join(work(testRank{ranks[i], job, d, q, arena}), q.Sync()); err != nil {
					job.Fail(err)
				}
				return err
			})
		}
		if err := running.Wait(); err != nil {
			return err
		}
		_, err = job.Gather(t.Context(), "to end the test", nil)
		return err
	})
}

func (r testRank) upload(values []float32) device.Buffer {
	buffer := r.arena.Matrix(dtype.Float32, 1, len(values)).Buffer()
	r.queue.Fail(device.Upload(r.device, r.queue, buffer, values))
	return buffer
}

func (r testRank) expect(buffer device.Buffer, want []float32) error {
	got := make([]float32, buffer.Size/4)
	if err := device.Download(r.device, r.queue, got, buffer); err != nil || slices.Equal(got, want) {
		return err
	}
	return fmt.Errorf("rank %d has %v…, not %v…", r.Rank(), got[:min(len(got), 4)], want[:min(len(want), 4)])
}

func series(length, first, step int) []float32 {
	values := make([]float32, length)
	for i := range values {
		values[i] = float32(first + i*step)
	}
	return values
}

func TestCollectives(t *testing.T) {
	for _, shape := range [][2]int{{1, 1}, {1, 2}, {1, 3}, {2, 1}, {3, 2}} {
		t.Run(fmt.Sprint(shape), func(t *testing.T) {
			size := shape[0] * shape[1]
			err := errors.Join(runRanks(t, shape[0], shape[1], time.Minute, func(r testRank) error {
				for _, length := range []int{0, 1, 5, 300_001} {
					values := r.upload(series(length, r.Rank(), 1))
					want := series(length, size*(size-1)/2, size)
					if err := errors.Join(r.AllReduce(r.queue, values), r.expect(values, want)); err != nil {
						return err
					}
				}
				message := func(round, from, to int) []float32 { return series((round+from+2*to)%3*1000, 100*from+10*round+to, 1) }
				const rounds = 3
				var receive, send []device.Buffer
				for i := range rounds * size {
					round, peer := i/size, i%size
					send = append(send, r.upload(message(round, r.Rank(), peer)))
					receive = append(receive, r.arena.Alloc(4*len(message(round, peer, r.Rank()))))
				}
				err := r.AllToAll(r.queue, receive, send)
				for i := range receive {
					err = errors.Join(err, r.expect(receive[i], message(i/size, i%size, r.Rank())))
				}
				return err
			})...)
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func allFailWith(t *testing.T, results []error, part string) {
	t.Helper()
	for node, err := range results {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("node %d: got %v, want %q", node, err, part)
		}
	}
}

func TestAFailureFreesRanksThatWait(t *testing.T) {
	for _, shape := range [][2]int{{1, 2}, {3, 1}} {
		t.Run(fmt.Sprint(shape), func(t *testing.T) {
			began := time.Now()
			allFailWith(t, runRanks(t, shape[0], shape[1], time.Minute, func(r testRank) error {
				if r.Rank() == 1 {
					time.Sleep(50 * time.Millisecond)
					return errors.New("disk on fire")
				}
				return r.AllReduce(r.queue, r.upload(series(9, 0, 0)))
			}), "disk on fire")
			if time.Since(began) > 30*time.Second {
				t.Error("the ranks waited for the timeout")
			}
		})
	}
}

// Every node answers the master, but one message never arrives.
func TestACollectiveThatCannotFinishTimesOut(t *testing.T) {
	shape, want := [2]int{2, 1}, "gloo"
	if gpus, _ := cuda.Count(); gpus > 0 {
		shape, want = [2]int{1, 2}, "--rpc_timeout"
	}
	allFailWith(t, runRanks(t, shape[0], shape[1], 2*time.Second, func(r testRank) error {
		// NCCL connects at the first message, and a call that is stuck there cannot be ended.
		words := func() []device.Buffer { return []device.Buffer{r.arena.Alloc(4), r.arena.Alloc(4)} }
		if err := r.AllToAll(r.queue, words(), words()); err != nil {
			return err
		}
		receive := make([]device.Buffer, 2)
		if r.Rank() == 0 {
			receive[1] = r.arena.Alloc(4)
		}
		return r.AllToAll(r.queue, receive, make([]device.Buffer, 2))
	}), want)
}
