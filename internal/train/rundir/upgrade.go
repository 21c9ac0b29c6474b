package rundir

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/format/weights"
	"github.com/rgat/rgat/internal/mlperf/reference"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
)

// upgrade turns what an earlier release has stored into today's form, in memory. Every reader of a run's files calls it.
func upgrade(stored any) error {
	switch file := stored.(type) {
	case *Config:
		if file.FormatVersion < 2 {
			return upgradeConfig(file)
		}
	case *storedResult:
		if file.FormatVersion < 2 {
			upgradeResult(file)
		}
	case *Checkpoint:
		if file.Metric == "" {
			file.Metric, file.Score, file.BestScore = task.Accuracy, file.Accuracy, file.BestAccuracy
		}
		for _, tensors := range []map[string]weights.Tensor{file.Weights, file.Mean, file.Variance} {
			upgradeTensorNames(tensors)
		}
	}
	return nil
}

// upgradeConfig takes version 1, which has no number, and so also every config that a user has written.
func upgradeConfig(c *Config) error {
	values := c.Values
	// There was one precision for GPUs and one for CPUs, and a run on a CPU wrote fp32 as the first.
	onGPU := values["precision"] != "" && values["precision"] != "fp32"
	if onCPU := values["cpu_precision"]; onCPU != "" && !onGPU {
		values["precision"], c.Lines["precision"] = onCPU, c.Lines["cpu_precision"]
	}
	delete(values, "cpu_precision")

	// Only a run wrote every setting, even those that nobody has reason to give.
	c.IsOfRun = c.Lines["pin_feature"] > 0 && c.Lines["submission_platform"] > 0 && c.Lines["keep_checkpoints"] > 0
	if !c.IsOfRun {
		return nil
	}
	c.TrainedOnGPU = onGPU
	values["auto"] = cmp.Or(values["auto"], "false") // the benchmark's recipe was the only one at first
	if values["auto"] == "true" {                    // which did not choose these
		values["metric"], values["neighbour_counts"], values["learning_rate_decay"] = "accuracy", "false", "0"
		if values["graph_rules"] != settings.InferenceGraph {
			values["graph_rules"] = settings.ReferenceGraph // its weights never saw the last nodes' self-loops
		}
	}
	values["directed"] = "false"
	if values["feature_dtype"] == "" {
		delete(values, "feature_dtype") // the first release did not note the one that it chose
	}
	return reference.Translate(reference.TrainingFlags(), values)
}

// upgradeResult replaces the MLPerf log's word "aborted", and the target of 2 that stood for none.
func upgradeResult(r *storedResult) {
	if r.Target != nil && *r.Target > 1 {
		r.Target = nil
	}
	r.Task, r.Metric, r.ValScore, r.BestValScore = task.Classes, task.Accuracy, r.ValAccuracy, r.BestValAccuracy
	for _, scores := range []*task.Scores{r.Validation, r.Test} {
		if scores != nil {
			scores.Task, scores.Metric, scores.Baseline.Accuracy = task.Classes, task.Accuracy, &scores.LargestClassShare
		}
	}
	r.MayHaveStopped = r.Outcome == "" && r.Status != Success
	r.Status = StatusOf(r.Status == Success, r.Outcome == Stopped, r.Target != nil)
}

// upgradeTensorNames replaces the dots that the first release left in the names of types and relations, as PyG does.
func upgradeTensorNames(tensors map[string]weights.Tensor) {
	for _, name := range slices.Collect(maps.Keys(tensors)) {
		if from, to := strings.Index(name, "<"), strings.LastIndex(name, ">"); 0 <= from && from < to {
			tensor := tensors[name]
			delete(tensors, name)
			tensors[name[:from]+strings.ReplaceAll(name[from:to], ".", "#")+name[to:]] = tensor
		}
	}
}
