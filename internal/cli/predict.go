package cli

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/train"
)

const runHelp = `RUN is the --out_dir of a training run, which supplies the settings and weights. Without one, give --weights and
--dataset, and also the model's flags if the weights file does not record them.`

func newEvaluate() *cobra.Command {
	options := train.EvaluateOptions{Options: trainDefaults()}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "evaluate [RUN]",
		Short: "Score a trained model on labelled nodes",
		Long:  "Score a trained model on its validation nodes, or on those that you choose.\n\n" + runHelp,
		Example: "  rgat evaluate runs/first\n" +
			"  rgat evaluate runs/first --split test\n" +
			"  rgat evaluate runs/first --rows next-month\n" +
			"  rgat evaluate --dataset full --weights model_seq_2000.ckpt",
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Progress = cmd.ErrOrStderr()
			result, err := train.Evaluate(cmd.Context(), options)
			if err != nil || result == nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			}
			return printScores(cmd.OutOrStdout(), cmd.ErrOrStderr(), result, options.Split != "")
		},
	}
	addJSONFlag(cmd, &asJSON)
	addWeightsFlags(cmd, &options, &options)
	return cmd
}

func newPredict() *cobra.Command {
	options := train.PredictOptions{EvaluateOptions: train.EvaluateOptions{Options: trainDefaults()}}
	cmd := &cobra.Command{
		Use:   "predict [RUN]",
		Short: "Predict classes, labels or values with a trained model",
		Long:  "Print a trained model's predictions as CSV: node, rank, class and score, or node and value for a regression.\n\n" + runHelp,
		Example: "  rgat predict runs/first --top 3 > classes.csv\n" +
			"  rgat predict runs/first --rows new/movie.csv --output new.parquet\n" +
			"  rgat predict runs/first --seeds ids.txt --logits logits.npy\n" +
			"  rgat predict runs/first --embeddings embeddings.npy",
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Progress, options.Output = cmd.ErrOrStderr(), cmd.OutOrStdout()
			options.OutputIsTerminal = isTerminal(options.Output)
			return train.Predict(cmd.Context(), options)
		},
	}
	addWeightsFlags(cmd, &options, &options.EvaluateOptions)
	return cmd
}

// addWeightsFlags is addOptionFlags for a command that takes saved weights, or a run's folder as its argument.
func addWeightsFlags(cmd *cobra.Command, options any, shared *train.EvaluateOptions) {
	addOptionFlags(cmd, cmd.Name(), options, &shared.Options)
	cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		shared.Run = strings.Join(args, "")
		if shared.Run != "" && cmd.Flags().Changed("config") {
			return fmt.Errorf("%s stands for --config %s; leave one out", shared.Run, filepath.Join(shared.Run, rundir.ConfigFile))
		}
		return cobra.MaximumNArgs(1)(cmd, args)
	}
}

func addJSONFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print the result as one JSON object")
}
