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
	// Patch, if set, replaces some destinations' lists. Only Edges and Source know of it.
	Patch *Patch
}

// Patch holds lists that stand in for those of a CSC. Their edges are numbered on from the CSC's own.
type Patch struct {
	// Lists has the range of edges of each destination that has changed.
	Lists   map[int32][2]int64
	Sources []int32
	// Times is that of DatedEdges.
	Times []int64
}

// Edges returns the range of dst's incoming edges.
func (c *CSC) Edges(dst int32) (from, to int64) {
	if c.Patch != nil {
		if list, changed := c.Patch.Lists[dst]; changed {
			return list[0], list[1]
		}
	}
	if int(dst)+1 >= len(c.Offsets) {
		return 0, 0
	}
	return c.Offsets[dst], c.Offsets[int(dst)+1]
}

// Source returns the node that an edge starts at.
func (c *CSC) Source(edge int64) int32 {
	if edge < int64(len(c.Sources)) {
		return c.Sources[edge]
	}
	if c.Patch == nil || edge < int64(len(c.WideSources)) {
		return int32(c.WideSources[edge])
	}
	return c.Patch.Sources[edge-int64(c.EdgeCount())]
}

// AppendSources appends the sources of a part of one destination's list.
func (c *CSC) AppendSources(list []int32, from, to int64) []int32 {
	if own := int64(c.EdgeCount()); c.Patch != nil && from >= own {
		return append(list, c.Patch.Sources[from-own:to-own]...)
	}
	if c.WideSources == nil {
		return append(list, c.Sources[from:to]...)
	}
	for _, id := range c.WideSources[from:to] {
		list = append(list, int32(id))
	}
	return list
}

// EdgeCount is the number of edges, without those of a Patch.
func (c *CSC) EdgeCount() int { return len(c.Sources) + len(c.WideSources) }
