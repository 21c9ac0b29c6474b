package plan

import (
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cuda"
	"github.com/rgat/rgat/internal/device/dry"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/model"
)

// Steps is the memory that a rank's steps need beside the tables. It is what the real loader and model allocated in
// a rehearsal on a dry device, and a run hands Batch and a pass's memory back to them to reserve.
type Steps struct {
	Batch                        loader.Memory
	TrainingPass, EvaluationPass model.Memory
	// Loading is the need of the device that loads the batches, with the model's unless another GPU trains.
	// Training is the need of that other GPU.
	Loading, Training Need
}

// Need is bytes of one device's memory.
type Need struct {
	// Reserved is allocated before the first step: the parameters, the batches and the activations.
	Reserved int
	// Scratch is taken on demand, by the operations, the sampler and the rows in transit.
	Scratch int
	// Buffer is for a sample buffer, which makes do with less.
	Buffer int
}

// Total is all of it.
func (n Need) Total() int { return n.Reserved + n.Scratch + n.Buffer }

// scales multiply a batch's counts in the rehearsal. The largest is the headroom for batches above the typical.
// The others are there because a smaller batch may need more: the model then takes more relations at once.
var scales = []float64{0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1, 1.05, 1.1, 1.15}

// HeldShare is the part of a device's spare memory in which a sample buffer holds training batches. It samples in as much
// again, and leaves the rest to the validation batches and the slack of its arenas.
const HeldShare = 0.4

// Steps returns the need of a job that reads no table in place.
func (j *Job) Steps() (Steps, error) { return j.steps(j.copiedTables(true)) }

// steps takes, by node type, whether a batch holds a copy of its rows.
func (j *Job) steps(copied []bool) (s Steps, err error) {
	training, loading, err := j.dryDevices()
	if err != nil {
		return s, err
	}
	var opened undo.Stack
	defer opened.Run()
	r, err := j.newRehearsal(training, loading, copied, &opened)
	if err != nil {
		return s, err
	}
	parameters := training.Info().Usage.Peak()
	// Evaluation comes first, as the model tells only the most that any pass has needed.
	if s.EvaluationPass, err = r.largestPass(j.valSeeds(), false); err != nil {
		return s, err
	}
	if s.TrainingPass, err = r.largestPass(j.trainSeeds(), true); err != nil {
		return s, err
	}
	var batches int
	s.Batch, batches = r.loader.Need()

	s.Loading = Need{Reserved: batches * (s.Batch.Lists + s.Batch.Rows), Buffer: j.bufferBytes(s.Batch.Lists)}
	for _, arena := range r.parts.arenas {
		s.Loading.Scratch += grown(arena.Need())
	}
	ofModel := &s.Loading
	if j.Split {
		ofModel = &s.Training
	}
	ofModel.Reserved += parameters + s.TrainingPass.Activations + s.TrainingPass.Terms + batches*s.Batch.Handed
	ofModel.Scratch += grown(r.queue.(*dry.Queue).Scratch())
	if j.onGPUs() {
		ofModel.Scratch += cuda.WorkspaceBytes
	} else {
		// The host's arenas grow by chunks, and a run copies its parameters to save them.
		ofModel.Scratch += ofModel.Reserved/4 + parameters
	}
	return s, nil
}

func grown(need int) int {
	if need == 0 {
		return 0
	}
	return device.GrownSize(need)
}

func (j *Job) dryDevices() (training, loading device.Device, err error) {
	if !j.onGPUs() {
		cpu := dry.CPU(j.CPU)
		return cpu, cpu, nil
	}
	precision, err := cuda.ParsePrecision(j.Precision)
	training = dry.GPU(precision)
	if j.Split {
		return training, dry.GPU(precision), err
	}
	return training, training, err
}

// largestPass rehearses batches of so many seeds at every scale, and returns the most that the model has needed so far.
func (r *rehearsal) largestPass(seeds int, training bool) (model.Memory, error) {
	var batches []device.Subgraph
	for _, batch := range r.job.batches(seeds) {
		for _, scale := range scales {
			batches = append(batches, r.job.subgraph(batch, scale))
		}
	}
	r.parts.next = func(int) (next device.Subgraph) {
		next, batches = batches[0], batches[1:]
		return next
	}
	if seeds > 0 {
		if err := r.run(seeds, len(batches), training, nil); err != nil {
			return model.Memory{}, err
		}
	}
	if r.model == nil {
		return model.Memory{}, nil
	}
	return r.model.Need(), nil
}

func (j *Job) bufferBytes(lists int) int {
	bytes := lists * min(j.BufferedBatches, j.TrainSeeds/j.TrainBatch+1)
	if j.BufferBytes > 0 {
		bytes = min(bytes, j.BufferBytes)
	}
	if j.onGPUs() {
		return int(float64(bytes) / HeldShare)
	}
	return bytes
}
