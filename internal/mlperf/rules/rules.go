// Package rules holds what MLPerf Training's rules ask of a run.
package rules

import (
	"fmt"
	"strings"
)

// Run is what the rules look at, once the data has loaded, beside the settings.
type Run struct {
	// Counts has those of the graph that are published for IGBH-Full.
	Counts                      []Count
	TrainSeeds, ValidationSeeds []int32
	// Partitioner names the method that made the partitions, unless it was random or there are none.
	Partitioner string
	// OnDisk names the node types whose features any machine reads from disk during the run.
	OnDisk                      []string
	RandomSeed                  int64
	SeedWasDrawn, CachesCleared bool
}

// OpenBecause lists what puts a run outside the closed division.
func (r Run) OpenBecause() []string { return append(r.dataReasons(), r.ProcedureReasons()...) }

// ProcedureReasons are those of OpenBecause that need neither the counts nor the seeds.
func (r Run) ProcedureReasons() (reasons []string) {
	if r.Partitioner != "" {
		reasons = append(reasons, fmt.Sprintf("the partitions were made by %s, not at random", r.Partitioner))
	}
	if !r.SeedWasDrawn {
		reasons = append(reasons, fmt.Sprintf("--random_seed is %v, and not drawn by --draw_seed", r.RandomSeed))
	}
	if !r.CachesCleared {
		reasons = append(reasons, "the page cache was not emptied on every node (--clear_caches)")
	}
	if len(r.OnDisk) > 0 {
		reasons = append(reasons,
			fmt.Sprintf("the features of %s are read from disk through the page cache (--feature_memory, --in_memory)",
				strings.Join(r.OnDisk, ", ")))
	}
	return reasons
}

// BenchmarkName is what the rule set calls this benchmark.
func BenchmarkName(ruleset string) string {
	if ruleset < "5" {
		return "gnn"
	}
	return "rgat"
}
