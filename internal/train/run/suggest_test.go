package run

import (
	"testing"

	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/settings"
)

func TestWhichRunsAreAdvisedOnTheirPrecision(t *testing.T) {
	const fullModel = 13_115_303
	for _, c := range []struct {
		name              string
		given             settings.Values
		seeds, parameters int
		advised           bool
	}{
		{"two epochs of the shaped graph", nil, 300_000, fullModel, true},
		{"ten steps of it", settings.Values{"max_steps": "10"}, 300_000, fullModel, false},
		{"two epochs that ask for fp32", settings.Values{"precision": "fp32"}, 300_000, fullModel, false},
		{"a small model on a small graph", nil, 12_000, 200_000, false},
		{"the same with --auto", settings.Values{"auto": "true"}, 12_000, 200_000, false},
	} {
		s := testkit.Must(settings.Request{Given: c.given}.Check())
		s.TrainBatchSize = 128
		if wantsAdvice(s, 1, c.seeds, c.parameters) != c.advised {
			t.Errorf("%s should get advice: %t", c.name, c.advised)
		}
	}
}
