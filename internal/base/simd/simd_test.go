package simd

import "testing"

func TestChoosingKernelsByName(t *testing.T) {
	fastest := Sets[len(Sets)-1]
	if set, err := choose("", Sets); set != fastest || err != nil {
		t.Errorf("no name gives %v, %v", set, err)
	}
	for _, want := range Sets {
		if set, err := choose(want.Name(), Sets); set != want || err != nil {
			t.Errorf("%s gives %v, %v", want.Name(), set, err)
		}
	}
	if _, err := choose("neon", Sets[:1]); err == nil {
		t.Error("a set that the processor lacks is accepted")
	}
}

func TestAKernelsArgumentsStayOnTheStack(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() {
		var out, row [16]float32
		Best.Combine(out[:], Combination{Rows: []*float32{&row[0]}, Weights: []float32{1}})
		Best.Dot4(out[:], 4, []*float32{&row[0]}, row[:], 0, len(row), make([]uintptr, DotRows))
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
