package simd

import (
	"sync"
	"testing"

	"github.com/rgat/rgat/internal/base/philox"
)

//go:noinline
func atDepth(depth int, call func()) {
	if depth == 0 {
		call()
		return
	}
	atDepth(depth-1, call)
}

// At some of these depths the stack moves while a kernel's arguments are gathered. A build with -race has the most such places.
func TestAKernelWritesToAStackThatMoves(t *testing.T) {
	noise := func(k *Kernels) (out [NoiseBlock]uint16) {
		keys := philox.Key(1).RoundKeys()
		k.Noise(out[:], &keys, 7)
		return out
	}
	want := noise(Portable)
	for depth := range 2000 {
		var got [NoiseBlock]uint16
		var fresh sync.WaitGroup
		fresh.Go(func() { atDepth(depth, func() { got = noise(Best) }) })
		fresh.Wait()
		if got != want {
			t.Fatalf("at depth %d the noise is %v, want %v", depth, got, want)
		}
	}
}

func TestAKernelsArgumentsStayOnTheStack(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() {
		var out, row [16]float32
		Best.Combine(out[:], &Combination{Rows: []*float32{&row[0]}, Weights: []float32{1}})
		Best.Dot4(out[:], 4, []*float32{&row[0]}, row[:], 0, len(row), make([]uintptr, DotRows))
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
