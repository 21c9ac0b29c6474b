// Package reference translates the flags of MLCommons' Python programs into rgat's, so that their commands work unchanged.
package reference

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Flag is one that the reference has, and rgat spells in another way or does not need.
type Flag struct {
	Name, Help string
	// Kind is shown in the help. A flag of the kind "bool" takes no value.
	Kind string
	// Means is the flag of ours that it sets, if any.
	Means string
	// commands is empty for every command that has the flag Means.
	commands string
	// translate returns the value of Means, or nothing to leave that alone. It sees the other flags that were given.
	translate func(value string, others map[string]string) (string, error)
}

const (
	training     = "train demo submission plan"
	partitioning = "partition build-partition-feature"
	inference    = "infer"
)

// flags are translated in this order.
var flags = []Flag{
	{"dataset", "", "string", "dataset_size", inference, datasetOfInference},
	{"dataset", "", "string", "dataset_size", "", same},
	{"use_fp16", "short for --feature_dtype fp16", "bool", "feature_dtype", "", ifOn("fp16")},
	{"chunk_size", "has no effect; use --memory_limit", "int", "", partitioning, wholeNumber},
	{"in_memory", "has no effect; use --memory_limit", "0|1", "", partitioning, ifOn("")},
	{"in_memory", "0 is --feature_memory disk on a single node; 1 loads the features if they fit", "0|1", "feature_memory", "", inMemory},
	{"pin_feature", "short for --feature_memory pinned", "bool", "feature_memory", "", ifOn("pinned")},

	{"edge_dir", "in or out; has no effect, as messages always follow incoming edges", "string", "", training, oneOf("in", "out")},
	{"with_trim", "has no effect, as trimming is always on", "bool", "", training, ifOn("")},
	{"graph_caching", "has no effect; --use_partitions=0 gives every node the whole graph", "bool", "", training, ifOn("")},
	{"train_loader_master_port", "has no effect, as the nodes need only one port", "int", "", training, wholeNumber},
	{"val_loader_master_port", "has no effect, as the nodes need only one port", "int", "", training, wholeNumber},

	{"dataset_type", "heterogeneous, which is the benchmark's graph", "string", "", "download", oneOf("heterogeneous")},
	{"confirm_download", "has no effect, as this command never asks", "bool", "", "download", ifOn("")},
	{"layout", "has no effect, as partitions are always CSC", "string", "", "partition", oneOf("COO", "CSC", "CSR")},
	{"edge_assign_strategy", "has no effect, as an edge is kept with its destination", "string", "", "partition", oneOf("by_src", "by_dst")},

	{"profile", "stands for --dataset, unless that is given", "string", "dataset_size", inference, profile},
	{"dataset_path", "stands for --path", "string", "path", inference, same},
	{"model_path", "stands for --weights", "string", "weights", inference, same},
	{"output", "stands for --out_dir", "string", "out_dir", inference, same},
	{"max_batchsize", "stands for --val_batch_size", "int", "val_batch_size", inference, same},
	{"dtype", "stands for --feature_dtype", "string", "feature_dtype", inference, oneOf("fp32", "fp16")},
	{"device", "cpu stands for --cpu_mode", "string", "cpu_mode", inference, mapped(map[string]string{"cpu": "true", "gpu": ""})},
	{"scenario", "Offline, the benchmark's only scenario", "string", "", inference, oneOf("offline")},
	{"backend", "dgl; has no effect", "string", "", inference, oneOf("dgl")},
	{"model_name", "rgat; has no effect", "string", "", inference, oneOf("rgat")},
	{"find_peak_performance", "is refused, as it is for the Server scenario", "bool", "", inference, serverOnly},
	{"performance_sample_count", "has no effect, as LoadGen's own settings override it", "int", "", inference, wholeNumber},
	{"samples_per_query", "has no effect in the Offline scenario", "int", "", inference, wholeNumber},
	{"max_latency", "has no effect in the Offline scenario", "float", "", inference, same},
}

