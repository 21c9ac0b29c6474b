package job

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/dist"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/loader/tier"
	"github.com/rgat/rgat/internal/train/settings"
)

// Rank is the place of one copy of the model in the job.
type Rank struct {
	Device device.Device
	// Loading samples and gathers for Device: the same one, or the next GPU with --split_training_sampling.
	Loading device.Device
	// World joins all ranks. Rail joins the loading devices of this index on every machine, if there are several.
	World, Rail dist.Communicator
	// Neighbours polls the loaders of this machine's ranks.
	Neighbours *dist.Poll
}

// VisibleGPUs are those that the run may use, or the reason that there is none.
type VisibleGPUs struct {
	UUIDs   []string
	whyNone error
}

// FindGPUs leaves the driver alone with --cpu_mode.
func FindGPUs(cpuMode bool) (gpus VisibleGPUs) {
	if !cpuMode {
		gpus.UUIDs, gpus.whyNone = cuda.UUIDs()
	}
	return gpus
}

// openRanks opens the devices and connects them. It reads no data, as that belongs to the benchmark's timed region.
func (j *Job) openRanks(ctx context.Context, gpus VisibleGPUs) (err error) {
	kind := "the CPU"
	if len(gpus.UUIDs) == 0 {
		err = j.openCPURanks(gpus.whyNone)
	} else {
		kind, err = "GPUs", j.openGPURanks(len(gpus.UUIDs))
	}
	if err != nil {
		return err
	}
	facts := append([]peers.Fact{peers.NewFact("the device", kind), peers.NewFact("--num_training_procs", len(j.Ranks))}, FactsOf(j.settings.Shared())...)
	if err := j.Agree(ctx, "to open its devices", facts...); err != nil {
		return err
	}
	if j.settings, err = j.settings.OnRanks(j.Machines() * len(j.Ranks)); err != nil {
		return err
	}
	return j.connectRanks(ctx)
}

func (j *Job) connectRanks(ctx context.Context) error {
	world := dist.NewWorld(j.Meeting.Group)
	j.opened.Add(world.Close)
	var training []device.Device
	for _, r := range j.Ranks {
		training = append(training, r.Device)
	}
	worlds, err := world.Connect(ctx, training)
	if err != nil {
		return err
	}
	rails := make([]dist.Communicator, len(j.Ranks))
	if j.Machines() > 1 {
		if rails, err = world.Rails(ctx, j.LoadingDevices()); err != nil {
			return err
		}
	}
	neighbours := dist.NewPoll(j.Meeting.Life(), len(j.Ranks))
	for i := range j.Ranks {
		j.Ranks[i].World, j.Ranks[i].Rail, j.Ranks[i].Neighbours = worlds[i], rails[i], neighbours
	}
	return nil
}

func (j *Job) openCPURanks(whyNoGPU error) error {
	s := j.settings
	switch {
	case s.CPUMode:
	case machine.HasNVIDIAGPU():
		j.Log.Warnf("this machine has a GPU, but the CPU is used: %v", whyNoGPU)
	case !s.Auto:
		j.Log.Infof("Using the CPU: %v", whyNoGPU)
	}
	if s.Precision == "bf16" && !cpu.HasBFloat16() {
		j.Log.Warnf("--precision bf16 gains nothing on this processor, which lacks AVX-512's bf16 instructions and only imitates them")
	}
	count := rankCount(s, j.Meeting.Processes)
	if err := checkMemoryForRanks(count, hostmem.Available()); err != nil {
		return err
	}
	j.Ranks = make([]Rank, count)
	for i := range j.Ranks {
		d, err := cpu.Open(s.Precision, j.ThreadsPerRank())
		if err != nil {
			return err
		}
		j.opened.AddCloser(d)
		j.Ranks[i] = Rank{Device: d, Loading: d}
	}
	return nil
}

// checkMemoryForRanks counts what a CPU rank takes from Go's heap and for its threads, where a shortage would be a crash.
func checkMemoryForRanks(count, free int) error {
	const rankBytes = 16 << 20
	if count > 1 && count*rankBytes > free {
		return fmt.Errorf("%d ranks need %s of memory even without a model, and there is %s; lower --num_training_procs",
			count, tier.Size(count*rankBytes), tier.Size(free))
	}
	return nil
}

func (j *Job) openGPURanks(visible int) error {
	s := j.settings
	perRank, because := 1, ""
	if s.SplitTrainingSampling && !s.OneRank {
		perRank, because = 2, " with --split_training_sampling"
	}
	fitting := max(1, visible/perRank)
	if j.Meeting.Processes > 1 {
		fitting = min(fitting, j.Meeting.Processes)
	}
	count := rankCount(s, fitting)
	if count*perRank > visible {
		return fmt.Errorf("--num_training_procs %d needs %d GPUs%s, and this node sees %d; see CUDA_VISIBLE_DEVICES",
			count, count*perRank, because, visible)
	}
	// A rank's trainer and its loader each keep a thread busy.
	if threads := parallel.Threads(0); threads < 2*count {
		j.Log.Warnf("this process may use only %d CPU threads, and its GPUs will wait for them unless it has %d; with Slurm, "+
			"start one task on each node and give it --cpus-per-task", threads, 2*count)
	}
	gpus := make([]device.Device, count*perRank)
	err := parallel.Try(context.Background(), len(gpus), len(gpus), func(_, i int) (err error) {
		gpus[i], err = cuda.Open(i, s.Precision)
		return err
	})
	for _, gpu := range gpus {
		if gpu != nil {
			j.opened.AddCloser(gpu)
		}
	}
	if err != nil {
		return err
	}
	for i := range count {
		r := Rank{Device: gpus[i*perRank], Loading: gpus[(i+1)*perRank-1]}
		// Without a link between the two, batches go through the host's memory.
		_ = r.Loading.Info().Attached.Reach(r.Device)
		j.Ranks = append(j.Ranks, r)
	}
	return nil
}

func rankCount(s settings.Settings, otherwise int) int {
	if s.OneRank {
		return 1
	}
	return cmp.Or(s.NumTrainingProcs, otherwise)
}
