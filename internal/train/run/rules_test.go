package run

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/torch"
	"github.com/rgat/rgat/internal/mlperf/rules"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/settings"
)

// trial is a loaded run, as the rules see it.
type trial struct {
	settings.Settings
	data    load.Data
	held    dataCounts
	cleared bool
}

// closedTrial has IGBH-Full's published counts, and its features in memory.
func closedTrial(t *testing.T, seeds []int32) *trial {
	r := &trial{Settings: testkit.Must(settings.Request{}.Resolve(settings.Base{}, settings.Hardware{})), cleared: true}
	r.Path, r.SeedWasDrawn, r.NumClasses, r.TargetType = t.TempDir(), true, dataset.ManyClasses, "paper"
	counts := []int{269_346_174, 277_220_883, 26_918, 712_960, 49_052, 4_547}
	for i, name := range []string{"paper", "author", "institute", "fos", "journal", "conference"} {
		r.data.Schema.Types = append(r.data.Schema.Types, graph.NodeType{Name: name, Count: counts[i], Width: 1024})
	}
	r.data.Schema.Relations = []graph.Relation{
		{Name: "cites"}, {Name: "written_by", Dst: 1}, {Name: "affiliated_to", Src: 1, Dst: 2}, {Name: "topic", Dst: 3},
	}
	r.held.Edges = []int{2 * (3_727_095_830 + 269_346_174), 716_761_549, 48_521_486, 1_050_280_600}
	r.data.Classes = dataset.ManyClasses
	r.data.Train, r.data.Validation = seeds[:rules.FullTrainSeeds], seeds[rules.FullTrainSeeds:][:rules.FullValidationSeeds]
	return r
}

func TestFullIsClosedAndEachMissOpensTheDivision(t *testing.T) {
	memory := testkit.Must(hostmem.Alloc(4 * 157_675_969))
	defer hostmem.Free(memory)
	seeds := hostmem.As[int32](memory)
	testkit.Check(t, torch.Randperm(t.Context(), seeds, rules.FullTrainSeeds+rules.FullValidationSeeds, 42))

	for cause, change := range map[string]func(*trial){
		"": func(r *trial) {
			r.LearningRate, r.TrainBatchSize, r.data.Partitioned = 0.01, 7, partition.Random
			r.data.Validation = slices.Sorted(slices.Values(r.data.Validation))
		},
		"--dataset_size is large":              func(r *trial) { r.DatasetSize = "large" },
		"made by metis":                        func(r *trial) { r.data.Partitioned = partition.METIS },
		"made by scotch":                       func(r *trial) { r.data.Partitioned = partition.Scotch },
		"assignment":                           func(r *trial) { r.data.Partitioned = partition.Assignment },
		"--num_classes":                        func(r *trial) { r.NumClasses = dataset.FewClasses },
		"--target_type":                        func(r *trial) { r.TargetType = "author" },
		"--fan_out":                            func(r *trial) { r.FanOut = []int{15, 10} },
		"--dropout":                            func(r *trial) { r.Dropout = 0 },
		"--self_connection":                    func(r *trial) { r.SelfConnection = true },
		"--weight_decay":                       func(r *trial) { r.WeightDecay = 0.01 },
		"--l2_penalty":                         func(r *trial) { r.L2Penalty = 0.01 },
		"--graph_rules":                        func(r *trial) { r.GraphRules = settings.InferenceGraph },
		"--patience":                           func(r *trial) { r.Patience = 3 },
		"--auto":                               func(r *trial) { r.Auto = true },
		"--init_weights":                       func(r *trial) { r.InitWeights = "weights" },
		"--random_seed is 42":                  func(r *trial) { r.SeedWasDrawn = false },
		"--clear_caches":                       func(r *trial) { r.cleared = false },
		"features of paper are read from disk": func(r *trial) { r.held.OnDisk = []string{"paper"} },

		"400 paper nodes, not 269346174":    func(r *trial) { r.data.Schema.Types[0].Count = 400 },
		"0 conference nodes, not 4547":      func(r *trial) { r.data.Schema.Types = r.data.Schema.Types[:5] },
		"64 features for each author":       func(r *trial) { r.data.Schema.Types[1].Width = 64 },
		"1050280599 edges of paper__topic":  func(r *trial) { r.held.Edges[3]-- },
		"7000000000 edges of paper__cites":  func(r *trial) { r.held.Edges[0] = 7e9 },
		"788378 validation seeds, not":      func(r *trial) { r.data.Validation = r.data.Validation[1:] },
		"seeds are not the reference's":     func(r *trial) { r.data.Train = seeds[1:][:rules.FullTrainSeeds] },
		"the seeds are not the reference's": func(r *trial) { r.data.Validation = r.data.Train[:rules.FullValidationSeeds] },
	} {
		r := closedTrial(t, seeds)
		change(r)
		b := benchmark{data: r.held, log: &submissionLog{}}
		b.log.submitter.CachesCleared = r.cleared
		because := b.openBecause(r.Settings, &r.data)
		if reasons := strings.Join(because, "; "); (reasons == "") != (cause == "") || !strings.Contains(reasons, cause) {
			t.Errorf("want %q, but the division is open because %q", cause, reasons)
		}
	}
}

func TestStoredCitationsAreCountedExactly(t *testing.T) {
	schema := graph.Schema{Types: []graph.NodeType{{Name: "paper"}}, Relations: []graph.Relation{{Name: "cites"}}}
	counts := edgeCounts(schema, []int{7_900_000_000}, map[string]int{"paper__cites__paper": 3_727_095_829})
	if said := fmt.Sprint(counts); !strings.Contains(said, "3727095829 edges of paper__cites__paper, not 3727095830") {
		t.Errorf("the counts are %s", said)
	}
}
