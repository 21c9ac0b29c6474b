package dist

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/loader/sample"
	"github.com/rgat/rgat/internal/testkit"
)

func randomIDs(random *rand.Rand, count, below int) []int32 {
	ids := make([]int32, count)
	for i := range ids {
		ids[i] = random.Int32N(int32(below))
	}
	return ids
}

func TestARouteIsAStableSortByOwner(t *testing.T) {
	var r route
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{3*routeBlock + 5, 0, 7, routeBlock} {
		const machines = 5
		ids, ownership := randomIDs(random, count, 13), Deal(13, 0, machines)
		r.plan(ids, ownership, machines, 3)
		for machine := range machines {
			want := slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return int(id)%machines != machine })
			if !slices.Equal(r.to(machine), want) {
				t.Fatalf("of %d ids, machine %d gets the wrong ones", count, machine)
			}
		}
		for i, id := range ids {
			if r.ids[r.places[i]] != id {
				t.Fatalf("id %d of %d is not in its place", i, count)
			}
		}
	}
}

func TestDealingGivesEveryRowOnePlaceAndEveryMachineItsShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids, machines := rapid.IntRange(0, 5000).Draw(t, "ids"), rapid.IntRange(1, 9).Draw(t, "machines")
		all := 0
		for machine := range machines {
			dealt, row, early := Deal(ids, machine, machines), 0, 0
			for from, to := range dealt.Blocks() {
				for id := from; id < to; id, row = id+1, row+1 {
					next := Deal(ids, (machine+1)%machines, machines)
					if dealt.Owner(int32(id)) != machine || int(dealt.Row(int32(id))) != row || dealt.ID(row) != id ||
						machines > 1 && next.Row(int32(id)) >= 0 {
						t.Fatalf("machine %d disagrees about id %d in its row %d", machine, id, row)
					}
					if id < ids/2 {
						early++
					}
				}
			}
			all += row
			if share := ids / 2 / machines; early > share+share/16+1 {
				t.Fatalf("machine %d has %d of the first half, and its share is %d", machine, early, share)
			}
		}
		if all != ids {
			t.Fatalf("%d of %d ids are dealt", all, ids)
		}
	})
}

// testGraph is a random graph, and how to sample it.
type testGraph struct {
	device.Sampling
	edges []graph.CSC
}

func randomGraph(random *rand.Rand, fanOut ...int) (g testGraph) {
	for range 1 + random.IntN(3) {
		g.Schema.Types = append(g.Schema.Types, graph.NodeType{Count: 1 + random.IntN(30)})
	}
	for r := range 1 + random.IntN(4) {
		relation := graph.Relation{Src: random.IntN(len(g.Schema.Types)), Dst: min(r, random.IntN(len(g.Schema.Types)))}
		csc := graph.CSC{Offsets: []int64{0}}
		for range g.Schema.Types[relation.Dst].Count {
			csc.Sources = append(csc.Sources, randomIDs(random, random.IntN(7), g.Schema.Types[relation.Src].Count)...)
			csc.Offsets = append(csc.Offsets, int64(len(csc.Sources)))
		}
		g.Schema.Relations, g.edges = append(g.Schema.Relations, relation), append(g.edges, csc)
	}
	g.FanOut = fanOut
	return g
}

// Under scripts/emulated-gpu the GPUs sample and route.
func TestAPartitionedGraphGivesTheWholeGraphsBatches(t *testing.T) {
	cases := 100
	if gpus, _ := cuda.Count(); gpus > 0 {
		cases = 4
	}
	for seed := range cases {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		g := randomGraph(random, [][]int{{3, 1, 2}, {-1, 2}, {2, 40, 0}, {4, -1}}[seed%4]...)
		err := errors.Join(runRanks(t, 1, 2+seed%2, time.Minute, func(r testRank) error { return g.compare(r, seed) })...)
		if err != nil {
			t.Fatalf("graph %d: %v", seed, err)
		}
	}
}

func dealtExchange(r testRank, opened *undo.Stack, counts ...int) *Exchange {
	var dealt []Ownership
	for _, count := range counts {
		dealt = append(dealt, Deal(count, r.Rank(), r.Size()))
	}
	x := NewExchange(r, testkit.Must(NewOwners(dealt, r.Size(), []device.Device{r.device}, opened)), r.device, r.queue, 2)
	opened.Add(x.Close)
	return x
}

