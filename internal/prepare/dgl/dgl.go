// Package dgl reads the metadata.json of a graph in DGL's chunked format.
package dgl

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/importer"
)

// MetadataName is the file that describes the graph.
const MetadataName = "metadata.json"

const (
	maxMetadataBytes = 64 << 20
	maxTypes         = 1024
	maxEdges         = 1 << 48
)

type metadata struct {
	NodeTypes     []string                          `json:"node_type"`
	EdgeTypes     []string                          `json:"edge_type"`
	NodesPerType  []int                             `json:"num_nodes_per_type"`
	NodesPerChunk [][]int                           `json:"num_nodes_per_chunk"`
	EdgesPerType  []int                             `json:"num_edges_per_type"`
	EdgesPerChunk [][]int                           `json:"num_edges_per_chunk"`
	Edges         map[string]storedFiles            `json:"edges"`
	NodeData      map[string]map[string]storedFiles `json:"node_data"`
}

type storedFiles struct {
	Format struct {
		Name      string `json:"name"`
		Delimiter string `json:"delimiter"`
	} `json:"format"`
	Data []string `json:"data"`
}

// Read reads and checks the metadata in folder. It does not look at the files that are listed there.
func Read(folder string) (*importer.Graph, error) {
	path := filepath.Join(folder, MetadataName)
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	g, err := parse(file, folder)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return g, nil
}

func parse(source io.Reader, folder string) (*importer.Graph, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxMetadataBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxMetadataBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", maxMetadataBytes)
	}
	var m metadata
	if err := json.Unmarshal(text, &m); err != nil {
		return nil, explain(err, text)
	}
	if len(m.NodeTypes) == 0 || len(m.EdgeTypes) == 0 || max(len(m.NodeTypes), len(m.EdgeTypes)) > maxTypes {
		return nil, fmt.Errorf("node_type and edge_type must each list from 1 to %d names", maxTypes)
	}
	g := &importer.Graph{HasNamedData: true}
	if g.Types, err = m.types(folder); err != nil {
		return nil, err
	}
	if g.Relations, err = m.relations(folder); err != nil {
		return nil, err
	}
	return g, nil
}

func explain(err error, text []byte) error {
	line := func(offset int64) int { return 1 + strings.Count(string(text[:min(offset, int64(len(text)))]), "\n") }
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d: %s cannot hold a JSON %s", line(wrong.Offset), cmp.Or(wrong.Field, "the file"), wrong.Value)
	}
	if broken, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not valid JSON: %w", line(broken.Offset), err)
	}
	return err
}

func (m metadata) types(folder string) ([]importer.SourceType, error) {
	counts, err := readCounts("nodes", m.NodeTypes, m.NodesPerType, m.NodesPerChunk, graph.MaxNodes)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(m.NodeData)) {
		if !slices.Contains(m.NodeTypes, name) {
			return nil, fmt.Errorf("node_data has %q, which node_type does not list", name)
		}
	}
	types := make([]importer.SourceType, len(m.NodeTypes))
	for i, name := range m.NodeTypes {
		if err := graph.CheckName(name); err != nil {
			return nil, err
		}
		types[i] = importer.SourceType{Name: name, Count: counts[i].Rows, Data: map[string]importer.Matrix{}}
		for _, key := range slices.Sorted(maps.Keys(m.NodeData[name])) {
			counts[i].Name = fmt.Sprintf("the node_data %q of %s", key, name)
			if types[i].Data[key], err = m.NodeData[name][key].chunks(counts[i], folder); err != nil {
				return nil, err
			}
		}
	}
	return types, nil
}

func (m metadata) relations(folder string) ([]importer.SourceRelation, error) {
	counts, err := readCounts("edges", m.EdgeTypes, m.EdgesPerType, m.EdgesPerChunk, maxEdges)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(m.Edges)) {
		if !slices.Contains(m.EdgeTypes, name) {
			return nil, fmt.Errorf("edges has %q, which edge_type does not list", name)
		}
	}
	relations := make([]importer.SourceRelation, len(m.EdgeTypes))
	for i, name := range m.EdgeTypes {
		parts := strings.Split(name, ":")
		if len(parts) != 3 || !slices.Contains(m.NodeTypes, parts[0]) || !slices.Contains(m.NodeTypes, parts[2]) {
			return nil, fmt.Errorf("the edge_type %q must be source:name:destination, with both ends from node_type", name)
		}
		if err := graph.CheckName(parts[1]); err != nil {
			return nil, err
		}
		stored, ok := m.Edges[name]
		if !ok {
			return nil, fmt.Errorf("edges has no files for the edge_type %q", name)
		}
		relations[i] = importer.SourceRelation{Name: parts[1], Src: slices.Index(m.NodeTypes, parts[0]), Dst: slices.Index(m.NodeTypes, parts[2])}
		counts[i].Name, counts[i].AreEdges = "the edges of "+name, true
		if relations[i].Edges, err = stored.chunks(counts[i], folder); err != nil {
			return nil, err
		}
	}
	return relations, nil
}

// readCounts returns each type's Rows and PerFile, from either list of counts or both.
func readCounts(noun string, names []string, perType []int, perChunk [][]int, limit int) ([]importer.Matrix, error) {
	typeKey, chunkKey := "num_"+noun+"_per_type", "num_"+noun+"_per_chunk"
	if perType == nil && perChunk == nil || perType != nil && len(perType) != len(names) || perChunk != nil && len(perChunk) != len(names) {
		return nil, fmt.Errorf("%s or %s must have an entry for each of the %d types of %s", typeKey, chunkKey, len(names), noun)
	}
	counts := make([]importer.Matrix, len(names))
	for i, name := range names {
		if slices.Index(names, name) < i {
			return nil, fmt.Errorf("the type %q is listed twice", name)
		}
		var addends []int
		if perChunk != nil {
			addends, counts[i].PerFile = perChunk[i], perChunk[i]
		} else {
			addends = perType[i : i+1]
		}
		for _, count := range addends {
			if count < 0 || count > limit-counts[i].Rows {
				return nil, fmt.Errorf("the number of %s of %q must be from 0 to %d", noun, name, limit)
			}
			counts[i].Rows += count
		}
		if perType != nil && perType[i] != counts[i].Rows {
			return nil, fmt.Errorf("%s gives %q %d, but %s adds up to %d; fix or remove one",
				typeKey, name, perType[i], chunkKey, counts[i].Rows)
		}
	}
	return counts, nil
}

func (s storedFiles) chunks(c importer.Matrix, folder string) (importer.Matrix, error) {
	c.CountedIn = MetadataName
	c.Format, c.Delimiter = table.Format(strings.ToLower(s.Format.Name)), cmp.Or(s.Format.Delimiter, ",")
	if !slices.Contains([]table.Format{table.CSV, table.NumPy, table.Parquet}, c.Format) {
		return c, fmt.Errorf("the format of %s must be named csv, numpy or parquet, not %q", c.Name, s.Format.Name)
	}
	for _, file := range s.Data {
		file = strings.ReplaceAll(file, `\`, "/")
		if !filepath.IsAbs(file) {
			file = filepath.Join(folder, file)
		}
		c.Files = append(c.Files, file)
	}
	if len(c.PerFile) != len(c.Files) {
		c.PerFile = nil // DGL may cut each kind of node data in its own way
	}
	return c, nil
}
