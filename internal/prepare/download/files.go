package download

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// connections is how many files are fetched, or checked, at once.
const connections = 4

// getFiles fetches large or full. Of the files that the data set holds already, from whatever tool, it
// keeps the right ones, goes on with those that are cut short, and replaces the others.
func (c client) getFiles(ctx context.Context, s *stage.Stage, size string, log io.Writer) error {
	files, err := c.largeFiles()
	if size == "full" {
		files, err = c.fullFiles(ctx)
	}
	if err != nil {
		return err
	}
	if err := forEach(ctx, files, c.probe); err != nil {
		return err
	}
	// The largest take longest, so they start first.
	slices.SortStableFunc(files, func(a, b *remote) int { return cmp.Compare(b.size, a.size) })
	if files, err = withoutWhole(ctx, s, files, log); err != nil {
		return err
	}

	var total, missing int64
	for _, file := range files {
		if err := adoptCutShort(s, file); err != nil {
			return err
		}
		total += max(file.size, 0)
		if !s.Has(file.name) {
			missing += max(file.size-sizeOf(file.partPath(s.Path(file.name))), 0)
		}
	}
	if err := s.RequireSpace(missing); err != nil || len(files) == 0 {
		return err
	}
	bar := progress.New(log, "download "+size, total, progress.Bytes)
	defer bar.Done()
	err = forEach(ctx, files, func(ctx context.Context, file *remote) error {
		if s.Has(file.name) {
			bar.Skip(max(file.size, 0))
			return nil
		}
		return c.fetch(ctx, file, s.Path(file.name), bar)
	})
	if err != nil {
		return err
	}
	return s.Merge(ctx, s.Work, log)
}

// withoutWhole leaves out the files that the data set has, with the right size and checksum.
func withoutWhole(ctx context.Context, s *stage.Stage, files []*remote, log io.Writer) ([]*remote, error) {
	var present []*remote
	var total int64
	for _, file := range files {
		if !s.Has(file.name) && sizeOf(filepath.Join(s.Final, file.name)) == file.size {
			present, total = append(present, file), total+file.size
		}
	}
	if len(present) == 0 {
		return files, nil
	}
	bar := progress.New(log, "check the files at hand", total, progress.Bytes)
	defer bar.Done()
	err := forEach(ctx, present, func(ctx context.Context, file *remote) (err error) {
		if file.md5 == "" {
			bar.Skip(file.size)
			file.atHand = true
			return nil
		}
		path := filepath.Join(s.Final, file.name)
		file.atHand, err = hasChecksum(ctx, path, file.md5, bar.Add)
		if err == nil && !file.atHand {
			bar.Printf("%s has another MD5 than the published one, and will be replaced", path)
		}
		return err
	})
	return slices.DeleteFunc(files, func(file *remote) bool { return file.atHand }), err
}

// adoptCutShort goes on with a file that another tool began, where a checksum will tell if that was right.
func adoptCutShort(s *stage.Stage, file *remote) error {
	begun, part := filepath.Join(s.Final, file.name), file.partPath(s.Path(file.name))
	info, err := os.Lstat(begun)
	adoptable := err == nil && info.Mode().IsRegular() && info.Size() < file.size && file.md5 != ""
	if !adoptable || s.Has(file.name) || info.Size() <= sizeOf(part) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(part), 0o777); err != nil {
		return err
	}
	return atomicfile.Move(atomicfile.Step{From: begun, To: part})
}

// forEach stops all the work at the first failure.
func forEach(ctx context.Context, files []*remote, work func(context.Context, *remote) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(connections)
	for _, file := range files {
		group.Go(func() error { return work(ctx, file) })
	}
	return group.Wait()
}
