//go:build gpu

package cuda

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/testkit"
)

// goldenStep returns a function that samples one batch of the golden graph on the GPU and trains on it.
func goldenStep(t *testing.T, q *Queue, fanOut []int) func() {
	d := q.device
	set, err := dataset.Open(t.Context(), dataset.Options{Path: testkit.Golden(), Name: "mini", Classes: 7, AddReverse: true})
	testkit.Check(t, err)
	t.Cleanup(set.Close)
	var relations []device.Adjacency
	for _, edges := range set.Edges {
		relations = append(relations, device.Adjacency{
			Offsets: device.Shards{onDevice(t, q, edges.Offsets...)}, Sources: device.Shards{onDevice(t, q, edges.Sources...)},
		})
	}
	var tables []device.Matrix
	for _, nodes := range set.Schema.Types {
		zeros := onDevice(t, q, make([]uint16, nodes.Count*nodes.Width)...)
		tables = append(tables, zeros.Matrix(dtype.Float16, nodes.Count, nodes.Width))
	}
	sampler, err := q.NewSampler(device.Sampling{Schema: set.Schema, Target: set.Target, FanOut: fanOut}, relations)
	testkit.Check(t, err)
	m, err := model.New(d, q, model.Config{
		Schema: set.Schema, Target: set.Target, Classes: set.Classes, Hidden: 32, Layers: len(fanOut), Kind: model.RGAT, Heads: 4, Dropout: 0.2,
	})
	testkit.Check(t, err)
	testkit.Check(t, m.SetWeights(m.Initial(1)))
	adam, err := model.NewAdam(m, 0.001)
	testkit.Check(t, err)

	arena, totals := device.NewArena(d, q, device.Local), allocate(t, d, device.Pinned, 8)
	batch := device.Batch{Features: slices.Clone(tables), Labels: onDevice(t, q, make([]int32, len(set.Train))...).Ints()}
	return func() {
		arena.Reset()
		sampled := []device.Subgraph{batch.Subgraph}
		testkit.Check(t, sampler.Sample([]device.Request{{Seeds: set.Train, Key: 1}}, sampled, arena))
		batch.Subgraph = sampled[0]
		q.Transpose(&batch.Subgraph, arena)
		for nodeType, nodes := range batch.Nodes {
			batch.Features[nodeType] = tables[nodeType].Take(nodes.IDs)
		}
		m.Loss(m.Forward(&batch, model.Pass{Training: true}), 1, totals)
		m.Backward(func(int) {})
		adam.Step()
	}
}

// steadyCalls counts the calls of each kind in the emulator's trace of a third step. The second has merged the arenas.
func steadyCalls(t testing.TB, step func()) map[string]float64 {
	path := os.Getenv("EMULATED_GPU_TRACE")
	step()
	step()
	testkit.Check(t, os.Truncate(path, 0))
	step()
	trace, err := os.ReadFile(path)
	testkit.Check(t, err)
	calls := map[string]float64{}
	for line := range strings.Lines(string(trace)) {
		calls[strings.Fields(line)[0]]++
	}
	return calls
}

func TestTimingAStepAddsNoWait(t *testing.T) {
	needEmulator(t)
	output, passed := inChild(t, func() {
		q := queueForTest(t, openForTest(t, 0, "bf16"))
		step := goldenStep(t, q, []int{3})
		var spent time.Duration
		plain, timed := steadyCalls(t, step), steadyCalls(t, func() {
			q.StartTimer()
			step()
			q.StopTimer()
			spent += q.Timed()
		})
		if !maps.Equal(plain, timed) || spent == 0 {
			t.Errorf("a step makes the calls %v, and %v when it is timed at %v", plain, timed, spent)
		}
		testkit.Check(t, q.Sync())
	}, "EMULATED_GPU_TRACE="+filepath.Join(t.TempDir(), "calls"))
	if !passed {
		t.Error(output)
	}
}

func TestSteadyStepAllocatesNothingAndWaitsOnlyForTheSampler(t *testing.T) {
	needEmulator(t)
	output, passed := inChild(t, func() {
		fanOut := []int{15, 10, 5}
		q := queueForTest(t, openForTest(t, 0, "bf16"))
		calls := steadyCalls(t, goldenStep(t, q, fanOut))
		if calls["launch"] == 0 || calls["allocate"] > 0 || calls["synchronise"] != float64(len(fanOut)) {
			t.Errorf("a steady step makes the calls %v", calls)
		}
		testkit.Check(t, q.Sync())
	}, "EMULATED_GPU_TRACE="+filepath.Join(t.TempDir(), "calls"))
	if !passed {
		t.Error(output)
	}
}