// partSampler gives a rank the edges into the nodes that are dealt to it.
func (g testGraph) partSampler(r testRank, opened *undo.Stack) device.Sampler {
	var counts []int
	for _, nodeType := range g.Schema.Types {
		counts = append(counts, nodeType.Count)
	}
	x := dealtExchange(r, opened, counts...)
	var part []graph.CSC
	var onDevice []device.Adjacency
	for relation, csc := range g.edges {
		own := graph.CSC{Offsets: []int64{0}}
		for from, to := range x.owners.ByType[g.Schema.Relations[relation].Dst].(Dealt).Blocks() {
			for id := from; id < to; id++ {
				own.Sources = append(own.Sources, csc.Sources[csc.Offsets[id]:csc.Offsets[id+1]]...)
				own.Offsets = append(own.Offsets, int64(len(own.Sources)))
			}
		}
		offsets, sources := r.arena.Alloc(8*len(own.Offsets)), r.arena.Alloc(4*len(own.Sources))
		r.queue.Fail(device.Upload(r.device, r.queue, offsets, own.Offsets))
		r.queue.Fail(device.Upload(r.device, r.queue, sources, own.Sources))
		part = append(part, own)
		onDevice = append(onDevice, device.Adjacency{Offsets: device.Shards{offsets}, Sources: device.Shards{sources}})
	}
	if maker := r.queue.Capabilities().SamplerMaker; maker != nil {
		return testkit.Must(maker.NewPartSampler(g.Sampling, onDevice, x))
	}
	return sample.New(r.device, r.queue, g.Sampling, x.Graph(g.Schema, part), 1)
}

// compare has a rank sample five batches together, and then one.
func (g testGraph) compare(r testRank, seed int) error {
	var opened undo.Stack
	defer opened.Run()
	sampler, mover := g.partSampler(r, &opened), sample.NewMover(r.device, r.queue)
	whole := sample.New(r.device, r.queue, g.Sampling, sample.Local{Edges: g.edges}, 1)
	opened.AddCloser(sampler)
	opened.AddCloser(mover)
	opened.AddCloser(whole)
	random := rand.New(rand.NewPCG(uint64(seed), uint64(1+r.Rank())))
	for _, batches := range []int{5, 1} {
		requests, got := make([]device.Request, batches), make([]device.Subgraph, batches)
		for i := range requests {
			requests[i] = device.Request{
				Seeds: randomIDs(random, random.IntN(6), g.Schema.Types[0].Count), Key: philox.Key(random.Uint64()),
			}
		}
		if err := sampler.Sample(requests, got, r.arena); err != nil {
			return err
		}
		for i, request := range requests {
			if err := mover.Download(&got[i], &got[i]); err != nil {
				return err
			}
			if got, want := describe(&got[i]), describe(testkit.Must(whole.OnHost(request.Seeds, request.Key))); got != want {
				return fmt.Errorf("rank %d has sampled %v, not %v", r.Rank(), got, want)
			}
		}
	}
	return nil
}

func describe(s *device.Subgraph) string {
	var all []any
	for list := range sample.Lists(s) {
		all = append(all, list.Values())
	}
	for _, nodes := range s.Nodes {
		all = append(all, nodes.Within)
	}
	for _, block := range s.Blocks {
		all = append(all, block.Within)
	}
	return fmt.Sprint(all)
}

func TestAQuestionForAnotherMachinesNodeIsRefused(t *testing.T) {
	err := errors.Join(runRanks(t, 1, 2, time.Minute, func(r testRank) error {
		var opened undo.Stack
		defer opened.Run()
		x := dealtExchange(r, &opened, 1000+1000*r.Rank()) // in blocks of 7, and of 15
		ids := r.arena.Ints(2)
		r.queue.Fail(device.Upload(r.device, r.queue, ids.Buffer(), []int32{7, 8}))
		_, err := x.Ask([]device.Ints{ids}, nil)
		return err
	})...)
	if !errors.Is(err, errNotOurs) {
		t.Errorf("got %v", err)
	}
}

