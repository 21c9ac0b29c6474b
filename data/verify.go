package data

import (
	"cmp"
	"context"
	"io"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/verify"
)

// VerifyOptions names a data set, and the settings that it will be trained with.
type VerifyOptions struct {
	Path, DatasetSize string
	// TargetType is the node type that is classified; empty is as for train.
	TargetType string
	// NumClasses chooses the labels; 0 is as for train.
	NumClasses int
	// AsStored adds no reverse edges and no self-loops.
	AsStored bool
	// Layout is that of GLT's partitions; empty tells it from their files.
	Layout  string
	Threads int
	// Output receives a table of what was checked.
	Output, Progress io.Writer
}

// Verify reads every value and id of a data set, of its converted forms, and of those of its parts that
// are on this machine. Its error lists every fault; warnings are not faults.
func Verify(ctx context.Context, o VerifyOptions) (err error) {
	defer mapfault.Begin().Catch(&err)
	layout, err := dataset.ParseLayout(o.Layout)
	if err != nil {
		return err
	}
	if o.NumClasses < 0 || o.Threads < 0 {
		return usage.Errorf("--num_classes and --threads must not be negative")
	}
	options := dataset.Options{
		Path: o.Path, Name: o.DatasetSize, Target: o.TargetType, Classes: o.NumClasses,
		AddReverse: !o.AsStored, Layout: layout, Threads: parallel.Threads(o.Threads), Warn: logging.To(o.Progress).Warning,
	}
	return verify.Run(ctx, options, cmp.Or(o.Output, io.Discard), o.Progress)
}
