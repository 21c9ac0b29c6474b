//go:build gpu

package cuda

import (
	"testing"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/testkit"
)

// checkScratch lets a planned figure be a little low, as the queue's arena is given slack on top of it.
func checkScratch(t *testing.T, q *Queue, planned int) {
	t.Helper()
	testkit.Check(t, q.Sync())
	if taken := q.scratch.Need(); planned < taken*95/100 || planned > taken*115/100 {
		t.Errorf("%d bytes of scratch are planned, and %d taken", planned, taken)
	}
}

func TestTheSamplersScratchIsAsPlanned(t *testing.T) {
	const nodes, degree, seeds = 50_000, 4, 300
	offsets, sources := make([]int64, nodes+1), make([]int32, nodes*degree)
	for edge := range sources {
		sources[edge], offsets[edge/degree+1] = int32(edge*7919%nodes), int64(edge+1)
	}
	for _, fanOut := range [][]int{{3, 10}, {-1, 2, 2}} {
		q := queueForTest(t, openForTest(t, 0, "bf16"))
		sampling := device.Sampling{Schema: graph.Schema{Types: []graph.NodeType{{Count: nodes}}, Relations: []graph.Relation{{}}}, FanOut: fanOut}
		lists := device.Adjacency{Offsets: device.Shards{onDevice(t, q, offsets...)}, Sources: device.Shards{onDevice(t, q, sources...)}}
		sampler, batch := testkit.Must(q.NewSampler(sampling, []device.Adjacency{lists})), make([]device.Subgraph, 1)
		testkit.Check(t, sampler.Sample([]device.Request{{Seeds: sources[:seeds], Key: 1}}, batch, device.NewArena(q.device, q, device.Local)))
		checkScratch(t, q, SamplerScratch(sampling, &batch[0], false))
	}
}

func TestTheOperationsScratchIsAsPlanned(t *testing.T) {
	needEmulator(t)
	t.Setenv("EMULATED_GPU_IDLE", "1")
	t.Setenv("EMULATED_GPU_MULTIPROCESSORS", "148")
	const dsts, edges, width, heads = 200_000, 900_000, 512, 4
	d := openForTest(t, 0, "bf16")
	arena := device.NewArena(d, queueForTest(t, d), device.Local)
	rows := func(count int) device.Matrix { return arena.Matrix(dtype.Float32, count, width) }
	for name, operation := range map[string]func(*Queue) (planned int){
		"SumRows": func(q *Queue) int {
			src := rows(dsts)
			q.SumRows(rows(1), src)
			return SumRowsScratch(src)
		},
		"Merge": func(q *Queue) int {
			term := device.Term{Values: rows(1000), Rows: arena.Ints(1000)}
			m := device.Merging{Out: rows(dsts), Terms: []device.Term{term, term}}
			q.Merge(m)
			return MergeScratch(m)
		},
		"AttendBackward": func(q *Queue) int {
			block := device.Block{Dsts: arena.Ints(dsts), Offsets: arena.Ints(dsts + 1), Src: arena.Ints(edges), Sources: arena.Ints(dsts)}
			block.AllocBySource(arena)
			a := device.Attention{
				Block: block, To: dsts, Heads: heads, Shared: true, Values: rows(dsts), Queries: rows(dsts),
				SrcVectors: rows(heads), DstVectors: rows(heads), Saved: arena.Matrix(dtype.Float32, edges, heads),
			}
			gradient := device.AttentionGradient{
				Out: arena.Matrix(dtype.Float32, dsts, heads*width), Values: rows(dsts), SrcVectors: rows(heads), DstVectors: rows(heads),
			}
			q.AttendBackward(a, gradient)
			return AttendBackwardScratch(a, gradient)
		},
		"Fetch": func(q *Queue) int {
			table := rows(1)
			table.Rows = 1 << 28
			q.Fetch(rows(edges), device.Table{Pinned: table}, arena.Ints(edges))
			return FetchScratch(edges)
		},
	} {
		t.Run(name, func(t *testing.T) {
			q := queueForTest(t, d)
			checkScratch(t, q, operation(q))
		})
	}
	if WorkspaceBytes != workspaceBytes {
		t.Errorf("%d bytes are planned for cuBLAS, which is given %d", WorkspaceBytes, workspaceBytes)
	}
}
