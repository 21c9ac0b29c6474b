package data

import (
	"cmp"
	"context"
	"io"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/stage"
	"github.com/rgat/rgat/internal/prepare/synthetic"
)

// GenerateOptions describes an IGBH-shaped graph. The numbers of other nodes and of edges follow from Papers.
type GenerateOptions struct {
	// The graph is written to <Path>/<DatasetSize>/processed.
	Path, DatasetSize string

	// Papers, Dim and NumClasses must be set. Dim is the width of every type's features.
	Papers, Dim, NumClasses int
	// ValidationFrac is the share of the papers that validate, of which there is at least one; 0.6 of them train.
	ValidationFrac float64
	// FeatureDType is "fp32", the default, or "fp16".
	FeatureDType string
	RandomSeed   int64

	// Threads changes no byte of the result; 0 takes every core.
	Threads  int
	Progress io.Writer
}

// Generate writes a graph with features, labels and seeds, in memory that does not grow with it.
// It replaces only a graph that it made itself, and does nothing if that one has the same options.
func Generate(ctx context.Context, o GenerateOptions) error {
	g, err := o.graph()
	if err != nil {
		return err
	}
	s, err := stage.Open(ctx, "generate", o.Path, o.DatasetSize, o.Progress)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.Make(ctx, dataset.Generator, g.Arrays(ctx, parallel.Threads(o.Threads)), o.Progress)
}

func (o GenerateOptions) graph() (synthetic.Graph, error) {
	featureType, _ := dtype.Parse(cmp.Or(o.FeatureDType, "fp32"))
	g := synthetic.Graph{
		Papers: o.Papers, Width: o.Dim, Classes: o.NumClasses, ValidationFraction: o.ValidationFrac, FeatureType: featureType, Seed: o.RandomSeed,
	}
	switch {
	case featureType != dtype.Float32 && featureType != dtype.Float16:
		return g, usage.Errorf("--feature_dtype must be fp32 or fp16, not %q; `rgat compress-graph` makes fp8 from either", o.FeatureDType)
	case o.Threads < 0:
		return g, usage.Errorf("--threads must not be negative; 0 takes every core")
	default:
		return g, g.Check("--papers")
	}
}
