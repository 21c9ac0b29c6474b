// Package cpu is the device made of the host's cores. Its queues do their work before they return.
// Work is cut so that every sum is taken in the same order for any number of threads.
package cpu

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/device"
)

type processor struct {
	threads int
	kernels *simd.Kernels
	name    string
	compute dtype.Type
	// quantizes makes its queues Quantizers.
	quantizes bool
}

// New returns the CPU with its best instructions, in float32; 0 threads means every core.
func New(threads int) device.Device { return newProcessor(threads, simd.Best) }

// Precisions are the names that Open takes. The last is for inference only.
var Precisions = []string{"fp32", "bf16", "int8"}

// Open returns the CPU in one of Precisions.
func Open(precision string, threads int) (device.Device, error) {
	if simd.ErrKernels != nil {
		return nil, simd.ErrKernels
	}
	return OpenWith(simd.Best, precision, threads)
}

// OpenWith is Open with one of simd.Sets.
func OpenWith(kernels *simd.Kernels, precision string, threads int) (device.Device, error) {
	if !slices.Contains(Precisions, precision) {
		return nil, fmt.Errorf("the CPU has no precision %q", precision)
	}
	p := newProcessor(threads, kernels)
	if precision == "bf16" {
		p.compute = dtype.BFloat16
	}
	p.quantizes = precision == "int8"
	return p, nil
}

// Kernels returns the name that RGAT_KERNELS has for the kernels in use, and those of all that this processor runs.
func Kernels() (inUse string, available []string) {
	for _, set := range simd.Sets {
		available = append(available, set.Name())
	}
	return simd.Best.Name(), available
}

// WeightBits is the size of a weight in the precision int8: 8, or 7 with AVX2 alone.
func WeightBits() int { return simd.Best.WeightBits() }

// HasBFloat16 tells whether the processor multiplies in bfloat16 itself. Others imitate it, bit for bit.
func HasBFloat16() bool { return simd.Best.HasBFloat16() }

// BFloat16IsFaster tells whether bfloat16 is known to be faster than float32 on this processor. It times nothing.
func BFloat16IsFaster() bool { return simd.Best.PairsAreFaster() }

func newProcessor(threads int, kernels *simd.Kernels) *processor {
	return &processor{threads: parallel.Threads(threads), kernels: kernels, name: fmt.Sprintf("cpu (%v)", kernels), compute: dtype.Float32}
}

func (p *processor) Info() device.Info {
	return device.Info{Name: p.name, Compute: p.compute, Traits: Traits}
}

// Traits are those of every CPU device.
var Traits = device.Traits{SharesHostMemory: true, Synchronous: true, ReadsSparse: true, ReadsPackedRows: true, SavedIsOptional: true}

func (p *processor) Alloc(_ device.Memory, bytes int) (device.Buffer, error) {
	memory, err := hostmem.Alloc(bytes)
	return device.HostBuffer(memory), err
}

func (p *processor) Free(b device.Buffer) { hostmem.Free(b.Bytes()) }

func (p *processor) Available() (int, error) { return hostmem.Available(), nil }

// tileBytes bounds the sums of a backward pass that is not fused. Smaller tiles pack the weights and
// wait for all threads more often.
const tileBytes = 24 << 20

// Plan counts multiplications.
func (p *processor) Plan(c device.Convolution) device.Plan {
	heads := max(c.Heads, 1)
	plan := device.Plan{Tile: max(1, tileBytes/(4*heads*c.In)/depthBlock) * depthBlock}
	if p.quantizes && isWorthQuantizing(c.In, c.Out) {
		// The two orders round differently, and a node's answer must not depend on the rest of its batch.
		plan.AggregateFirst = isWorthQuantizing(c.In, c.Out/heads) && !c.FewSources
		return plan
	}
	// Sums are scored, built and built again from rows in memory, at a fraction of a product's rate.
	const edgeCost = 4
	projectFirst, aggregateFirst, passes := 1, 1, 1
	if c.Backward {
		projectFirst, aggregateFirst, passes = 2, 2, 2
		if c.InputGradient {
			projectFirst, passes = 3, 3
		}
		if c.InputGradient || c.Heads > 0 {
			aggregateFirst = 3
		}
	}
	projectFirst = projectFirst*c.Sources*c.In*c.Out + passes*edgeCost*c.Edges*c.Out
	aggregateFirst = aggregateFirst*c.Dsts*c.In*c.Out + passes*edgeCost*c.Edges*heads*c.In
	// Projected sources get their gradients from lists of the edges by source. Beyond the cache, those cost more than narrow rows do.
	const listCost, cachedEdges, narrowOutput = 1024, 4096, 32
	if c.Backward && !c.InputGradient && c.Edges > cachedEdges && c.Out <= narrowOutput {
		projectFirst += listCost * c.Edges
	}
	plan.AggregateFirst = aggregateFirst < projectFirst
	return plan
}

