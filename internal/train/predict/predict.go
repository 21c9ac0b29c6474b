package predict

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/train/replica"
)

// Outputs say where predictions go.
type Outputs struct {
	// Table takes each node's Top best classes.
	Table io.Writer
	Top   int
	// IsTerminal has control characters in the table written as escapes.
	IsTerminal bool
	// Extension gives the table's form, as in table.NewWriter. Empty is ".csv".
	Extension string
	// Logits and Embeddings are the paths of .npy files, or empty.
	Logits, Embeddings string
}

// Predict classifies the seeds on a job of one rank. It reads no labels.
func (m *Model) Predict(ctx context.Context, seeds []int32, to Outputs) error {
	table, err := newClassTable(to, m.Data.Names, m.Data.Task(), m.Job.Log)
	if err != nil {
		return err
	}
	logits, err := createRows("--logits", to.Logits, len(seeds), m.Data.Classes)
	if err != nil {
		return err
	}
	defer logits.discard()
	embeddings, err := createRows("--embeddings", to.Embeddings, len(seeds), m.Job.Settings().HiddenChannels)
	if err != nil {
		return err
	}
	defer embeddings.discard()

	err = m.eachPrediction(ctx, seeds, to.Embeddings != "", func(p replica.Prediction) error {
		return cmp.Or(logits.add(p.Logits), embeddings.add(p.Embeddings), table.add(p.Seeds, p.Logits))
	})
	if err := cmp.Or(m.Data.CheckUnchanged(), err); err != nil {
		return err
	}
	return cmp.Or(table.close(), logits.commit(), embeddings.commit())
}

func (m *Model) eachPrediction(ctx context.Context, seeds []int32, withEmbeddings bool, visit func(replica.Prediction) error) error {
	return m.WithPredictors(ctx, seeds, Cheapest, func(predictors []*replica.Predictor) error {
		bar := progress.New(m.Job.Log, "predicting", int64(len(seeds)), "seeds").QuietIfBrief()
		defer bar.Done()
		return predictors[0].Predict(ctx, seeds, withEmbeddings, func(p replica.Prediction) error {
			bar.Add(int64(len(p.Seeds)))
			return visit(p)
		})
	})
}

// rowFile takes a row of floats for each seed, and drops them if no file was asked for.
type rowFile struct{ writer *npy.Writer }

func createRows(flag, path string, rows, cols int) (rowFile, error) {
	if path == "" {
		return rowFile{}, nil
	}
	writer, err := npy.Create(path, dtype.Float32, rows, cols)
	if err != nil {
		return rowFile{}, fmt.Errorf("%s: %w", flag, err)
	}
	return rowFile{writer}, nil
}

func (f rowFile) add(values []float32) (err error) {
	if f.writer != nil {
		_, err = f.writer.Write(hostmem.As[byte](values))
	}
	return err
}

func (f rowFile) commit() error {
	if f.writer == nil {
		return nil
	}
	return f.writer.Commit()
}

func (f rowFile) discard() {
	if f.writer != nil {
		f.writer.Discard()
	}
}
