package train

import (
	"cmp"
	"fmt"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/format/weights"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
)

// ExportOptions say which weights to write, and where.
type ExportOptions struct {
	EvaluateOptions `yaml:",inline"`
	Output          string `yaml:"output" help:"the file to write, such as RGAT.pt"`
}

// Export writes an RGAT's weights in the form of MLPerf Inference's checkpoint, which that benchmark's model class loads.
// It reads no data.
func Export(o ExportOptions) error {
	base, err := o.source().Base()
	if err != nil {
		return err
	}
	if o.Output == "" {
		return usage.Errorf("give --output, the file to write, such as RGAT.pt")
	}
	if err := o.source().RefuseOverwriting([]string{o.Output}); err != nil {
		return err
	}
	origin, err := replica.ReadWeights("--weights", o.source().Path())
	if err != nil {
		return err
	}
	if err := weights.WriteInference(o.Output, origin.Weights); err != nil {
		return fmt.Errorf("%s: %w", o.source().Path(), err)
	}
	if cmp.Or(o.GraphRules, base.Stored["graph_rules"]) != settings.InferenceGraph {
		logging.To(o.Progress).Warnf("%s will be used with MLPerf Inference's graph, which has one self-loop on a paper, not two, and all 11 relations of IGBH; "+
			"train with --graph_rules inference for that, or use the file with --graph_rules training", o.Output)
	}
	return nil
}
