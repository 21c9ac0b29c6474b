package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rgat/rgat/train"
)

func newPlan() *cobra.Command {
	options := train.PlanOptions{Options: trainDefaults()}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Tell whether a run fits your machines, and how long it may take",
		Long: `Tell whether a run fits, where each table goes, how much disk it needs, whether it would be in MLPerf's closed division,
and how long it may take. It takes train's flags and needs no GPU, and for IGBH or --synthetic no data.
If the run does not fit, it names the flags that would help, and exits with status 1.`,
		Example: "  rgat plan --config configs/full-8xh100.yaml --gpu_model h100 --host_memory 2TiB\n" +
			"  rgat plan --dataset medium --gpus 1 --gpu_memory 24GiB --json\n" +
			"  rgat plan --dataset mine",
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Progress = cmd.ErrOrStderr()
			forecast, err := train.Plan(cmd.Context(), options)
			switch {
			case err != nil:
				return err
			case asJSON:
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(forecast)
			default:
				fmt.Fprint(cmd.OutOrStdout(), forecast)
			}
			if err == nil && !forecast.Fits {
				return errors.New("the run does not fit: " + strings.Join(forecast.Problems, ";\n"))
			}
			return err
		},
	}
	addJSONFlag(cmd, &asJSON)
	addOptionFlags(cmd, "train", &options, &options.Options)
	cmd.Flag("gpus").Usage = "the GPUs of each node (default this machine's)"
	return cmd
}
