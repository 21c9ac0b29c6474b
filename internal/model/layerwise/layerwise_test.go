package layerwise

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/model/oracle"
	"github.com/rgat/rgat/internal/testkit"
)

// noRoom is a reserve that leaves no memory to tables.
const noRoom = 1 << 60

// randomProblem has types of several widths, empty relations, repeated edges and seeds, and popular destinations.
func randomProblem(random *rand.Rand) (p oracle.Problem) {
	p.Layers, p.Heads, p.Classes, p.SelfConnection = 1+random.IntN(3), []int{0, 1, 3, 4}[random.IntN(4)], 3, random.IntN(2) == 0
	p.Hidden = max(p.Heads, 1) * (1 + random.IntN(5))
	for i := range 1 + random.IntN(3) {
		t := graph.NodeType{Name: fmt.Sprint("type", i), Count: 1 + random.IntN(80), Width: []int{5, 16}[random.IntN(2)]}
		t.Sparse = random.IntN(3) == 0
		p.Schema.Types, p.Features = append(p.Schema.Types, t), append(p.Features, normals(random, t.Count*t.Width, 1))
	}
	types := p.Schema.Types
	for r := range 1 + random.IntN(4) {
		relation := graph.Relation{Name: fmt.Sprint("relation", r), Src: random.IntN(len(types)), Dst: random.IntN(len(types))}
		edges := make([]oracle.Edge, []int{0, 10, 90}[random.IntN(3)])
		for i := range edges {
			edges[i] = oracle.Edge{Src: random.IntN(types[relation.Src].Count), Dst: random.IntN(types[relation.Dst].Count)}
			edges[i].Dst *= min(1, random.IntN(4))
		}
		p.Schema.Relations, p.Edges, p.Target = append(p.Schema.Relations, relation), append(p.Edges, edges), relation.Dst
	}
	for range []int{1, 5, 100}[random.IntN(3)] {
		p.Seeds, p.Labels = append(p.Seeds, random.IntN(types[p.Target].Count)), append(p.Labels, 0)
	}
	return p
}

func normals(random *rand.Rand, count int, spread float64) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = float64(float32(spread * random.NormFloat64()))
	}
	return values
}

func converted[To, From int | int32 | float32 | float64](values []From) (out []To) {
	for _, value := range values {
		out = append(out, To(value))
	}
	return out
}

// bench is a problem on a device, with random weights.
type bench struct {
	Options
	seeds []int32
	// copies makes Gather copy the features, as it does those on a disk.
	copies bool
	close  func()
}

func newBench(d device.Device, p *oracle.Problem, random *rand.Rand, scratch string) *bench {
	q := testkit.Must(d.NewQueue())
	config := model.Config{
		Schema: p.Schema, Target: p.Target, Classes: p.Classes, Hidden: p.Hidden, Layers: p.Layers,
		Kind: map[bool]*model.Kind{true: model.RGAT, false: model.RSAGE}[p.Heads > 0], Heads: p.Heads, SelfConnection: p.SelfConnection,
	}
	m, memory := testkit.Must(model.New(d, q, config)), device.NewArena(d, q, device.Local)
	b := &bench{seeds: converted[int32](p.Seeds), close: func() { m.Close(); memory.Close(); q.Close() }}
	b.Options = Options{Model: m, Device: d, Queue: q, ScratchDir: scratch}
	p.Parameters = map[string][]float64{}
	named := m.Named(make([]float32, m.Len))
	for _, tensor := range m.Tensors {
		p.Parameters[tensor.Name] = normals(random, tensor.Len(), 0.4)
		copy(named[tensor.Name].Values, converted[float32](p.Parameters[tensor.Name]))
	}
	b.Weights = testkit.Must(m.Flat(named))
	q.Fail(m.SetWeights(b.Weights))

	for r, relation := range p.Schema.Relations {
		lists, edges := make([][]int32, p.Schema.Types[relation.Dst].Count), graph.CSC{Offsets: []int64{0}}
		for _, edge := range p.Edges[r] {
			lists[edge.Dst] = append(lists[edge.Dst], int32(edge.Src))
		}
		for _, list := range lists {
			edges.Sources = append(edges.Sources, list...)
			edges.Offsets = append(edges.Offsets, int64(len(edges.Sources)))
		}
		b.Edges = append(b.Edges, edges)
	}
	var tables []device.Matrix
	for t, nodeType := range p.Schema.Types {
		tables = append(tables, memory.Alloc(4*len(p.Features[t])).Matrix(dtype.Float32, nodeType.Count, nodeType.Width))
		q.Fail(device.Upload(d, q, tables[t].Buffer(), converted[float32](p.Features[t])))
	}
	b.Gather = func(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) error {
		for t, table := range tables {
			rows[t] = table.Take(nodes[t].IDs)
			if p.Schema.Types[t].Sparse && d.Info().ReadsSparse {
				rows[t] = asSparse(p.Features[t], table.Cols).Take(nodes[t].IDs, table.Cols)
			} else if b.copies {
				rows[t] = arena.Matrix(dtype.Float32, nodes[t].IDs.Len, table.Cols)
				q.Copy(rows[t], table.Take(nodes[t].IDs))
			}
		}
		return nil
	}
	return b
}

