package cli

import (
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/dist"
	"github.com/rgat/rgat/internal/doctor"
)

func newDoctor() *cobra.Command {
	var o dist.CheckOptions
	var launch dist.Launch
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what this machine offers, and check each device's numbers",
		Long: `Show the processor, memory, GPUs and cluster network. Then check the CPU and each visible GPU:
every operation against float64 formulas, and both models against an independent one, on random shapes.
The exit status is 1 if a check fails.

Under a launcher, or with train's launch flags, the nodes then try their collectives, and node 0 reports
their versions, each link's rate and the slowest node.`,
		Example: `  rgat doctor
  CUDA_VISIBLE_DEVICES=3 rgat doctor --precision bf16 --quick
  srun --nodes 8 --ntasks-per-node 1 rgat doctor`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Output, o.Progress = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return dist.Check(cmd.Context(), launch, o)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.CPUMode, "cpu_mode", false, "check only the CPU")
	flags.StringSliceVar(&o.Precisions, "precision", doctor.Precisions, "precisions to check each GPU in")
	flags.StringSliceVar(&o.CPUPrecisions, "cpu_precision", nil,
		"precisions to check the CPU in (default fp32, and bf16 if the processor has instructions for it)")
	flags.BoolVar(&o.Quick, "quick", false, "take fewer and smaller cases")
	flags.Uint64Var(&o.RandomSeed, "random_seed", 0, "decides the cases")
	flags.IntVar(&o.Threads, "threads", 0, threadsHelp)
	addLaunchFlags(cmd, &launch)
	return cmd
}
