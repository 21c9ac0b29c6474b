// Package verify reads every value and id of a data set and of its partitions, and compares each
// converted form with its source. It goes on after a fault, so that one run finds them all.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/manifest"
	"github.com/rgat/rgat/internal/prepare/partition"
)

type verifier struct {
	options  dataset.Options
	progress io.Writer
	table    *tabwriter.Writer
	// problems and warnings hold each message once, though a relation and its reverse share a file.
	problems []error
	warnings []string
	// sawLabels says that the labels and seeds, which all parts share, are in the table.
	sawLabels bool

	// The rest describes the data set, where that is at hand, for its parts to be compared with.
	schema   graph.Schema
	features []array.Array
	// edges has a digest for each relation, which is nil where the relation is faulty.
	edges []*digest
}

// Run checks whichever of the data set and its partitions exist, and writes a table of what it read.
// Its error lists every fault.
func Run(ctx context.Context, options dataset.Options, table, progress io.Writer) error {
	v := &verifier{options: options, progress: progress, table: tabwriter.NewWriter(table, 0, 0, 2, ' ', 0)}
	v.options.Threads = parallel.Threads(options.Threads)
	v.options.Warn = func(message string) {
		if !slices.Contains(v.warnings, message) {
			v.warnings = append(v.warnings, message)
			options.Warn(message)
		}
	}
	hasParts := partition.Exists(options.Path, options.Name)
	if err := manifest.Refresh(ctx, dataset.Folder(options.Path, options.Name), progress, manifest.Every); err != nil {
		return err
	}
	inventory, err := dataset.Inspect(v.options)
	if errors.Is(err, dataset.ErrMissing) && !hasParts {
		return err
	}

	fmt.Fprintln(v.table, "item\tform\tcount\tresult")
	if err == nil {
		defer inventory.Close()
		v.dataset(ctx, inventory)
	} else if !errors.Is(err, dataset.ErrMissing) {
		v.record(options.Name, "files", -1, err)
	}
	if hasParts {
		v.partitions(ctx)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	fmt.Fprintf(v.table, "faults: %d, warnings: %d\n", len(v.problems), len(v.warnings))
	return errors.Join(append(v.problems, v.table.Flush())...)
}

func (v *verifier) warnf(format string, args ...any) { v.options.Warn(fmt.Sprintf(format, args...)) }

// record adds a row to the table, and reports whether it is sound. A negative count is left blank.
func (v *verifier) record(item, form string, count int, err error) bool {
	shown, result := humanize.Comma(int64(count)), "ok"
	if err != nil {
		result = "FAULT"
		if !slices.ContainsFunc(v.problems, func(known error) bool { return known.Error() == err.Error() }) {
			v.problems = append(v.problems, err)
		}
	}
	if count < 0 {
		shown = "-"
	}
	if strings.ContainsFunc(item, func(r rune) bool { return !strconv.IsPrint(r) }) {
		item = strconv.Quote(item)
	}
	fmt.Fprintf(v.table, "%s\t%s\t%s\t%s\n", item, form, shown, result)
	return err == nil
}
