// Package devicetest owns the one suite that every device must pass: each operation of the contract
// against plain float64 formulas, the behaviour of queues, and the whole model against package oracle.
// Tests and `rgat doctor` run the same checks, so the package does not import testing.
package devicetest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/model"
)

// Subject is a device to check, and how hard.
type Subject struct {
	Device device.Device
	// Peer, if set, is another device of the same kind, which holds some of the shards that Device reads.
	Peer device.Device
	// TF32 says that products may round Float32 operands to 10 bits of mantissa.
	TF32 bool
	// Slow cuts the number of cases and leaves out the large ones, for an emulated device.
	Slow bool
	// Graphs has a Launcher start its work as graphs.
	Graphs bool
	// Seed chooses the cases.
	Seed uint64
	// Results, if set, receives the bits of every result, so that two devices can be compared.
	Results io.Writer
}

// Check is one named property of a device, which it tries on seeded random cases.
type Check struct {
	Name  string
	cases int
	try   func(*trial) error
}

// Operations checks the contract piece by piece.
func Operations() []Check {
	return []Check{
		{"description", 8, checkDescription},
		{"transfers", 24, checkTransfers},
		{"events", 4, checkEvents},
		{"sticky errors", 1, checkStickyErrors},
		{"Copy", 120, checkCopy},
		{"SumRows", 60, checkSumRows},
		{"MatMul", 240, checkMatMul},
		{"sparse rows", 60, checkSparseRows},
		{"Fold", 40, checkFold},
		{"FoldBackward", 40, checkFoldBackward},
		{"Attend", 120, checkAttend},
		{"AttendBackward", 160, checkAttendBackward},
		{"Activate", 60, checkActivate},
		{"ActivateBackward", 60, checkActivateBackward},
		{"CrossEntropy", 60, checkCrossEntropy},
		{"PointwiseLoss", 60, checkPointwiseLoss},
		{"Adam", 40, checkAdam},
	}
}

// Model checks the logits, loss and gradients of whole models on random heterogeneous graphs.
func Model() []Check {
	return []Check{
		{"RGAT", 16, func(t *trial) error { return checkModel(t, model.RGAT, oneOf(t, 1, 2, 3, 4, 4), usualModel) }},
		{"RSAGE", 12, func(t *trial) error { return checkModel(t, model.RSAGE, 0, usualModel) }},
		{"RGAT on sparse features", 12, func(t *trial) error { return checkModel(t, model.RGAT, oneOf(t, 1, 2, 4), sparseFeatures) }},
		{"RSAGE on sparse features", 8, func(t *trial) error { return checkModel(t, model.RSAGE, 0, sparseFeatures) }},
		{"regression and multi-label", 12, func(t *trial) error { return checkModel(t, model.RSAGE, 0, pointwiseLoss) }},
	}
}

const (
	slowDivisor = 4
	largeEvery  = 10
)

// Run returns the first case that fails, with its shapes.
func (c Check) Run(s Subject) error {
	cases := c.cases
	if s.Slow {
		cases = max(1, cases/slowDivisor)
	}
	s.Results = cmp.Or(s.Results, io.Discard)
	queue, err := s.Device.NewQueue()
	if err != nil {
		return err
	}
	if s.Graphs {
		queue.Capabilities().Launcher.SetLaunching(device.Launching{Graphs: true})
	}
	staging := device.NewArena(s.Device, queue, device.Pinned)
	scratch := device.NewArena(s.Device, queue, device.Local)
	for n := 0; n < cases && err == nil; n++ {
		t := &trial{
			Subject: s, Rand: rand.New(rand.NewPCG(s.Seed, uint64(n))),
			queue: queue, staging: staging, scratch: scratch,
			number: n, large: !s.Slow && n%largeEvery == largeEvery-1,
		}
		err = errors.Join(c.try(t), t.finish())
		if err != nil {
			err = fmt.Errorf("case %d of seed %d: %w%s", n, s.Seed, err, t.shapes())
		}
	}
	staging.Close()
	scratch.Close()
	return cmp.Or(err, queue.Close())
}