// Flags lists those of a command. It is told which of our own flags the command has.
func Flags(command string, has func(flag string) bool) (found []Flag) {
	for _, flag := range flags {
		applies := slices.Contains(strings.Fields(flag.commands), command) || flag.commands == "" && has(flag.Means)
		if applies && !slices.ContainsFunc(found, func(earlier Flag) bool { return earlier.Name == flag.Name }) {
			found = append(found, flag)
		}
	}
	return found
}

// TrainingFlags lists those of train, which a config file may have.
func TrainingFlags() []Flag { return Flags("train", func(string) bool { return true }) }

// Translate replaces the reference's flags among the values, which are by name, with ours.
func Translate(flags []Flag, values map[string]string) error {
	for _, flag := range flags {
		value, isGiven := values[flag.Name]
		if !isGiven {
			continue
		}
		delete(values, flag.Name)
		meaning, err := flag.translate(value, values)
		switch own := values[flag.Means]; {
		case err != nil:
			return fmt.Errorf("--%s is %q; %w", flag.Name, value, err)
		case meaning == "" || flag.Means == "":
		case own != "" && own != "auto" && !strings.EqualFold(own, meaning):
			return fmt.Errorf("--%s contradicts --%s %s; leave one out", flag.Name, flag.Means, own)
		default:
			values[flag.Means] = meaning
		}
	}
	return nil
}

type translator = func(value string, others map[string]string) (string, error)

func same(value string, _ map[string]string) (string, error) { return value, nil }

func wholeNumber(value string, _ map[string]string) (string, error) {
	if _, err := strconv.ParseUint(value, 10, 63); err != nil {
		return "", errors.New("give a whole number")
	}
	return value, nil
}

func ifOn(meaning string) translator {
	return func(value string, _ map[string]string) (string, error) {
		switch strings.ToLower(value) {
		case "1", "true", "yes", "on":
			return meaning, nil
		case "0", "false", "no", "off":
			return "", nil
		}
		return "", errors.New("give 0 or 1")
	}
}

func mapped(meanings map[string]string) translator {
	return func(value string, _ map[string]string) (string, error) {
		for word, meaning := range meanings {
			if strings.EqualFold(word, value) {
				return meaning, nil
			}
		}
		return "", fmt.Errorf("rgat takes only %s", strings.Join(slices.Sorted(maps.Keys(meanings)), ", "))
	}
}

func oneOf(words ...string) translator {
	meanings := map[string]string{}
	for _, word := range words {
		meanings[word] = word
	}
	return mapped(meanings)
}

// inMemory follows the reference, which ignores the flag beside --pin_feature and in its script for several nodes.
func inMemory(value string, others map[string]string) (string, error) {
	loads, err := ifOn("auto")(value, nil)
	pins, _ := ifOn("pinned")(others["pin_feature"], nil)
	nodes, _ := strconv.Atoi(others["num_nodes"])
	switch own := others["feature_memory"]; {
	case err != nil || pins != "" || nodes > 1:
		return "", err
	case loads == "":
		return "disk", nil
	case own == "" || own == "disk":
		return loads, nil
	}
	return "", nil
}

// datasetOfInference leaves the names of other data sets as they are.
func datasetOfInference(value string, _ map[string]string) (string, error) {
	if strings.EqualFold(value, "igbh-dgl") {
		return "full", nil
	}
	return strings.TrimPrefix(value, "igbh-dgl-"), nil
}

func profile(value string, others map[string]string) (string, error) {
	sizes := map[string]string{"defaults": "tiny", "debug-dgl": "tiny"}
	for _, size := range []string{"small", "medium", "large", "full"} {
		sizes["rgat-dgl-"+size] = size
	}
	size, err := mapped(sizes)(value, nil)
	if others["dataset_size"] != "" {
		return "", err
	}
	return size, err
}

func serverOnly(string, map[string]string) (string, error) {
	return "", errors.New("it is for the Server scenario, and this benchmark has only Offline")
}