// gatherEverywhere has each rank ask twice for so many rows of each of two tables, whose every value says where it is.
func gatherEverywhere(t *testing.T, r testRank, rows, width, asked, pieces int) (err error) {
	var opened undo.Stack
	defer opened.Run()
	widths := []int{width, 3}
	value := func(t, id, column int) float32 { return float32(id*widths[t] + column) }
	var tables []feature.Table
	for _, width := range widths {
		var stored []float32
		for from, to := range Deal(rows, r.Rank(), r.Size()).Blocks() {
			stored = append(stored, series((to-from)*width, from*width, 1)...)
		}
		tables = append(tables, feature.Table{
			Name: "paper", Chunks: []array.Array{array.Of(dtype.Float32, stored, len(stored)/width, width)},
		})
	}
	store := testkit.Must(feature.Load(t.Context(), feature.Options{Tables: tables, Devices: []device.Device{r.device}}))
	opened.AddCloser(store)
	reader := testkit.Must(store.Gatherer(r.device, r.queue))
	opened.AddCloser(reader)
	features := testkit.Must(dealtExchange(r, &opened, rows, rows).Features(store, reader, pieces))
	opened.AddCloser(features)

	random := rand.New(rand.NewPCG(uint64(r.Rank()), 0))
	for _, count := range []int{asked, min(asked, 9)} {
		ids := [][]int32{randomIDs(random, count, rows), randomIDs(random, count/2, rows)}
		nodes, gathered := make([]device.Nodes, len(ids)), make([]device.Matrix, len(ids))
		for t := range ids {
			nodes[t].IDs = r.arena.Ints(len(ids[t]))
			r.queue.Fail(device.Upload(r.device, r.queue, nodes[t].IDs.Buffer(), ids[t]))
		}
		if err := features.Gather(gathered, nodes, r.arena); err != nil {
			return err
		}
		for t := range ids {
			for _, column := range []int{0, widths[t] - 1} {
				want, got := make([]float32, len(ids[t])), r.arena.Alloc(4*len(ids[t]))
				for i, id := range ids[t] {
					want[i] = value(t, int(id), column)
				}
				r.queue.Copy(got.Matrix(dtype.Float32, len(want), 1), gathered[t].Columns(column, column+1))
				err = errors.Join(err, r.expect(got, want))
			}
		}
	}
	return err
}

func TestRowsComeFromTheirOwners(t *testing.T) {
	// Rank 0 asks for nothing, and of 2 rows rank 2 owns none.
	for rows, pieces := range map[int]int{2: 2, 100: 1, 1000: 5} {
		gather := func(r testRank) error { return gatherEverywhere(t, r, rows, 5, 40*r.Rank(), pieces) }
		testkit.Check(t, errors.Join(runRanks(t, 1, 3, time.Minute, gather)...))
	}
}

// countingRail counts the messages for rank 0 that are not empty.
type countingRail struct {
	Communicator
	messages int
}

func (c *countingRail) AllToAll(q device.Queue, receive, send []device.Buffer) error {
	for round := 0; round < len(send); round += c.Size() {
		c.messages += min(1, send[round].Size)
	}
	return c.Communicator.AllToAll(q, receive, send)
}

func TestAnotherTypeAddsAtMostOneMessageOfRows(t *testing.T) {
	const pieces, types, questions, batches = 8, 2, 2, 2
	testkit.Check(t, errors.Join(runRanks(t, 1, 2, time.Minute, func(r testRank) error {
		rail := &countingRail{Communicator: r.Communicator}
		r.Communicator = rail
		err := gatherEverywhere(t, r, 1000, 5, 200, pieces)
		if most := batches * (questions + pieces + types - 1); rail.messages > most {
			t.Errorf("rank %d sent %d messages, and %d are enough", r.Rank(), rail.messages, most)
		}
		return err
	})...))
}

func TestHundredsOfMegabytesInOneStep(t *testing.T) {
	gather := func(r testRank) error { return gatherEverywhere(t, r, 1000, 1024, 100_000, 1) }
	testkit.Check(t, errors.Join(runRanks(t, 2, 1, time.Minute, gather)...))
}

// BenchmarkRouting is a CPU's work, on one thread, for the rows of 1,024 seeds on 8 machines.
func BenchmarkRouting(b *testing.B) {
	const papers, rows, machines = 269_346_174, 1731 * 1024, 8
	own, r := Deal(papers, 0, machines), route{}
	random := rand.New(rand.NewPCG(1, 2))
	asking, asked := randomIDs(random, rows, papers), randomIDs(random, rows, papers/machines-largestBlock)
	for i, row := range asked {
		asked[i] = int32(own.ID(int(row)))
	}
	for b.Loop() {
		r.plan(asking, own, machines, 1)
		if !findRows(r.ids, asked, own, 1) {
			b.Fatal(errNotOurs)
		}
	}
}
