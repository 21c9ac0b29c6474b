package cli

import (
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/train"
)

func newExport() *cobra.Command {
	options := train.ExportOptions{EvaluateOptions: train.EvaluateOptions{Options: trainDefaults()}}
	cmd := &cobra.Command{
		Use:     "export [RUN]",
		Short:   "Write weights in the form of MLPerf Inference's RGAT.pt",
		Long:    "Write a run's weights, or those of --weights, as the checkpoint that MLPerf Inference's reference loads.",
		Example: "  rgat export runs/first --output RGAT.pt",
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Progress = cmd.ErrOrStderr()
			return train.Export(options)
		},
	}
	addWeightsFlags(cmd, &options, &options.EvaluateOptions)
	return cmd
}
