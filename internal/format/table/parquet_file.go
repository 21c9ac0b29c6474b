package table

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// parquetFile stands between its readers and the Parquet library, which allocates whatever a file claims, and panics
// on some damaged ones.
type parquetFile struct {
	*parquet.File
	file
	content *io.SectionReader
	// pageLimit bounds the footer and each page, in bytes.
	pageLimit int64

	// kept counts the bytes of the pages that cursors keep between reads, up to mostKept. spare has the others' memory.
	kept     atomic.Int64
	mostKept int64
	spare    sync.Pool
}

func withParquet(f file, use func(*parquetFile) error) error {
	return f.withBytes(func(content *io.SectionReader) error {
		const copiesOfPage, usualPage = 4, 4 << 20
		memory := int64(f.options.memory())
		p := &parquetFile{file: f, content: content, pageLimit: min(max(memory/copiesOfPage, usualPage), maxPageBytes), mostKept: memory / 4}
		err := p.guard(func() (err error) {
			var end [8]byte
			if _, err := content.ReadAt(end[:], content.Size()-8); err != nil {
				return err
			}
			if footer := int64(binary.LittleEndian.Uint32(end[:])); string(end[4:]) == "PAR1" && footer < content.Size() {
				if err := (&pageDecoder{limit: p.pageLimit}).allow(footer); err != nil {
					return err
				}
			}
			if p.File, err = parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true)); err != nil {
				return err
			}
			rows := int64(0)
			for _, group := range p.Metadata().RowGroups {
				if rows += group.NumRows; group.NumRows < 0 || rows < 0 {
					return errColumnLength
				}
			}
			if rows != p.NumRows() {
				return errors.New("its row groups do not add up to its rows")
			}
			return nil
		})
		if err != nil {
			return err
		}
		return use(p)
	})
}

// guard runs a call into the library.
func (p *parquetFile) guard(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		switch {
		case errors.Is(err, errPastLimit):
			err = fmt.Errorf("%s: %w", p.path, err)
		case err != nil:
			err = p.damaged(err)
		}
	}()
	return call()
}

func (p *parquetFile) damaged(cause error) error {
	return fmt.Errorf("%s is cut short, damaged or not Parquet (%w); fetch or write it again", p.path, cause)
}

var errColumnLength = errors.New("a column and its row group differ in length")

// cursor reads one leaf in one row group, some rows at a time.
type cursor struct {
	*leaf
	file  *parquetFile
	chunk *format.ColumnMetaData
	// The current page lies at byte at, or nowhere if at is next. The chunk ends at end.
	at, next, end, dictionaryAt int64
	// entry and value count what was read of the current page, which has entries in all.
	entry, value, entries int
	// memory is nil if the page was given up, and must be decoded again. kept is its size in the file's count.
	memory *cursorMemory
	kept   int64
}

type cursorMemory struct {
	page
	dictionary    Column
	hasDictionary bool
}

func (p *parquetFile) newCursor(group int, of *leaf) (*cursor, error) {
	chunks := p.Metadata().RowGroups[group].Columns
	if of.Index() >= len(chunks) {
		return nil, p.damaged(errors.New("a row group lacks a column"))
	}
	chunk := &chunks[of.Index()].MetaData
	at := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		at = chunk.DictionaryPageOffset
	}
	if size := p.content.Size(); at < 0 || at > size || chunk.TotalCompressedSize < 0 || chunk.TotalCompressedSize > size-at {
		return nil, p.damaged(fmt.Errorf("a column claims %d bytes from byte %d, in a file of %d", chunk.TotalCompressedSize, at, size))
	}
	return &cursor{leaf: of, file: p, chunk: chunk, at: at, next: at, end: at + chunk.TotalCompressedSize, dictionaryAt: -1}, nil
}

// pause keeps the current page for the next read if memory allows. A wide table whose pages do not all fit is slower
// for decoding them several times.
func (c *cursor) pause() {
	if c.memory == nil {
		return
	}
	d := &c.memory.dictionary
	size := int64(c.memory.size() + 8*(cap(d.Ints)+cap(d.Floats)+cap(d.Spans)) + cap(d.Bytes))
	kept := c.file.kept.Add(size - c.kept)
	if c.kept = size; kept > c.file.mostKept {
		c.release()
	}
}

func (c *cursor) release() {
	if c.memory != nil {
		c.file.kept.Add(-c.kept)
		c.file.spare.Put(c.memory)
		c.memory, c.kept = nil, 0
	}
}

// ready makes the next entry available, and reports whether there is one.
func (c *cursor) ready(d *pageDecoder) (bool, error) {
	if c.memory == nil {
		reused, _ := c.file.spare.Get().(*cursorMemory)
		c.memory = cmp.Or(reused, new(cursorMemory))
		c.memory.hasDictionary = false
		if c.entry < c.entries {
			return true, c.load(d)
		}
	}
	for c.entry == c.entries {
		if c.next == c.end {
			return false, nil
		}
		c.at, c.entry, c.value, c.entries = c.next, 0, 0, 0
		if err := c.load(d); err != nil {
			return false, err
		}
	}
	return true, nil
}

