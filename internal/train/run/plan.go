package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/mlperf/rules"
	"github.com/rgat/rgat/internal/mlperf/submission"
	"github.com/rgat/rgat/internal/train/auto"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/plan"
	"github.com/rgat/rgat/internal/train/settings"
)

// Machines describes each node of a planned job. Zero values stand for this machine's.
type Machines struct {
	GPUMemory, HostMemory int
	GPUModel              string
}

// Plan works out how a run would use some machines. It writes nothing and meets no other node.
func Plan(ctx context.Context, request settings.Request, machines Machines, log *logging.Logger) (*plan.Report, error) {
	given, err := request.Check()
	if err != nil {
		return nil, err
	}
	base, err := Base(given)
	if err != nil {
		return nil, err
	}
	gpus, hardware, err := machines.complete(given, log)
	if err != nil {
		return nil, err
	}
	nodes := max(given.NumNodes, 1)
	s, err := request.Resolve(base, settings.Hardware{HasGPU: gpus > 0, Machines: nodes, Processes: 1})
	if err != nil {
		return nil, err
	}
	shape, err := shapeOn(s, nodes, gpus)
	if err != nil {
		return nil, err
	}
	if s, err = s.OnRanks(nodes * shape.Ranks); err != nil {
		return nil, usage.Errorf("%w", err)
	}
	survey, err := load.NewSurvey(ctx, s, nodes, log)
	if err != nil {
		return nil, err
	}
	defer survey.Close()
	if s.Auto {
		if s, err = auto.Largest(s, survey.Counts, nodes*shape.Ranks); err != nil {
			return nil, err
		}
		log.Infof("--auto: planning for its largest choice, %s", s.ChoicesAsFlags())
	}
	run := survey.Run(s, shape)
	run.Epochs, run.EvaluationsPerEpoch = expectedEpochs(s, nodes*shape.Ranks*s.TrainBatchSize, run.TrainSeeds), 1/s.ValidationFracWithinEpoch
	report, err := run.Report(hardware)
	if err == nil {
		report.OpenBecause = append(report.OpenBecause, wouldBeOpenBecause(s, survey, report)...)
	}
	return report, err
}

// complete returns the GPUs of a node and its memory. It looks at this machine's GPUs only for what is not given.
func (m Machines) complete(given settings.Settings, log *logging.Logger) (gpus int, h plan.Hardware, err error) {
	h = plan.Hardware{GPUMemory: m.GPUMemory, HostMemory: cmp.Or(m.HostMemory, hostmem.Available())}
	if given.CPUMode {
		return 0, h, nil
	}
	isDescribed := m.GPUMemory > 0 || m.GPUModel != ""
	var visible []string
	if given.GPUs == 0 || !isDescribed {
		visible = job.FindGPUs(false).UUIDs
	}
	gpus, name := cmp.Or(given.GPUs, len(visible)), m.GPUModel
	switch {
	case gpus == 0 && !isDescribed:
		return 0, h, nil
	case gpus == 0:
		gpus = max(given.NumTrainingProcs, 1) * gpusPerRank(given)
	case !isDescribed && len(visible) > 0:
		if name, h.GPUMemory, err = probeGPUs(min(gpus, len(visible))); err != nil {
			return 0, h, err
		}
	}
	known := english.OxfordWordSeries(plan.GPUModels(), "or")
	switch model, isKnown := plan.FindGPUModel(name); {
	case isKnown:
		h.GPUModel, h.GPUMemory = &model, cmp.Or(h.GPUMemory, model.Memory)
	case h.GPUMemory == 0:
		return 0, h, usage.Errorf("give the GPUs' memory as --gpu_memory, such as 80GiB, or --gpu_model as %s", known)
	default:
		log.Infof("There is no estimate of the time without --gpu_model %s.", known)
	}
	return gpus, h, nil
}

// probeGPUs returns the name of the fullest of the first GPUs, and its free memory.
func probeGPUs(count int) (name string, free int, err error) {
	for i := range count {
		gpu, err := cuda.Open(i, "bf16")
		if err != nil {
			return "", 0, err
		}
		available, err := gpu.Available()
		if i == 0 || available < free {
			name, free = gpu.Info().Name, available
		}
		if err = errors.Join(err, gpu.Close()); err != nil {
			return "", 0, err
		}
	}
	return name, free, nil
}

func gpusPerRank(s settings.Settings) int {
	if s.SplitTrainingSampling {
		return 2
	}
	return 1
}

func shapeOn(s settings.Settings, nodes, gpus int) (shape load.Shape, err error) {
	if gpus == 0 {
		shape = load.Shape{Nodes: nodes, Ranks: max(s.NumTrainingProcs, 1)}
		shape.CPU, err = cpu.Open(s.Precision, max(parallel.Threads(s.Threads)/shape.Ranks, 1))
		return shape, err
	}
	shape = load.Shape{Nodes: nodes, Ranks: cmp.Or(s.NumTrainingProcs, max(gpus/gpusPerRank(s), 1)), Split: s.SplitTrainingSampling}
	if need := shape.Ranks * gpusPerRank(s); need > gpus {
		return shape, fmt.Errorf("the run needs %d GPUs on each node, and has %d; see --num_training_procs, --split_training_sampling and --gpus", need, gpus)
	}
	return shape, nil
}

// expectedEpochs has a run on IGBH-Full reach its target when the reference does, and any other go on to its end.
func expectedEpochs(s settings.Settings, globalBatch, seeds int) float64 {
	epochs := float64(s.Epochs)
	target, _ := s.Target()
	if reference, known := submission.ReferenceAt(globalBatch); known && s.DatasetSize == "full" && target == settings.BenchmarkAccuracy {
		epochs = min(epochs, reference.Epochs)
	}
	if s.MaxSteps > 0 {
		epochs = min(epochs, float64(s.MaxSteps)*float64(globalBatch)/float64(max(seeds, 1)))
	}
	return epochs
}

// wouldBeOpenBecause takes it that the files are IGBH-Full's and that the page cache can be emptied. The run checks both.
func wouldBeOpenBecause(s settings.Settings, survey *load.Survey, report *plan.Report) []string {
	if reason := otherGraph(s); reason != "" {
		return []string{reason}
	}
	counts := survey.Counts
	s.NumClasses, s.TargetType = counts.Classes, cmp.Or(s.TargetType, counts.Schema.Types[counts.Target].Name)
	facts := rules.Run{RandomSeed: s.RandomSeed, SeedWasDrawn: s.DrawSeed, CachesCleared: s.ClearCaches != nil && *s.ClearCaches}
	for _, t := range counts.Schema.Types {
		if report.Placement[t.Name].Disk > 0 {
			facts.OnDisk = append(facts.OnDisk, t.Name)
		}
	}
	return append(settings.DepartsFrom(settings.Closed(), s.Spec), facts.ProcedureReasons()...)
}
