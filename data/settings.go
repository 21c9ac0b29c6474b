package data

import (
	"cmp"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/usage"
)

const (
	defaultMemoryLimit = 512_000_000
	leastMemoryLimit   = 1_000_000
	// runtimeMemory is what the program takes before it holds any data.
	runtimeMemory = 24_000_000
)

// workingMemory checks --memory_limit and --threads, and returns the bytes that are left for data.
func workingMemory(limit int64, threads int) (int, error) {
	limit = cmp.Or(limit, defaultMemoryLimit)
	switch {
	case limit < leastMemoryLimit:
		return 0, usage.Errorf("--memory_limit must be at least %s, not %d bytes; give it a unit, as in 512MB",
			humanize.Bytes(leastMemoryLimit), limit)
	case threads < 0:
		return 0, usage.Errorf("--threads must not be negative; 0 takes every core")
	default:
		return int(max(limit-runtimeMemory, limit/2)), nil
	}
}

// parsePrecision reads --feature_dtype. Empty and "auto" give 0.
func parsePrecision(name string) (dtype.Type, error) {
	t, known := dtype.Parse(strings.ToLower(cmp.Or(name, "auto")))
	if !known || t != 0 && t != dtype.Float32 && t != dtype.Float16 && t != dtype.Float8 {
		return 0, usage.Errorf("--feature_dtype must be fp32, fp16 or fp8, not %q", name)
	}
	return t, nil
}
