package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/prepare/importer"
)

func newImport() *cobra.Command {
	var o data.ImportOptions
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Turn tables, a DGL chunked graph or an OGB download into a data set",
		Long: `Write a graph in IGBH's layout, which every other command takes. --src_path holds one of these:

  Tables: CSV, TSV, JSON Lines, Parquet or xlsx, compressed or not, or folders of such parts.
    <type>.csv                     one node in each row: its id, its features, and a column "label"
    <src>__<relation>__<dst>.csv   one edge in each row: the ids of its two ends
  Features are numbers, categories, lists, text and dates, and may be blank. A column with the name
  and the values of another table's id is a link to that table. One table alone is a graph too.

  A metadata.json of DGL's chunked format, with any number of chunks in CSV, NumPy or Parquet.

  The raw/ and split/ of one of OGB's node-classification data sets, as it is downloaded.

If the input and the flags are unchanged, a rerun does nothing.`,
		Example: `  rgat import --src_path examples/films --dataset films
  rgat import --src_path tables --dataset mine --label_name genre --skip_columns title,notes
  rgat import --src_path movie.csv --dataset mine --link_columns director=person,cast=person
  rgat import --src_path shop --dataset churn --time_columns customer.as_of,orders.placed
  rgat import --src_path new/movie.csv --dataset new --like runs/mine
  rgat import --src_path dataset/ogbn_mag --dataset mag
  rgat import --src_path mag240m-chunks --dataset mag240m --missing_features mean`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The heap is mostly buffers without pointers, which cost little to collect often.
			defer debug.SetGCPercent(debug.SetGCPercent(30))
			// Untouched memory counts as heap, and so spares a small import dozens of collections.
			defer runtime.KeepAlive(make([]byte, 24<<20))
			o.Progress = cmd.ErrOrStderr()
			return printFolder(cmd, o.Path, o.DatasetSize, data.Import(cmd.Context(), o))
		},
	}
	flags, names := cmd.Flags(), importer.DefaultNames
	flags.StringVar(&o.SrcPath, "src_path", defaultDataPath(), "a table, or the folder that holds the tables, metadata.json, or OGB's raw/")
	flags.StringVar(&o.Path, "path", defaultDataPath(), pathHelp)
	flags.StringVar(&o.DatasetSize, "dataset_size", "imported", "name of the new data set")
	flags.StringVar(&o.FeatureName, "feature_name", names.Features, "node data of a chunked graph that holds the features")
	flags.StringVar(&o.LabelName, "label_name", names.Labels, "column or node data that holds what to predict")
	flags.StringVar(&o.TrainMaskName, "train_mask_name", names.TrainMask, "column or node data that marks the training seeds")
	flags.StringVar(&o.ValMaskName, "val_mask_name", names.ValidationMask, "column or node data that marks the validation seeds")
	flags.StringVar(&o.TestMaskName, "test_mask_name", names.TestMask, "column or node data that marks the nodes for test_idx.npy")
	flags.StringVar(&o.Task, "task", "", "what the labels are: classes, multilabel or regression; by default inferred from them")
	flags.StringSliceVar(&o.TimeColumns, "time_columns", nil,
		"each table's time, as `table.column` separated by commas, so that a row sees only earlier rows; none if dates are only features")
	flags.StringSliceVar(&o.SkipColumns, "skip_columns", nil, "`names` of the columns to leave out, in any table, separated by commas")
	flags.StringVar(&o.Encode, "encode", "", "for tables: auto (the default) gives each column a kind and scales it; none takes numbers as they are")
	flags.BoolVar(&o.Dense, "dense", false, "store categories, lists and words as dense features even in a large table, as partition requires")
	flags.StringVar(&o.Columns, "columns", "", "YAML `file` that overrides the columns' kinds; import leaves one to start from")
	flags.StringSliceVar(&o.LinkColumns, "link_columns", nil, "columns of keys that become edges, as `column=type` separated by commas")
	flags.StringSliceVar(&o.NoLabel, "no_label", nil, "`texts` that mean no label, separated by commas")
	flags.StringVar(&o.Encoding, "encoding", "", "character set of text that is not UTF-8, such as windows-1252")
	flags.StringVar(&o.DateOrder, "date_order", "", "day_first or month_first, for dates such as 01/02/2024 where the column does not show which")
	flags.StringVar(&o.Like, "like", "", "the tables are new rows for the graph of this `run`, and take its columns, encoders and classes")
	flags.BoolVar(&o.Alone, "alone", false, "with --like, make a whole graph of the tables, without the run's rows")
	flags.StringVar(&o.SplitName, "split_name", "", "the folder in an OGB data set's split/ to take, if there are several")
	flags.StringVar(&o.TargetType, "target_type", "", targetHelp)
	flags.StringVar(&o.MissingFeatures, "missing_features", "",
		"for node types without features: mean (of each node's neighbours), zeros or random")
	addLimitFlags(cmd, &o.MemoryLimit, &o.Threads)
	o.MemoryLimit, cmd.Flag("memory_limit").DefValue = 0, "0"
	cmd.Flag("memory_limit").Usage = "the most memory to use; by default 512MB, or up to half of the free memory for the ids of large tables"
	return cmd
}
