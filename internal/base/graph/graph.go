// Package graph describes a heterogeneous graph: its node types, its relations, and each relation's
// incoming edges. Node ids fit 32 bits; edge offsets do not.
package graph

import "math"

// MaxNodes is the most nodes that one type may have.
const MaxNodes = math.MaxInt32

// NodeType is one kind of node, with ids 0 to Count-1 and features that are Width wide.
type NodeType struct {
	Name         string
	Count, Width int
	// Sparse says that the features are stored sparse.
	Sparse bool
}

// Relation is one kind of edge. Src and Dst index Schema.Types.
type Relation struct {
	Name     string
	Src, Dst int
}

// Schema lists types by name, and relations by (source type, name, destination type), reverses included.
// Random streams are keyed by these indices, so every stored form of a graph must give the same order.
type Schema struct {
	Types     []NodeType
	Relations []Relation
}

// RelationName joins a relation's three names; folders use "__" and tensors "___".
func (s Schema) RelationName(relation int, separator string) string {
	r := s.Relations[relation]
	return s.Types[r.Src].Name + separator + r.Name + separator + s.Types[r.Dst].Name
}

// CSC holds one relation's edges by destination, each list in ascending order of source.
// Offsets may stop at the last destination that has an edge.
type CSC struct {
	Offsets []int64
	Sources []int32
	// WideSources replaces Sources where a mapped file holds 64-bit ids.
	WideSources []int64
	// Mapped says that the lists are views of files.
	Mapped bool
	// Pages, if the lists were built in memory, hold Offsets, which is then never short, and right after it Sources.
	Pages []byte
}

// Edges returns the range of dst's incoming edges.
func (c *CSC) Edges(dst int32) (from, to int64) {
	if int(dst)+1 >= len(c.Offsets) {
		return 0, 0
	}
	return c.Offsets[dst], c.Offsets[int(dst)+1]
}

// Source returns the node that an edge starts at.
func (c *CSC) Source(edge int64) int32 {
	if c.WideSources != nil {
		return int32(c.WideSources[edge])
	}
	return c.Sources[edge]
}

// EdgeCount is the number of edges.
func (c *CSC) EdgeCount() int { return len(c.Sources) + len(c.WideSources) }
