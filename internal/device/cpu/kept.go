package cpu

import (
	"slices"

	"github.com/rgat/rgat/internal/device"
)

// keptWeights is a buffer that no longer changes, with those of its matrices that products have packed.
type keptWeights struct {
	weights device.Buffer
	packed  map[keptKey]*packed
}

type keptKey struct {
	weightsKey
	transposed bool
}

// KeepPacked implements device.Packer.
func (q *queue) KeepPacked(weights device.Buffer) {
	q.DropPacked(weights)
	q.kept = append(q.kept, keptWeights{weights, map[keptKey]*packed{}})
}

// DropPacked implements device.Packer.
func (q *queue) DropPacked(weights device.Buffer) {
	q.kept = slices.DeleteFunc(q.kept, func(held keptWeights) bool { return held.weights == weights })
}

// keptPacked packs p.B when a product first meets it, and returns nil if it is not to be kept.
func (q *queue) keptPacked(p *device.Product) *packed {
	for _, held := range q.kept {
		if p.B.Pick == nil && uintptr(p.B.Ptr)-uintptr(held.weights.Ptr) < uintptr(held.weights.Size) {
			key := keptKey{weightsKey{p.B, p.Heads, p.StepB}, p.TransB}
			if held.packed[key] == nil {
				held.packed[key] = q.packInto(new(packed), new([]float32), p)
			}
			return held.packed[key]
		}
	}
	return nil
}
