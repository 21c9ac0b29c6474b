package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rgat/rgat/internal/train/rundir"
)

// mostRanks is the length of a table. A larger job shows the ranks that were most often the slowest.
const mostRanks = 64

// rankTable has the ranks' times of one run, added over its evaluations.
type rankTable struct {
	Run        string
	Stragglers []rundir.Straggler
	Stages     []string
	Rows       []rankRow
	Ranks      int
}

type rankRow struct {
	Rank    int
	Seconds map[string]float64
	// Slowest counts the evaluations at which it was.
	Slowest     int
	IsStraggler bool
}

// RankTables has one for each run of several ranks.
func (p page) RankTables() (tables []rankTable) {
	for _, r := range p.Runs {
		if t := r.rankTable(); t.Ranks > 1 || len(t.Stragglers) > 0 {
			tables = append(tables, t)
		}
	}
	return tables
}

func (r run) rankTable() rankTable {
	t, stages := rankTable{Run: r.Name}, map[string]float64{}
	for _, m := range r.metrics {
		if m.RankSeconds == nil {
			continue
		}
		if len(m.RankSeconds) != len(t.Rows) { // the run was resumed on other ranks, and only those count
			t.Rows, t.Stragglers = nil, nil
			for rank := range m.RankSeconds {
				t.Rows = append(t.Rows, rankRow{Rank: rank, Seconds: map[string]float64{}})
			}
		}
		for rank, times := range m.RankSeconds {
			for stage, seconds := range times {
				t.Rows[rank].Seconds[stage] += seconds
				stages[stage] += seconds
			}
			if m.SlowestRank != nil && *m.SlowestRank == rank {
				t.Rows[rank].Slowest++
			}
		}
		if m.Straggler != nil {
			t.Stragglers = append(t.Stragglers, *m.Straggler)
		}
	}
	if r.Result != nil { // which also has one that was found after the last evaluation
		for _, s := range r.Result.Stragglers {
			if !slices.Contains(t.Stragglers, s) {
				t.Stragglers = append(t.Stragglers, s)
			}
		}
	}
	maps.DeleteFunc(stages, func(_ string, seconds float64) bool { return seconds == 0 })
	t.Stages = slices.SortedFunc(maps.Keys(stages), func(a, b string) int { return cmp.Or(cmp.Compare(stages[b], stages[a]), cmp.Compare(a, b)) })
	for i := range t.Rows {
		t.Rows[i].IsStraggler = slices.ContainsFunc(t.Stragglers, func(s rundir.Straggler) bool { return s.Rank == i })
	}
	if t.Ranks = len(t.Rows); t.Ranks > mostRanks {
		slices.SortStableFunc(t.Rows, func(a, b rankRow) int { return b.Slowest - a.Slowest })
		t.Rows = t.Rows[:mostRanks]
	}
	return t
}
