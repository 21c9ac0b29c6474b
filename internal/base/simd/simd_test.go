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
