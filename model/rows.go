package model

import (
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/rgat/rgat/internal/train/replica"
)

// Rows are new rows by the name of their table, which is that of its file in the import, without the extension:
// "movie" for nodes, or "actor__plays_in__movie" for edges.
//
// They join the run's graph for one call, and no other call sees them. A known id replaces its row, an edge that is already
// there is not added again, and a key that names no row gives no edge. The run's encoders read them.
type Rows map[string][]Row

// Row has a value for each column: whatever encoding/json can write, such as a number, a string, a slice or a time.Time.
// A column that is missing, nil or NaN is blank. Errors count the rows from 0.
type Row map[string]any

// PredictRows returns an answer for each new row of the target type, in their order. If there is none, it answers for the
// target nodes that the new keys and edges name. Any ids replace those: they may be of new or of stored nodes.
func (m *Model) PredictRows(ctx context.Context, rows Rows, ids ...string) ([]Answer, error) {
	return m.best(m.askRows(ctx, rows, ids))
}

// PredictLabelsOfRows is PredictLabels for the nodes of PredictRows.
func (m *Model) PredictLabelsOfRows(ctx context.Context, rows Rows, ids ...string) ([][]Answer, error) {
	return m.decode(m.askRows(ctx, rows, ids), 1)
}

// EmbedRows is Embed for the nodes of PredictRows.
func (m *Model) EmbedRows(ctx context.Context, rows Rows, ids ...string) ([][]float32, error) {
	return embed(m.askRows(ctx, rows, ids))
}

func (m *Model) askRows(ctx context.Context, rows Rows, ids []string) question {
	return func(withEmbeddings bool, visit func(replica.Prediction)) ([]string, error) {
		objects := make(map[string][]json.RawMessage, len(rows))
		for table, list := range rows {
			for i, row := range list {
				object, err := row.marshal()
				if err != nil {
					return nil, fmt.Errorf("%w: %s, row %d: %w", ErrBadRows, table, i, err)
				}
				objects[table] = append(objects[table], object)
			}
		}
		visited, warnings, err := m.server.AskRows(ctx, objects, ids, withEmbeddings, visit)
		for i := 0; i < len(warnings) && m.warn != nil; i++ {
			m.warn(warnings[i])
		}
		return visited, err
	}
}

func (r Row) marshal() ([]byte, error) {
	cells := make(map[string]json.RawMessage, len(r))
	for column, value := range r {
		wide, _ := value.(float64)
		if narrow, _ := value.(float32); math.IsNaN(wide + float64(narrow)) {
			value = nil
		}
		var err error
		if cells[column], err = json.Marshal(value); err != nil {
			return nil, fmt.Errorf("column %.40q: %w", column, err)
		}
	}
	return json.Marshal(cells)
}
