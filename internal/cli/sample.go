package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rgat/rgat/train"
)

func newSample() *cobra.Command {
	options := train.SampleOptions{Options: trainDefaults()}
	options.Epochs, options.OutDir = 1, "samples"
	cmd := &cobra.Command{
		Use:   "sample",
		Short: "Write sampled batches as Parquet, for use from Python",
		Long: `Write the batches that train would sample: their nodes and edges by type and hop, and the seeds' labels.
With a run's config.yaml as --config, they are that run's batches.`,
		Example: "  rgat sample --dataset tiny --num_classes 19 --fan_out 15,10 --out_dir samples\n" +
			"  rgat sample --config runs/first/config.yaml --split val --format npz --out_dir validation",
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Progress = cmd.ErrOrStderr()
			batches, err := train.Sample(cmd.Context(), options)
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%d batches are in %s\n", batches, options.OutDir)
			}
			return err
		},
	}
	addOptionFlags(cmd, "sample", &options, &options.Options)
	cmd.Flag("out_dir").Usage = "the folder for the batches"
	cmd.Flag("epochs").Usage = "the passes over the training seeds to write"
	cmd.Flag("max_steps").Usage = "write no more steps than this; 0 sets no limit"
	return cmd
}
