package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rgat/rgat/internal/train/task"
	"github.com/rgat/rgat/train"
)

func newExplain() *cobra.Command {
	options := train.ExplainOptions{EvaluateOptions: train.EvaluateOptions{Options: trainDefaults()}}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain [RUN]",
		Short: "Rank the columns and relations that a model depends on",
		Long: `Measure permutation importance: how much the validation metric worsens when a column is shuffled among its
table's rows, or a relation is left out. One that stands far above the rest may be a leak of the label.
Columns that say the same thing share their importance. It runs on the CPU, and rgat report shows the result too.

` + runHelp,
		Example: "  rgat explain runs/films\n  rgat explain runs/films --metric log_loss --json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Progress = cmd.ErrOrStderr()
			result, err := train.Explain(cmd.Context(), options)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			}
			return printImportances(cmd.OutOrStdout(), result)
		},
	}
	addJSONFlag(cmd, &asJSON)
	addWeightsFlags(cmd, &options, &options.EvaluateOptions)
	return cmd
}

func printImportances(w io.Writer, e *train.Explanation) error {
	metric := task.Metric(e.Metric)
	fmt.Fprintf(w, "%s %s on %d seeds, and how much worse it gets:\n", metric.Title(), metric.Format(e.Score), e.Seeds)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "table\tcolumn\tchange\tdrop")
	for _, i := range e.Importances {
		change, drop := "left out", metric.FormatChange(i.Drop, e.Score)
		if i.Relation == "" {
			change, drop = "shuffled", drop+" ± "+metric.FormatChange(i.Deviation, e.Score)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", printable(i.Table), printable(i.Column), change, drop)
	}
	return table.Flush()
}
