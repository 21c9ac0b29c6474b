package table

import (
	"context"
	"errors"
	"sync"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/reuse"
)

// Stop ends a scan early, without an error, when finish returns it.
var Stop = errors.New("the scan was stopped") //nolint:staticcheck // it is no failure, like fs.SkipAll

// Scan reads the given columns, which are distinct positions in Fields; the others are not decoded.
//
// For each batch, work runs on any core, in no fixed order, and then finish runs for one batch at a time, in the
// table's order. Both get the same *T, which an earlier batch may have used, so that buffers can be kept in it.
// Either may be nil. The error returned is that of the earliest batch, whatever the number of threads.
func Scan[T any](ctx context.Context, source *Source, columns []int, work, finish func(*Batch, *T) error) error {
	bind := func(call func(*Batch, *T) error) func(*slot) error {
		return func(t *slot) error {
			if t.batch.Rows == 0 || call == nil {
				return nil
			}
			if t.state == nil {
				t.state = new(T)
			}
			return call(&t.batch, t.state.(*T))
		}
	}
	return scanSlots(ctx, source, columns, bind(work), bind(finish))
}

func scanSlots(ctx context.Context, source *Source, columns []int, work, finish func(*slot) error) error {
	s := &scan{source: source, columns: columns, threads: parallel.Threads(source.options.Threads), work: work, finish: finish}
	if err := s.run(ctx); !errors.Is(err, Stop) {
		return err
	}
	return nil
}

// scan is a pipeline. One goroutine splits the files and fills slots, workers decode the slots and call work, and the
// caller's goroutine finishes them in order. With one thread, the caller does it all.
type scan struct {
	ctx          context.Context
	source       *Source
	columns      []int
	threads      int
	work, finish func(*slot) error

	// part is the one that is being split.
	part *part
	// Slots are made as they are needed, up to allowed, which a reader may raise up to the capacity of free.
	free          chan *slot
	made, allowed int
	todo, ordered chan *slot
	// rowsSoFar gets the number of rows up to the end of the last slot that was sent.
	rowsSoFar chan int
}

// slot is the memory of one batch.
type slot struct {
	batch Batch
	part  *part
	// decode sets batch.Rows and decoded, which has a column for each field that split was given. Those are views of
	// text, spans and owned, which the reader uses as it likes.
	decode  func(*slot) error
	decoded []Column
	text    []byte
	spans   []Span
	owned   []Column
	json    *jsonState
	// converted has the columns that the part lacks, or has in another kind than the table.
	converted map[int]*Column
	state     any

	before, after chan int
	done          chan error
}

func (s *scan) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A slot holds about batchBytes, as much again for the caller, and some views of each column.
	const bytesPerColumn = 512
	most := max(1, s.source.options.memory()/2/(2*batchBytes+bytesPerColumn*len(s.columns)))
	s.ctx, s.free, s.allowed, s.rowsSoFar = ctx, make(chan *slot, most), min(most, 2*s.threads+1), make(chan int, 1)
	s.rowsSoFar <- 0
	if s.threads == 1 {
		return s.splitParts()
	}

	s.todo, s.ordered = make(chan *slot, most), make(chan *slot, most)
	var running sync.WaitGroup
	defer running.Wait()
	var splitErr error
	running.Go(func() {
		splitErr = s.splitParts()
		close(s.todo)
		close(s.ordered)
	})
	for range min(s.threads, most) {
		running.Go(func() {
			for t := range s.todo {
				t.done <- s.process(t)
			}
		})
	}
	for t := range s.ordered {
		if err := s.complete(t, <-t.done); err != nil {
			cancel()
			return err
		}
	}
	return splitErr
}

// batchBytes is about the size of a batch's decoded values, which then stay in a core's caches.
const batchBytes = 2 << 20

func (s *scan) splitParts() error {
	for _, s.part = range s.source.parts {
		var fields []int
		for _, column := range s.columns {
			if at := s.part.places[column]; at >= 0 {
				fields = append(fields, at)
			}
		}
		if err := s.part.reader.split(s, fields); err != nil {
			return err
		}
	}
	return nil
}

// take returns a free slot, which must be sent unless split fails.
func (s *scan) take() (t *slot, err error) {
	if err := context.Cause(s.ctx); err != nil {
		return nil, err
	}
	if len(s.free) == 0 && s.made < s.allowed {
		s.made++
		s.free <- &slot{done: make(chan error, 1), converted: map[int]*Column{}}
	}
	select {
	case t = <-s.free:
		t.part, t.batch = s.part, Batch{Columns: t.batch.Columns, Path: s.part.path, lines: t.batch.lines[:0]}
		return t, nil
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	}
}

func (s *scan) send(t *slot, decode func(*slot) error) error {
	t.decode, t.before, t.after = decode, s.rowsSoFar, make(chan int, 1)
	s.rowsSoFar = t.after
	if s.threads == 1 {
		return s.complete(t, s.process(t))
	}
	s.ordered <- t
	s.todo <- t
	return nil
}

func (s *scan) process(t *slot) error {
	err := context.Cause(s.ctx)
	if err == nil {
		err = t.decode(t)
	}
	t.batch.First = <-t.before
	t.after <- t.batch.First + t.batch.Rows
	if err != nil {
		return err
	}
	s.arrange(t)
	return s.work(t)
}

func (s *scan) complete(t *slot, err error) error {
	if err == nil {
		err = s.finish(t)
	}
	if err == nil {
		s.free <- t
	}
	return err
}

// arrange makes the table's columns of the part's.
func (s *scan) arrange(t *slot) {
	t.batch.Columns = reuse.Resized(t.batch.Columns, len(s.columns))
	decoded := t.decoded
	for i, column := range s.columns {
		field := s.source.Fields[column]
		var from *Column
		if t.part.places[column] >= 0 {
			from, decoded = &decoded[0], decoded[1:]
			if from.fits(field) {
				t.batch.Columns[i] = *from
				continue
			}
		}
		if t.converted[i] == nil {
			t.converted[i] = new(Column)
		}
		into := t.converted[i]
		into.Reset(field)
		constant := from == nil
		if constant {
			from = t.part.constant(field.Name)
		}
		for row := range t.batch.Rows {
			if constant {
				row = 0
			}
			into.Add(from, row)
		}
		t.batch.Columns[i] = *into
	}
}

// constant returns the one value of a column that the part's file lacks.
func (p *part) constant(name string) *Column {
	var c Column
	for _, given := range p.partition {
		if given.name == name && given.value != "" {
			c.AddText([]byte(given.value))
			return &c
		}
	}
	c.AddNull()
	return &c
}
