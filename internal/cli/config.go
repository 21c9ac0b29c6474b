package cli

import (
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/mlperf/reference"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/train"
)

// resolveFlags translates the reference's flags, and lets the file of --config set those that the command line has not.
func resolveFlags(cmd *cobra.Command) error {
	flags, typed := cmd.Flags(), settings.Values{}
	flags.Visit(func(flag *pflag.Flag) { typed[flag.Name] = flag.Value.String() })
	values := maps.Clone(typed)
	if err := reference.Translate(referenceFlags(cmd), values); err != nil {
		return usage.Errorf("%w", err)
	}
	config := new(rundir.Config)
	if path := typed["config"]; path != "" {
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("--config: %w", err)
		}
		defer file.Close()
		if config, err = readConfig(cmd, file); err != nil {
			return usage.Errorf("--config %s: %w", path, err)
		}
	}
	merged := settings.Overlay(config.Values, values)
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		if text, isTyped := typed[name]; isTyped && text == merged[name] {
			continue
		}
		if err := flags.Set(name, merged[name]); err != nil && values[name] == "" {
			return usage.Errorf("--config %s: line %d: %s: %w", typed["config"], config.Lines[name], name, err)
		} else if err != nil {
			return usage.Errorf("%w", err)
		}
	}
	return nil
}

// readConfig leaves out those of train's settings that the command does not take, so that one file serves all commands.
func readConfig(cmd *cobra.Command, file io.Reader) (*rundir.Config, error) {
	config, err := rundir.ParseConfig(file)
	if err != nil {
		return nil, err
	}
	if err := reference.Translate(slices.Concat(referenceFlags(cmd), reference.TrainingFlags()), config.Values); err != nil {
		return nil, err
	}
	own := cmd.LocalFlags()
	for _, name := range slices.SortedFunc(maps.Keys(config.Values), func(a, b string) int { return config.Lines[a] - config.Lines[b] }) {
		_, isOfTrain := settings.Lookup(train.Options{}, name)
		switch flag, line := own.Lookup(name), config.Lines[name]; {
		case flag == nil && isOfTrain:
			delete(config.Values, name)
		case flag == nil || name == "config" || name == "help":
			return nil, fmt.Errorf("line %d: there is no setting %.80q; the nearest is %q", line, name, nearestFlag(own, name))
		case config.Lists[name] && flag.Value.Type() == "string":
			return nil, fmt.Errorf("line %d: %s: expected one value", line, name)
		}
	}
	return config, nil
}

func nearestFlag(flags *pflag.FlagSet, name string) (nearest string) {
	name, least := name[:min(len(name), 80)], math.MaxInt
	flags.VisitAll(func(f *pflag.Flag) {
		if distance := levenshtein.ComputeDistance(name, f.Name); distance < least && f.Name != "config" && f.Name != "help" {
			nearest, least = f.Name, distance
		}
	})
	return nearest
}
