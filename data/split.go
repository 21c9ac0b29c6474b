package data

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/rgat/rgat/internal/base/folderlock"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
)

// SplitSeedsOptions says which nodes to split, and how.
type SplitSeedsOptions struct {
	Path, DatasetSize string
	// TargetType is the node type that is classified; empty is as for train.
	TargetType string
	// NumClasses chooses the labels, and so in full the papers that have one; 0 is as for train.
	NumClasses int
	// RandomSeed is 42 for the reference's seeds.
	RandomSeed int64
	// ValidationFrac is the the share of the nodes in the validation set. 0 takes the reference's 0.005 for the benchmark's graphs.
	// For any other it takes 0.2, and then TestFrac defaults to 0.15.
	ValidationFrac float64
	// TestFrac, if set, first draws that share of the labelled nodes as test_idx.npy, unless there is one.
	TestFrac float64
	// Replace allows seeds that rgat did not draw to be overwritten.
	Replace bool
	// MemoryLimit is in bytes; 0 sets none. The work takes 4 bytes a node.
	MemoryLimit int64
	// PT also writes train_idx.pt and val_idx.pt, which the references' tools read.
	PT       bool
	Progress io.Writer
}

// SplitSeeds writes train_idx.npy and val_idx.npy. Without a test set they are the reference's: the first 0.6 of torch.randperm,
// and the next ValidationFrac. With one, every other labelled node is used. A lone training or validation set is completed.
func SplitSeeds(ctx context.Context, o SplitSeedsOptions) (err error) {
	defer mapfault.Begin().Catch(&err)
	switch {
	case !(o.ValidationFrac >= 0 && o.ValidationFrac <= 1-dataset.TrainFraction):
		return usage.Errorf("--validation_frac must be above 0 and at most %v, as the other nodes train, not %v",
			1-dataset.TrainFraction, o.ValidationFrac)
	case !(o.TestFrac >= 0 && o.TestFrac < 1):
		return usage.Errorf("--test_frac must be at least 0 and below 1, not %v", o.TestFrac)
	case o.NumClasses < 0:
		return usage.Errorf("--num_classes must not be negative")
	case o.DatasetSize == "full" && o.NumClasses != 0 && o.NumClasses != dataset.FewClasses && o.NumClasses != dataset.ManyClasses:
		return usage.Errorf("--num_classes must be %d or %d for full, not %d", dataset.FewClasses, dataset.ManyClasses, o.NumClasses)
	}
	lock, err := folderlock.Wait(ctx, filepath.Join(o.Path, o.DatasetSize), o.Progress)
	if err != nil {
		return err
	}
	defer lock.Close()
	options := dataset.Options{Path: o.Path, Name: o.DatasetSize, Target: o.TargetType, Classes: o.NumClasses, Warn: logging.To(o.Progress).Warning}
	shares := dataset.ReferenceShares
	if o.ValidationFrac == 0 && !dataset.IsBenchmark(o.Path, o.DatasetSize) {
		shares = dataset.OwnShares
	}
	shares.RandomSeed, shares.ValidationFraction = o.RandomSeed, cmp.Or(o.ValidationFrac, shares.ValidationFraction)
	shares.TestFraction = cmp.Or(o.TestFrac, shares.TestFraction)
	split := shares.Split()
	split.Replace, split.MemoryLimit, split.Torch = o.Replace, o.MemoryLimit, o.PT
	train, validation, err := dataset.SplitSeeds(ctx, options, split)
	if err == nil && o.Progress != nil {
		fmt.Fprintf(o.Progress, "The data set has %d training and %d validation seeds.\n", train, validation)
	}
	return err
}
