package model_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/model"
	"github.com/rgat/rgat/train"
)

// sampledRun takes one step on a generated graph, with the first hops of the benchmark's fan-out.
func sampledRun(t testing.TB, papers, layers, hidden int) string {
	o := train.DefaultOptions()
	o.Path, o.DatasetSize, o.OutDir, o.CPUMode = t.TempDir(), "graph", filepath.Join(t.TempDir(), "run"), true
	o.HiddenChannels, o.MaxSteps, o.TrainBatchSize = hidden, 1, 16
	o.NumLayers, o.FanOut = layers, []int{15, 10, 5}[:layers]
	graph := data.GenerateOptions{Path: o.Path, DatasetSize: o.DatasetSize, Papers: papers, Dim: 64, NumClasses: 19}
	testkit.Check(t, data.Generate(t.Context(), graph))
	testkit.Must(train.Run(t.Context(), o))
	return o.OutDir
}

func randomIDs(random *rand.Rand, count, papers int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = strconv.Itoa(random.IntN(papers))
	}
	return ids
}

func TestJoiningCallsChangesNoBit(t *testing.T) {
	const papers = 300
	run := sampledRun(t, papers, 3, 64)
	for _, o := range []model.Options{{}, {Precision: "bf16"}, {Precision: "int8"}, {Exact: true}} {
		m := testkit.Must(model.Open(t.Context(), run, o))
		random, start := rand.New(rand.NewPCG(1, 2)), make(chan struct{})
		var calls sync.WaitGroup
		for range 24 {
			ids := randomIDs(random, 1+random.IntN(4), papers)
			answers, vectors := testkit.Must(m.Predict(t.Context(), ids)), testkit.Must(m.Embed(t.Context(), ids))
			calls.Go(func() {
				<-start
				if got, err := m.Predict(t.Context(), ids); err != nil || !slices.Equal(got, answers) {
					t.Errorf("%+v: got %v and %v, want %v", o, got, err, answers)
				}
				if got, err := m.Embed(t.Context(), ids); err != nil || !slices.EqualFunc(got, vectors, slices.Equal) {
					t.Errorf("%+v: the vectors of %v differ: %v", o, ids, err)
				}
			})
		}
		close(start)
		calls.Wait()
		testkit.Check(t, m.Close())
	}
}

// BenchmarkSampledCalls compares many callers of one id with one caller of many, in ids a second.
func BenchmarkSampledCalls(b *testing.B) {
	const papers = 100_000
	for _, shape := range []struct{ layers, hidden int }{{1, 16}, {2, 64}, {3, 256}} {
		m := testkit.Must(model.Open(b.Context(), sampledRun(b, papers, shape.layers, shape.hidden), model.Options{}))
		for _, load := range []struct{ callers, ids int }{{1, 1}, {64, 1}, {1, 64}} {
			b.Run(fmt.Sprintf("layers=%d/hidden=%d/callers=%d/ids=%d", shape.layers, shape.hidden, load.callers, load.ids), func(b *testing.B) {
				var begun atomic.Int64
				var callers sync.WaitGroup
				for caller := range load.callers {
					callers.Go(func() {
						for random := rand.New(rand.NewPCG(uint64(caller), 0)); begun.Add(1) <= int64(b.N); {
							testkit.Must(m.Predict(b.Context(), randomIDs(random, load.ids, papers)))
						}
					})
				}
				callers.Wait()
				b.ReportMetric(float64(b.N*load.ids)/b.Elapsed().Seconds(), "ids/s")
			})
		}
		testkit.Check(b, m.Close())
	}
}
