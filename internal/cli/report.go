package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rgat/rgat/internal/report"
)

func newReport() *cobra.Command {
	var o report.Options
	cmd := &cobra.Command{
		Use:   "report [FOLDER...]",
		Short: "Write an HTML report of one or more runs",
		Long: `Write one self-contained HTML page: test scores, learning curves, throughput, where the time goes,
and the GPUs' use and energy. A FOLDER is the --out_dir of a run, finished or not, or a folder of such runs.
The default is runs.`,
		Example: `  rgat report runs/first
  rgat report runs/first runs/second --output comparison.html`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, folders []string) error {
			o.Folders = folders
			if len(folders) == 0 {
				o.Folders = []string{"runs"}
			}
			if err := report.Write(o); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), o.Output)
			return err
		},
	}
	cmd.Flags().StringVarP(&o.Output, "output", "o", "report.html", "the page to write")
	return cmd
}
