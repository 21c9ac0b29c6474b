// Package cugraph opens a graph in the layout of cuGraph's loader benchmark: meta.json, and Parquet
// files of edges and labels. It has no features, and gets no reverse edges.
package cugraph

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/base/hostmem"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/array"
	"github.com/rgat/rgat/internal/format/table"
)

const (
	metaName     = "meta.json"
	maxRelations = 1024
	maxEdges     = 1 << 40
	blockValues  = 1 << 24
)

// Graph is in memory until Close.
type Graph struct {
	Schema graph.Schema
	Edges  []graph.CSC
	// Seeds are the nodes of the type Target that have a label, in ascending order.
	Target int
	Seeds  []int32

	release []func()
}

// Exists reports whether folder is in this layout.
func Exists(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, metaName))
	return err == nil
}

// Open reads the graph, with the seeds of the node type target.
func Open(ctx context.Context, folder, target string, threads int) (*Graph, error) {
	meta, err := array.Map(filepath.Join(folder, metaName))
	if err != nil {
		return nil, err
	}
	defer meta.Close()
	schema, counts, err := parseMeta(meta.Data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", meta.Path, err)
	}
	g := &Graph{Schema: schema}
	if g.Target, err = dataset.FindTarget(schema, target); err != nil {
		return nil, err
	}
	labelled := schema.Types[g.Target]
	if g.Seeds, err = readSeeds(ctx, filepath.Join(folder, "parquet", labelled.Name, "node_label.parquet"), labelled); err != nil {
		return nil, err
	}
	for i := range schema.Relations {
		path := filepath.Join(folder, "parquet", schema.RelationName(i, "__"), "edge_index.parquet")
		if err := g.readRelation(ctx, path, schema.Relations[i], counts[i], threads); err != nil {
			g.Close()
			return nil, err
		}
	}
	return g, nil
}

// Close frees the edges.
func (g *Graph) Close() {
	for _, release := range g.release {
		release()
	}
	g.release = nil
}

// parseMeta returns the schema, and each relation's number of edges.
func parseMeta(text []byte) (schema graph.Schema, edges []int, err error) {
	var meta struct {
		Nodes map[string]int `json:"num_nodes"`
		Edges map[string]int `json:"num_edges"`
	}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &meta); err != nil {
		return schema, nil, err
	}
	if len(meta.Edges) == 0 || max(len(meta.Edges), len(meta.Nodes)) > maxRelations {
		return schema, nil, fmt.Errorf("num_nodes and num_edges must each give from 1 to %d counts by name", maxRelations)
	}
	types := slices.Sorted(maps.Keys(meta.Nodes))
	for _, name := range types {
		if count := meta.Nodes[name]; count < 0 || count > graph.MaxNodes || !filepath.IsLocal(name) {
			return schema, nil, fmt.Errorf("num_nodes cannot give %q %d nodes; the limit is %d", name, count, graph.MaxNodes)
		}
		schema.Types = append(schema.Types, graph.NodeType{Name: name, Count: meta.Nodes[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(meta.Edges)) {
		parts := strings.Split(name, "__")
		if len(parts) != 3 || !slices.Contains(types, parts[0]) || !slices.Contains(types, parts[2]) || strings.Contains(name, "/") {
			return schema, nil, fmt.Errorf("the relation %q must be <source>__<name>__<destination>, with both ends in num_nodes", name)
		}
		if count := meta.Edges[name]; count < 0 || count > maxEdges {
			return schema, nil, fmt.Errorf("num_edges cannot give %q %d edges; the limit is %d", name, count, maxEdges)
		}
		schema.Relations = append(schema.Relations, graph.Relation{Name: parts[1], Src: slices.Index(types, parts[0]), Dst: slices.Index(types, parts[2])})
	}
	slices.SortFunc(schema.Relations, func(a, b graph.Relation) int {
		return cmp.Or(cmp.Compare(a.Src, b.Src), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Dst, b.Dst))
	})
	for i := range schema.Relations {
		edges = append(edges, meta.Edges[schema.RelationName(i, "__")])
	}
	return schema, edges, nil
}

func read(ctx context.Context, path string, columns []string, visit func(table.Block) error) error {
	reader := table.Reader{Format: table.Parquet, Columns: columns, BlockValues: blockValues}
	return reader.Read(path, func(block table.Block) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		return visit(block)
	})
}

// readIDs fills ids from one column of a block.
func readIDs(ids []int32, block table.Block, column int, of graph.NodeType) error {
	values := block.Column(column)
	for row := range ids {
		id := values.Int64(row)
		if id < 0 || id >= int64(of.Count) {
			return fmt.Errorf("%s: %s %v does not exist (%s gives %d)",
				block.Where(row), of.Name, hostmem.As[float64](values.Data)[row], metaName, of.Count)
		}
		ids[row] = int32(id)
	}
	return nil
}

func readSeeds(ctx context.Context, path string, of graph.NodeType) ([]int32, error) {
	var seeds []int32
	err := read(ctx, path, []string{"node", "label"}, func(block table.Block) error {
		ids, labels := make([]int32, block.Rows()), make([]float32, block.Rows())
		block.Column(1).ReadFloat32(labels, 0)
		err := readIDs(ids, block, 0, of)
		for row, label := range labels {
			if label >= 0 {
				seeds = append(seeds, ids[row])
			}
		}
		return err
	})
	if err == nil && len(seeds) == 0 {
		err = fmt.Errorf("%s gives no node a label, so there are no seeds", path)
	}
	slices.Sort(seeds)
	return slices.Compact(seeds), err
}

func (g *Graph) readRelation(ctx context.Context, path string, r graph.Relation, count, threads int) error {
	memory, err := hostmem.Alloc(8 * count)
	if err != nil {
		return fmt.Errorf("%s, with %d edges: %w", path, count, err)
	}
	defer hostmem.Free(memory)
	ids := [2][]int32{hostmem.As[int32](memory)[:count], hostmem.As[int32](memory)[count:]}
	ends := [2]graph.NodeType{g.Schema.Types[r.Src], g.Schema.Types[r.Dst]}
	rows := 0
	err = read(ctx, path, []string{"src", "dst"}, func(block table.Block) error {
		first := rows
		rows += block.Rows()
		if rows > count {
			return nil // these are only counted, for the message
		}
		return cmp.Or(readIDs(ids[0][first:rows], block, 0, ends[0]), readIDs(ids[1][first:rows], block, 1, ends[1]))
	})
	if err != nil {
		return err
	}
	if rows != count {
		return fmt.Errorf("%s has %d edges, but %s gives %d; fix the one that is wrong", path, rows, metaName, count)
	}
	column := func(end int) dataset.IDs {
		return dataset.IDs{Array: array.Of(dtype.Int32, ids[end], count), Of: ends[end]}
	}
	edges, release, err := dataset.BuildCSC(ctx, dataset.Columns(column(0), column(1)), threads)
	if err == nil {
		g.Edges, g.release = append(g.Edges, edges), append(g.release, release)
	}
	return err
}
