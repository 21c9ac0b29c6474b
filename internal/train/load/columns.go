package load

import (
	"fmt"
	"slices"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/loader/tier"
)

// ReorderColumns replaces a type's features, before they are placed, by a copy whose column i is their column from[i].
func (d *Data) ReorderColumns(nodeType int, from []int) error {
	if t := d.Schema.Types[nodeType]; t.Sparse {
		return fmt.Errorf("the sparse features of %s cannot be put in another order; import the tables with --like RUN --alone", t.Name)
	}
	chunks := slices.Clone(d.tables[nodeType].Chunks)
	for i, chunk := range chunks {
		size, rows := chunk.Type.Size(), chunk.Shape[0]
		bytes := rows * len(from) * size
		if room := hostmem.Available(); bytes > room {
			return fmt.Errorf("putting the columns of %s in order takes %s, and %s is free; "+
				"import the tables with --like RUN --alone",
				d.Schema.Types[nodeType].Name, tier.Size(bytes), tier.Size(room))
		}
		reordered, err := hostmem.Alloc(bytes)
		if err != nil {
			return err
		}
		d.opened.Add(func() { hostmem.Free(reordered) })
		parallel.Ranges(d.job.ThreadsPerRank(), rows, 1<<10, func(_, first, end int) {
			for row := first; row < end; row++ {
				for column, source := range from {
					value := chunk.Data[(row*chunk.Strides[0]+source*chunk.Strides[1])*size:][:size]
					copy(reordered[(row*len(from)+column)*size:], value)
				}
			}
		})
		chunks[i] = array.Array{
			Type: chunk.Type, Shape: chunk.Shape, Strides: array.RowMajor(chunk.Shape), Data: reordered, Scale: chunk.Scale,
		}
	}
	d.tables[nodeType].Chunks = chunks
	return nil
}
