// Package model puts a trained model to work in a Go program: open a run once, then predict and embed from any number
// of goroutines. The work is done in internal/train/predict, and docs/inference.md is the manual.
package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/train/predict"
	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/internal/train/task"
)

// The errors of a call may wrap these.
var (
	ErrUnknownID = predict.ErrUnknownID
	ErrClosed    = predict.ErrClosed
)

// Options change how a run is opened. The zero value samples neighbours as the run did, on a GPU if there is one
// and the run was not kept to the CPU.
type Options struct {
	// Exact takes every neighbour, as a run of --auto does anyway.
	// Open then computes all nodes, layer by layer, and a call only looks them up.
	Exact bool
	// Weights replaces the run's model.safetensors. With MLPerf Inference's RGAT.pt, which tells its own shape, the run may be "".
	Weights string
	// Path and DatasetSize replace the run's, as the flags of these names do.
	Path, DatasetSize string
	// CPU leaves any GPU alone. Threads limits the CPU's; 0 takes as many as the run did.
	CPU     bool
	Threads int
	// Precision is that of matrix multiplications, as with the flag of that name: "int8" is the fastest on a CPU. Empty is the run's.
	Precision string
	// Progress takes the progress of Open, and its warnings. It may be nil.
	Progress io.Writer
}

// Answer is a node's most likely class or label, or for a regression its Value.
type Answer struct {
	ID, Class string
	// Score is the probability of Class.
	Score, Value float64
}

// Model is a run's weights with their graph. Its methods may be called from any number of goroutines.
// Calls that wait are joined into batches, which changes no answer.
type Model struct{ server *predict.Server }

// Open loads a run, given as its --out_dir. The context bounds only the opening.
func Open(ctx context.Context, run string, o Options) (*Model, error) {
	if run == "" && o.Weights == "" {
		return nil, errors.New("give a run's folder, or Options.Weights")
	}
	server, err := predict.Serve(ctx, predict.Source{Run: run, Weights: o.Weights}, settings.Request{Given: o.given()}, logging.To(o.Progress))
	if err != nil {
		return nil, fmt.Errorf("opening the model: %w", err)
	}
	return &Model{server}, nil
}

// given has the options that replace the run's settings.
func (o Options) given() settings.Values {
	given := settings.Values{"path": o.Path, "dataset_size": o.DatasetSize, "precision": o.Precision}
	maps.DeleteFunc(given, func(_, value string) bool { return value == "" })
	if o.Threads != 0 {
		given["threads"] = strconv.Itoa(o.Threads)
	}
	if o.CPU {
		given["cpu_mode"] = "true"
	}
	if o.Exact {
		given["fan_out"] = "-1"
	}
	return given
}

// Predict returns an answer for each id, in their order. Ids are those of the table that the nodes were imported from,
// or else their numbers as text. The answers are those of `rgat predict` for the same list of seeds.
func (m *Model) Predict(ctx context.Context, ids []string) ([]Answer, error) {
	// Asking for two gives a likeliest label also where none is predicted.
	lists, err := m.decode(ctx, ids, 2)
	if err != nil {
		return nil, err
	}
	answers := make([]Answer, len(lists))
	for i, list := range lists {
		answers[i] = list[0]
	}
	return answers, nil
}

// PredictLabels returns, for each id, every label that a multi-label model predicts, the likeliest first.
// Other models give one answer.
func (m *Model) PredictLabels(ctx context.Context, ids []string) ([][]Answer, error) {
	return m.decode(ctx, ids, 1)
}

func (m *Model) decode(ctx context.Context, ids []string, top int) ([][]Answer, error) {
	ids = slices.Clone(ids) // a cancelled call may outlast this function
	lists := make([][]Answer, len(ids))
	err := m.server.Ask(ctx, ids, false, func(p replica.Prediction) {
		at := p.First
		for outputs := range slices.Chunk(p.Logits, len(p.Logits)/len(p.Seeds)) {
			for _, choice := range m.server.Task.Decode(outputs, top) {
				answer := Answer{ID: ids[at], Score: choice.Score, Value: choice.Value}
				if m.server.Task.Kind() != task.Regression {
					answer.Class = m.server.Names.Class(choice.Class)
				}
				lists[at] = append(lists[at], answer)
			}
			at++
		}
	})
	if err != nil {
		return nil, err
	}
	return lists, nil
}

// Embed returns, for each id, the vector that the model's linear head reads.
func (m *Model) Embed(ctx context.Context, ids []string) ([][]float32, error) {
	vectors := make([][]float32, 0, len(ids))
	err := m.server.Ask(ctx, ids, true, func(p replica.Prediction) {
		vectors = slices.AppendSeq(vectors, slices.Chunk(slices.Clone(p.Embeddings), len(p.Embeddings)/len(p.Seeds)))
	})
	if err != nil {
		return nil, err
	}
	return vectors, nil
}

// Close waits for the call that has its turn, and frees the model. Every other call gets ErrClosed.
func (m *Model) Close() error { return m.server.Close() }
