package cpu

import (
	"slices"
	"sync"

	"github.com/rgat/rgat/internal/device"
)

// packedWeights lists buffers that do not change, and keeps those of their matrices that products have packed.
type packedWeights []*keptBuffer

type keptBuffer struct {
	weights device.Buffer
	mutex   sync.Mutex // for the branches of a fork
	packed  map[weightsKey]*packed
}

// weightsKey identifies the B of a product.
type weightsKey struct {
	b           device.Matrix
	heads, step int
	transposed  bool
}

func (k *packedWeights) add(weights device.Buffer) {
	k.drop(weights)
	*k = append(*k, &keptBuffer{weights: weights, packed: map[weightsKey]*packed{}})
}

func (k *packedWeights) drop(weights device.Buffer) {
	*k = slices.DeleteFunc(*k, func(held *keptBuffer) bool { return held.weights == weights })
}

// find packs p.B when a product first meets it, and returns nil if it lies in none of the buffers.
func (k packedWeights) find(p *device.Product, pack func(*device.Product) *packed) *packed {
	for _, held := range k {
		if p.B.Pick != nil || !startsIn(&p.B, held.weights) {
			continue
		}
		key := weightsKey{p.B, p.Heads, p.StepB, p.TransB}
		held.mutex.Lock()
		b := held.packed[key]
		held.mutex.Unlock()
		if b == nil {
			b = pack(p)
			held.mutex.Lock()
			held.packed[key] = b
			held.mutex.Unlock()
		}
		return b
	}
	return nil
}

// KeepPacked implements device.Packer.
func (q *queue) KeepPacked(weights device.Buffer) { q.kept.add(weights) }

// DropPacked implements device.Packer.
func (q *queue) DropPacked(weights device.Buffer) { q.kept.drop(weights) }
