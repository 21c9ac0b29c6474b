//go:build gpu

package cuda

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/loader/sample"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/prepare/synthetic"
	"github.com/rgat/rgat/internal/testkit"
)

// batches returns the nth batch of so many seeds, which lasts until the next call.
type batches func(n, seeds int) *device.Subgraph

// projectedBatches samples a generated graph with IGBH-Full's schema, and returns the benchmark's model for it.
func projectedBatches(b *testing.B) (batches, model.Config) {
	const width = 1024
	papers := 4_000_000
	if testing.Short() {
		papers = 20_000
	}
	generated := synthetic.Graph{Papers: papers, Width: width, Classes: 2983, ValidationFraction: 0.005, FeatureType: dtype.Float32}
	set, err := generated.Open(b.Context(), dataset.Options{AddReverse: true}, 0, 1, nil)
	testkit.Check(b, err)
	b.Cleanup(set.Close)
	host := cpu.New(0)
	b.Cleanup(func() { testkit.Check(b, host.Close()) })
	queue, err := host.NewQueue()
	testkit.Check(b, err)
	sampling := device.Sampling{Schema: set.Schema, Target: set.Target, FanOut: []int{15, 10, 5}}
	sampler := sample.New(host, queue, sampling, sample.Local{Edges: set.Edges}, 0)
	sampled := func(n, seeds int) *device.Subgraph {
		return testkit.Must(sampler.OnHost(set.Train[n*seeds:][:seeds], philox.Key(n+1)))
	}
	return sampled, model.Config{
		Schema: set.Schema, Target: set.Target, Classes: set.Classes, Hidden: 512, Layers: 3, Kind: model.RGAT, Heads: 4,
	}
}

// projectedStep returns a training step for a device that runs no kernel, as the batch's lists are the host's.
func projectedStep(b *testing.B, d device.Device, q device.Queue, config model.Config, features dtype.Type) func(*device.Subgraph) {
	m, err := model.New(d, q, config)
	testkit.Check(b, err)
	adam, err := model.NewAdam(m, 0.001)
	testkit.Check(b, err)
	return func(subgraph *device.Subgraph) {
		batch := device.Batch{Subgraph: *subgraph}
		for t, nodes := range subgraph.Nodes {
			batch.Features = append(batch.Features, device.Buffer{}.Matrix(features, 0, config.Schema.Types[t].Width).Take(nodes.IDs))
		}
		m.Loss(m.Forward(&batch, model.Pass{Training: true}), 1, device.Buffer{})
		m.Backward(func(int) {})
		adam.Step()
	}
}

func report(b *testing.B, metrics map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range metrics {
		b.ReportMetric(value, unit)
	}
}

// reportShapes counts the products' shapes in the first step, and the new ones in each of the steps that follow a warm-up.
func reportShapes(b *testing.B, sampled batches, config model.Config, seeds int) {
	warm := 30
	if testing.Short() {
		warm = 2
	}
	c := newTally()
	step := projectedStep(b, c, c, config, dtype.Float8)
	var known []float64
	for n := range 2 * warm {
		step(sampled(n, seeds))
		known = append(known, float64(len(c.shapes)))
	}
	report(b, map[string]float64{"first": known[0], "in-all": known[2*warm-1], "new/step": (known[2*warm-1] - known[warm-1]) / float64(warm)})
}

// BenchmarkProjection gives the figures of docs/performance.md, and times nothing. It runs one step on a tally for its
// kernels' time, and on an idle emulated GPU for its calls, which that checks at their real sizes.
func BenchmarkProjection(b *testing.B) {
	const seeds = 1024
	sampled, config := projectedBatches(b)
	for _, size := range []int{128, seeds} {
		b.Run("shapes-"+strconv.Itoa(size), func(b *testing.B) { reportShapes(b, sampled, config, size) })
	}
	subgraph := sampled(0, seeds)
	var rows, edges float64
	for _, nodes := range subgraph.Nodes {
		rows += float64(nodes.IDs.Len)
	}
	for _, block := range subgraph.Blocks {
		edges += float64(block.Src.Len)
	}
	for _, features := range []dtype.Type{dtype.Float32, dtype.Float16, dtype.Float8} {
		b.Run(features.String(), func(b *testing.B) {
			c := newTally()
			step := projectedStep(b, c, c, config, features)
			c.counts = counts{}
			step(subgraph)
			report(b, map[string]float64{
				"rows/seed": rows / seeds, "edges/seed": edges / seeds,
				"GB": c.bytes / 1e9, "TFLOP": c.flops / 1e12, "G-instructions": c.instructions / 1e9,
				"ms-at-best": c.seconds[0] * 1e3, "ms-at-worst": c.seconds[1] * 1e3, "GB-held": float64(c.allocated) / 1e9,
			})
		})
	}
	b.Run("calls", func(b *testing.B) {
		needEmulator(b)
		b.Setenv("EMULATED_GPU_IDLE", "1")
		b.Setenv("EMULATED_GPU_MEMORY", strconv.Itoa(h100Bytes))
		b.Setenv("EMULATED_GPU_TRACE", filepath.Join(b.TempDir(), "calls"))
		q := queueForTest(b, openForTest(b, 0, "bf16"))
		q.Transpose(subgraph, device.NewArena(q.device, q, device.Local))
		step := projectedStep(b, q.device, q, config, dtype.Float8)
		report(b, steadyCalls(b, func() { step(subgraph) }))
		testkit.Check(b, q.Sync())
	})
}
