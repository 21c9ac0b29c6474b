package cpu_test

import (
	"math/rand/v2"
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/testkit"
)

// BenchmarkFirstLayer times one relation of the benchmark's first layer, whose rows lie all over a table that no cache holds.
func BenchmarkFirstLayer(b *testing.B) {
	const tableRows, in, hidden, heads, dsts, fanOut = 1 << 17, 1024, 512, 4, 8192, 5
	random, host := rand.New(rand.NewPCG(1, 2)), cpu.New(0)
	queue := testkit.Must(host.NewQueue())
	arena := device.NewArena(host, queue, device.Local)
	defer arena.Close()
	matrix := func(t dtype.Type, rows, cols int) device.Matrix {
		m, some := arena.Matrix(t, rows, cols), make([]float32, 61*cols)
		for i := range some {
			some[i] = float32(random.NormFloat64()) / 8
		}
		for top := 0; top < rows; top += 61 {
			part := m.Slice(top, min(rows, top+61))
			queue.Copy(part, device.HostBuffer(some).Matrix(dtype.Float32, part.Rows, cols))
		}
		return m
	}
	ints := func(n int, value func(i int) int) device.Ints {
		list := arena.Alloc(4 * n)
		for i := range n {
			hostmem.As[int32](list.Bytes())[i] = int32(value(i))
		}
		return list.Ints()
	}
	edges := 0
	offsets := ints(dsts+1, func(i int) int {
		edges += min(i, 1) * min(fanOut, 1+random.IntN(fanOut+1))
		return edges
	})
	table, anyRow := matrix(dtype.Float32, tableRows, in), func(int) int { return random.IntN(tableRows) }
	a := device.Attention{
		Block: device.Block{Offsets: offsets, Src: ints(edges, func(i int) int { return i })}, To: dsts, Heads: heads, Shared: true,
		Values: table.Take(ints(edges, anyRow)), Queries: table.Take(ints(dsts, anyRow)),
		SrcVectors: matrix(dtype.Float32, heads, in), DstVectors: matrix(dtype.Float32, heads, in),
		Out: matrix(dtype.Float32, dsts, hidden), Saved: matrix(dtype.Float32, edges, heads),
	}
	weights, dWeights, dVectors := matrix(dtype.Float32, hidden, in), matrix(dtype.Float32, hidden, in), matrix(dtype.Float32, heads, in)

	for _, precision := range cpu.Precisions {
		d := testkit.Must(cpu.Open(precision, 0))
		q, compute := testkit.Must(d.NewQueue()), d.Info().Compute
		dOut, quantizer := matrix(compute, dsts, hidden), q.Capabilities().Quantizer
		if quantizer != nil {
			quantizer.Quantize(weights.Buffer())
		}
		product := func(p device.Product) float64 {
			q.MatMul(p)
			return p.FLOP()
		}
		measure := func(name string, work func() (flop float64)) {
			b.Run(precision+"/"+name, func(b *testing.B) {
				flop := 0.0
				work()
				for b.Loop() {
					flop += work()
				}
				b.ReportMetric(flop/b.Elapsed().Seconds()/1e9, "GFLOP/s")
			})
		}
		measure("sums", func() float64 { return q.(device.Fuser).AttendAndProject(a, weights) })
		projected := matrix(compute, dsts, hidden)
		measure("rows", func() float64 { return product(device.Product{C: projected, A: a.Queries, B: weights, TransB: true}) })
		if quantizer != nil {
			continue
		}
		measure("sums_backward", func() float64 {
			d := device.AttentionGradient{Out: dOut, SrcVectors: dVectors, DstVectors: dVectors}
			return q.(device.Fuser).AttendAndProjectBackward(a, weights, d, dWeights)
		})
		measure("rows_backward", func() float64 {
			return product(device.Product{C: dWeights, A: dOut, B: a.Queries, TransA: true, Add: true})
		})
	}
}
