package cli

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/train"
)

func newBenchLoader() *cobra.Command {
	options := train.BenchLoaderOptions{
		Options: trainDefaults(), ReplicationFactors: []int{1, 2, 4}, Fanouts: "25_25,10_10_10,5_10_20", BatchSizes: []int{512, 1024},
	}
	var asJSON, asCSV, onHost bool
	cmd := &cobra.Command{
		Use:   "loader",
		Short: "Time an epoch of sampling for each replication factor, fan-out and batch size",
		Long: `Time the loader of train, without a model, on disjoint copies of a graph. The flags and the columns
are those of cuGraph's loader benchmark. The launch flags of train run it on several nodes.`,
		Example: "  rgat bench loader --dataset_path datasets/shaped --max_steps 10\n" +
			"  rgat bench loader --dataset_path ogbn_papers100M --replication_factors 1 --fanouts 10_10_10 --batch_sizes 512 --csv",
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Progress = cmd.ErrOrStderr()
			if onHost {
				options.GraphMemory = "host"
			}
			result, err := train.BenchLoader(cmd.Context(), options)
			switch {
			case err != nil || result == nil:
				return err
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			case asCSV:
				return writeLoaderCSV(cmd.OutOrStdout(), result.Rows)
			default:
				return printLoaderTable(cmd.OutOrStdout(), result.Rows)
			}
		},
	}
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print the rows as CSV")
	cmd.Flags().BoolVar(&onHost, "do_not_use_uva", false, "cuGraph's name for --graph_memory host")
	addOptionFlags(cmd, "loader", &options, &options.Options)
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	cmd.MarkFlagsMutuallyExclusive("do_not_use_uva", "graph_memory")
	cmd.Flag("max_steps").Usage = "time only this many batches of each epoch, and project the rest; 0 times all"
	return cmd
}

func writeLoaderCSV(w io.Writer, rows []train.LoaderRow) error {
	records := [][]string{{
		"replication_factor", "fanout", "batch_size", "dataloading_time_per_epoch", "dataloading_time_per_batch",
		"num_edges", "num_batches", "timed_batches", "sampled_edges", "sampled_nodes", "ns_per_sampled_edge",
	}}
	whole, decimal := strconv.Itoa, func(value float64) string { return strconv.FormatFloat(value, 'g', 6, 64) }
	for _, r := range rows {
		records = append(records, []string{
			whole(r.ReplicationFactor), r.Fanout, whole(r.BatchSize), decimal(r.TimePerEpoch), decimal(r.TimePerBatch),
			whole(r.Edges), whole(r.Batches), whole(r.TimedBatches), whole(r.SampledEdges), whole(r.SampledNodes), decimal(r.NanosPerEdge),
		})
	}
	return csv.NewWriter(w).WriteAll(records)
}

func printLoaderTable(w io.Writer, rows []train.LoaderRow) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "replication\tfan-out\tbatch size\ts/epoch\tms/batch\tedges\tbatches\ttimed\tsampled edges/batch\tns/edge\t")
	for _, r := range rows {
		fmt.Fprintf(table, "%d\t%s\t%d\t%.2f\t%.2f\t%s\t%d\t%d\t%s\t%.1f\t\n",
			r.ReplicationFactor, r.Fanout, r.BatchSize, r.TimePerEpoch, 1000*r.TimePerBatch,
			humanize.Comma(int64(r.Edges)), r.Batches, r.TimedBatches, humanize.Comma(int64(r.SampledEdges/r.TimedBatches)), r.NanosPerEdge)
	}
	return table.Flush()
}
