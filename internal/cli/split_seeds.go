package cli

import (
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/data"
)

func newSplitSeeds() *cobra.Command {
	var o data.SplitSeedsOptions
	cmd := &cobra.Command{
		Use:   "split-seeds",
		Short: "Split the labelled nodes into training, validation and test sets",
		Long: `Write train_idx.npy and val_idx.npy. The benchmark's graphs get the reference's seeds: the first 60%
of torch.randperm, and the next 0.5%. Any other graph gets what train would draw: 15% of the labelled
nodes for testing, 20% for validation, and the rest for training. With --validation_frac and no test
set, the seeds are drawn in the reference's way. Seeds that you wrote or imported are never replaced
without --replace; a lone training or validation set is completed.`,
		Example: `  rgat split-seeds --dataset full
  rgat split-seeds --dataset mine --validation_frac 0.1 --test_frac 0.1`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Progress = cmd.ErrOrStderr()
			return printFolder(cmd, o.Path, o.DatasetSize, data.SplitSeeds(cmd.Context(), o))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Path, "path", defaultDataPath(), pathHelp)
	flags.StringVar(&o.DatasetSize, "dataset_size", "full", sizeHelp)
	flags.StringVar(&o.TargetType, "target_type", "", targetHelp)
	flags.IntVar(&o.NumClasses, "num_classes", 0, classesHelp)
	flags.Int64Var(&o.RandomSeed, "random_seed", 42, "the random seed for the split")
	flags.Float64Var(&o.ValidationFrac, "validation_frac", 0, "the share of the nodes in the validation set (default 0.005 for the benchmark, else 0.2)")
	flags.Float64Var(&o.TestFrac, "test_frac", 0, "share of the labelled nodes to set apart as test_idx.npy, if there is none")
	flags.BoolVar(&o.Replace, "replace", false, "overwrite training and validation seeds that split-seeds did not draw")
	flags.BoolVar(&o.PT, "pt", false, "also write train_idx.pt and val_idx.pt, which MLPerf Inference's tools read")
	flags.Var(byteSize{&o.MemoryLimit}, "memory_limit", "refuse if the shuffle, at 4 bytes a node, takes more")
	flags.Lookup("memory_limit").DefValue = "none"
	return cmd
}
