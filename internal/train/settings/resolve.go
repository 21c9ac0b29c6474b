package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
)

// Request is what a command was asked for.
type Request struct {
	// Given has the flags and the keys of --config.
	Given Values
	// DefaultPath replaces the default of --path, unless it is empty.
	DefaultPath string
	Ranks       Ranks
	// InferenceOnly says that the command trains nothing.
	InferenceOnly bool
}

// Ranks is how many devices a command can use.
type Ranks int

const (
	// AllRanks are as many as the flags and the machines give.
	AllRanks Ranks = iota
	// OneRank is a single device.
	OneRank
	// OneRankIfExact is a single device for a job of one process that takes every neighbour, which can then go layer by layer.
	OneRankIfExact
)

// Base is what a request is laid over. The first machine finds it, since only that one has the run's files.
type Base struct {
	// Auto is the default of --auto.
	Auto bool
	// Stored has the settings of the run that is taken up, which the given ones override.
	Stored      Values
	StoredOnGPU bool
	// Shape has the settings that a file of weights dictates.
	Shape Values
}

// Hardware is what the job has found.
type Hardware struct {
	HasGPU bool
	// Machines counts the job's, and Processes those that the launcher started on this one.
	Machines, Processes int
}

// Check refuses values that are wrong by themselves. Its result says how to reach the other machines and where
// the files are, but the Spec is not final until Resolve.
func (r Request) Check() (Settings, error) {
	s, err := r.apply(r.Given)
	if err == nil && s.DrawSeed && s.IsGiven("random_seed") {
		err = usage.Errorf("--random_seed contradicts --draw_seed; leave one out")
	}
	return s, err
}

func (r Request) apply(given Values) (Settings, error) {
	s := Defaults()
	s.Path, s.given = cmp.Or(r.DefaultPath, s.Path), given
	err := given.Apply(&s)
	if strings.Count(s.Ruleset, ".") == 1 {
		s.Ruleset += ".0"
	}
	if err = cmp.Or(err, s.checkEach(), s.checkSynthetic()); err != nil {
		return s, usage.Errorf("%w", err)
	}
	if s.Precision == "int8" && !r.InferenceOnly {
		return s, usage.Errorf("--precision int8 cannot train; it is for predict, evaluate, serve and infer")
	}
	return s, nil
}

// Resolve returns the settings, apart from what depends on the number of ranks and on --auto's trials.
func (r Request) Resolve(base Base, hardware Hardware) (Settings, error) {
	s, err := r.layOver(base.Stored, base.Shape)
	if err == nil && base.StoredOnGPU && (s.CPUMode || !hardware.HasGPU) {
		stored := maps.Clone(base.Stored)
		for field := range Fields(s) {
			if field.is(roleGPU) {
				delete(stored, field.Name)
			}
		}
		s, err = r.layOver(stored, base.Shape)
	}
	if err != nil {
		return s, err
	}
	if s.Synthetic == "" {
		if s.Dim != 0 && r.Given["dim"] != "" {
			return s, usage.Errorf("--dim is for --synthetic; a data set's features have the width of its files")
		}
		s.Dim = 0
	}
	if !s.IsGiven("auto") {
		s.Auto = base.Auto
	}
	s.fillRecipe()
	s.fillForHardware(hardware)
	isAlone := hardware.Machines == 1 && hardware.Processes == 1
	s.OneRank = r.Ranks == OneRank || r.Ranks == OneRankIfExact && s.IsExact() && isAlone
	if s.OneRank && s.IsExact() && s.GraphMemory == "auto" {
		s.GraphMemory = "disk" // only the host reads the edges when it goes layer by layer, so they stay where they are
	}
	if err := s.checkTogether(hardware.HasGPU && !s.CPUMode); err != nil {
		return s, usage.Errorf("%w", err)
	}
	return s, nil
}

func (r Request) layOver(stored, shape Values) (Settings, error) {
	given := Overlay(Overlay(stored, r.Given), shape)
	if seed, isStored := stored["random_seed"]; isStored && given["random_seed"] == "" {
		given["random_seed"] = seed // the batches of a run go on as they began, also with --draw_seed
	}
	return r.apply(given)
}

// fillRecipe fills in the defaults that depend on other settings.
func (s *Settings) fillRecipe() {
	s.GraphRules = cmp.Or(s.GraphRules, "training")
	if _, isIGBH := dataset.IGBH(s.DatasetSize); isIGBH && !s.Auto && s.ValidationAcc == nil {
		s.ValidationAcc = new(BenchmarkAccuracy)
	}
	if s.Auto {
		s.fitToGiven()
	}
	if s.IsExact() {
		s.FanOut = slices.Repeat([]int{-1}, s.NumLayers)
	} else if len(s.FanOut) == 0 {
		s.FanOut = BenchmarkFanOut[:min(s.NumLayers, len(BenchmarkFanOut))]
	}
	if s.SeedsPerCall > 0 {
		s.SampleBuffer = cmp.Or(s.SampleBuffer, "memory")
	}
	if s.ClearCachesCommand != "" && s.ClearCaches == nil {
		s.ClearCaches = new(true)
	}
}

// fillForHardware takes the batch sizes from the reference's two scripts.
func (s *Settings) fillForHardware(hardware Hardware) {
	precision, batch := "fp32", 1024
	if hardware.HasGPU && !s.CPUMode {
		precision = "bf16"
	}
	if hardware.Machines > 1 {
		batch = 512
	}
	s.Precision, s.ValBatchSize = cmp.Or(s.Precision, precision), cmp.Or(s.ValBatchSize, batch)
	if s.GlobalBatchSize == 0 {
		s.TrainBatchSize = cmp.Or(s.TrainBatchSize, batch)
	}
}

// OnRanks returns the settings with each rank's share of --global_batch_size, if that is given.
func (s Settings) OnRanks(ranks int) (Settings, error) {
	share := s.GlobalBatchSize / ranks
	switch {
	case s.GlobalBatchSize == 0:
		return s, nil
	case s.GlobalBatchSize%ranks != 0 || share > MaxBatchSize:
		return s, fmt.Errorf("--global_batch_size %d must be a multiple of the job's %d ranks, with at most %d seeds for each",
			s.GlobalBatchSize, ranks, MaxBatchSize)
	case s.TrainBatchSize != 0 && s.TrainBatchSize != share:
		return s, fmt.Errorf("--train_batch_size %d on %d ranks contradicts --global_batch_size %d; leave one out",
			s.TrainBatchSize, ranks, s.GlobalBatchSize)
	}
	s.TrainBatchSize = share
	return s, nil
}
