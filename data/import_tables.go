package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/prepare/schema"
	"github.com/rgat/rgat/internal/prepare/stage"
	"github.com/rgat/rgat/internal/prepare/tablegraph"
	"github.com/rgat/rgat/internal/train/rundir"
)

func (o ImportOptions) tableOptions() (tablegraph.Options, error) {
	options := tablegraph.Options{
		Skip: o.SkipColumns, NoLabel: o.NoLabel, AsIs: o.Encode == "none", Task: schema.Task(o.Task), Encoding: o.Encoding,
		Dense: o.Dense, Log: o.Progress,
	}
	var badLinks, badTimes, badFile error
	options.Links, badLinks = tablegraph.ParseLinks(o.LinkColumns)
	options.Times, badTimes = tablegraph.ParseTimes(o.TimeColumns)
	if dayFirst := o.DateOrder == "day_first"; o.DateOrder != "" {
		options.DayFirst = &dayFirst
	}
	switch {
	case !slices.Contains([]string{"", "auto", "none"}, o.Encode):
		return options, usage.Errorf("--encode must be auto or none, not %q; --columns gives columns other kinds", o.Encode)
	case o.Task != "" && !slices.Contains(schema.Tasks, options.Task):
		return options, usage.Errorf("--task must be classes, multilabel or regression, not %q", o.Task)
	case !slices.Contains([]string{"", "day_first", "month_first"}, o.DateOrder):
		return options, usage.Errorf("--date_order must be day_first or month_first, not %q", o.DateOrder)
	case options.Times.Columns != nil && o.MissingFeatures == importer.Mean:
		return options, usage.Errorf("--missing_features mean would show a seed the rows after its time; with --time_columns, leave it out")
	case o.Alone && o.Like == "":
		return options, usage.Errorf("--alone goes with --like; without that, the tables are a graph of their own anyway")
	case o.Like != "" && o.Columns != "":
		return options, usage.Errorf("--like takes the run's kinds of columns, so --columns cannot choose any; leave one out")
	case o.Columns != "":
		options.Choices, badFile = tablegraph.ReadChoices(o.Columns)
	case o.Like != "":
		options.Like, badFile = schemaOf(o.Like)
	}
	return options, errors.Join(badLinks, badTimes, badFile)
}

// schemaOf takes a run's folder, or a file of weights that carries its encoders.
func schemaOf(like string) (*schema.Schema, error) {
	if info, err := os.Stat(like); err != nil || info.IsDir() {
		return schema.Read(like)
	}
	weights, err := rundir.ReadCheckpoint(like)
	if err != nil {
		return nil, fmt.Errorf("--like: %w", err)
	}
	if weights.Notes == nil || weights.Notes.Data.Encoders == nil {
		return nil, fmt.Errorf("--like: %s carries no encoders; give the --out_dir of a run on tables that rgat imported", like)
	}
	s, err := schema.Parse(weights.Notes.Data.Encoders)
	if err != nil {
		return nil, fmt.Errorf("--like: the record of encoders in %s %w", like, err)
	}
	return s, nil
}

// tableFlag names a flag that was given, of those that only tables take.
func (o ImportOptions) tableFlag() string {
	for _, flag := range []struct {
		name    string
		isGiven bool
	}{
		{"--skip_columns", len(o.SkipColumns) > 0}, {"--encode", o.Encode == "auto"}, {"--columns", o.Columns != ""},
		{"--link_columns", len(o.LinkColumns) > 0}, {"--no_label", len(o.NoLabel) > 0}, {"--like", o.Like != ""},
		{"--task", o.Task != "" && o.Task != string(schema.Classes)}, {"--time_columns", len(o.TimeColumns) > 0 && o.TimeColumns[0] != "none"},
		{"--encoding", o.Encoding != ""}, {"--date_order", o.DateOrder != ""},
	} {
		if flag.isGiven {
			return flag.name
		}
	}
	return ""
}

// tableArrays returns no arrays, without parsing the tables, if the data set was made from the same bytes and options.
func tableArrays(ctx context.Context, folder *tablegraph.Folder, job *importer.Job, o tablegraph.Options, maker string) ([]stage.Array, error) {
	if err := job.Stage.CheckMaker(maker); err != nil {
		return nil, err
	}
	recipe, err := folder.Recipe(ctx, *job, o)
	if err != nil {
		return nil, err
	}
	if job.Stage.IsCurrent(maker, recipe) {
		fmt.Fprintln(cmp.Or(o.Log, io.Discard), "The tables and the flags are unchanged, so the data set is up to date.")
		return nil, nil
	}
	return folder.Arrays(ctx, *job, o, recipe)
}
