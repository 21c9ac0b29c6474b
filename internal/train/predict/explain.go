package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rgat/rgat/internal/base/philox"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/rundir"
)

// Explain measures permutation importance: how much the metric worsens when one column is shuffled among its table's rows,
// or one relation is left out. It shuffles each column so many times, on the CPU of one machine.
// Every column gets the same permutations, and every evaluation the same draws.
func (m *Model) Explain(ctx context.Context, seeds []int32, repeats int) (*rundir.Explanation, error) {
	if m.Data.HasNewRows() {
		return nil, errors.New("the data set has only new rows; explain the run on its own data set, or import all the tables with --like RUN --alone")
	}
	inputs, err := inputsOf(m)
	if err != nil {
		return nil, err
	}
	e := explainer{*m, seeds, rundir.Explanation{Metric: m.Data.Task().Metric(), Seeds: len(seeds), Repeats: repeats}}
	bar := progress.New(m.Job.Log, "explaining", int64(len(inputs)), "columns and relations").QuietIfBrief()
	defer bar.Done()
	e.model.Job = m.Job.Quiet()
	if e.Score, err = e.score(ctx, m.Data); err != nil {
		return nil, err
	}
	for _, in := range inputs {
		if in.relations != nil {
			in.Drop, err = e.leaveOut(ctx, in)
		} else {
			in.Drop, in.Deviation, err = e.shuffle(ctx, in)
		}
		if err != nil {
			return nil, err
		}
		e.Importances = append(e.Importances, in.Importance)
		bar.Add(1)
	}
	slices.SortStableFunc(e.Importances, func(a, b rundir.Importance) int { return cmp.Compare(b.Drop, a.Drop) })
	return &e.Explanation, nil
}

type explainer struct {
	model Model
	seeds []int32
	rundir.Explanation
}

func (e *explainer) score(ctx context.Context, data *load.Data) (float64, error) {
	e.model.Data, data = data, e.model.Data
	defer func() { e.model.Data = data }()
	tally, err := e.model.Tally(ctx, e.seeds)
	if err != nil {
		return 0, err
	}
	score := tally.Brief().Score()
	if score == nil {
		return 0, fmt.Errorf("the %s is not defined on these %d seeds; raise --max_seeds, or give another --metric", e.Metric.Title(), len(e.seeds))
	}
	return *score, nil
}

// drop is positive if the model does worse on the changed data.
func (e *explainer) drop(ctx context.Context, changed *load.Data) (float64, error) {
	score, err := e.score(ctx, changed)
	if e.Metric.LowerIsBetter() {
		return score - e.Score, err
	}
	return e.Score - score, err
}

func (e *explainer) leaveOut(ctx context.Context, relation input) (float64, error) {
	rest, err := e.model.Data.Without(ctx, relation.relations)
	if err != nil {
		return 0, err
	}
	defer rest.Close()
	return e.drop(ctx, rest)
}

func (e *explainer) shuffle(ctx context.Context, column input) (mean, deviation float64, err error) {
	nodeType := e.model.Data.Schema.Types[column.nodeType]
	moved := slices.Repeat([]bool{column.features == nil}, nodeType.Width)
	for _, at := range column.features {
		moved[at] = true
	}
	drops := make([]float64, e.Repeats)
	for repeat := range drops {
		key := philox.New(e.model.Job.Settings().RandomSeed, philox.Explain, repeat, column.nodeType)
		drops[repeat], err = e.drop(ctx, e.model.Data.Filtered(func(stored feature.Gatherer, queue device.Queue) feature.Gatherer {
			return &shuffle{stored, queue, column.nodeType, nodeType.Count, moved, key}
		}))
		if err != nil {
			return 0, 0, err
		}
	}
	mean, deviation = stat.PopMeanStdDev(drops, nil)
	return mean, deviation, nil
}
