//go:build gpu

package nccl

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/testkit"
)

const mistakeVariable = "RGAT_TEST_NCCL_MISTAKE"

// inChild has two ranks make a mistake in a process of their own, after a command of the shell.
// The emulator ends the process where real GPUs would hang.
func inChild(t *testing.T, setUp, mistake string) (string, error) {
	if gpus, _ := cuda.Count(); gpus < 2 || os.Getenv("EMULATED_GPU_COUNT") == "" {
		t.Skip("this needs two emulated GPUs")
	}
	if mistake := os.Getenv(mistakeVariable); mistake != "" {
		makeMistake(t, mistake)
		t.SkipNow()
	}
	child := exec.CommandContext(t.Context(), "sh", "-c", setUp+` && exec "$@"`, "sh", os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	child.Env = append(os.Environ(), mistakeVariable+"="+mistake, "TMPDIR="+t.TempDir())
	output, err := child.CombinedOutput()
	return string(output), err
}

func TestTheStandInCatchesMistakes(t *testing.T) {
	for mistake, want := range map[string]string{
		"count": "the ranks disagree", "order": "the ranks disagree", "two messages": "a second message for one peer",
	} {
		if output, err := inChild(t, "true", mistake); err == nil || !strings.Contains(output, want) {
			t.Errorf("mistake %s: %v\n%s", mistake, err, output)
		}
	}
}

// Without a limit, glibc gives a thread 2 MB, and the emulator refuses less than 8.
func TestJoiningHasAnAmpleStackUnderAnyLimit(t *testing.T) {
	for _, limit := range []string{`"$(ulimit -H -s)"`, "2048"} {
		if output, err := inChild(t, "ulimit -S -s "+limit, "none"); err != nil {
			t.Errorf("with a limit of %s: %v\n%s", limit, err, output)
		}
	}
}

func TestACommunicatorTakesOnlyTheMultiprocessorsThatCuBLASLeaves(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "calls")
	t.Setenv("EMULATED_GPU_TRACE", cmp.Or(os.Getenv("EMULATED_GPU_TRACE"), trace))
	output, _ := inChild(t, "true", "none")
	if calls, _ := os.ReadFile(trace); strings.Count(string(calls), "communicator multiprocessors 8\n") != 4 {
		t.Errorf("the calls were:\n%s%s", calls, output)
	}
}

// sendTwoRoundsInOneGroup opens a group around AllToAll's own, which NCCL then merges.
func sendTwoRoundsInOneGroup(comm *Comm, q device.Queue, values device.Buffer) error {
	runtime.LockOSThread()
	var startGroup func() int32
	purego.RegisterLibFunc(&startGroup, testkit.Must(purego.Dlopen("libnccl.so.2", purego.RTLD_NOW)), "ncclGroupStart")
	startGroup()
	return comm.AllToAll(q, slices.Repeat([]device.Buffer{values.Slice(0, 4)}, 4), slices.Repeat([]device.Buffer{values.Slice(4, 8)}, 4))
}

// makeMistake has two ranks sum on two communicators.
func makeMistake(t *testing.T, mistake string) {
	if err := Prepare(true); err != nil {
		t.Fatal(err)
	}
	ids := [][]byte{testkit.Must(NewID()), testkit.Must(NewID())}
	var running sync.WaitGroup
	for rank := range 2 {
		running.Go(func() {
			gpu := testkit.Must(cuda.Open(rank, "fp32"))
			comms := []*Comm{testkit.Must(Join(gpu, ids[0], rank, 2)), testkit.Must(Join(gpu, ids[1], rank, 2))}
			queues := []device.Queue{testkit.Must(gpu.NewQueue()), testkit.Must(gpu.NewQueue())}
			values := testkit.Must(gpu.Alloc(device.Local, 16))
			if rank == 1 && mistake == "order" {
				comms[0], comms[1] = comms[1], comms[0]
			}
			if rank == 1 && mistake == "count" {
				values = values.Slice(0, 8)
			}
			if mistake == "two messages" {
				queues[0].Fail(sendTwoRoundsInOneGroup(comms[0], queues[0], values))
				queues[1].Fail(queues[0].Sync())
			}
			for i, comm := range comms {
				queues[i].Fail(comm.AllReduce(queues[i], values.Slice(i*values.Size/2, (i+1)*values.Size/2)))
			}
			for _, q := range queues {
				if err := q.Sync(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
}
