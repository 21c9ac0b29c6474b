package sample

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/testkit"
)

const datedNodes, aDay = 6, 24 * 3600 * 1_000_000

var datedSchema = graph.Schema{
	Types:     []graph.NodeType{{Count: datedNodes}, {Count: datedNodes}},
	Relations: []graph.Relation{{Src: 0, Dst: 0}, {Src: 0, Dst: 1}, {Src: 1, Dst: 0}},
}

type datedEdge struct {
	relation int
	src, dst int32
	time     int64
}

var (
	someTime = rapid.SampledFrom([]int64{graph.NoTime, -aDay, 0, aDay, 2 * aDay, 9 * aDay})
	someNode = rapid.Int32Range(0, datedNodes-1)
)

func someEdges(times *rapid.Generator[int64]) *rapid.Generator[[]datedEdge] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) datedEdge {
		return datedEdge{rapid.IntRange(0, 2).Draw(t, "relation"), someNode.Draw(t, "src"), someNode.Draw(t, "dst"), times.Draw(t, "time")}
	}), 10, 70)
}

// into lists a node's edges of one relation, oldest first.
func into(edges []datedEdge, relation int, dst int32) []datedEdge {
	edges = slices.DeleteFunc(slices.Clone(edges), func(e datedEdge) bool { return e.relation != relation || e.dst != dst })
	slices.SortFunc(edges, func(a, b datedEdge) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.src, b.src)) })
	return edges
}

// sampledTree writes out all that the first seed's result depends on.
func sampledTree(edges []datedEdge, seedTimes []int64, seeds []int32, fanOut []int) string {
	timeline := &graph.Timeline{SeedTimes: seedTimes, Relations: make([]graph.DatedEdges, len(datedSchema.Relations))}
	for r := range timeline.Relations {
		lists := &timeline.Relations[r]
		lists.Offsets = []int64{0}
		for dst := range int32(datedNodes) {
			for _, e := range into(edges, r, dst) {
				lists.Sources, lists.Times = append(lists.Sources, e.src), append(lists.Times, e.time)
			}
			lists.Offsets = append(lists.Offsets, int64(len(lists.Sources)))
		}
	}
	d := cpu.New(1)
	q := testkit.Must(d.NewQueue())
	sampler, arena := NewAheadByTime(d, q, device.Sampling{Schema: datedSchema, FanOut: fanOut}, timeline, true, 2), device.NewArena(d, q, device.Local)
	defer arena.Close()
	defer sampler.Close()
	s := make([]device.Subgraph, 1)
	if err := sampler.Sample([]device.Request{{Seeds: seeds, Key: philox.Key(7)}}, s, arena); err != nil {
		panic(err)
	}
	var tree func(t int, row int32) string
	tree = func(t int, row int32) string {
		nodes, width := s[0].Nodes[t], graph.Derived{Counts: true, Ages: true}.Columns(datedSchema, t)
		text := fmt.Sprint(nodes.IDs.Values()[row], hostmem.As[float32](nodes.Derived.Buffer().Bytes())[int(row)*width:][:width])
		for r, b := range s[0].Blocks {
			if at := slices.Index(b.Dsts.Values(), row); at >= 0 && datedSchema.Relations[r].Dst == t {
				for _, source := range b.Src.Values()[b.Offsets.Values()[at]:b.Offsets.Values()[at+1]] {
					text += fmt.Sprintf("(%d: %s)", r, tree(datedSchema.Relations[r].Src, b.Sources.Values()[source]))
				}
			}
		}
		return text
	}
	return tree(0, 0)
}

// mostRecentTree is what sampledTree should give where nothing is left to chance.
func mostRecentTree(edges []datedEdge, t int, id int32, time, seedTime int64, fanOut []int) string {
	var derived []float32
	var below string
	for r, relation := range datedSchema.Relations {
		if relation.Dst != t {
			continue
		}
		earlier := slices.DeleteFunc(into(edges, r, id), func(e datedEdge) bool { return e.time != graph.NoTime && e.time >= seedTime })
		derived = append(derived, graph.CountFeature(int64(len(earlier))))
		for i, e := range earlier {
			if len(fanOut) > 0 && (fanOut[0] < 0 || i >= len(earlier)-fanOut[0]) {
				below += fmt.Sprintf("(%d: %s)", r, mostRecentTree(edges, relation.Src, e.src, e.time, seedTime, fanOut[1:]))
			}
		}
	}
	age := make([]float32, graph.AgeColumns)
	graph.AgeFeatures(age, time, seedTime)
	return fmt.Sprint(id, append(derived, age...)) + below
}

func TestASeedGetsItsMostRecentEarlierEdgesAtEveryHop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fanOut, times := rapid.SliceOfN(rapid.IntRange(-1, 3), 1, 3).Draw(t, "fan-out"), someTime
		if slices.Max(fanOut) > 0 {
			times = times.Filter(func(time int64) bool { return time != graph.NoTime })
		}
		edges, seedTimes := someEdges(times).Draw(t, "edges"), rapid.SliceOfN(someTime, datedNodes, datedNodes).Draw(t, "seeds' times")
		seeds := rapid.SliceOfN(someNode, 1, 6).Draw(t, "seeds")
		time := seedTimes[seeds[0]]
		if got, want := sampledTree(edges, seedTimes, seeds, fanOut), mostRecentTree(edges, 0, seeds[0], time, time, fanOut); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	})
}

func TestNeitherLaterEdgesNorOtherSeedsChangeWhatASeedSees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fanOut, edges := rapid.SliceOfN(rapid.IntRange(1, 3), 1, 3).Draw(t, "fan-out"), someEdges(someTime).Draw(t, "edges")
		seedTimes, seeds := rapid.SliceOfN(someTime, datedNodes, datedNodes).Draw(t, "seeds' times"), rapid.SliceOfN(someNode, 1, 6).Draw(t, "seeds")
		isLater := func(time int64) bool { return time != graph.NoTime && time >= seedTimes[seeds[0]] }
		past := slices.DeleteFunc(slices.Clone(edges), func(e datedEdge) bool { return isLater(e.time) })
		if got, want := sampledTree(edges, seedTimes, seeds, fanOut), sampledTree(past, seedTimes, seeds[:1], fanOut); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	})
}

func TestEdgesWithoutATimeFillTheRestOfTheFanOut(t *testing.T) {
	edges := []datedEdge{{2, 5, 0, 0}}
	for src := range int32(5) {
		edges = append(edges, datedEdge{2, src, 0, graph.NoTime})
	}
	tree := sampledTree(edges, []int64{aDay}, []int32{0}, []int{3})
	if neighbours := regexp.MustCompile(`\(2: (\d)`).FindAllStringSubmatch(tree, -1); len(neighbours) != 3 ||
		neighbours[0][1] == neighbours[1][1] || neighbours[2][1] != "5" {
		t.Error(tree)
	}
}
