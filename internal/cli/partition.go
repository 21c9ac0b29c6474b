package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/dist"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/prepare/partition"
)

const partPrecisionHelp = "fp32, fp16, or fp8 with a scale for each table (default: as stored)"

func newPartition() *cobra.Command {
	var o data.PartitionOptions
	var launch dist.Launch
	cmd := &cobra.Command{
		Use:   "partition",
		Short: "Split a graph into one part for each machine",
		Long: `Write <dst_path>/<dataset_size>-partitions, and print its balance and edge cut. Machine N needs only
manifest.json, owners/, seeds/ and partN/. With --with_feature=0, build-partition-feature adds each
part's features later. A rerun keeps what is up to date.

Under mpirun or srun, or with train's launch flags, each process writes its own part under its own --dst_path.`,
		Example: `  rgat partition --dataset full --num_partitions 8 --use_fp16
  rgat partition --dataset full --num_partitions 8 --with_feature=0
  rgat partition --dataset mine --num_partitions 4 --method metis
  mpirun -np 8 rgat partition --dataset mine --method scotch --master_addr node0
  rgat partition --dataset mine --assignment parmetis-output`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.NumPartitions == 0 && cmd.Flags().Changed("num_partitions") {
				return usage.Errorf("--num_partitions must be at least 1")
			}
			o.Output, o.Progress = cmd.OutOrStdout(), cmd.ErrOrStderr()
			o.Launch = (*data.Launch)(&launch)
			return data.Partition(cmd.Context(), o)
		},
	}
	addPartitionFlags(cmd, &o.SrcPath, &o.DstPath, &o.DatasetSize)
	flags := cmd.Flags()
	flags.IntVar(&o.NumPartitions, "num_partitions", 0,
		"number of parts, one for each machine (default 2, or the launcher's processes, or the assignment's)")
	flags.StringVar(&o.Method, "method", "",
		"random (the default), or metis or scotch, which cut few edges and are outside the closed division's rules")
	flags.Int64Var(&o.RandomSeed, "random_seed", partition.DefaultSeed, "the random seed for assigning nodes to parts")
	flags.StringVar(&o.Assignment, "assignment", "", "take the owners from this `folder` of <type>.txt, as DGL and ParMETIS write it")
	flags.Var(unless{&o.WithoutFeatures}, "with_feature", "0 leaves the features to build-partition-feature")
	flags.StringVar(&o.TargetType, "target_type", "", targetHelp)
	flags.IntVar(&o.NumClasses, "num_classes", 0, classesHelp)
	flags.Var(unless{&o.AsStored}, "add_reverse", reverseHelp)
	cmd.Flags().StringVar(&o.FeatureDType, "feature_dtype", "", partPrecisionHelp)
	addLimitFlags(cmd, &o.MemoryLimit, &o.Threads)
	addLaunchFlags(cmd, &launch)
	return cmd
}

func newBuildPartitionFeature() *cobra.Command {
	var o data.BuildPartitionFeatureOptions
	cmd := &cobra.Command{
		Use:   "build-partition-feature",
		Short: "Add the features to one part, after partition --with_feature=0",
		Long: `Write one part's rows of every feature table. It needs the data set's features, and the partitions'
manifest.json and owners/, so each machine can build its own part at the same time.`,
		Example: "  rgat build-partition-feature --dataset full --partition_idx 3 --use_fp16",
		Args:    onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Progress = cmd.ErrOrStderr()
			if err := data.BuildPartitionFeature(cmd.Context(), o); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(),
				filepath.Join(partition.Folder(o.DstPath, o.DatasetSize), fmt.Sprint("part", o.PartitionIdx)))
			return err
		},
	}
	addPartitionFlags(cmd, &o.SrcPath, &o.DstPath, &o.DatasetSize)
	cmd.Flags().IntVar(&o.PartitionIdx, "partition_idx", 0, "the part to build, from 0")
	cmd.Flags().StringVar(&o.FeatureDType, "feature_dtype", "", partPrecisionHelp)
	addLimitFlags(cmd, &o.MemoryLimit, &o.Threads)
	return cmd
}

// addPartitionFlags adds the flags that both of the reference's stages take.
func addPartitionFlags(cmd *cobra.Command, source, destination, size *string) {
	flags := cmd.Flags()
	flags.StringVar(source, "src_path", defaultDataPath(), pathHelp)
	flags.StringVar(destination, "dst_path", defaultDataPath(), "the folder that holds the partitions; RGAT_DATA sets the default")
	flags.Var(funcValue{"string", func() string { return "" }, func(path string) error {
		if !flags.Changed("src_path") {
			*source = path
		}
		if !flags.Changed("dst_path") {
			*destination = path
		}
		return nil
	}}, "path", "short for --src_path and --dst_path")
	flags.StringVar(size, "dataset_size", "full", sizeHelp)
}
