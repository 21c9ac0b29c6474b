package train

import (
	"cmp"
	"context"
	"io"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/table"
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
	Embeddings      string `yaml:"embeddings" help:"write the embeddings (the input of the final linear layer) to this .npy file, one row for each seed, in order"`
	Format          string `yaml:"format" oneof:"|csv|jsonl" help:"csv (the default), or jsonl, which gives ids and labels exactly as they are"`
	OutputFile      string `yaml:"output" help:"write the table to this .csv, .tsv, .jsonl or .parquet file, in place of standard output"`
	// Output takes the table: node, rank, class and score, or for a regression node and value. It may be nil, and OutputFile replaces it.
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
	outputs, err := o.outputs()
	if err != nil {
		return err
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
		if err := o.source().RefuseOverwriting([]string{o.OutputFile, o.Logits, o.Embeddings}, inputs...); err != nil {
			return nil, err
		}
		if o.OutputFile == "" {
			return nil, o.predict(ctx, j, request.Given, outputs)
		}
		return nil, atomicfile.Write(o.OutputFile, func(file io.Writer) error {
			outputs.Table, outputs.IsTerminal = file, false
			return o.predict(ctx, j, request.Given, outputs)
		})
	})
	return err
}

func (o PredictOptions) outputs() (to predict.Outputs, err error) {
	to = predict.Outputs{
		Table: cmp.Or(o.Output, io.Discard), Top: o.Top, Extension: "." + cmp.Or(o.Format, "csv"), Logits: o.Logits, Embeddings: o.Embeddings,
		IsTerminal: o.OutputIsTerminal,
	}
	if o.OutputFile != "" || o.Logits == "" && o.Embeddings == "" {
		to.Top = max(o.Top, 1)
	}
	flags := map[string]string{}
	for _, file := range [][2]string{{"--output", o.OutputFile}, {"--logits", o.Logits}, {"--embeddings", o.Embeddings}} {
		flag, path := file[0], settings.Absolute(file[1])
		if other := flags[path]; other != "" && file[1] != "" {
			return to, usage.Errorf("%s and %s name the same file, %s", other, flag, file[1])
		}
		flags[path] = flag
	}
	if o.OutputFile == "" {
		return to, nil
	}
	if to.Extension, err = table.WritableExtension(o.OutputFile); err != nil {
		return to, usage.Errorf("--output %w", err)
	}
	if o.Format != "" && to.Extension != "."+o.Format {
		return to, usage.Errorf("--format %s contradicts --output %s, whose name gives the form; leave one out", o.Format, o.OutputFile)
	}
	return to, nil
}

func (o PredictOptions) predict(ctx context.Context, j *job.Job, given settings.Values, to predict.Outputs) error {
	list, err := predict.OpenSeedList(ctx, o.Seeds)
	if err != nil {
		return err
	}
	defer list.Close()
	var m *predict.Model
	if predict.NamesFewNodes(list, o.Rows) {
		m, err = predict.OpenForFew(ctx, j, o.source().Path(), given)
	} else {
		m, err = predict.Open(ctx, j, o.source().Path(), false)
	}
	if err != nil {
		return err
	}
	defer m.Close()
	if err := m.JoinTables(ctx, o.Rows); err != nil {
		return err
	}
	seeds, err := list.Read(ctx, m)
	if err != nil {
		return err
	}
	return m.Predict(ctx, seeds, to)
}
