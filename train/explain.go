package train

import (
	"cmp"
	"context"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/predict"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
)

// ExplainOptions say which weights to explain, and on which seeds. A zero takes the default.
type ExplainOptions struct {
	EvaluateOptions `yaml:",inline"`
	Repeats         int `yaml:"repeats" range:"0..1000" help:"how many times each column is shuffled (default 3)"`
	MaxSeeds        int `yaml:"max_seeds" range:"0.." help:"measure on at most this many seeds, evenly spread (default 10000)"`
}

// Explanation says what a model depends on.
type Explanation struct {
	// Score is the Metric on the Seeds, with the data as it is.
	Metric  string  `json:"metric"`
	Score   float64 `json:"score"`
	Seeds   int     `json:"seeds"`
	Repeats int     `json:"repeats"`
	// Importances has the largest Drop first.
	Importances []Importance `json:"importances"`
}

// Importance is that of one column or relation.
type Importance struct {
	// Table and Column name a column of features or of keys, in lower case. For a table of edges, Column is the relation's short name.
	// Features that are not from a table have the one column "(all features)".
	Table  string `json:"table"`
	Column string `json:"column"`
	// Relation is empty for features, and otherwise source__name__destination.
	Relation string `json:"relation,omitempty"`
	// Drop is how much the metric worsens when the column is shuffled, or the relation is left out in both directions.
	// It is the mean of the repeats, which have the standard Deviation.
	Drop      float64 `json:"drop"`
	Deviation float64 `json:"standard_deviation"`
}

// Explain measures the permutation importance of each column and relation on the validation seeds, on the CPU.
// The result for a Run's own weights and validation seeds is also saved in its folder, where the report finds it.
func Explain(ctx context.Context, o ExplainOptions) (*Explanation, error) {
	if err := cmp.Or(checkOwn(&o), requireOneProcess("explain")); err != nil {
		return nil, err
	}
	base, err := o.source().Base()
	if err != nil {
		return nil, err
	}
	request := o.request("explain")
	request.Ranks, request.Given["cpu_mode"] = settings.OneRank, "true"
	_, isOtherData := request.Given["dataset_size"]
	var checksum string
	if o.Weights == "" && o.Seeds == "" && !isOtherData {
		checksum, _ = rundir.WeightsChecksum(o.Run) // opening the weights reports what is wrong with them
	}
	explanation, err := job.Alone(ctx, request, base, logging.To(o.Progress), func(ctx context.Context, j *job.Job) (*rundir.Explanation, error) {
		m, err := predict.Open(ctx, j, o.source().Path(), o.Seeds == "")
		if err != nil {
			return nil, err
		}
		defer m.Close()
		seeds, err := o.labelledSeeds(ctx, m)
		if err != nil {
			return nil, err
		}
		explanation, err := m.Explain(ctx, task.EvenlySpread(seeds, cmp.Or(o.MaxSeeds, 10_000)), cmp.Or(o.Repeats, 3))
		if err == nil && checksum != "" {
			if err := explanation.Write(o.Run, checksum); err != nil {
				j.Log.Warnf("the importances were not saved, so the report will not have them: %v", err)
			}
		}
		return explanation, err
	})
	return export[Explanation](explanation, err)
}
