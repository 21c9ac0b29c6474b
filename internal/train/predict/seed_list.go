package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/dataset"
)

// SeedList is the file of --seeds, or none.
type SeedList struct {
	path string
	// pipe names the source of a file that is a temporary copy.
	pipe string
}

// maxPipedBytes would hold every paper of IGBH-Full.
const maxPipedBytes = 4 << 30

// OpenSeedList copies text from a pipe, or for "-" from standard input, into a file, as its readers look ahead.
func OpenSeedList(ctx context.Context, path string) (list SeedList, err error) {
	pipe, name := os.Stdin, "standard input"
	if path != "-" {
		if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() || info.IsDir() {
			return SeedList{path: path}, nil //nolint:nilerr // Read reports it
		}
		if pipe, err = os.Open(path); err != nil {
			return list, fmt.Errorf("--seeds: %w", err)
		}
		defer pipe.Close()
		name = path
	}
	spool, err := os.CreateTemp("", "rgat-seeds-*.txt")
	if err != nil {
		return list, fmt.Errorf("--seeds: %w", err)
	}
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
		err = context.Cause(ctx)
	case err = <-copied:
	}
	if list = (SeedList{spool.Name(), name}); err != nil {
		list.Close()
		return SeedList{}, fmt.Errorf("--seeds: %w", err)
	}
	return list, nil
}

// Close removes any copy.
func (l SeedList) Close() {
	if l.pipe != "" {
		_ = os.Remove(l.path) // it is in the folder of temporary files
	}
}

// Read returns the listed nodes. Without a file, they are those of any new rows, or else all.
func (l SeedList) Read(ctx context.Context, m *Model) (seeds []int32, err error) {
	switch {
	case l.path == "":
		return m.defaultSeeds()
	case m.Data.Names.AreIn(l.path):
		seeds, err = m.Data.Names.ReadSeeds(ctx, l.path)
	default:
		seeds, err = dataset.ReadSeeds(l.path, m.Data.TargetType())
	}
	switch {
	case err == nil && len(seeds) > 0:
		return seeds, nil
	case err == nil:
		err = fmt.Errorf("%s lists no node", cmp.Or(l.pipe, l.path))
	case l.pipe != "" && ctx.Err() == nil:
		err = errors.New(strings.ReplaceAll(err.Error(), l.path, l.pipe))
	}
	return nil, fmt.Errorf("--seeds: %w", err)
}

// fewBytes holds a few thousand ids, or a few hundred rows.
const fewBytes = 32 << 10

// NamesFewNodes tells, before any data is open, whether the seeds or else the tables of new rows are so few that
// loading the graph would take longer than predicting. It goes by the size of their files.
func NamesFewNodes(seeds SeedList, rows string) bool {
	var bytes int64
	path, err := filepath.EvalSymlinks(cmp.Or(seeds.path, rows))
	if err != nil || seeds.path == "" && rows == "" {
		return false
	}
	err = filepath.WalkDir(path, func(file string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(file)
		if err == nil && !info.IsDir() {
			bytes += info.Size()
		}
		return err
	})
	return err == nil && bytes <= fewBytes
}
