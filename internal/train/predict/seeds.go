package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/train/job"
)

// ReadSeeds gives every machine the nodes that the first finds in the file of --seeds.
func (m *Model) ReadSeeds(ctx context.Context, path string) ([]int32, error) {
	seeds, err := job.FromFirstMachine(ctx, m.Job, func() ([]int32, error) { return m.readSeeds(ctx, path) })
	if err != nil {
		return nil, fmt.Errorf("--seeds: %w", err)
	}
	return seeds, nil
}

func (m *Model) readSeeds(ctx context.Context, path string) (seeds []int32, err error) {
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return m.readPipedSeeds(ctx, path)
	}
	if m.Data.Names.AreIn(path) {
		seeds, err = m.Data.Names.ReadSeeds(ctx, path)
	} else {
		seeds, err = dataset.ReadSeeds(path, m.Data.TargetType())
	}
	if err == nil && len(seeds) == 0 {
		err = fmt.Errorf("%s lists no node", path)
	}
	return seeds, err
}

// ReadSeedsToScore is ReadSeeds for labelled nodes. The list may name training nodes on purpose.
func (m *Model) ReadSeedsToScore(ctx context.Context, path string) ([]int32, error) {
	listed, err := m.ReadSeeds(ctx, path)
	if err != nil {
		return nil, err
	}
	seeds := dataset.Distinct(slices.Clone(listed), m.Data.TargetType())
	trained, err := m.Data.TrainedAmong(seeds)
	if len(trained) > 0 {
		m.Job.Log.Warnf("the weights were trained on %d of the %d nodes of --seeds, so this is no validation or test score", len(trained), len(seeds))
	}
	return listed, cmp.Or(err, m.Data.CheckLabels(ctx, seeds, m.Job.Settings().Threads))
}

// maxPipedBytes would hold every paper of IGBH-Full.
const maxPipedBytes = 4 << 30

// readPipedSeeds takes text from a pipe, or for "-" from standard input, by way of a file: its readers look ahead.
func (m *Model) readPipedSeeds(ctx context.Context, path string) ([]int32, error) {
	pipe, name := os.Stdin, "standard input"
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		pipe, name = opened, path
	}
	spool, err := os.CreateTemp("", "rgat-seeds-*.txt")
	if err != nil {
		return nil, err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	copied := make(chan error, 1)
	go func() { // a read of a terminal cannot be cancelled
		bytes, err := io.Copy(spool, io.LimitReader(pipe, maxPipedBytes))
		if bytes == maxPipedBytes {
			err = fmt.Errorf("%s has more than %s; give the seeds as an .npy file", name, humanize.IBytes(maxPipedBytes))
		}
		copied <- err
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-copied:
		if err != nil {
			return nil, err
		}
	}
	seeds, err := m.readSeeds(ctx, spool.Name())
	if err != nil && ctx.Err() == nil {
		err = errors.New(strings.ReplaceAll(err.Error(), spool.Name(), name))
	}
	return seeds, err
}

// EveryNode lists those of the classified type.
func (m *Model) EveryNode() []int32 {
	seeds := make([]int32, m.Data.TargetType().Count)
	for id := range seeds {
		seeds[id] = int32(id)
	}
	return seeds
}
