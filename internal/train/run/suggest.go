package run

import (
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/train/settings"
)

// longRun is the seeds times the parameters of about five minutes on two cores.
const longRun = 3e11

func (r *run) suggestBFloat16() {
	isFaster := r.job.DeviceInfo().Attached == nil && cpu.BFloat16IsFaster()
	if isFaster && r.job.IsFirst() && wantsAdvice(r.job.Settings(), r.job.WorldSize(), len(r.data.Train), len(r.state.Weights)) {
		r.job.Log.Info("This processor multiplies faster in bf16: --precision bf16 would shorten this run, with a GPU's rounding.")
	}
}

// wantsAdvice tells whether a run is long, and the user has not chosen its precision.
func wantsAdvice(s settings.Settings, ranks, trainSeeds, parameters int) bool {
	return !s.IsGiven("precision") && isLong(s, ranks, trainSeeds, parameters)
}

func isLong(s settings.Settings, ranks, trainSeeds, parameters int) bool {
	seeds := float64(s.Epochs) * float64(trainSeeds) / float64(ranks)
	if s.MaxSteps > 0 {
		seeds = min(seeds, float64(s.MaxSteps)*float64(s.TrainBatchSize))
	}
	return seeds*float64(parameters) > longRun
}
