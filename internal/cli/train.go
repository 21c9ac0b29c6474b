package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
	"github.com/rgat/rgat/train"
)

func newTrain() *cobra.Command {
	return trainingCommand(train.DefaultOptions(), train.Run, &cobra.Command{
		Use:   "train",
		Short: "Train on one CPU, one GPU, many GPUs or many nodes",
		Long: `Train a model, and leave its metrics, settings and weights in --out_dir. IGBH and generated graphs get the
benchmark's recipe, whose values are shown as the defaults. For any other graph, --auto chooses what you do not give.
IGBH tiny, small and medium are downloaded if they are missing. Ctrl-C writes a checkpoint, and --resume continues from it.`,
		Example: "  rgat train --dataset tiny --num_classes 19\n" +
			"  rgat train --dataset mine\n" +
			"  rgat train --path /data --dataset full --use_fp16 --layout CSC\n" +
			"  rgat train --config runs/first/config.yaml --learning_rate 0.002",
	})
}

func newDemo() *cobra.Command {
	return trainingCommand(train.DemoOptions(), train.Demo, &cobra.Command{
		Use:     "demo",
		Short:   "Generate a small IGBH-shaped graph, and train on it to an accuracy of 0.72",
		Long:    "Generate a graph of 20,000 papers in <path>/demo, and train a narrow model on it to an accuracy of 0.72.\nIt takes train's flags.",
		Example: "  rgat demo\n  rgat demo --model rsage --out_dir runs/first",
	})
}

func trainingCommand(options train.Options, run func(context.Context, train.Options) (*train.Result, error), cmd *cobra.Command) *cobra.Command {
	options.Path = defaultDataPath()
	addOptionFlags(cmd, "train", &options, &options)
	cmd.Args = onlyFlags
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.Progress = cmd.ErrOrStderr()
		result, err := run(cmd.Context(), options)
		printResult(cmd.OutOrStdout(), result)
		if result != nil && err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "To continue, give the same command with", shellquote.Join("--resume", "--out_dir", result.OutDir))
		}
		// Only Full can be expected to reach the benchmark's own target, so missing that fails only if the user asked for it.
		if err == nil && result != nil && result.Status == rundir.Missed &&
			(cmd.Flags().Changed("validation_acc") || *result.Target != settings.BenchmarkAccuracy) {
			return errShortfall
		}
		return err
	}
	return cmd
}

func trainDefaults() train.Options {
	options := train.DefaultOptions()
	options.Path = defaultDataPath()
	return options
}

func printResult(w io.Writer, r *train.Result) {
	if r == nil {
		return
	}
	score, metric := "no evaluation", task.Metric(r.Metric)
	if r.ValScore != nil {
		score = "validation " + metric.Title() + " " + metric.Format(*r.ValScore)
	}
	if r.ValAccuracy != nil && r.Target != nil && metric != task.Accuracy {
		score += fmt.Sprintf(" and accuracy %.4f", *r.ValAccuracy)
	}
	if r.Status == rundir.Missed {
		score += fmt.Sprintf(", short of the target of %v,", *r.Target)
	}
	fmt.Fprintf(w, "%s: %s after %s (%.2f epochs) in %.1f s, training at %s seeds/s. The run is in %s\n",
		r.Status, score, english.Plural(r.Steps, "step", ""), r.Epochs, r.TimeToTrain,
		humanize.Comma(int64(r.TrainSeedsPerS+0.5)), r.OutDir)
	split, scores := "test", r.Test
	if scores == nil && metric != task.Accuracy {
		split, scores = "validation", r.Validation
	}
	if scores != nil {
		for _, line := range linesOf(scores) {
			fmt.Fprintf(w, "%s %s %s on %d seeds%s\n", split, line.Metric.Title(), line.Metric.Format(line.Score), scores.Seeds, baselineOf(line))
		}
	}
}
