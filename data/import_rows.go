package data

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/prepare/overlay"
	"github.com/rgat/rgat/internal/prepare/stage"
	"github.com/rgat/rgat/internal/prepare/tablegraph"
	"github.com/rgat/rgat/internal/train/rundir"
)

const aloneHint = "--alone imports the tables as a graph of their own, without their neighbours among the old rows"

// graphToJoin names the data set of the run of Like. It is nil if the tables are a graph of their own.
func (o ImportOptions) graphToJoin() (*overlay.Origin, error) {
	if o.Like == "" || o.Alone {
		return nil, nil
	}
	run := o.Like
	if info, err := os.Stat(run); err == nil && !info.IsDir() {
		run = cmp.Or(rundir.OfWeights(run), run)
	}
	if !atomicfile.Exists(filepath.Join(run, rundir.ConfigFile)) {
		return nil, fmt.Errorf("--like: %s does not say which graph the new rows join; give the --out_dir of a run.\n%s", o.Like, aloneHint)
	}
	config, err := rundir.ReadConfig(run)
	if err != nil {
		return nil, err
	}
	origin := &overlay.Origin{Path: config.Values["path"], Name: config.Values["dataset_size"]}
	if !atomicfile.Exists(dataset.Folder(origin.Path, origin.Name)) && atomicfile.Exists(dataset.Folder(o.Path, origin.Name)) {
		origin.Path = o.Path // the data has moved since the run
	}
	if origin.Name == o.DatasetSize && isSameFolder(origin.Path, o.Path) {
		fmt.Fprintf(cmp.Or(o.Progress, io.Discard), "%s is the run's own data set, so the tables replace it, as with --alone.\n", origin.Name)
		return nil, nil
	}
	return origin, nil
}

func isSameFolder(a, b string) bool {
	first, errFirst := os.Stat(cmp.Or(a, "."))
	second, errSecond := os.Stat(cmp.Or(b, "."))
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// importRows stores only the new rows. It joins them once, so that it refuses what a prediction would.
func (o ImportOptions) importRows(ctx context.Context, folder *tablegraph.Folder, job *importer.Job, tables tablegraph.Options, origin overlay.Origin, maker string) error {
	if err := job.Stage.CheckMaker(maker); err != nil {
		return err
	}
	stored, err := dataset.Open(ctx, dataset.Options{
		Path: origin.Path, Name: origin.Name, Target: tables.Like.Target, AddReverse: true, OriginalFeatures: true, SkipSeeds: true, Threads: job.Threads,
	})
	if err != nil {
		return fmt.Errorf("--like: the new rows join the run's data set, %s: %w.\n%s", origin.Name, err, aloneHint)
	}
	defer stored.Close()
	base, err := overlay.NewBase(ctx, stored, tables.Like)
	if err != nil {
		return err
	}
	rows, err := folder.NewRows(ctx, base, *job, tables)
	if err != nil {
		return err
	}
	joined, err := base.Join(ctx, rows)
	if err != nil {
		return err
	}
	for _, warning := range joined.Warnings {
		job.Warn(warning)
	}
	if isSameFolder(origin.Path, o.Path) { // the two may then move together
		origin.Path = ""
	}
	files, err := writeRows(ctx, rows, origin, tables.Scratch)
	if err == nil {
		err = job.Stage.Make(ctx, maker, files, o.Progress)
	}
	if err == nil && o.Progress != nil {
		fmt.Fprintf(o.Progress, "%s Only they are stored; predict and evaluate join them to %s.\n", joined.Summary(), origin.Name)
	}
	return err
}

func writeRows(ctx context.Context, rows *overlay.Rows, origin overlay.Origin, scratch string) (files []stage.Array, err error) {
	if err := cmp.Or(os.RemoveAll(scratch), os.MkdirAll(scratch, 0o777), rows.Write(scratch, origin)); err != nil {
		return nil, err
	}
	err = fs.WalkDir(os.DirFS(scratch), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		file := stage.Array{Name: name, File: filepath.Join(scratch, name), Bytes: info.Size()}
		file.Recipe, err = stage.Digest(ctx, file.File)
		files = append(files, file)
		return err
	})
	return files, err
}
