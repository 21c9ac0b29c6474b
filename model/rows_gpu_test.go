//go:build gpu

package model_test

import "testing"

func TestNewRowsOnAGPUScoreAsInAFullImport(t *testing.T) {
	for seed, s := range shops {
		if s.name == "counts" || s.name == "means" || s.name == "sampled" || s.name == "recent" {
			s.flags += " cpu_mode=false precision=fp32 max_steps=1"
			t.Run(s.name, func(t *testing.T) { s.compareWays(t, uint64(seed)) })
		}
	}
}
