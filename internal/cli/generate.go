package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rgat/rgat/data"
)

func newGenerate() *cobra.Command {
	var o data.GenerateOptions
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Write an IGBH-shaped graph of any size",
		Long: `Write a graph with IGBH-Full's node types and mean degrees, with features, labels and seeds.
A paper's label can be told from its neighbours far better than from its own features.
The same flags give the same bytes. Only a graph that this command made is ever replaced.`,
		Example: `  rgat generate --papers 20000 --dim 128 --num_classes 19
  rgat generate --dataset big --papers 4000000 --feature_dtype fp16`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Progress = cmd.ErrOrStderr()
			return printFolder(cmd, o.Path, o.DatasetSize, data.Generate(cmd.Context(), o))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Path, "path", defaultDataPath(), pathHelp)
	flags.StringVar(&o.DatasetSize, "dataset_size", "shaped", "name of the new data set")
	flags.IntVar(&o.Papers, "papers", 500_000, "number of papers; there are 2.15 nodes and 21 edges for each")
	flags.IntVar(&o.Dim, "dim", 1024, "width of the features")
	flags.IntVar(&o.NumClasses, "num_classes", 2983, "number of classes")
	flags.Float64Var(&o.ValidationFrac, "validation_frac", 0.005, "the share of the papers in the validation set; the training set has 0.6")
	cmd.Flags().StringVar(&o.FeatureDType, "feature_dtype", "", "fp32, the default, or fp16")
	flags.Int64Var(&o.RandomSeed, "random_seed", 0, "the random seed for the edges, features and labels")
	flags.IntVar(&o.Threads, "threads", 0, threadsHelp)
	return cmd
}

// printFolder ends a command that makes a data set: unless it failed, its result is the folder.
func printFolder(cmd *cobra.Command, path, size string, failure error) error {
	if failure != nil {
		return failure
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), filepath.Join(path, size, "processed"))
	return err
}
