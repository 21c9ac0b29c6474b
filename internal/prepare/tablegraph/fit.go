package tablegraph

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"text/tabwriter"

	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// feature is a column and its encoder.
type feature struct {
	*encode.Fitted
	at int
	// items is the length of a list whose numbers are taken as they are.
	items int
}

// inferFromSample takes all that is needed from the first sample, which then need not be kept.
func (b *builder) inferFromSample(ctx context.Context, t *nodeTable, s *sample) (err error) {
	b.findCopies(t, s)
	b.inspectKeys(t, s)
	if t.time >= 0 {
		if t.stored.Time, err = b.fitTime(ctx, t.input, s, t.time); err != nil {
			return err
		}
	}
	if !b.Times.None && len(b.tables)+len(b.folder.Edges) > 1 {
		t.periods = b.findPeriods(t.input, s, slices.DeleteFunc(slices.Clone(t.others), func(at int) bool { return at == t.time }))
	}
	if b.Times.areGiven() {
		return nil // the encoders wait until the test period is known
	}
	return b.fit(ctx, t, s)
}

// resample surveys some columns, without the rows that are held out. Release its Size afterwards.
func (b *builder) resample(ctx context.Context, in *input, columns []int, heldOut []bool) (*sample, error) {
	s := newSample(in, columns)
	defer s.Close()
	if len(columns) == 0 {
		return s, nil
	}
	return s, table.Scan(ctx, in.Source, columns, func(batch *table.Batch, blanks *[]int32) error {
		own, err := partOf(heldOut, batch)
		if err == nil {
			*blanks = encode.CountBlanks(batch.Columns, own, *blanks)
		}
		return err
	}, func(batch *table.Batch, blanks *[]int32) error {
		own, _ := partOf(heldOut, batch) // as it was checked above
		before := s.Size()
		s.Add(batch.Columns, batch.First, batch.Rows, own, *blanks)
		return b.hold(s.Size() - before)
	})
}

// partOf returns a batch's part of a list with an entry for each row. The list may be empty.
func partOf[T any](all []T, batch *table.Batch) ([]T, error) {
	switch {
	case len(all) == 0:
		return nil, nil
	case batch.First+batch.Rows > len(all):
		return nil, changed(batch.Path)
	}
	return all[batch.First:][:batch.Rows], nil
}

func changed(path string) error { return fmt.Errorf("%s changed while it was read; try again", path) }

// fit gives each of the table's other columns an encoder.
func (b *builder) fit(ctx context.Context, t *nodeTable, s *sample) error {
	requests, reasons := make([]encode.Request, len(t.others)), make([]string, len(t.others))
	for i, at := range t.others {
		r := encode.Request{At: s.places[at], Name: t.keys[at], Choice: b.Choices.of(t.of.name, t.keys[at]).Choice}
		switch {
		case at == t.time && r.Kind != encode.LeftOut && (b.AsIs || t.stored.Time.Unit != ""):
			reasons[i] = "it is the rows' time"
		case at == t.time && (r.Kind == "" || r.Kind == encode.Date):
			r.Kind, r.Cyclic = encode.Date, true // a model learns nothing about later years from the year itself
		case r.Kind != "":
		case t.copies[at]:
			reasons[i] = "it is a copy of the label"
		case databaseColumn.MatchString(r.Name):
			reasons[i] = "the database's own"
		case b.AsIs:
			r.Kind = encode.AsIs
		}
		if reasons[i] != "" {
			r.Kind = encode.LeftOut
		}
		requests[i] = r
	}
	fitted, err := s.Fit(requests, b.dialect(t.input), b.job.Threads)
	if err != nil {
		return t.locate(ctx, s.columns, err)
	}
	for i, at := range t.others {
		f := feature{Fitted: fitted[i], at: at}
		if reasons[i] != "" {
			f.LeaveOut(reasons[i])
		}
		if f.Kind == encode.AsIs && t.Fields[at].Kind == table.List {
			if first, _ := s.Values(s.places[at], 1); first.Len() > 0 {
				from, to := first.Range(0)
				f.items = to - from
			}
		}
		t.features = append(t.features, f)
	}
	if err := b.countValues(ctx, t); err != nil {
		return err
	}
	labels := b.labelsToGuess(&t.labels)
	for _, f := range t.features {
		if f.Kind != encode.LeftOut && f.items == 0 {
			b.warnOfLeak(t, s, f.at, f.Column, labels)
		}
	}
	return nil
}

