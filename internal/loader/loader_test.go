package loader_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/atomicfile/faulttest"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/loader/sample"
	"github.com/rgat/rgat/internal/testkit"
)

const nodes = 400

// smallGraph has one type, in which node i has i%7 edges.
func smallGraph() (device.Sampling, []graph.CSC) {
	edges := graph.CSC{Offsets: []int64{0}}
	for id := range int32(nodes) {
		for i := range id % 7 {
			edges.Sources = append(edges.Sources, (id*31+i*i*17)%nodes)
		}
		edges.Offsets = append(edges.Offsets, int64(len(edges.Sources)))
	}
	schema := graph.Schema{Types: []graph.NodeType{{Count: nodes}}, Relations: []graph.Relation{{}}}
	return device.Sampling{Schema: schema, FanOut: []int{3, 2}}, []graph.CSC{edges}
}

// watchedSampler tells of the batches of each call, and may fail it.
type watchedSampler struct {
	device.Sampler
	sampled func([]device.Subgraph) error
}

func (w watchedSampler) Sample(requests []device.Request, into []device.Subgraph, arena *device.Arena) error {
	if err := w.Sampler.Sample(requests, into, arena); err != nil || w.sampled == nil {
		return err
	}
	return w.sampled(into)
}

func label(id int32) int32 { return id % 5 }

// rig is a loader, and a second sampler that says what its batches should be.
type rig struct {
	*loader.Loader
	t      rapid.TB
	direct *sample.Sampler
}

func newRig(t rapid.TB, sampled func([]device.Subgraph) error) rig { return rigAhead(t, sampled, 1) }

func rigAhead(t rapid.TB, sampled func([]device.Subgraph) error, ahead int) rig {
	host := cpu.New(1)
	newQueue := func() device.Queue { return testkit.Must(host.NewQueue()) }
	parts := loader.Options{Device: host, SamplerQueue: newQueue(), Queue: newQueue(), Consumer: newQueue(), Label: label, Ahead: ahead}
	sampling, edges := smallGraph()
	parts.Sampler = watchedSampler{sample.NewAhead(host, parts.SamplerQueue, sampling, edges, 2), sampled}
	return rig{loader.New(parts), t, sample.New(host, parts.Consumer, sampling, sample.Local{Edges: edges}, 1)}
}

func (r rig) stream(schedule loader.Schedule, buffering loader.Buffering) *loader.Stream {
	stream, err := r.Stream(schedule, buffering)
	if err != nil {
		r.t.Fatal(err)
	}
	return stream
}

func flatten(s *device.Subgraph) (values []int32) {
	for list := range sample.Lists(s) {
		values = append(append(values, int32(list.Len)), list.Values()...)
	}
	for hop, extent := range s.Blocks[0].Within {
		values = append(values, int32(s.Nodes[0].Within[hop]), int32(extent.Dsts), int32(extent.Edges), int32(extent.Sources))
	}
	return values
}

// check loops over batches from to end, stops after the one before stop, and calls during after each.
func (r rig) check(stream *loader.Stream, from, stop, end int, during func(index int)) {
	next := from
	for batch, err := range stream.Batches(from, end) {
		if err != nil {
			r.t.Fatal(err)
		}
		testkit.Check(r.t, r.AwaitLaunches())
		seeds, global := stream.Slice(next, nil)
		want, _ := r.direct.OnHost(seeds, stream.Key(next))
		labelled := slices.EqualFunc(batch.Labels.Values(), seeds, func(class, id int32) bool { return class == label(id) })
		if batch.Index != next || batch.Global != global || !labelled || !slices.Equal(batch.Seeds, seeds) ||
			!slices.Equal(flatten(&batch.Subgraph), flatten(want)) {
			r.t.Fatalf("batch %d came in place of %d, or is not what the sampler gives for it", batch.Index, next)
		}
		during(next)
		if next++; next == stop {
			break
		}
	}
	if next != stop {
		r.t.Fatalf("the batches ended before %d, not %d", next, stop)
	}
}

func TestNoBufferChangesOverwritesOrDropsABatch(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		r := rigAhead(t, nil, rapid.IntRange(1, 3).Draw(t, "ahead"))
		defer r.Close()
		buffering := loader.Buffering{
			Batches: rapid.IntRange(0, 12).Draw(t, "batches a call"), Folder: rapid.SampledFrom([]string{"", folder}).Draw(t, "folder"),
			Bytes: rapid.SampledFrom([]int64{0, 1, 2000}).Draw(t, "bytes"),
			Room:  rapid.SampledFrom([]int{0, 1500, 1 << 20}).Draw(t, "room"),
		}
		schedule := loader.Schedule{
			Seeds: someSeeds(rapid.IntRange(1, 100).Draw(t, "seeds")), BatchSize: rapid.IntRange(1, 16).Draw(t, "batch size"), World: 3,
		}
		validation := r.stream(schedule, buffering)
		schedule.Training = true
		training := r.stream(schedule, buffering)
		if every := rapid.IntRange(0, 7).Draw(t, "pauses"); every > 0 {
			training.PausesAfter = func(index int) bool { return index%every == 0 }
		}
		// A loop may start anywhere, stop early, and have another run inside it. The batches ahead must not touch the one in use.
		for range 2 {
			from, taken := rapid.IntRange(0, 9).Draw(t, "from"), rapid.IntRange(1, 25).Draw(t, "taken")
			untaken := rapid.IntRange(0, 4).Draw(t, "untaken")
			r.check(training, from, from+taken, from+taken+untaken, func(index int) {
				switch index % 7 {
				case 0:
					r.check(validation, 0, validation.PerEpoch(), validation.PerEpoch(), func(int) {})
				case 3:
					r.check(training, 40, 42, 42, func(int) {})
				}
			})
		}
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Fatalf("a kill now would leave %v", left)
		}
	})
}

