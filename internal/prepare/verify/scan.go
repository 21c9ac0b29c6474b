package verify

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
)

// digest stands for a multiset of edges, whatever their order and however they are split.
type digest struct {
	edges int
	sum   uint64
}

func (d *digest) add(other digest) { d.edges, d.sum = d.edges+other.edges, d.sum+other.sum }

// progressIf keeps short scans silent.
func (v *verifier) progressIf(long bool) io.Writer {
	if long {
		return v.progress
	}
	return nil
}

// scanEdges reads every edge. Where the destinations are a part's rows, ids turns them into nodes.
func (v *verifier) scanEdges(ctx context.Context, title string, list dataset.EdgeList, ids []int32) (digest, error) {
	bar := progress.New(v.progressIf(list.Chunks > 1<<10), title, 0, "edges")
	defer bar.Done()
	byWorker := make([]digest, v.options.Threads)
	err := list.Each(ctx, len(byWorker), func(worker int, pairs *dataset.Pairs) {
		chunk := digest{edges: len(pairs.Dst)}
		for i, dst := range pairs.Dst {
			if ids != nil {
				dst = ids[dst]
			}
			chunk.sum += dataset.HashEdge(pairs.Src[i], dst)
		}
		byWorker[worker].add(chunk)
		bar.Add(int64(chunk.edges))
	})
	if err != nil {
		return digest{edges: -1}, err
	}
	var total digest
	for _, d := range byWorker {
		total.add(d)
	}
	return total, nil
}

// featureScan is a table to read.
type featureScan struct {
	nodeType string
	chunks   []array.Array
	// ids has each row's node, where the table is a part's.
	ids []int32
	// source is the table that this one was made from, if that is at hand.
	source *array.Array
}

func (v *verifier) scanFeatures(ctx context.Context, scan featureScan) error {
	const blockValues = 1 << 16
	bytes := 0
	for _, chunk := range scan.chunks {
		bytes += chunk.Len() * chunk.Type.Size()
	}
	bar := progress.New(v.progressIf(bytes > 1<<30), scan.nodeType+" features", int64(bytes), progress.Bytes)
	defer bar.Done()

	buffers := make([][]float32, v.options.Threads)
	first := 0
	for _, chunk := range scan.chunks {
		rows, width := chunk.Shape[0], chunk.Shape[1]
		step := max(blockValues/width, 1)
		err := parallel.Try(ctx, len(buffers), (rows+step-1)/step, func(worker, task int) error {
			block := chunk.Slice(task*step, min(rows, (task+1)*step))
			buffers[worker] = slices.Grow(buffers[worker][:0], block.Len()+width)[:block.Len()+width]
			bar.Add(int64(block.Len() * block.Type.Size()))
			return scan.checkBlock(block, first+task*step, buffers[worker])
		})
		if err != nil {
			return err
		}
		first += rows
	}
	return nil
}

// checkBlock takes a buffer with room for the block and one more row.
func (s featureScan) checkBlock(block array.Array, firstRow int, buffer []float32) error {
	width := block.Shape[1]
	values, original := buffer[width:], buffer[:width]
	node := func(row int) int {
		if s.ids != nil {
			return int(s.ids[firstRow+row])
		}
		return firstRow + row
	}
	block.ReadFloat32(values, 0)
	if at := dtype.FirstNonFinite(hostmem.As[byte](values), dtype.Float32); at >= 0 {
		const message = "%s, row %d: %s %d has the feature %v in column %d; correct the row, or fetch the file again"
		return fmt.Errorf(message, block.Path, firstRow+at/width, s.nodeType, node(at/width), values[at], at%width)
	}
	if s.source == nil {
		return nil
	}
	relative, absolute := dataset.RoundingError(block)
	sourceRelative, sourceAbsolute := dataset.RoundingError(*s.source)
	relative, absolute = relative+sourceRelative, absolute+sourceAbsolute
	for row := range block.Shape[0] {
		s.source.ReadFloat32(original, node(row))
		for column, value := range values[row*width:][:width] {
			if want := float64(original[column]); math.Abs(float64(value)-want) > relative*math.Abs(want)+absolute {
				const message = "%s, row %d: column %d holds %v, but %s has %v; remove the former, and write it again"
				return fmt.Errorf(message, block.Path, firstRow+row, column, value, s.source.Path, original[column])
			}
		}
	}
	return nil
}
