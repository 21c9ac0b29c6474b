package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/train"
)

func newBench() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "bench",
		Short:   "Measure throughput",
		Example: "  rgat bench train --dataset shaped --train_batch_size 128",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usage.Errorf("say what to measure: train or loader") },
	}
	cmd.AddCommand(newBenchTrain(), newBenchLoader())
	return cmd
}

func newBenchTrain() *cobra.Command {
	options := train.BenchOptions{Options: trainDefaults(), Steps: 10, EstimateCores: 64}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "train",
		Short: "Time training, evaluation, loading and sampling, and each stage of a step",
		Example: "  rgat generate --dataset shaped\n" +
			"  rgat bench train --dataset shaped --train_batch_size 128 --steps 5 --json",
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Progress = cmd.ErrOrStderr()
			result, err := train.Bench(cmd.Context(), options)
			if err != nil || result == nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			}
			return printBenchmark(cmd.OutOrStdout(), result)
		},
	}
	addJSONFlag(cmd, &asJSON)
	addOptionFlags(cmd, "bench", &options, &options.Options)
	return cmd
}

func printBenchmark(w io.Writer, b *train.Benchmark) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	printRate := func(title, key string, median float64) {
		fmt.Fprintf(table, "%s\t%.1f seeds/s", title, median)
		if b.Repeats > 1 {
			fmt.Fprintf(table, " (%.1f to %.1f in %d repeats)", b.Spread[key].Least, b.Spread[key].Most, b.Repeats)
		}
		fmt.Fprintln(table)
	}
	printRate("training", "train_seeds_per_s", b.TrainSeedsPerS)
	for _, stage := range slices.Sorted(maps.Keys(b.StageMillis)) {
		fmt.Fprintf(table, "  %s\t%.2f ms a step\n", stage, b.StageMillis[stage])
	}
	printRate("evaluation", "eval_seeds_per_s", b.EvalSeedsPerS)
	printRate("sampling and gather", "loader_seeds_per_s", b.LoaderSeedsPerS)
	printRate("sampling", "sample_seeds_per_s", b.SampleSeedsPerS)
	fmt.Fprintf(table, "a seed needs\t%.0f rows (%s), %.0f edges, %.3g GFLOP\n",
		b.RowsPerSeed, humanize.Bytes(uint64(b.FeatureBytesPerSeed)), b.EdgesPerSeed, b.GFLOPPerSeed)
	fmt.Fprintf(table, "share of the peak\t%.0f%% of %.0f GFLOP/s a device\n",
		100*b.TrainSeedsPerS*b.GFLOPPerSeed/float64(b.WorldSize)/b.PeakGFLOPS, b.PeakGFLOPS)
	fmt.Fprintf(table, "activations\t%s a rank\n", humanize.Bytes(uint64(b.ActivationBytes)))
	if e := b.Estimate; e != nil {
		fmt.Fprintf(table, "estimate for %d cores\t%.1f times one core: %.2f ms a step against %.2f (from task times; without the loader and memory's limits)\n",
			e.Cores, e.SpeedUp, e.StepMillis, e.OneCoreMillis)
	}
	return table.Flush()
}
