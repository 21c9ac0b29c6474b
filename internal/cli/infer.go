package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rgat/rgat/train"
)

func newInfer() *cobra.Command {
	options := train.InferOptions{EvaluateOptions: train.EvaluateOptions{Options: trainDefaults()}}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "infer [RUN]",
		Short: "Run MLPerf Inference's Offline scenario under LoadGen",
		Long: "Run MLPerf Inference's Offline scenario on the validation seeds, with all of this machine's GPUs or else its CPU.\n" +
			"It needs a build with LoadGen: scripts/build --loadgen PREFIX. " +
			"The flags of the reference's main.py are accepted.\n\n" + runHelp,
		Example: "  rgat infer --weights RGAT.pt --path /data --accuracy --out_dir accuracy\n" +
			"  rgat infer runs/first --time 60 --out_dir performance",
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Progress = cmd.ErrOrStderr()
			result, err := train.Infer(cmd.Context(), options)
			switch {
			case err != nil:
				return err
			case asJSON:
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			default:
				printInference(cmd.OutOrStdout(), result)
			}
			if err == nil && result.Validity == "INVALID" {
				return errShortfall
			}
			return err
		},
	}
	addJSONFlag(cmd, &asJSON)
	addWeightsFlags(cmd, &options, &options.EvaluateOptions)
	cmd.Flag("out_dir").Usage = "the folder for LoadGen's logs (default output)"
	cmd.Flag("val_batch_size").Usage = "samples per rank in a batch (default 1024, or up to 8192 if there is ample memory)"
	cmd.Flag("seeds").Usage = "node ids as .npy, .pt or text, which LoadGen's samples index (default the validation seeds)"
	return cmd
}

func printInference(w io.Writer, r *train.Inference) {
	if r.Accuracy != nil {
		fmt.Fprintf(w, "accuracy %.6f on %d seeds\n", *r.Accuracy, r.Seeds)
	}
	if r.Validity != "" {
		fmt.Fprintf(w, "%s: %.1f samples/s\n", r.Validity, r.SamplesPerSecond)
	}
	fmt.Fprintln(w, "The logs are in", r.Folder)
}