// asSparse stores every value as an entry.
func asSparse(values []float64, width int) *device.SparseRows {
	s := &device.SparseRows{Dense: device.Matrix{Type: dtype.Float32}, Offsets: []int64{0}, Values: converted[float32](values)}
	for i := range values {
		if s.Columns = append(s.Columns, int32(i%width)); i%width == width-1 {
			s.Offsets = append(s.Offsets, int64(i+1))
		}
	}
	return s
}

func (b *bench) logits(limits limits) []float32 {
	embeddings := testkit.Must(embedWithin(context.Background(), b.Options, b.seeds, limits))
	defer embeddings.Close()
	return slices.Clone(testkit.Must(embeddings.download(b.Model.Classify(testkit.Must(embeddings.Of(b.seeds))))))
}

func requireClose(t testkit.Failer, got []float32, want []float64, tolerance float64) {
	t.Helper()
	scale := 1 + max(slices.Max(want), -slices.Min(want))
	for i := range want {
		if !(math.Abs(float64(got[i])-want[i]) <= tolerance*scale) {
			t.Fatal(fmt.Sprintf("logit %d is %v, want %v", i, got[i], want[i]))
		}
	}
}

// checkAgainstTheOracle cuts a small problem into many tiles and hubs, with its rows in memory and then on disk.
func checkAgainstTheOracle(t testkit.Failer, d device.Device, seed uint64, scratch string, tolerance float64) {
	random := rand.New(rand.NewPCG(seed, 0))
	p := randomProblem(random)
	b := newBench(d, &p, random, scratch)
	defer b.close()
	limits := limits{tileRows: []int{16, 64, 4096}[random.IntN(3)], hubEdges: []int{2, 10, 100}[random.IntN(3)]}
	inMemory := b.logits(limits)
	requireClose(t, inMemory, testkit.Must(oracle.Solve(p)).Logits, tolerance)

	b.copies, limits.reserve = true, noRoom
	if onDisk := b.logits(limits); !slices.Equal(onDisk, inMemory) {
		t.Fatal("the logits are", onDisk, "from disk, and", inMemory, "from memory")
	}
	if left := testkit.Must(os.ReadDir(scratch)); len(left) > 0 {
		t.Fatal("files are left:", left)
	}
}

func TestLogitsEqualTheOraclesWhereverTheRowsAre(t *testing.T) {
	scratch := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		checkAgainstTheOracle(t, cpu.New(1), rapid.Uint64().Draw(t, "problem"), scratch, 2e-5)
	})
}

// Repeating every edge equally often changes no weighted mean, so the oracle knows the answer for a hub too.
func TestAHubOfMillionsOfEdgesLosesNoPrecision(t *testing.T) {
	const sources, repeats = 40, 50_000
	random := rand.New(rand.NewPCG(1, 0))
	p := oracle.Problem{
		Schema:   graph.Schema{Types: []graph.NodeType{{Count: sources, Width: 8}}, Relations: []graph.Relation{{}}},
		Features: [][]float64{normals(random, sources*8, 1)}, Edges: make([][]oracle.Edge, 1),
		Layers: 1, Hidden: 8, Heads: 2, Classes: 5, Seeds: []int{0}, Labels: []int{0},
	}
	many := graph.CSC{Offsets: []int64{0, sources * repeats}}
	for source := range sources {
		p.Edges[0] = append(p.Edges[0], oracle.Edge{Src: source})
		many.Sources = append(many.Sources, slices.Repeat([]int32{int32(source)}, repeats)...)
	}
	b := newBench(cpu.New(1), &p, random, "")
	defer b.close()
	b.Edges[0] = many
	requireClose(t, b.logits(defaultLimits(b.Options)), testkit.Must(oracle.Solve(p)).Logits, 1e-5)
}

func TestEmbedStopsForACancelledContextAndForAFolderThatIsMissing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	p := randomProblem(random)
	b := newBench(cpu.New(1), &p, random, t.TempDir()+"/missing")
	defer b.close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Embed(ctx, b.Options, b.seeds); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled context: %v", err)
	}
	_, err := embedWithin(t.Context(), b.Options, b.seeds, limits{tileRows: 64, hubEdges: 4, reserve: noRoom})
	if !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("a missing folder: %v", err)
	}
}

func TestFeaturesAreGatheredOnceForEachTile(t *testing.T) {
	const leaves = 40
	random, p := rand.New(rand.NewPCG(1, 2)), oracle.Problem{Seeds: []int{0, 1}, Labels: []int{0, 0}}
	p.Layers, p.Hidden, p.Classes = 2, 4, 3
	for i := range leaves + 1 {
		p.Schema.Types = append(p.Schema.Types, graph.NodeType{Name: fmt.Sprint("type", i), Count: 2, Width: 5})
		p.Schema.Relations = append(p.Schema.Relations, graph.Relation{Name: "to", Src: i}, graph.Relation{Name: "from", Dst: i})
		p.Features, p.Edges = append(p.Features, normals(random, 10, 1)), append(p.Edges, []oracle.Edge{{}}, []oracle.Edge{{}})
	}
	b := newBench(cpu.New(1), &p, random, t.TempDir())
	defer b.close()
	gather, calls := b.Gather, 0
	b.Gather = func(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) error {
		calls++
		return gather(rows, nodes, arena)
	}
	testkit.Must(Embed(t.Context(), b.Options, b.seeds)).Close()
	if calls > leaves+2 {
		t.Errorf("%d types took %d calls", leaves+1, calls)
	}
}
