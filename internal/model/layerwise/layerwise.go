// Package layerwise evaluates a model on every neighbour, one layer after another. It computes each row
// that the seeds depend on once, where batches would compute it again for every batch that reaches it.
//
// A layer is cut into tiles, each of which is a batch to the model. Tiles depend only on the graph, the
// seeds and the kind of device, so where a layer's rows are kept changes no bit of the result.
package layerwise

import (
	"context"
	"io"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/device"
	"github.com/rgat/rgat/internal/model"
)

// Options are a model and the whole graph that it runs on.
type Options struct {
	// Model has Weights, which are in its flat layout, and works on Queue.
	Model   *model.Model
	Weights []float32
	Device  device.Device
	Queue   device.Queue

	// Types, if set, have the numbers of nodes, which may have grown since the model was made.
	Types []graph.NodeType
	Edges []graph.CSC
	// Gather is that of a feature.Gatherer on Queue.
	Gather func(rows []device.Matrix, nodes []device.Nodes, arena *device.Arena) error
	// ScratchDir takes the rows that memory cannot hold.
	ScratchDir string
	// Progress may be nil.
	Progress io.Writer
}

// Embeddings holds what the head reads, for some seeds. One goroutine uses it at a time.
type Embeddings struct {
	*workspace
	table *table
}

// Embed runs all layers for the seeds, which may repeat.
func Embed(ctx context.Context, o Options, seeds []int32) (*Embeddings, error) {
	return embedWithin(ctx, o, seeds, defaultLimits(o))
}

func embedWithin(ctx context.Context, o Options, seeds []int32, limits limits) (*Embeddings, error) {
	w := newWorkspace(o, limits)
	last, err := w.runLayers(ctx, seeds)
	if err != nil {
		w.close()
		return nil, err
	}
	return &Embeddings{w, last}, nil
}

// Of returns the rows of some of the seeds, in Float32. They last until the next call.
func (e *Embeddings) Of(seeds []int32) (device.Matrix, error) {
	if err := e.begin(); err != nil {
		return device.Matrix{}, err
	}
	return e.table.take(seeds)
}

// Close frees the rows.
func (e *Embeddings) Close() { e.close() }

// typeRows asks for the rows of some nodes of one type.
type typeRows struct {
	nodeType int
	ids      []int32
	rows     device.Matrix
}

// source gives a layer's input.
type source interface {
	// take fills in a row for each id, which lasts until the workspace begins again. Each type may be asked for once.
	take(wanted []typeRows) error
}

// tables are a layer's output, by type.
type tables []*table

func (all tables) take(wanted []typeRows) (err error) {
	for i := 0; i < len(wanted) && err == nil; i++ {
		wanted[i].rows, err = all[wanted[i].nodeType].take(wanted[i].ids)
	}
	return err
}

func takeOfType(from source, nodeType int, ids []int32) (device.Matrix, error) {
	wanted := []typeRows{{nodeType: nodeType, ids: ids}}
	err := from.take(wanted)
	return wanted[0].rows, err
}

func (w *workspace) runLayers(ctx context.Context, seeds []int32) (*table, error) {
	config := w.Model.Config
	if w.Types != nil {
		config.Schema.Types = w.Types
	}
	needed, edges, err := reach(ctx, config, w.Edges, seeds)
	if err != nil {
		return nil, err
	}
	w.bar = progress.New(w.Progress, "computing layer by layer", edges, "edges")
	defer w.bar.Done()
	var inputs source
	if inputs, err = w.newFeatures(); err != nil {
		return nil, err
	}
	for layer, byType := range needed {
		w.bar.Status("layer %d of %d", layer+1, len(needed))
		spent := len(w.tables)
		outputs := make(tables, len(byType))
		for nodeType, nodes := range byType {
			outputs[nodeType], err = w.runType(ctx, layer, nodeType, nodes, inputs)
			if err != nil {
				return nil, err
			}
		}
		if err := w.begin(); err != nil {
			return nil, err
		}
		w.freeTables(spent)
		inputs = outputs
	}
	return inputs.(tables)[w.Model.Target], nil
}

// runType computes one layer's rows for some nodes of one type.
func (w *workspace) runType(ctx context.Context, layer, nodeType int, nodes *nodeSet, inputs source) (*table, error) {
	isLast, elements := layer == w.Model.Layers-1, w.Device.Info().Compute
	if isLast {
		elements = dtype.Float32
	}
	output, err := w.newTable(nodes, elements)
	if err != nil {
		return nil, err
	}
	for tile := range w.tiles(layer, nodeType, nodes) {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		sums, err := tile.run(ctx, inputs)
		if err != nil {
			return nil, err
		}
		err = output.add(sums.Rows, func(rows device.Matrix) {
			if isLast {
				w.Queue.Copy(rows, sums)
			} else {
				w.Queue.Activate(device.Activation{Out: rows, In: sums, IDs: w.counting.Slice(0, sums.Rows)})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return output, nil
}
