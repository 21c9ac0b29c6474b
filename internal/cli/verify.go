package cli

import (
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/data"
)

func newVerify() *cobra.Command {
	var o data.VerifyOptions
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check every file and id of a data set and its partitions",
		Long: `Read every feature, edge and seed of a data set, of its converted forms, and of those of its parts
that are on this machine, and compare each with its source. Print a table, and exit with 1 on a fault.
Counts that differ from IGBH's, overlapping seeds and a constant tail of labels are warnings.`,
		Example: `  rgat verify --dataset full
  rgat verify --path /data --dataset mine`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Output, o.Progress = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return data.Verify(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Path, "path", defaultDataPath(), pathHelp)
	flags.StringVar(&o.DatasetSize, "dataset_size", "full", sizeHelp)
	flags.StringVar(&o.TargetType, "target_type", "", targetHelp)
	flags.IntVar(&o.NumClasses, "num_classes", 0, classesHelp)
	flags.Var(unless{&o.AsStored}, "add_reverse", reverseHelp)
	flags.StringVar(&o.Layout, "layout", "", "COO, CSC or CSR, where the files of GLT's partitions do not tell")
	flags.IntVar(&o.Threads, "threads", 0, threadsHelp)
	return cmd
}
