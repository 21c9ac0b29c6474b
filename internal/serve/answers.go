package serve

import (
	"context"
	"slices"

	"github.com/rgat/rgat/internal/train/replica"
	"github.com/rgat/rgat/internal/train/task"
)

// prediction is a row of `rgat predict`: it has a Class and a Score, or a Value.
type prediction struct {
	ID    string   `json:"id"`
	Class *string  `json:"class,omitzero"`
	Score *float64 `json:"score,omitzero"`
	Value *float64 `json:"value,omitzero"`
}

type embedding struct {
	ID     string    `json:"id"`
	Vector []float32 `json:"embedding"`
}

// answer has either Predictions or Embeddings.
type answer struct {
	Predictions []prediction `json:"predictions,omitzero"`
	Embeddings  []embedding  `json:"embeddings,omitzero"`
	Warnings    []string     `json:"warnings,omitempty"`
}

// ask returns the ids of the nodes that were visited. After an error, visit may still be running.
func (h *handler) ask(ctx context.Context, asked request, withEmbeddings bool, visit func(replica.Prediction)) (ids, warnings []string, err error) {
	if ids = asked.ids(); asked.rowCount() > 0 {
		return h.model.AskRows(ctx, asked.Rows, ids, withEmbeddings, visit)
	}
	return ids, nil, h.model.Ask(ctx, ids, withEmbeddings, visit)
}

func (h *handler) predict(ctx context.Context, asked request) (*answer, error) {
	top := 1
	if asked.Top != nil {
		top = *asked.Top
	}
	var choices [][]task.Choice
	ids, warnings, err := h.ask(ctx, asked, false, func(p replica.Prediction) {
		for outputs := range slices.Chunk(p.Logits, len(p.Logits)/len(p.Seeds)) {
			choices = append(choices, h.model.Task.Decode(outputs, top))
		}
	})
	if err != nil {
		return nil, err
	}
	predictions := make([]prediction, 0, len(ids))
	for i, id := range ids {
		for _, choice := range choices[i] {
			if h.model.Task.Kind() == task.Regression {
				predictions = append(predictions, prediction{ID: id, Value: &choice.Value})
			} else {
				predictions = append(predictions, prediction{ID: id, Class: new(h.model.Names.Class(choice.Class)), Score: &choice.Score})
			}
		}
	}
	return &answer{Predictions: predictions, Warnings: warnings}, nil
}

func (h *handler) embed(ctx context.Context, asked request) (*answer, error) {
	embeddings := []embedding{}
	ids, warnings, err := h.ask(ctx, asked, true, func(p replica.Prediction) {
		for vector := range slices.Chunk(slices.Clone(p.Embeddings), len(p.Embeddings)/len(p.Seeds)) {
			embeddings = append(embeddings, embedding{Vector: vector})
		}
	})
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		embeddings[i].ID = id
	}
	return &answer{Embeddings: embeddings, Warnings: warnings}, nil
}
