package importer

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/dataset/naming"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// Describe prints the types and classes of the data set that was made of the arrays.
func (j *Job) Describe(ctx context.Context, arrays []stage.Array, log io.Writer) error {
	for _, a := range arrays {
		if path.Base(a.Name) == featureFile || isSparse(a) {
			typeName, _, _ := strings.Cut(a.Name, "/")
			fmt.Fprintf(log, "nodes of %s: %s, of width %s\n",
				typeName, humanize.Comma(int64(a.Shape[0])), humanize.Comma(int64(a.Shape[1])))
		}
	}
	for _, a := range arrays {
		if path.Base(a.Name) == dataset.LabelFile(0) {
			if err := j.describeClasses(ctx, a, log); err != nil {
				return err
			}
		}
	}
	return nil
}

// scan visits the rows of an array of int64 that was made.
func (j *Job) scan(ctx context.Context, a stage.Array, visit func(rows []int64)) error {
	reader := table.Reader{Format: table.NumPy, BlockValues: 1 << 16}
	return reader.Read(filepath.Join(j.Stage.Final, a.Name), func(block table.Block) error {
		visit(hostmem.As[int64](block.Data))
		return context.Cause(ctx)
	})
}

func (j *Job) describeClasses(ctx context.Context, labels stage.Array, log io.Writer) error {
	counts := map[int64]int64{}
	err := j.scan(ctx, labels, func(rows []int64) {
		for _, label := range rows {
			counts[max(label, -1)]++
		}
	})
	if err != nil {
		return err
	}
	names, err := naming.ReadHeadings(j.Stage.Final, path.Dir(labels.Name))
	if err != nil {
		return err
	}
	unlabelled := counts[-1]
	delete(counts, -1)
	const most = 50
	classes := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(classes, func(a, b int64) int { return int(counts[b] - counts[a]) })
	var parts []string
	for _, class := range classes[:min(len(classes), most)] {
		name := fmt.Sprint(class)
		if int(class) < len(names.Classes) {
			name = fmt.Sprintf("%.40s", names.Classes[class])
		}
		parts = append(parts, strconv.Quote(name)+" "+humanize.Comma(counts[class]))
	}
	if len(classes) > most {
		parts = append(parts, fmt.Sprintf("and %d smaller ones", len(classes)-most))
	}
	fmt.Fprintf(log, "classes of %s: %s; %s without a label\n",
		path.Dir(labels.Name), strings.Join(parts, ", "), humanize.Comma(unlabelled))
	return nil
}
