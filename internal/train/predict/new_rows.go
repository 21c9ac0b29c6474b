package predict

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/prepare/overlay"
	"github.com/rgat/rgat/internal/prepare/tablegraph"
	"github.com/rgat/rgat/internal/train/replica"
)

// ErrBadRows matches the errors of Server.AskRows for which the rows are at fault, or that the model takes none.
var ErrBadRows = errors.New("the rows cannot be scored")

type badRows struct{ error }

func (badRows) Is(target error) bool { return target == ErrBadRows }

// Encoders are the run's, in whose order the features are. They are nil for data that is not from tables.
func (m *Model) Encoders() []byte {
	if m.TrainedOn != nil && m.TrainedOn.Encoders != nil {
		return m.TrainedOn.Encoders
	}
	return m.Data.Encoders
}

func (m *Model) indexForRows(ctx context.Context) (*overlay.Base, error) {
	return m.Data.IndexForRows(ctx, m.Encoders())
}

// readingMemory is that of the buffers for reading a table.
const readingMemory = 256 << 20

func readingJob(threads int, warn func(string)) importer.Job {
	return importer.Job{Names: importer.DefaultNames, Memory: readingMemory, Threads: threads, Warn: warn}
}

// JoinTables lays a table of new rows, or a folder of tables, over the data. An empty path has none.
func (m *Model) JoinTables(ctx context.Context, path string) error {
	if path == "" {
		return nil
	}
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("--rows: %w", err)
	}
	folder, err := tablegraph.Find(path)
	if err != nil || folder == nil {
		return cmp.Or(err, fmt.Errorf("--rows: found no table in %s.\nA table is %s", path, table.Forms))
	}
	base, err := m.indexForRows(ctx)
	if err != nil {
		return err
	}
	options := tablegraph.Options{Memory: max(readingMemory, hostmem.Available()/2), Log: m.Job.Log}
	rows, err := folder.NewRows(ctx, base, readingJob(m.Job.ThreadsPerRank(), m.Job.Log.Warning), options)
	if err != nil && strings.Contains(err.Error(), " --") {
		return fmt.Errorf("%w.\nThe flags for reading tables belong to rgat import --like, whose data set takes the place of --rows", err)
	}
	if err != nil {
		return err
	}
	return m.join(ctx, base, rows)
}

// joinStored is for the rows of import --like, which may have been made for another run.
func (m *Model) joinStored(ctx context.Context, rows *overlay.Rows, name string) error {
	base, err := m.indexForRows(ctx)
	if err != nil {
		return err
	}
	known := base.Encoding.Classes
	if rows.Features != base.Encoding.Features || !slices.Equal(rows.Classes[:min(len(known), len(rows.Classes))], known) {
		return fmt.Errorf("the new rows of %s were imported for a run with other encoders or classes; import them again with --like and this run", name)
	}
	return m.join(ctx, base, rows)
}

func (m *Model) join(ctx context.Context, base *overlay.Base, rows *overlay.Rows) error {
	g, err := base.Join(ctx, rows)
	if err != nil {
		return err
	}
	for _, warning := range g.Warnings {
		m.Job.Log.Warn(warning)
	}
	m.Job.Log.Info(g.Summary())
	if err := m.Data.Adopt(rows, g); err != nil {
		return err
	}
	m.scored = g.Scored
	return nil
}

// defaultSeeds are the nodes to predict for if none are named: those of the new rows, or without any, all.
func (m *Model) defaultSeeds() ([]int32, error) {
	switch {
	case !m.Data.HasNewRows():
		return m.EveryNode(), nil
	case len(m.scored) == 0:
		return nil, fmt.Errorf("the new rows name no %s; add some, or name the nodes to predict for with --seeds", m.Data.TargetType().Name)
	}
	return m.scored, nil
}

// AskRows is Ask on the graph with new rows, which are JSON objects by the name of their table. No other call sees them.
// Without ids it visits the new rows of the target type, or if there are none, the target nodes that the new keys and edges name.
// It returns the ids of the nodes that it has visited, and warnings about the rows.
func (s *Server) AskRows(ctx context.Context, rows map[string][]json.RawMessage, ids []string, withEmbeddings bool, visit func(replica.Prediction)) (visited, warnings []string, err error) {
	c := &call{ctx: ctx, withEmbeddings: withEmbeddings, visit: visit}
	err = s.whileOpen(func() error {
		g, err := s.join(ctx, rows, func(warning string) { warnings = append(warnings, warning) })
		if err != nil {
			return badRows{err}
		}
		c.over, warnings = s.model.Data.Over(g), append(warnings, g.Warnings...)
		c.seeds, visited, err = s.findAmong(g, ids)
		return err
	})
	if err == nil {
		err = s.await(c)
	}
	if err != nil {
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	return visited, warnings, nil
}

// whileOpen keeps the data from being closed while another goroutine than the server's reads it.
func (s *Server) whileOpen(read func() error) error {
	s.reading.RLock()
	defer s.reading.RUnlock()
	if s.model == nil {
		return ErrClosed
	}
	return mapfault.Try(read)
}

func (s *Server) join(ctx context.Context, objects map[string][]json.RawMessage, warn func(string)) (*overlay.Graph, error) {
	if s.base == nil {
		return nil, s.whyNoRows
	}
	folder, err := tablegraph.FromJSON(s.base.Tables, objects)
	if err != nil {
		return nil, err
	}
	rows, err := folder.NewRows(ctx, s.base, readingJob(1, warn), tablegraph.Options{Memory: readingMemory})
	if err != nil {
		return nil, withoutFlags(err)
	}
	return s.base.Join(ctx, rows)
}

// flagRemedy is the end of a message, from the first clause that names a flag. A user's text is quoted, and so is no part of it.
var flagRemedy = regexp.MustCompile(`[;,] [^;,"]* --[a-z][^"]*$`)

// withoutFlags drops the remedies that only import offers.
func withoutFlags(err error) error {
	if at := flagRemedy.FindStringIndex(err.Error()); at != nil {
		return errors.New(err.Error()[:at[0]])
	}
	return err
}

func (s *Server) findAmong(g *overlay.Graph, ids []string) (seeds []int32, found []string, err error) {
	if len(ids) == 0 {
		if len(g.Scored) == 0 {
			return nil, nil, badRows{fmt.Errorf("the new rows name no %s; add some, or give the ids to predict for", s.target.Name)}
		}
		for _, node := range g.Scored {
			found = append(found, g.TargetID(node))
		}
		return g.Scored, found, nil
	}
	for _, id := range ids {
		node, known := g.FindTarget(id)
		if !known {
			return nil, nil, s.unknown(id)
		}
		seeds = append(seeds, node)
	}
	return seeds, ids, nil
}