// countValues completes the encoders of categories, lists and text, which count over the whole table.
func (b *builder) countValues(ctx context.Context, t *nodeTable) error {
	var columns []int
	var vocabularies []*encode.Vocabulary
	size := 0
	for _, f := range t.features {
		if f.Vocabulary != nil {
			columns, vocabularies, size = append(columns, f.at), append(vocabularies, f.Vocabulary), size+f.Vocabulary.Size()
		}
	}
	if columns == nil {
		return nil
	}
	if err := b.hold(size); err != nil {
		return fmt.Errorf("%s: %w, or give some columns to --skip_columns", t.Path, err)
	}
	err := table.Scan(ctx, t.Source, columns, func(batch *table.Batch, found *[]encode.Found) error {
		heldOut, err := partOf(t.heldOut, batch)
		*found = reuse.Resized(*found, len(columns))
		for i := 0; i < len(columns) && err == nil; i++ {
			vocabularies[i].Find(&batch.Columns[i], heldOut, &(*found)[i])
		}
		return err
	}, func(_ *table.Batch, found *[]encode.Found) error {
		before := size
		size = 0
		for i, v := range vocabularies {
			v.Add(&(*found)[i])
			size += v.Size()
		}
		return b.hold(size - before)
	})
	for _, v := range vocabularies {
		v.Finish()
	}
	return cmp.Or(err, b.hold(-size))
}

// settleFeatures puts the encoders into the schema, chooses how each type is stored, and says so.
func (b *builder) settleFeatures(context.Context) error {
	for _, t := range b.tables {
		for _, f := range t.features {
			if f.items == 0 {
				t.stored.Columns = append(t.stored.Columns, f.Column)
			}
			for item := range f.items {
				t.stored.Columns = append(t.stored.Columns, &encode.Column{Name: schema.ItemName(f.Name, item), Kind: encode.AsIs})
			}
		}
		dense, sparse := b.schema.Widths(t.of.name)
		if b.schema.Keys[t.of.name] != nil {
			dense, sparse = 0, 0
		}
		if dense+sparse > table.MaxWidth {
			return fmt.Errorf("%s gives %d features, and the limit is %d; give some columns to --skip_columns", t.Path, dense+sparse, table.MaxWidth)
		}
		b.say("%s: %s %s, %s", t.file.base(), count(t.rows, "node", ""), t.describeIDs(), count(dense+sparse, "feature", ""))
		b.sayKinds(t)
	}
	if t := b.target.table; t != nil && t.label >= 0 {
		b.sayTask(t)
	}
	if b.Like == nil {
		if err := b.fillFeatureless(); err != nil {
			return err
		}
		for _, t := range b.types {
			// A few sparse columns save nothing, and partitions need dense features.
			const mostDenseBytes, fewColumns = 16_000_000, 16
			if dense, sparse := b.schema.Widths(t.name); !b.Dense && 4*t.count()*(dense+sparse) >= mostDenseBytes && sparse > max(fewColumns, dense/4) {
				b.schema.Sparse = append(b.schema.Sparse, t.name)
			}
		}
	}
	b.schema.Features = map[string][]string{}
	for _, t := range b.types {
		if names := b.schema.FeatureNames(t.name); names != nil {
			b.schema.Features[t.name] = names
		}
	}
	_, err := b.schema.Marshal() // before the features are written in vain
	return err
}

func (t *nodeTable) describeIDs() string {
	switch {
	case t.id < 0:
		return "numbered from 0, as no column holds ids"
	case t.idByPosition:
		return fmt.Sprintf("with ids under %.40q (the first column)", t.name(t.id))
	default:
		return fmt.Sprintf("with ids under %.40q", t.name(t.id))
	}
}

// sayKinds prints the encoders that were chosen, a long run of equal ones on one line.
func (b *builder) sayKinds(t *nodeTable) {
	const longRun = 20
	w := tabwriter.NewWriter(b.Log, 0, 0, 2, ' ', 0)
	defer w.Flush()
	rest := slices.DeleteFunc(slices.Clone(t.features), func(f feature) bool { return b.AsIs && f.Kind == encode.AsIs })
	for len(rest) > 0 {
		f, run := rest[0], 1
		for note := f.Note(); run < len(rest) && rest[run].Kind == f.Kind && rest[run].Note() == note; {
			run++
		}
		name := fmt.Sprintf("%.40q", t.name(f.at))
		if run >= longRun {
			name += fmt.Sprintf(" to %.40q", t.name(rest[run-1].at))
		} else {
			run = 1
		}
		fmt.Fprintf(w, "  %s\t%s\t%s\n", name, f.Kind, f.Note())
		rest = rest[run:]
	}
}
