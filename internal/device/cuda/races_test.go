//go:build gpu

package cuda

import (
	"strings"
	"testing"
	"unsafe"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/testkit"
)

// plantedRace is the argument of the kernel in emulator/planted_races.cu, whose enums these constants repeat.
type plantedRace struct {
	values                       unsafe.Pointer
	otherThread, access, barrier int32
}

const (
	readThenWrite = iota
	writeThenRead
	writeInSharedMemory
	atomicSum
	sameValue
	differentValues
)

const (
	noBarrier = iota
	warpBarrier
	blockBarrier
	shuffle
)

func needRaceChecker(t *testing.T) {
	if !checksRaces {
		t.Skip("needs EMULATED_GPU_SANITIZE=races and scripts/emulated-gpu")
	}
}

// expectRace checks that body is reported as a race between such parties, or is not reported if none are named.
func expectRace(t *testing.T, between string, body func(), phrases ...string) {
	t.Helper()
	environment := []string{"EMULATED_GPU_COUNT=2"}
	if between != "" {
		failsWith(t, body, environment, append(phrases, "a data race between "+between)...)
	} else if output, passed := inChild(t, body, environment...); !passed || strings.Contains(output, "data race") {
		t.Error(output)
	}
}

func TestRaceCheckerCatchesRacesWithinAKernel(t *testing.T) {
	needRaceChecker(t)
	const lane, warp, block = 1, 32, 64 // the first thread of the next of each
	for name, c := range map[string]struct {
		otherThread, access, barrier int32
		between                      string
	}{
		"lanes":                        {lane, writeThenRead, noBarrier, "lanes"},
		"lanes that shuffle":           {lane, readThenWrite, shuffle, "lanes"},
		"lanes with a barrier":         {lane, writeThenRead, warpBarrier, ""},
		"warps with their own barrier": {warp, readThenWrite, warpBarrier, "warps"},
		"warps with a barrier":         {warp, readThenWrite, blockBarrier, ""},
		"warps in shared memory":       {warp, writeInSharedMemory, noBarrier, "warps"},
		"blocks in shared memory":      {block, writeInSharedMemory, noBarrier, ""},
		"blocks with a barrier":        {block, writeThenRead, blockBarrier, "blocks"},
		"blocks with atomics":          {block, atomicSum, noBarrier, ""},
		"blocks that agree":            {block, sameValue, noBarrier, ""},
		"blocks that disagree":         {block, differentValues, noBarrier, "blocks"},
	} {
		t.Run(name, func(t *testing.T) {
			expectRace(t, c.between, func() {
				d := openForTest(t, 0, "fp32")
				q, planted := queueForTest(t, d), kernel{name: "planted_race", number: len(d.functions)}
				testkit.Check(t, d.inContext(func() error {
					function, err := d.modules["lists"].Function(planted.name) // any emulated module has every kernel
					d.functions = append(d.functions, function)
					return err
				}))
				launch(q, planted, grid{2, 1, 1}, block, &plantedRace{onDevice[int32](t, q, 0, 0).Ptr, c.otherThread, c.access, c.barrier})
				testkit.Check(t, q.Sync())
			}, "planted_races.cu:")
		})
	}
}

// The emulator runs the streams in an order that gives the right values, so only the checker can tell.
func TestRaceCheckerCatchesRacesBetweenStreams(t *testing.T) {
	needRaceChecker(t)
	row := func(t *testing.T, q *Queue) device.Matrix { return oneRow(onDevice(t, q, make([]float32, 4)...)) }
	for name, read := range map[string]func(q *Queue, into, shared device.Matrix){
		"a kernel": func(q *Queue, into, shared device.Matrix) { q.Copy(into, shared) },
		"a copy":   func(q *Queue, into, shared device.Matrix) { q.Transfer(into.Buffer(), shared.Buffer()) },
		"a matrix multiplication": func(q *Queue, into, shared device.Matrix) {
			q.MatMul(device.Product{C: into.Columns(0, 1), A: shared, B: shared, TransB: true})
		},
	} {
		for waitsFor, between := range map[string]string{"both": "", "the last": "streams"} {
			t.Run(name+" on a peer, and a writer that waits for "+waitsFor, func(t *testing.T) {
				expectRace(t, between, func() {
					owner, peer := openForTest(t, 0, "fp32"), openForTest(t, 1, "fp32")
					testkit.Check(t, peer.Reach(owner))
					writer, first, last := queueForTest(t, owner), queueForTest(t, peer), queueForTest(t, owner)
					shared, ofFirst, ofLast := row(t, writer), row(t, first), row(t, last)
					read(first, ofFirst, shared)
					firstRead := first.Mark()
					last.Copy(ofLast, shared)
					writer.After(last.Mark())
					if waitsFor == "both" {
						writer.After(firstRead)
					}
					writer.Zero(shared.Buffer())
					testkit.Check(t, firstRead.Wait())
					testkit.Check(t, writer.Sync())
				}, "fill writes")
			})
		}
	}
}
