package run

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/mlperf/rules"
	"github.com/rgat/rgat/internal/mlperf/submission"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/settings"
)

// openBecause lists what puts a loaded run outside the closed division. The settings have what the data has decided.
func (b *benchmark) openBecause(s settings.Settings, data *load.Data) []string {
	if reason := otherGraph(s); reason != "" {
		return []string{reason}
	}
	facts := rules.Run{
		TrainSeeds: data.Train, ValidationSeeds: data.Validation, OnDisk: b.data.OnDisk,
		Counts:     append(nodeCounts(data.Schema), edgeCounts(data.Schema, b.data.Edges, storedEdges(s))...),
		RandomSeed: s.RandomSeed, SeedWasDrawn: s.SeedWasDrawn, CachesCleared: b.log.submitter.CachesCleared,
	}
	if data.Partitioned != "" && !data.Partitioned.Closed() {
		facts.Partitioner = string(data.Partitioned)
	}
	return append(settings.DepartsFrom(settings.Closed(), s.Spec), facts.OpenBecause()...)
}

// otherGraph says why the data set is not IGBH-Full, if its name shows that.
func otherGraph(s settings.Settings) string {
	switch {
	case s.Synthetic != "":
		return "the graph is generated (--synthetic), not IGBH-Full"
	case s.DatasetSize != "full":
		return fmt.Sprintf("--dataset_size is %s, not full", s.DatasetSize)
	default:
		return ""
	}
}

func nodeCounts(schema graph.Schema) (counts []rules.Count) {
	full, _ := dataset.IGBH("full")
	for _, name := range slices.Sorted(maps.Keys(full.Nodes)) {
		var found graph.NodeType
		if t := slices.IndexFunc(schema.Types, func(t graph.NodeType) bool { return t.Name == name }); t >= 0 {
			found = schema.Types[t]
		}
		counts = append(counts,
			rules.Count{Of: name + " nodes", Found: found.Count, Least: full.Nodes[name], Most: full.Nodes[name]},
			rules.Count{Of: "features for each " + name, Found: found.Width, Least: rules.FullWidth, Most: rules.FullWidth})
	}
	return counts
}

// edgeCounts takes the loaded edges by relation, and the stored ones by name where their files are at hand.
// Citations are loaded both ways and with new self-loops, so without their file only a range is known.
func edgeCounts(schema graph.Schema, loaded []int, stored map[string]int) (counts []rules.Count) {
	full, _ := dataset.IGBH("full")
	found := map[string]int{}
	for r, edges := range loaded {
		found[schema.RelationName(r, "__")] = edges
	}
	for _, name := range slices.Sorted(maps.Keys(full.Edges)) {
		count := rules.Count{Of: "edges of " + name, Found: found[name], Least: full.Edges[name], Most: full.Edges[name]}
		if rows, atHand := stored[name]; atHand && rows != count.Least {
			count.Found = rows
		} else if name == "paper__cites__paper" {
			count.Of += ", with reverses and self-loops"
			count.Least, count.Most = 2*count.Least, 2*(count.Most+full.Nodes["paper"])
		}
		counts = append(counts, count)
	}
	return counts
}

// storedEdges counts the rows of each edge_index.npy. A machine that has only a partition has none.
func storedEdges(s settings.Settings) map[string]int {
	inventory, err := dataset.Inspect(s.DatasetOptions(nil)) // loading has given every warning
	if err != nil {
		return nil
	}
	defer inventory.Close()
	stored := map[string]int{}
	for r := range inventory.Schema.Relations {
		if rows, atHand := inventory.StoredEdges(r); atHand {
			stored[inventory.Schema.RelationName(r, "__")] = rows
		}
	}
	return stored
}

// warnOfTooFewEpochs speaks before hours are spent on a run that will end short of its target.
func warnOfTooFewEpochs(j *job.Job) {
	s := j.Settings()
	if s.DatasetSize != "full" {
		return
	}
	batch := j.GlobalBatch()
	if reference, known := submission.ReferenceAt(batch); !known {
		j.Log.Warnf("the reference has no convergence point for a global batch as large as %d; it needs 2.5 epochs at 262144", batch)
	} else if float64(s.Epochs) < reference.Epochs {
		j.Log.Warnf("--epochs is %d, but at a global batch of %d the reference needs %.2f epochs to reach %v",
			s.Epochs, batch, reference.Epochs, settings.BenchmarkAccuracy)
	}
}

// Platform names the system in the log and in a package.
func Platform(j *job.Job) string {
	kind := "cpu"
	if gpus := j.GPUs(); len(gpus) > 0 { // it names a folder, such as 8xNVIDIA-H100-80GB-HBM3
		kind = strings.Join(strings.FieldsFunc(gpus[0].Name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "-")
	}
	return cmp.Or(strings.TrimSpace(j.Settings().SubmissionPlatform), fmt.Sprintf("%dx%s", j.WorldSize(), kind))
}
