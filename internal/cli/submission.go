package cli

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rgat/rgat/internal/mlperf/submission"
	"github.com/rgat/rgat/train"
)

func newSubmission() *cobra.Command {
	options := train.SubmitOptions{Options: trainDefaults(), Runs: submission.Runs}
	cmd := &cobra.Command{
		Use:   "submission",
		Short: "Run and score a series of runs, and write an MLPerf Training submission",
		Long: `Run a series of training runs with fresh random seeds, print its raw and scaled score, and write the package to <out_dir>/<submission_org>.
It takes train's flags. After an interruption, the same command with the same --out_dir keeps the finished runs,
and restarts the unfinished one from step 0. On several nodes, start it on each as you would train.`,
		Example: `  rgat submission --demo --out_dir series
  rgat submission --config configs/full-8xh100.yaml --system system.yaml --submission_org acme --out_dir series`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Demo {
				demo := train.DemoOptions()
				demo.Path = options.Path
				cmd.Flags().Visit(func(flag *pflag.Flag) {
					_ = demo.Set(flag.Name, flag.Value.String()) // it refuses only the flags that are not train's
				})
				options.Options = demo
			}
			options.Progress = cmd.ErrOrStderr()
			result, err := train.Submit(cmd.Context(), options)
			if result != nil {
				fmt.Fprintf(cmd.OutOrStdout(), "%s\nThe package is in %s\n", result.Summary, result.Package)
			}
			if err == nil && result != nil && math.IsInf(result.Minutes, 1) {
				return errShortfall
			}
			return err
		},
	}
	addOptionFlags(cmd, "submission", &options, &options.Options)
	cmd.Flag("out_dir").Usage = "the folder for the runs and the package (default runs/<time>)"
	return cmd
}
