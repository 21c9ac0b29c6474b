// Package importer turns a graph that is stored as matrices of numbers into the files of IGBH's layout, a block at a time.
package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/progress"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// version changes whenever the same input would give other bytes.
const version = 2

// Names are the keys of the node data that is taken.
type Names struct {
	Features, Labels, TrainMask, ValidationMask, TestMask string
}

// DefaultNames are the ones that DGL's tools use. Labels and masks under these need not exist.
var DefaultNames = Names{"feat", "label", "train_mask", "val_mask", "test_mask"}

// The ways to fill the features of a type that has none.
const (
	Mean   = "mean"
	Zeros  = "zeros"
	Random = "random"
)

const featureFile, edgeFile = "node_feat.npy", "edge_index.npy"

// Job is one import.
type Job struct {
	Graph *Graph
	Stage *stage.Stage
	Names Names
	// Split, if it is set, replaces the masks. It returns the ids of a type's nodes under a mask's name, or nil.
	Split func(mask string, of graph.NodeType) ([]int32, error)
	// Target is the type whose labels and masks are taken. Empty means the only one that has labels.
	Target string
	// MissingFeatures is Mean, Zeros, Random, or empty to refuse a type without features.
	MissingFeatures string
	// IDs has, by type, a line with each node's id. Without them, a node's id is its number.
	IDs map[string][]byte
	// Headings has, by type, the names of the features, if they have any. Arrays adds those of means.
	Headings map[string][]string
	// Memory is in bytes.
	Memory, Threads int
	Warn            func(message string)
}

// Arrays lists the data set's files: the small ones first, so that a fault in them shows early.
func (j *Job) Arrays(ctx context.Context) ([]stage.Array, error) {
	ctx, fail := context.WithCancelCause(ctx)
	arrays, err := j.list(ctx)
	stopTogether(arrays, fail)
	return arrays, err
}

// stopTogether makes a fault in one of the concurrent arrays stop the others.
func stopTogether(arrays []stage.Array, fail context.CancelCauseFunc) {
	for i, a := range arrays {
		if a.Concurrent {
			arrays[i].Fill = func(w *npy.Writer, bar *progress.Bar) error {
				err := a.Fill(w, bar)
				if err != nil {
					fail(err)
				}
				return err
			}
		}
	}
}

func (j *Job) list(ctx context.Context) ([]stage.Array, error) {
	arrays, err := j.supervision(ctx)
	if err != nil {
		return nil, err
	}
	edges := make([]stage.Array, len(j.Graph.Relations))
	for i, relation := range j.Graph.Relations {
		if edges[i], err = j.edges(ctx, relation); err != nil {
			return nil, err
		}
	}
	features, err := j.allFeatures(ctx, edges)
	return slices.Concat(arrays, edges, features), err
}

// isConcurrent says to read several gzipped tables at once, since only one core can unpack each.
func (j *Job) isConcurrent(chunks Matrix) bool {
	return j.Threads > 1 && slices.ContainsFunc(chunks.Files, func(file string) bool { return filepath.Ext(file) == ".gz" })
}

// read hands visit the blocks of all the files, each with the number of rows before it. It holds them
// to the width, unless that is 0, and to the count.
func (j *Job) read(ctx context.Context, chunks Matrix, width int, visit func(first int, block table.Block) error) error {
	// A block is held a few times over as it is converted, and is fastest if that stays in a core's cache.
	const bytesPerValue, mostValues = 128, 1 << 17
	reader := table.Reader{
		Format: chunks.Format, Delimiter: chunks.Delimiter, Pairs: chunks.AreEdges,
		BlockValues: min(j.Memory/bytesPerValue, mostValues), Threads: j.Threads, Memory: j.Memory,
	}
	if j.isConcurrent(chunks) {
		reader.BlockValues, reader.Memory = reader.BlockValues/stage.MostConcurrent, j.Memory/stage.MostConcurrent
	}
	rows, suspect, stopped, counts := 0, "", false, chunks.CountedIn
	for i, file := range chunks.Files {
		before := rows
		err := reader.Read(file, func(block table.Block) error {
			block.Path = cmp.Or(chunks.Origin, block.Path)
			if width > 0 && block.Width() != width {
				return fmt.Errorf("%s: a row of %s has %d numbers, not %d; remove any other column, such as an index",
					block.Where(0), chunks.Name, block.Width(), width)
			}
			if err := context.Cause(ctx); err != nil {
				return err
			}
			rows += block.Rows()
			if rows > chunks.Rows {
				return nil // these are only counted, for the message
			}
			err := visit(rows-block.Rows(), block)
			stopped = errors.Is(err, table.Stop)
			return err
		})
		if err != nil || stopped {
			return err
		}
		if suspect == "" && chunks.PerFile != nil && rows-before != chunks.PerFile[i] {
			suspect = fmt.Sprintf("%s has %d rows, but %s gives it %d", file, rows-before, counts, chunks.PerFile[i])
		}
	}
	if rows == chunks.Rows {
		return nil
	}
	whole := fmt.Sprintf("the %d files of %s have %d rows in all, but %s gives %d", len(chunks.Files), chunks.Name, rows, counts, chunks.Rows)
	if len(chunks.Files) == 1 {
		whole = fmt.Sprintf("%s has %d rows, but %s gives %d", cmp.Or(chunks.Origin, chunks.Files[0]), rows, counts, chunks.Rows)
	}
	return fmt.Errorf("%s; a file is cut short or has a heading of numbers, or the count is wrong", cmp.Or(suspect, whole))
}

// CheckRows reads a small table, to find a wrong count before space is claimed for the large ones.
func (j *Job) CheckRows(ctx context.Context, chunks Matrix, check func(table.Block) error) error {
	return j.read(ctx, chunks, 0, func(_ int, block table.Block) error { return check(block) })
}

// recipe identifies the files by their content, and with them whatever else matters.
func recipe(ctx context.Context, chunks Matrix, settings ...any) (string, error) {
	facts := []any{chunks.Format, chunks.Delimiter, chunks.Rows, settings}
	for _, file := range chunks.Files {
		info, err := os.Stat(file)
		if err != nil {
			return "", fmt.Errorf("%w; it should hold %s, which %s counts", err, chunks.Name, chunks.CountedIn)
		}
		if !info.Mode().IsRegular() {
			return "", fmt.Errorf("%s is not a plain file; it should hold %s", file, chunks.Name)
		}
		sum, err := stage.Digest(ctx, file)
		if err != nil {
			return "", err
		}
		facts = append(facts, sum)
	}
	return digest(facts...), nil
}

func digest(facts ...any) string {
	return fmt.Sprintf("version %d of %x", version, sha256.Sum256(fmt.Appendln(nil, facts...)))
}

// dataNames lists the keys of all the node data, for a message.
func (j *Job) dataNames() []string {
	var names []string
	for _, t := range j.Graph.Types {
		names = slices.AppendSeq(names, maps.Keys(t.Data))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
