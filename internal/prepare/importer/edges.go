package importer

import (
	"context"
	"fmt"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/base/reuse"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/stage"
)

const edgeBytes = 16

func (j *Job) edges(ctx context.Context, r SourceRelation) (stage.Array, error) {
	ends := [2]SourceType{j.Graph.Types[r.Src], j.Graph.Types[r.Dst]}
	fill := func(w *npy.Writer, bar *progress.Bar) error {
		var ids [2][]int64
		var pairs []int64
		return j.read(ctx, r.Edges, 2, func(_ int, block table.Block) error {
			for end := range ids {
				ids[end] = reuse.Resized(ids[end], block.Rows())
				block.Column(end).ReadInt64(ids[end], 0)
			}
			pairs = pairs[:0]
			for row, src := range ids[0] {
				dst := ids[1][row]
				if !hasNode(ends[0], src) || !hasNode(ends[1], dst) {
					return fmt.Errorf("%s: %w", block.Where(row), badEdge(ends, ids, row))
				}
				pairs = append(pairs, src, dst)
			}
			n, err := w.Write(hostmem.As[byte](pairs))
			bar.Add(int64(n))
			return err
		})
	}
	source, err := recipe(ctx, r.Edges, ends[0].Count, ends[1].Count)
	return stage.Array{
		Name: ends[0].Name + "__" + r.Name + "__" + ends[1].Name + "/" + edgeFile, Recipe: source,
		Type: dtype.Int64, Shape: []int{r.Edges.Rows, 2}, Bytes: int64(r.Edges.Rows) * edgeBytes, Fill: fill,
		Concurrent: j.isConcurrent(r.Edges),
	}, err
}

func hasNode(t SourceType, id int64) bool { return id >= 0 && id < int64(t.Count) }

func badEdge(ends [2]SourceType, ids [2][]int64, row int) error {
	end := 0
	if hasNode(ends[0], ids[0][row]) {
		end = 1
	}
	if ids[end][row] == array.NotInteger {
		return fmt.Errorf("the id of the %s is missing or not a whole number; write ids like 1234", ends[end].Name)
	}
	problem := fmt.Sprintf("%s %d does not exist (there are %d)", ends[end].Name, ids[end][row], ends[end].Count)
	for i := range ids[0] {
		if !hasNode(ends[0], ids[1][i]) || !hasNode(ends[1], ids[0][i]) {
			return fmt.Errorf("%s; each type's ids run from 0 to one below its count", problem)
		}
	}
	return fmt.Errorf("%s.\nThe ids would fit with the two columns swapped; the source type, %s, belongs in the first",
		problem, ends[0].Name)
}
