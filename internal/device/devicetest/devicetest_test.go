package devicetest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/device/cpu"
	"github.com/rgat/rgat/internal/device/devicetest"
	"github.com/rgat/rgat/internal/testkit"
)

// faulty is a CPU with one of the faults that devices tend to have, named after the check that must find it.
type faulty struct {
	device.Device
	fault string
}

type faultyQueue struct {
	device.Queue
	fault string
}

func (f faulty) NewQueue() (device.Queue, error) {
	q, err := f.Device.NewQueue()
	return faultyQueue{q, f.fault}, err
}

func (q faultyQueue) Capabilities() device.Capabilities {
	if q.fault == "AttendAndProject" {
		return device.Capabilities{Fuser: faultyFuser{q.Queue.Capabilities().Fuser}}
	}
	return device.Capabilities{}
}

type faultyFuser struct{ device.Fuser }

func (q faultyFuser) AttendAndProjectBackward(
	a device.Attention, weights device.Matrix, d device.AttentionGradient, dWeights device.Matrix,
) float64 {
	a.To = min(a.To, 128) // only the first task
	return q.Fuser.AttendAndProjectBackward(a, weights, d, dWeights)
}

func (f faulty) Plan(c device.Convolution) device.Plan {
	if f.fault == "description" {
		return device.Plan{AggregateFirst: true}
	}
	return f.Device.Plan(c)
}

func (q faultyQueue) Zero(b device.Buffer) {
	if q.fault == "transfers" {
		b.Size &^= 3
	}
	q.Queue.Zero(b)
}

func (q faultyQueue) Sync() error {
	if q.fault == "sticky errors" {
		return nil
	}
	return q.Queue.Sync()
}

func (q faultyQueue) Copy(dst, src device.Matrix) {
	if q.fault == "Copy" && dst.Rows > 1 && dst.Stride > dst.Cols {
		q.Zero(dst.Buffer()) // the padding too
	}
	q.Queue.Copy(dst, src)
}

func (q faultyQueue) SumRows(dst, src device.Matrix) {
	if q.fault != "SumRows" || src.Rows > 0 {
		q.Queue.SumRows(dst, src)
	}
}

func (q faultyQueue) MatMul(p device.Product) {
	if q.fault == "MatMul" {
		p.B.Index = nil
	}
	if p.A.Sparse != nil && strings.Contains(q.fault, "sparse") {
		rows := *p.A.Sparse
		rows.Values = make([]float32, len(rows.Values)) // only the dense columns count
		p.A.Sparse = &rows
	}
	q.Queue.MatMul(p)
}

func (q faultyQueue) Fold(f device.Folding) {
	if q.fault == "Fold" {
		f.Weights.Stride = f.Weights.Cols
	}
	q.Queue.Fold(f)
}

func (q faultyQueue) FoldBackward(f, gradient device.Folding) {
	if q.fault == "FoldBackward" || q.fault == "RGAT" {
		q.Copy(gradient.Vectors, f.Vectors) // and then adds
	}
	q.Queue.FoldBackward(f, gradient)
}

func (q faultyQueue) Attend(a device.Attention) {
	if q.fault == "Attend" || q.fault == "RSAGE" {
		a.From, a.To = 0, a.To-a.From
	}
	q.Queue.Attend(a)
}

func (q faultyQueue) AttendBackward(a device.Attention, g device.AttentionGradient) {
	if q.fault == "AttendBackward" {
		g.Queries = device.Matrix{}
	}
	q.Queue.AttendBackward(a, g)
}

func (q faultyQueue) Activate(a device.Activation) {
	if q.fault == "Activate" {
		a.Key++
	}
	q.Queue.Activate(a)
}

func (q faultyQueue) ActivateBackward(a device.Activation, dIn, dOut device.Matrix) {
	if q.fault == "ActivateBackward" {
		a.Dropout *= 1.001
	}
	q.Queue.ActivateBackward(a, dIn, dOut)
}

func (q faultyQueue) CrossEntropy(l device.Loss) {
	if q.fault == "CrossEntropy" {
		l.Weight *= 1.001
	}
	q.Queue.CrossEntropy(l)
}

func (q faultyQueue) PointwiseLoss(l device.PointwiseLoss) {
	if q.fault == "PointwiseLoss" || q.fault == "regression and multi-label" {
		l.Weight *= 1.01
	}
	q.Queue.PointwiseLoss(l)
}

func (q faultyQueue) Adam(step device.AdamStep) {
	if q.fault == "Adam" {
		step.Correction *= 1.001
	}
	q.Queue.Adam(step)
}

// The wrapper hides the CPU's fused operations, so the model goes the way that it goes on a GPU.
func TestTheModelPassesWithoutFusion(t *testing.T) {
	for _, check := range devicetest.Model() {
		if err := check.Run(devicetest.Subject{Device: faulty{Device: cpu.New(1)}}); err != nil {
			t.Errorf("%s: %v", check.Name, err)
		}
	}
}

func TestEachCheckFindsAFault(t *testing.T) {
	for _, check := range slices.Concat(devicetest.Operations(), testkit.Must(devicetest.Capabilities(cpu.New(1))), devicetest.Model()) {
		if check.Name == "events" {
			continue // the CPU's queues are done before they return, so there is no wait to leave out
		}
		if check.Run(devicetest.Subject{Device: faulty{cpu.New(1), check.Name}}) == nil {
			t.Errorf("the check %s passes a faulty device", check.Name)
		}
	}
}