// load decodes the page at c.at.
func (c *cursor) load(d *pageDecoder) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("the page at byte %d: %w", c.at, err)
		}
	}()
	header, body, err := d.readHeader(c.file.content, c.at, c.end, c.chunk)
	if err != nil {
		return err
	}
	_, start, size := body.Outer()
	c.next = start + size
	m := c.memory
	switch header.Type {
	case format.DictionaryPage:
		c.dictionaryAt, m.hasDictionary = c.at, false
		return nil
	case format.DataPage, format.DataPageV2:
	default:
		return nil
	}
	m.indexed = false
	if err := d.decode(&m.page, header, body, c.leaf, c.chunk.Codec); err != nil {
		return err
	}
	c.entries = m.count
	if !m.indexed || m.hasDictionary {
		return nil
	}
	if c.dictionaryAt < 0 {
		return errors.New("its dictionary is missing")
	}
	if header, body, err = d.readHeader(c.file.content, c.dictionaryAt, c.end, c.chunk); err != nil {
		return err
	}
	values := page{values: m.values}
	if err := d.decode(&values, header, body, c.leaf, c.chunk.Codec); err != nil {
		return err
	}
	m.dictionary.Reset(Field{Kind: c.valueKind()})
	if m.values, m.hasDictionary = values.values, true; values.count > 0 {
		c.convert(&m.dictionary, values.values, 0, values.count)
	}
	return nil
}

func (l *leaf) valueKind() Kind {
	if l.field.Kind == List {
		return l.field.Item
	}
	return l.field.Kind
}

// read fills a column with the next rows. If they are the last, the chunk must end with them.
func (c *cursor) read(d *pageDecoder, into *Column, rows int, last bool) error {
	into.Reset(c.field.Field)
	values := into
	if into.Kind == List {
		values = into.Items
	}
	var copied map[int32]Span
	for into.Kind == List || into.Len() < rows || last {
		more, err := c.ready(d)
		if err != nil {
			return err
		}
		if !more {
			break
		}
		beginsRow := into.Kind != List || c.memory.repetitions[c.entry] == 0
		if into.Len() == rows && beginsRow {
			if last {
				return errColumnLength
			}
			break
		}
		if into.Kind != List {
			c.appendEntries(into, min(c.entry+rows-into.Len(), c.entries), &copied)
		} else if err := c.appendList(into, beginsRow, &copied); err != nil {
			return err
		}
		if err := d.allow(int64(len(values.Bytes) + 8*values.Len())); err != nil {
			return err
		}
	}
	if into.Len() != rows {
		return errColumnLength
	}
	into.markPresent()
	values.markPresent()
	return nil
}

// appendList reads a list, or as much of it as the page has.
func (c *cursor) appendList(into *Column, beginsRow bool, copied *map[int32]Span) error {
	m := c.memory
	switch {
	case !beginsRow && into.Len() == 0:
		return errColumnLength
	case beginsRow && len(m.definitions) > 0 && m.definitions[c.entry] < c.listLevel:
		into.AddNull()
	case beginsRow:
		into.Spans = append(into.Spans, Span{Start: uint32(into.Items.Len())})
	}
	end := c.entries
	if length := bytes.IndexByte(m.repetitions[c.entry+1:], 0); length >= 0 {
		end = c.entry + 1 + length
	}
	c.appendEntries(into.Items, end, copied)
	into.Spans[len(into.Spans)-1].End = uint32(into.Items.Len())
	return nil
}

// appendEntries reads the page up to an entry.
func (c *cursor) appendEntries(into *Column, end int, copied *map[int32]Span) {
	levels, present := c.memory.definitions, byte(c.MaxDefinitionLevel())
	for c.entry < end {
		run := end
		if len(levels) > 0 {
			for run = c.entry; run < end && levels[run] == present; {
				run++
			}
		}
		if count := run - c.entry; count > 0 {
			c.appendValues(into, c.value, c.value+count, copied)
			c.entry, c.value = run, c.value+count
			continue
		}
		if levels[c.entry] >= c.itemLevel {
			into.AddNull()
		}
		c.entry++
	}
}

// appendValues copies a long text from the dictionary only once, however often a batch repeats it.
func (c *cursor) appendValues(into *Column, from, to int, copied *map[int32]Span) {
	m := c.memory
	if !m.indexed {
		c.convert(into, m.values, from, to)
		return
	}
	const longText = 64
	for _, at := range m.indexes[from:to] {
		switch into.Kind {
		case Float:
			into.Floats = append(into.Floats, m.dictionary.Floats[at])
		case Text:
			text := m.dictionary.Text(int(at))
			if len(text) < longText {
				into.endText(append(into.Bytes, text...))
			} else if span, found := (*copied)[at]; found {
				into.Spans = append(into.Spans, span)
			} else {
				if into.endText(append(into.Bytes, text...)); *copied == nil {
					*copied = map[int32]Span{}
				}
				(*copied)[at] = into.Spans[len(into.Spans)-1]
			}
		default:
			into.Ints = append(into.Ints, m.dictionary.Ints[at])
		}
	}
}