func (p *processor) NewQueue() (device.Queue, error) {
	workers := slices.Repeat([]worker{{kernels: p.kernels, pairs: p.compute == dtype.BFloat16}}, p.threads)
	s := &shared{processor: *p, team: parallel.NewTeam(p.threads), workers: workers}
	return &queue{shared: s, owner: &s.team.Worker}, nil
}

func (p *processor) Close() error { return nil }

// shared is what a queue has in common with its branches.
type shared struct {
	processor
	team    *parallel.Team
	workers []worker
	err     atomic.Pointer[error]

	quantized, kept packedWeights
	branches        parallel.Pool[queue]
	spareSums       parallel.Pool[partialSum]
}

type queue struct {
	*shared
	// owner is the worker that gives the queue its work.
	owner *parallel.Worker
	// turns are those that a branch has taken, and not yet waited for.
	turns []turn

	// Scratch that all of an operation's workers share.
	partials, scoreGradients, packedValues, unroundedC []float32
	packed                                             packed
	sums                                               parallel.Merger[partialSum]
	bounds                                             []int
	bySource                                           sourceLists
	sparse                                             sparseScratch
}

// worker is one thread's scratch.
type worker struct {
	kernels *simd.Kernels
	// pairs says that products multiply pairs of bfloat16s.
	pairs bool

	roundedA, unroundedC, unrounded, ownScores, scores []float32
	strips                                             strips
	packedA, packedB, sums, dSums                      []float32
	scoreGradients, penalised                          []float32
	contested, slots                                   []int32
	touched                                            rowList
	terms                                              terms
	window                                             window
	decoded, weights                                   []float32
	streamed                                           []*byte
	byColumn                                           entryLists
	sparseRows, sourceRows                             []*float32
	noise                                              []uint16
}

func (q *queue) Transfer(dst, src device.Buffer) {
	if dst.Ptr == src.Ptr {
		return // see Arena.Staging
	}
	q.ranges(dst.Size, 1<<20, func(_ *worker, from, to int) { copy(dst.Bytes()[from:to], src.Bytes()[from:to]) })
}

// Zero takes a large buffer in long pieces, so that threads do not fault on the same huge page.
func (q *queue) Zero(b device.Buffer) {
	q.ranges(b.Size, max(q.taskSize(b.Size, 1<<16, 1<<20), b.Size/(8*q.threads)), func(_ *worker, from, to int) { clear(b.Bytes()[from:to]) })
}

type happened struct{ err error }

func (h happened) Wait() error { return h.err }

func (q *queue) Mark() device.Event { return happened{q.Sync()} }

func (q *queue) After(e device.Event) { q.Fail(e.Wait()) }

func (q *queue) Sync() error {
	if q.failed() {
		return *q.err.Load()
	}
	return nil
}

func (q *queue) failed() bool { return q.err.Load() != nil }

func (q *queue) Fail(err error) {
	if err != nil {
		q.err.CompareAndSwap(nil, new(err))
	}
}

func (q *queue) Close() error { return nil }

// sized returns scratch of n elements, of undefined content.
func sized[T any](scratch *[]T, n int) []T {
	if cap(*scratch) < n {
		*scratch = make([]T, n+n/4)
	}
	return (*scratch)[:n]
}
