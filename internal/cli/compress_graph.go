package cli

import (
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/data"
)

func newCompressGraph() *cobra.Command {
	var o data.CompressGraphOptions
	cmd := &cobra.Command{
		Use:   "compress-graph",
		Short: "Sort the edges, and shrink the features, so that training starts at once",
		Long: `Write every relation as CSC or CSR, reverses and self-loops included, and if asked the features in
fp16 or fp8, beside the original files. train then maps them. A rerun keeps what is up to date.`,
		Example: `  rgat compress-graph --dataset full --layout CSC --use_fp16
  rgat compress-graph --dataset full --feature_dtype fp8 --memory_limit 4GB`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Progress = cmd.ErrOrStderr()
			return printFolder(cmd, o.Path, o.DatasetSize, data.CompressGraph(cmd.Context(), o))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Path, "path", defaultDataPath(), pathHelp)
	flags.StringVar(&o.DatasetSize, "dataset_size", "full", sizeHelp)
	flags.StringVar(&o.Layout, "layout", "CSC", "CSC or CSR; COO converts only the features")
	flags.Var(unless{&o.AsStored}, "add_reverse", reverseHelp)
	cmd.Flags().StringVar(&o.FeatureDType, "feature_dtype", "", "also write the features in fp16, or in fp8 with a scale for each table")
	addLimitFlags(cmd, &o.MemoryLimit, &o.Threads)
	return cmd
}
