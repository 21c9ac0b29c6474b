package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// IfMissing fetches tiny, small or medium, as the reference's scripts do, unless its folder holds more than seeds.
func IfMissing(ctx context.Context, o dataset.Options, log io.Writer) error {
	folder := dataset.Folder(o.Path, o.Name)
	entries, err := os.ReadDir(folder)
	isData := func(entry fs.DirEntry) bool {
		stem := strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name()))
		return stem != dataset.TrainSeeds && stem != dataset.ValidationSeeds && entry.Name() != dataset.SplitFile
	}
	if !isArchive(o.Name) || slices.ContainsFunc(entries, isData) || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	fmt.Fprintf(cmp.Or(log, io.Discard), "There is no data set in %s, so IGBH %s is fetched.\n", folder, o.Name)
	if err := Run(ctx, Options{Path: o.Path, DatasetSize: o.Name, Retries: DefaultRetries, Progress: log}); err != nil {
		const message = "%s is missing, and could not be fetched: %w.\n" +
			"If it is elsewhere, set --path (--src_path for partition). Here, $RGAT_MIRROR stands for --mirror"
		return fmt.Errorf(message, folder, err)
	}
	return nil
}

// WithSeedsIfMissing is IfMissing for a command that needs seeds too. Where those sizes have none, it draws the reference's.
func WithSeedsIfMissing(ctx context.Context, o dataset.Options, log io.Writer) error {
	folder := dataset.Folder(o.Path, o.Name)
	if err := IfMissing(ctx, o, log); err != nil || !isArchive(o.Name) || seedSets(folder) == 2 {
		return err
	}
	// Another node on this file system may be between the two files.
	lock, err := stage.Open(ctx, "split-seeds", o.Path, o.Name, log)
	if err != nil {
		return fmt.Errorf("%s has no seeds, and they could not be drawn: %w", folder, err)
	}
	defer lock.Close()
	if seedSets(folder) > 0 {
		return nil // never overwrite a user's; opening names the one that is missing
	}
	train, validation, err := dataset.SplitSeeds(ctx, o, dataset.ReferenceShares.Split())
	if err == nil {
		fmt.Fprintf(cmp.Or(log, io.Discard), "Drew the reference's %d training and %d validation seeds.\n", train, validation)
	}
	return err
}

// seedSets counts which of the training and the validation seeds have a file.
func seedSets(folder string) (sets int) {
	for _, stem := range []string{dataset.TrainSeeds, dataset.ValidationSeeds} {
		if len(dataset.SeedFiles(folder, stem)) > 0 {
			sets++
		}
	}
	return sets
}
