package plan

import (
	"fmt"
	"math/rand/v2"

	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
)

// HeldOnEachGPU is what a loading GPU holds before the tables are placed.
func (r *Run) HeldOnEachGPU() int { return r.opened().onEachGPU }

// Train reserves as a run does, and takes so many steps on idle GPUs, with an evaluation inside the loop after every hundred.
// Its batches have the expected counts times a scale, give or take 1%.
func (j *Job) Train(training, loading device.Device, reserved Steps, steps int, scale float64) error {
	var opened undo.Stack
	defer opened.Run()
	r, err := j.newRehearsal(training, loading, j.copiedTables(true), &opened)
	if err != nil {
		return err
	}
	r.loader.Reserve(reserved.Batch)
	r.model.Reserve(reserved.TrainingPass)
	random := rand.New(rand.NewPCG(1, 2))
	r.parts.next = func(seeds int) device.Subgraph {
		return j.subgraph(j.Expected(seeds, j.FanOut), scale*(1+0.01*random.NormFloat64()))
	}
	return r.run(j.trainSeeds(), steps, true, func(index int) error {
		if index%100 != 99 {
			return nil
		}
		if err := r.run(j.valSeeds(), 7, false, nil); err != nil {
			return fmt.Errorf("evaluating after step %d: %w", index+1, err)
		}
		return nil
	})
}
