package train

import (
	"cmp"
	"context"
	"io"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/partition"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/predict"
	"github.com/rgat/rgat/internal/train/settings"
)

// PredictOptions say which nodes to classify, and what to write.
type PredictOptions struct {
	EvaluateOptions `yaml:",inline"`
	Top             int    `yaml:"top" range:"0.." help:"how many classes to list for each node; a multi-label model lists all that it predicts, and the next likeliest up to a --top above 1 (default 1, or none with --logits or --embeddings)"`
	Logits          string `yaml:"logits" help:"write the logits to this .npy file, one row for each seed, in order; those of a regression are in the units that data.json gives"`
	Embeddings      string `yaml:"embeddings" help:"write what the linear head reads to this .npy file, one row for each seed, in order"`
	Format          string `yaml:"format" oneof:"|csv|jsonl" help:"csv (the default), or jsonl, which gives ids and labels exactly as they are"`
	// Output takes the table: node, rank, class and score, or for a regression node and value. It may be nil.
	Output io.Writer `yaml:"-"`
	// OutputIsTerminal has the control characters of ids and labels written as escapes.
	OutputIsTerminal bool `yaml:"-"`
}

// Predict applies saved weights to nodes. It needs no labels. A score is a probability.
// It runs on one device, whatever the options say of nodes and partitions, so a cluster's settings serve as they are.
func Predict(ctx context.Context, o PredictOptions) error {
	if err := cmp.Or(checkOwn(&o), requireOneProcess("predict")); err != nil {
		return err
	}
	if o.Logits == "" && o.Embeddings == "" {
		o.Top = max(o.Top, 1)
	} else if settings.Absolute(o.Logits) == settings.Absolute(o.Embeddings) {
		return usage.Errorf("--logits and --embeddings name the same file, %s", o.Logits)
	}
	base, err := o.source().Base()
	if err != nil {
		return err
	}
	request := o.request("predict")
	if o.UsePartitions != nil && *o.UsePartitions { // they are taken only for want of the whole
		delete(request.Given, "use_partitions")
	}
	request.Ranks = settings.OneRank
	_, err = job.Alone(ctx, request, base, logging.To(o.Progress), func(ctx context.Context, j *job.Job) (any, error) {
		s := j.Settings()
		inputs := []string{o.Seeds, o.Rows, dataset.Folder(s.Path, s.DatasetSize), partition.Folder(s.Path, s.DatasetSize)}
		if err := o.source().RefuseOverwriting([]string{o.Logits, o.Embeddings}, inputs...); err != nil {
			return nil, err
		}
		m, err := o.open(ctx, j, false)
		if err != nil {
			return nil, err
		}
		defer m.Close()
		seeds, err := o.seeds(ctx, m)
		if err != nil {
			return nil, err
		}
		return nil, m.Predict(ctx, seeds, predict.Outputs{
			Table: cmp.Or(o.Output, io.Discard), Top: o.Top, Format: o.Format, Logits: o.Logits, Embeddings: o.Embeddings,
			IsTerminal: o.OutputIsTerminal,
		})
	})
	return err
}

func (o PredictOptions) seeds(ctx context.Context, m *predict.Model) ([]int32, error) {
	if o.Seeds == "" {
		return m.DefaultSeeds()
	}
	return m.ReadSeeds(ctx, o.Seeds)
}