func TestALoopThatKnowsItsPausesLoadsNoBatchTwice(t *testing.T) {
	sampled := 0
	r := rigAhead(t, func(round []device.Subgraph) error {
		sampled += len(round)
		return nil
	}, 2)
	defer r.Close()
	schedule := loader.Schedule{Seeds: someSeeds(100), BatchSize: 5, World: 1}
	outer, inner := r.stream(schedule, loader.Buffering{}), r.stream(schedule, loader.Buffering{})
	outer.PausesAfter = func(index int) bool { return index%5 == 1 }
	r.check(outer, 0, 20, 20, func(index int) {
		if outer.PausesAfter(index) {
			r.check(inner, 0, 3, 3, func(int) {})
		}
	})
	if want := 20 + 4*3; sampled != want {
		t.Errorf("%d batches were sampled, want %d", sampled, want)
	}
}

func TestACallFillsItsChannelAndNoMore(t *testing.T) {
	const channelBytes, batches = 8000, 40
	for _, folder := range []string{"", t.TempDir()} {
		var calls []int
		held := 0
		r := newRig(t, func(round []device.Subgraph) error {
			for i := range round {
				held += sample.Bytes(&round[i])
			}
			return nil
		})
		endOfCall := func(count int) (int, error) {
			if count == 0 {
				calls, held = append(calls, held), 0
			}
			return count, nil
		}
		schedule := loader.Schedule{Seeds: someSeeds(100), BatchSize: 10, World: 1, Training: true}
		stream := r.stream(schedule, loader.Buffering{
			Batches: batches, Bytes: channelBytes, Folder: folder, Room: 1 << 20, Least: endOfCall,
		})
		r.check(stream, 0, batches, batches, func(int) {})
		if err := r.Close(); err != nil || len(calls) < 2 || slices.Max(calls) > channelBytes || slices.Min(calls) < channelBytes/2 {
			t.Errorf("the calls held %v bytes of %d (%v)", calls, channelBytes, err)
		}
	}
}

// The first round learns a batch's size.
func TestABufferSamplesTogetherWhatItsRoomAllows(t *testing.T) {
	for room, want := range map[int][]int{1 << 20: {1, 7, 8, 4}, 0: slices.Repeat([]int{1}, 20)} {
		var rounds []int
		r := newRig(t, func(round []device.Subgraph) error {
			rounds = append(rounds, len(round))
			return nil
		})
		stream := r.stream(loader.Schedule{Seeds: someSeeds(100), BatchSize: 5, World: 1}, loader.Buffering{Batches: 8, Room: room})
		r.check(stream, 0, 20, 20, func(int) {})
		if err := r.Close(); err != nil || !slices.Equal(rounds, want) {
			t.Errorf("with a room of %d bytes the rounds have %v batches, not %v (%v)", room, rounds, want, err)
		}
	}
}

func TestASamplersErrorEndsTheLoop(t *testing.T) {
	failure := errors.New("a node is lost")
	for batchesACall, wantBatches := range map[int]int{0: 5, 4: 4} {
		sampled := 0
		r := newRig(t, func(round []device.Subgraph) error {
			sampled += len(round)
			if sampled > 5 {
				return failure
			}
			return nil
		})
		var results []error
		schedule := loader.Schedule{Seeds: someSeeds(100), BatchSize: 4, World: 1}
		for _, err := range r.stream(schedule, loader.Buffering{Batches: batchesACall}).Batches(0, 20) {
			results = append(results, err)
		}
		if err := r.Close(); err != nil || !slices.Equal(results, append(make([]error, wantBatches), failure)) {
			t.Errorf("with %d batches a call, the loop got %v (%v)", batchesACall, results, err)
		}
	}
}

func TestABufferOnAFailingDiskEndsTheLoop(t *testing.T) {
	folder := t.TempDir()
	faulttest.Sweep(t, folder, func() error {
		r := newRig(t, nil)
		defer r.Close()
		schedule := loader.Schedule{Seeds: someSeeds(100), BatchSize: 4, World: 1}
		for _, err := range r.stream(schedule, loader.Buffering{Batches: 2, Folder: folder}).Batches(0, 4) {
			if err != nil {
				return err
			}
		}
		return nil
	}, nil)
}

func TestAMissingBufferFolderIsNamed(t *testing.T) {
	r, folder := newRig(t, nil), filepath.Join(t.TempDir(), "absent")
	defer r.Close()
	_, err := r.Stream(loader.Schedule{}, loader.Buffering{Batches: 1, Folder: folder})
	if err == nil || !strings.Contains(err.Error(), folder) || !strings.Contains(err.Error(), "--sample_buffer_dir") {
		t.Errorf("got %v", err)
	}
}
