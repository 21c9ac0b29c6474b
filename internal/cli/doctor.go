package cli

import (
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/dist"
)

func newDoctor() *cobra.Command {
	var o dist.CheckOptions
	var launch dist.Launch
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Test a machine or a cluster: its GPUs' health, each device's results, and its speed",
		Long: `Show the processor, memory, GPUs and cluster network. Then check the CPU and each visible GPU: every operation
against float64 formulas, and both models against an independent one. Under a launcher, or with train's launch flags,
the nodes then test their collectives, and node 0 compares the nodes and the links between them.

The exit status is 1 for a wrong result, a broken driver, a missing GPU, a fault that NVML reports (ECC errors,
throttling, a narrow PCIe link, NVLinks that are down), or a device at under half the others' speed.`,
		Example: `  rgat doctor
  CUDA_VISIBLE_DEVICES=3 rgat doctor --precision bf16 --quick
  srun --nodes 8 --ntasks-per-node 1 rgat doctor --gpus 8 --json`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Output, o.Progress = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return dist.Check(cmd.Context(), launch, o)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.CPUMode, "cpu_mode", false, "check only the CPU")
	flags.IntVar(&o.GPUs, "gpus", 0, "fail unless each node has at least this many working GPUs")
	flags.StringSliceVar(&o.Precisions, "precision", nil,
		"the precisions to check, of bf16, tf32 and fp32 (default all that it has hardware for)")
	addJSONFlag(cmd, &o.JSON)
	flags.BoolVar(&o.Quick, "quick", false, "run fewer and smaller test cases")
	flags.Uint64Var(&o.RandomSeed, "random_seed", 0, "the random seed for the test cases")
	flags.IntVar(&o.Threads, "threads", 0, threadsHelp)
	addLaunchFlags(cmd, &launch)
	return cmd
}
