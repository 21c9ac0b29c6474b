package train

import (
	"context"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/launch"
	"github.com/rgat/rgat/internal/train/predict"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
)

// EvaluateOptions name saved weights, and the nodes to use them on. Of Options, only what is given and
// concerns the data, the model's shape or the devices counts.
type EvaluateOptions struct {
	Options `yaml:",inline"`
	// Run is the OutDir of a run, whose settings and weights are used unless others are given.
	Run     string `yaml:"-"`
	Weights string `yaml:"weights" help:"model.safetensors, a checkpoint, a .ckpt of the reference's, or MLPerf Inference's RGAT.pt"`
	Seeds   string `yaml:"seeds" for:"evaluate predict infer explain" help:"node ids as .npy, .pt or text; by default any new rows, or else the validation seeds for evaluate and every node for predict"`
	Rows    string `yaml:"rows" for:"evaluate predict" help:"a table of new rows, or a folder of tables of nodes and edges, to score against the run's graph"`
	Split   string `yaml:"split" for:"evaluate" oneof:"|train|val|test" help:"train, val or test: the seeds to measure on; also prints macro-F1 and the recall of each class"`
}

// Evaluate measures saved weights. Those of a run with Auto take every neighbour; others sample as their run did after the step
// that gave them. It leaves out the validation and test nodes that they were trained on. Of several nodes, only the first gets a result.
func Evaluate(ctx context.Context, o EvaluateOptions) (*Scores, error) {
	if err := checkOwn(&o); err != nil {
		return nil, err
	}
	if o.Split != "" && o.Seeds != "" {
		return nil, usage.Errorf("--split contradicts --seeds; leave one out")
	}
	launching := o.launching("evaluate")
	launching.Request.Ranks = settings.OneRankIfExact
	launching.TakesRun = true
	launching.Base = func(settings.Settings) (settings.Base, error) { return o.source().Base() }
	scores, err := launch.Do(ctx, launching, func(ctx context.Context, j *job.Job) (*task.Scores, error) {
		m, err := predict.Open(ctx, j, o.source().Path(), o.Seeds == "" && o.Rows == "")
		if err != nil {
			return nil, err
		}
		defer m.Close()
		if err = m.JoinTables(ctx, o.Rows); err == nil && o.Rows != "" {
			err = m.Data.HoldOut(ctx, m.TrainedOn)
		}
		if err != nil {
			return nil, err
		}
		seeds, err := o.labelledSeeds(ctx, m)
		if err != nil {
			return nil, err
		}
		tally, err := m.Tally(ctx, seeds)
		if err != nil || !j.IsFirst() {
			return nil, err
		}
		scores := tally.Scores()
		if warning := scores.Warning(); warning != "" {
			j.Log.Warn(warning)
		}
		return scores, nil
	})
	return export[Scores](scores, err)
}

func (o EvaluateOptions) source() predict.Source {
	return predict.Source{Run: o.Run, Weights: o.Weights}
}

func (o EvaluateOptions) labelledSeeds(ctx context.Context, m *predict.Model) ([]int32, error) {
	if o.Seeds == "" {
		return m.Data.Split(ctx, o.Split)
	}
	seeds, err := m.ReadSeedsToScore(ctx, o.Seeds)
	return dataset.Distinct(seeds, m.Data.TargetType()), err
}

// requireOneProcess refuses a launcher for a command that runs on this machine alone.
func requireOneProcess(command string) error {
	place, err := launch.Locate(settings.Cluster{})
	if err == nil && place.Processes > 1 {
		return usage.Errorf("%s runs as one process; start it without a launcher", command)
	}
	return err
}
