package plan_test

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/convert"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/plan"
)

// benchmark is the benchmark's run on one of IGBH's sizes, in fp16 on one GPU.
func benchmark(size string, batch int) plan.Run {
	g, _ := plan.IGBH(dataset.Options{Name: size, AddReverse: true})
	return plan.Run{MappedEdges: true, Epochs: 1, Job: plan.Job{
		Graph: g, Rows: slices.Repeat([]convert.Format{{Type: dtype.Float16, Cols: 1024}}, len(g.Schema.Types)),
		Model:  model.Config{Schema: g.Schema, Target: g.Target, Classes: g.Classes, Kind: model.RGAT, Hidden: 512, Layers: 3, Heads: 4},
		FanOut: []int{15, 10, 5}, TrainBatch: batch, ValBatch: batch, Nodes: 1, Ranks: 1, Precision: "bf16",
	}}
}

func TestIGBHsOutlinesGiveTheReferencesModels(t *testing.T) {
	for size, want := range map[string]int{"tiny": 8_902_567, "medium": 8_902_567, "large": 13_115_303, "full": 13_115_303} {
		if got := model.NewLayout(benchmark(size, 1).Model).Parameters(); got != want {
			t.Errorf("%s has %d parameters, want %d", size, got, want)
		}
	}
}

func TestFullsDownloadHasItsPublishedFeaturesAndEdges(t *testing.T) {
	const features, edges = 547_360_534 * 4096, 16 * (3_727_095_830 + 716_761_549 + 1_050_280_600 + 48_521_486)
	got := plan.FilesOfIGBH(dataset.Options{Name: "full", AddReverse: true}, false)
	if got.Stored < features+edges || got.Stored > features+edges+10e9 || got.Prepared != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAPlanThatFitsStaysWithinTheMachine(t *testing.T) {
	tiers := rapid.SampledFrom([]tier.Memory{tier.Auto, tier.Auto, tier.GPU, tier.Pinned, tier.Host, tier.Disk})
	h100, _ := plan.FindGPUModel("NVIDIA H100 80GB HBM3")
	rapid.Check(t, func(t *rapid.T) {
		r := benchmark(rapid.SampledFrom([]string{"tiny", "medium", "full"}).Draw(t, "size"), 1<<rapid.IntRange(0, 12).Draw(t, "batch"))
		r.Nodes, r.Ranks = rapid.IntRange(1, 3).Draw(t, "nodes"), rapid.IntRange(1, 8).Draw(t, "ranks")
		r.Split, r.Partitioned = rapid.Bool().Draw(t, "split"), r.Nodes > 1 && rapid.Bool().Draw(t, "partitioned")
		r.FeatureTier, r.GraphTier, r.MappedEdges = tiers.Draw(t, "features"), tiers.Draw(t, "graph"), rapid.Bool().Draw(t, "mapped")
		h := plan.Hardware{GPUMemory: rapid.IntRange(8, 180).Draw(t, "GPU") << 30, HostMemory: 1 << rapid.IntRange(35, 41).Draw(t, "host"), GPUModel: &h100}
		report := testkit.Must(r.Report(h))
		for name, s := range report.Placement {
			if math.Abs(s.GPU+s.Pinned+s.Host+s.Disk-1) > 1e-9 {
				t.Fatalf("the shares of %s are %#v", name, s)
			}
		}
		if report.Fits != (len(report.Problems) == 0) || report.Fits && (report.GPUPeak > h.GPUMemory || report.HostPeak > h.HostMemory) {
			t.Fatalf("got %+v", report)
		}
		if e := report.Estimate; report.Fits && !(0 < e.Minutes.Least && e.Minutes.Least < e.Minutes.Most && !math.IsInf(e.Minutes.Most, 0)) {
			t.Fatalf("the estimate is %+v", e)
		}
	})
}

func TestTheBatchSizeThatAPlanSuggestsIsTheLargestHalvingThatFits(t *testing.T) {
	h := plan.Hardware{GPUMemory: 16 << 30, HostMemory: 2 << 40}
	tooLarge := benchmark("full", 8192)
	problems := fmt.Sprint(testkit.Must(tooLarge.Report(h)).Problems)
	var size int
	if _, err := fmt.Sscanf(regexp.MustCompile(`--train_batch_size \d+`).FindString(problems), "--train_batch_size %d", &size); err != nil {
		t.Fatal(problems)
	}
	suggested, doubled := benchmark("full", size), benchmark("full", 2*size)
	if !testkit.Must(suggested.Report(h)).Fits || testkit.Must(doubled.Report(h)).Fits {
		t.Error(problems)
	}
}

func TestATableThatIsReadInPlaceTakesNoMemoryInTheBatches(t *testing.T) {
	r, h := benchmark("tiny", 1024), plan.Hardware{GPUMemory: 80 << 30, HostMemory: 1 << 40}
	inPlace := testkit.Must(r.PlaceOn(h)).Steps.Batch.Rows
	r.FeatureTier = tier.Pinned
	copied, rows := testkit.Must(r.PlaceOn(h)).Steps.Batch.Rows, r.Expected(1024, r.FanOut).Rows()
	if inPlace > 1<<20 || float64(copied) < 2048*rows {
		t.Errorf("a batch of %.0f rows takes %d bytes in place, and %d as a copy", rows, inPlace, copied)
	}
}

// In this graph only the first thousand nodes have edges, 50 each among themselves, so the mean degree is 0.05.
func TestASampledBatchShowsTheHubsThatMeanDegreesHide(t *testing.T) {
	const nodes, hubs, degree = 1_000_000, 1000, 50
	edges := graph.CSC{Offsets: []int64{0}}
	var seeds []int32
	for id := range int32(hubs) {
		for i := range int32(degree) {
			edges.Sources = append(edges.Sources, (id+i*19)%hubs)
		}
		edges.Offsets, seeds = append(edges.Offsets, int64(len(edges.Sources))), append(seeds, id)
	}
	schema := graph.Schema{Types: []graph.NodeType{{Count: nodes, Width: 1024}}, Relations: []graph.Relation{{}}}
	r := plan.Run{Job: plan.Job{
		Graph: plan.Graph{Schema: schema, Edges: []int{hubs * degree}, TrainSeeds: hubs}, Rows: []convert.Format{{Type: dtype.Float32, Cols: 1024}},
		FanOut: []int{15, 10}, TrainBatch: 64, ValBatch: 64, Nodes: 1, Ranks: 1, Precision: "bf16",
	}}
	sampler := plan.Sampler{Sampling: device.Sampling{Schema: schema, FanOut: r.FanOut}, Edges: []graph.CSC{edges}, Seeds: [][]int32{seeds}}
	r.Sampled = sampler.Batches
	if got := testkit.Must(r.Steps()).Batch.Rows; got < hubs*4096 {
		t.Errorf("%d bytes are planned for the rows of a batch, which reaches nearly all %d hubs", got, hubs)
	}
}
