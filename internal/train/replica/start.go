package replica

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rgat/rgat/internal/format/weights"
	"github.com/rgat/rgat/internal/model"
	"github.com/rgat/rgat/internal/train/job"
	"github.com/rgat/rgat/internal/train/load"
	"github.com/rgat/rgat/internal/train/rundir"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
)

// State is the state that a run begins in, in the model's flat layout. Its fields are exported for
// the trip from the first machine to the others.
type State struct {
	rundir.Progress
	// Mean and Variance are nil for a fresh optimiser.
	Weights, Mean, Variance []float32
	// Best has the weights of BestStep, if they were kept.
	Best []float32
}

// Origin is the file that a run starts from, if it has one.
type Origin struct {
	*rundir.Checkpoint
	Path string
}

// ReadOrigin prefers the run's own newest checkpoint, so that one command both starts and resumes.
func ReadOrigin(j *job.Job) (o Origin, err error) {
	s := j.Settings()
	if s.Resume {
		o.Checkpoint, o.Path, err = rundir.CheckpointsOf(s.OutDir).Newest(func(err error) {
			j.Log.Warnf("%v\nFalling back to the checkpoint before it.", err)
		})
		if err != nil {
			return o, fmt.Errorf("--resume found no sound checkpoint: %w", err)
		}
	}
	switch {
	case o.Checkpoint != nil:
	case s.CkptPath != "":
		o, err = ReadWeights("--ckpt_path", s.CkptPath)
		if err == nil && o.Mean == nil {
			err = fmt.Errorf("--ckpt_path: %s holds only weights; start from them with --init_weights", o.Path)
		}
	case s.InitWeights != "":
		o, err = ReadWeights("--init_weights", s.InitWeights)
		if err == nil {
			o.Checkpoint = &rundir.Checkpoint{Weights: o.Weights, Notes: o.Notes}
		}
	}
	return o, err
}

// ReadWeights opens the file that a flag names.
func ReadWeights(flag, path string) (Origin, error) {
	c, err := rundir.ReadCheckpoint(path)
	if err != nil {
		return Origin{}, fmt.Errorf("%s: %w", flag, err)
	}
	return Origin{c, path}, nil
}

// initialWeights zeroes the convolutions of a model that samples no neighbour. They then stay zero, so it gives the
// same answers when it is later run on every neighbour.
func initialWeights(layout *model.Layout, s settings.Settings, data *load.Data) []float32 {
	flat := layout.Initial(s.RandomSeed)
	if labelling, is := data.Task().(task.Labelling); is {
		_, biases := layout.Head(flat)
		copy(biases, labelling.Priors(data.Train))
	}
	if s.SelfConnection && s.IgnoresEdges() {
		for _, tensor := range layout.Tensors {
			if strings.HasPrefix(tensor.Name, "convs.") {
				clear(flat[tensor.Offset:][:tensor.Len()])
			}
		}
	}
	return flat
}

// StateFrom fits an origin to the model, or draws new weights.
func StateFrom(o Origin, s settings.Settings, data *load.Data) (state *State, err error) {
	layout := model.NewLayout(data.ModelConfig(s))
	if err := data.CheckMemoryFor(layout); err != nil {
		return nil, err
	}
	if o.Checkpoint == nil {
		return &State{Weights: initialWeights(layout, s, data)}, nil
	}
	state = &State{Progress: o.Progress}
	named, err := weights.OnSchema(o.Weights, data.Schema)
	if err == nil {
		state.Weights, err = layout.Flat(named)
	}
	if err == nil {
		err = CheckFinite(layout, state.Weights)
	}
	if err == nil && o.Mean != nil {
		var other error
		state.Mean, err = layout.Flat(o.Mean)
		state.Variance, other = layout.Flat(o.Variance)
		err = errors.Join(err, other)
	}
	if err == nil && len(o.Best) > 0 {
		state.Best, err = layout.Flat(o.Best)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Path, err)
	}
	return state, nil
}
