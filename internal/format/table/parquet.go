package table

import (
	"context"
	"sync"

	"github.com/parquet-go/parquet-go"

	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/reuse"
)

// parquetPart reads a Parquet file. It holds no more of the footer than the schema.
type parquetPart struct {
	file
	rows    int64
	columns []parquetColumn
}

// parquetColumn is how a field is made.
type parquetColumn struct {
	partField
	leaves []*leaf
	// derive makes the field of its leaves' values, and is nil if it is just its one leaf.
	derive func(into *Column, leaves []*Column, b *Batch) error
}

func openParquetPart(ctx context.Context, f file) (*part, error) {
	reader := &parquetPart{file: f}
	err := withParquet(f, func(p *parquetFile) (err error) {
		reader.rows = p.NumRows()
		reader.columns, err = p.columns(ctx, f.options)
		return err
	})
	p := &part{path: f.path, where: f.path, rows: int(reader.rows), reader: reader}
	for _, c := range reader.columns {
		p.fields = append(p.fields, c.partField)
	}
	return p, err
}

func (r *parquetPart) split(s *scan, fields []int) error {
	// A slot's owned columns are the leaves, and then the derived fields.
	var leaves []*leaf
	places := map[*leaf]int{}
	derived := 0
	for _, field := range fields {
		for _, l := range r.columns[field].leaves {
			if _, found := places[l]; !found {
				places[l], leaves = len(leaves), append(leaves, l)
			}
		}
		if r.columns[field].derive != nil {
			derived++
		}
	}
	decode := func(t *slot) error {
		t.decoded = reuse.Resized(t.decoded, len(fields))
		spare := t.owned[len(leaves):]
		for i, field := range fields {
			c := &r.columns[field]
			if c.derive == nil {
				t.decoded[i] = t.owned[places[c.leaves[0]]]
				continue
			}
			values := make([]*Column, len(c.leaves))
			for j, l := range c.leaves {
				values[j] = &t.owned[places[l]]
			}
			spare[0].Reset(c.Field)
			if err := c.derive(&spare[0], values, &t.batch); err != nil {
				return err
			}
			t.decoded[i], spare = spare[0], spare[1:]
		}
		return nil
	}
	return withParquet(r.file, func(p *parquetFile) error {
		if p.NumRows() != r.rows {
			return changed(r.path)
		}
		g := groupReader{scan: s, file: p, leaves: leaves, derived: derived, decode: decode}
		for _, field := range fields {
			g.derivedValues += r.columns[field].valuesPerRow()
		}
		for group := range p.Metadata().RowGroups {
			if err := g.read(group); err != nil {
				return err
			}
		}
		return nil
	})
}

// valuesPerRow is a guess at what derive adds to the leaves.
func (c *parquetColumn) valuesPerRow() int {
	const longVector = 4096
	switch {
	case c.derive == nil:
		return 0
	case c.Kind == List:
		return longVector
	}
	return 1
}

// groupReader decodes the leaves of a row group side by side, several batches at a time.
type groupReader struct {
	*scan
	file                   *parquetFile
	leaves                 []*leaf
	derived, derivedValues int
	decode                 func(*slot) error
	decoders               sync.Pool
	// first counts the file's rows that were sent.
	first int
}

func (g *groupReader) read(group int) error {
	rows := int(g.file.Metadata().RowGroups[group].NumRows)
	if rows == 0 {
		return nil
	}
	const usualPages, mostRows = 2 << 20, 1 << 15 // a data page and a dictionary
	cursors := make([]*cursor, len(g.leaves))
	rowBytes, pageBytes := float64(8*g.derivedValues+1), int64(0)
	for i, l := range g.leaves {
		c, err := g.file.newCursor(group, l)
		if err != nil {
			return err
		}
		defer c.release()
		cursors[i], rowBytes = c, rowBytes+8*float64(max(c.chunk.NumValues, 0))/float64(rows)
		if l.physical.Kind() == parquet.ByteArray {
			rowBytes += float64(max(c.chunk.TotalUncompressedSize, 0)) / float64(rows)
		}
		pageBytes += min(c.chunk.TotalUncompressedSize, usualPages)
	}
	step, together := int(min(max(batchBytes/rowBytes, 1), mostRows)), (g.allowed+1)/2
	if pageBytes > g.file.mostKept { // pages will be decoded again for each round, so make the rounds few
		g.allowed = cap(g.free)
		together = g.allowed
	}

	for left := rows; left > 0; {
		var slots []*slot
		for len(slots) < together && left > 0 {
			t, err := g.take()
			if err != nil {
				return err
			}
			t.batch.Rows, t.batch.firstLine, t.owned = min(step, left), g.first, reuse.Resized(t.owned, len(g.leaves)+g.derived)
			slots, left, g.first = append(slots, t), left-t.batch.Rows, g.first+t.batch.Rows
		}
		err := parallel.Try(g.ctx, min(g.threads, cap(g.free)), len(cursors), func(_, i int) error {
			d, _ := g.decoders.Get().(*pageDecoder)
			if d == nil {
				d = &pageDecoder{limit: g.file.pageLimit}
			}
			defer g.decoders.Put(d)
			defer cursors[i].pause()
			return g.file.guard(func() error {
				for j, t := range slots {
					if err := cursors[i].read(d, &t.owned[i], t.batch.Rows, left == 0 && j == len(slots)-1); err != nil {
						return err
					}
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
		for _, t := range slots {
			if err := g.send(t, g.decode); err != nil {
				return err
			}
		}
	}
	return nil
}
