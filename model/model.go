// Package model puts a trained model to work in a Go program: open a run once, then predict and embed from any number
// of goroutines. The work is done in internal/train/predict, and docs/guide/predicting.md is the manual.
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
	ErrBadRows   = predict.ErrBadRows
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
	// Warn, if set, is told on the caller's goroutine of what is odd in its Rows, such as a key that names no row.
	Warn func(message string)
}

// Answer is a node's most likely class or label, or for a regression its Value.
type Answer struct {
	ID, Class string
	// Score is the probability of Class.
	Score, Value float64
}

// Model is a run's weights with their graph. Its methods may be called from any number of goroutines.
// Calls that wait are joined into batches, which changes no answer.
type Model struct {
	server *predict.Server
	warn   func(string)
}

// Open loads a run, given as its --out_dir. The context bounds only the opening.
func Open(ctx context.Context, run string, o Options) (*Model, error) {
	if run == "" && o.Weights == "" {
		return nil, errors.New("give a run's folder, or Options.Weights")
	}
	server, err := predict.Serve(ctx, predict.Source{Run: run, Weights: o.Weights}, settings.Request{Given: o.given()}, logging.To(o.Progress))
	if err != nil {
		return nil, fmt.Errorf("opening the model: %w", err)
	}
	return &Model{server, o.Warn}, nil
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
	return m.best(m.ask(ctx, ids))
}

// PredictLabels returns, for each id, every label that a multi-label model predicts, the likeliest first.
// Other models give one answer.
func (m *Model) PredictLabels(ctx context.Context, ids []string) ([][]Answer, error) {
	return m.decode(m.ask(ctx, ids), 1)
}

// Embed returns, for each id, the vector that the model's linear head reads.
func (m *Model) Embed(ctx context.Context, ids []string) ([][]float32, error) {
	return embed(m.ask(ctx, ids))
}

// question visits some nodes' predictions in order, and returns their ids. After an error, visit may still be running.
type question func(withEmbeddings bool, visit func(replica.Prediction)) (ids []string, err error)

func (m *Model) ask(ctx context.Context, ids []string) question {
	return func(withEmbeddings bool, visit func(replica.Prediction)) ([]string, error) {
		return ids, m.server.Ask(ctx, ids, withEmbeddings, visit)
	}
}

func (m *Model) best(ask question) ([]Answer, error) {
	// Asking for two gives a likeliest label also where none is predicted.
	lists, err := m.decode(ask, 2)
	if err != nil {
		return nil, err
	}
	answers := make([]Answer, len(lists))
	for i, list := range lists {
		answers[i] = list[0]
	}
	return answers, nil
}

func (m *Model) decode(ask question, top int) ([][]Answer, error) {
	lists := [][]Answer{}
	ids, err := ask(false, func(p replica.Prediction) {
		for outputs := range slices.Chunk(p.Logits, len(p.Logits)/len(p.Seeds)) {
			var list []Answer
			for _, choice := range m.server.Task.Decode(outputs, top) {
				answer := Answer{Score: choice.Score, Value: choice.Value}
				if m.server.Task.Kind() != task.Regression {
					answer.Class = m.server.Names.Class(choice.Class)
				}
				list = append(list, answer)
			}
			lists = append(lists, list)
		}
	})
	if err != nil {
		return nil, err
	}
	for i, list := range lists {
		for j := range list {
			list[j].ID = ids[i]
		}
	}
	return lists, nil
}

func embed(ask question) ([][]float32, error) {
	vectors := [][]float32{}
	_, err := ask(true, func(p replica.Prediction) {
		vectors = slices.AppendSeq(vectors, slices.Chunk(slices.Clone(p.Embeddings), len(p.Embeddings)/len(p.Seeds)))
	})
	if err != nil {
		return nil, err
	}
	return vectors, nil
}

// Close waits for the call that has its turn, and frees the model. Every other call gets ErrClosed.
func (m *Model) Close() error { return m.server.Close() }
