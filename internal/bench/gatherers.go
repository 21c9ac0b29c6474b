package bench

import (
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/undo"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/loader"
	"github.com/rgat/rgat/internal/loader/feature"
	"github.com/rgat/rgat/internal/loader/replicate"
)

// copyingGatherer also copies the rows that a run would read in place, as other loaders must.
// They go into one buffer, which the next batch overwrites.
type copyingGatherer struct {
	feature.Gatherer
	queue  device.Queue
	buffer *device.Arena
}

func copying(parts loader.Options, opened *undo.Stack) feature.Gatherer {
	buffer := device.NewArena(parts.Device, parts.Queue, device.Local)
	opened.Add(buffer.Close)
	return copyingGatherer{parts.Gatherer, parts.Queue, buffer}
}

func (g copyingGatherer) Gather(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) error {
	if err := g.Gatherer.Gather(rows, nodes, arena); err != nil {
		return err
	}
	// Rows a power of two apart would compete for cache sets and memory banks.
	stride := func(view device.Matrix) int { return view.Cols + 64/view.Type.Size() }
	bytesToCopy := func(view device.Matrix) int {
		if view.Pick == nil {
			return 0
		}
		return (view.Rows*stride(view)*view.Type.Size() + 255) &^ 255
	}
	total := 0
	for _, view := range rows {
		total += bytesToCopy(view)
	}
	g.buffer.Reset()
	free := g.buffer.Alloc(total)
	for _, view := range rows {
		if view.Pick != nil {
			copied := free.Matrix(view.Type, view.Rows, view.Cols)
			copied.Stride = stride(view)
			g.queue.Copy(copied, view)
			free = free.Slice(bytesToCopy(view), free.Size)
		}
	}
	return nil
}

// sharingGatherer gives a copy of a node the features of the original. The ids pass through the host.
type sharingGatherer struct {
	feature.Gatherer
	original graph.Schema
	queue    device.Queue
	staging  *device.Arena
}

// sharing also copies the rows.
func sharing(original graph.Schema) func(loader.Options, *undo.Stack) feature.Gatherer {
	return func(parts loader.Options, opened *undo.Stack) feature.Gatherer {
		staging := device.NewArena(parts.Device, parts.Queue, device.Pinned)
		opened.Add(staging.Close)
		return sharingGatherer{copying(parts, opened), original, parts.Queue, staging}
	}
}

func (g sharingGatherer) Gather(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) error {
	g.staging.Reset()
	originals, staged := slices.Clone(nodes), make([]device.Ints, len(nodes))
	for t := range nodes {
		originals[t].IDs, staged[t] = arena.Ints(nodes[t].IDs.Len), g.staging.Ints(nodes[t].IDs.Len)
		g.queue.Transfer(staged[t].Buffer(), nodes[t].IDs.Buffer())
	}
	if err := g.queue.Sync(); err != nil {
		return err
	}
	for t, ids := range staged {
		replicate.Originals(ids.Values(), g.original.Types[t].Count)
		g.queue.Transfer(originals[t].IDs.Buffer(), ids.Buffer())
	}
	return g.Gatherer.Gather(rows, originals, arena)
}
