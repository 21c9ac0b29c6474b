package bench

import (
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/base/logging"
)

func TestARateIsTheMedianOfItsRepeatsAndAWideRangeIsNamed(t *testing.T) {
	rates := Rates{Spread: map[string]Range{}}
	steady, busy := rates.record("steady", measurement{104, 98, 100, 102}), rates.record("busy", measurement{9218, 3660, 8000})
	if steady != 101 || busy != 8000 || rates.Spread["busy"] != (Range{3660, 9218}) {
		t.Errorf("the medians are %v and %v, in %v", steady, busy, rates.Spread)
	}
	var said strings.Builder
	rates.warnIfUnsteady(logging.To(&said))
	if text := said.String(); !strings.Contains(text, "busy moved from 3660.0 to 9218.0") || strings.Contains(text, "steady") {
		t.Errorf("it said %q", text)
	}
}
